// The latest events as short sentences, newest first.

import { batched, byId, make, setChildren } from "./dom.js";
import { clock, count, visible } from "./format.js";

/** @import { Event } from "./types.js" */

const LISTED_MAX = 100;
const DRAW_MS = 250;

/** @type {Record<string, (event: Event, who: string) => [string, string]>} Subject and rest. */
const SENTENCES = {
  session_opened: ({ client, route }) => [`${client}`, `joined ${route}`],
  session_named: ({ name }, who) => [who, `is called ${name}`],
  session_closed: ({ reason }, who) => [who, reason ? `left: ${reason}` : "left"],
  redirect: ({ destination }, who) => [who, `was sent to ${destination}`],
  sanction_made: ({ sanction }) =>
    [`${sanction?.ip}`, sanction?.kind === "ban" ? "was banned" : "was muted"],
  sanction_lifted: ({ sanction }) => [`${sanction?.ip}`, `had its ${sanction?.kind} lifted`],
  sanction_expired: ({ sanction }) => [`${sanction?.ip}`, `has served its ${sanction?.kind}`],
  route_started: ({ route }) => [`${route}`, "started"],
  route_changed: ({ route }) => [`${route}`, "changed"],
  route_stopped: ({ route }) => [`${route}`, "stopped"],
  server_up: ({ route }) => [`${route}`, "is up"],
  server_down: ({ route }) => [`${route}`, "is down"],
  backend: ({ route, server, health }) => [`${server}`, `of ${route} is ${health}`],
  skipped: (event) => [count(event.count ?? 0), "events were skipped"],
};

export class Activity {
  /** @type {{event: Event, words: [string, string], row?: HTMLElement}[]} */
  #entries = [];
  #drawSoon = batched(DRAW_MS, () => {
    setChildren(byId("activity"), this.#entries.map((entry) => {
      const [subject, rest] = entry.words.map(visible);
      entry.row ??= make("li", {}, make("time", {}, clock(entry.event.time)),
        make("span", {}, make("b", {}, make("bdi", {}, subject)), ` ${rest}`));
      return entry.row;
    }));
    byId("no-activity").hidden = this.#entries.length > 0;
  });

  clear() {
    this.#entries = [];
    this.#drawSoon();
  }

  /**
   * @param {Event} event
   * @param {string | null | undefined} name Of the player whom it is about.
   */
  add(event, name) {
    const words = SENTENCES[event.event]?.(event, name ?? event.client ?? "");
    if (!words) return;
    // A first name completes the line about the arrival, and needs none of its own.
    const arrival = event.event === "session_named" && this.#entries.find((entry) =>
      entry.event.event === "session_opened" && entry.event.client === event.client &&
      entry.words[0] === event.client);
    if (arrival) {
      arrival.words[0] = `${event.name}`;
      arrival.row = undefined;
    } else if (this.#entries.unshift({ event, words }) > LISTED_MAX) {
      this.#entries.pop();
    }
    this.#drawSoon();
  }
}
