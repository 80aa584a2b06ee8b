// The panel of the chosen player. It stays when they leave, so their last messages can be read.

import { batched, byId, make, setText } from "./dom.js";
import { duration, ipOf, playerName, visible } from "./format.js";
import { Latest } from "./latest.js";
import { LinkEditor } from "./link_editor.js";
import { Messages } from "./messages.js";
import { confirmOrder } from "./order_dialog.js";
import { destinationsFor, kickOrder, moveOrder, sanctionOrder } from "./orders.js";
import { sanctionsOn, termOf } from "./terms.js";

/** @import { Order } from "./orders.js" */
/** @import { Roster } from "./roster.js" */
/** @import { Event, Route, Sanction, Session } from "./types.js" */

/** @type {["client" | "source" | "server", string][]} */
const PATH = [["client", "from"], ["source", "seen as"], ["server", "by"]];
const RELOAD_MS = 300;

/**
 * The link that a session has without one of its own.
 * @param {Session} session
 * @param {Route[]} routes
 */
function inheritedLink(session, routes) {
  const status = routes.find(({ name }) => name === session.route)?.status;
  const named = status?.links.find(({ name }) => name === session.link.name);
  return named ? { up: named.up.asked.spec, down: named.down.asked.spec } : status?.link;
}

export class PlayerPanel {
  /** @type {Session | null} */
  session = null;
  messages = new Messages();
  #panel = byId("player");
  #addresses = PATH.map(() => make("dd", { "data-private": "" }));
  /** @type {Route[]} */
  #routes = [];
  #gone = false;
  #goneBecause = "";
  #live = true;
  #roster;
  /** @type {Sanction[] | null} The bans and mutes that cover the player's address, once read. */
  #standing = null;
  #latest = new Latest();
  #reloadStanding = batched(RELOAD_MS, () => {
    if (!this.session) return;
    this.#latest.take(sanctionsOn(ipOf(this.session.client)),
      (standing) => this.#showStanding(standing), () => this.#showStanding(null));
  });

  /**
   * @param {Roster} roster
   * @param {() => void} changed
   */
  constructor(roster, changed) {
    this.#roster = roster;
    this.editor = new LinkEditor(byId("player-link"), "Use the route's", changed);
    byId("player-path").append(...PATH.map(([, title], i) =>
      make("div", {}, make("dt", {}, title), this.#addresses[i])));

    const everyone = () => roster.all().map(({ session }) => session);
    /** @type {Record<string, (session: Session) => Order>} */
    const orders = {
      move: (session) => moveOrder(session, this.#routes),
      mute: (session) => sanctionOrder("mute", session, everyone()),
      kick: kickOrder,
      ban: (session) => sanctionOrder("ban", session, everyone()),
    };
    for (const [id, orderFor] of Object.entries(orders)) {
      byId(id).addEventListener("click", () => {
        if (this.session) confirmOrder(this.session, orderFor(this.session), changed);
      });
    }
    byId("order").addEventListener("close", () => {
      // The button that opened the dialog may be disabled by now.
      if (document.activeElement?.matches("body, #order *")) this.focus();
    });
  }

  /** @param {Session | null} session */
  choose(session) {
    this.session = session;
    this.#gone = false;
    this.#goneBecause = "";
    this.#panel.hidden = !session;
    this.#standing = null;
    this.#latest.cancel();
    this.#reloadStanding();
    this.editor.leave();
    this.messages.reset(session?.abilities.includes("messages") ?? false);
    this.#draw();
  }

  focus() {
    this.#panel.focus();
  }

  /**
   * After each answer from midlane: takes the player's news from the roster.
   * @param {Route[]} routes
   */
  update(routes) {
    this.#routes = routes;
    this.#live = true;
    if (!this.session) return;
    const player = this.#roster.players.get(this.session.id);
    if (player) this.session = player.session;
    else this.#gone = true;
    if (!this.#standing) this.#reloadStanding();
    this.#draw();
  }

  disconnected() {
    this.#live = false;
    this.#standing = null;
    this.#draw();
  }

  /** @param {Event} event */
  hear(event) {
    if (!this.session) return;
    if (event.event === "skipped") this.messages.skip(event.count ?? 0);
    if (event.sanction || event.event === "skipped") this.#reloadStanding();
    if (event.session !== this.session.id) return;
    if (event.event === "message") this.messages.add(event);
    if (event.event === "session_closed") {
      this.#gone = true;
      this.#goneBecause = event.reason ?? "";
      this.#draw();
    }
  }

  /** @param {Sanction[] | null} standing */
  #showStanding(standing) {
    this.#standing = standing;
    this.#draw();
  }

  #draw() {
    const { session } = this;
    if (!session) return;
    const focused = document.activeElement;
    const about = [`#${session.id}`, session.protocol, `on ${session.route}`,
      duration(session.age_s), session.offloaded && "in the kernel"];
    setText(byId("player-name"), playerName(session));
    setText(byId("player-about"), about.filter(Boolean).join(" · "));
    PATH.forEach(([key], i) => setText(this.#addresses[i], session[key]));
    byId("player-gone").hidden = !this.#gone;
    setText(byId("player-gone"), !this.#gone ? ""
      : `This session has ended${this.#goneBecause && `: ${visible(this.#goneBecause)}`}.`);
    setText(byId("player-standing"), (this.#standing ?? [])
      .filter(({ route }) => !route || route === session.route)
      .map((each) => visible(`${each.kind === "ban" ? "Banned" : "Muted"} · ${termOf(each)}`))
      .join("\n"));
    this.editor.show({ path: `v1/sessions/${session.id}`, title: playerName(session),
      inherited: inheritedLink(session, this.#routes) }, session.link, this.#roster.askedAt);
    this.editor.setEnabled(this.#live && !this.#gone);

    const offline = !this.#live && "midlane does not answer";
    const gone = this.#gone && "The session has ended";
    /** @param {string} ability */
    const lacks = (ability) => !session.abilities.includes(ability) && "Only for DDNet players";
    const nowhere = destinationsFor(session, this.#routes).length === 0 &&
      "No other DDNet route is open";
    const obstacles = {
      move: offline || gone || lacks("move") || nowhere,
      mute: offline || lacks("mute"),
      kick: offline || gone,
      ban: offline,
    };
    for (const [id, obstacle] of Object.entries(obstacles)) {
      Object.assign(byId(id, "button"), { disabled: Boolean(obstacle), title: obstacle || "" });
    }
    if (focused?.matches("#player :disabled")) this.focus();
  }
}
