// What could complete the name that is being typed.

import { typeOf } from "./field-list.js";
import { SQL_KEYWORDS, endsInValue, isSqlName, meaningfulTokens, sqlName, sqlTokens, unquoted } from "./sql.js";

const MOST_SUGGESTIONS = 50;
const MOST_TOKENS_IN_NAME = 24;

/**
 * Gives the choices, each of whose `sql` would replace the range from its `start` to its `end`. One is `doubtful` if
 * what was typed may well be complete. `asked` offers all where nothing is typed.
 */
export function suggest(sql, caret, fields, asked) {
  const typed = nameBefore(sql, caret);
  if (!typed || !(typed.text || asked || typed.end > typed.start)) return [];
  const { start, end, quoted } = typed;
  const wanted = typed.text.toLowerCase();
  // A word that is a whole keyword or an alias is most likely finished, and Enter should then begin a new line.
  if (!asked && !quoted && SQL_KEYWORDS.includes(wanted.toUpperCase())) return [];
  const doubtful = !asked && (!fieldFitsAfter(sql.slice(0, start)) || aliasesIn(sql).includes(wanted));
  const fitting = fieldFitsAfter(sql.slice(0, start)) ? fields : [];
  const where = (field) => field.name.toLowerCase().indexOf(wanted);
  const offer = (field) => ({ ...fieldChoice(field, start, end), doubtful });
  const keywords = quoted || !wanted ? [] : SQL_KEYWORDS.filter((word) => word.toLowerCase().startsWith(wanted));
  const choices = [
    ...namesOfSeveralWords(sql.slice(0, caret), typed, fields),
    ...fitting.filter((field) => field.name.toLowerCase() === wanted).map(offer),
    ...fitting.filter((field) => where(field) === 0 && field.name.length > wanted.length).map(offer),
    ...keywords.map((word) => ({ label: word, note: "keyword", sql: word, start, end, doubtful })),
    ...fitting.filter((field) => where(field) > 0 && wanted.length > 1).map(offer),
  ];
  const finished = !asked && choices[0]?.sql.toLowerCase() === sql.slice(start, end).toLowerCase();
  return finished ? [] : choices.slice(0, MOST_SUGGESTIONS);
}

function fieldChoice(field, start, end) {
  return { label: field.name, note: typeOf(field), sql: sqlName(field.path), start, end };
}

/** Fields whose names began before the last word, as `Studio Cou` begins "Studio Country". */
function namesOfSeveralWords(before, typed, fields) {
  const earlier = sqlTokens(before.slice(0, typed.start)).slice(-MOST_TOKENS_IN_NAME).filter(isSqlName);
  return earlier.flatMap(({ start }) => {
    const begun = sqlTokens(before.slice(start)).map(unquoted).join("").replace(/ +/g, " ").toLowerCase();
    const found = fields.filter(({ name }) => name.toLowerCase().startsWith(begun));
    return found.length && fieldFitsAfter(before.slice(0, start)) ? found.map((field) => fieldChoice(field, start, typed.end)) : [];
  });
}

/** Anywhere else, a name is an alias or a collection's. */
function fieldFitsAfter(before) {
  const tokens = meaningfulTokens(before);
  return !endsInValue(tokens) && !/^(as|from|join)$/i.test(tokens.at(-1)?.text ?? "");
}

function aliasesIn(sql) {
  const tokens = meaningfulTokens(sql);
  const isAlias = (token, at) =>
    isSqlName(token) && (/^as$/i.test(tokens[at - 1]?.text ?? "") || endsInValue(tokens.slice(Math.max(0, at - 2), at)));
  return tokens.filter(isAlias).map((token) => unquoted(token).toLowerCase());
}

/** The path that ends at the caret, without its quotes. Null inside text, a number or a comment. */
function nameBefore(sql, caret) {
  const tokens = sqlTokens(sql.slice(0, caret));
  const last = tokens.at(-1);
  if (["text", "comment", "number"].includes(last?.kind)) return null;
  let first = tokens.length;
  while (isSqlName(tokens[first - 1]) || tokens[first - 1]?.text === ".") first -= 1;
  const path = tokens.slice(first);
  const quoted = last?.kind === "quoted";
  // The rest of a word, or the quote that closes the name, is replaced along with it.
  const rest = sql.slice(caret).match(quoted ? /^["`\]]?/ : /^[\p{L}\p{M}\p{N}_]*/u)[0];
  const end = caret + (path.length ? rest.length : 0);
  return { text: path.map(unquoted).join(""), start: path[0]?.start ?? caret, end, quoted };
}
