// Sorting by a header rewrites the query's own ORDER BY, so the box, the pages, links and downloads all agree.

import { meaningfulTokens, sqlName } from "./sql.js";

/** How ORDER BY names each column of the answer to `sql`: as a field where that is unmistakable, else by position. */
export function sortTerms(sql, names, fields) {
  const oneTable = !outerTokens(sql).some(({ text }) => /^(from|union)$/i.test(text));
  const plain = new Set(fields.filter(({ path }) => path.length === 1).map(({ name }) => name));
  const folded = Map.groupBy(names, (name) => name.toLowerCase());
  const isClear = (name) => oneTable && plain.has(name) && folded.get(name.toLowerCase()).length === 1;
  return names.map((name, index) => (isClear(name) ? sqlName([name]) : String(index + 1)));
}

/** "ascending" or "descending" if the query is sorted by just this term. */
export function directionOf(sql, term) {
  const { start, end } = orderClause(sql);
  const clause = sql.slice(start, end).replace(/^order\s+by\s+/i, "").toLowerCase();
  return ["", " asc"].some((word) => clause === term.toLowerCase() + word) ? "ascending" : clause === `${term.toLowerCase()} desc` && "descending";
}

/** The query sorted by this term, or the other way round if it is already. */
export function sortedBy(sql, term) {
  const { start, end } = orderClause(sql);
  const clause = `ORDER BY ${term}${directionOf(sql, term) === "ascending" ? " DESC" : ""}`;
  return sql.slice(0, start) + (start && start === end ? " " : "") + clause + (!end && sql ? " " : "") + sql.slice(end);
}

/** Where the outermost ORDER BY is, or would go. */
function orderClause(sql) {
  const tokens = outerTokens(sql);
  const find = (word) => tokens.findIndex(({ text }, at) => word.test(text) && tokens[at - 1]?.text !== ".");
  const after = find(/^(limit|offset|;)$/i);
  const end = (after < 0 ? tokens.at(-1) : tokens[after - 1])?.end ?? 0;
  return { start: tokens[find(/^order$/i)]?.start ?? end, end };
}

/** Without what stands in brackets. */
function outerTokens(sql) {
  let depth = 0;
  return meaningfulTokens(sql).filter(({ text }) => (depth += (text === "(") - (text === ")")) === 0);
}
