// Which collection a view is about.

import { addressOf } from "../address.js";
import { h } from "../parts/dom.js";
import { emptyState } from "../parts/states.js";
import { picker } from "../parts/widgets.js";

export const DEFAULT_COLLECTION = "metadata";
let lastCollection = DEFAULT_COLLECTION;

/** The one in the address, else the one last looked at. Undefined if the key has none. */
export function chosenCollection(me, parameters) {
  const fallback = me.collections.includes(lastCollection) ? lastCollection : me.collections[0];
  return (lastCollection = parameters.get("collection") ?? fallback);
}

export function collectionPicker(me, chosen, onPick) {
  return picker("Collection", me.collections.map((name) => [name, me.views.includes(name) ? `${name} (view)` : name]), chosen, onPick);
}

export function noCollections(me) {
  if (!me.admin) return emptyState("file", "Nothing to query yet", "No collection that this key may read has been loaded.");
  const upload = h("a.button.primary", { href: addressOf("upload") }, "Upload a file");
  return emptyState("file", "No records yet", "Drop a spreadsheet here, or run `feeddock load FILE`", upload);
}
