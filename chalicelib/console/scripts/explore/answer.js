// The answer to a query, a page at a time.

import { recalled, remember } from "../address.js";
import { post, request, route } from "../server/api.js";
import { fill, h } from "../parts/dom.js";
import { answerDownloads } from "../server/downloads.js";
import { counted, grouped } from "../parts/format.js";
import { answerGrid } from "./grid.js";
import { momentInWords } from "./as-of.js";
import { emptyState, errorState, loadingState, notice } from "../parts/states.js";
import { iconButton } from "../parts/widgets.js";

const PAGE_ROWS = 50;
const FIRST_PAGE = [{ cursor: null, first: 1 }];

/**
 * Fills `place` with the answer to {collection, query, unwind, search, as_of}, at the page that the reader had reached.
 * `toDownload` gives the question for a download. If the query is at fault, throws that error.
 */
export async function showAnswer(place, question, { toDownload, onSort }, fields, signal) {
  let counting;
  const turnTo = async (pages, pressed) => {
    const { cursor, first } = pages.at(-1);
    place.ariaBusy = true;
    try {
      const { rows, next, warning } = await fetchPage(question, cursor, signal);
      remember({ pages });
      const later = next && (() => turnTo([...pages, { cursor: next, first: first + rows.length }], "Next page"));
      const earlier = pages.length > 1 && (() => turnTo(pages.slice(0, -1), "Previous page"));
      const caveats = h(
        "div.problem",
        question.as_of && notice("plain", ["As it was ", momentInWords(question.as_of), "."]),
        warning && notice("warn", warning),
      );
      if (!rows.length && !earlier) return fill(place, caveats, nothingFound(question));
      const total = later && (counting ??= countRows(question, signal));
      const head = h("div.card-head", pager(rows.length, first, earlier, later, total), answerDownloads(toDownload));
      fill(place, head, caveats, rows.length > 0 && answerGrid(rows, first, question, fields, onSort));
      if (pressed) (place.querySelector(`[title="${pressed}"]:enabled`) ?? place.lastElementChild).focus();
    } catch (error) {
      if (signal.aborted) return;
      // A remembered page's cursor may have expired.
      if (cursor && !pressed) return await turnTo(FIRST_PAGE);
      if (error.code === "bad_query" && !pressed) throw error;
      const state = errorState(error, () => turnTo(pages, pressed));
      // An export has more time and room than a request.
      if (["too_slow", "too_large"].includes(error.code)) state.append(answerDownloads(toDownload));
      fill(place, state);
    } finally {
      if (!signal.aborted) place.ariaBusy = false;
    }
  };
  if (!place.querySelector("table")) fill(place, loadingState("Running the query…"));
  await turnTo(recalled().pages ?? FIRST_PAGE);
}

async function fetchPage({ collection, ...question }, cursor, signal) {
  const body = { ...question, record_ids: true, page_size: PAGE_ROWS, ...(cursor && { cursor }) };
  const { value, headers } = await request(route`/records/${collection}`, { body, signal });
  return { rows: value, next: headers.get("X-Next-Cursor"), warning: headers.get("X-Warning") };
}

/** Null if they cannot be counted in time. The rows do not wait for it. */
function countRows({ collection, ...question }, signal) {
  return post(route`/records/${collection}/count`, question, signal).then(({ count }) => count, () => null);
}

function pager(length, first, earlier, later, total) {
  if (!earlier && !later) return h("h2", { role: "status" }, counted(length, "row"));
  const last = grouped(first + length - 1);
  const range = length ? `Rows ${grouped(first)}–${last}${later ? "" : ` of ${last}`}` : "No more rows";
  const heading = h("h2", { role: "status" }, range);
  total?.then((count) => count && heading.append(` of ${grouped(count)}`));
  return h(
    "div.pager",
    heading,
    iconButton("left", "Previous page", earlier || null, { disabled: !earlier }),
    iconButton("right", "Next page", later || null, { disabled: !later }),
  );
}

function nothingFound({ collection, query, search, as_of: moment }) {
  if (search) return emptyState("search", "No records match", "A record must have every word, each as a whole word.");
  if (moment && !query) return emptyState("clock", `${collection} had no records then`, "Choose a later time or delivery.");
  return query
    ? emptyState("search", "No records match", "Loosen the condition, or clear the query to see every record.")
    : emptyState("file", `${collection} has no records yet`, "They appear here once a file has been loaded.");
}
