// Signs in, and shows the view that the address names.

import { addressOf, currentAddress, takeKeyFromAddress } from "./address.js";
import { fetchMe } from "./server/me.js";
import { conflictsView } from "./records/conflicts.js";
import { deliveriesView } from "./deliveries/deliveries.js";
import { deliveryView } from "./deliveries/delivery.js";
import { fill, h } from "./parts/dom.js";
import { acceptDrops } from "./upload/drops.js";
import { exploreView } from "./explore/explore.js";
import { feedsView } from "./feeds/feeds.js";
import { reportView } from "./feeds/report.js";
import { closeDialogs } from "./parts/overlays.js";
import { recordView } from "./records/record.js";
import { forgetKey, shareKeyAmongTabs, signOutEverywhere, storeKey, storedKey } from "./server/session.js";
import { brand, signInView } from "./sign-in.js";
import { emptyState, present } from "./parts/states.js";
import { uploadView } from "./upload/upload.js";
import { button } from "./parts/widgets.js";

const READERS = ["read", "admin"];
const SENDERS = ["partner", "admin"];

/**
 * `draw` gets {me, parameters, signal}. The signal aborts when the reader leaves the view.
 * `keys` are the kinds that may open it, and each begins with the first that it may.
 */
const VIEWS = new Map([
  ["explore", { title: "Explore", draw: exploreView, keys: READERS }],
  ["record", { title: "Record", draw: recordView, keys: READERS }],
  ["conflicts", { title: "Conflicts", draw: conflictsView, keys: ["admin"] }],
  ["feeds", { title: "Feeds", draw: feedsView, keys: ["admin"] }],
  ["deliveries", { title: "Deliveries", draw: deliveriesView, keys: SENDERS }],
  ["delivery", { title: "Delivery", draw: deliveryView, keys: SENDERS, under: "deliveries" }],
  ["report", { title: "Report", draw: reportView, keys: SENDERS }],
  ["upload", { title: "Upload", draw: uploadView, keys: SENDERS }],
]);

const KEY_REFUSED = "That key was not accepted.";

const topBar = document.getElementById("bar");
const stage = document.getElementById("view");
let visit = new AbortController();
let lastMe = null;
let keyOnShow = null;

function beginVisit(title) {
  visit.abort();
  visit = new AbortController();
  closeDialogs();
  nameWindow(title);
  return visit.signal;
}

async function showView() {
  const linkKey = takeKeyFromAddress();
  if (linkKey) return signIn(linkKey, false);
  keyOnShow = storedKey();
  if (!keyOnShow) return showSignIn(null);
  const { view, parameters } = currentAddress();
  const signal = beginVisit(VIEWS.get(view)?.title ?? "Loading");
  if (lastMe) drawTopBar(lastMe, view || tabsFor(lastMe)[0]);
  stage.focus({ preventScroll: true });
  const draw = async () => {
    const me = (lastMe = await fetchMe(signal));
    const name = view || tabsFor(me)[0];
    nameWindow(VIEWS.get(name)?.title ?? "Not found");
    drawTopBar(me, name);
    return refusal(me, name) ?? VIEWS.get(name).draw({ me: name === "explore" ? me : withoutViews(me), parameters, signal });
  };
  await present(stage, "Loading…", draw, signal);
}

/** A view can be queried, but has no records or files of its own. */
function withoutViews(me) {
  return { ...me, collections: me.collections.filter((name) => !me.views.includes(name)) };
}

function nameWindow(title) {
  document.title = `${title} · feeddock`;
}

function roleOf(me) {
  return me.feed ? "partner" : me.admin ? "admin" : "read";
}

function tabsFor(me) {
  return [...VIEWS].filter(([, { keys, under }]) => !under && keys.includes(roleOf(me))).map(([name]) => name);
}

function refusal(me, name) {
  const [first] = tabsFor(me);
  const way = h("a.button", { href: addressOf(first) }, `Go to ${VIEWS.get(first).title}`);
  if (!VIEWS.has(name)) return emptyState("search", "There is no such page", "The link may be incomplete.", way);
  if (VIEWS.get(name).keys.includes(roleOf(me))) return null;
  if (me.feed) return emptyState("stop", "This page is not for a partner’s key", `Yours is for the files of ${me.feed}.`, way);
  return emptyState("stop", "This page needs an admin key", "`feeddock keys add NAME --admin` makes one.", way);
}

function drawTopBar(me, name) {
  const current = VIEWS.get(name)?.under ?? name;
  const tabs = tabsFor(me).map((tab) => h("a", { href: addressOf(tab), "aria-current": tab === current && "page" }, VIEWS.get(tab).title));
  const who = h("span.who", me.name, h("span.chip", roleOf(me)));
  const leave = button("Sign out", signOut, { look: "small.quiet" });
  fill(topBar, brand(), h("nav", { "aria-label": "Views" }, tabs), h("div.account", who, leave)).hidden = false;
}

function signIn(key, lasting) {
  // Anything else cannot go in a header, and is no key.
  if (!/^[!-~]+$/.test(key)) return showSignIn(KEY_REFUSED);
  storeKey(key, lasting);
  lastMe = null;
  showView();
}

function signOut() {
  signOutEverywhere();
  showSignIn(null);
}

/** The answer may be a late one, about a key that is no longer in use. */
function refuseKey({ detail: key }) {
  forgetKey(key);
  if (key === keyOnShow && !storedKey()) showSignIn(KEY_REFUSED);
  else followKey();
}

function followKey() {
  if (storedKey() === keyOnShow) return;
  lastMe = null;
  showView();
}

function showSignIn(problem) {
  beginVisit("Sign in");
  lastMe = keyOnShow = null;
  fill(topBar).hidden = true;
  fill(document.getElementById("toasts"));
  fill(stage, signInView(problem, signIn)).querySelector("input").focus();
}

addEventListener("hashchange", showView);
addEventListener("keyrefused", refuseKey);
acceptDrops(() => Boolean(keyOnShow));
showView();
shareKeyAmongTabs(followKey);
