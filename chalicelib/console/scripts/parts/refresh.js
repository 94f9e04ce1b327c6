// Keeps a view up to date while it is open, or says that it cannot.

import { fill, h } from "./dom.js";
import { fullTime, prose } from "./format.js";
import { notice } from "./states.js";

const BUSY_MILLISECONDS = 1000;
const RETRY_MILLISECONDS = 5000;
const CALM_MILLISECONDS = 15000;

/**
 * Gives an element with `draw(await load())`, which is drawn again from time to time: often while `isBusy` says so.
 * Only the first load throws. When a later one fails, the element says why, and shows no state as the present one.
 */
export async function keptFresh(look, load, draw, isBusy, signal) {
  const [warning, content] = [h("div.refresh-warning"), h(look)];
  let markup, loaded, wait;

  function show(value) {
    const fresh = h("div", draw(value));
    [loaded, wait] = [new Date(), isBusy(value) ? BUSY_MILLISECONDS : CALM_MILLISECONDS];
    fill(warning);
    if (fresh.innerHTML === markup) return;
    markup = fresh.innerHTML;
    fillInPlace(content, [...fresh.childNodes]);
  }

  function warn({ message, hint }) {
    wait = RETRY_MILLISECONDS;
    const since = ["What follows is from ", fullTime(loaded.toISOString()), "."];
    const fresh = notice("bad", "This page is out of date.", prose([message, hint].join(" ").trim()), " ", since);
    // A screen reader announces each new alert.
    if (fresh.textContent !== warning.textContent) fill(warning, fresh);
  }

  async function follow() {
    for (await nextTurn(wait); !signal.aborted; await nextTurn(wait)) {
      if (!document.hidden) await load().then(show).catch(warn);
    }
  }

  show(await load());
  follow();
  return h("div", warning, content);
}

export function refreshNow() {
  document.dispatchEvent(new Event("refresh"));
}

/** It comes early when asked for, and for a reader who returns to the tab. */
async function nextTurn(milliseconds) {
  const woken = new AbortController();
  await new Promise((resolve) => {
    setTimeout(resolve, milliseconds);
    for (const type of ["refresh", "visibilitychange"]) document.addEventListener(type, resolve, { signal: woken.signal });
  });
  woken.abort();
}

/** Like `fill`, but what was open, scrolled or focused stays so. */
export function fillInPlace(place, children) {
  const stateOf = (one) => ({ open: one.open, top: one.scrollTop, left: one.scrollLeft, focused: one === document.activeElement });
  const before = new Map(Array.from(elementsByLikeness(place), ([likeness, elements]) => [likeness, elements.map(stateOf)]));
  fill(place, children);
  const pairs = [...elementsByLikeness(place)].flatMap(([likeness, elements]) =>
    elements.map((element, index) => [element, before.get(likeness)?.[index] ?? {}]),
  );
  for (const [element, { open }] of pairs) if (open !== undefined) element.open = open;
  for (const [element, { top, left, focused }] of pairs) {
    if (top || left) element.scrollTo(left, top);
    if (focused) element.focus({ preventScroll: true });
  }
}

function elementsByLikeness(place) {
  const label = (one) => one.ariaLabel ?? one.href ?? (one.matches("button, summary") ? one.textContent : "");
  return Map.groupBy(place.querySelectorAll("*"), (one) => [one.tagName, one.classList, label(one)].join());
}
