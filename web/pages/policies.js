import { path, send, within } from "../api.js";
import { currentPlace, hrefs, may, viewer } from "../place.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { formatPairs, pairsField, parsePairs, parseWhole, vhostField } from "../ui/form.js";
import { pagedList } from "../ui/list.js";
import { button, byName, chips, code, empty, heading, muted, tabs, vhostColumn } from "../ui/parts.js";

/** @type {[string, string][]} */
const TARGETS = [
  ["queues", "queues"],
  ["classic_queues", "classic queues"],
  ["quorum_queues", "quorum queues"],
  ["streams", "streams"],
  ["exchanges", "exchanges"],
  ["all", "queues and exchanges"],
];

/** @param {string} list @param {Policy} [policy] The one to change */
const askForPolicy = (list, policy) =>
  ask({
    title: policy ? `Edit ${policy.name}` : "New policy",
    text: "It applies at once, also to the messages that are there.",
    verb: "Save policy",
    fields: [
      vhostField(policy?.vhost),
      { name: "name", label: "Name", value: policy?.name, required: true, type: policy && "hidden" },
      { name: "target", label: "Applies to", value: policy?.["apply-to"], options: TARGETS, half: true },
      { name: "priority", label: "Priority", value: `${policy?.priority ?? 0}`, half: true },
      { name: "pattern", label: "Whose names match", value: policy?.pattern, placeholder: "^jobs\\." },
      pairsField("definition", "Settings", {
        value: policy && formatPairs(policy.definition),
        rows: 4,
        required: true,
        placeholder: "delivery-limit = 5\ndead-letter-queue = failed",
        hint: "One on each line: the arguments of queues without x-. Durations are in milliseconds.",
      }),
    ],
    async run({ vhost, name, target, priority, pattern, definition }) {
      const body = {
        pattern,
        "apply-to": target,
        priority: parseWhole(priority),
        definition: parsePairs(definition),
      };
      await send("PUT", list + path`/${vhost}/${name}`, body);
      return "Saved.";
    },
  });

/** @param {string} list @param {Policy} policy */
const askToDelete = (list, { vhost, name }) =>
  ask({
    title: `Delete the policy ${name}?`,
    text: "What it applies to loses these settings at once.",
    verb: "Delete policy",
    danger: true,
    run: () => send("DELETE", list + path`/${vhost}/${name}`).then(() => `Deleted ${name}.`),
  });

export function policiesPage() {
  const isOperators = Boolean(currentPlace().query.operator);
  const list = isOperators ? "api/operator-policies" : "api/policies";
  const mayChange = may(isOperators ? "administrator" : "policymaker");
  /** @type {import("../ui/list.js").ListOptions<Policy>["columns"]} */
  const columns = [
    { title: "Name", sort: "name", cell: ({ name }) => h("span", "name", name) },
    vhostColumn(),
    {
      title: "Applies to",
      cell: (policy) => [
        code(policy.pattern || ".*"),
        h("small", {}, new Map(TARGETS).get(policy["apply-to"])),
      ],
    },
    { title: "Settings", kind: "extra", cell: ({ definition }) => chips(definition) },
    { title: "Priority", kind: "number extra", sort: "priority", cell: ({ priority }) => muted(priority) },
    mayChange && {
      title: "",
      kind: "actions",
      cell: (policy) => [
        button("Edit", () => askForPolicy(list, policy), "small"),
        button("Delete", () => askToDelete(list, policy), "small danger"),
      ],
    },
  ];
  const purpose = isOperators
    ? "An operator policy sets limits that no declaration or other policy can raise."
    : "A policy gives settings to every queue or exchange whose name matches, now and later.";
  return [
    heading("Policies", { actions: mayChange && button("New policy", () => askForPolicy(list), "primary") }),
    tabs([
      ["Policies", hrefs.section("policies"), !isOperators],
      ["Operator policies", hrefs.section("policies", { operator: true }), isOperators],
    ]),
    pagedList({
      url: within(list, viewer.vhost),
      noun: "policy",
      nouns: "policies",
      columns,
      identify: byName,
      nothing: empty("No policies", purpose),
    }),
  ];
}
