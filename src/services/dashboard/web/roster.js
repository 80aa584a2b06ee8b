// The sessions as the table lists them: their rates, the columns, searching and sorting.

import { amount, count, duration, linkSummary, playerName } from "./format.js";

/** @import { Link, Session } from "./types.js" */

const SHORTEST_STEP_S = 0.5;

/**
 * @typedef {object} Player
 * @property {Session} session
 * @property {Session} measured The reading that the next rates are taken against.
 * @property {number | null} up Packets a second; null until there are two readings.
 * @property {number | null} down
 * @property {boolean} dropping
 * @property {string} [words] What a search looks through, made when first needed.
 */

/**
 * @typedef {object} Column
 * @property {string} key
 * @property {string} title
 * @property {(player: Player) => string} text
 * @property {(player: Player) => number} [number] To sort by, in place of the text.
 */

/** @param {Session} session */
const dropsOf = ({ drops }) => drops.up + drops.down;

/** @param {Link} link */
const linkText = (link) => linkSummary(link) || "clean";

/** @type {Column[]} */
export const COLUMNS = [
  { key: "id", title: "ID", text: (p) => `${p.session.id}`, number: (p) => p.session.id },
  { key: "name", title: "Name", text: (p) => playerName(p.session) },
  { key: "route", title: "Route", text: (p) => p.session.route },
  { key: "client", title: "Address", text: (p) => p.session.client },
  { key: "protocol", title: "Protocol", text: (p) => p.session.protocol },
  { key: "age", title: "Age", text: (p) => duration(p.session.age_s),
    number: (p) => p.session.age_s },
  { key: "up", title: "↑ pkt/s", text: (p) => amount(p.up), number: (p) => p.up ?? -1 },
  { key: "down", title: "↓ pkt/s", text: (p) => amount(p.down), number: (p) => p.down ?? -1 },
  { key: "drops", title: "Drops", text: (p) => count(dropsOf(p.session)),
    number: (p) => dropsOf(p.session) },
  { key: "link", title: "Link", text: (p) => linkText(p.session.link) },
];

const collator = new Intl.Collator("en", { numeric: true });

/**
 * Without case and accents, so that "jose" finds "José".
 * @param {string} text
 */
export function folded(text) {
  return text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
}

/** @param {Player} player */
function wordsOf(player) {
  const { id, route, client, source, protocol, link } = player.session;
  player.words ??= folded([playerName(player.session), `#${id}`, route, client, source, protocol,
    linkText(link)].join(" "));
  return player.words;
}

/**
 * @param {Session} session
 * @param {Player | undefined} earlier
 * @returns {Player}
 */
function playerOf(session, earlier) {
  if (!earlier) return { session, measured: session, up: null, down: null, dropping: false };
  const { measured } = earlier;
  const seconds = session.age_s - measured.age_s;
  if (seconds < SHORTEST_STEP_S) return { ...earlier, session, words: undefined };
  return {
    session,
    measured: session,
    up: (session.counts.up.received - measured.counts.up.received) / seconds,
    down: (session.counts.down.received - measured.counts.down.received) / seconds,
    dropping: dropsOf(session) > dropsOf(measured),
  };
}

export class Roster {
  /** @type {Map<number, Player>} */
  players = new Map();
  /** When the sessions were asked for, by performance.now(). */
  askedAt = 0;

  /**
   * @param {Session[]} sessions
   * @param {number} askedAt
   */
  update(sessions, askedAt) {
    this.players = new Map(sessions.map((session) =>
      [session.id, playerOf(session, this.players.get(session.id))]));
    this.askedAt = askedAt;
  }

  all() {
    return [...this.players.values()];
  }

  /** How many players each route has, without those passing. The empty name is for all. */
  headcounts() {
    /** @type {Map<string, number>} */
    const counts = new Map();
    for (const { session } of this.players.values()) {
      if (session.passing) continue;
      for (const name of ["", session.route]) counts.set(name, (counts.get(name) ?? 0) + 1);
    }
    return counts;
  }
}

/**
 * Those whose text has every word.
 * @template Item
 * @param {Item[]} items
 * @param {string} query
 * @param {(item: Item) => string} textOf Already folded().
 */
export function withWords(items, query, textOf) {
  const words = folded(query).split(/\s+/).filter(Boolean);
  return items.filter((item) => words.every((word) => textOf(item).includes(word)));
}

/**
 * @param {Player[]} players
 * @param {string} query
 */
export function matching(players, query) {
  return withWords(players, query, wordsOf);
}

/**
 * Equals stay in order of arrival.
 * @param {Player[]} players
 * @param {Column} column
 * @param {1 | -1} sign
 */
export function sorted(players, { text, number }, sign) {
  if (number) return [...players].sort((a, b) => sign * (number(a) - number(b)));
  return players.map((player) => ({ player, key: text(player) }))
    .sort((a, b) => sign * collator.compare(a.key, b.key))
    .map(({ player }) => player);
}
