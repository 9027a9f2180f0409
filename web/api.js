// Requests to the broker's public API, as the user who has logged in.

const TOKEN_KEY = "headrace.token";

/** An answer that is no success, with the broker's reason. Its status is 0 if there was no answer. */
export class ApiError extends Error {
  /** @param {number} status @param {string} reason */
  constructor(status, reason) {
    super(reason);
    this.status = status;
  }
}

/** It has the event "ended" when the broker no longer knows the session. */
export const session = new EventTarget();

export const hasSession = () => localStorage.getItem(TOKEN_KEY) !== null;

/** A template tag that makes each value one segment of a path.
 * @param {TemplateStringsArray} parts @param {string[]} names */
export function path(parts, ...names) {
  return String.raw({ raw: parts }, ...names.map(encodeURIComponent));
}

/** Leaves out what is empty. @param {Query} query */
export function queryString(query) {
  const given = Object.entries(query).filter(([, value]) => value || value === 0);
  return given.length ? `?${new URLSearchParams(given.map(([name, value]) => [name, `${value}`]))}` : "";
}

/** The path of a list, for one vhost or for all. @param {string} list @param {string} vhost */
export const within = (list, vhost) => (vhost ? list + path`/${vhost}` : list);

/** Like JSON.parse, but integers beyond 2^53 keep their digits for JSON.stringify.
 * @param {string} text @returns {any} */
export function parseExactly(text) {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  /** @type {(key: string, value: unknown, context?: {source: string}) => unknown} */
  const keep = (_, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) && context && JSON.rawJSON
      ? JSON.rawJSON(context.source)
      : value;
  return JSON.parse(text, keep);
}

/** @param {Response} response */
async function refusalOf(response) {
  const answer = await response.json().catch(() => ({}));
  return new ApiError(response.status, answer.reason ?? `The answer was HTTP status ${response.status}.`);
}

/** @param {unknown} error @returns {never} */
function unreachable(error) {
  throw error instanceof TypeError ? new ApiError(0, "The broker cannot be reached.") : error;
}

/** Paths are relative, so that a proxy can put the console under a prefix.
 * @param {string} url @param {RequestInit & {headers?: Record<string, string>}} options */
export async function request(url, options = {}) {
  // A browser resolves these before it sends the path, which would then name something else.
  if (/\/\.\.?(\/|$)/.test(url.split("?")[0])) {
    throw new ApiError(400, "A browser cannot ask for the names “.” and “..”; use the command line.");
  }
  const token = options.headers?.Authorization ? null : localStorage.getItem(TOKEN_KEY);
  const headers = { "X-Requested-With": "console", ...(token && { "X-Session-Token": token }) };
  const init = { ...options, headers: { ...headers, ...options.headers } };
  const response = await fetch(url, { cache: "no-store", ...init }).catch(unreachable);
  if (response.status === 401 && !options.headers?.Authorization) {
    if (localStorage.getItem(TOKEN_KEY) === token) localStorage.removeItem(TOKEN_KEY);
    session.dispatchEvent(new Event("ended"));
  }
  if (!response.ok) throw await refusalOf(response);
  return response;
}

/** @param {Response} response @returns {Promise<any>} */
export async function contentOf(response) {
  const text = await response.text().catch(unreachable);
  return text ? parseExactly(text) : null;
}

/** @param {string} url @param {Query} query @param {AbortSignal} [signal] */
export const get = async (url, query = {}, signal) =>
  contentOf(await request(url + queryString(query), { signal }));

/** @param {string} method @param {string} url @param {unknown} [body] JSON, or the text of it */
export async function send(method, url, body) {
  const headers = { "Content-Type": "application/json" };
  const text = typeof body === "string" ? body : JSON.stringify(body);
  return contentOf(await request(url, { method, headers, body: text }));
}

/** @param {string} user @param {string} password */
export async function logIn(user, password) {
  const bytes = new TextEncoder().encode(`${user}:${password}`);
  const headers = { Authorization: `Basic ${btoa(String.fromCharCode(...bytes))}` };
  const { token } = await contentOf(await request("api/session", { method: "POST", headers }));
  localStorage.setItem(TOKEN_KEY, token);
}

export async function logOut() {
  try {
    await send("DELETE", "api/session");
  } finally {
    localStorage.removeItem(TOKEN_KEY);
  }
}

/** Reads server-sent events until the stream ends. EventSource would do, if it could send the token.
 * @param {Response} response @param {(type: string, data: string) => void} receive */
export async function readEvents(response, receive) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  for (let piece; (piece = await reader?.read().catch(unreachable)) && !piece.done;) {
    const events = (pending + piece.value).split("\n\n");
    pending = events.pop() ?? "";
    for (const event of events) {
      const [, type = "message", data] = /^(?:event: (\w+)\n)?data: (.*)/s.exec(event) ?? [];
      if (data) receive(type, data);
    }
  }
}
