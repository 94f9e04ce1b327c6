// Rows a day, as bars.

import { h } from "../parts/dom.js";
import { counted, grouped } from "../parts/format.js";

const DAY_AND_MONTH = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });

/** Each day is {date, rows}, and may have `rejected`, which is marked at the foot of its bar. */
export function rowsChart(days) {
  const most = Math.max(1, ...days.map(({ rows }) => rows));
  const total = days.reduce((sum, { rows }) => sum + rows, 0);
  const labels = days.map(({ date, rows, rejected }) => `${date}: ${counted(rows, "row")}${rejected ? `, ${grouped(rejected)} rejected` : ""}`);
  const share = (part, whole) => ({ style: { height: `${(part / whole) * 100}%` } });
  const bars = days.map(({ rows, rejected }, index) =>
    h("span", { title: labels[index] }, h(rows ? "i.some" : "i", share(rows, most), rejected > 0 && h("b", share(rejected, rows)))),
  );
  const caption = h("figcaption", h("span", "Rows a day (UTC)"), h("span", `${grouped(total)} since ${DAY_AND_MONTH.format(new Date(days[0].date))}`));
  return h("figure.chart", h("div", { role: "img", "aria-label": labels.join(", ") }, bars), caption);
}
