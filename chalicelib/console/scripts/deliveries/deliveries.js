// Deliveries: every file that arrived, newest first.

import { addressOf, noteAddress } from "../address.js";
import { get } from "../server/api.js";
import { isPartner } from "../server/me.js";
import { h } from "../parts/dom.js";
import { capitalised, grouped, timeAgo } from "../parts/format.js";
import { isQueued, statusBadge } from "./receipt.js";
import { keptFresh } from "../parts/refresh.js";
import { emptyState, present } from "../parts/states.js";
import { MANUAL_FEED } from "../upload/upload.js";
import { listTable, pageHead, picker } from "../parts/widgets.js";

const PAGE_DELIVERIES = 50;
const DELIVERY_STATUSES = ["waiting", "loading", "loaded", "held", "failed", "rejected", "undone"];

let lastList = addressOf("deliveries");

/** The list as the reader left it, with its filters and page. */
export function deliveriesAddress() {
  return lastList;
}

export async function deliveriesView({ me, parameters, signal }) {
  const feeds = me.admin ? await get("/feeds", {}, signal) : [];
  const filters = Object.fromEntries(["feed", "status", "collection"].map((name) => [name, parameters.get(name)]));
  const list = h("div.card");
  let showing = new AbortController();

  function show(before) {
    showing.abort();
    showing = new AbortController();
    const until = AbortSignal.any([signal, showing.signal]);
    present(list, "Loading deliveries…", () => deliveryList(filters, before, until), until);
  }

  const filter = (name, values, spell = String) => {
    const choices = [...new Set([...values, filters[name]])].filter(Boolean).map((value) => [value, spell(value)]);
    return picker(capitalised(name), [["", "All"], ...choices], filters[name] ?? "", (value) => {
      filters[name] = value;
      noteAddress("deliveries", filters);
      show(null);
    });
  };
  show(parameters.get("before"));
  const controls = [
    me.admin && filter("feed", [...feeds.map(({ name }) => name), MANUAL_FEED]),
    filter("status", DELIVERY_STATUSES, capitalised),
    me.collections.length > 1 && filter("collection", me.collections),
  ];
  return h("div.page", pageHead("Deliveries", "Every file that arrived, newest first.", controls), list);
}

async function deliveryList(filters, before, signal) {
  lastList = addressOf("deliveries", { ...filters, before });
  // One more than a page tells whether there are older ones.
  const load = () => get("/deliveries", { ...filters, before, limit: PAGE_DELIVERIES + 1 }, signal);
  const draw = (found) => {
    if (!found.length) return noDeliveries(before || Object.values(filters).some(Boolean));
    const page = found.slice(0, PAGE_DELIVERIES);
    const link = (label, from) => h("a.button.small", { href: addressOf("deliveries", { ...filters, before: from }) }, label);
    const links = [before && link("Newest"), found.length > page.length && link("Older", page.at(-1).id)].filter(Boolean);
    return [h("div.deliveries", listTable(deliveryColumns(), page)), links.length > 0 && h("div.card-foot", links)];
  };
  return keptFresh("div", load, draw, (found) => found.some(isQueued), signal);
}

function deliveryColumns() {
  const figure = (heading, name, look = "span") => {
    const unit = (count) => (count === 1 ? heading.replace(/s$/, "") : heading).toLowerCase();
    const cell = (count) => (count ? h(look, { "data-unit": unit(count) }, grouped(count)) : h("span.zero", "0"));
    return [heading, (receipt) => cell(receipt[name]), "number"];
  };
  const file = ({ id, file, error }) => [
    h("a", { href: addressOf("delivery", { id }), title: file }, file),
    error && h("p.aside", { title: error }, error),
  ];
  return [
    ["No.", ({ id }) => id, "serial"],
    ["File", file, "file"],
    ["Feed", ({ feed }) => feed, "source"],
    ["Status", statusBadge, "status"],
    ["Received", ({ received }) => timeAgo(received), "when"],
    figure("Read", "read"),
    figure("Inserted", "inserted"),
    figure("Updated", "updated"),
    figure("Rejected", "rejected", "span.alarming"),
    figure("Issues", "issue_count"),
  ];
}

function noDeliveries(filtered) {
  const link = (view, label) => h("a.button", { href: addressOf(view) }, label);
  return filtered
    ? emptyState("search", "No deliveries match", "Try other filters.", link("deliveries", "Show all"))
    : emptyState("file", "No deliveries yet", !isPartner() && "Upload a file, or fetch the feeds now with `feeddock pull`", link("upload", "Upload a file"));
}
