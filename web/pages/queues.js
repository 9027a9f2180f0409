import { path, send, within } from "../api.js";
import { go, hrefs, viewer } from "../place.js";
import { ask } from "../ui/dialog.js";
import { pairsField, parsePairs, vhostField } from "../ui/form.js";
import { pagedList } from "../ui/list.js";
import { badge, button, byName, empty, figure, heading, muted, queueLink, vhostColumn } from "../ui/parts.js";
import * as words from "../words.js";
import { argumentsOf, settingField } from "./settings.js";

const COLUMNS =
  "vhost,name,type,durable,exclusive,paused,alarm,consumers,messages_ready,messages_unacknowledged," +
  "message_stats.publish_details,message_stats.deliver_get_details";

function askForQueue() {
  const usual = ["x-dead-letter-queue", "x-delivery-limit", "x-message-ttl", "x-max-length"];
  ask({
    title: "New queue",
    verb: "Create queue",
    fields: [
      vhostField(),
      { name: "name", label: "Name", required: true },
      {
        name: "type",
        label: "Type",
        options: [
          ["quorum", "Quorum: all messages are on disk"],
          ["classic", "Classic: persistent ones are on disk"],
          ["stream", "Stream: messages stay once read"],
          ["transient", "Transient: gone after a restart"],
        ],
      },
      ...usual.map((name) => ({ ...settingField(name), half: true, hint: undefined })),
      pairsField("arguments", "Other arguments"),
    ],
    async run(values) {
      const durable = values.type !== "transient";
      const all = {
        ...(durable && { "x-queue-type": values.type }),
        ...argumentsOf(values),
        ...parsePairs(values.arguments),
      };
      await send("PUT", path`api/queues/${values.vhost}/${values.name}`, { durable, arguments: all });
      go(hrefs.queue(values.vhost, values.name));
    },
  });
}

/** What is out of the ordinary about it. @param {Queue} queue */
export const queueBadges = (queue) => [
  queue.alarm && badge("Stopped", "bad"),
  queue.paused && badge("Paused", "warning"),
  queue.exclusive ? badge("Exclusive") : !queue.durable && badge("Transient"),
];

/** @param {Queue} queue */
const consumersCell = ({ consumers, messages_ready: ready, type }) =>
  !consumers && ready && type !== "stream" ? badge("none", "warning") : figure(consumers);

export function queuesPage() {
  /** @type {import("../ui/list.js").ListOptions<Queue>["columns"]} */
  const columns = [
    {
      title: "Name",
      sort: "name",
      cell: (queue) => [queueLink(queue.vhost, queue.name), queueBadges(queue)],
    },
    vhostColumn(),
    { title: "Type", kind: "extra", cell: ({ type }) => muted(type) },
    { title: "Ready", kind: "number", sort: "messages_ready", cell: (queue) => figure(queue.messages_ready) },
    {
      title: "In progress",
      kind: "number extra",
      sort: "messages_unacknowledged",
      cell: (queue) => figure(queue.messages_unacknowledged),
    },
    { title: "Consumers", kind: "number", sort: "consumers", cell: consumersCell },
    {
      title: "In",
      kind: "number extra",
      sort: "message_stats.publish_details.rate",
      cell: (queue) => figure(queue.message_stats.publish_details.rate, words.rate),
    },
    {
      title: "Out",
      kind: "number extra",
      sort: "message_stats.deliver_get_details.rate",
      cell: (queue) => figure(queue.message_stats.deliver_get_details.rate, words.rate),
    },
  ];
  return [
    heading("Queues", { actions: button("New queue", askForQueue, "primary") }),
    pagedList({
      url: within("api/queues", viewer.vhost),
      query: { columns: COLUMNS },
      noun: "queue",
      columns,
      identify: byName,
      nothing: empty("No queues yet", "A queue keeps messages until a consumer has dealt with them."),
    }),
  ];
}
