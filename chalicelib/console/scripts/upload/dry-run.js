// The dry run of an uploaded file, and the decision to load it.

import { goTo, remember } from "../address.js";
import { confirmButton, previewNotices } from "../deliveries/actions.js";
import { bringsNothing, receiptCards } from "../deliveries/receipt.js";
import { fill, h } from "../parts/dom.js";
import { icon } from "../parts/icons.js";
import { fillInPlace } from "../parts/refresh.js";
import { errorNotice, errorState, loadingState, notice, spinner } from "../parts/states.js";
import { button } from "../parts/widgets.js";
import { endedPreview, post, route, startPreview, workedOut } from "../server/api.js";
import { workbookButton } from "../server/downloads.js";
import { sectionCard } from "./section.js";
import { settingsCards } from "./settings.js";

const ADD_SECTION_FIRST = "If it is a partner’s, add the section below to the feeds file before you load it, so that later files can withdraw its records.";

/** An upload keeps a setting until it is given another, or an empty one. */
const NO_SETTINGS = Object.fromEntries(
  "collection preset encoding record sheets header_row id id_prefix decimal rename types".split(" ").map((key) => [key, ""]),
);

/**
 * `dryRun` is {upload, file, feed, settings}, with `preview` once that has been asked for. It is remembered, for Back.
 * `feed` is null for a file of no feed. `settings` is null for the feed's own; otherwise the server suggests the rest.
 * `before` is the dry run to go back to if those settings are refused.
 * `view` is {me, work, section, startOver, useFeed, signal}.
 */
export async function showDryRun(view, dryRun) {
  const { me, work, startOver, signal } = view;
  const focused = document.activeElement.ariaLabel;
  const editing = Boolean(work.querySelector(".decision") && dryRun.settings && focused);
  if (editing) fill(work.querySelector(".decision .controls"), spinner());
  else fill(work, h("div.card", loadingState(["Trying ", h("bdi", dryRun.file), ". Nothing is written yet."], button("Cancel", startOver, { look: "small" }))));
  work.inert = editing;
  try {
    const tried = { ...dryRun, preview: dryRun.preview ?? (await startDryRun(dryRun, signal)) };
    remember({ dryRun: tried });
    const suggestion = tried.settings && (await workedOut(route`/suggestions/${tried.preview}`, signal));
    const receipt = suggestion?.receipt ?? (await endedPreview(tried.preview, signal));
    // A feed's ID is not changed unasked. With no feed, there is nothing to keep to.
    const unread = receipt.status === "failed" || (receipt.read > 0 && bringsNothing(receipt));
    if (me.admin && !suggestion && !tried.feed && unread) return await showDryRun(view, { ...dryRun, settings: {}, preview: null });
    work.inert = false;
    fillInPlace(work, dryRunCards(view, tried, receipt, suggestion));
    const control = editing && [...work.querySelectorAll("[aria-label]")].find(({ ariaLabel }) => ariaLabel === focused);
    (control || work.querySelector("h2")).focus({ preventScroll: editing });
  } catch (error) {
    if (signal.aborted) return;
    work.inert = false;
    if (error.code === "bad_request" && dryRun.before) {
      await showDryRun(view, dryRun.before);
      return work.prepend(errorNotice(error));
    }
    const state = errorState(error, () => showDryRun(view, { ...dryRun, preview: null }));
    state.append(button("Choose another file", startOver));
    fill(work, h("div.card", state));
  }
}

async function startDryRun({ upload, settings }, signal) {
  if (!settings) return startPreview(route`/uploads/${upload}/confirm`, {}, signal);
  return (await post(route`/uploads/${upload}/suggest`, { ...NO_SETTINGS, ...settings }, signal)).id;
}

function dryRunCards(view, dryRun, receipt, suggestion) {
  const { me, startOver, useFeed, signal } = view;
  const tryWith = (settings) => showDryRun(view, { ...dryRun, settings, preview: null, before: { ...dryRun, before: null } });
  const section = suggestion && Object.assign(view.section, { lines: suggestion.lines });
  const body = suggestion ? { ...NO_SETTINGS, ...suggestion.settings, based_on: receipt.digest } : { based_on: dryRun.preview };
  const problem = h("div");
  const path = route`/uploads/${dryRun.upload}/confirm`;
  const load = confirmButton("Load file", "primary", path, body, problem, ({ id }) => {
    if (signal.aborted) return;
    remember({ dryRun: null });
    goTo("delivery", { id });
    remember({ section });
  });
  const adjust = me.admin && !suggestion && button("Suggest settings", () => tryWith({}));
  const failed = receipt.status === "failed";
  // The workbook is made under the upload's own settings, and a preview gives it the suggested ones.
  const adopt = () => suggestion && startPreview(path, { ...NO_SETTINGS, ...suggestion.settings }, signal);
  const workbook = workbookButton(route`/uploads/${dryRun.upload}/workbook`, adopt);
  return [
    decisionCard(receipt, adjust, load, startOver),
    problem,
    !failed && section?.isNew && notice("plain", "It belongs to no feed yet.", ADD_SECTION_FIRST),
    previewNotices(receipt),
    suggestion && settingsCards(suggestion, dryRun.feed ? [] : me.collections, tryWith),
    !failed && receiptCards(receipt, workbook),
    !failed && section && sectionCard(section, useFeed),
  ];
}

function decisionCard(receipt, adjust, load, startOver) {
  const loadable = receipt.status !== "failed" && !bringsNothing(receipt);
  const title = h("h2", { tabindex: -1 }, "Dry run of ", h("bdi", receipt.file));
  const aside = h("p.aside", loadable ? `This is what it will do to ${receipt.collection}.` : "As it is, nothing would be loaded.");
  const controls = h("div.controls", button(loadable ? "Discard" : "Choose another file", startOver), adjust, loadable && load);
  return h("div.card.decision", icon("file"), h("div", title, aside), controls);
}
