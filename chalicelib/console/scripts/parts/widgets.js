// The small pieces that views are made of.

import { h } from "./dom.js";
import { capitalised } from "./format.js";
import { icon } from "./icons.js";

/** The tone and icon of each state of a feed and each status of a delivery. */
const STATUS_LOOKS = {
  healthy: ["good", "check"],
  late: ["warn", "clock"],
  failing: ["bad", "alert"],
  holding: ["hold", "pause"],
  waiting: ["plain", "clock"],
  loading: ["plain", "clock"],
  loaded: ["good", "check"],
  incomplete: ["warn", "alert"],
  held: ["hold", "pause"],
  failed: ["bad", "alert"],
  rejected: ["plain", "stop"],
  undone: ["plain", "undo"],
};

export function badge(status, label = capitalised(status)) {
  const [tone, symbol] = STATUS_LOOKS[status];
  return h(`span.badge.${tone}`, icon(symbol), label);
}

/** `look` is a class or several, such as "primary" or "small.quiet". */
export function button(label, onclick, { look = "normal", symbol, ...attributes } = {}) {
  return h(`button.button.${look}`, { type: "button", onclick, ...attributes }, symbol && icon(symbol), label);
}

export function iconButton(symbol, label, onclick, attributes = {}) {
  return button(null, onclick, { look: "quiet.square", symbol, "aria-label": label, title: label, ...attributes });
}

/** Each choice is a [value, text]. */
export function picker(label, choices, chosen, onPick) {
  const options = choices.map(([value, text]) => h("option", { value, selected: value === chosen }, text));
  const select = h("select", { "aria-label": label, onchange: () => onPick(select.value) }, options);
  return h("label.picker", h("span", label), select);
}

export function labelled(label, input) {
  return h("label.labelled", label, input);
}

export function searchBox(label, onInput) {
  const attributes = { type: "search", placeholder: label, "aria-label": label, spellcheck: "false" };
  const input = h("input", { ...attributes, oninput: () => onInput(input.value.trim().toLowerCase()) });
  return h("label.search", icon("search"), input);
}

export function pageHead(title, lead, ...controls) {
  return h("div.page-head", h("div", h("h1", title), lead && h("div.lead", lead)), h("div.controls", controls));
}

export function backLink(href, label) {
  return h("a.back", { href }, icon("left"), label);
}

export function card(title, aside, ...content) {
  return h("section.card", h("div.card-head", h("h2", title), aside), content);
}

export function chips(names) {
  return h("ul.chips", names.map((name) => h("li.chip", name)));
}

/** Each column is a [heading, function that gives its cell, class]. */
export function listTable(columns, items) {
  const cells = (item) => columns.map(([, cell, look]) => h("td", { class: look }, cell(item)));
  const head = h("tr", columns.map(([heading, , look]) => h("th", { scope: "col", class: look }, heading)));
  return h("table.list", h("thead", head), h("tbody", items.map((item) => h("tr", cells(item)))));
}
