// The dialog for a route's link and draining.

import { change, messageOf, routePath } from "./api.js";
import { byId, setText } from "./dom.js";
import { LinkEditor } from "./link_editor.js";
import { toast } from "./toast.js";

/** @import { Route } from "./types.js" */

export class RouteDialog {
  /** @type {Route[]} */
  #routes = [];
  #askedAt = 0;
  #opened = "";
  #dialog = byId("route", "dialog");
  #drain = byId("drain", "input");
  #drainChangedAt = 0;
  #changed;

  /** @param {() => void} changed */
  constructor(changed) {
    this.#changed = changed;
    this.editor = new LinkEditor(byId("route-link"), "Restore", changed);
    byId("route-close").addEventListener("click", () => this.#dialog.close());
    this.#dialog.addEventListener("close", () => {
      if (!this.#dialog.open) this.editor.leave();
    });
    this.#drain.addEventListener("click", (event) => {
      // The box shows what midlane has said, and not what was asked for.
      event.preventDefault();
      if (event.detail > 1 || this.#drainChangedAt === Infinity) return;
      setText(byId("route-error"), "");
      this.#setDraining(this.#opened, this.#drain.checked, true)
        .catch((error) => setText(byId("route-error"), messageOf(error)));
    });
  }

  /** @param {string} name */
  open(name) {
    this.#opened = name;
    setText(byId("route-title"), `Route ${name}`);
    setText(byId("route-error"), "");
    this.#dialog.showModal();
    this.#draw();
  }

  /**
   * @param {Route[]} routes
   * @param {number} askedAt
   */
  show(routes, askedAt) {
    this.#routes = routes;
    this.#askedAt = askedAt;
    if (this.#dialog.open) this.#draw();
  }

  /** @param {boolean} live */
  setLive(live) {
    this.editor.setEnabled(live);
    this.#drain.disabled = !live;
    byId("route-offline").hidden = live;
    if (this.#dialog.querySelector(":focus:disabled")) byId("route-close").focus();
  }

  /**
   * @param {string} name
   * @param {boolean} draining
   * @param {boolean} undoable
   */
  async #setDraining(name, draining, undoable) {
    this.#drainChangedAt = Infinity;
    try {
      await change(draining ? "PUT" : "DELETE", `${routePath(name)}/drain`);
      if (name === this.#opened) this.#drain.checked = draining;
      toast(`Route ${name} ${draining ? "refuses newcomers" : "takes newcomers again"}.`,
        undoable ? () => this.#setDraining(name, !draining, false) : undefined);
    } finally {
      this.#drainChangedAt = performance.now();
      this.#changed();
    }
  }

  #draw() {
    const route = this.#routes.find(({ name }) => name === this.#opened);
    if (!route) {
      this.#dialog.close();
      return;
    }
    const { name, status } = route;
    this.editor.show({ path: routePath(name), title: `route ${name}` }, status.link, this.#askedAt);
    if (this.#askedAt > this.#drainChangedAt) this.#drain.checked = status.draining;
  }
}
