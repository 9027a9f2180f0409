// Routes, and the links to other brokers, which are routes too.
import { path, within } from "../api.js";
import { Feed } from "../feed.js";
import { jsonBlock } from "../messages/body.js";
import { currentPlace, hrefs, viewer } from "../place.js";
import { h } from "../ui/dom.js";
import { pagedList } from "../ui/list.js";
import {
  byName,
  card,
  crumbs,
  empty,
  exchangeLink,
  figure,
  heading,
  link,
  linkButton,
  muted,
  notice,
  padded,
  queueLink,
  stat,
  stateBadge,
  tabs,
  vhostColumn,
} from "../ui/parts.js";
import * as words from "../words.js";

/** By what the API calls one. */
const KINDS = new Map([
  [
    "route",
    { title: "Routes", purpose: "A route takes messages from a source, through steps, to its sinks." },
  ],
  ["shovel", { title: "Shovels", purpose: "A shovel moves a queue's messages to or from another broker." }],
  [
    "federation-upstream",
    { title: "Federation", purpose: "An upstream is a broker whose exchanges feed those here." },
  ],
]);

function chosenKind() {
  const { kind } = currentPlace().query;
  return KINDS.has(kind) ? kind : "route";
}

/** A source or a sink. Of one outside the broker it gives the type, which is the key that chooses it.
 * @param {string} vhost @param {RouteEnd} end */
function endOf(vhost, end) {
  const outside = Object.keys(end).find((key) => ["amqp", "webhook", "outbox", "inbox"].includes(key));
  if (!outside && end.queue !== undefined) return queueLink(vhost, end.queue);
  if (!outside && end.exchange !== undefined) return exchangeLink(vhost, end.exchange);
  return outside ?? Object.keys(end)[0];
}

/** @param {Route} route */
const wayOf = ({ vhost, definition: { from, to } }) =>
  from &&
  to && [endOf(vhost, from), muted(" → "), [to].flat().map((sink, i) => [i > 0 && ", ", endOf(vhost, sink)])];

export function routesPage() {
  const kind = chosenKind();
  const noun = kind.replace("federation-", "");
  /** @type {import("../ui/list.js").ListOptions<Route>["columns"]} */
  const columns = [
    {
      title: "Name",
      sort: "name",
      cell: (route) => [
        link(hrefs.route(route.vhost, route.name, kind), h("span", "name", route.name)),
        route.last_error && h("small", "error", words.shortened(route.last_error, 200)),
      ],
    },
    vhostColumn(),
    kind === "route" && { title: "From and to", kind: "extra", cell: wayOf },
    { title: "State", sort: "state", cell: ({ state }) => stateBadge(state) },
    { title: "Rate", kind: "number", sort: "rate", cell: ({ rate = 0 }) => figure(rate, words.rate) },
    { title: "Moved", kind: "number extra", sort: "moved", cell: ({ moved = 0 }) => figure(moved) },
    { title: "Failed", kind: "number extra", sort: "failed", cell: ({ failed = 0 }) => figure(failed) },
  ];
  return [
    heading("Routes"),
    tabs(
      [...KINDS].map(([each, { title }]) => [
        title,
        hrefs.section("routes", { kind: each !== "route" && each }),
        each === kind,
      ]),
    ),
    pagedList({
      url: within(`api/${kind}s`, viewer.vhost),
      noun,
      columns,
      identify: byName,
      nothing: empty(`No ${noun}s`, KINDS.get(kind)?.purpose, " Define one in a file, and import it."),
    }),
  ];
}

/** @param {Route} route */
const details = ({
  state,
  last_error: error,
  rate = 0,
  moved = 0,
  filtered = 0,
  failed = 0,
  under_way: held = 0,
  definition,
}) => [
  error &&
    notice(
      state === "down" ? "bad" : "warning",
      h("strong", {}, state === "down" ? "It is down: " : "Last error: "),
      error,
    ),
  h(
    "div",
    "card stats",
    stat("Rate", words.rate(rate), "from its source"),
    stat("Moved", words.count(moved), "since it started"),
    stat("Filtered out", words.count(filtered)),
    stat(
      "Failed",
      failed ? link(hrefs.section("dead-letters"), words.count(failed)) : "0",
      "kept as dead letters",
    ),
    stat("Under way", words.count(held)),
  ),
  card("Definition", padded(jsonBlock(definition))),
];

/** @param {string} vhost @param {string} name */
export function routePage(vhost, name) {
  const kind = chosenKind();
  /** @type {Feed<Route>} */
  const feed = new Feed((get) => get(path`api/${kind}s/${vhost}/${name}`));
  /** @param {Route} route */
  const mapButton = ({ definition: { from } }) =>
    from?.queue && linkButton("Show on map", hrefs.flow(vhost, { queue: from.queue }));
  return [
    heading(name, {
      above: crumbs("Routes", "routes", vhost),
      below: feed.show((route) => [wayOf(route), stateBadge(route.state)], { quiet: true }),
      actions: feed.show(mapButton, { quiet: true }),
    }),
    feed.show(details),
  ];
}
