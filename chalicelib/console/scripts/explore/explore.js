// Explore: a query, its answer, and the collection's fields.

import { goTo, noteAddress, recalled, remember } from "../address.js";
import { asOfControl } from "./as-of.js";
import { showAnswer } from "./answer.js";
import { get, route } from "../server/api.js";
import { chosenCollection, collectionPicker, noCollections } from "../records/collections.js";
import { fill, h } from "../parts/dom.js";
import { SqlEditor } from "./editor.js";
import { fieldList } from "./field-list.js";
import { copyText } from "../parts/overlays.js";
import { sortedBy } from "./sorting.js";
import { sqlName } from "./sql.js";
import { errorNotice } from "../parts/states.js";
import { button, picker, searchBox } from "../parts/widgets.js";

const DRAFT_MILLISECONDS = 400;

export async function exploreView({ me, parameters, signal }) {
  const collection = chosenCollection(me, parameters);
  if (!collection) return noCollections(me);
  const fields = await get(route`/fields/${collection}`, {}, signal);
  const [problem, answer] = [h("div.problem"), h("section.card.answer")];
  const given = (name) => parameters.get(name) ?? "";
  let asked = { collection, query: given("query"), search: given("search"), unwind: parameters.getAll("unwind"), as_of: given("as_of") };
  let { unwind, as_of: moment } = asked;
  let running = new AbortController();
  let draftTimer;
  const editor = new SqlEditor(recalled().draft ?? asked.query, fields, exampleQuery(fields), run, keepDraftSoon);
  editor.element.addEventListener("focusout", keepDraft);
  const search = searchBox("Search for words", (text) => !text && asked.search && run());
  const words = Object.assign(search.querySelector("input"), { value: asked.search });
  words.addEventListener("keydown", ({ key, isComposing }) => key === "Enter" && !isComposing && run());

  const question = () => ({ collection, query: editor.sql.trim() && editor.sql, search: words.value.trim(), unwind, as_of: moment });

  async function ask() {
    running.abort();
    running = new AbortController();
    fill(problem);
    editor.paint();
    answer.hidden = false;
    try {
      await showAnswer(answer, asked, { toDownload: runIfEdited, onSort: sortBy }, fields, AbortSignal.any([signal, running.signal]));
    } catch (error) {
      fill(problem, errorNotice(error));
      fill(answer).hidden = true;
      if (editor.sql === asked.query) editor.paint(error.position);
    }
  }

  function run() {
    remember({ draft: null });
    asked = question();
    noteAddress("explore", asked);
    remember({ pages: null });
    ask();
  }

  /** A download or a link is of what is in the boxes, and so the answer on show must be too. */
  function runIfEdited() {
    const { query, search } = question();
    if (query !== asked.query || search !== asked.search) run();
    return asked;
  }

  function keepDraft() {
    if (!signal.aborted) remember({ draft: editor.sql });
  }

  /** Browsers limit how often the history may be written. */
  function keepDraftSoon() {
    clearTimeout(draftTimer);
    draftTimer = setTimeout(keepDraft, DRAFT_MILLISECONDS);
  }

  function unwindBy(paths) {
    unwind = paths;
    run();
  }

  function goBackTo(chosen) {
    moment = chosen;
    run();
  }

  function sortBy(term) {
    editor.rewrite(sortedBy(asked.query, term));
    // On a phone, a box that has the focus brings up the keyboard.
    document.activeElement.blur();
    run();
  }

  function share() {
    noteAddress("explore", runIfEdited());
    copyText(location.href, "Link copied. It holds the query, not your key.", "Copy the link from the address bar.");
  }

  const tools = h(
    "div.query-tools",
    collectionPicker(me, collection, (name) => goTo("explore", { collection: name })),
    unwindPicker(fields, unwind, unwindBy),
    asOfControl(moment, goBackTo),
    search,
    h(
      "div.controls",
      button("Copy link", share, { look: "quiet", symbol: "link" }),
      button(["Run", runShortcut()], run, { look: "primary", symbol: "play" }),
    ),
  );
  ask();
  return h(
    "div.explore",
    h("h1.unseen", "Explore"),
    h("section.card.query", editor.element, problem, tools),
    fieldList(fields, (field) => editor.insert(sqlName(field.path))),
    answer,
  );
}

function exampleQuery(fields) {
  const field = fields.find(({ type, id_part }) => type === "text" && !id_part);
  return `A SELECT, or just a condition${field ? ` such as ${sqlName(field.path)} LIKE 'a%'` : ""}`;
}

function runShortcut() {
  return h("kbd", { "aria-hidden": "true" }, navigator.userAgent.includes("Mac") ? "⌘ ↵" : "Ctrl ↵");
}

function unwindPicker(fields, chosen, onPick) {
  const lists = fields.filter(({ array }) => array);
  if (!lists.length && !chosen.length) return null;
  const spell = (paths) => JSON.stringify(paths);
  const choices = new Map([[spell([]), "record"], [spell(chosen), chosen.join(", ") || "record"]]);
  for (const field of lists) choices.set(spell([field.name]), field.name);
  return picker("One row per", [...choices], spell(chosen), (value) => onPick(JSON.parse(value)));
}
