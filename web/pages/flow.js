import { path, send } from "../api.js";
import { Feed } from "../feed.js";
import { drawMap } from "../flow/drawing.js";
import { Graph, idOf } from "../flow/graph.js";
import { addressFields, draftOf } from "../messages/publish.js";
import { currentPlace, exchangeName, go, hrefs, remember, someVhost, viewer } from "../place.js";
import { ask } from "../ui/dialog.js";
import { debounced, fill, h } from "../ui/dom.js";
import { fields, pairsField, valuesOf, vhostField } from "../ui/form.js";
import { button, card, empty, failure, heading, linkButton, muted, notice, queueLink } from "../ui/parts.js";
import * as words from "../words.js";

const QUEUES_NAMED = 20;
const FIRST_RATES_MS = 700; // rates need two readings, so the second is taken early

/** @typedef {{exchange: string, trace: Trace}} Tracing */

/** @param {string} vhost @param {Trace} trace */
function verdict(vhost, { queues, queue_count: total }) {
  if (!total) return notice("warning", "It would reach no queue, and be dropped.");
  const named = queues.slice(0, QUEUES_NAMED).map((name, i) => [i > 0 && ", ", queueLink(vhost, name)]);
  const rest = total > QUEUES_NAMED && ` and ${words.count(total - QUEUES_NAMED)} more`;
  return notice("good", `It would reach ${words.plural(total, "queue")}: `, named, rest);
}

/** @param {string} vhost @param {(tracing?: Tracing) => void} show */
function traceCard(vhost, show) {
  const asked = currentPlace().query;
  const result = h("div", { class: "live", role: "status" });
  const form = h(
    "form",
    "padded trace",
    fields([
      ...addressFields({ vhost, exchange: asked.via ?? asked.exchange, key: asked.key }),
      pairsField("headers", "Headers", { value: asked.headers, hint: undefined, rows: 1, half: true }),
      {
        name: "body",
        label: "Body",
        type: "lines",
        value: asked.body,
        rows: 1,
        placeholder: "For selectors",
        half: true,
      },
    ]),
    result,
  );
  let latest = 0;
  async function trace() {
    if (!form.isConnected) return;
    const values = valuesOf(form);
    const turn = ++latest;
    const exchange = values.exchange === exchangeName("") ? "" : values.exchange;
    remember({ via: values.exchange, key: values.key, headers: values.headers, body: values.body });
    try {
      const url = path`api/exchanges/${vhost}/${exchangeName(exchange)}/trace`;
      const known = exchange || values.key ? await send("POST", url, draftOf(values)) : undefined;
      if (turn !== latest) return;
      fill(result, known && verdict(vhost, known));
      show(known && { exchange, trace: known });
    } catch (error) {
      if (turn !== latest) return;
      fill(result, failure(error));
      show();
    }
  }
  const traceSoon = debounced(trace);
  // An exchange's name is tried only once it is whole.
  form.oninput = ({ target }) => target !== form.elements.namedItem("exchange") && traceSoon();
  form.onchange = traceSoon;
  if (asked.via || asked.key) traceSoon();
  return card("Where would a message go?", form, muted("Nothing is sent"));
}

/** @param {string} vhost */
const askForFocus = (vhost) =>
  ask({
    title: "Focus the map",
    verb: "Show",
    fields: [
      vhostField(vhost),
      { name: "queue", label: "On a queue", suggest: "queues", half: true },
      { name: "exchange", label: "Or on an exchange", suggest: "exchanges", half: true },
    ],
    run: async ({ queue, exchange }) => go(hrefs.flow(vhost, queue ? { queue } : { exchange })),
  });

/** @param {string} vhost @param {Flow} flow @param {boolean} isChosen */
function focusBar(vhost, { whole, nodes: [focus] }, isChosen) {
  if (whole) return muted("Choose anything to see only what leads to it and from it.");
  const name = h("b", "name", focus.name || "the default exchange");
  const page = (focus.kind === "queue" ? hrefs.queue : hrefs.exchange)(vhost, focus.name);
  return [
    h("span", "grow", isChosen ? "Around " : "There is too much to draw at once. This is around ", name),
    linkButton(`Open ${focus.kind}`, page, "small"),
    isChosen && linkButton("Clear focus", hrefs.flow(vhost, {}), "small"),
  ];
}

/** @param {string} vhost @param {Query} focus */
function flowFeed(vhost, focus) {
  /** @type {Graph | undefined} */
  let latest;
  const feed = new Feed(async (get) => {
    /** @type {Flow} */
    const flow = await get(path`api/flow/${vhost}`, focus);
    if (!flow.whole) focus = { [flow.nodes[0].kind]: exchangeName(flow.nodes[0].name) }; // so that it stays
    const build = () => new Graph(vhost, flow);
    const earlier = latest;
    latest = build();
    if (!earlier) setTimeout(() => feed.refresh(), FIRST_RATES_MS);
    return { flow, build, earlier };
  });
  return feed;
}

export function flowPage(vhost = someVhost()) {
  const { queue, exchange } = currentPlace().query;
  const feed = flowFeed(vhost, { queue, exchange });
  /** @type {Tracing | undefined} */
  let tracing;
  const frame = h("div");
  const map = feed.show(({ flow, build, earlier }) => {
    const graph = build();
    if (earlier) graph.compareWith(earlier);
    if (tracing) graph.markTrace(tracing.exchange, tracing.trace);
    if (!graph.vertices.size)
      return empty("Nothing to draw yet", "Exchanges, queues and consumers appear here as they are made.");
    const focus = flow.whole ? "" : idOf(flow.nodes[0].kind, flow.nodes[0].name);
    return [
      h("div", "toolbar", focusBar(vhost, flow, Boolean(queue || exchange))),
      drawMap(graph, focus, frame.clientWidth),
    ];
  });
  frame.append(map);
  return [
    heading("Flow map", {
      below: viewer.vhosts.length > 1 && `Vhost ${vhost}`,
      actions: button("Focus on…", () => askForFocus(vhost)),
    }),
    traceCard(vhost, (found) => {
      tracing = found;
      feed.redraw();
    }),
    card("", frame),
  ];
}
