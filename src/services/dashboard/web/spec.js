// Reads and edits link specs in the form in which midlane writes them back.

/** @import { Preset } from "./types.js" */

/** @type {Record<string, number>} Times come out in milliseconds, and chances in per cent. */
const UNITS = { us: 0.001, ms: 1, s: 1000, "%": 1 };
/** @type {Record<string, string>} midlane refuses the second key without the first. */
const SHAPED_BY = { loss: "burst", jitter: "dist" };

/** @param {string} spec */
function keysOf(spec) {
  return new Map(spec.split(",").filter(Boolean).map((pair) => {
    const [key, value = ""] = pair.split("=");
    return [key, value];
  }));
}

/**
 * @param {string} spec
 * @param {string} key
 * @param {Preset[]} presets
 * @returns {number}
 */
export function specValue(spec, key, presets) {
  const keys = keysOf(spec);
  const preset = presets.find(({ name }) => name === keys.get("preset"));
  const text = keys.get(key) ?? keysOf(preset?.spec ?? "").get(key) ?? "";
  const [, number = "0", unit = "ms"] = /^([\d.]+)(us|ms|s|%)$/.exec(text) ?? [];
  return Number((Number(number) * UNITS[unit]).toPrecision(12));
}

/**
 * The spec with one key changed and all others kept.
 * @param {string} spec
 * @param {string} key
 * @param {number} value
 * @param {string} unit
 */
export function specWith(spec, key, value, unit) {
  const keys = keysOf(spec);
  if (value !== 0 || keys.has("preset") || keys.has(SHAPED_BY[key])) keys.set(key, value + unit);
  else keys.delete(key);
  return [...keys].map((pair) => pair.join("=")).join(",");
}
