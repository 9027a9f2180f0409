// Every page, by its URL. To add one, add a row.
import { connectionPage, connectionsPage } from "./pages/connections.js";
import { deadLetterPage, deadLettersPage } from "./pages/dead-letters.js";
import { definitionsPage } from "./pages/definitions.js";
import { exchangePage, exchangesPage } from "./pages/exchanges.js";
import { flowPage } from "./pages/flow.js";
import { overviewPage } from "./pages/overview.js";
import { policiesPage } from "./pages/policies.js";
import { publishPage } from "./pages/publish.js";
import { queuePage } from "./pages/queue.js";
import { queuesPage } from "./pages/queues.js";
import { routePage, routesPage } from "./pages/routes.js";
import { runPage } from "./pages/run.js";
import { userPage, usersPage } from "./pages/users.js";
import { vhostsPage } from "./pages/vhosts.js";
import { workflowPage, workflowsPage } from "./pages/workflows.js";
import { may } from "./place.js";
import { card, empty, heading, link } from "./ui/parts.js";

/** @typedef {object} Section
 * @property {string} path The first segment of its URLs
 * @property {string} title
 * @property {string} [group] The heading in the menu that it is the first under
 * @property {"administrator"} [tag]
 * @property {Record<number, (...names: string[]) => Child>} pages By the number of segments that follow
 */

/** @type {Section[]} */
export const SECTIONS = [
  { path: "", title: "Overview", pages: { 0: overviewPage } },
  { path: "flow", title: "Flow map", pages: { 0: flowPage, 1: flowPage } },
  { path: "queues", title: "Queues", pages: { 0: queuesPage, 2: queuePage, 3: queuePage } },
  { path: "dead-letters", title: "Dead letters", pages: { 0: deadLettersPage, 2: deadLetterPage } },
  { path: "workflows", title: "Workflows", pages: { 0: workflowsPage, 2: workflowPage, 3: runPage } },
  { path: "routes", title: "Routes", pages: { 0: routesPage, 2: routePage } },
  { path: "exchanges", title: "Exchanges", pages: { 0: exchangesPage, 2: exchangePage } },
  { path: "connections", title: "Connections", pages: { 0: connectionsPage, 1: connectionPage } },
  { path: "publish", title: "Publish and watch", pages: { 0: publishPage } },
  { path: "policies", title: "Policies", group: "Administer", pages: { 0: policiesPage } },
  { path: "vhosts", title: "Vhosts", pages: { 0: vhostsPage } },
  { path: "users", title: "Users", tag: "administrator", pages: { 0: usersPage, 1: userPage } },
  { path: "definitions", title: "Import and export", tag: "administrator", pages: { 0: definitionsPage } },
];

/** @param {string} title @param {string} reason */
const noPage = (title, reason) => [heading(title), card("", empty(reason, link("#/", "Go to the overview")))];

/** Empty if it is not well encoded. @param {string} path */
function segmentsOf(path) {
  try {
    return path.replace(/\/$/, "").split("/").map(decodeURIComponent);
  } catch {
    return [];
  }
}

/** @param {string} path @returns {{section?: Section, render: () => Child, isList?: boolean}} */
export function findPage(path) {
  const [first, ...names] = segmentsOf(path);
  const section = SECTIONS.find((each) => each.path === first);
  const page = section?.pages[names.length];
  if (!page) return { render: () => noPage("Not found", "There is no page at this address") };
  if (section.tag && !may(section.tag)) {
    return { render: () => noPage(section.title, `This page needs a user with the tag “${section.tag}”`) };
  }
  return { section, render: () => page(...names), isList: !names.length };
}
