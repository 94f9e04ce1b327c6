// How an uploaded file is read: its record element, its ID and its encoding, chosen from what it holds.

import { h } from "../parts/dom.js";
import { namesOf } from "../server/json.js";
import { card, picker } from "../parts/widgets.js";

/** `options` is {id, record, encoding}, as far as they are chosen. `onChange` gets all of them. */
export function readingCard({ choices, error }, options, onChange) {
  const { columns, elements, encodings } = choices;
  const { id = [], record = "", encoding = "" } = options;
  const choose = (change) => onChange({ id, record, encoding, ...change });
  const named = (names, blank) => [["", blank], ...names.map((name) => [name, name])];
  // One more picker than there are parts, so that an ID can be made of several columns.
  const idPickers = [...id, ""].map((part, at) => {
    const offered = [...new Set([...columns, ...id])].filter((name) => name === part || !id.includes(name));
    const onPick = (name) => choose({ id: id.toSpliced(at, 1, name).filter(Boolean) });
    return offered.length > 0 && picker(at ? "With" : "ID column", named(offered, at ? "nothing else" : "Choose…"), part, onPick);
  });
  const samples = namesOf(encodings).map((name) => [name, [name, encodings[name]].filter(Boolean).join(": ")]);
  const encodingMatters = samples.length > 0 && (encoding || error?.includes("encoding"));
  const pickers = [
    encodingMatters && picker("Encoding", [["", "Choose…"], ...samples], encoding, (name) => choose({ encoding: name })),
    elements.length > 0 && picker("Record element", named(elements, "Choose…"), record, (name) => choose({ record: name, id: [] })),
    ...idPickers,
  ].filter(Boolean);
  const aside = h("span.aside", "For this file only. Each choice gives a new dry run.");
  return pickers.length > 0 && card("How to read it", aside, h("div.controls.card-body", pickers));
}
