// The table of one page of an answer. A row opens in a side panel, where nothing is shortened.

import { addressOf } from "../address.js";
import { h } from "../parts/dom.js";
import { grouped } from "../parts/format.js";
import { icon } from "../parts/icons.js";
import { isNested, isNumber, namesOf } from "../server/json.js";
import { openDialog } from "../parts/overlays.js";
import { directionOf, sortTerms } from "./sorting.js";
import { fieldRows, fullValue, glimpse, noValue } from "../parts/values.js";

/** Each row ends in `_record`, the ID of its record or null. `first` is the number of the page's first row. */
export function answerGrid(rows, first, { collection, query }, fields, onSort) {
  const names = namesOf(rows[0]).filter((name) => name !== "_record");
  const keys = names.filter((name) => fields.some((field) => field.id_part && field.name === name));
  const terms = sortTerms(query, names, fields);
  const sheet = (row) => fieldRows(names.map((name) => [name, fullValue(row[name])]));
  const recordLink = (row, label, look = "a") => {
    const id = row._record;
    return id !== null && h(look, { href: addressOf("record", { collection, id }) }, label);
  };
  const openRow = (index) =>
    openDialog("panel", `Row ${grouped(first + index)}`, () => [
      h("div.dialog-body", recordLink(rows[index], "Open record and history", "a.button"), sheet(rows[index])),
    ]);
  const columns = names.map((name, index) => ({
    name,
    term: terms[index],
    numeric: rows.filter((row) => isNumber(row[name])).length * 2 > rows.filter((row) => row[name] !== null).length,
    leads: keys.length ? keys.includes(name) : index === 0,
  }));
  const cell = (row, { name, numeric, leads }) => {
    const value = row[name] ?? null;
    const content = value === null ? noValue() : glimpse(value);
    const look = isNested(value) ? "nested" : numeric && "number";
    return h("td", { class: look }, (leads && recordLink(row, content)) || content);
  };
  const body = rows.map((row, index) => {
    const number = grouped(first + index);
    const opener = h("button", { type: "button", "aria-label": `Open row ${number}` }, number);
    const onclick = ({ target }) => !target.closest("a") && !isSelecting(target) && openRow(index);
    return h("tr", { onclick }, h("th", { scope: "row" }, opener), columns.map((column) => cell(row, column)));
  });
  const heads = columns.map(({ name, numeric, term }) => {
    const sorter = h("button", { type: "button", title: `Sort by ${name}`, onclick: () => onSort(term) }, h("span", name), icon("arrow"));
    return h("th", { scope: "col", class: numeric && "number", "aria-sort": directionOf(query, term) }, sorter);
  });
  const table = h("table.grid", h("thead", h("tr", h("th", { "aria-label": "Row" }), heads)), h("tbody", body));
  return h("div.grid-scroll", { tabindex: 0, role: "region", "aria-label": "Answer" }, table);
}

/** Dragging over a cell to copy its text ends in a click too. */
function isSelecting(target) {
  return !target.closest("button") && !getSelection().isCollapsed;
}
