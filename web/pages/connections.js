import { path, request } from "../api.js";
import { Feed } from "../feed.js";
import { go, hrefs, may, viewer } from "../place.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { pagedList } from "../ui/list.js";
import {
  badge,
  button,
  card,
  crumbs,
  empty,
  facts,
  fieldFacts,
  figure,
  heading,
  link,
  muted,
  padded,
  table,
  vhostColumn,
  when,
} from "../ui/parts.js";
import * as words from "../words.js";

const COLUMNS =
  "vhost,name,user,protocol,state,ssl,peer_host,peer_port,recv_oct,send_oct,connected_at,client_id,user_provided_name";

/** What the client calls itself. @param {Connection} connection */
const labelOf = ({ user_provided_name: name, client_id: id }) => (name ? words.literal(name) : id);

/** @param {Connection} connection */
const addressOf = ({ peer_host: host, peer_port: port }) =>
  `${host.includes(":") ? `[${host}]` : host}:${port}`;

/** @param {Connection} connection */
const badges = ({ ssl, state }) => [
  ssl && badge("TLS", "good"),
  state === "blocked" && badge("Blocked by an alarm", "bad"),
];

export function connectionsPage() {
  /** @type {import("../ui/list.js").ListOptions<Connection>["columns"]} */
  const columns = [
    {
      title: "Client",
      sort: "name",
      cell: (row) => [
        link(hrefs.connection(row.name), h("span", "name", addressOf(row))),
        h("small", {}, labelOf(row)),
      ],
    },
    { title: "Protocol", sort: "protocol", cell: (row) => [row.protocol, badges(row)] },
    { title: "User", sort: "user", cell: ({ user }) => user },
    vhostColumn(),
    {
      title: "Sent",
      kind: "number extra",
      sort: "recv_oct",
      cell: (row) => figure(row.recv_oct, words.bytes),
    },
    {
      title: "Received",
      kind: "number extra",
      sort: "send_oct",
      cell: (row) => figure(row.send_oct, words.bytes),
    },
    { title: "Connected", kind: "number extra", sort: "connected_at", cell: (row) => when(row.connected_at) },
  ];
  return [
    heading("Connections", { below: !may("monitoring") && "Those of your own user" }),
    pagedList({
      url: viewer.vhost ? path`api/vhosts/${viewer.vhost}/connections` : "api/connections",
      query: { columns: COLUMNS },
      noun: "connection",
      search: "Search by address",
      columns,
      identify: ({ name }) => name,
      nothing: empty(
        "No client is connected",
        "Requests over HTTP and SQS hold no connection, and are not listed.",
      ),
    }),
  ];
}

/** @param {Connection} connection */
const askToClose = (connection) =>
  ask({
    title: `Close the connection from ${addressOf(connection)}?`,
    text: "The messages that it holds go back to their queues. Most clients connect again by themselves.",
    verb: "Close connection",
    danger: true,
    async run() {
      const headers = { "X-Reason": "closed by an operator" };
      await request(path`api/connections/${connection.name}`, { method: "DELETE", headers });
      go(hrefs.section("connections"));
      return "Closed.";
    },
  });

/** @type {import("../ui/parts.js").Column<Channel>[]} */
const CHANNEL_COLUMNS = [
  {
    title: "Number",
    cell: (row) => [row.number, row.confirm && badge("Confirms"), row.transactional && badge("Transactions")],
  },
  { title: "Consumers", kind: "number", cell: (row) => figure(row.consumer_count) },
  {
    title: "Prefetch",
    kind: "number",
    cell: ({ prefetch_count: most }) => (most ? figure(most) : muted("no limit")),
  },
  { title: "Holds", kind: "number", cell: (row) => figure(row.messages_unacknowledged) },
];

/** @param {{connection: Connection, channels: Paged<Channel>}} state */
function details({ connection, channels }) {
  const about = facts([
    ["Name", labelOf(connection)],
    ["Protocol", [`${connection.protocol} on port ${connection.port}`, badges(connection)]],
    ["User", connection.user],
    ["Vhost", connection.vhost],
    ["Connected", when(connection.connected_at)],
    ["Heartbeat", connection.timeout ? `every ${words.duration(connection.timeout * 1000)}` : "none"],
    [
      "Traffic",
      `It has sent ${words.bytes(connection.recv_oct)} and received ${words.bytes(connection.send_oct)}`,
    ],
  ]);
  const { items, total_count: total } = channels;
  const title =
    items.length < total
      ? `The ${items.length} of ${words.count(total)} channels that hold the most`
      : "Channels";
  return [
    card("", padded(about)),
    total > 0 &&
      card(
        title,
        table(CHANNEL_COLUMNS, items, (row) => row.number),
      ),
    Object.keys(connection.client_properties).length > 0 &&
      card("What it says about itself", padded(fieldFacts(connection.client_properties))),
  ];
}

/** @param {string} name */
export function connectionPage(name) {
  const url = path`api/connections/${name}`;
  const order = { sort: "messages_unacknowledged", sort_reverse: true, page: 1, page_size: 50 };
  const feed = new Feed(async (get) => ({
    connection: await get(url),
    channels: await get(`${url}/channels`, order),
  }));
  /** @param {{connection: Connection}} state */
  const actions = ({ connection }) =>
    (may("administrator") || connection.user === viewer.user.name) &&
    button("Close", () => askToClose(connection), "danger");
  return [
    heading(name.split(" -> ")[0], {
      above: crumbs("Connections", "connections"),
      actions: feed.show(actions, { quiet: true }),
    }),
    feed.show(details),
  ];
}
