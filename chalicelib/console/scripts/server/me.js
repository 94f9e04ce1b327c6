// Whose key is in use.

import { get } from "./api.js";

let latestMe = null;

/** Asked for each view, since a load may have added a collection. */
export async function fetchMe(signal) {
  return (latestMe = await get("/me", {}, signal));
}

/** A partner's key sees its own feed's files, and no record. */
export function isPartner() {
  return Boolean(latestMe?.feed);
}
