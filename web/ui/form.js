// Forms, described as lists of fields.
import { get, parseExactly, within } from "../api.js";
import { someVhost, viewer } from "../place.js";
import * as words from "../words.js";
import { debounced, fill, h } from "./dom.js";

/** @typedef {Record<string, string>} Values A checkbox that is off has none. */

/** @typedef {object} Field
 * @property {string} name
 * @property {string} label
 * @property {"text" | "password" | "checkbox" | "lines" | "hidden"} [type]
 * @property {string | boolean} [value]
 * @property {(string | [value: string, label: string])[]} [options]
 * @property {"queues" | "exchanges"} [suggest] Names to offer, from the vhost in the field "vhost"
 * @property {string} [placeholder]
 * @property {string} [hint]
 * @property {boolean} [required]
 * @property {boolean} [half] It shares its line with another.
 * @property {number} [rows]
 * @property {string} [autocomplete]
 */

let lastId = 0;

/** @param {HTMLInputElement} input @param {"queues" | "exchanges"} list */
function suggestions(input, list) {
  const options = h("datalist", { id: `suggestions-${++lastId}` });
  const load = debounced(async () => {
    if (!input.form?.isConnected) return;
    const url = within(`api/${list}`, valuesOf(input.form).vhost);
    const query = { name: input.value, page: 1, page_size: 20, columns: "name" };
    /** @type {{items: Named[]}} */
    const { items } = await get(url, query).catch(() => ({ items: [] })); // the field works without them
    fill(
      options,
      items.map(({ name }) => name && h("option", { value: name })),
    );
  });
  input.setAttribute("list", options.id);
  input.addEventListener("input", load);
  input.addEventListener("focus", load);
  return options;
}

/** @param {Field} field @param {string | undefined} hintId @returns {Child} */
function control({ name, type, value, options, suggest, placeholder, required, rows, autocomplete }, hintId) {
  const common = { name, placeholder, required, spellcheck: "false", "aria-describedby": hintId };
  if (options) {
    const pairs = options.map((option) => (typeof option === "string" ? [option, option] : option));
    const items = pairs.map(([key, label]) => h("option", { value: key, selected: key === value }, label));
    return h("select", common, items);
  }
  if (type === "lines") return h("textarea", { ...common, rows: rows ?? 2 }, `${value ?? ""}`);
  if (type === "checkbox") return h("input", { ...common, type, checked: value });
  const manners = { autocomplete: autocomplete ?? "off", autocapitalize: "off" };
  const input = h("input", { ...common, ...manners, type, value });
  return [input, suggest && suggestions(input, suggest)];
}

/** @param {Field} field */
function row(field) {
  if (field.type === "hidden") return control(field, undefined);
  const hintId = field.hint && `hint-${++lastId}`;
  const parts = [h("span", {}, field.label), control(field, hintId)];
  return h(
    "div",
    `field ${field.type ?? ""} ${field.half ? "half" : ""}`,
    h("label", {}, field.type === "checkbox" ? parts.reverse() : parts),
    hintId && h("small", { id: hintId }, field.hint),
  );
}

/** @param {Field[]} list */
export const fields = (list) => h("div", "fields", list.map(row));

/** @param {HTMLFormElement} form @returns {Values} */
export const valuesOf = (form) =>
  Object.fromEntries([...new FormData(form)].map(([name, v]) => [name, `${v}`]));

/** It asks only if there is a choice. @param {string} [fixed] @returns {Field} */
export const vhostField = (fixed) => ({
  name: "vhost",
  label: "Vhost",
  value: fixed ?? someVhost(),
  ...(fixed || viewer.vhosts.length < 2 ? { type: "hidden" } : { options: viewer.vhosts }),
});

/** A field for a table of names and values. @param {string} name @param {string} label
 * @param {Partial<Field>} rest @returns {Field} */
export const pairsField = (name, label, rest = {}) => ({
  name,
  label,
  type: "lines",
  placeholder: "name = value",
  hint: "One on each line. A value is text, unless it is JSON such as 5 or true.",
  ...rest,
});

/** @param {string} text */
function parseValue(text) {
  try {
    return parseExactly(text);
  } catch {
    return text;
  }
}

/** @param {string} text @returns {Fields} */
export function parsePairs(text) {
  const lines = text.split(/[\r\n]+/).filter((line) => line.trim());
  return Object.fromEntries(
    lines.map((line) => {
      const [, name, value] = /^\s*([^=:]+?)\s*[=:](.*)$/.exec(line) ?? [];
      if (!name) throw new Error(`Write “${words.shortened(line.trim(), 40)}” as name = value.`);
      return [name, parseValue(value.trim())];
    }),
  );
}

/** The reverse of parsePairs. @param {Fields} pairs */
export function formatPairs(pairs) {
  /** @param {unknown} value */
  const isPlain = (value) =>
    typeof value === "string" && /^\S(.*\S)?$/.test(value) && parseValue(value) === value;
  return Object.entries(pairs)
    .map(([name, value]) => `${name} = ${isPlain(value) ? value : JSON.stringify(value)}`)
    .join("\n");
}

/** Reads "90 s" or "1.5GiB". @param {string} text @param {words.Units} units @param {string} example */
export function parseAmount(text, units, example) {
  const [, digits, unit] = /^([\d.]+)\s*([a-z]+)$/i.exec(text.trim()) ?? [];
  const name = unit === "m" && units === words.TIME_UNITS ? "min" : unit?.toLowerCase();
  const size = units.find(([known]) => known.toLowerCase() === name)?.[1];
  const amount = Math.round(Number(digits) * Number(size));
  if (Number.isNaN(amount)) throw new Error(`Write “${text}” as a number and a unit, such as ${example}.`);
  return amount;
}

/** @param {string} text */
export const parseDuration = (text) => parseAmount(text, words.TIME_UNITS, "500 ms, 30 s, 5 min or 2 h");

/** @param {string} text */
export const parseSize = (text) => parseAmount(text, words.SIZE_UNITS, "64 KiB, 500 MiB or 2 GiB");

/** @param {string} text */
export function parseWhole(text) {
  if (!/^-?\d+(,\d{3})*$/.test(text.trim())) throw new Error(`“${text}” is not a whole number.`);
  return Number(text.replaceAll(",", ""));
}
