// Presets, sliders and a spec field for the link of a player or a route. Changes apply at once.

import { change, messageOf } from "./api.js";
import { make, onChoice, setText } from "./dom.js";
import { amount } from "./format.js";
import { specValue, specWith } from "./spec.js";
import { DIRECTIONS } from "./types.js";

/** @import { Direction, Link, Preset, Route, Session } from "./types.js" */

const SLIDERS = [
  { key: "delay", title: "Delay", unit: "ms", max: 500, step: 5, limit: 3_600_000 },
  { key: "jitter", title: "Jitter", unit: "ms", max: 100, step: 1, limit: 3_600_000 },
  { key: "loss", title: "Loss", unit: "%", max: 50, step: 0.5, limit: 100 },
  { key: "dup", title: "Dup", unit: "%", max: 50, step: 0.5, limit: 100 },
];

/** @param {HTMLInputElement} range */
function fillTrack(range) {
  range.style.setProperty("--filled", `${(100 * range.valueAsNumber) / Number(range.max)}%`);
}

export class LinkEditor {
  #box = make("fieldset", { class: "link", "aria-label": "Link" });
  #summary = make("span", { class: "hint" });
  #chips = make("div", { class: "presets", role: "group", "aria-label": "Presets" });
  #spec = make("input", { type: "text", "aria-label": "Link spec", spellcheck: "false" });
  #restore = make("button", { type: "button", class: "small restore" });
  #error = make("p", { class: "error", role: "alert" });
  #sliders;
  #changed;
  /** @type {Preset[]} */
  #presets = [];
  /** @type {readonly Direction[]} */
  #directions = DIRECTIONS;
  /** @type {Set<EventTarget | null>} Fields in the user's hands, which no update may overwrite. */
  #edited = new Set();
  #path = "";
  /** @type {Link & {own?: boolean}} */
  #link = { up: "", down: "" };
  #queue = Promise.resolve();
  #waiting = 0;
  #changedAt = 0;

  /**
   * @param {HTMLElement} parent
   * @param {string} restoreTitle
   * @param {() => void} changed
   */
  constructor(parent, restoreTitle, changed) {
    this.#changed = changed;
    this.#sliders = SLIDERS.map((slider) => this.#makeSlider(slider));
    this.#restore.append(restoreTitle);
    this.#restore.addEventListener("click", () => this.#send((path) => change("DELETE", path)));

    const form = make("form", {}, this.#spec, make("button", { class: "small" }, "Apply"),
      this.#restore);
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      const typed = this.#spec.value;
      if (this.#edited.has(this.#spec)) this.#edit(() => typed, this.#spec);
    });
    this.#box.addEventListener("input", ({ target }) => this.#edited.add(target));
    this.#box.append(
      make("header", {}, make("h3", { class: "label" }, "Link"), this.#summary,
        this.#makeDirections(parent.id)),
      this.#chips,
      make("div", { class: "sliders" }, ...this.#sliders.map(({ row }) => row)),
      form,
      this.#error);
    parent.append(this.#box);
  }

  /** @param {Preset[]} presets */
  setPresets(presets) {
    this.#presets = presets;
    this.#chips.replaceChildren(...[null, ...presets].map((preset) => {
      const value = preset ? `preset=${preset.name}` : "";
      const chip = make("button", { type: "button", class: "small", value },
        preset?.name ?? "clean");
      chip.title = preset?.spec ?? "No delay and no loss";
      chip.addEventListener("click", () => this.#edit(() => value));
      return chip;
    }));
    this.#draw();
  }

  /** @param {boolean} enabled */
  setEnabled(enabled) {
    this.#box.disabled = !enabled;
  }

  /**
   * @param {string} path Of the session or the route.
   * @param {Link & {own?: boolean}} link
   * @param {number} askedAt When it was read: what is older than the last change is ignored.
   */
  show(path, link, askedAt) {
    if (path !== this.#path) {
      this.#path = path;
      this.#discardEdits();
    } else if (this.#waiting > 0 || askedAt < this.#changedAt) {
      return;
    }
    this.#link = link;
    this.#draw();
  }

  /** @param {string} name */
  #makeDirections(name) {
    const group = make("fieldset", { class: "segments", "aria-label": "Direction to change" });
    for (const [value, title] of [["", "Both"], ["up", "↑ Up"], ["down", "↓ Down"]]) {
      const radio = make("input", { type: "radio", name, value });
      radio.checked = !value;
      group.append(make("label", {}, radio, title));
    }
    onChoice(group, (value) => {
      this.#directions = DIRECTIONS.filter((direction) => !value || direction === value);
      this.#discardEdits();
      this.#draw();
    });
    return group;
  }

  /** @param {typeof SLIDERS[number]} slider */
  #makeSlider({ key, title, unit, max, step, limit }) {
    const shared = { name: key, min: "0", "aria-label": `${title} in ${unit}` };
    const range = make("input", { ...shared, type: "range", max: `${max}`, step: `${step}` });
    const number = make("input", { ...shared, type: "number", max: `${limit}`, step: "any" });
    range.addEventListener("input", () => {
      number.value = range.value;
      fillTrack(range);
    });
    for (const field of [range, number]) {
      field.addEventListener("change", () => {
        const value = field.valueAsNumber;
        this.#edited.delete(field);
        if (value >= 0 && value <= limit) this.#edit((spec) => specWith(spec, key, value, unit));
        else setText(this.#error, `${title} "${field.value}" is not from 0 to ${limit} ${unit}.`);
      });
      field.addEventListener("blur", () => this.#edited.delete(field));
    }
    const row = make("div", { class: "slider" }, make("span", {}, title), range, number,
      make("span", { class: "quiet" }, unit));
    return { key, range, number, row };
  }

  #discardEdits() {
    this.#edited.clear();
    setText(this.#error, "");
  }

  /**
   * @param {(spec: string) => string} rewrite
   * @param {HTMLInputElement} [field] Keeps what was typed, should midlane refuse it.
   */
  #edit(rewrite, field) {
    const directions = this.#directions;
    this.#send((path, link) => change("PUT", path,
      Object.fromEntries(directions.map((way) => [way, rewrite(link[way])]))), field);
  }

  /**
   * Changes go one at a time, so that each builds on the last and none overtakes another.
   * @param {(path: string, link: Link) => Promise<Session | Route>} request
   * @param {HTMLInputElement} [field]
   */
  #send(request, field) {
    const path = this.#path;
    const link = this.#link;
    this.#discardEdits();
    this.#waiting++;
    this.#queue = this.#queue.then(async () => {
      try {
        const answer = await request(`${path}/netem`, path === this.#path ? this.#link : link);
        if (path === this.#path) this.#link = "status" in answer ? answer.status.link : answer.link;
      } catch (error) {
        if (field && path === this.#path) this.#edited.add(field);
        setText(this.#error, messageOf(error));
      }
      this.#changedAt = performance.now();
      if (--this.#waiting > 0) return;
      this.#draw();
      this.#changed();
    });
  }

  #draw() {
    const link = this.#link;
    const specs = this.#directions.map((direction) => link[direction]);
    const common = specs.every((spec) => spec === specs[0]) ? specs[0] : null;

    for (const { key, range, number } of this.#sliders) {
      if (this.#edited.has(range) || this.#edited.has(number)) continue;
      const values = specs.map((spec) => specValue(spec, key, this.#presets));
      const text = new Set(values).size === 1 ? String(values[0]) : "";
      range.value = String(Math.max(...values));
      fillTrack(range);
      if (number.value !== text) number.value = text;
      number.placeholder = text ? "" : "mixed";
    }
    for (const chip of this.#chips.querySelectorAll("button")) {
      chip.setAttribute("aria-pressed", String(chip.value === common));
    }
    if (!this.#edited.has(this.#spec) && this.#spec.value !== (common ?? "")) {
      this.#spec.value = common ?? "";
    }
    this.#spec.placeholder = common === null
      ? `↑ ${link.up || "off"}  ↓ ${link.down || "off"}`
      : "Any spec, as in rate=1mbit,mtu=1200";
    this.#restore.disabled = link.own === false;

    const roundTrip = specValue(link.up, "delay", this.#presets) +
      specValue(link.down, "delay", this.#presets);
    const owner = link.own === undefined ? "" : link.own ? "their own" : "the route's";
    setText(this.#summary,
      [owner, roundTrip && `+${amount(roundTrip)} ms round trip`].filter(Boolean).join(" · "));
  }
}
