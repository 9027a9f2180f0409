// Exporting definitions, and importing them after a look at what would change.
import { queryString, request, send, within } from "../api.js";
import { loadVhosts, viewer } from "../place.js";
import { act, ask, onSubmit } from "../ui/dialog.js";
import { download, fill, h } from "../ui/dom.js";
import { fields } from "../ui/form.js";
import { badge, button, card, heading, muted, notice, padded, table } from "../ui/parts.js";
import * as words from "../words.js";

const CHANGES_SHOWN = 200;

/** @type {Record<string, import("../ui/parts.js").Tone>} */
const TONES = { create: "good", update: "warning", delete: "bad" };

const url = () => within("api/definitions", viewer.vhost);

async function exportAll() {
  const response = await request(url());
  download(`headrace-${new Date().toISOString().slice(0, 10)}.json`, await response.blob());
}

/** @param {Import["changes"]} changes */
const summary = (changes) =>
  Object.keys(TONES)
    .map((action) => ({ action, count: changes.filter((change) => change.action === action).length }))
    .filter(({ count }) => count)
    .map(({ action, count }) => `${action} ${words.count(count)}`)
    .join(", ");

/** Deletions come first, so that none hides beyond the end. @param {Import["changes"]} changes */
const changesTable = (changes) =>
  table(
    [
      { title: "Change", cell: ({ action }) => badge(words.capitalised(action), TONES[action]) },
      { title: "Of", cell: ({ kind }) => kind.replaceAll("_", " ") },
      { title: "Name", cell: ({ name }) => h("span", "name", name) },
      { title: "Vhost", kind: "extra", cell: ({ vhost }) => muted(vhost) },
    ],
    changes
      .toSorted((a, b) => Number(b.action === "delete") - Number(a.action === "delete"))
      .slice(0, CHANGES_SHOWN),
    (change) => change,
  );

/** @param {Import} plan @param {() => Promise<string>} apply */
function preview({ changes, warnings }, apply) {
  const danger = changes.some(({ action }) => action === "delete");
  const text = `It will ${summary(changes)}.${danger ? " Queues are deleted with their messages." : ""}`;
  const confirm = () => ask({ title: "Import these definitions?", text, verb: "Import", danger, run: apply });
  return [
    warnings.map((warning) => notice("warning", words.capitalised(warning))),
    changes.length
      ? card(`This would ${summary(changes)}`, changesTable(changes), button("Import", confirm, "primary"))
      : notice("good", "The broker is already as this file says."),
  ];
}

/** @param {HTMLElement} outcome */
function importCard(outcome) {
  const picker = h("input", {
    type: "file",
    accept: ".json,application/json",
    required: true,
    "aria-label": "File",
  });
  const form = h(
    "form",
    { class: "padded", onchange: () => fill(outcome) },
    h("p", {}, "A file of JSON that headrace or RabbitMQ exported. It is applied whole or not at all."),
    picker,
    fields([{ name: "prune", type: "checkbox", label: "Also delete what the file does not name" }]),
    h("div", "actions", h("button", "button", "Show what would change")),
  );
  onSubmit(form, outcome, async ({ prune }) => {
    const text = await picker.files?.[0].text();
    /** @param {boolean} isTrial @returns {Promise<Import>} */
    const post = (isTrial) =>
      send("POST", url() + queryString({ dry_run: isTrial, prune: Boolean(prune) }), text);
    async function apply() {
      const { changes } = await post(false);
      await loadVhosts();
      fill(outcome);
      return `Imported, with ${words.plural(changes.length, "change")}.`;
    }
    fill(outcome, preview(await post(true), apply));
  });
  return card("Import", form);
}

export function definitionsPage() {
  const outcome = h("div", "live");
  const contents = viewer.vhost
    ? "This vhost's queues, exchanges, bindings, policies, routes and workflows. No messages."
    : "All that is durable, but for messages. It has the users' password hashes, so keep it safe.";
  const exporting = padded(
    h("p", {}, contents),
    h(
      "div",
      "actions",
      button("Download definitions", () => act(exportAll)),
    ),
  );
  return [
    heading("Import and export", { below: viewer.vhost ? `Vhost ${viewer.vhost}` : "The whole broker" }),
    h("div", "pair", card("Export", exporting), importCard(outcome)),
    outcome,
  ];
}
