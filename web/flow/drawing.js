// The flow map as SVG.
import { h, svg } from "../ui/dom.js";
import * as words from "../words.js";
import { layOut } from "./layout.js";

/** @typedef {import("./layout.js").Slot} Slot */

const WIDTH = 152;
const HEIGHT = 44;
const GAP = 128;
const MARGIN = 20;
const SMALLEST_SCALE = 0.72; // a map that would have to shrink more is scrolled

const EDGE_NAMES = new Map([
  ["dead_letter", "dead letters"],
  ["alternate", "if unrouted"],
]);

/** @param {Slot} slot */
const leftOf = (slot) => MARGIN + slot.column * (WIDTH + GAP);

/** @param {import("./graph.js").Vertex} vertex @param {Slot} slot @param {boolean} isFocus */
function drawVertex({ id, kind, name, note, href, hasMore, isTraced, isTroubled }, slot, isFocus) {
  const marks = Object.entries({ focus: isFocus, traced: isTraced, troubled: isTroubled });
  const height = note ? HEIGHT : 28;
  const width = note || slot.after.length ? WIDTH : 112;
  const rx = ["queue", "route", "workflow"].includes(kind) ? 6 : height / 2;
  return svg(
    "a",
    {
      href,
      "data-key": id,
      class: ["vertex", kind, ...marks.filter(([, holds]) => holds).map(([mark]) => mark)].join(" "),
      transform: `translate(${leftOf(slot)} ${slot.y})`,
    },
    svg(
      "title",
      {},
      `${name}${note && `, ${note}`}${hasMore ? ". It has more bindings than are shown." : ""}`,
    ),
    hasMore && svg("rect", { class: "more", x: 4, y: 4 - height / 2, width, height, rx }),
    svg("rect", { y: -height / 2, width, height, rx }),
    svg("text", { class: "title", x: width / 2, y: note ? -3 : 4 }, words.shortened(name, 20)),
    note && svg("text", { class: "note", x: width / 2, y: 13 }, words.shortened(note, 24)),
  );
}

/** @param {Slot[]} way */
function curveOf(way) {
  const pieces = way.slice(1).map((slot, i) => {
    const [start, end] = [leftOf(way[i]) + WIDTH, leftOf(slot)];
    const bend = start + GAP * 0.3;
    return `${i ? "L" : "M"}${start} ${way[i].y}C${bend} ${way[i].y} ${bend} ${slot.y} ${end - GAP * 0.25} ${slot.y}H${end}`;
  });
  return pieces.join("");
}

/** An edge's words go at the end where it is alone. @param {Slot[]} way */
function labelPlace(way) {
  const [first, last] = [way[0], way[way.length - 1]];
  if (way.length > 2) return { x: leftOf(way[1]) + WIDTH / 2, y: way[1].y, anchor: "middle" };
  if (last.before.length === 1) return { x: leftOf(last) - 12, y: last.y, anchor: "end" };
  if (first.after.length === 1) return { x: leftOf(first) + WIDTH + 8, y: first.y, anchor: "start" };
  return { x: leftOf(first) + WIDTH + GAP * 0.36, y: (first.y + last.y) / 2, anchor: "middle" };
}

/** @param {import("./graph.js").Edge} edge @param {Slot[]} way @param {boolean} isBackwards */
function drawEdge({ kind, keys, rate, isTraced }, way, isBackwards) {
  const style = `edge ${kind} ${rate ? "busy" : ""} ${isTraced ? "traced" : ""}`;
  const last = way[way.length - 1];
  const arrow = isBackwards
    ? `M${leftOf(way[0]) + WIDTH} ${way[0].y}l8 -4.5v9z`
    : `M${leftOf(last)} ${last.y}l-8 -4.5v9z`;
  const thickness = Math.min(1.25 + Math.log10(1 + (rate ?? 0)) * 0.5, 3.5);
  const name = EDGE_NAMES.get(kind) ?? keys.join(", ");
  const { x, y, anchor } = labelPlace(way);
  return {
    line: svg(
      "g",
      style,
      svg("path", { class: "line", d: curveOf(way), "stroke-width": thickness.toFixed(1) }),
      svg("path", { class: "arrow", d: arrow }),
    ),
    label: svg(
      "g",
      { class: style, "text-anchor": anchor },
      svg("title", {}, name),
      svg("text", { class: "key", x, y: y - 7 }, words.shortened(name, 17)),
      rate ? svg("text", { class: "rate", x, y: y + 15 }, words.rate(rate)) : null,
    ),
  };
}

/** @param {import("./graph.js").Graph} graph @param {string} focus @param {number} room The width at hand */
export function drawMap(graph, focus, room) {
  const { places, ways, height } = layOut(graph);
  const width = Math.max(...[...places.values()].map(leftOf)) + WIDTH + MARGIN;
  const scale = Math.min(1, Math.max(room / width, SMALLEST_SCALE));
  const edges = [...ways].map(([edge, way]) => drawEdge(edge, way, way[0] !== places.get(edge.from)));
  const vertices = [...places].map(([id, slot]) => {
    const vertex = graph.vertices.get(id);
    return vertex && drawVertex(vertex, slot, id === focus);
  });
  const isTracing = [...graph.vertices.values()].some((vertex) => vertex.isTraced);
  const picture = svg(
    "svg",
    {
      class: isTracing ? "map tracing" : "map",
      viewBox: `0 ${-MARGIN} ${width} ${height + 2 * MARGIN}`,
      width: Math.floor(width * scale),
      role: "group",
      "aria-label": "Flow map",
    },
    svg(
      "g",
      {},
      edges.map(({ line }) => line),
    ),
    svg(
      "g",
      {},
      edges.map(({ label }) => label),
    ),
    svg("g", {}, vertices),
  );
  return h("div", "scroller", picture);
}
