// The pieces that pages are made of.
import { hrefs, mixesVhosts } from "../place.js";
import * as words from "../words.js";
import { h } from "./dom.js";

const MOST_COLUMNS_ON_PHONE = 3;

/** @typedef {"" | "good" | "warning" | "bad" | "accent" | "undo"} Tone */

/** @param {string} href @param {Child[]} text */
export const link = (href, ...text) => h("a", { href }, text);

/** @param {string} vhost @param {string} name */
export const queueLink = (vhost, name) => h("a", { class: "name", href: hrefs.queue(vhost, name) }, name);

/** @param {string} vhost @param {string} name */
export const exchangeLink = (vhost, name) =>
  h("a", { class: "name", href: hrefs.exchange(vhost, name) }, name || "(default)");

/** @param {string} label @param {() => unknown} onclick
 * @param {"" | "primary" | "danger" | "small" | "small danger"} kind */
export const button = (label, onclick, kind = "") =>
  h("button", { type: "button", class: `button ${kind}`, onclick }, label);

/** @param {string} label @param {string} href */
export const linkButton = (label, href, kind = "") => h("a", { class: `button ${kind}`, href }, label);

/** @param {Child} text @param {Tone} tone */
export const badge = (text, tone = "") => h("span", `badge ${tone}`, text);

/** @type {Record<string, Tone>} */
const STATE_TONES = {
  running: "accent",
  done: "good",
  undoing: "warning",
  undone: "undo",
  blocked: "warning",
  down: "bad",
  failed: "bad",
  stuck: "bad",
  not_undone: "bad",
};

/** Of a route, a workflow, a run or a step. @param {string} state */
export const stateBadge = (state) => badge(words.capitalised(state.replace("_", " ")), STATE_TONES[state]);

/** @param {Child[]} text */
export const muted = (...text) => h("span", "muted", text);

/** @param {Child[]} text */
export const code = (...text) => h("code", {}, text);

/** @param {Tone} tone @param {Child[]} text */
export const notice = (tone, ...text) => h("div", `notice ${tone}`, text);

/** @param {unknown} error */
export const failure = (error) =>
  h(
    "div",
    { class: "notice bad", role: "alert" },
    words.capitalised(error instanceof Error ? error.message : `${error}`),
  );

/** @param {string} title @param {Child[]} text */
export const empty = (title, ...text) => h("div", "empty", h("strong", {}, title), h("p", {}, text));

/** As in "3 min ago", with the exact time on hovering. @param {number} time */
export const when = (time) => h("time", { title: words.moment(time) }, words.relative(time));

/** A number in a table, where a zero steps back. @param {number} value */
export const figure = (value, format = words.count) => (value ? format(value) : h("span", "zero", format(0)));

/** @param {string} title @param {{above?: Child, below?: Child, actions?: Child}} parts */
export function heading(title, { above, below, actions } = {}) {
  document.title = `${title} · headrace`;
  return h(
    "header",
    "heading",
    h(
      "div",
      "titles",
      above && h("div", "crumbs", above),
      h("h1", { tabindex: -1 }, title),
      below && h("div", "subtitle", below),
    ),
    h("div", "actions", actions),
  );
}

/** The way back to a section. @param {string} label @param {string} section @param {string} [vhost] */
export const crumbs = (label, section, vhost) => [
  link(hrefs.section(section), label),
  vhost && vhost !== "/" && ` › ${vhost}`,
];

/** @param {Child} title @param {Child} content @param {Child} [actions] */
export const card = (title, content, actions) =>
  h("section", "card", title && h("header", {}, h("h2", {}, title), h("div", "actions", actions)), content);

/** @param {Child[]} content */
export const padded = (...content) => h("div", "padded", content);

/** @param {string} label @param {Child} value @param {Child} [note] */
export const stat = (label, value, note) =>
  h("div", "stat", h("span", "label", label), h("strong", {}, value), h("span", "note", note));

/** Those without a value are left out. @param {[string, Child][]} pairs */
export const facts = (pairs) =>
  h(
    "dl",
    "facts",
    pairs.map(([name, value]) => (value || value === 0) && [h("dt", {}, name), h("dd", {}, value)]),
  );

/** @param {Fields} fields */
export const fieldFacts = (fields) =>
  facts(Object.entries(fields).map(([name, value]) => [name, code(words.literal(value))]));

/** @param {Fields} fields */
export const chips = (fields) =>
  Object.entries(fields).map(([name, value]) => h("code", "chip", `${name}: ${words.literal(value)}`));

/** @param {[label: Child, href: string, isCurrent: boolean][]} items */
export const tabs = (items) =>
  h(
    "nav",
    { class: "tabs", "aria-label": "Parts of this page" },
    items.map(([label, href, isCurrent]) => h("a", { href, "aria-current": isCurrent && "page" }, label)),
  );

/** @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Child} cell
 * @property {string} [kind] Any of: "number", "actions", and "extra" for what a phone leaves out
 * @property {string} [sort] What the API calls it
 */

/** @template Row @param {(Column<Row> | false)[]} columns @param {Row[]} rows
 * @param {(row: Row) => unknown} identify
 * @param {(column: Column<Row>) => HTMLElement} header */
export function table(
  columns,
  rows,
  identify,
  header = (column) => h("th", column.kind ?? "", column.title),
) {
  const shown = columns.filter((column) => column !== false);
  const isCrowded = shown.filter(({ kind }) => !kind?.includes("extra")).length > MOST_COLUMNS_ON_PHONE;
  /** @param {Row} row */
  const line = (row) =>
    h(
      "tr",
      { "data-key": JSON.stringify(identify(row)) },
      shown.map((column) => h("td", { class: column.kind, "data-title": column.title }, column.cell(row))),
    );
  return h(
    "div",
    "scroller",
    h(
      "table",
      isCrowded ? "crowded" : "",
      h("thead", {}, h("tr", {}, shown.map(header))),
      h("tbody", {}, rows.map(line)),
    ),
  );
}

/** @returns {Column<{vhost: string}> | false} */
export const vhostColumn = () =>
  mixesVhosts() && { title: "Vhost", kind: "extra", cell: (row) => muted(row.vhost) };

/** @param {Named} row */
export const byName = (row) => [row.vhost, row.name];
