import { path, send } from "../api.js";
import { Feed } from "../feed.js";
import { messageBrowser } from "../messages/browser.js";
import { askToPublish } from "../messages/publish.js";
import { go, hrefs } from "../place.js";
import { CHARTS, liveChart } from "../ui/chart.js";
import { act, ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import {
  badge,
  button,
  card,
  code,
  crumbs,
  empty,
  figure,
  heading,
  link,
  linkButton,
  muted,
  notice,
  stat,
  table,
  tabs,
  when,
} from "../ui/parts.js";
import * as words from "../words.js";
import { bindingsCard } from "./bindings.js";
import { trend } from "./overview.js";
import { queueBadges } from "./queues.js";
import { settingsCards } from "./settings.js";

const CONSUMERS_SHOWN = 200;

const SUMMARY =
  "vhost,name,type,durable,exclusive,auto_delete,paused,alarm,consumers,messages,messages_delayed,message_bytes," +
  "policy,operator_policy,arguments,overrides,effective_arguments,effective_policy_definition";

/** @param {Named} queue */
const urlOf = ({ vhost, name }) => path`api/queues/${vhost}/${name}`;

/** @param {Queue} queue */
const contents = (queue) => words.plural(queue.messages + queue.messages_delayed, "message");

/** @param {Queue} queue */
const askToPurge = (queue) =>
  ask({
    title: `Purge ${queue.name}?`,
    text: `It has ${contents(queue)}. All that are not with a consumer will be gone for good.`,
    verb: "Purge",
    danger: true,
    run: () => send("DELETE", `${urlOf(queue)}/contents`).then(() => "Purged."),
  });

/** @param {Queue} queue */
const askToDelete = (queue) =>
  ask({
    title: `Delete ${queue.name}?`,
    text: `It has ${contents(queue)} and ${words.plural(queue.consumers, "consumer")}. The messages will be gone for good.`,
    verb: "Delete queue",
    danger: true,
    async run() {
      await send("DELETE", urlOf(queue));
      go(hrefs.section("queues"));
      return `Deleted ${queue.name}.`;
    },
  });

/** @param {Queue} queue */
async function togglePause(queue) {
  await send("PATCH", urlOf(queue), { paused: !queue.paused });
  return queue.paused ? "It delivers again." : "Paused. It takes messages, and delivers none.";
}

/** @param {Queue} queue */
const actions = (queue) => [
  button("Publish", () => askToPublish(queue.vhost, { queue: queue.name })),
  linkButton("Show on map", hrefs.flow(queue.vhost, { queue: queue.name })),
  button(queue.paused ? "Resume" : "Pause", () => act(() => togglePause(queue))),
  queue.type !== "stream" && button("Purge", () => askToPurge(queue), "danger"),
  button("Delete", () => askToDelete(queue), "danger"),
];

/** @param {Queue} queue */
const subtitle = (queue) => [
  queue.type === "stream" ? "Stream" : `${words.capitalised(queue.type)} queue`,
  ` with ${queue.consumers ? words.plural(queue.consumers, "consumer") : "no consumer"}, holding ${words.bytes(queue.message_bytes)}`,
  queueBadges(queue),
  queue.auto_delete && badge("Goes with its last consumer"),
];

/** @param {QueueStatus} status */
const stats = ({ ready, rates, drain_ms: drain, oldest_message_ms: oldest, ...status }) =>
  h(
    "div",
    "card stats",
    stat(
      "Ready",
      words.count(ready),
      drain === null ? trend(rates.growth) : `drains in ${words.duration(drain)}`,
    ),
    stat("In progress", words.count(status.unacknowledged), "not yet acknowledged"),
    stat("Retrying", words.count(status.retrying), "after a failure"),
    stat("Delayed", words.count(status.delayed), "not yet due"),
    stat("Oldest message", oldest === null ? "–" : words.duration(oldest)),
  );

const TURN_STATES = new Map([
  ["leased", "is with a consumer"],
  ["retrying", "failed, and will be retried"],
  ["dying", "waits for its dead-letter queue"],
]);

/** @param {QueueStatus} status */
const blockedGroups = ({ blocked_groups: groups, blocked_group_count: total }) =>
  total > 0 &&
  card(
    `${words.plural(total, "group waits", "groups wait")} for an earlier message`,
    table(
      [
        { title: "Group", cell: ({ id }) => code(id) },
        { title: "That message", cell: ({ state }) => TURN_STATES.get(state) ?? "waits for a consumer" },
        { title: "Failed attempts", kind: "number", cell: ({ attempts }) => figure(attempts) },
        { title: "Behind it", kind: "number", cell: ({ waiting }) => figure(waiting) },
      ],
      groups,
      ({ id }) => id,
    ),
  );

/** @param {Named} queue */
function activityTab(queue) {
  /** @type {Feed<QueueStatus>} */
  const status = new Feed((get) => get(`${urlOf(queue)}/status`, { history: true }));
  return [
    status.show(stats),
    h(
      "div",
      "charts",
      Object.values(CHARTS).map((chart) => liveChart(status, chart)),
    ),
    status.show(blockedGroups, { quiet: true }),
  ];
}

/** @param {Consumer} consumer */
function consumerName({
  channel_details: { connection_name: name, peer_host: host, peer_port: port },
  active,
}) {
  return [
    name ? link(hrefs.connection(name), `${host}:${port}`) : "A route or a workflow",
    !active && badge("Stands by"),
  ];
}

/** @type {import("../ui/parts.js").Column<Consumer>[]} */
const CONSUMER_COLUMNS = [
  { title: "Connection", cell: consumerName },
  { title: "User", kind: "extra", cell: (consumer) => consumer.channel_details.user },
  { title: "Tag", kind: "extra", cell: (consumer) => muted(consumer.consumer_tag) },
  {
    title: "Holds",
    kind: "number",
    cell: ({ ack_required: acknowledges, messages_unacknowledged: held, prefetch_count: most }) =>
      acknowledges
        ? [figure(held), most > 0 && muted(` of ${words.count(most)}`)]
        : muted("does not acknowledge"),
  },
  {
    title: "Oldest since",
    kind: "number",
    cell: ({ oldest_delivered_at: time }) => time !== undefined && when(time),
  },
];

/** @param {Named} queue */
function consumersTab(queue) {
  /** @type {Feed<Queue>} */
  const feed = new Feed((get) => get(urlOf(queue), { columns: "consumer_details" }));
  /** @param {Queue} answer */
  const list = ({ consumer_details: all }) =>
    all.length
      ? [
          table(CONSUMER_COLUMNS, all.slice(0, CONSUMERS_SHOWN), (row) => [
            row.channel_details,
            row.consumer_tag,
          ]),
          all.length > CONSUMERS_SHOWN &&
            h("footer", "pager", muted(`And ${words.count(all.length - CONSUMERS_SHOWN)} more`)),
        ]
      : empty(
          "No consumers",
          "Nobody is subscribed. Clients that poll, as over HTTP or SQS, are not listed here.",
        );
  return card("", feed.show(list));
}

/** @type {Record<string, (queue: Named, feed: Feed<Queue>) => Child>} */
const TABS = {
  activity: activityTab,
  messages: ({ vhost, name }) => messageBrowser(vhost, name),
  consumers: consumersTab,
  bindings: ({ vhost, name }) => bindingsCard(vhost, { destination: name, destination_type: "queue" }),
  settings: (_, feed) => feed.show(settingsCards),
};

/** @param {string} vhost @param {string} name */
export function queuePage(vhost, name, tab = "") {
  /** @type {Feed<Queue>} */
  const feed = new Feed((get) => get(urlOf({ vhost, name }), { columns: SUMMARY }));
  const current = Object.hasOwn(TABS, tab) ? tab : "activity";
  const quiet = { quiet: true };
  return [
    heading(name, {
      above: crumbs("Queues", "queues", vhost),
      below: feed.show(subtitle, quiet),
      actions: feed.show(actions, quiet),
    }),
    feed.show(({ alarm }) => alarm && notice("bad", `It has stopped: ${alarm}`), quiet),
    tabs(
      Object.keys(TABS).map((each, i) => [
        words.capitalised(each),
        hrefs.queue(vhost, name, i ? each : ""),
        each === current,
      ]),
    ),
    TABS[current]({ vhost, name }, feed),
  ];
}
