// A small SVG chart of values over the recent past, with both axes.

import { compact } from "./format.js";

const MARGIN = { left: 34, right: 4, top: 9, bottom: 19 };
const DOT = "h0";
const CROSS = "m-2.5-2.5 5 5m0-5-5 5";

/**
 * @typedef {object} Point
 * @property {number} age Seconds before now.
 * @property {number} value
 * @property {boolean} [afterGap]
 */

/**
 * @typedef {object} Picture
 * @property {number} span The seconds that the width stands for.
 * @property {number} least The smallest top of the scale, so that noise stays flat.
 * @property {{shape: "line" | "dots" | "crosses", name: string, points: Point[]}[]} series
 * @property {string} label For a screen reader.
 * @property {(value: number) => string} [withUnit] Writes the scale, in place of bare numbers.
 * @property {string} [end] What the right edge is, if not now.
 * @property {number} [cursor] An age to mark.
 * @property {number[]} [marks] More of them.
 * @property {(age: number) => string} [timeLabel] Writes the time axis, in place of ages.
 */

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {string} text
 */
function shape(tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(text);
  return element;
}

/**
 * The next value whose half is round too.
 * @param {number} value
 */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 3, 4, 6, 8].find((step) => step * power >= value) ?? 10);
}

/** @param {number} age */
function ageLabel(age) {
  return age > 60 ? `−${age / 60} min` : `−${age} s`;
}

export class Plot {
  #svg = shape("svg", { role: "img" });
  #width = 0;
  #height = 0;
  /** @type {Picture | null} */
  #picture = null;

  /** @param {HTMLElement} box */
  constructor(box) {
    box.append(this.#svg);
    new ResizeObserver(([{ contentRect }]) => {
      this.#width = contentRect.width;
      this.#height = contentRect.height;
      if (this.#picture) this.draw(this.#picture);
    }).observe(box);
  }

  /** @param {number} clientX */
  ageAt(clientX) {
    const fromRight = this.#svg.getBoundingClientRect().right - MARGIN.right - clientX;
    return (fromRight / (this.#width - MARGIN.left - MARGIN.right)) * (this.#picture?.span ?? 0);
  }

  /** @param {Picture} picture */
  draw(picture) {
    this.#picture = picture;
    this.#svg.setAttribute("aria-label", picture.label);
    if (this.#width === 0) return;

    const { span, series, withUnit, cursor } = picture;
    const left = MARGIN.left + (withUnit ? 12 : 0);
    const right = this.#width - MARGIN.right;
    const bottom = this.#height - MARGIN.bottom;
    const top = roundUp(series.flatMap(({ points }) => points)
      .reduce((most, { value }) => Math.max(most, value * 1.05), picture.least));
    /** @param {number} age */
    const x = (age) => (right - (age / span) * (right - left)).toFixed(1);
    /** @param {number} value */
    const y = (value) => (bottom - (value / top) * (bottom - MARGIN.top)).toFixed(1);
    /** @param {Point} point */
    const at = ({ age, value }) => `${x(age)} ${y(value)}`;
    const parts = [];

    for (const value of [0, top / 2, top]) {
      const label = withUnit && value ? withUnit(value) : compact(value);
      parts.push(
        shape("path", { class: "grid", d: `M${left} ${y(value)}H${right}` }),
        shape("text", { x: left - 6, y: y(value), dy: 3.5, "text-anchor": "end" }, label));
    }
    for (const [anchor, age] of Object.entries({ start: span, middle: span / 2, end: 0 })) {
      const label = picture.timeLabel?.(age) ?? (age ? ageLabel(age) : (picture.end ?? "now"));
      parts.push(shape("text", { x: x(age), y: bottom + 15, "text-anchor": anchor }, label));
    }
    for (const { shape: kind, name, points } of series) {
      const steps = points.map((point, i) => {
        const joined = kind === "line" && i > 0 && !point.afterGap;
        return joined ? `L${at(point)}` : `M${at(point)}${kind === "crosses" ? CROSS : DOT}`;
      });
      parts.push(shape("path", { class: `${kind} ${name}`, d: steps.join("") }));
    }
    for (const age of [...(picture.marks ?? []), ...(cursor === undefined ? [] : [cursor])]) {
      parts.push(shape("path", { class: "cursor", d: `M${x(age)} ${MARGIN.top}V${bottom}` }));
    }
    this.#svg.replaceChildren(...parts);
  }
}
