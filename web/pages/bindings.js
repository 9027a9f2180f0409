// The bindings of a queue or an exchange, with adding and removing.
import { path, send } from "../api.js";
import { Feed } from "../feed.js";
import { ask } from "../ui/dialog.js";
import { pairsField, parsePairs, vhostField } from "../ui/form.js";
import { getPage, pager } from "../ui/list.js";
import { button, card, chips, code, empty, exchangeLink, muted, queueLink, table } from "../ui/parts.js";

/** @typedef {{source: string} | {destination: string, destination_type: Binding["destination_type"]}} End */

/** @param {Record<string, any>} binding */
const urlOf = ({ vhost, source, destination, destination_type: type }) =>
  path`api/bindings/${vhost}/e/${source}/${type[0]}/${destination}`;

/** @param {string} vhost @param {End} end */
function askToBind(vhost, end) {
  /** @type {import("../ui/form.js").Field[]} */
  const otherEnd =
    "source" in end
      ? [
          {
            name: "destination_type",
            label: "To",
            options: [
              ["queue", "A queue"],
              ["exchange", "An exchange"],
            ],
            half: true,
          },
          { name: "destination", label: "Named", suggest: "queues", required: true, half: true },
        ]
      : [{ name: "source", label: "From exchange", suggest: "exchanges", required: true }];
  ask({
    title: "source" in end ? `Bind to ${end.source}` : `Bind ${end.destination}`,
    verb: "Bind",
    fields: [
      vhostField(vhost),
      ...otherEnd,
      {
        name: "key",
        label: "Routing key",
        hint: "At a topic exchange, * stands for one word and # for any number.",
      },
      { name: "selector", label: "Only messages that match", placeholder: "Optional, such as region = 'eu'" },
      pairsField("arguments", "Arguments"),
    ],
    async run(values) {
      const all = {
        ...parsePairs(values.arguments),
        ...(values.selector && { "x-selector": values.selector }),
      };
      await send("POST", urlOf({ ...values, ...end }), { routing_key: values.key, arguments: all });
      return "Bound.";
    },
  });
}

/** @param {Binding} binding */
const askToUnbind = (binding) =>
  ask({
    title: "Remove this binding?",
    text: [code(binding.destination), " will no longer get these messages from ", code(binding.source), "."],
    verb: "Unbind",
    danger: true,
    run: () => send("DELETE", urlOf(binding) + path`/${binding.properties_key}`).then(() => "Unbound."),
  });

/** @param {Binding} binding */
const destinationCell = ({ vhost, destination, destination_type: type }) =>
  type === "queue" ? queueLink(vhost, destination) : [exchangeLink(vhost, destination), muted(" exchange")];

/** @param {string} vhost @param {End} end */
function listUrl(vhost, end) {
  if ("source" in end) return path`api/exchanges/${vhost}/${end.source}/bindings/source`;
  const base = path`api/${end.destination_type}s/${vhost}/${end.destination}/bindings`;
  return end.destination_type === "queue" ? base : `${base}/destination`;
}

/** @param {string} vhost @param {End} end */
export function bindingsCard(vhost, end) {
  let page = 1;
  const feed = new Feed((get) => getPage(get, listUrl(vhost, end), { page }), { repeats: false });
  /** @type {import("../ui/parts.js").Column<Binding>[]} */
  const columns = [
    "source" in end
      ? { title: "To", cell: destinationCell }
      : { title: "From exchange", cell: ({ source }) => exchangeLink(vhost, source) },
    { title: "Routing key", cell: ({ routing_key: key, arguments: all }) => [key && code(key), chips(all)] },
    {
      title: "",
      kind: "actions",
      cell: (binding) =>
        binding.source ? button("Unbind", () => askToUnbind(binding), "small danger") : muted("Built in"),
    },
  ];
  /** @param {number} target */
  function turnTo(target) {
    page = target;
    feed.refresh();
  }
  const nothing =
    "source" in end
      ? "What is published here reaches no queue."
      : "No other exchange passes messages on to it.";
  const list = feed.show((answer) =>
    answer.items.length
      ? [table(columns, answer.items, (row) => row), pager(answer, turnTo)]
      : empty("No bindings", nothing),
  );
  const title = "source" in end ? "Sends to" : "Receives from";
  return card(
    title,
    list,
    button("Add binding", () => askToBind(vhost, end), "small"),
  );
}
