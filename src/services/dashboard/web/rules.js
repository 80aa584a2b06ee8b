// The config file's rules, and how often each has matched.

import { messageOf, read } from "./api.js";
import { byId, make, setChildren, setText } from "./dom.js";
import { count, visible } from "./format.js";
import { Latest } from "./latest.js";

/** @import { Rule } from "./types.js" */

export class RuleList {
  #latest = new Latest();

  load() {
    return this.#latest.take(read("v1/rules"),
      (rules) => this.#draw(rules, "The config file has no [[rule]]."),
      (error) => this.#draw([], `No rules to show: ${messageOf(error)}.`));
  }

  clear() {
    this.#latest.cancel();
    this.#draw([], "");
  }

  /**
   * @param {Rule[]} rules
   * @param {string} whyNone
   */
  #draw(rules, whyNone) {
    const body = byId("rules");
    setChildren(body, rules.map(({ name, message, action, hits }, i) => {
      const texts = [visible(name), message, action, count(hits)];
      const row = body.children[i] ?? make("tr", {}, ...texts.map(() => make("td")));
      texts.forEach((text, column) => setText(row.children[column], text));
      return row;
    }));
    byId("rules-table").hidden = rules.length === 0;
    setText(byId("rules-hint"), rules.length ? "" : whyNone);
  }
}
