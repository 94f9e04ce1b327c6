// Approve, reject, retry and undo. Each shows what it will do before it can be confirmed.

import { endedPreview, post, route, startPreview } from "../server/api.js";
import { fill, h } from "../parts/dom.js";
import { capitalised, counted, prose } from "../parts/format.js";
import { openDialog } from "../parts/overlays.js";
import { emptyFileNotice, holdReasons, receiptCards, undoCards } from "./receipt.js";
import { errorNotice, notice, present } from "../parts/states.js";
import { button } from "../parts/widgets.js";

const ACTIONS = {
  reject: {
    needs: ["held"],
    symbol: "stop",
    danger: true,
    meaning: "No record changes. The file is archived, and can be retried later. This is what you are turning down:",
  },
  approve: {
    needs: ["held"],
    symbol: "check",
    meaning: "The file is applied now, as a new arrival. This is what it will do:",
  },
  retry: {
    needs: ["failed", "rejected", "undone", "loaded"],
    symbol: "retry",
    meaning: "The file is delivered again, under today’s settings. This is what it will do:",
  },
  undo: {
    needs: ["loaded"],
    symbol: "undo",
    danger: true,
    meaning: "The records will be as if this file had never arrived. What later files sent is kept.",
  },
};

/** `onStarted` gets the receipt of what was queued, which for a retry is a new delivery. */
export function actionButtons(receipt, onStarted) {
  return Object.entries(ACTIONS)
    .filter(([, { needs }]) => !receipt.pending && needs.includes(receipt.status))
    .filter(([name]) => name !== "retry" || receipt.kind === "file")
    .map(([name, { symbol }]) => {
      const look = name === "approve" ? "primary" : "normal";
      return button(capitalised(name), () => confirmAction(name, receipt, onStarted), { symbol, look });
    });
}

/** What a dry run warns of. */
export function previewNotices(preview) {
  const { status, error, undone, would_hold: wouldHold, newer_values: newer } = preview;
  const overwrites = `It overwrites ${counted(newer ?? 0, "value")} that later deliveries sent.`;
  return [
    error && notice("bad", status === "failed" ? "This file cannot be loaded." : "Part of this file cannot be loaded.", prose(error)),
    status !== "failed" && !undone && emptyFileNotice(preview),
    wouldHold && notice("hold", "It will be held for approval.", holdReasons(preview)),
    newer > 0 && notice("warn", overwrites, "Those records would go back to this file’s older values."),
  ];
}

/** A button that POSTs `body` to `path` once, and shows in `problem` why that failed. */
export function confirmButton(label, look, path, body, problem, onStarted) {
  const element = button(label, send, { look });
  async function send() {
    // What is sent cannot be called back, so no Cancel or Discard may seem to do that.
    const controls = [...element.closest("dialog, .page").querySelectorAll(":is(button, select, input):enabled")];
    for (const control of controls) control.disabled = true;
    try {
      onStarted(await post(path, body));
    } catch (error) {
      const unsure = error.code === "unavailable" && notice("warn", "It may have gone through.", "Deliveries will show it if so.");
      fill(problem, h("div.stack", errorNotice(error), unsure));
      for (const control of controls) control.disabled = false;
    }
  }
  return element;
}

function confirmAction(name, receipt, onStarted) {
  const path = route`/deliveries/${receipt.id}/${name}`;
  const { meaning, danger } = ACTIONS[name];
  openDialog("sheet", [`${capitalised(name)} `, h("bdi", receipt.file), "?"], (signal, close) => {
    const [body, problem] = [h("div.dialog-body.stack", { tabindex: 0 }), h("div.problem")];
    const basis = {};
    const confirm = confirmButton(`${capitalised(name)} delivery`, danger ? "danger" : "primary", path, basis, problem, (queued) => {
      close();
      onStarted(queued);
    });
    confirm.disabled = true;
    const draw = async () => {
      const id = await startPreview(path, {}, signal);
      const preview = await endedPreview(id, signal);
      if (preview.status === "failed") return previewNotices(preview);
      if (name !== "reject") basis.based_on = id;
      confirm.disabled = false;
      const cards = name === "undo" ? undoCards(preview.undone, preview.collection) : receiptCards(preview);
      const held = receipt.status === "held" && receipt.holds.length > 0 && notice("hold", "Why it was held", holdReasons(receipt));
      return [h("p", meaning), held, name !== "reject" && previewNotices(preview), cards];
    };
    present(body, "Working out what this will do. Nothing is changed yet.", draw, signal);
    return [body, problem, h("div.dialog-foot", button("Cancel", close, { autofocus: true }), confirm)];
  });
}
