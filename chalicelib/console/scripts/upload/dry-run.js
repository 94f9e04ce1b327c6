// The dry run of an uploaded file, and the decision to load it.

import { confirmButton, previewNotices } from "../deliveries/actions.js";
import { goTo, remember } from "../address.js";
import { endedPreview, route, startPreview } from "../server/api.js";
import { fill, h } from "../parts/dom.js";
import { icon } from "../parts/icons.js";
import { readingCard } from "./reading.js";
import { bringsNothing, receiptCards } from "../deliveries/receipt.js";
import { errorState, loadingState } from "../parts/states.js";
import { button } from "../parts/widgets.js";

/** `dryRun` is {upload, file, options}, with `preview` once that has been asked for. It is remembered, for Back. */
export async function showDryRun(work, dryRun, startOver, signal) {
  const { options } = dryRun;
  const path = route`/uploads/${dryRun.upload}/confirm`;
  const tryWith = (chosen) => showDryRun(work, { ...dryRun, options: chosen, preview: null }, startOver, signal);
  const cancel = button("Cancel", startOver, { look: "small" });
  fill(work, h("div.card", loadingState(["Trying ", h("bdi", dryRun.file), ". Nothing is written yet."], cancel)));
  try {
    const preview = dryRun.preview ?? (await startPreview(path, options, signal));
    remember({ dryRun: { ...dryRun, preview } });
    const receipt = await endedPreview(preview, signal);
    const problem = h("div");
    const load = confirmButton("Load file", "primary", path, { ...options, based_on: preview }, problem, ({ id }) => {
      if (signal.aborted) return;
      remember({ dryRun: null });
      goTo("delivery", { id });
    });
    const reading = receipt.choices && readingCard(receipt, options, tryWith);
    const cards = receipt.status !== "failed" && receiptCards(receipt);
    fill(work, decisionCard(receipt, load, startOver), problem, reading, previewNotices(receipt), cards);
    work.querySelector("h2").focus();
  } catch (error) {
    if (signal.aborted) return;
    const state = errorState(error, () => tryWith(options));
    state.append(button("Choose another file", startOver));
    fill(work, h("div.card", state));
  }
}

function decisionCard(receipt, load, startOver) {
  const loadable = receipt.status !== "failed" && !bringsNothing(receipt);
  const title = h("h2", { tabindex: -1 }, "Dry run of ", h("bdi", receipt.file));
  const aside = h("p.aside", loadable ? `This is what it will do to ${receipt.collection}.` : "As it is, nothing would be loaded.");
  const controls = h("div.controls", button(loadable ? "Discard" : "Choose another file", startOver), loadable && load);
  return h("div.card.decision", icon("file"), h("div", title, aside), controls);
}
