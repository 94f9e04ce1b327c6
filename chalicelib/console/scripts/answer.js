// The answer to a query, a page at a time.

import { recalled, remember } from "./address.js";
import { request, route } from "./api.js";
import { fill, h } from "./dom.js";
import { answerDownloads } from "./downloads.js";
import { counted, grouped } from "./format.js";
import { answerGrid } from "./grid.js";
import { idFields } from "./record-id.js";
import { emptyState, errorState, loadingState } from "./states.js";
import { iconButton } from "./widgets.js";

const PAGE_ROWS = 50;
const FIRST_PAGE = [{ cursor: null, first: 1 }];

/**
 * Fills `place` with the answer to {collection, query, unwind}, at the page that the reader had reached.
 * `toDownload` gives the question for a download. If the query is at fault, throws that error.
 */
export async function showAnswer(place, question, toDownload, fields, signal) {
  const turnTo = async (pages, pressed) => {
    const { cursor, first } = pages.at(-1);
    place.ariaBusy = true;
    try {
      const { rows, next } = await fetchPage(question, cursor, signal);
      remember({ pages });
      const later = next && (() => turnTo([...pages, { cursor: next, first: first + rows.length }], "Next page"));
      const earlier = pages.length > 1 && (() => turnTo(pages.slice(0, -1), "Previous page"));
      if (!rows.length && !earlier) return fill(place, nothingFound(question));
      const head = h("div.card-head", pager(rows.length, first, earlier, later), answerDownloads(toDownload));
      fill(place, head, rows.length > 0 && answerGrid(rows, first, question.collection, idFields(fields, question.query)));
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
  const body = { ...question, page_size: PAGE_ROWS, ...(cursor && { cursor }) };
  const { value, headers } = await request(route`/records/${collection}`, { body, signal });
  return { rows: value, next: headers.get("X-Next-Cursor") };
}

function pager(length, first, earlier, later) {
  if (!earlier && !later) return h("h2", { role: "status" }, counted(length, "row"));
  const last = grouped(first + length - 1);
  const range = length ? `Rows ${grouped(first)}–${last}${later ? "" : ` of ${last}`}` : "No more rows";
  return h(
    "div.pager",
    h("h2", { role: "status" }, range),
    iconButton("left", "Previous page", earlier || null, { disabled: !earlier }),
    iconButton("right", "Next page", later || null, { disabled: !later }),
  );
}

function nothingFound({ collection, query }) {
  return query
    ? emptyState("search", "No records match", "Loosen the condition, or clear the query to see every record.")
    : emptyState("file", `${collection} has no records yet`, "They appear here once a file has been loaded.");
}
