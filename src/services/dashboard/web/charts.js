// The three charts: traffic, drops and added delay.

import { byId, make, onChoice, setText } from "./dom.js";
import { amount, bitRate, count, dropReason, duration } from "./format.js";
import { Plot } from "./plot.js";
import { DIRECTIONS } from "./types.js";

/** @import { Rates, Sample } from "./history.js" */

/**
 * @typedef {object} Chart
 * @property {keyof Rates} rate
 * @property {string} title
 * @property {string} unit
 * @property {number} least
 * @property {(sample: Sample, shown: Sample[]) => string} remark
 */

/** @param {Sample[]} samples */
function dropsByReason(samples) {
  /** @type {Map<string, number>} */
  const totals = new Map();
  for (const [reason, dropped] of samples.flatMap(({ reasons }) => reasons)) {
    totals.set(reason, (totals.get(reason) ?? 0) + dropped);
  }
  return [...totals].sort((a, b) => b[1] - a[1])
    .map(([reason, total]) => `${count(total)} ${dropReason(reason)}`).join(" · ");
}

/** @type {Chart[]} */
const CHARTS = [
  {
    rate: "packets", title: "Traffic", unit: "packets/s", least: 10,
    remark: ({ up, down }) => `↑ ${bitRate(up.bits)} · ↓ ${bitRate(down.bits)}`,
  },
  {
    rate: "drops", title: "Drops", unit: "packets/s", least: 2,
    remark: (_sample, shown) => dropsByReason(shown) || "none",
  },
  {
    rate: "delayMs", title: "Added delay", unit: "ms", least: 10,
    remark: ({ up, down }) =>
      (up.delayMs || down.delayMs ? "mean of those delayed" : "nothing is delayed"),
  },
];

/** @param {Chart} chart */
function makeCard(chart) {
  const remark = make("span", { class: "hint" });
  const readings = {
    up: make("span", { class: "reading up" }),
    down: make("span", { class: "reading down" }),
  };
  const unit = make("span", { class: "hint" });
  const box = make("div", { class: "plot" });
  byId("charts").append(make("figure", { class: "chart card", id: `chart-${chart.rate}` },
    make("figcaption", {}, make("b", {}, chart.title), remark),
    make("p", { class: "readings" }, readings.up, readings.down, unit),
    box));
  return { chart, remark, readings, unit, box, plot: new Plot(box) };
}

export class Charts {
  #cards = CHARTS.map(makeCard);
  #span = 60;
  #now = 0;
  /** @type {Sample[]} */
  #samples = [];
  /** @type {number | null} The age under the pointer. */
  #pointed = null;

  constructor() {
    onChoice(byId("span"), (value) => {
      this.#span = Number(value);
      this.#draw();
    });
    for (const { box, plot } of this.#cards) {
      box.addEventListener("pointermove", ({ clientX }) => this.#point(plot.ageAt(clientX)));
      box.addEventListener("pointerleave", () => this.#point(null));
    }
  }

  /**
   * @param {Sample[]} samples
   * @param {number} now On the samples' clock.
   */
  show(samples, now) {
    this.#samples = samples;
    this.#now = now;
    this.#draw();
  }

  /** @param {number | null} age */
  #point(age) {
    this.#pointed = age;
    this.#draw();
  }

  #draw() {
    const now = this.#now;
    const shown = this.#samples.filter(({ time }) => now - time <= this.#span);
    const wanted = now - (this.#pointed ?? 0);
    const reach = this.#pointed === null ? 3 : this.#span / 20;
    const [sample] = shown.filter(({ time }) => Math.abs(time - wanted) <= reach)
      .sort((a, b) => Math.abs(a.time - wanted) - Math.abs(b.time - wanted));
    const cursor = sample && this.#pointed !== null ? now - sample.time : undefined;

    for (const { chart, remark, readings, unit, plot } of this.#cards) {
      const [up, down] = DIRECTIONS.map((way) => amount(sample ? sample[way][chart.rate] : null));
      setText(readings.up, up);
      setText(readings.down, down);
      setText(unit, chart.unit + (cursor ? `, ${duration(cursor)} ago` : ""));
      remark.title = sample ? chart.remark(sample, cursor === undefined ? shown : [sample]) : "";
      setText(remark, remark.title || "no reading");
      plot.draw({
        span: this.#span,
        least: chart.least,
        cursor,
        label: `${chart.title}: ${up} up and ${down} down, in ${chart.unit}`,
        series: DIRECTIONS.map((name) => ({
          shape: "line",
          name,
          points: shown.map((each) =>
            ({ age: now - each.time, value: each[name][chart.rate], afterGap: each.afterGap })),
        })),
      });
    }
  }
}
