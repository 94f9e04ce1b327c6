// Enough of SQL's spelling to colour a query and to complete its names. The server alone gives it meaning.

export const SQL_KEYWORDS = (
  "SELECT DISTINCT FROM WHERE AND OR NOT IS NULL IN LIKE BETWEEN GROUP BY HAVING ORDER ASC DESC LIMIT OFFSET AS " +
  "CASE WHEN THEN ELSE END CAST TRUE FALSE"
).split(" ");

/** Words that SQL gives a meaning in some places. A field with such a name is safest in quotes. */
const OTHER_SQL_WORDS =
  /^(all|collate|escape|except|exists|explain|glob|ilike|intersect|into|isnull|join|match|notnull|on|regexp|union|with|current_\w+)$/i;

const SQL_TOKEN = new RegExp(
  [
    /(?<comment>--.*|\/\*[^]*?(?:\*\/|$))/,
    /(?<text>(?:'[^']*(?:'|$))+)/,
    /(?<quoted>(?:"[^"]*(?:"|$))+|(?:`[^`]*(?:`|$))+|\[[^\]]*(?:\]|$))/,
    /(?<number>\d+(?:\.\d+)?(?![\p{L}\p{N}_]))/,
    /(?<word>[\p{L}\p{M}\p{N}_#@$]+)/,
    /(?<space>\s+)/,
    /(?<symbol>[^])/,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "gu",
);

/** Each token is {kind, text, start, end}. Together they cover the query, also one that is half typed. */
export function sqlTokens(sql) {
  return Array.from(sql.matchAll(SQL_TOKEN), ({ 0: text, index, groups }) => {
    const found = Object.keys(groups).find((name) => groups[name] !== undefined);
    const kind = found === "word" && SQL_KEYWORDS.includes(text.toUpperCase()) ? "keyword" : found;
    return { kind, text, start: index, end: index + text.length };
  });
}

/** A field's path as a query spells it. */
export function sqlName(path) {
  const isPlain = (name) =>
    /^[\p{L}_][\p{L}\p{N}_]*$/u.test(name) && !SQL_KEYWORDS.includes(name.toUpperCase()) && !OTHER_SQL_WORDS.test(name);
  return path.map((name) => (isPlain(name) ? name : `"${name.replaceAll('"', '""')}"`)).join(".");
}

export function meaningfulTokens(sql) {
  return sqlTokens(sql).filter(({ kind }) => kind !== "space" && kind !== "comment");
}

/** Whether these tokens end with a whole value. SQL takes a name that follows one for its alias. */
export function endsInValue(tokens) {
  const last = tokens.at(-1);
  if (last?.text === "*") return /^(select|distinct|[,.])$/i.test(tokens.at(-2)?.text ?? "");
  return isValueToken(last) || /^(end|\))$/i.test(last?.text ?? "");
}

export function isValueToken(token) {
  if (token?.kind === "word") return !OTHER_SQL_WORDS.test(token.text);
  return ["quoted", "number", "text"].includes(token?.kind) || /^(null|true|false)$/i.test(token?.text ?? "");
}

export function isSqlName(token) {
  return ["word", "keyword", "quoted"].includes(token?.kind);
}

export function unquoted({ kind, text }) {
  if (kind !== "quoted") return text;
  const closer = text[0] === "[" ? "]" : text[0];
  return text.slice(1, text.length > 1 && text.endsWith(closer) ? -1 : undefined).replaceAll(closer + closer, closer);
}
