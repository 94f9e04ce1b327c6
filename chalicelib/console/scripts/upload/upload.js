// Upload: a file goes straight to the bucket, gets a dry run, and is delivered only when that is confirmed.

import { noteAddress, recalled, remember } from "../address.js";
import { ApiError, get, post, putFile } from "../server/api.js";
import { DEFAULT_COLLECTION } from "../records/collections.js";
import { fill, h } from "../parts/dom.js";
import { dropTarget, takeDropped, uploadFiles } from "./drops.js";
import { showDryRun } from "./dry-run.js";
import { icon } from "../parts/icons.js";
import { emptyState, errorNotice, loadingState, notice } from "../parts/states.js";
import { button, pageHead, picker } from "../parts/widgets.js";

/** The feed of a file that belongs to no partner. */
export const MANUAL_FEED = "manual";
/** In the picker and the address, where no feed can have this name. Its sample is a file of no feed. */
export const NEW_FEED = "(new)";

export async function uploadView({ me, parameters, signal }) {
  const feeds = me.admin ? await get("/feeds", {}, signal) : [];
  const choices = new Map(feeds.map(({ name, collection }) => [name, `${name} → ${collection}`]));
  const isSetUp = (name) => !me.admin || feeds.some((one) => one.name === name);
  if (!choices.has(MANUAL_FEED)) choices.set(MANUAL_FEED, "No feed (default settings)");
  choices.set(NEW_FEED, "A new feed, from a sample");
  // A feed has its own settings and holds, so none is assumed where there is a choice.
  let feed = me.feed ?? [parameters.get("feed"), !feeds.length && MANUAL_FEED].find((name) => choices.has(name)) ?? "";
  let files = takeDropped();
  let trying = new AbortController();
  const [warning, work] = [h("div"), h("div.stack")];
  const startOver = () => take([]).then(() => work.querySelector("input").focus());

  /** `earlier` is a dry run that the reader has come back to. */
  async function take(chosen, earlier = null) {
    trying.abort();
    trying = new AbortController();
    files = chosen;
    work.inert = false;
    remember({ dryRun: earlier });
    fill(warning, feed === MANUAL_FEED && noFeedNotice(feeds));
    const until = AbortSignal.any([signal, trying.signal]);
    if (!files.length && !earlier) return fill(work, dropZone(take));
    try {
      if (!earlier) await checkReadable(files);
      if (!feed) return fill(work, feedWanted(files[0], startOver));
      const upload = earlier?.upload ?? (await sendFile(work, feed === NEW_FEED ? MANUAL_FEED : feed, files[0], startOver, until));
      const dryRun = earlier ?? { upload, file: files[0].name, feed: isSetUp(feed) ? feed : null, settings: feed === NEW_FEED ? {} : null };
      const section = { feed: dryRun.feed ?? "partner", isNew: !dryRun.feed };
      await showDryRun({ me, work, section, startOver, useFeed, signal: until }, dryRun);
    } catch (error) {
      if (!until.aborted) fill(work, errorNotice(error), dropZone(take));
    }
  }

  /** Tries the file again, as one of a feed that has just been added. */
  async function useFeed(name) {
    if (!(await get("/feeds", {}, signal)).some((one) => one.name === name)) {
      const hint = "Save it there. On AWS, `feeddock config push` then publishes it.";
      throw new ApiError({ message: `The feeds file has no feed “${name}” yet.`, hint });
    }
    uploadFiles(files, name);
  }

  const feedPicker = me.admin && picker("Feed", [...(feed ? [] : [["", "Choose…"]]), ...choices], feed, (name) => {
    feed = name;
    noteAddress("upload", { feed });
    take(files);
  });
  take(files, files.length ? null : recalled().dryRun);
  const lead = "You see what a file will do before anything is written.";
  return h("div.page.stack", pageHead("Upload", lead, feedPicker), warning, work);
}

function noFeedNotice(feeds) {
  const names = feeds.filter(({ name, collection }) => collection === DEFAULT_COLLECTION && name !== MANUAL_FEED).map(({ name }) => name);
  const advice = `${DEFAULT_COLLECTION} is filled by ${names.join(", ")}. If this is a partner’s file, choose its feed.`;
  return names.length > 0 && notice("warn", "With no feed, no partner’s settings or holds apply.", advice);
}

function feedWanted(file, startOver) {
  const title = ["Which feed is ", h("bdi", file.name), " for?"];
  return h("div.card", emptyState("file", title, "Choose one above, and the dry run begins.", button("Discard", startOver)));
}

function dropZone(onFiles) {
  const input = h("input.unseen", { type: "file", onchange: () => onFiles([...input.files]) });
  const zone = h(
    "label.drop-zone.state",
    input,
    h("span.emblem", icon("upload")),
    h("strong", "Drop a file here, or ", h("span.link", "choose one")),
    h("span.aside", "A spreadsheet, CSV, XML or zip file"),
  );
  return dropTarget(zone);
}

async function checkReadable([file, ...others]) {
  if (others.length) throw new ApiError({ message: "Drop one file at a time.", hint: "Or zip them, to deliver them as one." });
  if (file.isFolder) throw new ApiError({ message: `${file.name} is a folder.`, hint: "Zip it, or drop one of its files." });
  await file.slice(0, 1).arrayBuffer().catch(() => {
    throw new ApiError({ message: `${file.name} has changed or moved since you chose it.`, hint: "Choose it again." });
  });
}

async function sendFile(work, feed, file, startOver, signal) {
  const progress = h("progress", { value: 0, "aria-label": "Uploaded" });
  const waiting = loadingState(["Uploading ", h("bdi", file.name), "…"], progress, button("Cancel", startOver, { look: "small" }));
  fill(work, h("div.card", waiting));
  const { id, url } = await post("/uploads", { feed, file: file.name }, signal);
  await putFile(url, file, (share) => (progress.value = share || 0), signal).catch(async (error) => {
    // The browser reports a file that it cannot read as a fault of the network.
    await checkReadable([file]);
    throw error;
  });
  return id;
}
