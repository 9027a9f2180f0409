// One message: a line in a list, which opens to show all of it.
import { h } from "../ui/dom.js";
import { badge, code, facts, fieldFacts, muted, when } from "../ui/parts.js";
import * as words from "../words.js";
import { bodyBlock, bytesOf, textOf } from "./body.js";

const PROPERTIES = [
  "content_type",
  "content_encoding",
  "correlation_id",
  "reply_to",
  "type",
  "app_id",
  "user_id",
].concat(["priority", "expiration", "timestamp", "offset"]);

/** @type {Record<string, [string, import("../ui/parts.js").Tone]>} */
const STATES = {
  leased: ["With a consumer", "accent"],
  retrying: ["Retrying", "warning"],
  dying: ["Waits for its dead-letter queue", "bad"],
  delayed: ["Delayed", ""],
};

/** Any publisher can write this header, so nothing about it is taken for granted.
 * @param {Message} message @returns {Death[]} */
function deathsOf({ headers }) {
  const deaths = headers["x-death"];
  /** @param {Death | null} death */
  const isSound = (death) =>
    typeof death?.queue === "string" && typeof death.reason === "string" && typeof death.time === "number";
  return Array.isArray(deaths) && deaths.every(isSound) ? deaths : [];
}

/** @param {Death} death */
const deathLine = ({ queue, reason, count, time }) =>
  h(
    "li",
    {},
    h("strong", {}, words.death(reason)),
    " in ",
    code(queue),
    count > 1 ? `, ${words.count(count)} times, first ` : ", ",
    when(time * 1000),
  );

/** @param {string} title @param {Child} content */
const part = (title, content) => h("section", {}, h("h3", {}, title), content);

/** @param {Message} message @param {Child} actions */
function details(message, actions) {
  const held = bytesOf(message).length;
  const size = message.size ?? held;
  const deaths = deathsOf(message);
  const headers = Object.entries(message.headers).filter(
    ([name]) => !deaths.length || !/^x-(death$|first-death-|last-death-)/.test(name),
  );
  const properties = facts([
    ["Id", code(message.id)],
    ["Exchange", message.exchange ? code(message.exchange) : "The default one"],
    ["Routing key", message.routing_key && code(message.routing_key)],
    ["Published as", message.persistent ? "Persistent" : "Transient"],
    ["Arrived", message.arrived_at !== undefined && words.moment(message.arrived_at)],
    ["Due", message.due_at !== undefined && words.moment(message.due_at)],
    ["Failed attempts", message.attempts || undefined],
    ...PROPERTIES.map(
      /** @returns {[string, Child]} */
      (name) => [
        words.capitalised(name.replace("_", " ")),
        name in message && code(words.literal(message[name])),
      ],
    ),
  ]);
  const extent = held < size ? `the first ${words.bytes(held)} of ${words.bytes(size)}` : words.bytes(size);
  return h(
    "div",
    "details",
    h("div", {}, part(`Body, ${extent}`, bodyBlock(message, held < size)), h("div", "actions", actions)),
    h(
      "div",
      {},
      deaths.length > 0 && part("History", h("ol", "history", deaths.map(deathLine))),
      part("Properties", properties),
      headers.length > 0 && part("Headers", fieldFacts(Object.fromEntries(headers))),
    ),
  );
}

/** @param {Message} message */
function status(message) {
  const state = STATES[message.state ?? ""];
  const [death] = deathsOf(message);
  if (state)
    return badge([state[0], message.due_at !== undefined && [", due ", when(message.due_at)]], state[1]);
  return death && badge(words.death(death.reason), "bad");
}

/** @param {Message} message
 * @param {{lead?: Child, time?: Child, actions?: Child}} extras `lead` goes before it, as a checkbox does. */
export function messageItem(message, { lead, time, actions }) {
  const text = textOf(message);
  const summary = h(
    "summary",
    {},
    h("span", "id", words.shortened(message.topic ?? message.id, 200)),
    h("span", "preview", text === undefined ? muted("binary") : words.shortened(text, 200)),
    status(message),
    h("span", "time", time ?? (message.arrived_at !== undefined && when(message.arrived_at))),
  );
  const item = h("details", {}, summary);
  item.addEventListener("toggle", () => item.append(details(message, actions)), { once: true });
  return h("li", "message", lead, item);
}
