// Which players the mutes in force cover. A mute is on a range of addresses, not on a session.

import { ipOf } from "./format.js";

/** @import { Sanction, Session } from "./types.js" */

/**
 * @param {number[]} numbers
 * @param {number} width
 */
const binary = (numbers, width) =>
  numbers.map((number) => number.toString(2).padStart(width, "0")).join("");

/**
 * A digit for the family and then one for each bit, so that an address starts with its ranges.
 * @param {string} range An address or a CIDR.
 */
function prefixOf(range) {
  const [ip, length = "128"] = range.split("/");
  const bits = ip.includes(":") ? `6${binary(groupsOf(ip), 16)}`
    : `4${binary(ip.split(".").map(Number), 8)}`;
  return bits.slice(0, 1 + Number(length));
}

/** @param {string} ipv6 */
function groupsOf(ipv6) {
  // A URL has it in hex throughout, even if it ended in dotted decimal.
  const [head, tail = []] = new URL(`http://[${ipv6}]`).hostname.slice(1, -1).split("::")
    .map((half) => half.split(":").filter(Boolean).map((group) => parseInt(group, 16)));
  return [...head, ...Array(8 - head.length - tail.length).fill(0), ...tail];
}

export class Mutes {
  /** @type {Set<string>} Each is a prefix and a route, which is empty for all. */
  #places = new Set();
  /** @type {Set<number>} Of those prefixes. */
  #lengths = new Set();

  /** @param {Sanction[]} sanctions */
  constructor(sanctions) {
    for (const { ip, route } of sanctions.filter(({ kind }) => kind === "mute")) {
      const prefix = prefixOf(ip);
      this.#places.add(`${prefix} ${route ?? ""}`);
      this.#lengths.add(prefix.length);
    }
  }

  /** @param {Session} session */
  cover({ client, route, abilities }) {
    if (this.#places.size === 0 || !abilities.includes("mute")) return false;
    const address = prefixOf(ipOf(client));
    return [...this.#lengths].some((length) =>
      ["", route].some((where) => this.#places.has(`${address.slice(0, length)} ${where}`)));
  }
}
