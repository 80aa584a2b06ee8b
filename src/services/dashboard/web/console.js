// Polls midlane and hands what it says to the parts of the page.

import { Activity } from "./activity.js";
import { messageOf, read, statusOf } from "./api.js";
import { Charts } from "./charts.js";
import { Connection } from "./connection.js";
import { byId, setText } from "./dom.js";
import { visible } from "./format.js";
import { History } from "./history.js";
import { HOME, placeInAddress, playerKey, putInAddress } from "./place.js";
import { PlayerPanel } from "./player.js";
import { Roster } from "./roster.js";
import { RouteList } from "./routes.js";
import { SanctionList } from "./sanctions.js";
import { EventStream } from "./stream.js";
import { PlayerTable } from "./table.js";
import { toast, withdrawUndo } from "./toast.js";
import { currentToken, keepToken } from "./token.js";
import { Views } from "./views.js";

/** @import { Place } from "./place.js" */
/** @import { Event, Preset, Route, Session, Stats } from "./types.js" */

const POLL_MS = 1000;
// A longer list is read less often, so that watching costs midlane about the same.
const SESSIONS_PER_POLL = 2000;

function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

export class Console {
  #connection = new Connection();
  #charts = new Charts();
  #roster = new Roster();
  #activity = new Activity();
  #sanctions = new SanctionList((sanctions) => this.#table.markMuted(sanctions));
  #table = new PlayerTable((id) => this.#choosePlayer(id), () => this.#go({ route: "" }));
  #views = new Views((view) => this.#go({ view }));
  #panel = new PlayerPanel(this.#roster, () => this.#changed());
  #routeList = new RouteList((route) => this.#go({ route }), () => this.#changed());
  #stream = new EventStream({
    event: (event) => this.#hear(event),
    opened: () => {
      this.#panel.messages.setProblem("");
      this.#panel.messages.markGap();
      this.#sanctions.reload();
    },
    broke: (problem) => this.#panel.messages.setProblem(`No messages arrive: ${problem}.`),
  });
  /** @type {Map<string, History>} By route; the empty name is for all. */
  #histories = new Map();
  /** @type {Route[]} */
  #routes = [];
  #place = HOME;
  /** @type {{stats: Stats, askedAt: number} | null} */
  #last = null;
  #timer = 0;
  /** Counts the polls, so that one that was overtaken knows to keep quiet. */
  #turn = 0;
  #pollsToSkip = 0;

  constructor() {
    byId("player-close").addEventListener("click", () => this.#go({ player: "" }));
    document.addEventListener("keydown", (event) => this.#onKey(event));
    document.addEventListener("visibilitychange", () => {
      if (!document.hidden && this.#connection.state === "live") this.#poll();
    });
  }

  /** Starts afresh with the token that the tab has now. */
  connect() {
    this.#forget();
    this.#place = placeInAddress();
    if (!currentToken()) {
      this.#lock("no-token");
      return;
    }
    this.#connection.connecting();
    this.#poll();
  }

  /** Asks nothing of midlane, which may be down. */
  signOut() {
    keepToken("");
    putInAddress(HOME, "replaceState");
    this.connect();
    // It also takes the place of an offer to undo.
    toast("Signed out.");
  }

  /** For Back, Forward and an address that was typed. */
  followAddress() {
    closeDialogs();
    this.#enter(placeInAddress());
  }

  #forget() {
    clearTimeout(this.#timer);
    this.#turn++;
    this.#pollsToSkip = 0;
    this.#last = null;
    withdrawUndo();
    this.#stream.stop();
    this.#histories.clear();
    this.#roster.update([], 0);
    this.#panel.choose(null);
    this.#panel.messages.forget();
    this.#table.mark(null);
    this.#table.show([], [], "");
    this.#views.clear();
    closeDialogs();
  }

  /**
   * Hiding is not enough: the next person at this browser could still read the page.
   * @param {"no-token" | "wrong-token"} state
   */
  #lock(state) {
    for (const search of document.querySelectorAll("input")) {
      if (search.type === "search") search.value = "";
    }
    this.#activity.clear();
    this.#sanctions.clear();
    this.#routeList.show([], "", 0, new Map());
    for (const part of document.querySelectorAll("[data-private]")) part.replaceChildren();
    this.#connection.locked(state);
  }

  #changed() {
    this.#pollsToSkip = 0;
    this.#sanctions.reload();
    this.#views.expire();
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
        putInAddress({ ...this.#place, player: "" }, "replaceState");
        this.connect();
        return;
      }
      this.#accept(askedAt, ...answers);
    } catch (error) {
      if (turn !== this.#turn) return;
      if (statusOf(error) === 401) {
        keepToken("");
        this.#forget();
        this.#lock("wrong-token");
        return;
      }
      this.#connection.disconnected(messageOf(error));
      this.#stream.stop();
      this.#panel.disconnected();
      this.#routeList.dialog.setLive(false);
      this.#drawCharts((performance.now() - (this.#last?.askedAt ?? 0)) / 1000);
    }
    const wait = Math.max(POLL_MS / 4, askedAt + POLL_MS - performance.now());
    this.#timer = setTimeout(() => this.#poll(), wait);
  }

  /** @returns {Promise<[Stats, Stats | null, Route[], Session[] | null, Preset[] | null]>} */
  #ask() {
    const live = this.#connection.state === "live";
    const wantsSessions = !live || (!document.hidden && this.#pollsToSkip-- <= 0);
    const route = encodeURIComponent(this.#place.route);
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
    for (const name of this.#histories.keys()) {
      if (!this.#hasRoute(name)) this.#histories.delete(name);
    }
    this.#history("").add(stats);
    if (routeStats && this.#place.route) this.#history(this.#place.route).add(routeStats);
    if (sessions) {
      this.#roster.update(sessions, askedAt);
      this.#pollsToSkip = Math.ceil(sessions.length / SESSIONS_PER_POLL) - 1;
    }
    if (presets) {
      this.#panel.editor.setPresets(presets);
      this.#routeList.dialog.editor.setPresets(presets);
    }
    this.#panel.update(routes);
    this.#routeList.dialog.setLive(true);
    this.#sanctions.tick(stats.time);
    this.#settle();
  }

  /** @param {string} name */
  #hasRoute(name) {
    return !name || this.#routes.some((route) => route.name === name);
  }

  /** @param {string} route */
  #history(route) {
    const history = this.#histories.get(route) ?? new History();
    this.#histories.set(route, history);
    return history;
  }

  #draw() {
    const { route, view } = this.#place;
    setText(byId("scope"), route || "All routes");
    this.#routeList.show(this.#routes, route, this.#last?.askedAt ?? 0, this.#roster.headcounts());
    this.#views.show(view);
    this.#table.show(this.#roster.all(), this.#routes, route);
    this.#drawCharts(0);
  }

  /** @param {number} silence Seconds since the last answer. */
  #drawCharts(silence) {
    if (!this.#last) return;
    const { samples } = this.#history(this.#place.route);
    this.#charts.show(samples, this.#last.stats.uptime_s + silence);
  }

  /** @param {Event} event */
  #hear(event) {
    this.#panel.hear(event);
    if (event.event === "message") return;
    if (event.sanction || event.event === "skipped") this.#sanctions.reload();
    this.#activity.add(event, this.#roster.players.get(event.session ?? 0)?.session.name);
  }

  /** @param {number} id */
  #choosePlayer(id) {
    const player = this.#roster.players.get(id);
    if (player) this.#go({ player: playerKey(player.session) });
    this.#panel.focus();
  }

  /** @param {Partial<Place>} change */
  #go(change) {
    const place = { ...this.#place, ...change };
    putInAddress(place, "pushState");
    this.#enter(place);
  }

  /** @param {Place} place */
  #enter(place) {
    const before = this.#place;
    this.#place = place;
    if (!this.#last) return;
    this.#settle();
    if (place.route !== before.route) this.#poll();
    if (place.player === before.player) return;
    if (this.#panel.session) this.#panel.focus();
    else this.#table.focus();
  }

  /** Shows the place, less whatever midlane no longer has. */
  #settle() {
    const { route, view, player } = this.#place;
    const shown = () => (this.#panel.session ? playerKey(this.#panel.session) : "");
    if (player !== shown()) {
      const found = this.#roster.players.get(parseInt(player, 10))?.session;
      const session = found && playerKey(found) === player ? found : null;
      if (player && !session) toast("That player has left.");
      this.#panel.choose(session);
      if (session) this.#panel.messages.resume(session.id);
      this.#table.mark(session?.id ?? null);
      if (this.#connection.state === "live") this.#stream.start(session?.id ?? null);
    }
    if (!this.#hasRoute(route)) toast(`There is no route ${visible(route)} now.`);
    const place = { route: this.#hasRoute(route) ? route : "", view, player: shown() };
    if (place.route !== route || place.player !== player) putInAddress(place, "replaceState");
    this.#place = place;
    this.#draw();
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const { key, target } = event;
    const typing = target instanceof HTMLInputElement &&
      !["range", "radio", "checkbox"].includes(target.type);
    const searching = typing && target.type === "search";
    if (event.ctrlKey || event.metaKey || document.querySelector("dialog[open]")) return;
    if (key === "/" && !typing) {
      event.preventDefault();
      // On a narrow screen, the chosen player covers the table.
      this.#go(byId("views").offsetParent ? { view: "" } : { view: "", player: "" });
      this.#table.focusSearch();
    } else if (key === "Escape" && this.#panel.session && !searching) {
      this.#go({ player: "" });
    }
  }
}
