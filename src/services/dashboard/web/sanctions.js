// The bans and mutes in force, newest first, each with a button to lift it.

import { change, messageOf, read } from "./api.js";
import { batched, byId, make, setChildren, setText, toast } from "./dom.js";
import { count, duration, visible } from "./format.js";

/** @import { Sanction } from "./types.js" */

const LISTED_MAX = 50;
const SEARCHABLE_FROM = 6;
const RELOAD_MS = 300;

export class SanctionList {
  /** @type {Sanction[] | null} */
  #sanctions = null;
  /** @type {Map<number, HTMLElement>} */
  #rows = new Map();
  #search = byId("sanction-search", "input");
  #now = 0;
  #loads = 0;

  /** The list can be long, so it is read when it has changed and not with every poll. */
  reload = batched(RELOAD_MS, async () => {
    const load = ++this.#loads;
    /** @type {Sanction[] | null} */
    const sanctions = await read("v1/sanctions").catch(() => null);
    if (load !== this.#loads) return;
    this.#sanctions = sanctions && sanctions.reverse();
    this.#rows.clear();
    this.#draw();
  });

  constructor() {
    this.#search.addEventListener("input", () => this.#draw());
  }

  /** @param {number} now Unix seconds on midlane's clock, which the browser's may not match. */
  tick(now) {
    this.#now = now;
    if (!this.#sanctions) this.reload();
    this.#draw();
  }

  /** @param {Sanction} sanction */
  #makeRow({ id, kind, ip }) {
    const lift = make("button",
      { type: "button", class: "small", "aria-label": `Lift the ${kind} on ${ip}` }, "Lift");
    lift.addEventListener("click", async () => {
      await change("DELETE", `v1/sanctions/${id}`).then(
        () => toast(`Lifted the ${kind} on ${ip}.`),
        (error) => toast(`The ${kind} was not lifted: ${messageOf(error)}`));
      this.reload();
    });
    const tag = make("span", { class: `tag ${kind === "ban" ? "bad" : "warn"}` }, kind);
    return make("li", {},
      make("p", { title: ip }, tag, ` ${ip}`), make("p", { class: "hint" }), lift);
  }

  #draw() {
    const all = this.#sanctions ?? [];
    const query = this.#search.value.trim().toLowerCase();
    const found = query
      ? all.filter(({ ip, reason }) => `${ip} ${reason}`.toLowerCase().includes(query))
      : all;

    this.#rows = new Map(found.slice(0, LISTED_MAX).map((sanction) => {
      const { id, until, route, reason, by } = sanction;
      const row = this.#rows.get(id) ?? this.#makeRow(sanction);
      const left =
        until ? `${duration(Date.parse(until) / 1000 - this.#now)} left` : "until lifted";
      const about = visible([left, route && `on ${route}`, reason].filter(Boolean).join(" · "));
      setText(row.children[1], about);
      row.title = visible(`${reason || "No reason given"} (by ${by})`);
      return [id, row];
    }));
    setChildren(byId("sanctions"), [...this.#rows.values()]);
    setText(byId("sanction-count"), all.length ? `· ${count(all.length)}` : "");
    setText(byId("sanctions-hint"), this.#hint(found.length));
    this.#search.hidden = all.length < SEARCHABLE_FROM && !query;
  }

  /** @param {number} found */
  #hint(found) {
    if (!this.#sanctions) return "Not read yet.";
    if (this.#sanctions.length === 0) return "None in force.";
    if (found === 0) return "None matches.";
    return found > LISTED_MAX ? `${count(found - LISTED_MAX)} more: search to find them.` : "";
  }
}
