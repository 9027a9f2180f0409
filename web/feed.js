// Keeps a page up to date. A feed asks again and again while its page is open and can be seen.
import { ApiError, contentOf, queryString, request } from "./api.js";
import { h, patch } from "./ui/dom.js";
import { failure } from "./ui/parts.js";

const PAUSE_MS = 2000;
const LONGEST_PAUSE_MS = 60000;
// The broker streams an answer that is much work, a millisecond of it at a time. Resting this many times as
// long as that took keeps a feed to a small share of the broker's time, however large the broker is.
const REST_FACTOR = 60;

/** @typedef {(url: string, query?: Query) => Promise<any>} Get */

/** It has the events "lost" and "found", for the connection to the broker. The first has the error. */
export const connection = new EventTarget();

let page = new AbortController();
/** @type {Set<Feed<any>>} */
const feeds = new Set();

/** Ends all that the page before had going. */
export function beginPage() {
  page.abort();
  feeds.clear();
  page = new AbortController();
}

/** It is aborted when the user leaves the page. */
export const pageSignal = () => page.signal;

/** Before a change, which may take away what the page shows. */
export function holdPage() {
  for (const feed of feeds) feed.hold();
}

/** After a change. */
export function refreshPage() {
  for (const feed of feeds) feed.refresh();
}

document.addEventListener("visibilitychange", () => {
  for (const feed of feeds) if (feed.isOverdue) feed.refresh();
});

/** @template Data */
export class Feed {
  /** @type {Data | undefined} */
  data;
  /** @type {Error | undefined} */
  error;
  isOverdue = false;
  /** @type {(() => void)[]} */
  #listeners = [];
  #page = page.signal;
  #round = new AbortController();
  #timer = 0;
  #load;
  #repeats;

  /** @param {(get: Get) => Promise<Data>} load
   * @param {{repeats?: boolean}} options One that does not repeat loads again only after a change. */
  constructor(load, { repeats = true } = {}) {
    this.#load = load;
    this.#repeats = repeats;
    feeds.add(this);
    queueMicrotask(() => this.refresh());
  }

  /** It asks nothing until it is refreshed. */
  hold() {
    clearTimeout(this.#timer);
    this.#round.abort();
  }

  async refresh() {
    this.hold();
    this.#round = new AbortController();
    this.isOverdue = false;
    const signal = AbortSignal.any([this.#page, this.#round.signal]);
    let streamingMs = 0;
    /** @type {Get} */
    const get = async (url, query = {}) => {
      const response = await request(url + queryString(query), { signal });
      const began = performance.now();
      const content = await contentOf(response);
      if (!response.headers.has("Content-Length")) streamingMs += performance.now() - began;
      return content;
    };
    const outcome = await this.#load(get).then(
      (data) => ({ data, error: undefined }),
      (/** @type {Error} */ error) => ({ data: this.data, error }),
    );
    if (signal.aborted) return;
    const isLost = outcome.error instanceof ApiError && [0, 502, 503, 504].includes(outcome.error.status);
    connection.dispatchEvent(new CustomEvent(isLost ? "lost" : "found", { detail: outcome.error }));
    if (this.#repeats || isLost) this.#rest(Math.max(PAUSE_MS, streamingMs * REST_FACTOR));
    if (isLost) return;
    this.data = outcome.data;
    this.error = outcome.error;
    for (const listener of this.#listeners) listener();
  }

  /** @param {number} milliseconds */
  #rest(milliseconds) {
    const wake = () => {
      this.isOverdue = document.hidden;
      if (!this.isOverdue && !this.#page.aborted) this.refresh();
    };
    this.#timer = setTimeout(wake, Math.min(milliseconds, LONGEST_PAUSE_MS));
  }

  /** @param {(data: Data) => void} listener */
  onData(listener) {
    this.#listeners.push(() => !this.error && this.data !== undefined && listener(this.data));
  }

  /** An element that shows the latest data, or why there is none.
   * @param {(data: Data) => Child} render
   * @param {{quiet?: boolean}} options A quiet one leaves it to another to tell of waiting and of errors. */
  show(render, { quiet = false } = {}) {
    const region = h("div", "live", !quiet && h("p", "loading", "Loading…"));
    this.#listeners.push(() => {
      if (this.error) patch(region, !quiet && failure(this.error));
      else if (this.data !== undefined) patch(region, render(this.data));
    });
    return region;
  }

  /** Shows the same data again. */
  redraw() {
    for (const listener of this.#listeners) listener();
  }
}
