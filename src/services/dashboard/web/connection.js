// Whether the page is live, cut off or locked out, and what it says about that.

import { byId, setText } from "./dom.js";
import { clock, duration } from "./format.js";

/** @typedef {"connecting" | "live" | "disconnected" | "no-token" | "wrong-token"} State */

/** @type {Record<State, string>} */
const STATUS = {
  connecting: "Connecting",
  live: "Live",
  disconnected: "Disconnected",
  "no-token": "Signed out",
  "wrong-token": "Wrong token",
};

export class Connection {
  /** @type {State} */
  state = "connecting";
  /** Unix seconds of the last answer; 0 if the page shows none. */
  #heardAt = 0;

  connecting() {
    this.#heardAt = 0;
    this.#enter("connecting");
  }

  /** @param {number} uptime */
  live(uptime) {
    this.#heardAt = Date.now() / 1000;
    this.#enter("live");
    setText(byId("uptime"), `${location.host} · up ${duration(uptime)}`);
  }

  /** @param {string} problem */
  disconnected(problem) {
    const shown = this.#heardAt ? ` What you see is from ${clock(this.#heardAt)}.` : "";
    this.#enter("disconnected");
    setText(byId("banner"), `Disconnected: ${problem}.${shown} Trying again every second.`);
  }

  /** @param {"no-token" | "wrong-token"} state */
  locked(state) {
    const wrong = state === "wrong-token";
    const token = byId("token", "input");
    this.#heardAt = 0;
    this.#enter(state);
    setText(byId("gate-title"), wrong ? "Wrong token" : "Sign in");
    setText(byId("gate-reason"), wrong
      ? "midlane refused this token. Unless one is set, it makes a new one at every start."
      : "This dashboard needs midlane's admin token.");
    byId("gate-reason").className = wrong ? "error" : "";
    token.value = "";
    token.focus();
  }

  /** @param {State} state */
  #enter(state) {
    const locked = state === "no-token" || state === "wrong-token";
    this.state = document.body.dataset.state = state;
    document.title = state === "live" ? "midlane" : `${STATUS[state]} · midlane`;
    setText(byId("status"), STATUS[state]);
    if (state !== "live") setText(byId("uptime"), location.host);
    byId("gate").hidden = !locked;
    byId("sign-out").hidden = locked;
    byId("banner").hidden = state !== "disconnected";
    byId("console").hidden = this.#heardAt === 0;
  }
}
