// The parts of a receipt. A delivery, a dry run and an action's preview are all shown with them.

import { addressOf } from "../address.js";
import { h } from "../parts/dom.js";
import { capitalised, counted, grouped, placeInFile, prose } from "../parts/format.js";
import { namesOf } from "../server/json.js";
import { isPartner } from "../server/me.js";
import { notice } from "../parts/states.js";
import { oldAndNew } from "../parts/values.js";
import { badge, card, chips, listTable } from "../parts/widgets.js";

const ROW_OUTCOMES = ["inserted", "updated", "unchanged", "skipped", "rejected"];
const PENDING_LABELS = { undo: "Undoing", reject: "Rejecting" };

export function isQueued({ status, pending }) {
  return Boolean(pending) || status === "waiting" || status === "loading";
}

/** Whether a file has no row that could be loaded, and withdraws nothing either. */
export function bringsNothing({ kind, read, rejected, withdrawn }) {
  return kind === "file" && read === rejected && !withdrawn;
}

export function emptyFileNotice(receipt) {
  if (!bringsNothing(receipt)) return null;
  return receipt.read
    ? notice("bad", "Every row of this file is rejected.", "The issues below say why.")
    : notice("warn", "This file has no rows.", "It may be the wrong file, or one that was saved empty.");
}

export function statusBadge(receipt) {
  const { status, pending, error, read } = receipt;
  if (pending) return badge("waiting", PENDING_LABELS[pending]);
  if (status !== "loaded") return badge(status);
  if (bringsNothing(receipt)) return read ? badge("failed", "All rows rejected") : badge("incomplete", "No rows");
  return error ? badge("incomplete", "Loaded, with errors") : badge(status);
}

/** `issuesButtons` download the issues, where that can be done. */
export function receiptCards(receipt, issuesButtons = null) {
  const { new_fields: fields, sheets } = receipt;
  return [
    countsCard(receipt, ["read", ...ROW_OUTCOMES], ROW_OUTCOMES),
    receipt.withdrawn > 0 && withdrawnCard(receipt),
    receipt.outranked > 0 && outrankedNotice(receipt),
    fields.length > 0 && card("New fields", h("span.aside", grouped(fields.length)), chips(fields)),
    goneFieldsCard(receipt),
    changesCard(receipt.changes, receipt.collection),
    receipt.issue_count > 0 && issuesCard(receipt, issuesButtons),
    sheets.length > 0 && card("How the file was read", null, h("ul.sheets", sheets.map(sheetItem))),
  ];
}

export function undoCards(undone, collection) {
  const outcomes = ["restored", "removed", "kept"];
  return [
    countsCard(undone, outcomes, outcomes),
    goneFieldsCard(undone),
    changesCard(undone.changes, collection),
  ];
}

/** The reasons for which a file waits for approval, or would. */
export function holdReasons({ holds }) {
  return holds.map((reason) => h("span.reason", prose(reason)));
}

function linkToRecord(collection, id) {
  return isPartner() ? id : h("a", { href: addressOf("record", { collection, id }) }, id);
}

function withdrawnCard({ withdrawn, removed, withdrawn_ids: ids, collection }) {
  const links = ids.map((id) => linkToRecord(collection, id));
  const more = withdrawn > ids.length ? [`and ${grouped(withdrawn - ids.length)} more`] : [];
  const gone = removed > 0 && h("span.alarming", `${grouped(removed)} removed altogether.`);
  const facts = [`The feed’s values go from ${counted(withdrawn, "record")}. `, gone];
  return ids.length ? card("Withdrawn", h("span.aside", facts), chips([...links, ...more])) : notice("warn", facts);
}

function outrankedNotice({ outranked, collection }) {
  const conflicts = h("a", { href: addressOf("conflicts", { collection }) }, "See the conflicts");
  return notice("plain", `${counted(outranked, "value")} outranked.`, "A correction or another feed’s value shows instead. ", conflicts);
}

function goneFieldsCard({ removed_fields: fields }) {
  return fields.length > 0 && card("Fields that go", null, chips(fields));
}

function countsCard(counts, names, shares) {
  const tiles = names.map((name) =>
    h(`div.${name}`, h("dt", capitalised(name)), h(counts[name] ? "dd" : "dd.zero", grouped(counts[name]))),
  );
  const bar = shares.filter((name) => counts[name]).map((name) => h(`i.${name}`, { style: { flexGrow: counts[name] } }));
  return h("section.card.counts", h("dl", tiles), bar.length > 0 && h("div.shares", bar));
}

function changesCard(changes, collection) {
  const example = (one) => [
    h("dt", linkToRecord(collection, one.id)),
    h("dd", oldAndNew(one)),
  ];
  const items = changes.map(({ field, records, of, examples }) =>
    h(
      "li",
      h("div", h("h3", field), h("p.aside", `on ${grouped(records)} of ${counted(of, "record")}`)),
      h("dl.pairs", examples.map(example)),
    ),
  );
  return items.length > 0 && card("Changes", h("span.aside", "Samples, by record ID"), h("ul.changes", items));
}

function issuesCard({ issues, issue_count: total, collection, status }, issuesButtons) {
  const some = (name) => issues.some((issue) => issue[name]);
  const columns = [
    ["Where", (issue) => capitalisedPlace(issue) || "Whole file", "where"],
    some("id") && ["Record", ({ id }) => (id && status === "loaded" ? linkToRecord(collection, id) : id), "id"],
    some("column") && ["Column", ({ column }) => column, "column"],
    some("value") && ["Value", ({ value }) => value && h("mark", value), "cell"],
    ["Issue", ({ message, kind }) => [kind !== "other" && [h("span.chip", kind), " "], prose(message)]],
  ].filter(Boolean);
  const count = total > issues.length ? `First ${issues.length} of ${grouped(total)}` : grouped(total);
  const table = h("div.issues", { tabindex: 0, role: "region", "aria-label": "Issues" }, listTable(columns, issues));
  return card("Issues", h("div.controls", h("span.aside", count), issuesButtons), table);
}

/** A member's name is the partner's, and keeps its case. */
function capitalisedPlace(place) {
  const words = placeInFile(place);
  return words && !place.member ? capitalised(words) : words;
}

function sheetItem({ member, name, header_row: headerRow, rows, ignored, columns }) {
  const title = h("strong", capitalisedPlace({ member, sheet: name }) || "Table");
  if (ignored) return h("li.ignored", title, h("span.aside", `Not loaded: ${ignored}`));
  const names = namesOf(columns);
  const facts = [counted(rows, "row"), counted(names.length, "column"), headerRow && `header in row ${headerRow}`];
  const summary = h("summary", title, h("span.aside", facts.filter(Boolean).join(", ")));
  return h("li", h("details", summary, chips(names.map((column) => [column, h("small", columns[column])]))));
}
