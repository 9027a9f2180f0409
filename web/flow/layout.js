// Places a graph in columns, so that messages flow from left to right and few edges cross.
// The same graph always gets the same places, so the map stands still while its numbers change.

/** @typedef {import("./graph.js").Edge} Edge */

/** A vertex's place, or that of an edge where it passes through a column.
 * @typedef {{column: number, y: number, height: number, before: Slot[], after: Slot[]}} Slot */

const VERTEX_ROOM = 64;
const PASSAGE_ROOM = 36;
const SWEEPS = 4;

/** Orders the vertices so that only the edges that close a cycle lead backwards.
 * @param {string[]} ids @param {Edge[]} edges */
function flowOrder(ids, edges) {
  const seen = new Set();
  /** @type {string[]} */
  const order = [];
  /** @param {string} id */
  function visit(id) {
    if (seen.has(id)) return;
    seen.add(id);
    for (const edge of edges) if (edge.from === id) visit(edge.to);
    order.unshift(id);
  }
  const targets = new Set(edges.map((edge) => edge.to));
  const backwards = ids.toReversed();
  backwards.filter((id) => !targets.has(id)).forEach(visit);
  ids.forEach(visit);
  return order;
}

/** @param {string[]} order @param {Edge[]} edges Those that lead forwards */
function assignColumns(order, edges) {
  const columns = new Map(order.map((id) => [id, 0]));
  /** @param {string} id */
  const of = (id) => columns.get(id) ?? 0;
  for (const id of order) {
    for (const { from, to } of edges) if (from === id) columns.set(to, Math.max(of(to), of(id) + 1));
  }
  for (const id of order.filter((each) => !of(each))) {
    const next = edges.filter((edge) => edge.from === id).map((edge) => of(edge.to));
    if (next.length) columns.set(id, Math.min(...next) - 1); // a source moves up to what it feeds
  }
  return of;
}

/** Puts the slots as near to their neighbours' mean as they can be without overlapping.
 * @param {Slot[]} column @param {"before" | "after"} side */
function settle(column, side) {
  for (const slot of column) {
    if (slot[side].length) slot.y = slot[side].reduce((sum, other) => sum + other.y, 0) / slot[side].length;
  }
  column.sort((a, b) => a.y - b.y);
  /** @type {{slots: Slot[], top: number, height: number}[]} Runs of slots that touch */
  const runs = [];
  for (const slot of column) {
    let run = { slots: [slot], top: slot.y - slot.height / 2, height: slot.height };
    for (let last; (last = runs.at(-1)) && last.top + last.height > run.top; runs.pop()) {
      const slots = [...last.slots, ...run.slots];
      const top = (last.top * last.slots.length + (run.top - last.height) * run.slots.length) / slots.length;
      run = { slots, top, height: last.height + run.height };
    }
    runs.push(run);
  }
  for (const run of runs) stack(run.slots, run.top);
}

/** @param {Slot[]} slots @param {number} top */
function stack(slots, top) {
  for (const slot of slots) {
    slot.y = top + slot.height / 2;
    top += slot.height;
  }
}

/** Lays out one connected part, and gives its bottom. @param {Slot[]} slots @param {number} top */
function arrange(slots, top) {
  const count = Math.max(...slots.map((slot) => slot.column)) + 1;
  const columns = Array.from({ length: count }, (_, i) => slots.filter((slot) => slot.column === i));
  for (const column of columns) stack(column, 0);
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const column of columns.toReversed()) settle(column, "after");
    for (const column of columns) settle(column, "before");
  }
  const shift = top - Math.min(...slots.map((slot) => slot.y - slot.height / 2));
  for (const slot of slots) slot.y = Math.round(slot.y + shift);
  return Math.max(...slots.map((slot) => slot.y + slot.height / 2));
}

/** The connected parts, the largest first. @param {Slot[]} slots */
function partsOf(slots) {
  const left = new Set(slots);
  const parts = [];
  for (const first of left) {
    const part = new Set([first]);
    for (const slot of part) {
      left.delete(slot);
      for (const other of [...slot.before, ...slot.after]) part.add(other);
    }
    parts.push([...part]);
  }
  return parts.sort((a, b) => b.length - a.length);
}

/** @param {import("./graph.js").Graph} graph
 * @returns {{places: Map<string, Slot>, ways: Map<Edge, Slot[]>, height: number}} A way is from left to right. */
export function layOut(graph) {
  const edges = [...graph.edges]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, edge]) => edge)
    .filter((edge) => edge.from !== edge.to);
  const order = flowOrder([...graph.vertices.keys()].sort(), edges);
  const columnOf = assignColumns(
    order,
    edges.filter(({ from, to }) => order.indexOf(from) < order.indexOf(to)),
  );
  /** @type {(column: number, height: number) => Slot} */
  const newSlot = (column, height) => ({ column, y: 0, height, before: [], after: [] });
  const places = new Map(order.map((id) => [id, newSlot(columnOf(id), VERTEX_ROOM)]));
  const ways = new Map();
  for (const edge of edges) {
    const [left, right] = [edge.from, edge.to]
      .flatMap((id) => places.get(id) ?? [])
      .sort((a, b) => a.column - b.column);
    const way = [left];
    for (let column = left.column + 1; column <= right.column; column++) {
      const slot = column < right.column ? newSlot(column, PASSAGE_ROOM) : right;
      way[way.length - 1].after.push(slot);
      slot.before.push(way[way.length - 1]);
      way.push(slot);
    }
    ways.set(edge, way);
  }
  const parts = partsOf([...places.values()]);
  const loners = parts.filter((part) => part.length === 1).flat();
  let height = parts.filter((part) => part.length > 1).reduce((top, part) => arrange(part, top) + 12, 0);
  const perRow = Math.max(3, ...[...places.values()].map((slot) => slot.column + 1));
  loners.forEach((slot, i) => {
    if (i % perRow === 0) height += VERTEX_ROOM;
    Object.assign(slot, { column: i % perRow, y: height - VERTEX_ROOM / 2 });
  });
  return { places, ways, height };
}
