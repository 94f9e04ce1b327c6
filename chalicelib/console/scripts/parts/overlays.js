// What appears over a view: dialogs and passing messages.

import { fill, h } from "./dom.js";
import { iconButton } from "./widgets.js";

const TOAST_MILLISECONDS = 4000;

/** `draw` gets a signal that aborts when the dialog closes, and a function that closes it. */
export function openDialog(look, title, draw) {
  const closed = new AbortController();
  const close = () => dialog.close();
  const head = h("div.dialog-head", h("h2", { id: "dialog-title" }, title), iconButton("close", "Close", close));
  const dialog = h(`dialog.${look}`, { "aria-labelledby": "dialog-title", closedby: "any" }, head);
  dialog.addEventListener("close", () => {
    closed.abort();
    dialog.remove();
  });
  dialog.append(...draw(closed.signal, close));
  document.body.append(dialog);
  dialog.showModal();
}

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

/** A message that stays until it is dismissed or `finish`ed. */
export function toast(...content) {
  const body = h("div.toast-body", content);
  const element = h("div.toast", body, iconButton("close", "Dismiss", () => element.remove()));
  document.getElementById("toasts").append(element);
  const update = (...next) => fill(body, next);
  const finish = (...last) => {
    if (last.length) update(last);
    setTimeout(() => element.remove(), TOAST_MILLISECONDS);
  };
  return { update, finish };
}

/** A page that is not served over HTTPS, or from this machine, has no clipboard. */
export async function copyText(text, ifCopied, ifNot) {
  const copied = await navigator.clipboard?.writeText(text).then(() => true, () => false);
  toast().finish(copied ? ifCopied : ifNot);
}
