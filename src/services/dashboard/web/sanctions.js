// The bans and mutes in force, newest first, each with a button to lift it.

import { messageOf, read, statusOf } from "./api.js";
import { batched, byId, make, setChildren, setText } from "./dom.js";
import { count, visible } from "./format.js";
import { Latest } from "./latest.js";
import { lift, reinstate, setClock, termOf } from "./terms.js";
import { toast } from "./toast.js";

/** @import { Sanction } from "./types.js" */

const LISTED_MAX = 50;
const SEARCHABLE_FROM = 6;
const RELOAD_MS = 300;

/** @param {Sanction} sanction */
const placeOf = ({ kind, ip, route }) => `${kind} ${ip} ${route ?? ""}`;

class Row {
  #names = make("b", { class: "theirs" });
  #term = make("p", { class: "hint" });
  #button;
  #sanction;
  /** The id of the sanction that is being lifted, or is no longer in force. */
  #spent = 0;

  /**
   * @param {Sanction} sanction
   * @param {() => void} changed
   */
  constructor(sanction, changed) {
    const { kind, ip } = sanction;
    const tag = make("span", { class: `tag ${kind === "ban" ? "bad" : "warn"}` }, kind);
    this.#sanction = sanction;
    this.#button = make("button",
      { type: "button", class: "small", "aria-label": `Lift the ${kind} on ${ip}` }, "Lift");
    this.#button.addEventListener("click", () => this.#lift(changed));
    this.element = make("li", {}, make("p", {}, tag, ` ${ip} `, this.#names), this.#term,
      this.#button);
  }

  /** @param {Sanction | undefined} sanction Undefined once it is no longer in force. */
  show(sanction) {
    this.element.classList.toggle("over", !sanction);
    if (sanction) {
      this.#sanction = sanction;
      setText(this.#names, visible(sanction.names.join(", ")));
      setText(this.#term, visible(termOf(sanction)));
      this.element.title = visible(`By ${sanction.by}`);
    }
    // A disabled button would lose the focus.
    this.#button.setAttribute("aria-disabled", String(!sanction || sanction.id === this.#spent));
  }

  /** @param {() => void} changed */
  async #lift(changed) {
    const sanction = this.#sanction;
    const what = `${sanction.kind} on ${sanction.ip}`;
    if (this.#button.getAttribute("aria-disabled") === "true") return;
    this.#spent = sanction.id;
    this.show(sanction);
    try {
      await lift(sanction);
      toast(`Lifted the ${what}.`, async () => {
        toast(`The ${what} ${await reinstate(sanction) ? "is back" : "has run out"}.`);
        this.#spent = 0;
        changed();
      });
    } catch (error) {
      this.#spent = 0;
      toast(statusOf(error) === 404 ? `The ${what} had already ended or been replaced.`
        : `Lifting the ${what}: ${messageOf(error)}`);
    }
    changed();
  }
}

export class SanctionList {
  /** @type {Sanction[] | null} */
  #sanctions = null;
  /** @type {Map<string, Row>} By placeOf(), so that a replacement keeps the row. */
  #rows = new Map();
  #list = byId("sanctions");
  #search = byId("sanction-search", "input");
  #latest = new Latest();
  #loaded;

  /** The list can be long, so it is read when it has changed and not with every poll. */
  reload = batched(RELOAD_MS, () => this.#latest.take(read("v1/sanctions"),
    (sanctions) => this.#show(sanctions.reverse()), () => this.#show(null)));

  /** @param {(sanctions: Sanction[]) => void} loaded */
  constructor(loaded) {
    this.#loaded = loaded;
    this.#search.addEventListener("input", () => {
      this.#rows.clear();
      this.#draw();
    });
  }

  clear() {
    this.#latest.cancel();
    this.#rows.clear();
    this.#show(null);
  }

  /** @param {Sanction[] | null} sanctions */
  #show(sanctions) {
    this.#sanctions = sanctions;
    this.#loaded(sanctions ?? []);
    this.#draw();
  }

  /** @param {number} now Unix seconds on midlane's clock, which the browser's may not match. */
  tick(now) {
    setClock(now);
    if (!this.#sanctions) this.reload();
    this.#draw();
  }

  #draw() {
    const all = this.#sanctions ?? [];
    const query = this.#search.value.trim().toLowerCase();
    const found = all.filter(({ ip, reason, names }) =>
      !query || `${ip} ${reason} ${names.join(" ")}`.toLowerCase().includes(query));
    // Under the pointer or the focus no row moves: what ends is struck out, and news comes last.
    const held = this.#list.matches(":hover, :focus-within");
    const rows = new Map(held ? this.#rows : []);
    const listed = new Map(found
      .filter((sanction, i) => i < LISTED_MAX || (held && rows.has(placeOf(sanction))))
      .map((sanction) => [placeOf(sanction), sanction]));

    for (const [place, sanction] of listed) {
      if (rows.size >= 2 * LISTED_MAX) break;
      rows.set(place, this.#rows.get(place) ?? new Row(sanction, this.reload));
    }
    if (this.#sanctions) for (const [place, row] of rows) row.show(listed.get(place));
    this.#rows = rows;
    setChildren(this.#list, [...rows.values()].map(({ element }) => element));
    setText(byId("sanction-count"), all.length ? `· ${count(all.length)}` : "");
    setText(byId("sanctions-hint"), this.#hint(found.length));
    if (!held && document.activeElement !== this.#search) {
      this.#search.hidden = all.length < SEARCHABLE_FROM && !query;
    }
  }

  /** @param {number} found */
  #hint(found) {
    if (!this.#sanctions) return "Not read yet.";
    if (this.#sanctions.length === 0) return "None in force.";
    if (found === 0) return "None matches.";
    return found > LISTED_MAX ? `${count(found - LISTED_MAX)} more: search to find them.` : "";
  }
}
