// Files that are dragged onto the page. Wherever one is let go, it leads to Upload.

import { currentAddress, goTo } from "../address.js";

let dropped = [];

/** Marks an element as the place to drop a file for one feed, or with null for the feed that is chosen. */
export function dropTarget(element, feed = null) {
  const hover = (event, over) => element.classList.toggle("dropping", over && carriesFiles(event));
  element.addEventListener("dragover", (event) => hover(event, true));
  for (const type of ["dragleave", "drop"]) element.addEventListener(type, (event) => hover(event, false));
  if (feed) element.dataset.feed = feed;
  return element;
}

/** Without this, the browser would open the file in place of the console. */
export function acceptDrops(isSignedIn) {
  addEventListener("dragover", (event) => carriesFiles(event) && event.preventDefault());
  addEventListener("drop", (event) => {
    if (!carriesFiles(event)) return;
    event.preventDefault();
    if (!isSignedIn()) return;
    const items = [...event.dataTransfer.items].filter(({ kind }) => kind === "file");
    const files = items.map((item) => Object.assign(item.getAsFile(), { isFolder: item.webkitGetAsEntry()?.isDirectory }));
    const feed = event.target.closest?.("[data-feed]")?.dataset.feed ?? currentAddress().parameters.get("feed");
    uploadFiles(files, feed);
  });
}

export function uploadFiles(files, feed) {
  dropped = [...files];
  goTo("upload", { feed });
}

/** Files cannot go in the address, so they wait here for the view. */
export function takeDropped() {
  return dropped.splice(0);
}

function carriesFiles(event) {
  return event.dataTransfer.types.includes("Files");
}
