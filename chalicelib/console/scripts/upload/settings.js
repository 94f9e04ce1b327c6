// How an uploaded file is read: the server's suggestion, for a person to confirm or change.

import { h } from "../parts/dom.js";
import { counted, prose } from "../parts/format.js";
import { button, card, listTable, picker } from "../parts/widgets.js";
import { namesOf } from "../server/json.js";

const COLUMN_TYPES = ["text", "number", "boolean", "date"];
/** Without an ID, the server suggests it and the columns' fields anew. */
const SUGGEST_ANEW = { id: [], rename: {} };

/** `collections` are those that the file could go to, which is none for a feed's. `onChange` gets all settings. */
export function settingsCards(suggestion, collections, onChange) {
  const { settings, columns } = suggestion;
  // The ID is held by its columns, which a change of their fields leaves as they are.
  const columnOf = (part) => columns.find(({ field }) => sameName(field, part))?.name;
  // A preset's ID has parts that a file may lack.
  const id = suggestion.id.map((part) => columnOf(part) ?? (!settings.preset && part)).filter(Boolean);
  const change = (some) => onChange({ ...settings, ...(!settings.preset && { id }), ...some });
  const ofPreset = settings.preset && !settings.id && id.length > 0 && h("p.aside", `The preset’s ID: ${id.join(", ")}`);
  const pickers = [readingPickers(suggestion, id, collections, change), ofPreset || idPickers(id, columns, change)];
  const aside = h("span.aside", "For this file. Each change gives a new dry run.");
  return [
    card("How to read it", aside, h("div.controls.card-body", pickers), doubtList(suggestion, change)),
    columns.length > 0 && columnsCard(suggestion, collections.length === 0, change),
  ];
}

function sameName(one, other) {
  return one.toLowerCase() === other.toLowerCase();
}

function namedChoices(names, blank) {
  return [...(blank ? [["", blank]] : []), ...[...new Set(names)].filter(Boolean).map((name) => [name, name])];
}

function readingPickers({ settings, choices, presets, receipt }, id, collections, change) {
  const { preset = "", record = "", encoding = "" } = settings;
  const readings = new Map(namesOf(choices.encodings).map((name) => [name, [name, choices.encodings[name]].filter(Boolean).join(": ")]));
  if (!readings.has(encoding)) readings.set(encoding, encoding || "Choose…");
  const pickPreset = (name) => change(name ? { ...SUGGEST_ANEW, record: "", preset: name } : { id, preset: "" });
  const anew = (key) => (value) => change({ ...SUGGEST_ANEW, [key]: value });
  return [
    collections.length > 1 && picker("Collection", namedChoices([...collections, receipt.collection]), receipt.collection, anew("collection")),
    picker("Preset", namedChoices(presets, "none"), preset, pickPreset),
    (encoding || receipt.error?.includes("encoding")) && picker("Encoding", [...readings], encoding, anew("encoding")),
    !preset && (record || choices.elements.length > 0) && picker("Record element", namedChoices([record, ...choices.elements], !record && "Choose…"), record, anew("record")),
  ].filter(Boolean);
}

/** One more picker than there are parts, so that an ID can be made of several columns. */
function idPickers(id, columns, change) {
  return [...id, ""].map((part, at) => {
    const offered = [...columns.map(({ name }) => name), ...id].filter((name) => name === part || !id.includes(name));
    const onPick = (name) => change({ id: id.toSpliced(at, 1, name).filter(Boolean) });
    return columns.length > 0 && offered.length > 0 && picker(at ? "With" : "ID column", namedChoices(offered, at && "nothing else"), part, onPick);
  });
}

/** Those that no setting settles are among the dry run's issues already. */
function doubtList({ doubts, settings, receipt }, change) {
  const choiceButton = (choice) => {
    const [key] = namesOf(choice);
    const byColumn = key === "types" || key === "rename";
    const value = byColumn ? Object.values(choice[key]) : [choice[key]].flat();
    const choose = () => change({ [key]: byColumn ? { ...settings[key], ...choice[key] } : choice[key] });
    return button(choiceLabel(key, value.join(" and ")), choose, { look: "small" });
  };
  const open = doubts.filter(({ message, choices }) => choices.length || !receipt.issues.some((issue) => issue.message === message));
  const items = open.map(({ column, message, choices }) =>
    h("li", h("p", column && h("strong", `${column}: `), prose(message)), h("div.controls", choices.map(choiceButton))),
  );
  return items.length > 0 && h("ul.doubts", { "aria-label": "To check" }, items);
}

function choiceLabel(key, value) {
  const order = key === "types" && value.match(/^date:%([dm])/)?.[1];
  if (order) return order === "d" ? "Day first" : "Month first";
  return key === "rename" ? `Load as ${value}` : `Set ${key === "types" ? "type" : key} to “${value}”`;
}

function columnsCard({ columns, fields, settings, receipt }, hasFeed, change) {
  const known = new Set(fields.map((name) => name.toLowerCase()));
  const isKnown = ({ field }) => known.has(field.toLowerCase());
  const typesFound = new Map(receipt.sheets.flatMap((sheet) => Object.entries(sheet.columns)).map(([name, type]) => [name.toLowerCase(), type]));
  const entries = (key) => Object.entries(settings[key] ?? {});
  const isAbout = ({ name, field }, key) => sameName(key, name) || sameName(key, field);
  const typeSet = (column) => entries("types").find(([key]) => isAbout(column, key))?.[1] ?? "";
  const typesWith = (column, type) =>
    Object.fromEntries([...entries("types").filter(([key]) => !isAbout(column, key)), ...(type ? [[column.name, type]] : [])]);

  function loadAs(column, field) {
    const others = entries("rename").filter(([key]) => !sameName(key, column.name));
    // A feed's or a preset's own renaming is only undone by another.
    const needed = field !== column.name || hasFeed || others.length === entries("rename").length;
    change({ rename: Object.fromEntries(needed ? [...others, [column.name, field]] : others), types: typesWith(column, typeSet(column)) });
  }

  const fieldInput = (column) => {
    const onchange = ({ target }) => loadAs(column, target.value.trim() || column.name);
    const input = h("input", { value: column.field, list: "known-fields", spellcheck: "false", "aria-label": `Field for ${column.name}`, onchange });
    return h("div.controls", input, known.size > 0 && h(isKnown(column) ? "span.badge.good" : "span.badge.plain", isKnown(column) ? "Known" : "New"));
  };
  const typePicker = (column) => {
    const found = typesFound.get(column.field.toLowerCase());
    const choices = namedChoices([...COLUMN_TYPES, typeSet(column)], found && !typeSet(column) ? `as found: ${found}` : "as found");
    return picker(`Type of ${column.name}`, choices, typeSet(column), (type) => change({ types: typesWith(column, type) }));
  };
  const table = [
    ["Column", ({ name }) => name, "column"],
    ["Values", ({ examples }) => examples.join(" · "), "examples"],
    ["Field", fieldInput, "field"],
    ["Type", typePicker, "type"],
  ];
  const fresh = columns.filter((column) => !isKnown(column)).length;
  const aside = h("span.aside", counted(columns.length, "column"), known.size > 0 && `, ${fresh} new to ${receipt.collection}`);
  const offered = h("datalist", { id: "known-fields" }, fields.map((value) => h("option", { value })));
  return card("Columns", aside, h("div.mapping", listTable(table, columns)), offered);
}
