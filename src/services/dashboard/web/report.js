// The page of --report-html. picture/page.c joins it and its imports, each of one line, into one.

import { byId, make } from "./dom.js";
import { amount, bitRate, count, duration, visible } from "./format.js";
import { Plot } from "./plot.js";

/**
 * @typedef {{address: string | null, route: string, link: string, up: number[][],
 *   down: number[][]}} Client Each row is a slice's index and its measures.
 * @typedef {{at_s: number, route: string, up: string | null, down: string | null,
 *   rebind: boolean}} Step
 * @typedef {{started: string, duration_s: number, slice_s: number, clients: Client[],
 *   steps: Step[], steps_played: number}} Run
 * @typedef {{key: string, values: string[]}} Axis
 * @typedef {{runs: number, passed: number, command: string}} Cell
 * @typedef {{rows: Axis, columns: Axis, cells: Cell[], verdict: string}} Sweep
 * @typedef {ReturnType<typeof sliceOf>} Slice
 * @typedef {(slice: Slice, seconds: number) => number} Reading NaN where there is none.
 * @typedef {{title: string, least: number, write: (value: number) => string, measured: Reading,
 *   asked: Reading, unasked?: string, worst?: Reading}} Measure
 */

/** @param {number[]} row As picture/timeline.c orders it. */
function sliceOf([index, offered, lost, delivered, bits, delay, limited, chosen, askedDelay,
  askedLoss, askedRate, worst]) {
  const asked = { askedDelay, askedLoss, askedRate };
  return { index, offered, lost, delivered, bits, delay, limited, chosen, worst, ...asked };
}

/** @type {Measure[]} */
const MEASURES = [
  {
    title: "delay, ms", least: 10, write: (value) => `${amount(value)} ms`,
    measured: (slice) => slice.delay / slice.delivered,
    asked: (slice) => slice.askedDelay / slice.offered,
    worst: (slice) => (slice.delivered ? slice.worst : NaN),
  },
  {
    title: "loss, %", least: 2, write: (value) => `${amount(value)} %`, unasked: "chosen packets",
    measured: (slice) => (100 * slice.lost) / slice.offered,
    asked: (slice) => (100 * slice.askedLoss) / (slice.offered - slice.chosen),
  },
  {
    title: "rate, bit/s", least: 1000, write: bitRate, unasked: "no limit",
    measured: (slice, seconds) => slice.bits / seconds,
    asked: (slice) => slice.askedRate / slice.limited,
  },
];

/** @param {number} seconds */
function elapsed(seconds) {
  return seconds < 60 ? `${amount(seconds)} s` : duration(seconds);
}

/** @param {string} word */
function shellWord(word) {
  if (/^[\w@%+=:,./-]+$/.test(word)) return word;
  if (visible(word) === word) return `'${word.replaceAll("'", "'\\''")}'`;
  return `$'${visible(word.replace(/['\\]/g, "\\$&"))}'`;
}

/**
 * @param {Run} run
 * @param {Client} client
 * @param {"up" | "down"} way
 * @param {Measure} measure
 */
function chartOf(run, client, way, measure) {
  const rows = client[way];
  const slices = rows.map(sliceOf);
  const total = sliceOf(rows.reduce((sum, row) => sum.map((value, i) => value + row[i])));
  const seconds = (slices[slices.length - 1].index - slices[0].index + 1) * run.slice_s;
  const [measured, asked] = [measure.measured, measure.asked].map((read) => read(total, seconds));
  const remark = `${Number.isNaN(asked) ? measure.unasked : `asked ${measure.write(asked)}`} · ` +
    `measured ${Number.isNaN(measured) ? "nothing" : measure.write(measured)}`;
  /** @param {Reading} read */
  const pointsOf = (read) => slices
    .filter(({ index }) => index * run.slice_s <= run.duration_s)
    .map((slice) => ({
      age: Math.max(0, run.duration_s - (slice.index + 0.5) * run.slice_s),
      value: read(slice, run.slice_s),
    }))
    .map((point, i, all) => ({ ...point, afterGap: i > 0 && Number.isNaN(all[i - 1].value) }))
    .filter(({ value }) => !Number.isNaN(value));
  const box = make("div", { class: "plot" });

  new Plot(box).draw({
    span: run.duration_s,
    least: measure.least,
    label: `${way} ${measure.title}: ${remark}`,
    timeLabel: (age) => elapsed(run.duration_s - age),
    marks: run.steps.filter(({ route }) => route === client.route && !client.link)
      .map(({ at_s: at }) => run.duration_s - at),
    series: [
      { shape: "line", name: `worst ${way}`, points: measure.worst ? pointsOf(measure.worst) : [] },
      { shape: "line", name: `measured ${way}`, points: pointsOf(measure.measured) },
      { shape: "line", name: "asked", points: pointsOf(measure.asked) },
    ],
  });
  return make("figure", { class: `chart card ${way}` },
    make("figcaption", {}, make("b", { class: "way" }, `${way} ${measure.title}`),
      make("span", { class: "hint" }, remark)),
    box);
}

/**
 * @param {Run} run
 * @param {Client} client
 */
function clientSection(run, client) {
  const names = [client.link, client.address ?? "All further clients",
    client.route === "main" ? "" : client.route];
  const ways = /** @type {const} */ (["up", "down"]).filter((way) => client[way].length > 0);
  const counts = ways.map((way) => {
    const slices = client[way].map(sliceOf);
    /** @param {"lost" | "offered"} key */
    const sum = (key) => count(slices.reduce((all, slice) => all + slice[key], 0));
    return `${way}: ${sum("lost")} of ${sum("offered")} lost`;
  });
  return make("section", { class: "client" },
    make("h2", {}, visible(names.filter(Boolean).join(" · "))),
    make("p", { class: "hint" }, counts.join(" · ")),
    ...ways.map((way) => make("div", { class: "lane" },
      ...MEASURES.map((measure) => chartOf(run, client, way, measure)))));
}

/**
 * @param {"th" | "td"} tag
 * @param {string[]} texts
 */
function rowOf(tag, texts) {
  return make("tr", {}, ...texts.map((text) => make(tag, {}, visible(text))));
}

/** @param {Run} run */
function stepsSection({ steps, steps_played: played }) {
  /** @param {string | null} spec */
  const link = (spec) => (spec === null ? "unchanged" : spec || "off");
  return make("section", { id: "steps" }, make("h2", {}, "Scenario steps"),
    make("table", {}, rowOf("th", ["at", "route", "up", "down", "rebind"]),
      ...steps.map((step) => rowOf("td", [elapsed(step.at_s), step.route,
        link(step.up), link(step.down), step.rebind ? "yes" : ""]))),
    played > steps.length ? `${count(played - steps.length)} later steps are not shown.` : "");
}

/** @param {Run} run */
function runSections(run) {
  const key = `Started ${run.started} and ran for ${elapsed(run.duration_s)}. A point is the ` +
    `mean of ${elapsed(run.slice_s)}. Solid is measured, dashed is asked, faint is the worst ` +
    "delay, and an upright line is a scenario step.";
  return [
    make("p", { class: "hint" }, run.clients.length > 0 ? key : "No datagram came to the link."),
    ...run.clients.map((client) => clientSection(run, client)),
    ...(run.steps.length > 0 ? [stepsSection(run)] : []),
  ];
}

/** @param {Cell} cell */
function gridCell({ runs, passed }) {
  if (runs === 0) return make("td", { class: "quiet" }, "not run");
  const verdict = passed === runs ? "passed" : passed > 0 ? "mixed" : "failed";
  return make("td", { class: verdict }, `${passed} of ${runs}`);
}

/** @param {Sweep} sweep */
function sweepSections({ rows, columns, cells, verdict }) {
  const width = columns.values.length;
  /** @param {Axis} axis */
  const labels = ({ key, values }) => values.map((value) => (key ? `${key}=${value}` : "passed"));
  const commands = cells.map(({ command }) => command).filter(Boolean);
  return [
    make("section", { id: "grid" }, make("h2", {}, "Runs that passed"),
      make("pre", {}, verdict.split("\n").map(visible).join("\n")),
      make("table", {}, rowOf("th", ["", ...labels(columns)]),
        ...labels(rows).map((label, row) => make("tr", {}, make("th", {}, visible(label)),
          ...cells.slice(row * width, (row + 1) * width).map(gridCell))))),
    ...(commands.length > 0
      ? [make("section", {}, make("h2", {}, "To repeat a failure"),
        ...commands.map((command) => make("pre", { class: "card" }, visible(command))))]
      : []),
  ];
}

/** @type {{version: string, command: string[], run?: Run, sweep?: Sweep}} */
const data = JSON.parse(byId("data", "script").text);

byId("report").replaceChildren(
  make("header", {}, make("h1", {}, data.sweep ? "midlane sweep" : "midlane report"),
    make("p", { class: "hint" }, `To repeat it, with midlane ${data.version}:`),
    make("pre", { class: "card", id: "command" }, data.command.map(shellWord).join(" "))),
  ...(data.sweep ? sweepSections(data.sweep) : []),
  ...(data.run ? runSections(data.run) : []));
