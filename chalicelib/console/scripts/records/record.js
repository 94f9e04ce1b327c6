// Record: one record's fields with their sources, its history, and corrections to it.

import { goTo } from "../address.js";
import { getAnySize, route } from "../server/api.js";
import { chosenCollection, collectionPicker, noCollections } from "./collections.js";
import { deleteRecord, restoreRecord } from "./corrections.js";
import { fill, h } from "../parts/dom.js";
import { counted } from "../parts/format.js";
import { sourcedValue } from "./sources.js";
import { emptyState, errorState, present } from "../parts/states.js";
import { timeline } from "./timeline.js";
import { fieldRows } from "../parts/values.js";
import { button, card, pageHead } from "../parts/widgets.js";

export function recordView({ me, parameters, signal }) {
  const [collection, id] = [chosenCollection(me, parameters), parameters.get("id")];
  if (!collection) return noCollections(me);
  const content = h("div");
  const draw = () => recordAndHistory({ collection, id, admin: me.admin, onChanged }, signal);
  const onChanged = async () => fill(content, await draw().catch((error) => errorState(error, onChanged)));
  if (id) present(content, "Finding the record…", draw, signal);
  else content.append(emptyState("search", "Look up a record", "Type its ID above, or click an ID in Explore."));
  const title = id ? ["Record ", h("bdi", id)] : "Record";
  return h("div.page", pageHead(title, "What it holds now, and where each value came from.", lookUp(me, collection, id)), content);
}

function lookUp(me, collection, id) {
  const input = h("input", { value: id, required: true, "aria-label": "Record ID", placeholder: "Record ID", spellcheck: "false" });
  const onsubmit = (event) => {
    event.preventDefault();
    goTo("record", { collection, id: input.value.trim() });
  };
  const collections = collectionPicker(me, collection, (name) => (collection = name));
  return h("form.controls", { onsubmit }, collections, input, h("button.button", "Look up"));
}

async function recordAndHistory(record, signal) {
  const { collection, id, admin } = record;
  const unlessMissing = (error) => (error.code === "not_found" ? error : Promise.reject(error));
  const [sources, changes] = await Promise.all(
    [route`/sources/${collection}`, route`/history/${collection}`].map((path) =>
      getAnySize(path, { id }, signal).catch(unlessMissing),
    ),
  );
  if (changes instanceof Error && sources instanceof Error) return emptyState("search", changes.message, changes.hint);
  const history = changes.length
    ? timeline(changes, admin)
    : emptyState("clock", "No changes on file", "It has not changed for as long as history is kept.");
  return h("div.record", fieldsCard(record, sources), card("History", null, history));
}

function fieldsCard(record, { present: stored, deleted, fields }) {
  if (!stored) {
    const restore = deleted && record.admin && button("Restore", () => restoreRecord(record));
    return card("Fields", null, emptyState("undo", `This record was ${deleted ? "deleted" : "removed"}`, "Its history shows what it held.", restore));
  }
  const remove = record.admin && button("Delete", () => deleteRecord(record), { look: "small" });
  const rows = fields.map((sources) => [sources.field, sourcedValue(record, sources)]);
  return card("Fields", h("div.controls", h("span.aside", counted(fields.length, "field")), remove), fieldRows(rows));
}
