// What the flow map draws: the broker's graph with its consumers, its rates and a traced message's way.
import { hrefs } from "../place.js";
import * as words from "../words.js";

/** @typedef {object} Vertex
 * @property {string} id
 * @property {string} kind
 * @property {string} name
 * @property {string} note
 * @property {string} href
 * @property {boolean} [isTroubled]
 * @property {boolean} [hasMore]
 * @property {boolean} [isTraced]
 */

/** @typedef {object} Edge
 * @property {string} from
 * @property {string} to
 * @property {string} kind
 * @property {string[]} keys Bindings between the same two are drawn as one.
 * @property {number | null} total The messages so far
 * @property {number} [rate]
 * @property {boolean} [isTraced]
 */

/** @param {string} kind @param {string} name */
export const idOf = (kind, name) => `${kind} ${name}`;

export class Graph {
  /** @type {Map<string, Vertex>} */
  vertices = new Map();
  /** @type {Map<string, Edge>} */
  edges = new Map();

  /** @param {string} vhost @param {Flow} flow */
  constructor(vhost, flow) {
    this.vhost = vhost;
    this.time = flow.time;
    const ids = flow.nodes.map((node, index) => {
      if (node.kind === "outside") return this.#addOutside(node, index);
      return node.status ? this.#addDefinition(node, node.status) : this.#addNode(node);
    });
    for (const { from, to, kind, key, messages } of flow.edges) {
      const edge = this.connect(ids[from], ids[to], kind);
      if (key) edge.keys.push(key);
      if (messages !== null) edge.total = (edge.total ?? 0) + messages;
    }
  }

  /** @param {Flow["nodes"][number]} node */
  #addNode({ kind, name, type, has_more: hasMore, ready = 0, consumers = 0, delivered = 0 }) {
    const waiting = type === "stream" ? `stream of ${words.compact(ready)}` : `${words.compact(ready)} ready`;
    const vertex = this.include(kind, name);
    Object.assign(vertex, { hasMore, note: kind === "queue" ? waiting : `${type} exchange` });
    if (consumers) {
      const id = idOf("consumers", name);
      const href = hrefs.queue(this.vhost, name, "consumers");
      this.vertices.set(id, {
        id,
        kind: "consumers",
        name: words.plural(consumers, "consumer"),
        note: "",
        href,
      });
      this.connect(vertex.id, id, "delivery").total = delivered;
    }
    return vertex.id;
  }

  /** A route or a workflow. @param {Flow["nodes"][number]} node @param {BusStatus} status */
  #addDefinition({ kind, name, has_more: hasMore }, { state, runs }) {
    const id = idOf(kind, name);
    const trouble = state === "running" ? runs?.stuck && `${words.compact(runs.stuck)} stuck` : state;
    const href = runs ? hrefs.workflow(this.vhost, name) : hrefs.route(this.vhost, name, kind);
    const note = trouble ? `${kind}, ${trouble}` : kind;
    this.vertices.set(id, { id, kind, name, note, href, hasMore, isTroubled: Boolean(trouble) });
    return id;
  }

  /** A route's source or sink beyond the broker. Its name is the route's.
   * @param {Flow["nodes"][number]} node @param {number} index */
  #addOutside({ kind, name, type = "" }, index) {
    const id = idOf(kind, `${name} ${index}`);
    this.vertices.set(id, { id, kind, name: type, note: "", href: hrefs.route(this.vhost, name, "route") });
    return id;
  }

  /** The queue or exchange, which is added if it is missing. @param {string} kind @param {string} name */
  include(kind, name) {
    const id = idOf(kind, name);
    const href = hrefs.flow(this.vhost, { [kind]: name || "amq.default" });
    const vertex = this.vertices.get(id) ?? { id, kind, name: name || "(default)", note: kind, href };
    this.vertices.set(id, vertex);
    return vertex;
  }

  /** @param {string} from @param {string} to @param {string} kind */
  connect(from, to, kind) {
    const id = JSON.stringify([from, to, kind]);
    const edge = this.edges.get(id) ?? { from, to, kind, keys: [], total: null };
    this.edges.set(id, edge);
    return edge;
  }

  /** Works out the rates. @param {Graph} earlier */
  compareWith(earlier) {
    for (const [id, edge] of this.edges) {
      const before = earlier.edges.get(id)?.total ?? null;
      if (edge.total === null || before === null || this.time <= earlier.time) continue;
      edge.rate = (Math.max(edge.total - before, 0) * 1000) / (this.time - earlier.time);
    }
  }

  /** Marks a message's way, and adds the parts of it that the map had left out.
   * @param {string} exchange @param {Trace} trace */
  markTrace(exchange, trace) {
    /** @param {string} kind @param {string} name */
    const reach = (kind, name) => Object.assign(this.include(kind, name), { isTraced: true }).id;
    const start = reach("exchange", exchange);
    for (const name of trace.exchanges) reach("exchange", name);
    for (const name of exchange ? [] : trace.queues) {
      this.connect(start, reach("queue", name), "default").isTraced = true;
    }
    for (const binding of trace.bindings.slice(0, 40)) {
      const from = reach("exchange", binding.source);
      const edge = this.connect(from, reach(binding.destination_type, binding.destination), "binding");
      Object.assign(edge, { isTraced: true, keys: binding.routing_key ? [binding.routing_key] : [] });
    }
    const edges = [...this.edges.values()];
    for (const edge of edges.filter(({ kind }) => kind === "alternate")) {
      const hasMatched = edges.some((other) => other.from === edge.from && other.isTraced);
      edge.isTraced = this.vertices.get(edge.from)?.isTraced && !hasMatched;
    }
  }
}
