// Presets, sliders and a spec field for the link of a player or a route. They edit a draft, which
// reaches the game only through Apply.

import { change, messageOf } from "./api.js";
import { make, onChoice, setText } from "./dom.js";
import { amount, linkSummary } from "./format.js";
import { Slider } from "./slider.js";
import { specValue, specWith } from "./spec.js";
import { toast } from "./toast.js";
import { DIRECTIONS } from "./types.js";

/** @import { Direction, Link, Preset, Route, Session } from "./types.js" */
/** @typedef {Link & {own?: boolean}} ShownLink */

/**
 * @typedef {object} Owner A session or a route.
 * @property {string} path
 * @property {string} title
 * @property {Link} [inherited] What a session has without a link of its own.
 */

const SCALES = [
  { key: "delay", title: "Delay", unit: "ms", max: 500, step: 5, limit: 3_600_000 },
  { key: "jitter", title: "Jitter", unit: "ms", max: 100, step: 1, limit: 3_600_000 },
  { key: "loss", title: "Loss", unit: "%", max: 50, step: 0.5, limit: 100 },
  { key: "dup", title: "Dup", unit: "%", max: 50, step: 0.5, limit: 100 },
];

/**
 * @param {Link} one
 * @param {Link} other
 */
const isSame = (one, other) => DIRECTIONS.every((way) => one[way] === other[way]);

/**
 * @param {Owner} owner
 * @param {Partial<Link> | null} link Null for the route's, or the configured one.
 * @returns {Promise<ShownLink>}
 */
async function putLink({ path }, link) {
  /** @type {Session | Route} */
  const answer = await change(link ? "PUT" : "DELETE", `${path}/netem`, link ?? undefined);
  return "status" in answer ? answer.status.link : answer.link;
}

/**
 * @param {Owner} owner
 * @param {ShownLink} before
 */
async function putBack(owner, before) {
  const specs = { up: before.up, down: before.down };
  if (before.own) return putLink(owner, specs);
  // A route's answer does not say whether its link was the configured one.
  const restored = await putLink(owner, null);
  return before.own === false || isSame(restored, before) ? restored : putLink(owner, specs);
}

export class LinkEditor {
  #box = make("fieldset", { class: "link", "aria-label": "Link" });
  #summary = make("span", { class: "hint", role: "status" });
  #chips = make("div", { class: "presets", role: "group", "aria-label": "Presets" });
  #spec = make("input",
    { type: "text", "aria-label": "Link spec", spellcheck: "false", autocomplete: "off" });
  #apply = make("button", { class: "small apply" }, "Apply");
  #discard = make("button", { type: "button", class: "small discard" }, "Discard");
  #restore = make("button", { type: "button", class: "small restore" });
  #error = make("p", { class: "error", role: "alert" });
  #form = make("form", { novalidate: "" }, this.#box);
  #sliders = SCALES.map((scale) => new Slider(scale, (value) => this.#edit((spec, way) =>
    specWith(spec, scale.key, value ?? specValue(this.#link[way], scale.key, this.#presets),
      scale.unit))));
  #changed;
  /** @type {Preset[]} */
  #presets = [];
  /** @type {readonly Direction[]} */
  #directions = DIRECTIONS;
  /** @type {Owner | null} */
  #owner = null;
  /** @type {ShownLink} */
  #link = { up: "", down: "" };
  /** @type {Partial<Link> | null} */
  #draft = null;
  /** @type {Partial<Link> | null} The draft that midlane has yet to answer. */
  #sent = null;
  /** @type {EventTarget | null} The field in the user's hands, which no update may overwrite. */
  #typing = null;
  #queue = Promise.resolve();
  #changedAt = 0;

  /**
   * @param {HTMLElement} parent
   * @param {string} restoreTitle
   * @param {() => void} changed
   */
  constructor(parent, restoreTitle, changed) {
    this.#changed = changed;
    this.#restore.append(restoreTitle);
    this.#box.append(
      make("header", {}, make("h3", { class: "label" }, "Link"), this.#summary,
        this.#makeDirections(parent.id)),
      this.#chips,
      make("div", { class: "sliders" }, ...this.#sliders.map(({ row }) => row)),
      make("div", { class: "entry" }, this.#spec, this.#apply, this.#discard, this.#restore),
      this.#error);
    parent.append(this.#form);
    this.#listen();
    this.#ignoreSwipes();
  }

  /** @param {Preset[]} presets */
  setPresets(presets) {
    this.#presets = presets;
    this.#chips.replaceChildren(...[null, ...presets].map((preset) => {
      const value = preset ? `preset=${preset.name}` : "";
      const chip = make("button", { type: "button", class: "small", value },
        preset?.name ?? "clean");
      chip.title = preset?.spec ?? "No delay and no loss";
      chip.addEventListener("click", () => {
        this.#typing = null;
        this.#edit(() => value);
      });
      return chip;
    }));
    this.#draw();
  }

  /** @param {boolean} enabled */
  setEnabled(enabled) {
    this.#box.disabled = !enabled;
  }

  /**
   * @param {Owner} owner
   * @param {ShownLink} link
   * @param {number} askedAt When it was read: what is older than the last change is ignored.
   */
  show(owner, link, askedAt) {
    if (owner.path !== this.#owner?.path) this.leave();
    else if (askedAt < this.#changedAt) return;
    this.#owner = owner;
    this.#link = link;
    this.#draw();
  }

  /** Nothing carries over to the next player or route. */
  leave() {
    if (this.#draft && this.#draft !== this.#sent) {
      toast(`The change to the link of ${this.#owner?.title} was not applied.`);
    }
    this.#owner = null;
    this.#directions = DIRECTIONS;
    this.#form.reset();
    this.#setDraft(null);
  }

  #listen() {
    this.#form.addEventListener("input", ({ target }) => (this.#typing = target), true);
    this.#spec.addEventListener("input", () =>
      this.#edit((_, way) => this.#spec.value.trim() || (this.#owner?.inherited?.[way] ?? "")));
    this.#form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#submit();
    });
    this.#form.addEventListener("keydown", (event) => {
      if (event.key !== "Escape" || !this.#draft) return;
      event.preventDefault();
      event.stopPropagation();
      this.#setDraft(null);
    });
    this.#discard.addEventListener("click", () => this.#setDraft(null));
    this.#restore.addEventListener("click", () => this.#send(null));
  }

  /** A finger moves a slider before the browser knows that it has come to scroll. */
  #ignoreSwipes() {
    let before = this.#draft;
    this.#form.addEventListener("pointerdown", () => (before = this.#draft));
    this.#form.addEventListener("pointercancel", () => {
      if (this.#draft !== before) this.#setDraft(before);
    });
  }

  /** @param {string} name */
  #makeDirections(name) {
    const group = make("fieldset", { class: "segments", "aria-label": "Direction to change" });
    for (const [value, title] of [["", "Both"], ["up", "↑ Up"], ["down", "↓ Down"]]) {
      const radio = make("input", { type: "radio", name, value });
      radio.defaultChecked = !value;
      group.append(make("label", {}, radio, title));
    }
    onChoice(group, (value) => {
      this.#directions = DIRECTIONS.filter((direction) => !value || direction === value);
      this.#setDraft(this.#draft);
    });
    return group;
  }

  /** @param {Partial<Link> | null} draft */
  #setDraft(draft) {
    this.#draft = draft;
    this.#typing = null;
    setText(this.#error, "");
    this.#draw();
  }

  /** @param {(spec: string, way: Direction) => string} rewrite */
  #edit(rewrite) {
    const draft = { ...this.#draft };
    for (const way of this.#directions) draft[way] = rewrite(draft[way] ?? this.#link[way], way);
    this.#draft = draft;
    setText(this.#error, "");
    this.#draw();
  }

  #submit() {
    const draft = this.#draft;
    const inherited = this.#owner?.inherited;
    const problem = this.#sliders.map((slider) => slider.problem(this.#typing)).join("");
    setText(this.#error, problem);
    if (problem || !draft || draft === this.#sent) return;
    // With a copy of the route's link, a player would miss the route's later changes.
    this.#send(inherited && isSame({ ...this.#link, ...draft }, inherited) ? null : draft);
  }

  /**
   * Changes go one at a time, so that none overtakes another.
   * @param {Partial<Link> | null} wanted
   */
  #send(wanted) {
    const owner = this.#owner;
    const draft = this.#sent = this.#draft;
    const shown = this.#link;
    if (!owner) return;
    const isShown = () => owner.path === this.#owner?.path;
    this.#draw();
    this.#queue = this.#queue.then(async () => {
      const before = isShown() ? this.#link : shown;
      try {
        const link = await putLink(owner, wanted);
        this.#accept(owner, link, isSame(link, before) && link.own === before.own ? undefined
          : async () => this.#accept(owner, await putBack(owner, before)));
        // Any sooner, the fields would show the old link for an instant, and lose their selection.
        if (draft === this.#draft) this.#setDraft(null);
      } catch (error) {
        const both = wanted?.up === wanted?.down;
        const problem = both ? messageOf(error).replace(/^up: /, "") : messageOf(error);
        if (isShown()) setText(this.#error, problem);
        else toast(`The link of ${owner.title}: ${problem}`);
      }
      if (draft === this.#sent) this.#sent = null;
      this.#draw();
    });
  }

  /**
   * @param {Owner} owner
   * @param {ShownLink} link
   * @param {() => Promise<void>} [undo]
   */
  #accept(owner, link, undo) {
    if (owner.path === this.#owner?.path) this.#link = link;
    this.#changedAt = performance.now();
    this.#draw();
    const whose = link.own === false ? "the route's: " : "";
    toast(`The link of ${owner.title} is now ${whose}${linkSummary(link) || "clean"}.`, undo);
    this.#changed();
  }

  #draw() {
    const draft = this.#draft;
    const link = { ...this.#link, ...draft };
    const specs = this.#directions.map((direction) => link[direction]);
    const common = specs.every((spec) => spec === specs[0]) ? specs[0] : null;

    for (const slider of this.#sliders) {
      slider.show(specs.map((spec) => specValue(spec, slider.scale.key, this.#presets)),
        this.#typing);
    }
    for (const chip of this.#chips.querySelectorAll("button")) {
      chip.setAttribute("aria-pressed", String(chip.value === common));
    }
    // An empty field stands for the route's link, so a player's own clean one needs a word.
    const text = common === "" && link.own && !draft ? "off" : common ?? "";
    if (this.#typing !== this.#spec && this.#spec.value !== text) this.#spec.value = text;
    this.#spec.placeholder = common === null
      ? `↑ ${link.up || "off"}  ↓ ${link.down || "off"}`
      : "Any spec, as in rate=1mbit,mtu=1200";

    const focused = document.activeElement;
    this.#box.classList.toggle("draft", draft !== null);
    this.#apply.classList.toggle("primary", draft !== null);
    this.#discard.hidden = !draft || draft === this.#sent;
    this.#restore.hidden = draft !== null;
    this.#restore.disabled = link.own === false;
    if ([this.#discard, this.#restore].some((button) =>
      button === focused && (button.hidden || button.disabled))) this.#apply.focus();
    setText(this.#summary, this.#describe(link));
  }

  /** @param {ShownLink} link */
  #describe(link) {
    const roundTrip = specValue(link.up, "delay", this.#presets) +
      specValue(link.down, "delay", this.#presets);
    const owner = link.own === undefined ? "" : link.own ? "their own" : "the route's";
    const stage = this.#draft === this.#sent ? "applying" : "not applied yet";
    return [this.#draft ? stage : owner, roundTrip && `+${amount(roundTrip)} ms round trip`]
      .filter(Boolean).join(" · ");
  }
}
