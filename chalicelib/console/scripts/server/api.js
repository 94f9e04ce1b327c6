// Calls to the API and to the bucket. The key goes only to the API, in a header.

import { queryString } from "../address.js";
import { h } from "../parts/dom.js";
import { parseJson } from "./json.js";
import { API_ROOT, storedKey } from "./session.js";

const LOCAL_BUCKET_PATH = "/_bucket";
const POLL_FAILURES = 5;
const ANSWER_MILLISECONDS = 35000;

export class ApiError extends Error {
  constructor({ message, hint, code, position }) {
    super(message);
    Object.assign(this, { hint, code, position });
  }
}

/** route`/deliveries/${id}` escapes what it is given. */
export function route(parts, ...values) {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

export async function get(path, parameters = {}, signal = null) {
  return (await request(path + queryString(parameters), { signal })).value;
}

export async function post(path, body = {}, signal = null) {
  return (await request(path, { body, signal })).value;
}

/** Gives the answer's value and headers. */
export async function request(path, { body, signal, method = body ? "POST" : "GET" }) {
  const key = storedKey();
  if (!key) throw signedOut();
  const headers = { "X-Api-Key": key, ...(body && { "Content-Type": "application/json" }) };
  // The browser would send the key along with a redirect, so a large answer is asked for as a link.
  const options = { method, headers, body: JSON.stringify(body), redirect: "manual" };
  const { response, text } = await fetchText(API_ROOT + path, options, signal);
  if (response.status === 401) dispatchEvent(new CustomEvent("keyrefused", { detail: key }));
  if (!response.ok) throw errorIn(response, text);
  return { value: parseJson(text), headers: response.headers };
}

/** For a route that redirects to the bucket when its answer is too large for Lambda. */
export async function getAnySize(path, parameters, signal) {
  try {
    return await get(path, parameters, signal);
  } catch (error) {
    if (error.code !== "too_large") throw error;
    const { url } = await get(path, { ...parameters, link: 1 }, signal);
    const { response, text } = await fetchText(reachable(url), {}, signal);
    if (!response.ok) throw errorIn(response, text);
    return parseJson(text);
  }
}

/** Asks for `path` again, less and less often, until `isDone` accepts the answer. It outlasts a short outage. */
export async function poll(path, isDone, signal = null) {
  for (let wait = 100, failures = 0; ; wait = Math.min(wait * 1.4, 3000)) {
    await pause(wait, signal);
    try {
      const value = await getAnySize(path, {}, signal);
      if (isDone(value)) return value;
      failures = 0;
    } catch (error) {
      if (error.code !== "unavailable" || ++failures === POLL_FAILURES) throw error;
    }
  }
}

/** Asks what POSTing `body` to `path` would do. Gives the preview's id. */
export async function startPreview(path, body, signal) {
  return (await post(path, { ...body, preview: true }, signal)).id;
}

/** A preview's receipt. */
export function endedPreview(id, signal) {
  return workedOut(route`/previews/${id}`, signal);
}

/** The result of a preview or a suggestion. */
export async function workedOut(path, signal) {
  const ended = await poll(path, ({ status }) => status === "done" || status === "failed", signal);
  if (ended.status === "failed") throw new ApiError({ message: ended.error });
  return ended.result;
}

async function pause(milliseconds, signal) {
  await new Promise((resolve) => setTimeout(resolve, milliseconds));
  signal?.throwIfAborted();
}

/** A page is not told how a download ends, so the link is tried first. */
export async function saveFrom(link) {
  const url = reachable(link);
  // A bucket without CORS rules shows only whether it answers.
  const response = await fetch(url, { cache: "no-store" })
    .catch(() => fetch(url, { cache: "no-store", mode: "no-cors" }))
    .catch(() => Promise.reject(new ApiError({ message: "The bucket did not answer.", hint: "Check your connection." })));
  response.body?.cancel();
  if (response.status >= 400) {
    throw new ApiError({ message: "The file could not be downloaded.", hint: `The bucket answered with status ${response.status}.` });
  }
  if (!storedKey()) throw signedOut();
  h("a", { href: url, download: true }).click();
}

/** fetch cannot tell how far an upload has come. */
export function putFile(url, file, onProgress, signal) {
  const cors = "Check the network, and that the bucket's CORS rules allow PUT from this page.";
  const unsent = reachable(url) === url ? new ApiError({ message: "The file did not reach the bucket.", hint: cors }) : noAnswer();
  return new Promise((resolve, reject) => {
    const sending = new XMLHttpRequest();
    sending.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    sending.onload = () => (sending.status < 300 ? resolve() : reject(errorIn(sending, sending.responseText)));
    sending.onerror = () => reject(unsent);
    sending.onabort = () => reject(signal.reason);
    signal.addEventListener("abort", () => sending.abort());
    sending.open("PUT", reachable(url));
    sending.send(file);
  });
}

/** The local server calls itself 127.0.0.1, but this page may have reached it as localhost or through a tunnel. */
function reachable(link) {
  const url = new URL(link, location.href);
  return url.pathname === LOCAL_BUCKET_PATH ? url.pathname + url.search : link;
}

async function fetchText(url, options, signal) {
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(), ANSWER_MILLISECONDS);
  try {
    const response = await fetch(url, { ...options, signal: AbortSignal.any([late.signal, signal].filter(Boolean)) });
    clearTimeout(timer);
    return { response, text: await response.text() };
  } catch {
    signal?.throwIfAborted();
    throw noAnswer();
  }
}

function noAnswer() {
  const hint = "Check your connection, and that the server is running.";
  return new ApiError({ code: "unavailable", message: "feeddock did not answer.", hint });
}

function signedOut() {
  return new ApiError({ code: "forbidden", message: "You have signed out." });
}

function errorIn({ status, type }, text) {
  if (type === "opaqueredirect") {
    const hint = "Select fewer fields or rows, or download the answer.";
    return new ApiError({ code: "too_large", message: "This answer is too large to show.", hint });
  }
  if (text.startsWith('{"error"')) return new ApiError(parseJson(text).error);
  // The gateway and the bucket have errors of their own.
  const code = status >= 500 || status === 429 ? "unavailable" : "error";
  return new ApiError({ code, message: `The server answered with status ${status}.`, hint: "Try again in a moment." });
}
