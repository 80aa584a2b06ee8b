// The list of routes with their health.

import { byId, make, setText } from "./dom.js";
import { count, linkSummary } from "./format.js";
import { RouteDialog } from "./route_dialog.js";
import { RouteFilter, troubles } from "./route_filter.js";

/** @import { Route } from "./types.js" */

const HEALTH = {
  up: { word: "up", meaning: "The server answers." },
  down: { word: "down", meaning: "The server does not answer." },
  unknown: { word: "no data", meaning: "Nothing has been heard from the server yet." },
  waiting: { word: "waiting", meaning: "The route starts once the network is ready for it." },
};

/** @param {import("./types.js").Backend} backend */
function backendLine({ server, health, in_use: inUse, held_back: heldBack }) {
  const note = inUse ? ", in use" : heldBack ? ", held back" : "";
  return make("span", { class: "hint", title: server },
    make("span", { "data-health": health }, HEALTH[health].word + note), ` ${server}`);
}

export class RouteList {
  /** @type {Map<string, ReturnType<RouteList["makeItem"]>>} The empty name is for all routes. */
  #items = new Map();
  #filter = new RouteFilter();
  #choose;

  /**
   * @param {(name: string) => void} choose
   * @param {() => void} changed
   */
  constructor(choose, changed) {
    this.#choose = choose;
    this.dialog = new RouteDialog(changed);
  }

  /**
   * @param {Route[]} routes
   * @param {string} chosen
   * @param {number} askedAt
   * @param {Map<string, number>} headcounts
   */
  show(routes, chosen, askedAt, headcounts) {
    this.#items = new Map(["", ...routes.map(({ name }) => name)]
      .map((name) => [name, this.#items.get(name) ?? this.makeItem(name)]));

    for (const [name, item] of this.#items) {
      const route = routes.find((each) => each.name === name);
      item.button.setAttribute("aria-pressed", String(name === chosen));
      setText(item.sessions, count(headcounts.get(name) ?? 0));
      if (!route) {
        setText(item.trouble, troubles(routes));
        continue;
      }

      const { draining, link, backends, listing, state, waiting_for: lack } = route.status;
      const health = state === "waiting" ? state : route.status.health;
      item.lack.hidden = !lack;
      item.lack.title = lack ?? "";
      setText(item.lack, item.lack.title);
      item.dot.dataset.health = item.health.dataset.health = health;
      item.health.title = HEALTH[health].meaning;
      item.draining.hidden = !draining;
      item.flood.hidden = !route.status.flood.active;
      setText(item.health, HEALTH[health].word);
      item.ends.title = `${route.listen} → ${route.server ?? "any address"}`;
      setText(item.ends, item.ends.title.replace(/^(0\.0\.0\.0|\[::\]|127\.0\.0\.1):/, ":"));
      item.backends.hidden = backends.length < 2;
      item.backends.replaceChildren(...(item.backends.hidden ? [] : backends.map(backendLine)));
      item.listing.hidden = listing.state === "off";
      item.listing.title = listing.state === "listed" ? "Listed" : `Not listed: ${listing.reason}`;
      setText(item.listing, item.listing.title);
      item.link.title = linkSummary(link);
      item.link.hidden = !item.link.title;
      setText(item.link, item.link.title);
    }
    const rows = new Map([...this.#items].map(([name, { row }]) => [name, row]));
    this.#filter.show(routes, chosen, rows);
    byId("no-routes").hidden = routes.length > 0;
    this.dialog.show(routes, askedAt);
  }

  /**
   * @private
   * @param {string} name
   */
  makeItem(name) {
    const dot = make("i", { class: "dot" });
    const health = make("span");
    const draining = make("span", { class: "tag warn", hidden: "" }, "draining");
    const flood = make("span", { class: "tag warn flood", hidden: "",
      title: "Flooded with handshakes: joining players must prove their address" }, "flood");
    const sessions = make("span", { class: "count", title: "Players" });
    const ends = make("span", { class: "hint" });
    const backends = make("span", { class: "backends" });
    const lack = make("span", { class: "hint", hidden: "" });
    const listing = make("span", { class: "hint listing" });
    const link = make("span", { class: "hint spec" });
    const trouble = make("span", { class: "troubles" });
    const title = make("span", { class: "title" }, make("b", {}, name || "All routes"), sessions);
    const button = make("button", { type: "button", class: "choice" }, title);
    const row = make("li", { "data-route": name }, button);
    button.addEventListener("click", () => this.#choose(name));
    if (name) {
      const about = `Link and draining of ${name}`;
      const settings = make("button",
        { type: "button", class: "plain small settings", title: about, "aria-label": about });
      settings.addEventListener("click", () => this.dialog.open(name));
      title.prepend(dot);
      sessions.before(health, draining, flood);
      button.append(ends, lack, backends, listing, link);
      row.append(settings);
    } else {
      button.append(trouble);
    }
    return { row, button, dot, health, draining, flood, sessions, ends, lack, backends, listing,
      link, trouble };
  }
}
