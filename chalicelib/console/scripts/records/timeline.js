// A record's history: what each file changed, newest first.

import { addressOf } from "../address.js";
import { h } from "../parts/dom.js";
import { counted, fullTime, placeInFile } from "../parts/format.js";
import { feedName } from "./sources.js";
import { fullValue, namedList, oldAndNew } from "../parts/values.js";

const OPEN_CHANGES = 12;
const EVENT_TITLES = {
  insert: "Created from",
  update: "Changed by",
  remove: "Removed by",
  correct: "Correction:",
  undo: "Undo of",
  replay: "Read again by",
  ranking: "Ranked anew by",
};

/** `linked` is whether the reader may open deliveries. */
export function timeline(changes, linked) {
  const events = Map.groupBy(changes, ({ delivery, action, time, member }) => [delivery, action, time, member].join());
  return h("ol.timeline", Array.from(events.values(), (event) => timelineEvent(event, linked)));
}

function timelineEvent(changes, linked) {
  const [{ action, time, delivery, feed, file, author, note }] = changes;
  const source = linked ? h("a", { href: addressOf("delivery", { id: delivery }) }, file) : h("bdi", file);
  // Several rows of one file may each have given some of the fields.
  const rows = Array.from(Map.groupBy(changes, placeInFile), ([place, fromRow]) => [
    h("p.facts", fullTime(time), h("span", author ?? feedName(feed)), place && h("span", place)),
    changeList(fromRow, action === "insert"),
  ]);
  return h(`li.${action}`, h("h3", `${EVENT_TITLES[action]} `, source), note && h("p", h("q", note)), rows);
}

function changeList(changes, created) {
  const show = (change) => (created ? fullValue(change.new, Infinity) : oldAndNew(change));
  const rows = ({ field, parts, ...whole }) => (parts.length ? parts.map((part) => [part.path, show(part)]) : [[field, show(whole)]]);
  const list = namedList(changes.flatMap(rows));
  if (changes.length <= OPEN_CHANGES) return list;
  return h("details", h("summary", counted(changes.length, "field")), list);
}
