// Lays out a message's body. JSON and XML only gain white space: no number, order or escape changes.
import { h } from "../ui/dom.js";

const INDENT = "  ";
const DEEPEST = 40; // levels that are indented
const HEX_BYTES = 4096;

/** @typedef {[text: string, kind?: string]} Piece */

/** @param {number} depth @returns {Piece} */
const newLine = (depth) => [`\n${INDENT.repeat(Math.min(Math.max(depth, 0), DEEPEST))}`];

/** @param {string} text @returns {Generator<Piece>} */
function* layOutJson(text) {
  let depth = 0;
  for (const [token, string, colon] of text.matchAll(
    /("(?:[^"\\]|\\.)*"?)(\s*:)?|[{[]\s*[}\]]|[\w.+-]+|\S/gs,
  )) {
    if (colon) yield* [[string, "key"], [": "]];
    else if (string) yield [string, "string"];
    else if (token === "{" || token === "[") yield* [[token], newLine(++depth)];
    else if (token === "}" || token === "]") yield* [newLine(--depth), [token]];
    else if (token === ",") yield* [[token], newLine(depth)];
    else yield [token, /^[{[]/.test(token) ? undefined : "constant"];
  }
}

/** @param {string} text @returns {Generator<Piece>} */
function* layOutXml(text) {
  const tokens = /<!--.*?(?:-->|$)|<!\[CDATA\[.*?(?:\]\]>|$)|<(?:"[^"]*"|'[^']*'|[^>])*>?|[^<]+/gs;
  let depth = 0;
  let isInline = true; // nothing but text has come since the last opening tag
  for (const [token] of text.trim().matchAll(tokens)) {
    if (!token.startsWith("<") || token.startsWith("<![CDATA[")) {
      if (token.trim()) yield [token];
    } else if (token.startsWith("</")) {
      depth--;
      if (!isInline) yield newLine(depth);
      yield [token, "key"];
      isInline = false;
    } else {
      if (depth || !isInline) yield newLine(depth);
      isInline = !/^<[?!]|\/>$/.test(token);
      depth += Number(isInline);
      yield [token, /^<[?!]/.test(token) ? "muted" : "key"];
    }
  }
}

/** @param {Uint8Array} bytes @returns {Generator<Piece>} */
function* layOutHex(bytes) {
  for (let start = 0; start < Math.min(bytes.length, HEX_BYTES); start += 16) {
    const line = [...bytes.subarray(start, start + 16)];
    const digits = line.map((byte) => byte.toString(16).padStart(2, "0")).join(" ");
    const letters = String.fromCharCode(...line.map((byte) => (byte >= 32 && byte < 127 ? byte : 46)));
    yield [start.toString(16).padStart(4, "0"), "muted"];
    yield [`  ${digits.padEnd(47)}  `];
    yield [`${letters}\n`, "string"];
  }
  if (bytes.length > HEX_BYTES) yield ["…", "muted"];
}

/** @param {string} text */
function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** @param {Message} message */
export const bytesOf = ({ body, body_base64: encoded = "" }) =>
  body === undefined
    ? Uint8Array.from(atob(encoded), (c) => c.charCodeAt(0))
    : new TextEncoder().encode(body);

/** The body, if it is text that can be read. @param {Message} message */
export const textOf = ({ body }) => (body === undefined || /[^\t\n\r -\uffff]/.test(body) ? undefined : body);

/** @param {string} kind @param {Iterable<Piece>} pieces */
const block = (kind, pieces) =>
  h(
    "pre",
    { class: `body ${kind}`, tabindex: 0 },
    [...pieces].map(([text, style]) => (style ? h("span", style, text) : text)),
  );

/** @param {unknown} value */
export const jsonBlock = (value) => block("json", layOutJson(JSON.stringify(value)));

/** @param {Message} message @param {boolean} isCut Only the beginning of the body is here. */
export function bodyBlock(message, isCut) {
  const text = textOf(message);
  if (text === undefined) return block("hex", layOutHex(bytesOf(message)));
  if (/^\s*[{[]/.test(text) && (isCut ? /^[\s[]*\{\s*"/.test(text) : isJson(text))) {
    return block("json", layOutJson(text));
  }
  if (/^\s*<[?\w]/.test(text) && (isCut || />\s*$/.test(text))) return block("xml", layOutXml(text));
  return block("text", [text ? [text] : ["(empty)", "muted"]]);
}
