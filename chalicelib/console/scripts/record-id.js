// Finds which record a row of an answer came from.

import { isNested } from "./json.js";
import { aliasesIn } from "./suggestions.js";

/** The fields that make up a record's ID, in order. None if the query gives one's name to something else. */
export function idFields(fields, query) {
  const parts = fields.filter((field) => field.id_part).sort((a, b) => a.id_part - b.id_part);
  const aliases = aliasesIn(query);
  return parts.some(({ name, path }) => [name, path[0]].some((one) => aliases.includes(one.toLowerCase()))) ? [] : parts;
}

/** The record's ID, or null if the row lacks a field of it. A part of a composite one may be blank. */
export function idOfRow(row, parts) {
  const inner = (value, step) => (value === null ? null : value?.[step]);
  const values = parts.map(({ name, path }) => (name in row ? row[name] : path.reduce(inner, row)));
  if (values.every((value) => value === null) || values.some((value) => value === undefined || isNested(value))) {
    return null;
  }
  if (values.length === 1) return String(values[0]);
  return values.map((value) => String(value ?? "").replace(/[\\|]/g, "\\$&")).join("|");
}
