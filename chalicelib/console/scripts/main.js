// Signs in, and shows the view that the address names.

import { addressOf, currentAddress, takeKeyFromAddress } from "./address.js";
import { get } from "./server/api.js";
import { conflictsView } from "./records/conflicts.js";
import { deliveriesView } from "./deliveries/deliveries.js";
import { deliveryView } from "./deliveries/delivery.js";
import { fill, h } from "./parts/dom.js";
import { acceptDrops } from "./upload/drops.js";
import { exploreView } from "./explore/explore.js";
import { feedsView } from "./feeds/feeds.js";
import { closeDialogs } from "./parts/overlays.js";
import { recordView } from "./records/record.js";
import { forgetKey, shareKeyAmongTabs, signOutEverywhere, storeKey, storedKey } from "./server/session.js";
import { brand, signInView } from "./sign-in.js";
import { emptyState, present } from "./parts/states.js";
import { uploadView } from "./upload/upload.js";
import { button } from "./parts/widgets.js";

/** `draw` gets {me, parameters, signal}. The signal aborts when the reader leaves the view. */
const VIEWS = new Map([
  ["explore", { title: "Explore", draw: exploreView }],
  ["record", { title: "Record", draw: recordView }],
  ["conflicts", { title: "Conflicts", draw: conflictsView, admin: true }],
  ["feeds", { title: "Feeds", draw: feedsView, admin: true }],
  ["deliveries", { title: "Deliveries", draw: deliveriesView, admin: true }],
  ["delivery", { title: "Delivery", draw: deliveryView, admin: true, under: "deliveries" }],
  ["upload", { title: "Upload", draw: uploadView, admin: true }],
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
  document.title = `${title} · feeddock`;
  return visit.signal;
}

async function showView() {
  const linkKey = takeKeyFromAddress();
  if (linkKey) return signIn(linkKey, false);
  keyOnShow = storedKey();
  if (!keyOnShow) return showSignIn(null);
  const { view, parameters } = currentAddress();
  const name = view || "explore";
  const signal = beginVisit(VIEWS.get(name)?.title ?? "Not found");
  if (lastMe) drawTopBar(lastMe, name);
  stage.focus({ preventScroll: true });
  const draw = async () => {
    // Asked each time, since a load may have added a collection.
    const me = (lastMe = await get("/me", {}, signal));
    drawTopBar(me, name);
    return refusal(me, name) ?? VIEWS.get(name).draw({ me, parameters, signal });
  };
  await present(stage, "Loading…", draw, signal);
}

function refusal(me, name) {
  const way = h("a.button", { href: addressOf("explore") }, "Go to Explore");
  if (!VIEWS.has(name)) return emptyState("search", "There is no such page", "The link may be incomplete.", way);
  if (me.admin || !VIEWS.get(name).admin) return null;
  return emptyState("stop", "This page needs an admin key", "`feeddock keys add NAME --admin` makes one.", way);
}

function drawTopBar(me, name) {
  const current = VIEWS.get(name)?.under ?? name;
  const tabs = [...VIEWS]
    .filter(([, { admin, under }]) => !under && (me.admin || !admin))
    .map(([tab, { title }]) => h("a", { href: addressOf(tab), "aria-current": tab === current && "page" }, title));
  const who = h("span.who", me.name, h("span.chip", me.admin ? "admin" : "read"));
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
