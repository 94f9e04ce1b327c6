// The SQL box: a plain textarea over a coloured copy of its text, with a menu of completions.

import { fill, h } from "../parts/dom.js";
import { endsInValue, isSqlName, isValueToken, meaningfulTokens, sqlTokens } from "./sql.js";
import { suggest } from "./completions.js";

const COLOURED_CHARACTERS = 20000;

export class SqlEditor {
  #menu = h("ul.completions", { id: "completions", role: "listbox", "aria-label": "Completions", hidden: true });
  #copy = h("pre", { "aria-hidden": "true" });
  #choices = [];
  /** The choice that Enter takes, or -1 where Enter begins a new line. */
  #chosen = -1;
  #fields;
  #input;

  constructor(sql, fields, placeholder, onRun, onEdit) {
    this.#fields = fields;
    this.#input = h("textarea", {
      "aria-label": "SQL query",
      "aria-autocomplete": "list",
      "aria-controls": "completions",
      placeholder,
      spellcheck: "false",
      autocapitalize: "off",
      autocomplete: "off",
      oninput: (event) => this.#onInput(event, onEdit),
      onkeydown: (event) => this.#onKey(event, onRun),
      onblur: () => this.#closeMenu(),
      onclick: () => this.#closeMenu(),
    });
    this.#input.value = sql;
    this.element = h("div.editor", h("div.editor-scroll", h("div.editor-text", this.#copy, this.#input)), this.#menu);
    this.paint();
  }

  get sql() {
    return this.#input.value;
  }

  /** Puts another query in the box. */
  rewrite(sql) {
    this.#replace(0, this.sql.length, sql);
  }

  /** Types a name at the caret. Next to another value it gets a comma, or one would become the other's alias. */
  insert(name) {
    let { selectionStart: start, selectionEnd: end } = this.#input;
    const split = sqlTokens(this.sql).find((token) => isSqlName(token) && token.start < start && end < token.end);
    if (split) start = end = split.end;
    const [before, after] = [this.sql.slice(0, start), this.sql.slice(end)];
    const lead = endsInValue(meaningfulTokens(before)) ? ", " : /[^\s(.]$/.test(before) ? " " : "";
    const tail = isValueToken(meaningfulTokens(after)[0]) ? ", " : /^\p{L}/u.test(after) ? " " : "";
    this.#replace(start, end, lead + name + tail);
  }

  /** `position` is an error's, which counts from 1 in code points, where JavaScript counts in UTF-16 units. */
  paint(position = null) {
    const { sql } = this;
    const at = position ? [...sql].slice(0, position - 1).join("").length : -1;
    const coloured = sql.length <= COLOURED_CHARACTERS;
    const pieces = sqlTokens(sql).map(({ kind, text, start, end }) => {
      if (start <= at && at < end) return h("mark", text);
      return coloured && kind !== "space" ? h(`span.sql-${kind}`, text) : text;
    });
    // The space gives a last, empty line its height.
    fill(this.#copy, pieces, at >= sql.length ? h("mark", " ") : " ");
    this.#input.ariaInvalid = at >= 0;
    if (at < 0) return;
    this.#input.focus();
    this.#input.setSelectionRange(at, at);
    this.#copy.querySelector("mark").scrollIntoView({ block: "nearest" });
  }

  #onInput(event, onEdit) {
    onEdit();
    this.paint();
    if (event.inputType === "insertText") this.#openMenu(false);
    else this.#closeMenu();
  }

  #onKey(event, onRun) {
    if (event.isComposing) return;
    const open = this.#choices.length > 0;
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
      this.#closeMenu();
      onRun();
    } else if (event.key === " " && event.ctrlKey) this.#openMenu(true);
    else if (open && event.key === "ArrowDown") this.#choose(this.#chosen + 1);
    else if (open && event.key === "ArrowUp") this.#choose(Math.max(this.#chosen, 0) - 1);
    else if (open && event.key === "Tab" && !event.shiftKey) this.#accept(Math.max(this.#chosen, 0));
    else if (this.#chosen >= 0 && event.key === "Enter" && !event.shiftKey) this.#accept(this.#chosen);
    else return this.#closeMenu();
    event.preventDefault();
  }

  #openMenu(asked) {
    this.#closeMenu();
    this.#choices = suggest(this.sql, this.#input.selectionStart, this.#fields, asked);
    if (!this.#choices.length) return;
    const options = this.#choices.map(({ label, note }, index) => {
      const onmousedown = (event) => {
        event.preventDefault(); // or the textarea would lose the focus
        this.#accept(index);
      };
      return h("li", { id: `completion-${index}`, role: "option", onmousedown }, h("span", label), h("small", note));
    });
    fill(this.#menu, options).hidden = false;
    this.#placeMenu();
    if (!this.#choices[0].doubtful) this.#choose(0);
  }

  #placeMenu() {
    const word = [...this.#copy.childNodes][sqlTokens(this.sql.slice(0, this.#choices[0].start)).length];
    const range = new Range();
    range.selectNode(word ?? this.#copy);
    const [[spot], frame] = [range.getClientRects(), this.element.getBoundingClientRect()];
    const left = Math.min((spot ?? frame).left - frame.left - 12, frame.width - this.#menu.offsetWidth);
    Object.assign(this.#menu.style, { left: `${Math.max(0, left)}px`, top: `${(spot ?? frame).bottom - frame.top}px` });
  }

  #choose(index) {
    const options = [...this.#menu.children];
    this.#chosen = (index + options.length) % options.length;
    options.forEach((option, at) => (option.ariaSelected = at === this.#chosen));
    options[this.#chosen].scrollIntoView({ block: "nearest" });
    this.#input.setAttribute("aria-activedescendant", options[this.#chosen].id);
  }

  #accept(index) {
    const { start, end, sql } = this.#choices[index];
    this.#replace(start, end, sql);
  }

  #replace(start, end, text) {
    this.#input.focus();
    this.#input.setSelectionRange(start, end);
    // Unlike setRangeText, this can be undone with Ctrl-Z.
    document.execCommand("insertText", false, text);
    this.#closeMenu();
  }

  #closeMenu() {
    [this.#choices, this.#chosen] = [[], -1];
    this.#menu.hidden = true;
    this.#input.removeAttribute("aria-activedescendant");
  }
}
