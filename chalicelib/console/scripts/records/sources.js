// What each feed says of a field, and which of them wins.

import { addressOf } from "../address.js";
import { correctField, unpinField } from "./corrections.js";
import { h } from "../parts/dom.js";
import { isNested } from "../server/json.js";
import { fullValue } from "../parts/values.js";
import { button } from "../parts/widgets.js";

const CORRECTIONS_FEED = "_corrections";
const FEED_NAMES = new Map([[CORRECTIONS_FEED, "Corrected"], ["_earlier", "An earlier file"]]);

export function feedName(feed) {
  return FEED_NAMES.get(feed) ?? feed;
}

/** A field's value with its source, and the values that lost. `record` is {collection, id, admin, onChanged}. */
export function sourcedValue(record, { field, value, winner, claims }) {
  const origin = ({ feed, delivery, file, author, note }) => {
    const words = [feedName(feed), author && ` by ${author}`];
    const link = record.admin && delivery && h("a", { href: addressOf("delivery", { id: delivery }), title: file }, words);
    return h("span.aside", link || words, note && [": ", h("q", note)]);
  };
  const act = (label, name, onclick) => record.admin && button(label, onclick, { look: "tiny", "aria-label": name });
  const pin = (label, name, pinned) => act(label, name, () => correctField(record, field, pinned));
  const lost = claims.filter((claim) => !claim.wins && differs(claim.value, value));
  const loser = (claim) =>
    h("li", fullValue(claim.value, Infinity), origin(claim), pin("Use this", `Use ${claim.feed}’s ${field}`, claim.value));
  const choice =
    winner === CORRECTIONS_FEED
      ? act("Unpin", `Unpin ${field}`, () => unpinField(record, field))
      : lost.length > 0 && pin("Keep", `Keep ${field}`, value);
  const tools = [!isNested(value) && pin("Correct", `Correct ${field}`, value), choice];
  return [
    fullValue(value),
    h("p.source", claims.filter(({ wins }) => wins).map(origin), h("span.controls", tools)),
    lost.length > 0 && h("ul.lost", { "aria-label": "Values that lost" }, lost.map(loser)),
  ];
}

function differs(one, other) {
  return JSON.stringify(one) !== JSON.stringify(other);
}
