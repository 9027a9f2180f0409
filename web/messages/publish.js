// Sending a test message.
import { path, send } from "../api.js";
import { exchangeName } from "../place.js";
import { ask } from "../ui/dialog.js";
import { pairsField, parseDuration, parsePairs, vhostField } from "../ui/form.js";

/** @typedef {import("../ui/form.js").Field} Field */

/** @param {{vhost?: string, exchange?: string, key?: string}} given @returns {Field[]} */
export const addressFields = ({ vhost, exchange, key }) => [
  vhostField(vhost),
  {
    name: "exchange",
    label: "Exchange",
    value: exchange,
    suggest: "exchanges",
    placeholder: "(default)",
    half: true,
  },
  { name: "key", label: "Routing key", value: key, half: true },
];

/** @type {Field[]} */
export const CONTENT_FIELDS = [
  { name: "body", label: "Body", type: "lines", rows: 5, placeholder: '{"hello": "world"}' },
  pairsField("headers", "Headers"),
  { name: "content_type", label: "Content type", placeholder: "application/json", half: true },
  { name: "delay", label: "Delay", placeholder: "Such as 30 s", half: true },
  { name: "persistent", label: "Persistent: it outlives a restart", type: "checkbox", value: true },
];

/** The message, as the routes for publishing and tracing take it.
 * @param {import("../ui/form.js").Values} values */
export const draftOf = ({ key, body, headers, content_type: type, delay, persistent }) => ({
  routing_key: key,
  payload: body,
  properties: {
    delivery_mode: persistent ? 2 : 1,
    content_type: type || undefined,
    headers: { ...parsePairs(headers), ...(delay && { "x-delay": parseDuration(delay) }) },
  },
});

/** @param {import("../ui/form.js").Values} values */
export async function publish(values) {
  const url = path`api/exchanges/${values.vhost}/${exchangeName(values.exchange)}/publish`;
  const { routed } = await send("POST", url, draftOf(values));
  return routed ? "Published." : "Published, but it matched no queue and was dropped.";
}

/** @param {string} vhost @param {{exchange: string} | {queue: string}} target */
export function askToPublish(vhost, target) {
  /** @type {Field[]} */
  const address =
    "queue" in target
      ? addressFields({ vhost, exchange: "", key: target.queue }).map((field) => ({
          ...field,
          type: "hidden",
        }))
      : addressFields({ vhost, exchange: target.exchange });
  ask({
    title: "queue" in target ? `Publish to ${target.queue}` : "Publish a message",
    fields: [...address, ...CONTENT_FIELDS],
    verb: "Publish",
    run: publish,
  });
}
