// Finding one route among many: the search above their list, and the sum of their troubles.

import { byId, setChildren, setText } from "./dom.js";
import { count } from "./format.js";
import { folded, withWords } from "./roster.js";

/** @import { Route } from "./types.js" */

const SEARCHABLE_FROM = 6;

/** @type {Record<string, (status: Route["status"]) => boolean>} */
const TROUBLES = {
  down: ({ health }) => health === "down",
  waiting: ({ state }) => state === "waiting",
  flooded: ({ flood }) => flood.active,
  "on backup": ({ backends }) => backends.slice(1).some((backend) => backend.in_use),
  unlisted: ({ listing }) => !["off", "listed"].includes(listing.state),
  draining: ({ draining }) => draining,
};

/**
 * Such as "2 down · 1 flooded", for the routes that are scrolled out of view.
 * @param {Route[]} routes
 */
export function troubles(routes) {
  if (routes.length < SEARCHABLE_FROM) return "";
  return Object.entries(TROUBLES).flatMap(([word, has]) => {
    const troubled = routes.filter(({ status }) => has(status)).length;
    return troubled ? [`${count(troubled)} ${word}`] : [];
  }).join(" · ");
}

/** @param {Route} route */
function wordsOf({ name, listen, server, status }) {
  const states = Object.keys(TROUBLES).filter((word) => TROUBLES[word](status));
  return folded([name, listen, server, ...states].join(" "));
}

export class RouteFilter {
  #search = byId("route-search", "input");
  #list = byId("routes");
  /** @type {Route[]} */
  #routes = [];
  /** @type {Map<string, HTMLElement>} */
  #rows = new Map();
  #chosen = "";

  constructor() {
    this.#search.addEventListener("input", () => {
      this.#draw();
      this.#list.scrollTo(0, 0);
    });
  }

  /**
   * @param {Route[]} routes
   * @param {string} chosen
   * @param {Map<string, HTMLElement>} rows By name; the empty one is for all routes.
   */
  show(routes, chosen, rows) {
    this.#routes = routes;
    this.#rows = rows;
    this.#draw();
    if (chosen !== this.#chosen) rows.get(chosen)?.scrollIntoView({ block: "nearest" });
    this.#chosen = chosen;
  }

  #draw() {
    const all = this.#routes.length;
    const found = withWords(this.#routes, this.#search.value, wordsOf);
    const names = all ? ["", ...found.map(({ name }) => name)] : [];
    setChildren(this.#list, names.flatMap((name) => this.#rows.get(name) ?? []));
    this.#search.hidden = all < SEARCHABLE_FROM && !this.#search.value;
    const share = found.length < all ? `${count(found.length)} of ${count(all)}` : count(all);
    setText(byId("routes-title"), this.#search.hidden ? "Routes" : `Routes · ${share}`);
  }
}
