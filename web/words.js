// Numbers, times and codes, as people say them.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const calendar = new Intl.DateTimeFormat(undefined, {
  dateStyle: "medium",
  timeStyle: "medium",
  hourCycle: "h23",
});

/** @param {number} value */
export const count = (value) => whole.format(value);

/** As in 1.25M. @param {number} value */
export const compact = (value) => short.format(value);

/** @param {number} value @param {string} one */
export const plural = (value, one, many = `${one}s`) => `${count(value)} ${value === 1 ? one : many}`;

/** @param {number} perSecond */
export const rate = (perSecond) =>
  `${Math.abs(perSecond) < 9.95 ? Number(perSecond.toFixed(1)) : count(perSecond)}/s`;

/** @param {string} text */
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {string} text @param {number} most */
export const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

/** Any value from a header or an argument. @param {unknown} value */
export const literal = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/** @typedef {[name: string, size: number][]} Units the largest first */

/** @type {Units} */
export const TIME_UNITS = [
  ["d", 86400000],
  ["h", 3600000],
  ["min", 60000],
  ["s", 1000],
  ["ms", 1],
];

/** @type {Units} */
export const SIZE_UNITS = [
  ["TiB", 2 ** 40],
  ["GiB", 2 ** 30],
  ["MiB", 2 ** 20],
  ["KiB", 2 ** 10],
  ["B", 1],
];

/** @param {number} value @param {Units} units */
function roughly(value, units) {
  const [name, size] = units.find(([, least]) => value >= least) ?? units[units.length - 1];
  return `${Number((value / size).toFixed(value < 10 * size ? 1 : 0))} ${name}`;
}

/** In the largest unit that loses nothing. @param {number} value @param {Units} units */
export function exactly(value, units) {
  const [name, size] = units.find(([, unit]) => value && value % unit === 0) ?? units[units.length - 1];
  return `${value / size} ${name}`;
}

/** @param {number} milliseconds */
export const duration = (milliseconds) => roughly(milliseconds, TIME_UNITS);

/** @param {number} size */
export const bytes = (size) => roughly(size, SIZE_UNITS);

/** @param {number} time */
export function relative(time) {
  const seconds = Math.round((time - Date.now()) / 1000);
  if (Math.abs(seconds) < 2) return "just now";
  return seconds < 0 ? `${duration(-seconds * 1000)} ago` : `in ${duration(seconds * 1000)}`;
}

/** @param {number} time */
export const timeOfDay = (time) => clock.format(time);

/** Publishers choose some of these, so it may be no date at all. @param {number} time */
export const moment = (time) => (Number.isNaN(new Date(time).getTime()) ? "?" : calendar.format(time));

const DEATHS = new Map([
  ["rejected", "Rejected by a consumer"],
  ["expired", "Expired"],
  ["maxlen", "The queue was full"],
  ["delivery_limit", "Failed too often"],
]);

/** @param {string} reason */
export const death = (reason) => DEATHS.get(reason) ?? reason;
