import { path, send, within } from "../api.js";
import { Feed } from "../feed.js";
import { askToPublish } from "../messages/publish.js";
import { exchangeName, go, hrefs, viewer } from "../place.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { pairsField, parsePairs, vhostField } from "../ui/form.js";
import { pagedList } from "../ui/list.js";
import {
  badge,
  button,
  byName,
  card,
  chips,
  crumbs,
  empty,
  exchangeLink,
  figure,
  heading,
  linkButton,
  muted,
  stat,
  vhostColumn,
} from "../ui/parts.js";
import * as words from "../words.js";
import { bindingsCard } from "./bindings.js";

/** @type {[string, string][]} */
const TYPES = [
  ["topic", "Topic: by patterns of routing keys"],
  ["direct", "Direct: by the exact routing key"],
  ["fanout", "Fanout: to every binding"],
  ["headers", "Headers: by the values of headers"],
  ["x-consistent-hash", "Consistent hash: spreads keys over its bindings"],
  ["x-local-random", "Random: to one binding, by chance"],
];

const askForExchange = () =>
  ask({
    title: "New exchange",
    verb: "Create exchange",
    fields: [
      vhostField(),
      { name: "name", label: "Name", required: true },
      { name: "type", label: "Type", options: TYPES },
      {
        name: "alternate",
        label: "Alternate exchange",
        suggest: "exchanges",
        hint: "Takes what matches no binding.",
      },
      pairsField("arguments", "Other arguments"),
      { name: "durable", label: "Durable: it outlives a restart", type: "checkbox", value: true },
      { name: "internal", label: "Internal: only other exchanges can send to it", type: "checkbox" },
    ],
    async run({ vhost, name, type, alternate, durable, internal, arguments: others }) {
      const all = { ...parsePairs(others), ...(alternate && { "alternate-exchange": alternate }) };
      const declaration = { type, durable: Boolean(durable), internal: Boolean(internal), arguments: all };
      await send("PUT", path`api/exchanges/${vhost}/${name}`, declaration);
      go(hrefs.exchange(vhost, name));
    },
  });

/** @param {Exchange} exchange */
const badges = ({ durable, internal, auto_delete: isFleeting }) => [
  !durable && badge("Transient"),
  internal && badge("Internal"),
  isFleeting && badge("Goes with its last binding"),
];

/** @param {Exchange} exchange */
const unrouted = ({ message_stats: stats }) => stats.publish_in - stats.publish_out;

export function exchangesPage() {
  /** @type {import("../ui/list.js").ListOptions<Exchange>["columns"]} */
  const columns = [
    {
      title: "Name",
      sort: "name",
      cell: (exchange) => [exchangeLink(exchange.vhost, exchange.name), badges(exchange)],
    },
    vhostColumn(),
    { title: "Type", sort: "type", cell: ({ type }) => muted(type) },
    {
      title: "Published",
      kind: "number",
      sort: "message_stats.publish_in",
      cell: (row) => figure(row.message_stats.publish_in),
    },
    { title: "Reached no queue", kind: "number extra", cell: (exchange) => figure(unrouted(exchange)) },
  ];
  return [
    heading("Exchanges", { actions: button("New exchange", askForExchange, "primary") }),
    pagedList({
      url: within("api/exchanges", viewer.vhost),
      noun: "exchange",
      columns,
      identify: byName,
      nothing: empty("No exchanges", "You have no permissions in any vhost."),
    }),
  ];
}

/** @param {Exchange} exchange */
const askToDelete = ({ vhost, name }) =>
  ask({
    title: `Delete ${name}?`,
    text: "Its bindings go with it, and publishing to it will fail. No queue loses a message.",
    verb: "Delete exchange",
    danger: true,
    async run() {
      await send("DELETE", path`api/exchanges/${vhost}/${name}`);
      go(hrefs.section("exchanges"));
      return `Deleted ${name}.`;
    },
  });

/** @param {Exchange} exchange */
const actions = (exchange) => [
  !exchange.internal && button("Publish", () => askToPublish(exchange.vhost, { exchange: exchange.name })),
  linkButton("Show on map", hrefs.flow(exchange.vhost, { exchange: exchangeName(exchange.name) })),
  !exchangeName(exchange.name).startsWith("amq.") && button("Delete", () => askToDelete(exchange), "danger"),
];

/** @param {Exchange} exchange */
const subtitle = (exchange) => [
  `${words.capitalised(exchange.type)} exchange`,
  exchange.policy && `, under the policy ${exchange.policy}`,
  badges(exchange),
  chips(exchange.arguments),
];

/** @param {Exchange} exchange */
const stats = (exchange) =>
  h(
    "div",
    "card stats",
    stat("Published", words.count(exchange.message_stats.publish_in), "since the broker started"),
    stat("Reached no queue", words.count(unrouted(exchange)), "dropped or returned"),
  );

/** @param {string} vhost @param {string} name */
export function exchangePage(vhost, name) {
  /** @type {Feed<Exchange>} */
  const feed = new Feed((get) => get(path`api/exchanges/${vhost}/${name}`));
  const isDefault = name === exchangeName("");
  return [
    heading(isDefault ? "The default exchange" : name, {
      above: crumbs("Exchanges", "exchanges", vhost),
      below: feed.show(subtitle, { quiet: true }),
      actions: feed.show(actions, { quiet: true }),
    }),
    feed.show(stats),
    isDefault
      ? card("", empty("It needs no bindings", "A message goes to the queue that its routing key names."))
      : [
          bindingsCard(vhost, { source: name }),
          bindingsCard(vhost, { destination: name, destination_type: "exchange" }),
        ],
  ];
}
