// Where the user is, and who. A view's whole state is in the URL, after the #.
import { get, path, queryString } from "./api.js";

/** @type {{user: User, vhosts: string[], vhost: string}} `vhost` is the chosen one, or empty for all. */
export const viewer = { user: { name: "", tags: [] }, vhosts: [], vhost: "" };

export async function loadVhosts() {
  /** @type {Named[]} */
  const vhosts = await get("api/vhosts", { columns: "name" });
  viewer.vhosts = vhosts.map(({ name }) => name);
}

/** @param {"monitoring" | "policymaker" | "administrator"} tag */
export const may = (tag) => viewer.user.tags.includes(tag) || viewer.user.tags.includes("administrator");

/** For what needs one vhost. */
export const someVhost = () =>
  viewer.vhost || (viewer.vhosts.includes("/") ? "/" : (viewer.vhosts[0] ?? "/"));

/** Whether a list must say which vhost each thing is in. */
export const mixesVhosts = () => !viewer.vhost && viewer.vhosts.length > 1;

export function currentPlace() {
  const [where, search] = location.hash.replace(/^#\/?/, "").split(/\?(.*)/s);
  return { path: where, query: Object.fromEntries(new URLSearchParams(search)) };
}

/** Notes a change within the view, which is not drawn again for it. @param {Query} changes */
export function remember(changes) {
  const place = currentPlace();
  history.replaceState(null, "", `#/${place.path}${queryString({ ...place.query, ...changes })}`);
}

/** It leaves the page at once, so that the page does not ask again for what was just deleted.
 * @param {string} href */
export function go(href) {
  if (href !== location.hash) history.pushState(null, "", href);
  dispatchEvent(new HashChangeEvent("hashchange"));
}

/** The default exchange has no name, and goes by this one. @param {string} name */
export const exchangeName = (name) => name || "amq.default";

export const hrefs = {
  /** @param {string} section @param {Query} [query] */
  section: (section, query) => `#/${section}${queryString({ vhost: viewer.vhost, ...query })}`,
  /** @param {string} vhost @param {string} name */
  queue: (vhost, name, tab = "") => path`#/queues/${vhost}/${name}` + (tab && `/${tab}`),
  /** @param {string} vhost @param {string} name */
  exchange: (vhost, name) => path`#/exchanges/${vhost}/${exchangeName(name)}`,
  /** @param {string} vhost @param {string} name */
  deadLetters: (vhost, name) => path`#/dead-letters/${vhost}/${name}`,
  /** @param {string} vhost @param {string} name @param {string} kind It may be a shovel or an upstream. */
  route: (vhost, name, kind) =>
    path`#/routes/${vhost}/${name}` + queryString({ kind: kind !== "route" && kind }),
  /** @param {string} vhost @param {string} name @param {Query} query */
  workflow: (vhost, name, query = {}) => path`#/workflows/${vhost}/${name}` + queryString(query),
  /** @param {string} vhost @param {string} workflow @param {string} id */
  run: (vhost, workflow, id) => path`#/workflows/${vhost}/${workflow}/${id}`,
  /** @param {string} name */
  connection: (name) => path`#/connections/${name}`,
  /** @param {string} vhost @param {Query} query */
  flow: (vhost, query) => path`#/flow/${vhost}` + queryString(query),
};
