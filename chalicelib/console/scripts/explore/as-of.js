// "As of": the answer now, at a time, or just after a delivery.

import { fill, h } from "../parts/dom.js";
import { fullTime } from "../parts/format.js";
import { picker } from "../parts/widgets.js";

const MOMENT_KINDS = [["now", "now"], ["time", "a time"], ["delivery", "a delivery"]];

/** `chosen` is the API's `as_of`, and empty for now. */
export function asOfControl(chosen, onPick) {
  const place = h("span.as-of");
  const inputs = {
    time: () => momentInput("datetime-local", "Time", kindOfMoment(chosen) === "time" && localTime(chosen), (text) => new Date(text).toISOString()),
    delivery: () => momentInput("number", "Delivery number", kindOfMoment(chosen) === "delivery" && chosen, String),
  };
  const pick = (moment) => moment !== chosen && onPick((chosen = moment));

  function momentInput(type, label, value, toMoment) {
    const onchange = ({ target }) => target.validity.valid && pick(target.value && toMoment(target.value));
    return h("input", { type, value, min: type === "number" && 1, "aria-label": label, placeholder: "No.", onchange });
  }

  const kinds = picker("As of", MOMENT_KINDS, kindOfMoment(chosen), (kind) => {
    pick("");
    fill(place, inputs[kind]?.()).firstChild?.focus();
  });
  return [kinds, fill(place, inputs[kindOfMoment(chosen)]?.())];
}

export function momentInWords(moment) {
  if (kindOfMoment(moment) === "delivery") return `just after delivery ${moment}`;
  return localTime(moment) ? ["on ", fullTime(moment)] : `at ${moment}`;
}

function kindOfMoment(moment) {
  return !moment ? "now" : /^\d+$/.test(moment) ? "delivery" : "time";
}

/** As a time input holds it. Empty for one that names no zone, which only the server can place. */
function localTime(moment) {
  const time = new Date(moment);
  if (!/T.*(Z|[+-]\d\d:\d\d)$/.test(moment) || isNaN(time)) return "";
  return new Date(time - time.getTimezoneOffset() * 60000).toISOString().slice(0, 16);
}
