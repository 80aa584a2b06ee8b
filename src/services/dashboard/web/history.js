// Turns the API's growing counters into rates over time.

/** @import { Stats, Traffic } from "./types.js" */

const KEPT_S = 900;
const SHORTEST_STEP_S = 0.5;
// A longer silence is drawn as a gap, not as an average.
const LONGEST_STEP_S = 8;
// The API counts these as drops because they were not sent on, but nobody misses them.
const NOT_LOST = ["answered", "absorbed"];

/**
 * @typedef {object} Rates
 * @property {number} packets
 * @property {number} bits
 * @property {number} drops
 * @property {number} delayMs The mean over the packets that a link held.
 */

/**
 * @typedef {object} Sample
 * @property {number} time midlane's uptime in seconds.
 * @property {boolean} afterGap
 * @property {Rates} up
 * @property {Rates} down
 * @property {[string, number][]} reasons How many were dropped for each.
 */

/** @param {Traffic} traffic */
const lossesOf = ({ drops }) => Object.entries(drops).filter(([why]) => !NOT_LOST.includes(why));

/**
 * @param {Traffic} before
 * @param {Traffic} now
 * @param {number} seconds
 * @returns {Rates}
 */
function ratesOf(before, now, seconds) {
  /** @param {(traffic: Traffic) => number} counter */
  const growth = (counter) => Math.max(0, counter(now) - counter(before));
  const held = growth((traffic) => traffic.delay_ms.count);
  return {
    packets: growth((traffic) => traffic.forwarded) / seconds,
    bits: (8 * growth((traffic) => traffic.forwarded_bytes)) / seconds,
    drops: growth((traffic) => lossesOf(traffic).reduce((sum, [, n]) => sum + n, 0)) / seconds,
    delayMs: held && growth(({ delay_ms: delay }) => delay.mean * delay.count) / held,
  };
}

/**
 * @param {Traffic} before
 * @param {Traffic} now
 * @returns {[string, number][]}
 */
function reasonsOf(before, now) {
  return lossesOf(now).flatMap(([reason, total]) => {
    const more = total - (before.drops[reason] ?? 0);
    return more > 0 ? [[reason, more]] : [];
  });
}

export class History {
  /** @type {Sample[]} */
  samples = [];
  /** @type {Stats | null} */
  #last = null;
  #afterGap = true;

  /** @param {Stats} stats */
  add(stats) {
    const last = this.#last;
    const seconds = stats.uptime_s - (last?.uptime_s ?? -Infinity);
    if (seconds < SHORTEST_STEP_S) return;
    this.#last = stats;
    if (!last || seconds > LONGEST_STEP_S) {
      this.#afterGap = true;
      return;
    }
    this.samples.push({
      time: stats.uptime_s,
      afterGap: this.#afterGap,
      up: ratesOf(last.up, stats.up, seconds),
      down: ratesOf(last.down, stats.down, seconds),
      reasons: [...reasonsOf(last.up, stats.up), ...reasonsOf(last.down, stats.down)],
    });
    this.#afterGap = false;
    while (this.samples[0].time < stats.uptime_s - KEPT_S) this.samples.shift();
  }
}
