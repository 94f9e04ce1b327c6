// Line icons on a grid of 24 by 24.

import { h } from "./dom.js";

const RING = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18";
const TRAY = "M4 15v3a2 2 0 0 0 2 2h12a2 2 0 0 0 2-2v-3";
const ICON_PATHS = {
  alert: `${RING}M12 7.5v5.5M12 16.4v.1`,
  arrow: "M5 12h14M14 7l5 5-5 5",
  check: `${RING}M8 12.3l2.8 2.7 5.2-5.6`,
  clock: `${RING}M12 7v5l3 2`,
  close: "M6 6l12 12M18 6L6 18",
  download: `M12 4v10M8 10l4 4 4-4${TRAY}`,
  file: "M14 3H7a2 2 0 0 0-2 2v14a2 2 0 0 0 2 2h10a2 2 0 0 0 2-2V8zM14 3v5h5",
  info: `${RING}M12 11v5.5M12 7.5v.1`,
  left: "M14.5 6l-6 6 6 6",
  link: "M9.5 14.5l5-5M11 6.5l1.3-1.3a4.6 4.6 0 0 1 6.5 6.5L17.5 13M13 17.5l-1.3 1.3a4.6 4.6 0 0 1-6.5-6.5L6.5 11",
  pause: `${RING}M10 9v6M14 9v6`,
  play: "M7 5v14l12-7z",
  retry: "M20 5v5h-5M19.5 10a8 8 0 1 0-.3 5.5",
  right: "M9.5 6l6 6-6 6",
  search: "M10.5 4a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13M15.5 15.5L20 20",
  stop: `${RING}M5.7 5.7l12.6 12.6`,
  undo: "M8 5L4 9l4 4M4 9h10.5a5.5 5.5 0 0 1 0 11H10",
  upload: `M12 15V4M8 8l4-4 4 4${TRAY}`,
};

export function icon(name) {
  return h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: ICON_PATHS[name] }));
}
