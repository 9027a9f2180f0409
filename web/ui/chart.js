// Live charts of the last few minutes, by dygraphs.
import { pageSignal } from "../feed.js";
import * as words from "../words.js";
import { h, patch } from "./dom.js";

const SPAN_MS = 240000;

// dygraphs writes its axes' labels through innerHTML. The content policy sends every such write here, where
// it is made plain text. Its legend needs inline styles, which the policy forbids, so the charts have their own.
globalThis.trustedTypes?.createPolicy("default", { createHTML: (text) => text.replaceAll("<", "&lt;") });
Dygraph.PLUGINS = Dygraph.PLUGINS.filter((plugin) => plugin !== Dygraph.Plugins.Legend);

/** @typedef {object} Series
 * @property {string} label
 * @property {string} colour A class of graphics.css
 * @property {(now: Sample, before: Sample) => number | null} value
 */

/** @typedef {{title: string, series: Series[], format: (value: number) => string,
 *   tick: (value: number) => string, least: number}} Chart `least` is the lowest top of its axis. */

/** @param {"published" | "delivered" | "acknowledged"} total @returns {Series["value"]} */
const perSecond = (total) => (now, before) =>
  (Math.max(now[total] - before[total], 0) * 1000) / (now.time - before.time);

/** The mean time from delivery to acknowledgement between two samples. @type {Series["value"]} */
export function processingTime(now, before) {
  const count = (now.processed ?? 0) - (before.processed ?? 0);
  return count > 0 ? ((now.processing_ms ?? 0) - (before.processing_ms ?? 0)) / count : null;
}

/** @type {Record<"throughput" | "backlog" | "processing", Chart>} */
export const CHARTS = {
  throughput: {
    title: "Throughput",
    series: [
      { label: "In", colour: "first", value: perSecond("published") },
      { label: "Done", colour: "second", value: perSecond("acknowledged") },
    ],
    format: words.rate,
    tick: words.compact,
    least: 1,
  },
  backlog: {
    title: "Backlog",
    series: [{ label: "Ready", colour: "third", value: (now) => now.ready }],
    format: words.count,
    tick: words.compact,
    least: 5,
  },
  processing: {
    title: "Processing time",
    series: [{ label: "Mean", colour: "fourth", value: processingTime }],
    format: words.duration,
    tick: (value) => (value ? words.duration(value) : "0"),
    least: 5,
  },
};

/** @param {number} from @param {number} to */
function minuteTicks(from, to) {
  const ticks = [];
  for (let time = Math.ceil(from / 60000) * 60000; time <= to; time += 60000) {
    ticks.push({ v: time, label: words.timeOfDay(time).replace(/\D00$/, "") });
  }
  return ticks;
}

/** @param {Chart} chart @param {HTMLElement} plot @param {(row?: number) => void} showRow */
function createGraph({ series, tick }, plot, showRow) {
  const graph = new Dygraph(plot, [[0, ...series.map(() => 0)]], {
    labels: ["time", ...series.map(({ label }) => label)],
    strokeWidth: 1.75,
    fillGraph: true,
    fillAlpha: 0.08,
    drawPoints: false,
    pointSize: 1.5,
    rightGap: 14,
    yRangePad: 2,
    interactionModel: {},
    highlightCallback: (_event, _x, _points, row) => showRow(row),
    unhighlightCallback: () => showRow(),
    axes: {
      x: { drawGrid: false, ticker: minuteTicks },
      y: { axisLabelWidth: 44, pixelsPerLabel: 36, axisLabelFormatter: (value) => tick(Number(value)) },
    },
  });
  pageSignal().addEventListener("abort", () => graph.destroy());
  return graph;
}

/** @template {{history: Sample[]}} Data @param {import("../feed.js").Feed<Data>} feed @param {Chart} chart */
export function liveChart(feed, chart) {
  const legend = h("div", "legend");
  const plot = h("div", {
    class: "plot",
    role: "img",
    "aria-label": `${chart.title} in the last four minutes`,
  });
  /** @type {(number | null)[][]} */
  let rows = [];
  /** @type {InstanceType<typeof Dygraph> | undefined} */
  let graph;

  /** @param {number} [index] The row under the pointer, if there is one */
  function showRow(index) {
    const [time, ...values] = rows.at(index ?? -1) ?? [];
    const items = chart.series.map(({ label, colour }, i) => {
      const value = values[i];
      const text = typeof value === "number" ? chart.format(value) : "–";
      return h("span", {}, h("i", colour), label, h("b", {}, text));
    });
    patch(legend, index !== undefined && h("span", {}, words.timeOfDay(Number(time))), items);
  }

  feed.onData(({ history }) => {
    rows = history
      .slice(1)
      .map((now, i) => [now.time, ...chart.series.map(({ value }) => value(now, history[i]))]);
    showRow();
    if (!rows.length) return;
    graph ??= createGraph(chart, plot, showRow);
    const end = history[history.length - 1].time;
    const highest = Math.max(chart.least, ...rows.flatMap((row) => row.slice(1).map(Number)));
    const rule = getComputedStyle(plot).outlineColor;
    graph.updateOptions({
      file: rows,
      dateWindow: [end - SPAN_MS, end],
      valueRange: [0, highest * 1.1],
      colors: [...legend.querySelectorAll("i")].map((swatch) => getComputedStyle(swatch).backgroundColor),
      gridLineColor: rule,
      axisLineColor: rule,
    });
  });
  return h("section", "card chart", h("header", {}, h("h2", {}, chart.title), legend), plot);
}
