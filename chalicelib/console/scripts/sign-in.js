// Asks for a key.

import { h } from "./parts/dom.js";
import { prose } from "./parts/format.js";
import { icon } from "./parts/icons.js";
import { notice } from "./parts/states.js";
import { labelled } from "./parts/widgets.js";

export function brand() {
  return h("span.brand", h("span.logo", icon("download")), "feeddock");
}

export function signInView(problem, onKey) {
  const key = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const lasting = h("input", { type: "checkbox" });
  const onsubmit = (event) => {
    event.preventDefault();
    onKey(key.value.trim(), lasting.checked);
  };
  const form = h(
    "form.card",
    { onsubmit },
    h("h1", "Sign in"),
    problem && notice("bad", problem, "It may be mistyped, expired or revoked."),
    labelled("API key", key),
    h("label.tick", lasting, "Stay signed in on this device"),
    h("button.button.primary", "Sign in"),
  );
  const advice = prose("No key? Whoever runs feeddock makes one with `feeddock keys add NAME`");
  return h("div.sign-in", brand(), form, h("p.aside", advice));
}
