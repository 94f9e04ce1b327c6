// Counts and times in words.

import { h } from "./dom.js";

const TIME_UNITS = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];
const FULL_TIME = new Intl.DateTimeFormat("en-GB", {
  day: "numeric",
  month: "short",
  year: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  timeZoneName: "short",
});

export function grouped(number) {
  return number.toLocaleString("en-US");
}

export function counted(number, noun, plural = `${noun}s`) {
  return `${grouped(number)} ${number === 1 ? noun : plural}`;
}

/** Only none is 0%, and only all is 100%. */
export function percent(share) {
  const rounded = Number((share * 100).toFixed(1));
  return share > 0 && rounded === 0 ? "<0.1%" : share < 1 && rounded === 100 ? ">99.9%" : `${rounded}%`;
}

export function capitalised(word) {
  return word[0].toUpperCase() + word.slice(1);
}

export function duration(seconds, round = (amount) => Number(amount.toFixed(1))) {
  const [unit, length] = TIME_UNITS.find(([, length]) => seconds >= length) ?? TIME_UNITS.at(-1);
  return counted(round(seconds / length), unit);
}

export function secondsUntil(moment) {
  return (new Date(moment) - Date.now()) / 1000;
}

/** In the reader's own time zone. */
export function fullTime(moment) {
  return h("time", { datetime: moment, title: moment }, FULL_TIME.format(new Date(moment)));
}

export function timeAgo(moment) {
  const seconds = -secondsUntil(moment);
  const words = seconds < 60 ? "just now" : `${duration(seconds, Math.floor)} ago`;
  return h("time", { datetime: moment, title: FULL_TIME.format(new Date(moment)) }, words);
}

/** Where in a file something is, such as: 2024.xlsx, sheet “Movies”, row 14. */
export function placeInFile({ member, sheet, row }) {
  return [member, sheet && `sheet “${sheet}”`, row && `row ${row}`].filter(Boolean).join(", ");
}

/** A message from the API, whose commands stand between backticks. */
export function prose(text) {
  return text.split(/`(feeddock [^`]+)`/).map((part, index) => (index % 2 ? h("code", part) : part));
}
