// Conflicts: the fields on which feeds disagree. A correction settles one, and takes it off the list.

import { addressOf, goTo } from "../address.js";
import { getAnySize, route } from "../server/api.js";
import { chosenCollection, collectionPicker, noCollections } from "./collections.js";
import { fill, h } from "../parts/dom.js";
import { counted } from "../parts/format.js";
import { sourcedValue } from "./sources.js";
import { emptyState, errorState } from "../parts/states.js";
import { fieldRows } from "../parts/values.js";
import { card, pageHead } from "../parts/widgets.js";

const PAGE_CONFLICTS = 20;

export async function conflictsView({ me, parameters, signal }) {
  const [collection, after] = [chosenCollection(me, parameters), parameters.get("after")];
  if (!collection) return noCollections(me);
  const list = h("div.stack");
  const onChanged = () => show().catch((error) => fill(list, errorState(error, onChanged)));

  const recordCard = ({ id, fields }) => {
    const title = h("a", { href: addressOf("record", { collection, id }) }, "Record ", h("bdi", id));
    const rows = fields.map((sources) => [sources.field, sourcedValue({ collection, id, admin: me.admin, onChanged }, sources)]);
    return card(title, h("span.aside", counted(fields.length, "field")), fieldRows(rows));
  };

  async function show() {
    const { conflicts, next } = await getAnySize(route`/conflicts/${collection}`, { after, limit: PAGE_CONFLICTS }, signal);
    const link = (label, from) => h("a.button", { href: addressOf("conflicts", { collection, after: from }) }, label);
    const advice = "Where feeds give a field different values, it appears here.";
    const none = !conflicts.length && !next && emptyState("check", after ? "No more conflicts" : "No conflicts", advice);
    fill(list, conflicts.map(recordCard), none, h("div.controls", after && link("First"), next && link("Next", next)));
  }

  await show();
  const picker = collectionPicker(me, collection, (name) => goTo("conflicts", { collection: name }));
  return h("div.page.conflicts", pageHead("Conflicts", "Fields on which feeds disagree. Pinning a value settles one.", picker), list);
}
