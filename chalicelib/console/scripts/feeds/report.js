// Report: how each partner's files have done over a period.

import { addressOf, goTo } from "../address.js";
import { h } from "../parts/dom.js";
import { counted, duration, grouped, percent, prose, timeAgo } from "../parts/format.js";
import { emptyState } from "../parts/states.js";
import { backLink, badge, card, listTable, pageHead, picker } from "../parts/widgets.js";
import { getAnySize } from "../server/api.js";
import { rowsChart } from "./chart.js";

const REPORT_PERIODS = [["7d", "7 days"], ["30d", "30 days"], ["90d", "90 days"]];

export async function reportView({ me, parameters, signal }) {
  const feed = me.feed ?? parameters.get("feed");
  const since = REPORT_PERIODS.find(([period]) => period === parameters.get("since"))?.[0] ?? "30d";
  const reports = await getAnySize("/report", { feed, since }, signal);
  const period = picker("Last", REPORT_PERIODS, since, (chosen) => goTo("report", { feed, since: chosen }));
  if (!feed) return h("div.page", pageHead("Report", "How each partner’s files have done.", period), allFeedsCard(reports, since));
  const [report] = reports;
  const back = me.admin && backLink(addressOf("report", { since }), "Report");
  const head = pageHead([h("bdi", feed), " ", report.lateness.late && badge("late")], latenessFacts(report.lateness), period);
  return h("div.page.stack.report", h("div", back, head), volumeCard(report), h("div.record", commonIssuesCard(report), fillsCard(report)));
}

function allFeedsCard(reports, since) {
  if (!reports.length) return emptyState("file", "Nothing to report yet", "A feed appears here once it is in the feeds file.");
  const unit = (heading, text) => (text === "1" ? heading.replace(/s$/, "") : heading).toLowerCase();
  const figure = (heading, cell) => [heading, (report) => h("span", { "data-unit": unit(heading, cell(report)) }, cell(report)), "number"];
  const alarming = (count, text) => (count ? h("span.alarming", text) : h("span.zero", "0"));
  const columns = [
    ["Feed", ({ feed, lateness }) => [h("a", { href: addressOf("report", { feed, since }) }, feed), " ", lateness.late && badge("late")], "file"],
    ["Rows a day", ({ days }) => rowsChart(days), "spark"],
    figure("Files", ({ files }) => grouped(files)),
    figure("Late", ({ lateness: { late_files: late } }) => alarming(late, grouped(late))),
    figure("Failed", ({ failed }) => alarming(failed, grouped(failed))),
    figure("Rows", ({ rows }) => grouped(rows)),
    figure("Rejected", ({ rejected, rows }) => alarming(rejected, percent(rejected / rows))),
  ];
  return h("div.card.deliveries", listTable(columns, reports));
}

function latenessFacts({ last_received: last, expect_every: every, longest_gap: gap }) {
  return h(
    "p.facts",
    h("span", last ? ["Last file ", timeAgo(last)] : "No file yet"),
    every && h("span", `Expected every ${duration(every)}`),
    gap >= 60 && h("span", `Longest gap ${duration(gap)}`),
  );
}

function volumeCard({ files, failed, held, rows, rejected, issue_count: issues, lateness, days }) {
  const figures = { Files: files, Late: lateness.late_files, Failed: failed, Held: held, Rows: rows, Rejected: rejected, Issues: issues };
  const tiles = Object.entries(figures).map(([name, count]) => h("div", h("dt", name), h(count ? "dd" : "dd.zero", grouped(count))));
  return h("section.card.counts.stack", h("dl", tiles), rowsChart(days), trendInWords(days));
}

/** The share of rows that were rejected, in the period's two halves. */
function trendInWords(days) {
  const half = Math.floor(days.length / 2);
  const sum = (some, name) => some.reduce((total, day) => total + day[name], 0);
  const [before, lately] = [days.slice(0, -half), days.slice(-half)].map((some) => sum(some, "rejected") / sum(some, "rows"));
  if (Number.isNaN(lately)) return null;
  const earlier = Number.isNaN(before) ? "" : `, against ${percent(before)} before`;
  return h("p.trend", `${percent(lately)} of rows were rejected in the last ${counted(half, "day")}${earlier}.`);
}

function commonIssuesCard({ issues }) {
  const items = issues.map(({ kind, column, count, example }) =>
    h("li", h("div.controls", h("strong", column ?? "Whole file"), h("span.chip", kind), h("span.aside", count === 1 ? "once" : counted(count, "time"))), h("p.aside", prose(example))),
  );
  return card("Commonest issues", null, items.length ? h("ul.sheets", items) : h("p.aside.card-body", "None in this period."));
}

function fillsCard({ fields, records }) {
  const rows = fields.map(({ name, share }) => h("li", h("span", { title: name }, name), h("span.bar", h("i", { style: { width: `${share * 100}%` } })), h("span.number", percent(share))));
  const list = rows.length ? h("ul.fills", rows) : h("p.aside.card-body", "The feed has no records.");
  return card("How well fields are filled", h("span.aside", `Of ${counted(records, "record")}`), list);
}
