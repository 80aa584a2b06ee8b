// Switches the large card between the players, the moderation history and the rules.

import { DeedList } from "./deeds.js";
import { byId, onChoice } from "./dom.js";
import { RuleList } from "./rules.js";

// A search of the history reads all of it, so it is not done with every poll.
const RELOAD_MS = 3000;

export class Views {
  /** @type {Map<string, DeedList | RuleList>} */
  #lists = new Map(Object.entries({ history: new DeedList(), rules: new RuleList() }));
  #view = "";
  #loadedAt = -Infinity;

  /** @param {(view: string) => void} choose */
  constructor(choose) {
    onChoice(byId("views"), choose);
  }

  /** @param {string} view As in a Place. */
  show(view) {
    if (view !== this.#view) this.expire();
    this.#view = view;
    for (const radio of byId("views").querySelectorAll("input")) {
      radio.checked = radio.value === view;
    }
    for (const part of document.querySelectorAll("[data-view]")) {
      part.classList.toggle("elsewhere", part.getAttribute("data-view") !== view);
    }
    if (document.hidden || performance.now() - this.#loadedAt < RELOAD_MS) return;
    this.#loadedAt = performance.now();
    this.#lists.get(view)?.load();
  }

  /** Has the next show() read the list again. */
  expire() {
    this.#loadedAt = -Infinity;
  }

  clear() {
    this.expire();
    for (const list of this.#lists.values()) list.clear();
  }
}
