// Polls midlane and hands what it says to the parts of the page.

import { Activity } from "./activity.js";
import { messageOf, read, statusOf } from "./api.js";
import { Charts } from "./charts.js";
import { Connection } from "./connection.js";
import { byId, setText, toast } from "./dom.js";
import { History } from "./history.js";
import { PlayerPanel } from "./player.js";
import { Roster } from "./roster.js";
import { RouteList } from "./routes.js";
import { SanctionList } from "./sanctions.js";
import { EventStream } from "./stream.js";
import { PlayerTable } from "./table.js";
import { currentToken, keepToken } from "./token.js";

/** @import { Event, Preset, Route, Session, Stats } from "./types.js" */

const POLL_MS = 1000;
// A longer list is read less often, so that watching costs midlane about the same.
const SESSIONS_PER_POLL = 2000;

export class Console {
  #connection = new Connection();
  #charts = new Charts();
  #roster = new Roster();
  #activity = new Activity();
  #sanctions = new SanctionList();
  #table = new PlayerTable((id) => this.#choosePlayer(id));
  #panel = new PlayerPanel(this.#roster, () => this.#changed());
  #routeList = new RouteList((name) => this.#chooseRoute(name), () => this.#changed());
  #stream = new EventStream({
    event: (event) => this.#hear(event),
    opened: () => {
      this.#panel.messages.setProblem("");
      this.#sanctions.reload();
    },
    broke: (problem) => this.#panel.messages.setProblem(`No messages arrive: ${problem}.`),
  });
  /** @type {Map<string, History>} By route; the empty name is for all. */
  #histories = new Map();
  /** @type {Route[]} */
  #routes = [];
  #route = "";
  /** @type {{stats: Stats, askedAt: number} | null} */
  #last = null;
  #timer = 0;
  /** Counts the polls, so that one that was overtaken knows to keep quiet. */
  #turn = 0;
  #pollsToSkip = 0;

  constructor() {
    byId("player-close").addEventListener("click", () => this.#closePlayer());
    document.addEventListener("keydown", (event) => this.#onKey(event));
    document.addEventListener("visibilitychange", () => {
      if (!document.hidden && this.#connection.state === "live") this.#poll();
    });
  }

  /** Starts afresh with the token that the tab has now. */
  connect() {
    this.#forget();
    if (!currentToken()) {
      this.#connection.locked("no-token");
      return;
    }
    this.#connection.connecting();
    this.#poll();
  }

  #forget() {
    clearTimeout(this.#timer);
    this.#turn++;
    this.#pollsToSkip = 0;
    this.#last = null;
    this.#stream.stop();
    this.#histories.clear();
    this.#roster.update([], 0);
    this.#panel.choose(null);
    this.#table.mark(null);
    for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  }

  #changed() {
    this.#pollsToSkip = 0;
    this.#sanctions.reload();
    if (currentToken()) this.#poll();
  }

  async #poll() {
    const turn = ++this.#turn;
    const askedAt = performance.now();
    clearTimeout(this.#timer);
    try {
      const answers = await this.#ask();
      if (turn !== this.#turn) return;
      if (this.#hasRestarted(answers[0])) {
        // Session ids start over, so the chosen one would now be somebody else.
        toast("midlane has restarted.");
        this.connect();
        return;
      }
      this.#accept(askedAt, ...answers);
    } catch (error) {
      if (turn !== this.#turn) return;
      if (statusOf(error) === 401) {
        keepToken("");
        this.#forget();
        this.#connection.locked("wrong-token");
        return;
      }
      this.#connection.disconnected(messageOf(error));
      this.#stream.stop();
      this.#panel.setLive(false);
      this.#drawCharts((performance.now() - (this.#last?.askedAt ?? 0)) / 1000);
    }
    const wait = Math.max(POLL_MS / 4, askedAt + POLL_MS - performance.now());
    this.#timer = setTimeout(() => this.#poll(), wait);
  }

  /** @returns {Promise<[Stats, Stats | null, Route[], Session[] | null, Preset[] | null]>} */
  #ask() {
    const live = this.#connection.state === "live";
    const wantsSessions = !live || (!document.hidden && this.#pollsToSkip-- <= 0);
    const route = encodeURIComponent(this.#route);
    return Promise.all([
      read("v1/stats"),
      // The route may have just been removed, which the list of routes then shows.
      route ? read(`v1/stats?route=${route}`).catch(() => null) : null,
      read("v1/routes"),
      wantsSessions ? read("v1/sessions") : null,
      this.#last ? null : read("v1/presets"),
    ]);
  }

  /** @param {Stats} stats */
  #hasRestarted(stats) {
    if (!this.#last) return false;
    const before = this.#last.stats;
    const ran = stats.uptime_s - before.uptime_s;
    // After a long silence, the new process may be older than the last one was.
    return ran < 0 || stats.time - before.time - ran > Math.max(before.uptime_s, 0.25);
  }

  /**
   * @param {number} askedAt
   * @param {Stats} stats
   * @param {Stats | null} routeStats
   * @param {Route[]} routes
   * @param {Session[] | null} sessions
   * @param {Preset[] | null} presets
   */
  #accept(askedAt, stats, routeStats, routes, sessions, presets) {
    if (this.#connection.state !== "live") this.#stream.start(this.#panel.session?.id ?? null);
    this.#connection.live(stats.uptime_s);
    this.#last = { stats, askedAt };
    this.#routes = routes;
    for (const name of [this.#route, ...this.#histories.keys()]) {
      if (!name || routes.some((route) => route.name === name)) continue;
      this.#histories.delete(name);
      if (name === this.#route) this.#route = "";
    }
    this.#history("").add(stats);
    if (routeStats && this.#route) this.#history(this.#route).add(routeStats);
    if (sessions) {
      this.#roster.update(sessions, askedAt);
      this.#pollsToSkip = Math.ceil(sessions.length / SESSIONS_PER_POLL) - 1;
    }
    if (presets) {
      this.#panel.editor.setPresets(presets);
      this.#routeList.editor.setPresets(presets);
    }
    this.#panel.setLive(true);
    this.#panel.update(routes);
    this.#sanctions.tick(stats.time);
    this.#draw();
  }

  /** @param {string} route */
  #history(route) {
    const history = this.#histories.get(route) ?? new History();
    this.#histories.set(route, history);
    return history;
  }

  #draw() {
    const route = this.#route;
    setText(byId("scope"), route || "All routes");
    this.#routeList.show(this.#routes, route, this.#last?.askedAt ?? 0);
    this.#table.show(this.#roster.on(route),
      this.#routes.filter(({ name }) => !route || name === route));
    this.#drawCharts(0);
  }

  /** @param {number} silence Seconds since the last answer. */
  #drawCharts(silence) {
    if (!this.#last) return;
    this.#charts.show(this.#history(this.#route).samples, this.#last.stats.uptime_s + silence);
  }

  /** @param {Event} event */
  #hear(event) {
    this.#panel.hear(event);
    if (event.event === "message") return;
    if (event.sanction || event.event === "skipped") this.#sanctions.reload();
    this.#activity.add(event, this.#roster.players.get(event.session ?? 0)?.session.name);
  }

  /** @param {string} name */
  #chooseRoute(name) {
    this.#route = name;
    this.#draw();
    this.#poll();
  }

  /** @param {number | null} id */
  #choosePlayer(id) {
    if (id !== (this.#panel.session?.id ?? null)) {
      this.#panel.choose(this.#roster.players.get(id ?? 0)?.session ?? null);
      this.#table.mark(id);
      if (this.#connection.state === "live") this.#stream.start(id);
    }
    this.#panel.focus();
  }

  #closePlayer() {
    this.#choosePlayer(null);
    this.#table.focus();
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const { key, target } = event;
    const typing = target instanceof HTMLInputElement &&
      !["range", "radio", "checkbox"].includes(target.type);
    if (event.ctrlKey || event.metaKey || document.querySelector("dialog[open]")) return;
    if (key === "/" && !typing) {
      event.preventDefault();
      if (!byId("search").offsetParent) this.#closePlayer();
      this.#table.focusSearch();
    } else if (key === "Escape" && this.#panel.session && target !== byId("search")) {
      this.#closePlayer();
    }
  }
}
