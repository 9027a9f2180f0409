import { path, within } from "../api.js";
import { Feed } from "../feed.js";
import { hrefs, may, viewer } from "../place.js";
import { CHARTS, liveChart } from "../ui/chart.js";
import { h } from "../ui/dom.js";
import { badge, card, heading, link, muted, stat, table } from "../ui/parts.js";
import * as words from "../words.js";
import { attentionCard, concernsOf } from "./attention.js";
import { welcomeCard } from "./welcome.js";

const SAMPLES_KEPT = 121;

/** @typedef {import("./attention.js").Concern} Concern */

/** The broker keeps a history of all its traffic together. One of a part of it is collected here. */
function partialTraffic() {
  /** @type {Sample[]} */
  let history = [];
  return new Feed(async (get) => {
    /** @type {Overview | Vhost} */
    const answer = await get(viewer.vhost ? path`api/vhosts/${viewer.vhost}` : "api/overview");
    const { messages_ready: ready, messages_ready_details: growth } =
      "queue_totals" in answer ? answer.queue_totals : answer;
    const { publish: published, deliver: delivered, ack: acknowledged, ...details } = answer.message_stats;
    history = [...history, { time: Date.now(), published, delivered, acknowledged, ready }].slice(
      -SAMPLES_KEPT,
    );
    const rates = {
      published: details.publish_details.rate,
      delivered: details.deliver_get_details.rate,
      acknowledged: details.ack_details.rate,
      growth: growth.rate,
    };
    return { ready, rates, history };
  });
}

/** @param {number} growth */
export const trend = (growth) =>
  Math.abs(growth) < 0.05
    ? "steady"
    : `${growth > 0 ? "growing" : "shrinking"} by ${words.rate(Math.abs(growth))}`;

/** @param {Traffic} traffic */
const trafficStats = ({ ready, rates }) => [
  stat("Coming in", words.rate(rates.published), "into queues"),
  stat("Getting done", words.rate(rates.acknowledged), "acknowledged"),
  stat("Backlog", words.count(ready), trend(rates.growth)),
];

/** @param {BrokerStatus} status */
const brokerStats = (status) => [
  stat("Queues", link(hrefs.section("queues"), words.count(status.queues))),
  stat("Memory", words.bytes(status.memory_used), `of ${words.bytes(status.memory_limit)} for messages`),
  stat("Free disk", words.bytes(status.disk_free)),
];

/** @param {Cluster["nodes"][number]} node */
function nodeState({ role, in_sync: isInSync, lag }) {
  if (role === "absent") return badge("Cannot be reached", "bad");
  if (isInSync) return badge(role === "leader" ? "Serving" : "In sync", "good");
  return [badge("Catching up", "warning"), lag ? muted(` ${words.plural(lag, "record")} behind`) : null];
}

/** @param {Cluster} cluster */
const nodesCard = ({ nodes }) =>
  card(
    nodes.length > 1 ? "Cluster" : "Node",
    table(
      [
        { title: "Name", cell: ({ name }) => h("span", "name", name) },
        { title: "Role", cell: ({ role }) => (nodes.length > 1 ? words.capitalised(role) : "The only node") },
        { title: "State", cell: nodeState },
        { title: "Version", kind: "extra", cell: ({ version }) => version },
      ],
      nodes,
      ({ name }) => name,
    ),
  );

/** @param {Cluster} cluster @returns {Concern[]} */
function clusterConcerns({ problem, nodes }) {
  const absent = nodes.filter(({ role }) => role === "absent").map(({ name }) => name);
  if (problem)
    return [{ tone: "bad", headline: "The cluster has a problem", detail: words.capitalised(problem) }];
  return absent.map((name) => ({ tone: "warning", headline: `The node ${name} cannot be reached` }));
}

function healthFeed() {
  let hasQueues = false; // once there are some, it is not asked again
  return new Feed(async (get) => {
    /** @type {Attention} */
    const attention = await get(within("api/attention", viewer.vhost));
    const first = { page: 1, page_size: 1, columns: "name" };
    hasQueues ||=
      attention.queues.length > 0 || (await get(within("api/queues", viewer.vhost), first)).total_count > 0;
    /** @type {Overview | false} */
    const emptyBroker = !hasQueues && (await get("api/overview"));
    return { attention, emptyBroker };
  });
}

/** @param {{attention: Attention, emptyBroker: Overview | false}} health @param {Cluster} [cluster] */
function firstThings({ attention, emptyBroker }, cluster) {
  const concerns = [...(cluster ? clusterConcerns(cluster) : []), ...concernsOf(attention)];
  const untold = attention.total - attention.queues.length - attention.definitions.length;
  return [
    (concerns.length > 0 || !emptyBroker) && attentionCard(concerns, untold),
    emptyBroker && welcomeCard(emptyBroker.listeners),
  ];
}

export function overviewPage() {
  const health = healthFeed();
  /** @type {Feed<Cluster>} */
  const cluster = new Feed((get) => get("api/cluster"));
  cluster.onData(() => health.redraw());
  /** @type {Feed<BrokerStatus> | false} */
  const status =
    may("monitoring") && !viewer.vhost && new Feed((get) => get("api/status", { history: true }));
  /** @type {Feed<any>} */
  const traffic = status || partialTraffic();
  const charts = [CHARTS.throughput, CHARTS.backlog, ...(status ? [CHARTS.processing] : [])];
  /** @param {BrokerStatus} broker */
  const uptime = ({ version, uptime_ms: up }) => `Version ${version}, up for ${words.duration(up)}`;
  return [
    heading("Overview", {
      below: status ? status.show(uptime, { quiet: true }) : viewer.vhost && `Vhost ${viewer.vhost}`,
    }),
    health.show((state) => firstThings(state, cluster.data)),
    traffic.show((data) => h("div", "card stats", trafficStats(data), status && brokerStats(data))),
    h(
      "div",
      "charts",
      charts.map((chart) => liveChart(traffic, chart)),
    ),
    cluster.show(nodesCard, { quiet: true }),
  ];
}
