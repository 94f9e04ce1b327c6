// The dry run of an uploaded file, and the decision to load it.

import { confirmButton, previewNotices } from "./actions.js";
import { goTo, remember } from "./address.js";
import { endedPreview, route, startPreview } from "./api.js";
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { bringsNothing, receiptCards } from "./receipt.js";
import { loadingState } from "./states.js";
import { button } from "./widgets.js";

/** `dryRun` is {upload, file}, with `preview` once that has been asked for. It is remembered, for Back. */
export async function showDryRun(work, dryRun, startOver, signal) {
  const path = route`/uploads/${dryRun.upload}/confirm`;
  const cancel = button("Cancel", startOver, { look: "small" });
  fill(work, h("div.card", loadingState(["Trying ", h("bdi", dryRun.file), ". Nothing is written yet."], cancel)));
  const preview = dryRun.preview ?? (await startPreview(path, {}, signal));
  remember({ dryRun: { ...dryRun, preview } });
  const receipt = await endedPreview(preview, signal);

  const problem = h("div");
  const failed = receipt.status === "failed";
  const loadable = !failed && !bringsNothing(receipt);
  const confirm = confirmButton("Load file", "primary", path, {}, problem, ({ id }) => {
    if (signal.aborted) return;
    remember({ dryRun: null });
    goTo("delivery", { id });
  });
  const title = h("h2", { tabindex: -1 }, "Dry run of ", h("bdi", receipt.file));
  const aside = h("p.aside", loadable ? `This is what it will do to ${receipt.collection}.` : "As it is, nothing would be loaded.");
  const controls = h("div.controls", button(loadable ? "Discard" : "Choose another file", startOver), loadable && confirm);
  const head = h("div.card.decision", icon("file"), h("div", title, aside), controls);
  fill(work, head, problem, previewNotices(receipt), !failed && receiptCards(receipt));
  title.focus();
}
