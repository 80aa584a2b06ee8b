// The table of players. Only the rows in view exist, so its cost does not grow with their number.

import { byId, make, setChildren, setText } from "./dom.js";
import { count } from "./format.js";
import { Mutes } from "./mutes.js";
import { COLUMNS, matching, sorted } from "./roster.js";

/** @import { Column, Player } from "./roster.js" */
/** @import { Route, Sanction } from "./types.js" */

const ROW_PX = 32;
const SPARE_ROWS = 8;

export class PlayerTable {
  #grid = byId("table");
  #head = byId("table-head");
  #body = byId("table-body");
  #search = byId("search", "input");
  #passing = byId("passing", "input");
  /** @type {Player[]} */
  #players = [];
  /** @type {Player[]} Those who match, in order. */
  #listed = [];
  /** @type {Route[]} */
  #routes = [];
  #route = "";
  #mutes = new Mutes([]);
  /** @type {Map<number, HTMLElement>} By session, so that a click lands on who was pressed. */
  #rows = new Map();
  #column = COLUMNS[0];
  /** @type {1 | -1} */
  #sign = 1;
  /** @type {number | null} The session that the keyboard is on. */
  #cursor = null;
  /** @type {number | null} */
  #chosen = null;
  #choose;

  /**
   * @param {(id: number) => void} choose
   * @param {() => void} widen Asks for the players of all routes.
   */
  constructor(choose, widen) {
    this.#choose = choose;
    byId("search-everywhere").addEventListener("click", () => {
      widen();
      this.#grid.focus();
    });
    for (const column of COLUMNS) {
      const button = make("button", { type: "button" }, column.title);
      button.addEventListener("click", () => this.#sortBy(column));
      this.#head.append(make("div", { role: "columnheader", "data-column": column.key }, button));
    }
    for (const field of [this.#search, this.#passing]) {
      field.addEventListener("input", () => this.#listFromTop());
    }
    this.#search.addEventListener("keydown", (event) => this.#onSearchKey(event));
    this.#grid.addEventListener("keydown", (event) => this.#onGridKey(event));
    this.#grid.addEventListener("scroll", () => this.#draw());
    this.#grid.addEventListener("focus", () => {
      if (this.#cursorIndex() >= 0) return;
      this.#cursor = this.#listed[Math.ceil(this.#grid.scrollTop / ROW_PX)]?.session.id ?? null;
      this.#draw();
    });
    new ResizeObserver(() => this.#draw()).observe(this.#grid);
  }

  /**
   * @param {Player[]} players Of all routes.
   * @param {Route[]} routes
   * @param {string} route The one to list; empty for all.
   */
  show(players, routes, route) {
    if (route !== this.#route) this.#grid.scrollTop = 0;
    this.#players = players;
    this.#routes = routes.filter(({ name }) => !route || name === route);
    this.#route = route;
    this.#list();
  }

  /** @param {number | null} id */
  mark(id) {
    this.#chosen = id;
    this.#cursor = id ?? this.#cursor;
    this.#draw();
  }

  /** @param {Sanction[]} sanctions All that are in force. */
  markMuted(sanctions) {
    this.#mutes = new Mutes(sanctions);
    this.#draw();
  }

  focus() {
    this.#grid.focus();
    this.#moveCursor(this.#cursorIndex());
  }

  focusSearch() {
    this.#search.focus();
    this.#search.select();
  }

  /** @param {Column} column */
  #sortBy(column) {
    const largestFirst = column.number && column !== COLUMNS[0];
    const descending = column === this.#column ? this.#sign === 1 : largestFirst;
    this.#column = column;
    this.#sign = descending ? -1 : 1;
    this.#listFromTop();
  }

  /** @param {KeyboardEvent} event */
  #onSearchKey(event) {
    if (event.isComposing || this.#listed.length === 0) return;
    if (event.key === "Enter") {
      this.#choose(this.#listed[0].session.id);
    } else if (event.key === "ArrowDown") {
      event.preventDefault();
      this.#grid.focus();
      this.#moveCursor(0);
    }
  }

  /** @param {KeyboardEvent} event */
  #onGridKey(event) {
    if (event.target !== this.#grid) return;
    const index = this.#cursorIndex();
    const page = Math.floor(this.#grid.clientHeight / ROW_PX) - 1;
    /** @type {Record<string, number>} */
    const steps = {
      ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity,
    };
    if (event.key in steps) this.#moveCursor(index + steps[event.key]);
    else if (["Enter", " "].includes(event.key) && index >= 0) this.#choose(Number(this.#cursor));
    else return;
    event.preventDefault();
  }

  #cursorIndex() {
    return this.#listed.findIndex(({ session }) => session.id === this.#cursor);
  }

  /** @param {number} wanted */
  #moveCursor(wanted) {
    const index = Math.max(0, Math.min(wanted, this.#listed.length - 1));
    const top = index * ROW_PX;
    const room = this.#grid.clientHeight - this.#head.offsetHeight - ROW_PX;
    this.#cursor = this.#listed[index]?.session.id ?? null;
    this.#grid.scrollTop = Math.min(top, Math.max(this.#grid.scrollTop, top - room));
    this.#draw();
  }

  #listFromTop() {
    this.#grid.scrollTop = 0;
    this.#list();
  }

  #list() {
    const query = this.#search.value.trim();
    /** @param {Player} player */
    const isHere = ({ session }) => !this.#route || session.route === this.#route;
    const passing = this.#players.filter((each) => each.session.passing && isHere(each)).length;
    const everywhere =
      this.#players.filter(({ session }) => this.#passing.checked || !session.passing);
    const pool = everywhere.filter(isHere);
    const found = matching(everywhere, query);
    this.#listed = sorted(found.filter(isHere), this.#column, this.#sign);

    const shown = this.#listed.length;
    setText(byId("player-count"),
      shown === pool.length ? count(shown) : `${count(shown)} of ${count(pool.length)}`);
    setText(byId("passing-count"), `${count(passing)} passing`);
    byId("passing-label").hidden = passing === 0 && !this.#passing.checked;
    COLUMNS.forEach((column, i) => {
      const order = this.#sign === 1 ? "ascending" : "descending";
      this.#head.children[i].ariaSort = column === this.#column ? order : null;
    });
    this.#grid.ariaRowCount = String(shown + 1);
    this.#body.style.height = `${shown * ROW_PX}px`;

    const empty = byId("no-players");
    empty.hidden = shown > 0;
    this.#whyEmpty(query).forEach((text, i) => setText(empty.children[i], shown ? "" : text));
    const elsewhere = query ? found.length - shown : 0;
    byId("search-everywhere").hidden = elsewhere === 0;
    setText(byId("search-everywhere"), `Show ${count(elsewhere)} on other routes`);
    this.#draw();
  }

  /** @param {string} query */
  #whyEmpty(query) {
    const [first, second] = this.#routes;
    if (!first) return ["No routes", "midlane is running, but it relays nothing yet."];
    if (query) {
      return ["No player matches", `Nobody${this.#route && ` on ${this.#route}`} has “${query}”.`];
    }
    const where = second ? "one of the routes" : first.listen;
    return ["Nobody is connected", `Players appear here as soon as they connect to ${where}.`];
  }

  /** @param {number} id */
  #makeRow(id) {
    const row = make("div", { role: "row", id: `session-${id}` },
      ...COLUMNS.map(({ key }) => make("div", { role: "gridcell", "data-column": key })));
    row.addEventListener("click", () => this.#choose(id));
    row.addEventListener("pointerover", ({ target: cell }) => {
      if (!(cell instanceof HTMLElement)) return;
      cell.title = cell.scrollWidth > cell.clientWidth ? cell.innerText : "";
    });
    return row;
  }

  #draw() {
    const first = Math.max(0, Math.floor(this.#grid.scrollTop / ROW_PX) - SPARE_ROWS);
    const room = Math.ceil(this.#grid.clientHeight / ROW_PX) + 2 * SPARE_ROWS;

    this.#rows = new Map(this.#listed.slice(first, first + room).map((player, offset) => {
      const { id, name, link } = player.session;
      const row = this.#rows.get(id) ?? this.#makeRow(id);
      row.style.top = `${(first + offset) * ROW_PX}px`;
      row.ariaRowIndex = String(first + offset + 2);
      row.ariaSelected = String(id === this.#chosen);
      row.classList.toggle("cursor", id === this.#cursor);
      row.classList.toggle("unnamed", name === null);
      row.classList.toggle("muted", this.#mutes.cover(player.session));
      row.classList.toggle("own", link.own);
      row.classList.toggle("dropping", player.dropping);
      COLUMNS.forEach((column, i) => setText(row.children[i], column.text(player)));
      return [id, row];
    }));
    setChildren(this.#body, [...this.#rows.values()]);

    const active = this.#cursor === null ? undefined : this.#rows.get(this.#cursor);
    if (active) this.#grid.setAttribute("aria-activedescendant", active.id);
    else this.#grid.removeAttribute("aria-activedescendant");
  }
}
