// One key of a link, as a slider and a box for its number.

import { make } from "./dom.js";

/**
 * @typedef {object} Scale
 * @property {string} key
 * @property {string} title
 * @property {string} unit
 * @property {number} max Of the slider.
 * @property {number} step
 * @property {number} limit Of the box.
 */

export class Slider {
  #range;
  #number;

  /**
   * @param {Scale} scale
   * @param {(value: number | null) => void} moved Null takes the move back.
   */
  constructor(scale, moved) {
    const { key, title, unit, max, step, limit } = scale;
    const shared = { name: key, min: "0", "aria-label": `${title} in ${unit}` };
    const range = make("input", { ...shared, type: "range", max: `${max}`, step: `${step}` });
    const number = make("input",
      { ...shared, type: "number", max: `${limit}`, step: "any", required: "" });
    this.scale = scale;
    this.#range = range;
    this.#number = number;
    this.row = make("div", { class: "slider" }, make("span", {}, title), range, number,
      make("span", { class: "quiet" }, unit));

    range.addEventListener("input", () => moved(range.valueAsNumber));
    number.addEventListener("input", () =>
      moved(number.validity.valid ? number.valueAsNumber : null));
  }

  /**
   * What is wrong with the number that was typed, if anything.
   * @param {EventTarget | null} typing
   */
  problem(typing) {
    const { title, limit, unit } = this.scale;
    return typing !== this.#number || this.#number.validity.valid ? ""
      : `${title} "${this.#number.value}" is not from 0 to ${limit} ${unit}.`;
  }

  /**
   * @param {number[]} values One for each direction shown.
   * @param {EventTarget | null} typing A field that is left as it is.
   */
  show(values, typing) {
    const range = this.#range;
    const text = new Set(values).size === 1 ? String(values[0]) : "";
    range.value = String(Math.max(...values));
    range.style.setProperty("--filled", `${(100 * range.valueAsNumber) / this.scale.max}%`);
    if (typing !== this.#number && this.#number.value !== text) this.#number.value = text;
    this.#number.placeholder = text ? "" : "mixed";
  }
}
