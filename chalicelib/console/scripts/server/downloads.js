// Downloads. Each is a link to the bucket, so its size does not matter and the key stays behind.

import { ApiError, get, poll, post, route, saveFrom } from "./api.js";
import { h } from "../parts/dom.js";
import { toast } from "../parts/overlays.js";
import { errorNotice, spinner } from "../parts/states.js";
import { button } from "../parts/widgets.js";

const DOWNLOAD_FORMATS = { CSV: "csv", Excel: "xlsx", JSON: "json" };

/** Buttons for the whole answer to the question that `question` gives. */
export function answerDownloads(question) {
  const buttons = Object.entries(DOWNLOAD_FORMATS).map(([label, format]) => {
    const start = () => download(`the ${label} file`, () => exportLink({ ...question(), format }));
    return button(label, start, { look: "small", "aria-label": `Download ${label}` });
  });
  return h("div.downloads", h("span.aside", "Download all"), h("div.joined", buttons));
}

/** A button for a route that gives a link when asked with `link=1`. */
export function downloadButton(label, what, path, look, prepare = null) {
  const findLink = async () => {
    await prepare?.();
    return (await get(path, { link: 1 })).url;
  };
  return button(label, () => download(what, findLink), { symbol: "download", look });
}

/** The rows with issues, with each bad cell marked. */
export function workbookButton(path, prepare) {
  return downloadButton("Marked workbook", "the workbook", path, "small", prepare);
}

/** It goes on when the reader moves to another view. */
async function download(what, findLink) {
  const message = toast(spinner(), `Preparing ${what}…`);
  try {
    await saveFrom(await findLink());
    message.finish(`Your browser is saving ${what}.`);
  } catch (error) {
    message.update(errorNotice(error));
  }
}

async function exportLink(question) {
  const { id } = await post("/exports", question);
  const ended = await poll(route`/exports/${id}`, ({ status }) => status !== "waiting" && status !== "running");
  if (ended.error) throw new ApiError(ended.error);
  return ended.url;
}
