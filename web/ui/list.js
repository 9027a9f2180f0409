// A list that the broker searches, sorts and pages, so that only one page of it is ever fetched.
import { Feed } from "../feed.js";
import { currentPlace, remember } from "../place.js";
import * as words from "../words.js";
import { debounced, h } from "./dom.js";
import { button, card, empty, muted, table } from "./parts.js";

const PAGE_SIZE = 50;

/** @template Row
 * @typedef {object} ListOptions
 * @property {string} url
 * @property {string} noun What one row is
 * @property {string} [nouns]
 * @property {(import("./parts.js").Column<Row> | false)[]} columns
 * @property {(row: Row) => unknown} identify
 * @property {Child} nothing What to show if there is no row at all
 * @property {Query} [query]
 * @property {string} [search] The label of the search box
 */

/** @param {Paged<unknown>} answer @param {(page: number) => void} turnTo */
export function pager({ page, page_count: pages }, turnTo) {
  /** @param {string} label @param {number} target */
  const step = (label, target) =>
    Object.assign(
      button(label, () => turnTo(target), "small"),
      { disabled: target < 1 || target > pages },
    );
  const position = muted(`Page ${words.count(page)} of ${words.count(pages)}`);
  return pages > 1 && h("footer", "pager", position, step("Previous", page - 1), step("Next", page + 1));
}

/** Fetches the page, or the last one if the list has shrunk.
 * @param {import("../feed.js").Get} get @param {string} url @param {Query & {page: number}} query
 * @returns {Promise<Paged<any>>} */
export async function getPage(get, url, query) {
  const answer = await get(url, { page_size: PAGE_SIZE, ...query });
  const last = Math.max(answer.page_count, 1);
  return query.page > last ? get(url, { page_size: PAGE_SIZE, ...query, page: last }) : answer;
}

/** @template Row @param {ListOptions<Row>} options */
export function pagedList(options) {
  const {
    url,
    noun,
    nouns = `${noun}s`,
    columns,
    identify,
    nothing,
    query,
    search = `Search ${nouns}`,
  } = options;
  const asked = currentPlace().query;
  const state = {
    q: asked.q ?? "",
    sort: asked.sort ?? "",
    down: Boolean(asked.down),
    page: Number(asked.page) || 1,
  };

  /** @type {Feed<Paged<Row>>} */
  const feed = new Feed((get) => {
    const [, pattern] = /^\/(.+)\/$/.exec(state.q) ?? [];
    const order = { sort: state.sort, sort_reverse: state.down, page: state.page };
    return getPage(get, url, { ...query, ...order, name: pattern ?? state.q, use_regex: Boolean(pattern) });
  });

  /** @param {Partial<typeof state>} changes */
  function change(changes) {
    Object.assign(state, { page: 1 }, changes);
    remember({ ...state, page: state.page > 1 && state.page });
    feed.refresh();
  }

  /** @param {import("./parts.js").Column<Row>} column */
  function header({ title, kind = "", sort }) {
    if (!sort) return h("th", kind, title);
    const isSorted = sort === state.sort;
    const onclick = () => change({ sort, down: isSorted ? !state.down : kind.includes("number") });
    const order = isSorted && (state.down ? "descending" : "ascending");
    return h("th", { class: kind, "aria-sort": order }, h("button", { type: "button", onclick }, title));
  }

  /** @param {Paged<Row>} answer */
  function rows(answer) {
    if (!answer.total_count) return nothing;
    if (!answer.items.length) return empty(`No ${noun} matches`, "Write /between slashes/ for a pattern.");
    return [table(columns, answer.items, identify, header), pager(answer, (page) => change({ page }))];
  }

  /** @param {Paged<Row>} answer */
  const summary = ({ filtered_count: found, total_count: total }) =>
    muted(found < total && `${words.count(found)} of `, words.plural(total, noun, nouns));

  const box = h("input", { type: "search", placeholder: search, "aria-label": search, value: state.q });
  box.oninput = debounced(() => box.isConnected && change({ q: box.value.trim() }));
  return card("", [h("div", "toolbar", box, feed.show(summary, { quiet: true })), feed.show(rows)]);
}
