// Correct, unpin and delete. Each takes a note, and becomes a delivery that can be undone.

import { ApiError, poll, request, route } from "../server/api.js";
import { fill, h } from "../parts/dom.js";
import { isNested } from "../server/json.js";
import { openDialog } from "../parts/overlays.js";
import { isQueued } from "../deliveries/receipt.js";
import { errorNotice } from "../parts/states.js";
import { fullValue } from "../parts/values.js";
import { button, labelled } from "../parts/widgets.js";

/** `record` is {collection, id, onChanged}. A value that is left as it was offered keeps its type. */
export function correctField(record, field, value) {
  const input = h("textarea", { rows: 2, autofocus: true, spellcheck: "false", "aria-label": "Value" }, isNested(value) ? "" : String(value ?? ""));
  const offered = input.value;
  askForCorrection(record, {
    title: ["Correct ", h("bdi", field)],
    meaning: "This value stays, whatever partners send, until it is unpinned. Leave it empty to pin “no value”.",
    content: isNested(value) ? h("div", fullValue(value)) : labelled("Value", input),
    label: "Pin value",
    change: () => ({ set: { [field]: input.value === offered ? value : input.value } }),
  });
}

export function unpinField(record, field) {
  const meaning = "The correction is dropped, and the partners’ value shows again.";
  askForCorrection(record, { title: ["Unpin ", h("bdi", field)], meaning, label: "Unpin", change: () => ({ unset: [field] }) });
}

export function deleteRecord(record) {
  const meaning = "It stays away, also when a partner sends it again, until it is restored.";
  askForCorrection(record, { title: "Delete", meaning, label: "Delete record", look: "danger", method: "DELETE" });
}

export function restoreRecord(record) {
  const meaning = "All of its corrections are dropped, and the partners’ values show again.";
  askForCorrection(record, { title: "Restore", meaning, label: "Restore record", change: () => ({ unset: [] }) });
}

function askForCorrection(record, { title, meaning, content, label, look = "primary", method = "PATCH", change }) {
  openDialog("sheet.narrow", [title, " · record ", h("bdi", record.id)], (signal, close) => {
    const [note, problem] = [h("input", { autofocus: true }), h("div")];
    const foot = h("div.dialog-foot", button("Cancel", close), h(`button.button.${look}`, label));
    const onsubmit = async (event) => {
      event.preventDefault();
      for (const one of foot.children) one.disabled = true;
      try {
        await sendCorrection(record, method, { ...change?.(), note: note.value.trim() });
        close();
        record.onChanged();
      } catch (error) {
        fill(problem, errorNotice(error));
        for (const one of foot.children) one.disabled = false;
      }
    };
    return [h("form", { onsubmit }, h("div.dialog-body.stack", h("p", meaning), content, labelled("Note", note), problem), foot)];
  });
}

async function sendCorrection({ collection, id }, method, body) {
  const { value: queued } = await request(route`/record/${collection}`, { method, body: { id, ...body } });
  const ended = await poll(route`/deliveries/${queued.id}`, (receipt) => !isQueued(receipt));
  if (ended.status !== "loaded" || ended.rejected) {
    throw new ApiError({ message: "Nothing was changed.", hint: ended.error ?? ended.issues[0]?.message });
  }
}
