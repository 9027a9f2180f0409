// What needs an operator, in words. It is the first thing on the overview.
import { hrefs, mixesVhosts } from "../place.js";
import { h } from "../ui/dom.js";
import { card, link, linkButton, muted, queueLink, when } from "../ui/parts.js";
import * as words from "../words.js";

/** @typedef {object} Concern
 * @property {import("../ui/parts.js").Tone} tone
 * @property {Child} headline
 * @property {Child} [detail]
 * @property {[label: string, href: string]} [remedy]
 */

const TONES = ["bad", "warning", "accent"];

/** @param {Finding} finding */
const waiting = ({ ready }) => `${words.plural(ready, "message waits", "messages wait")}.`;

/** @param {Finding} finding */
const balance = ({ rates }) =>
  `${words.rate(rates.published)} come in and ${words.rate(rates.acknowledged)} get done`;

/** @param {Finding} finding @returns {[string, string]} */
const seeConsumers = ({ vhost, queue }) => ["See consumers", hrefs.queue(vhost, queue, "consumers")];

/** @param {Finding} finding @returns {[string, string]} */
const openQueue = ({ vhost, queue }) => ["Open queue", hrefs.queue(vhost, queue)];

/** @type {Record<Finding["kind"], (finding: Finding, name: Child) => Concern>} */
const SENTENCES = {
  stopped: (finding, name) => ({
    tone: "bad",
    headline: [name, " has stopped, because its stored messages are damaged"],
    detail: words.capitalised(finding.reason),
    remedy: openQueue(finding),
  }),
  stalled: (finding, name) => ({
    tone: "bad",
    headline: [name, " has consumers, but nothing moves"],
    detail: `${waiting(finding)} None was delivered or acknowledged in the last half minute.`,
    remedy: seeConsumers(finding),
  }),
  no_consumer: (finding, name) => ({
    tone: "warning",
    headline: [name, " is growing and has no consumer"],
    detail: `${waiting(finding)} It grows by ${words.rate(finding.rates.growth)}.`,
    remedy: openQueue(finding),
  }),
  falling_behind: (finding, name) => ({
    tone: "warning",
    headline: ["The consumers of ", name, " are falling behind"],
    detail: `${waiting(finding)} ${balance(finding)}, so at this rate it will never drain.`,
    remedy: seeConsumers(finding),
  }),
  dead_letters: (finding, name) => ({
    tone: "warning",
    headline: [name, " has new dead letters"],
    detail: [`${waiting(finding)} The latest came `, when(finding.latest_at), "."],
    remedy: ["See why", hrefs.deadLetters(finding.vhost, finding.queue)],
  }),
  paused: (finding, name) => ({
    tone: "accent",
    headline: [name, " is paused"],
    detail: waiting(finding),
    remedy: openQueue(finding),
  }),
  draining: (finding, name) => ({
    tone: "accent",
    headline: ["The consumers of ", name, " are behind, and catching up"],
    detail: `${waiting(finding)} At this rate it will drain in ${words.duration(finding.drain_ms)}.`,
    remedy: openQueue(finding),
  }),
};

/** @param {Finding} finding */
function concernOfQueue(finding) {
  const name = [queueLink(finding.vhost, finding.queue), mixesVhosts() && muted(` in ${finding.vhost}`)];
  return SENTENCES[finding.kind](finding, name);
}

/** @param {Attention["definitions"][number]} definition @returns {Concern} */
function concernOfDefinition({ kind, vhost, name, state, last_error: error, runs }) {
  const href = kind === "workflow" ? hrefs.workflow(vhost, name) : hrefs.route(vhost, name, kind);
  const subject = [
    `The ${kind.replace("-", " ")} `,
    kind === "schema" ? name : link(href, h("span", "name", name)),
  ];
  if (state !== "running" || !runs) {
    const remedy = kind === "schema" ? undefined : /** @type {[string, string]} */ (["See why", href]);
    return {
      tone: "bad",
      headline: [subject, ` is ${state}`],
      detail: words.capitalised(error ?? ""),
      remedy,
    };
  }
  const view = runs.stuck ? "stuck" : "overdue";
  return {
    tone: runs.stuck ? "bad" : "warning",
    headline: [subject, ` has ${words.plural(runs[view], `${view} run`)}`],
    detail: runs.stuck
      ? "A step could not be undone, which takes an operator."
      : "It is taking longer than its definition expects.",
    remedy: ["See runs", hrefs.workflow(vhost, name, { state: view })],
  };
}

/** @param {Attention["alarms"][number]} alarm @returns {Concern} */
const concernOfAlarm = (alarm) => ({
  tone: "bad",
  headline: `The broker is low on ${alarm === "disk" ? "disk space" : "memory"}, and blocks publishers`,
  detail: "Consumers go on, and the alarm ends when they have made room.",
});

/** @param {Attention} attention */
export const concernsOf = ({ alarms, definitions, queues }) => [
  ...alarms.map(concernOfAlarm),
  ...definitions.map(concernOfDefinition),
  ...queues.map(concernOfQueue),
];

/** @param {Concern} concern */
const line = ({ tone, headline, detail, remedy }) =>
  h(
    "li",
    { class: tone, "data-key": remedy?.[1] },
    h("div", {}, h("strong", {}, headline), h("p", {}, detail)),
    remedy && linkButton(...remedy, "small"),
  );

/** @param {Concern[]} concerns @param {number} untold How many more there are */
export function attentionCard(concerns, untold) {
  if (!concerns.length) {
    return card("", h("ul", "concerns", line({ tone: "good", headline: "Nothing needs attention" })));
  }
  const gravestFirst = concerns.toSorted((a, b) => TONES.indexOf(a.tone) - TONES.indexOf(b.tone));
  const longest = hrefs.section("queues", { sort: "messages_ready", down: true });
  return card("Needs attention", [
    h("ul", "concerns", gravestFirst.map(line)),
    untold > 0 &&
      h(
        "footer",
        "pager",
        muted(`And ${words.count(untold)} more`),
        linkButton("See the longest queues", longest, "small"),
      ),
  ]);
}
