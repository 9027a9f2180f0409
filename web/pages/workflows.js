import { path, within } from "../api.js";
import { Feed } from "../feed.js";
import { jsonBlock } from "../messages/body.js";
import { currentPlace, hrefs, viewer } from "../place.js";
import { h } from "../ui/dom.js";
import { pagedList } from "../ui/list.js";
import {
  byName,
  card,
  crumbs,
  empty,
  figure,
  heading,
  link,
  linkButton,
  muted,
  notice,
  padded,
  stateBadge,
  table,
  tabs,
  vhostColumn,
  when,
} from "../ui/parts.js";
import * as words from "../words.js";
import { runBadges, situation } from "../workflows/situation.js";

const PAGE_SIZE = 50;

/** @type {RunView[]} */
const VIEWS = ["running", "undoing", "stuck", "overdue", "failed", "done"];

/** @param {RunView} view @returns {import("../ui/parts.js").Column<Workflow>} */
const countColumn = (view) => ({
  title: words.capitalised(view),
  kind: view === "running" || view === "stuck" ? "number" : "number extra",
  sort: `runs.${view}`,
  cell({ vhost, name, runs }) {
    const count = runs?.[view] ?? 0;
    return count ? link(hrefs.workflow(vhost, name, { state: view }), words.count(count)) : figure(0);
  },
});

export function workflowsPage() {
  /** @type {import("../ui/list.js").ListOptions<Workflow>["columns"]} */
  const columns = [
    {
      title: "Name",
      sort: "name",
      cell: ({ vhost, name, state, last_error: error }) => [
        link(hrefs.workflow(vhost, name), h("span", "name", name)),
        state !== "running" && stateBadge(state),
        error && h("small", "error", error),
      ],
    },
    vhostColumn(),
    ...VIEWS.map(countColumn),
  ];
  return [
    heading("Workflows", { below: "Runs by state" }),
    pagedList({
      url: within("api/workflows", viewer.vhost),
      query: { columns: "vhost,name,state,last_error,runs" },
      noun: "workflow",
      columns,
      identify: byName,
      nothing: empty(
        "No workflows",
        "A workflow takes an order through several services, and undoes the earlier steps if one fails. Define one in a file, and import it.",
      ),
    }),
  ];
}

/** @param {string} vhost @param {string} name @returns {import("../ui/parts.js").Column<Run>[]} */
const runColumns = (vhost, name) => [
  {
    title: "Run",
    cell: ({ id, reference }) => [
      link(hrefs.run(vhost, name, id), h("span", "name", id)),
      h("small", {}, reference),
    ],
  },
  { title: "State", cell: runBadges },
  { title: "Where it stands", kind: "extra", cell: situation },
  { title: "Started", kind: "number", cell: (run) => when(run.started_at) },
  {
    title: "Took",
    kind: "number extra",
    cell: ({ started_at: start, ended_at: end }) => end !== null && words.duration(end - start),
  },
];

/** @param {string} vhost @param {string} name */
function runsCard(vhost, name) {
  const { state, cursor } = currentPlace().query;
  /** @type {Feed<{runs: Run[], next: string | null}>} */
  const feed = new Feed((get) =>
    get(path`api/workflows/${vhost}/${name}/runs`, { state, cursor, limit: PAGE_SIZE }),
  );
  const list = feed.show(({ runs, next }) => [
    runs.length
      ? table(runColumns(vhost, name), runs, ({ id }) => id)
      : empty(
          state ? `No run is ${state}` : "No runs yet",
          "Each message in the workflow's first queue starts one.",
        ),
    (next || cursor) &&
      h(
        "footer",
        "pager",
        muted("The newest first"),
        cursor && linkButton("Newest", hrefs.workflow(vhost, name, { state }), "small"),
        next && linkButton("Older", hrefs.workflow(vhost, name, { state, cursor: next }), "small"),
      ),
  ]);
  return card("", list);
}

/** @param {string} vhost @param {string} name */
export function workflowPage(vhost, name) {
  const url = path`api/workflows/${vhost}/${name}`;
  const { state = "", definition } = currentPlace().query;
  /** @type {Feed<Workflow>} */
  const status = new Feed((get) => get(`${url}/status`));
  /** @param {Workflow} workflow */
  const parts = ({ runs }) =>
    tabs([
      ["All", hrefs.workflow(vhost, name), !state && !definition],
      ...VIEWS.map(
        /** @returns {[Child, string, boolean]} */
        (view) => [
          [words.capitalised(view), " ", figure(runs?.[view] ?? 0)],
          hrefs.workflow(vhost, name, { state: view }),
          view === state,
        ],
      ),
      ["Definition", hrefs.workflow(vhost, name, { definition: true }), Boolean(definition)],
    ]);
  const definitionCard = () =>
    new Feed((get) => get(url), { repeats: false }).show((answer) =>
      card("", padded(jsonBlock(answer.definition))),
    );
  return [
    heading(name, { above: crumbs("Workflows", "workflows", vhost) }),
    status.show(({ last_error: error }) => error && notice("warning", `No run can start: ${error}`), {
      quiet: true,
    }),
    status.show(parts, { quiet: true }),
    definition ? definitionCard() : runsCard(vhost, name),
  ];
}
