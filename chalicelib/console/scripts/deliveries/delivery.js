// One delivery: its receipt, and what can be done about it.

import { actionButtons } from "./actions.js";
import { addressOf, goTo, recalled } from "../address.js";
import { getAnySize, route } from "../server/api.js";
import { deliveriesAddress } from "./deliveries.js";
import { h } from "../parts/dom.js";
import { downloadButton, workbookButton } from "../server/downloads.js";
import { capitalised, fullTime, prose } from "../parts/format.js";
import { emptyFileNotice, holdReasons, isQueued, receiptCards, statusBadge, undoCards } from "./receipt.js";
import { keptFresh } from "../parts/refresh.js";
import { sectionCard } from "../upload/section.js";
import { feedName } from "../records/sources.js";
import { loadingState, notice } from "../parts/states.js";
import { backLink, pageHead } from "../parts/widgets.js";

export async function deliveryView({ me, parameters, signal }) {
  const load = () => getAnySize(route`/deliveries/${parameters.get("id") || "0"}`, {}, signal);
  const page = await keptFresh("div.stack", load, (receipt) => deliveryPage(receipt, me), isQueued, signal);
  // An upload that was just loaded under settings of its own leaves them here.
  const { section } = recalled();
  return h("div.page.stack", page, section && sectionCard(section));
}

function deliveryPage(receipt, me) {
  const { id, status, undone } = receipt;
  const controls = me.admin && [
    receipt.kind === "file" && downloadButton("Original file", "the original file", route`/deliveries/${id}/file`),
    actionButtons(receipt, (queued) => goTo("delivery", { id: queued.id })),
  ];
  const title = [h("bdi", receipt.file), " ", statusBadge(receipt)];
  const head = h("div", backLink(deliveriesAddress(), "Deliveries"), pageHead(title, deliveryFacts(receipt, me), controls));
  if (isQueued(receipt)) {
    return [head, h("div.card", loadingState("In the queue. This page follows it, and you may leave at any time."))];
  }
  const issues = [
    downloadButton("All issues", "the issues", route`/deliveries/${id}/issues`, "small"),
    receipt.kind === "file" && workbookButton(route`/deliveries/${id}/workbook`),
  ];
  return [
    head,
    deliveryNotices(receipt, me),
    status === "loaded" && emptyFileNotice(receipt),
    undone && [undoCards(undone, receipt.collection), h("h2.divider", "What the file had done")],
    status !== "failed" && receiptCards(receipt, issues),
  ];
}

function deliveryFacts({ id, kind, feed, collection, received, approved, author, retry_of: original, retried_as: retry }, me) {
  const link = (other) => h("a", { href: addressOf("delivery", { id: other }) }, `delivery ${other}`);
  return h(
    "p.facts",
    h("span", `Delivery ${id}`),
    h(
      "span",
      h("a", { href: addressOf("deliveries", { feed }) }, feedName(feed)),
      me.admin && [" → ", h("a", { href: addressOf("explore", { collection }) }, collection)],
    ),
    fullTime(received),
    kind !== "file" && h("span", capitalised(kind)),
    author && h("span", `By ${author}`),
    approved && h("span", "Approved"),
    original && h("span", "Retry of ", link(original)),
    retry && h("span", "Retried as ", link(retry)),
  );
}

function deliveryNotices(receipt, me) {
  const { status, error, note, undone } = receipt;
  const failure = status === "failed" ? "This was not loaded, and no record changed." : "Something needs a look.";
  return [
    note && notice("plain", "Note", note),
    status === "held" && notice("hold", "Nothing has been written yet.", holdReasons(receipt), me.admin && "Look at the changes, then approve or reject it."),
    status === "rejected" && notice("plain", "This file was turned down, and no record changed.", "Below is what it would have done."),
    undone && notice("plain", ["Undone on ", fullTime(undone.time), "."], "The records are as if this file had never arrived."),
    error && notice("bad", failure, prose(error)),
  ];
}
