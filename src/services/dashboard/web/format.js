// Numbers, times and players' text, as the page writes them.

/** @import { Link, Session } from "./types.js" */

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} value */
export function count(value) {
  return whole.format(Math.round(value));
}

/**
 * A measurement, in five characters or so.
 * @param {number | null} value
 */
export function amount(value) {
  if (value === null) return "–";
  if (value >= 10_000) return compact(value);
  if (value >= 10) return count(value);
  return String(Number(value.toFixed(value < 0.5 ? 2 : 1)));
}

/** @param {number} value */
export function compact(value) {
  return short.format(value).replace("K", "k");
}

/** @param {number} bitsPerSecond */
export function bitRate(bitsPerSecond) {
  const step = [1e3, 1e6, 1e9].filter((limit) => bitsPerSecond >= limit).length;
  return `${amount(bitsPerSecond / 1000 ** step)} ${["", "k", "M", "G"][step]}bit/s`;
}

/** @param {number} seconds */
export function duration(seconds) {
  const s = Math.max(0, Math.floor(seconds));
  if (s < 60) return `${s}s`;
  if (s < 3600) return `${Math.floor(s / 60)}m ${s % 60}s`;
  if (s < 86400) return `${Math.floor(s / 3600)}h ${Math.floor(s / 60) % 60}m`;
  return `${Math.floor(s / 86400)}d ${Math.floor(s / 3600) % 24}h`;
}

/** @param {number} unixSeconds */
export function clock(unixSeconds) {
  return new Date(unixSeconds * 1000).toTimeString().slice(0, 8);
}

/** @param {number} unixSeconds */
export function dayAndClock(unixSeconds) {
  const date = new Date(unixSeconds * 1000);
  const day = [date.getFullYear(), date.getMonth() + 1, date.getDate()];
  return `${day.map((part) => String(part).padStart(2, "0")).join("-")} ${clock(unixSeconds)}`;
}

/** @param {number} unixSeconds */
export function preciseClock(unixSeconds) {
  const milliseconds = new Date(unixSeconds * 1000).getMilliseconds();
  return `${clock(unixSeconds)}.${String(milliseconds).padStart(3, "0")}`;
}

/**
 * Spells out control characters, which could otherwise reverse or break the words around them.
 * @param {string} text
 */
export function visible(text) {
  return text.replace(/[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu, (character) =>
    `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** @param {Session} session */
export function playerName(session) {
  return session.name === null ? `Session ${session.id}` : visible(session.name);
}

/** @param {string} address Such as 192.0.2.1:8303 or [2001:db8::1]:8303. */
export function ipOf(address) {
  return address.replace(/:\d+$/, "").replace(/^\[|(%.*)?\]$/g, "");
}

/** @param {string} reason Such as link_loss. */
export function dropReason(reason) {
  return reason.replaceAll("_", " ");
}

/**
 * "delay=60ms,jitter=15ms,loss=5%" becomes "60ms ±15ms, 5% loss".
 * @param {string} spec
 */
function brief(spec) {
  return spec.replace(/delay=([^,]+),jitter=/, "$1 ±").replace(/(preset|delay|rate)=/g, "")
    .replace(/(\w+)=([^,]+%)/g, "$2 $1").replaceAll("=", " ").replaceAll(",", ", ");
}

/**
 * Empty for the clean link.
 * @param {Link} link
 */
export function linkSummary({ up, down }) {
  if (up === down) return brief(up);
  return [up && `↑ ${brief(up)}`, down && `↓ ${brief(down)}`].filter(Boolean).join(" ");
}
