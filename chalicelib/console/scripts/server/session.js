// Keeps the API key: for this tab, or for this browser if its owner asks.

/** The path that the API is under, such as a stage's "/api", with no slash at its end. */
export const API_ROOT = location.origin + location.pathname.replace(/\/+$/, "");

const KEY_SLOT = `feeddock key ${API_ROOT}`;
const SIGN_OUT_SLOT = `feeddock sign-out ${API_ROOT}`;
const otherTabs = new BroadcastChannel(KEY_SLOT);

export function storedKey() {
  // A tab that was on another site heard of no sign-out, so its key counts only if there has been none since.
  if (sessionStorage.getItem(SIGN_OUT_SLOT) !== lastSignOut()) sessionStorage.removeItem(KEY_SLOT);
  return sessionStorage.getItem(KEY_SLOT) ?? localStorage.getItem(KEY_SLOT);
}

/** A key for this tab leaves the browser's, which other tabs are using. */
export function storeKey(key, lasting = false) {
  sessionStorage.removeItem(KEY_SLOT);
  sessionStorage.setItem(SIGN_OUT_SLOT, lastSignOut());
  (lasting ? localStorage : sessionStorage).setItem(KEY_SLOT, key);
}

export function forgetKey(key) {
  for (const storage of [sessionStorage, localStorage]) if (storage.getItem(KEY_SLOT) === key) storage.removeItem(KEY_SLOT);
}

export function signOutEverywhere() {
  localStorage.removeItem(KEY_SLOT);
  localStorage.setItem(SIGN_OUT_SLOT, `${Date.now()} ${Math.random()}`);
  sessionStorage.removeItem(KEY_SLOT);
}

/** A link that is opened in a new tab gets the key from a tab that has it. `onChange` hears of what other tabs did. */
export function shareKeyAmongTabs(onChange) {
  otherTabs.onmessage = ({ data }) => {
    if (data.ask && storedKey()) otherTabs.postMessage({ key: storedKey() });
    if (data.key && !storedKey()) {
      storeKey(data.key);
      onChange();
    }
  };
  addEventListener("storage", onChange);
  addEventListener("pageshow", onChange);
  if (!storedKey()) otherTabs.postMessage({ ask: true });
}

function lastSignOut() {
  return localStorage.getItem(SIGN_OUT_SLOT) ?? "";
}
