// Feeds: each partner's state at a glance, those that need attention first.

import { addressOf } from "../address.js";
import { get, post, route } from "../server/api.js";
import { h } from "../parts/dom.js";
import { dropTarget } from "../upload/drops.js";
import { NEW_FEED } from "../upload/upload.js";
import { counted, duration, prose, secondsUntil, timeAgo } from "../parts/format.js";
import { keptFresh, refreshNow } from "../parts/refresh.js";
import { toast } from "../parts/overlays.js";
import { emptyState, errorNotice } from "../parts/states.js";
import { badge, button, pageHead } from "../parts/widgets.js";
import { rowsChart } from "./chart.js";

const FEED_STATES = ["failing", "holding", "late", "healthy"];
const SHOWN_PROBLEMS = 3;
const CERTIFICATE_WARNING_SECONDS = 30 * 86400;

export async function feedsView({ signal }) {
  return h("div.page", await keptFresh("div", () => get("/feeds", {}, signal), feedsPage, () => false, signal));
}

function feedsPage(feeds) {
  if (!feeds.length) {
    const advice = "Each partner has a section in the feeds file. Drop a sample of its files to get one.";
    return emptyState("file", "No feeds yet", advice, h("a.button", { href: addressOf("upload", { feed: NEW_FEED }) }, "Start from a sample"));
  }
  const tally = FEED_STATES.map((state) => {
    const { length } = feeds.filter(({ states }) => states.includes(state));
    return length > 0 && badge(state, `${length} ${state}`);
  });
  const ordered = FEED_STATES.flatMap((state) => feeds.filter((feed) => feed.state === state));
  const head = pageHead("Feeds", "Those that need attention come first. Drop a file on a feed to try it.", tally);
  return [head, h("div.feeds", ordered.map(feedCard))];
}

function feedCard(feed) {
  const last = feed.last_delivery;
  const facts = [
    ["Last file", last ? h("a", { href: addressOf("delivery", { id: last.id }), title: last.file }, last.file) : "None yet"],
    last && ["Received", timeAgo(last.received)],
    feed.url && ["Checked", feed.last_check ? timeAgo(feed.last_check) : "Not yet"],
  ].filter(Boolean);
  const source = `${feed.url ?? "Uploads only"} → ${feed.collection}`;
  const element = h(
    "section.card.feed",
    { "aria-label": feed.name },
    h("header", h("h2", feed.name), h("div.controls", feed.states.map((state) => badge(state))), h("p.aside", { title: source }, source)),
    concerns(feed),
    h("dl", facts.map(([name, value]) => [h("dt", name), h("dd", value)])),
    rowsChart(feed.rows_by_day),
    h(
      "footer",
      h("a", { href: addressOf("deliveries", { feed: feed.name }) }, "Deliveries"),
      h("a", { href: addressOf("explore", { collection: feed.collection }) }, "Records"),
      h("a", { href: addressOf("report", { feed: feed.name }) }, "Report"),
      h("a", { href: addressOf("upload", { feed: feed.name }) }, "Upload"),
    ),
  );
  return dropTarget(element, feed.name);
}

function concerns(feed) {
  const review = h("a", { href: addressOf("deliveries", { feed: feed.name, status: "held" }) }, "Review");
  const hidden = feed.problem_count - SHOWN_PROBLEMS;
  const left = feed.certificate_expires ? secondsUntil(feed.certificate_expires) : Infinity;
  const expiry = left > 0 ? `expires in ${duration(left, Math.floor)}` : "has expired";
  return [
    feed.check_error && h("p.concern.bad", prose(feed.check_error)),
    feed.problems.slice(0, SHOWN_PROBLEMS).map(problemItem),
    hidden > 0 && h("p.concern.bad", `And ${counted(hidden, "earlier problem")}.`),
    feed.held > 0 && h("p.concern.hold", `${counted(feed.held, "file")} waiting for a decision. `, review),
    feed.states.includes("late") && h("p.concern.warn", `No file for over ${duration(feed.expect_every)}. Ask the partner.`),
    left < CERTIFICATE_WARNING_SECONDS && h("p.concern.warn", `The client certificate ${expiry}. Ask for a new one.`),
  ];
}

function problemItem({ delivery: id, file, received, reason }) {
  const dismiss = () => post(route`/deliveries/${id}/dismiss`).then(refreshNow, (error) => toast(errorNotice(error)));
  const head = [h("a", { href: addressOf("delivery", { id }), title: file }, file), timeAgo(received)];
  const close = button("Dismiss", dismiss, { look: "tiny", "aria-label": `Dismiss delivery ${id}` });
  return h("div.concern.bad", h("p.concern-head", head, close), h("p", prose(reason)));
}
