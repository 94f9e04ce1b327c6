// A collection's fields with their types.

import { fill, h } from "../parts/dom.js";
import { counted, grouped } from "../parts/format.js";
import { searchBox } from "../parts/widgets.js";

const MOST_LISTED_FIELDS = 500;

export function typeOf({ type, array }) {
  return array ? `${type} list` : type;
}

export function fieldList(fields, onPick) {
  const list = h("ul", { onkeydown: moveAmongFields });
  const search = (text) => {
    const found = fields.filter(({ name }) => name.toLowerCase().includes(text));
    const more = found.length - MOST_LISTED_FIELDS;
    fill(
      list,
      found.slice(0, MOST_LISTED_FIELDS).map((field, index) => fieldItem(field, index, !text, onPick)),
      more > 0 && h("li.aside", `Search to find the other ${grouped(more)}.`),
      !found.length && h("li.aside", text ? "No field has that in its name." : "Fields appear with the first file."),
    );
  };
  search("");
  const summary = h("summary", h("h2", "Fields"), h("span.aside", grouped(fields.length)));
  const open = matchMedia("(min-width: 861px)").matches;
  return h("details.card.field-list", { open }, summary, searchBox("Find a field", search), list);
}

function fieldItem(field, index, asTree, onPick) {
  const title = field.records === null ? field.name : `${field.name}, in ${counted(field.records, "record")}`;
  const style = { marginLeft: `${asTree ? (field.path.length - 1) * 12 : 0}px` };
  const name = h("span.name", { style }, asTree ? field.path.at(-1) : field.name);
  const attributes = { type: "button", title, tabindex: index ? -1 : 0, onclick: () => onPick(field) };
  return h("li", h("button", attributes, name, field.id_part && h("span.chip", { title: "Identifies a record" }, "key"), h("small", typeOf(field))));
}

/** The list is one stop for Tab, however long it is. */
function moveAmongFields(event) {
  const item = event.target.parentElement;
  const next = { ArrowDown: item.nextElementSibling, ArrowUp: item.previousElementSibling }[event.key];
  if (!next) return;
  next.querySelector("button")?.focus();
  event.preventDefault();
}
