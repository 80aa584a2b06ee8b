// The moderation history: past kicks, bans, mutes, moves and lifts, newest first.

import { messageOf, read } from "./api.js";
import { batched, byId, make, setChildren, setText } from "./dom.js";
import { count, dayAndClock, duration, visible } from "./format.js";
import { Latest } from "./latest.js";

/** @import { HistoryEntry } from "./types.js" */

const PAGE = 100;
const LISTED_MAX = 1000;
const TYPING_MS = 250;

/** @type {Record<string, string>} */
const TONES = { ban: "bad", kick: "bad", mute: "warn", move: "accent" };

/** @param {HistoryEntry} entry */
function termOf({ action, at, until, ip }) {
  if (!ip || (action !== "ban" && action !== "mute")) return "";
  if (!until) return "until lifted";
  return `for ${duration(Math.round((Date.parse(until) - Date.parse(at)) / 1000))}`;
}

/** @param {HistoryEntry} entry */
function makeRow(entry) {
  const { at, action, ip, names, route, destination, reason, by, instance } = entry;
  const about = [ip ?? `${count(entry.count)} imported`, termOf(entry), route && `on ${route}`,
    destination && `to ${destination}`];
  return make("li", {},
    make("time", {}, dayAndClock(Date.parse(at) / 1000)),
    make("span", { class: `tag ${TONES[action] ?? ""}` }, action),
    make("div", { class: "theirs" },
      make("p", {}, ...names.flatMap((name) => [make("bdi", {}, visible(name)), " · "]),
        about.filter(Boolean).join(" · ")),
      make("p", { class: "hint" }, ...(reason ? [make("q", {}, visible(reason)), " "] : []),
        visible(`by ${by}${instance && ` at ${instance}`}`))));
}

export class DeedList {
  #search = byId("deed-search", "input");
  #field = byId("deed-field", "select");
  /** @type {Map<string, HTMLElement>} */
  #rows = new Map();
  #limit = PAGE;
  #latest = new Latest();

  constructor() {
    const searchSoon = batched(TYPING_MS, () => {
      this.#limit = PAGE;
      byId("deeds-view").scrollTop = 0;
      this.load();
    });
    for (const field of [this.#search, this.#field]) field.addEventListener("input", searchSoon);
    byId("older-deeds").addEventListener("click", () => {
      this.#limit += PAGE;
      this.load();
    });
  }

  /** midlane does the searching, since it keeps far more than the page lists. */
  load() {
    const sought = this.#search.value.trim();
    const query = sought && `&${this.#field.value}=${encodeURIComponent(sought)}`;
    const whyNone = sought ? "No entry matches." : "Nobody has been dealt with yet.";
    return this.#latest.take(read(`v1/history?limit=${this.#limit + 1}${query}`),
      (entries) => this.#draw(entries, whyNone),
      (error) => this.#draw([], `No history to show: ${messageOf(error)}.`));
  }

  clear() {
    this.#latest.cancel();
    this.#draw([], "");
  }

  /**
   * @param {HistoryEntry[]} entries
   * @param {string} whyNone
   */
  #draw(entries, whyNone) {
    const more = entries.length > this.#limit;
    const full = more && this.#limit >= LISTED_MAX;
    this.#rows = new Map(entries.slice(0, this.#limit)
      .map((entry) => [entry.id, this.#rows.get(entry.id) ?? makeRow(entry)]));
    setChildren(byId("deeds"), [...this.#rows.values()]);
    byId("older-deeds").hidden = !more || full;
    setText(byId("deeds-hint"),
      full ? "Search to find older entries." : entries.length ? "" : whyNone);
  }
}
