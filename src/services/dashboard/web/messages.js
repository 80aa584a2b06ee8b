// The chosen player's decoded messages with their fates: a list, and a plot of the last seconds.

import { batched, byId, make, onChoice, setChildren, setText } from "./dom.js";
import { amount, count, dropReason, preciseClock, visible } from "./format.js";
import { Plot } from "./plot.js";
import { DIRECTIONS } from "./types.js";

/** @import { Event } from "./types.js" */

const LISTED_MAX = 200;
const REMEMBERED_MAX = 20;
const PLOTTED_MAX = 4000;
const PLOTTED_S = 10;
const DRAW_MS = 200;
// The kind of a list's entry that stands for a time when the page did not listen.
const GAP = "gap";

const ROUTINE = /^(snap|input|ping|keepalive$|datagram$|sequenced$|fragment$)/;
// What every message has, as against the fields that were decoded.
const ENVELOPE = new Set(["event", "time", "client", "server", "direction", "route", "session",
  "number", "message", "sequence", "resent", "repeat", "bytes", "fate", "drop", "delay_ms",
  "withheld", "values"]);

/** @type {Record<string, {keeps: (message: Event) => boolean, none: string}>} */
const FILTERS = {
  notable: {
    keeps: ({ message = "" }) => !ROUTINE.test(message),
    none: "Nothing but routine traffic so far. Chat and other messages appear here.",
  },
  all: { keeps: () => true, none: "No packets so far." },
  dropped: {
    keeps: ({ drop, withheld = false }) => drop !== undefined || withheld,
    none: "Nothing has been dropped or withheld so far.",
  },
};

/** @param {Event} message */
const directionOf = ({ direction }) => (direction === "client->server" ? "up" : "down");

/** @param {Event} message */
function fateTags({ fate = [], drop = "", delay_ms: delay = 0, resent, withheld }) {
  /** @type {Record<string, [string, string]>} */
  const looks = {
    lost: ["bad", "lost"],
    dropped: ["bad", dropReason(drop)],
    delayed: ["accent", `+${amount(delay)} ms`],
    passed: ["", "passed"],
    withheld: ["bad", "withheld"],
  };
  // The fate is the datagram's, which went on without a withheld message.
  const words = withheld ? ["withheld"] : fate.length ? fate : ["passed"];
  return [...(resent ? ["resent"] : []), ...words].map((word) => {
    const [tone, text] = looks[word] ?? ["warn", word];
    return make("span", { class: `tag ${tone}` }, text);
  });
}

/** @param {Event} message */
function makeRow(message) {
  if (message.event === GAP) return make("li", { class: "quiet" }, "Messages may be missing.");
  const fields = Object.entries(message).filter(([key]) => !ENVELOPE.has(key))
    .flatMap(([key, value]) => [
      make("span", { class: "quiet" }, ` ${key}=`),
      make("bdi", {}, visible(typeof value === "string" ? `"${value}"` : JSON.stringify(value))),
    ]);
  if (fields.length === 0) fields.push(make("span", { class: "quiet" }, ` ${message.bytes} bytes`));
  const direction = directionOf(message);
  return make("li", {},
    make("time", {}, preciseClock(message.time)),
    make("span", { class: `way ${direction}`, role: "img", "aria-label": direction }),
    make("span", { class: "theirs" }, make("b", {}, message.message ?? ""), ...fields),
    ...fateTags(message));
}

export class Messages {
  /** @type {Map<string, Event[]>} One for each filter, or snapshots would push the chat out. */
  #kept = new Map();
  /** @type {Map<number, Map<string, Event[]>>} Those of the last sessions chosen, oldest first. */
  #remembered = new Map();
  /** @type {Event[]} */
  #recent = [];
  /** @type {WeakMap<Event, HTMLElement>} */
  #rows = new WeakMap();
  #plot = new Plot(byId("fates"));
  #filter = "all";
  #paused = false;
  #skipped = 0;
  #problem = "";
  #drawSoon = batched(DRAW_MS, () => {
    if (!this.#paused) this.#draw();
  });

  constructor() {
    onChoice(byId("messages-filter"), (filter) => {
      this.#filter = filter;
      this.#draw();
    });
    byId("pause").addEventListener("click", () => this.#pause(!this.#paused));
  }

  /** @param {boolean} decoded Whether the protocol has messages that stand out. */
  reset(decoded) {
    this.#kept = new Map(Object.keys(FILTERS).map((filter) => [filter, []]));
    this.#recent = [];
    this.#skipped = 0;
    this.#filter = decoded ? "notable" : "all";
    for (const radio of byId("messages-filter").querySelectorAll("input")) {
      radio.checked = radio.value === this.#filter;
    }
    this.setProblem("Connecting…");
    this.#pause(false);
  }

  /**
   * After a reset, goes on from what was listed when this session was last chosen.
   * @param {number} id
   */
  resume(id) {
    this.#kept = this.#remembered.get(id) ?? this.#kept;
    this.#remembered.delete(id);
    this.#remembered = new Map([...this.#remembered].slice(1 - REMEMBERED_MAX)).set(id, this.#kept);
    this.#draw();
  }

  forget() {
    this.#remembered.clear();
  }

  /** @param {Event} message */
  add(message) {
    for (const [filter, kept] of this.#kept) {
      if (FILTERS[filter].keeps(message) && kept.push(message) > LISTED_MAX) kept.shift();
    }
    if (this.#recent.push(message) > PLOTTED_MAX) this.#recent.shift();
    this.#drawSoon();
  }

  /** @param {number} skipped */
  skip(skipped) {
    this.#skipped += skipped;
    this.markGap();
  }

  /** Parts what is listed from what comes next. */
  markGap() {
    for (const kept of this.#kept.values()) {
      const last = kept.at(-1);
      if (!last || last.event === GAP) continue;
      if (kept.push({ event: GAP, time: last.time }) > LISTED_MAX) kept.shift();
    }
    this.#drawSoon();
  }

  /** @param {string} problem Why no messages arrive; empty when they can. */
  setProblem(problem) {
    this.#problem = problem;
    this.#drawSoon();
  }

  /** @param {boolean} paused */
  #pause(paused) {
    this.#paused = paused;
    setText(byId("pause"), paused ? "Resume" : "Pause");
    this.#draw();
  }

  #draw() {
    const rows = (this.#kept.get(this.#filter) ?? []).map((message) => {
      const row = this.#rows.get(message) ?? makeRow(message);
      this.#rows.set(message, row);
      return row;
    });
    setChildren(byId("messages"), rows.reverse());
    setText(byId("no-messages"), this.#problem || FILTERS[this.#filter].none);
    byId("no-messages").hidden = rows.length > 0 && !this.#problem;
    setText(byId("messages-skipped"), this.#skipped ? `${count(this.#skipped)} skipped` : "");
    this.#drawFates();
  }

  #drawFates() {
    const now = this.#recent.at(-1)?.time ?? 0;
    const shown = this.#recent.filter(({ time }) => now - time <= PLOTTED_S);
    /** @param {(message: Event) => boolean} wanted */
    const points = (wanted) => shown.filter(wanted)
      .map(({ time, delay_ms: value = 0 }) => ({ age: now - time, value }));
    const dropped = points(FILTERS.dropped.keeps);
    const label =
      `Each message's added delay. Crosses are drops: ${dropped.length} of ${shown.length}.`;

    byId("fates").title = label;
    this.#plot.draw({
      span: PLOTTED_S,
      least: 10,
      withUnit: (ms) => (ms < 1000 ? `${ms} ms` : `${ms / 1000} s`),
      end: "latest",
      label,
      series: [
        ...DIRECTIONS.map((name) => ({
          shape: /** @type {const} */ ("dots"),
          name,
          points: points((message) =>
            !FILTERS.dropped.keeps(message) && directionOf(message) === name),
        })),
        { shape: "crosses", name: "dropped", points: dropped },
      ],
    });
  }
}
