// A record's values, in one line or in full.

import { fill, h } from "./dom.js";
import { counted } from "./format.js";
import { icon } from "./icons.js";
import { isNested, isNumber, namesOf } from "../server/json.js";
import { searchBox } from "./widgets.js";

const GLIMPSE_CHARACTERS = 120;
const OPEN_LEVELS = 2;
const OPEN_ENTRIES = 12;
const SEARCH_FROM_FIELDS = 15;

/** The start of a value, in one line. It looks at no more of a large value than it shows. */
export function glimpse(value, room = GLIMPSE_CHARACTERS) {
  if (!isNested(value)) {
    const text = String(value);
    return text.length > room ? `${text.slice(0, room).toWellFormed()}…` : text;
  }
  const isList = Array.isArray(value);
  const parts = [];
  for (const [name, inner] of entriesOf(value)) {
    parts.push(room > 0 ? (isList ? "" : `${name}: `) + glimpse(inner, room) : "…");
    if (room <= 0) break;
    room -= parts.at(-1).length + 2;
  }
  return isList ? `[${parts.join(", ")}]` : `{${parts.join(", ")}}`;
}

export function noValue() {
  return h("span.none", { role: "img", "aria-label": "no value" });
}

/** All of a value. The deeper parts of a nested one are drawn when they are opened. */
export function fullValue(value, depth = 0) {
  if (value === null) return noValue();
  if (!isNested(value)) return h(isNumber(value) ? "span.value.figure" : "span.value", String(value));
  const entries = entriesOf(value);
  const size = counted(entries.length, Array.isArray(value) ? "item" : "field");
  const tree = h("details.tree", h("summary", h("span.size", size), h("span.glimpse", glimpse(value))));
  const draw = () => tree.append(namedList(entries.map(([name, inner]) => [name, fullValue(inner, depth + 1)])));
  tree.open = depth < OPEN_LEVELS && entries.length <= OPEN_ENTRIES;
  if (tree.open) draw();
  else tree.addEventListener("toggle", draw, { once: true });
  return tree;
}

/** Each row is a [field's name, content]. There is a search box if they are many. */
export function fieldRows(rows) {
  const list = h("div", namedList(rows));
  const search = (text) => {
    const found = rows.filter(([name]) => name.toLowerCase().includes(text));
    fill(list, found.length ? namedList(found) : h("p.aside", "No field has that in its name."));
  };
  return h("div.field-sheet", rows.length >= SEARCH_FROM_FIELDS && searchBox("Find a field", search), list);
}

export function oldAndNew(change) {
  const side = (tag, value) => (value === null ? h("span.absent", "no value") : h(tag, fullValue(value, OPEN_LEVELS)));
  const becomes = h("span.becomes", { role: "img", "aria-label": "becomes" }, icon("arrow"));
  return h("div.old-new", side("del", change.old), becomes, side("ins", change.new));
}

function entriesOf(value) {
  return Array.isArray(value)
    ? value.map((inner, index) => [String(index + 1), inner])
    : namesOf(value).map((name) => [name, value[name]]);
}

export function namedList(rows) {
  return h("dl.pairs", rows.map(([name, content]) => [h("dt", name), h("dd", content)]));
}
