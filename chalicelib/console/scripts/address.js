// The view and its parameters live after the "#", which a browser sends to no server.

export function currentAddress() {
  const [, view, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  return { view, parameters: new URLSearchParams(query) };
}

/** An empty parameter is left out, and a list repeats its name. */
export function queryString(parameters) {
  const pairs = Object.entries(parameters).flatMap(([name, value]) => [value].flat().map((one) => [name, one]));
  const query = new URLSearchParams(pairs.filter(([, value]) => value)).toString();
  return query && `?${query.replaceAll("+", "%20")}`;
}

export function addressOf(view, parameters = {}) {
  return `#/${view}${queryString(parameters)}`;
}

/** Shows a view, afresh if it is the one that is open. */
export function goTo(view, parameters) {
  noteAddress(view, parameters);
  dispatchEvent(new Event("hashchange"));
}

/** Puts a view's new state in the address and the history, without drawing the view again. */
export function noteAddress(view, parameters) {
  const address = addressOf(view, parameters);
  if (address !== location.hash) history.pushState(null, "", address);
}

/** Keeps what the address does not hold with this step of the history, so that Back finds it again. */
export function remember(facts) {
  history.replaceState({ ...history.state, ...facts }, "");
}

export function recalled() {
  return history.state ?? {};
}

/** The key of a sign-in link, which leaves the address and the history at once. */
export function takeKeyFromAddress() {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (key !== null) history.replaceState(null, "", location.pathname);
  return key;
}
