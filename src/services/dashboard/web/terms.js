// How long a ban or mute lasts, and how one that was lifted or replaced is put back.

import { change, read } from "./api.js";
import { duration } from "./format.js";

/** @import { Sanction } from "./types.js" */

/** Seconds by which midlane's clock is ahead of the browser's. */
let lead = 0;

/** @param {number} now Unix seconds on midlane's clock. */
export function setClock(now) {
  lead = now - Date.now() / 1000;
}

/** @param {string} until */
const secondsTo = (until) => (Date.parse(until) - Date.now()) / 1000 - lead;

/** @param {Sanction} sanction */
export function termOf({ until, route, reason }) {
  const left = until ? `${duration(secondsTo(until))} left` : "until lifted";
  return [left, route && `on ${route}`, reason].filter(Boolean).join(" · ");
}

/**
 * Those on the address itself and on ranges around it.
 * @param {string} ip
 * @returns {Promise<Sanction[]>}
 */
export function sanctionsOn(ip) {
  return read(`v1/sanctions?overlaps=${encodeURIComponent(ip)}`);
}

/** @param {Sanction} sanction */
export function lift({ id }) {
  return change("DELETE", `v1/sanctions/${id}`);
}

/**
 * Makes it again with the same end. False if that has passed.
 * @param {Sanction} sanction
 */
export async function reinstate({ kind, ip, route, reason, until }) {
  const seconds = until ? Math.ceil(secondsTo(until)) : 0;
  if (until && seconds <= 0) return false;
  await change("POST", "v1/sanctions", { kind, ip, route, reason: reason || null, seconds });
  return true;
}
