// Empty, loading and error states. Each says what to do next.

import { fill, h } from "./dom.js";
import { prose } from "./format.js";
import { icon } from "./icons.js";
import { button } from "./widgets.js";

const NOTICE_ICONS = { good: "check", warn: "alert", bad: "alert", hold: "pause", plain: "info" };

export function spinner() {
  return h("span.spinner", { "aria-hidden": "true" });
}

export function loadingState(text, ...more) {
  return h("div.state.loading", { role: "status" }, spinner(), h("p", text), more);
}

export function emptyState(symbol, title, advice, ...actions) {
  return h("div.state", h("span.emblem", icon(symbol)), h("h2", title), advice && h("p", prose(advice)), actions);
}

export function errorState(error, retry) {
  const lasting = ["not_found", "forbidden", "too_large", "bad_request", "conflict"].includes(error.code);
  const state = emptyState("alert", error.message, error.hint, !lasting && button("Try again", retry));
  state.classList.add("bad");
  state.role = "alert";
  return state;
}

export function notice(tone, title, ...text) {
  const role = tone === "bad" ? "alert" : null;
  return h(`div.notice.${tone}`, { role }, icon(NOTICE_ICONS[tone]), h("div", h("strong", title), h("p", text)));
}

export function errorNotice(error) {
  return notice("bad", error.message, prose(error.hint ?? ""));
}

/** Shows in `place` that work is under way, and then what `draw` gives, or why it failed. */
export async function present(place, waitingText, draw, signal) {
  fill(place, loadingState(waitingText));
  let content;
  try {
    content = await draw();
  } catch (error) {
    content = errorState(error, () => present(place, waitingText, draw, signal));
  }
  if (!signal.aborted) fill(place, content);
}
