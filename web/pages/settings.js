// A queue's settings: what each means, where its value comes from, and changing it.
import { path, send } from "../api.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { parseDuration, parseSize, parseWhole } from "../ui/form.js";
import { button, card, fieldFacts, muted, padded, table } from "../ui/parts.js";
import * as words from "../words.js";

/** @typedef {{read: (text: string) => unknown, write: (value: any) => string, example?: string,
 *   options?: string[]}} Kind */

/** @type {Record<string, Kind>} */
const KINDS = {
  duration: {
    read: parseDuration,
    write: (value) => words.exactly(value, words.TIME_UNITS),
    example: "30 s",
  },
  size: { read: parseSize, write: (value) => words.exactly(value, words.SIZE_UNITS), example: "500 MiB" },
  number: { read: parseWhole, write: words.count },
  text: { read: (text) => text, write: (value) => `${value}` || "(default)" },
  switch: { read: (text) => text === "on", write: (value) => (value ? "on" : "off"), options: ["on", "off"] },
};

/** @param {string[]} options @returns {Kind} */
const oneOf = (...options) => ({ ...KINDS.text, options });

/** @typedef {[name: string, label: string, kind: Kind, meaning: string, only?: "queues" | "streams"]} Setting */

// prettier-ignore
/** @type {Setting[]} */
const SETTINGS = [
  ["x-dead-letter-queue", "Dead-letter queue", KINDS.text, "Takes the messages that this queue gives up"],
  ["x-dead-letter-exchange", "Dead-letter exchange", KINDS.text, "Routes them, in place of such a queue"],
  ["x-dead-letter-routing-key", "Dead-letter routing key", KINDS.text, "Replaces their own key there"],
  ["x-delivery-limit", "Delivery limit", KINDS.number, "Redeliveries before a message is given up"],
  ["x-delayed-retry-min", "First back-off", KINDS.duration, "The wait before a failed message comes again"],
  ["x-delayed-retry-max", "Longest back-off", KINDS.duration, "The wait grows up to this"],
  ["x-delayed-retry-multiplier", "Back-off multiplier", KINDS.number, "Without one, it grows in equal steps"],
  ["x-consumer-timeout", "Consumer timeout", KINDS.duration, "How long a consumer may hold a message"],
  ["x-max-delivery-rate", "Delivery rate", KINDS.number, "The most messages a second"],
  ["x-single-active-consumer", "Single active consumer", KINDS.switch, "One gets all, and the others stand by"],
  ["x-message-ttl", "Time to live", KINDS.duration, "Older messages expire", "queues"],
  ["x-max-age", "Retention", { ...KINDS.text, example: "7D" }, "Older messages are discarded", "streams"],
  ["x-max-length", "Length limit", KINDS.number, "The most messages"],
  ["x-max-length-bytes", "Size limit", KINDS.size, "The most that their bodies may take"],
  ["x-overflow", "When it is full", oneOf("drop-head", "reject-publish", "reject-publish-dlx"),
    "Give up the oldest, or refuse the new", "queues"],
  ["x-dedup-window", "Deduplication window", KINDS.duration, "A repeated id within it is dropped"],
  ["x-expires", "Delete when unused for", KINDS.duration, "The queue goes, with its messages"],
];

/** @param {string} wanted @returns {import("../ui/form.js").Field} */
export function settingField(wanted) {
  const [[name, label, { example, options }, meaning]] = SETTINGS.filter(([each]) => each === wanted);
  const placeholder = example ? `Such as ${example}` : undefined;
  return {
    name,
    label,
    placeholder,
    hint: `${meaning}.`,
    options: options && [["", "Not set here"], ...options],
  };
}

/** The arguments that a form's fields for settings give. @param {import("../ui/form.js").Values} values */
export const argumentsOf = (values) =>
  Object.fromEntries(
    SETTINGS.filter(([name]) => values[name]?.trim()).map(([name, , kind]) => [
      name,
      kind.read(values[name].trim()),
    ]),
  );

/** @param {Queue} queue @param {Setting} setting */
function askToChange(queue, [name, label, kind]) {
  const value = name in queue.overrides ? kind.write(queue.overrides[name]) : "";
  ask({
    title: `${label} of ${queue.name}`,
    text: "It applies at once, also to the messages that are there. Leave it empty to go back to what the queue was declared with or its policy gives.",
    fields: [{ ...settingField(name), value }],
    verb: "Save",
    async run(values) {
      const changes = { [name]: null, ...argumentsOf(values) };
      await send("PATCH", path`api/queues/${queue.vhost}/${queue.name}`, { arguments: changes });
      return "Saved.";
    },
  });
}

/** @param {Queue} queue @param {string} name */
function sourceOf(queue, name) {
  /** @param {unknown} given */
  const holds = (given) => given !== undefined && `${given}` === `${queue.effective_arguments[name]}`;
  if (holds(queue.overrides[name])) return "Changed here";
  if (holds(queue.arguments[name])) return "Its declaration";
  if (name.slice("x-".length) in queue.effective_policy_definition) {
    return `Policy ${[queue.policy, queue.operator_policy].filter(Boolean).join(" or ")}`;
  }
  return name in queue.overrides ? "Changed here" : name in queue.effective_arguments && "Default";
}

/** @param {Queue} queue */
export function settingsCards(queue) {
  const effective = { ...queue.overrides, ...queue.effective_arguments };
  const kindOfQueue = queue.type === "stream" ? "streams" : "queues";
  const settings = table(
    [
      {
        title: "Setting",
        cell: ([name, label, , meaning]) => h("div", { title: name }, label, h("small", {}, meaning)),
      },
      {
        title: "In effect",
        cell: ([name, , kind]) =>
          name in effective ? h("b", "name", kind.write(effective[name])) : h("span", "zero", "Not set"),
      },
      { title: "From", kind: "extra", cell: ([name]) => muted(sourceOf(queue, name)) },
      {
        title: "",
        kind: "actions",
        cell: (setting) => button("Change", () => askToChange(queue, setting), "small"),
      },
    ],
    SETTINGS.filter(([, , , , only]) => !only || only === kindOfQueue),
    ([name]) => name,
  );
  const hasArguments = Object.keys(queue.arguments).length > 0;
  return [card("", settings), hasArguments && card("Declared with", padded(fieldFacts(queue.arguments)))];
}
