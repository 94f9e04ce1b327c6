// A file's settings as a section of the feeds file, which is the one place that keeps them.

import { fill, h } from "../parts/dom.js";
import { copyText } from "../parts/overlays.js";
import { errorNotice } from "../parts/states.js";
import { button, card, labelled } from "../parts/widgets.js";

/** `section` is {feed, lines, isNew}. The name that is typed for a new feed is kept in it. */
export function sectionCard(section, onAdded = null) {
  const [text, problem] = [h("pre.section", { tabindex: 0 }), h("div")];
  const write = () => {
    const name = /^[\w-]+$/.test(section.feed) ? section.feed : JSON.stringify(section.feed);
    fill(text, [`[feeds.${name}]`, ...section.lines].join("\n"));
  };
  const oninput = ({ target }) => {
    section.feed = target.value.trim() || target.placeholder;
    write();
  };
  write();
  const advice = section.isNew
    ? "Add this to the feeds file, with the partner’s url if files are to be fetched."
    : "To read later files this way too, put these keys in the feed’s section, in place of those of the same names.";
  const added = () => onAdded(section.feed).catch((error) => fill(problem, errorNotice(error)));
  const next = section.isNew && onAdded && h("div", button("I have added it: use this feed", added));
  const name = section.isNew && labelled("Name of the feed", h("input", { value: section.feed, placeholder: "partner", spellcheck: "false", oninput }));
  const copy = button("Copy", () => copyText(`${text.textContent}\n`, "Section copied.", "Select the section, and copy it."), { look: "small" });
  return card("For the feeds file", copy, h("div.stack.card-body.for-feeds-file", h("p", advice), name, text, next, problem));
}
