import { path, queryString, within } from "../api.js";
import { Feed } from "../feed.js";
import { messageBrowser } from "../messages/browser.js";
import { redriver } from "../messages/redrive.js";
import { hrefs, viewer } from "../place.js";
import { h } from "../ui/dom.js";
import {
  button,
  byName,
  card,
  crumbs,
  empty,
  figure,
  heading,
  link,
  linkButton,
  muted,
  table,
  vhostColumn,
  when,
} from "../ui/parts.js";
import * as words from "../words.js";

const EXAMINED_AT_FIRST = 10000;

export function deadLettersPage() {
  /** @type {Feed<DeadLetterQueue[]>} */
  const feed = new Feed((get) => get(within("api/dead-letters", viewer.vhost)));
  /** @type {(import("../ui/parts.js").Column<DeadLetterQueue> | false)[]} */
  const columns = [
    {
      title: "Queue",
      cell: ({ vhost, name }) => link(hrefs.deadLetters(vhost, name), h("span", "name", name)),
    },
    vhostColumn(),
    { title: "Messages", kind: "number", cell: ({ messages }) => figure(messages) },
    {
      title: "Latest",
      kind: "number",
      cell: ({ latest_at: time }) => (time ? when(time) : muted("earlier")),
    },
    {
      title: "",
      kind: "actions extra",
      cell: ({ vhost, name }) => linkButton("See why", hrefs.deadLetters(vhost, name), "small"),
    },
  ];
  /** @param {DeadLetterQueue[]} queues */
  const list = (queues) =>
    queues.length
      ? table(
          columns,
          queues.toSorted((a, b) => b.messages - a.messages),
          byName,
        )
      : empty(
          "No dead letters",
          "A message that is rejected, expires or fails too often ends up here, if its queue's settings name a dead-letter queue.",
        );
  return [
    heading("Dead letters", { below: "Messages that their queues gave up" }),
    card("", feed.show(list)),
  ];
}

/** @param {DeadLetterGroup} group */
const describe = ({ origin, reason }) =>
  origin === null
    ? "with no origin"
    : `from ${origin} (${words.death(reason ?? "no reason given").toLowerCase()})`;

/** @param {string} here The page's URL @param {ReturnType<typeof redriver>} redrive
 * @returns {import("../ui/parts.js").Column<DeadLetterGroup>[]} */
const groupColumns = (here, redrive) => [
  { title: "From", cell: ({ origin }) => (origin === null ? muted("Unknown") : h("span", "name", origin)) },
  { title: "Why", cell: ({ reason }) => reason !== null && words.shortened(words.death(reason), 200) },
  { title: "Messages", kind: "number", cell: ({ count }) => figure(count) },
  { title: "First", kind: "number extra", cell: (group) => when(group.first_at) },
  { title: "Latest", kind: "number extra", cell: (group) => when(group.last_at) },
  {
    title: "",
    kind: "actions",
    cell: (group) => [
      linkButton("Show", here + queryString({ selector: group.selector }), "small"),
      button(
        "Send back",
        () => redrive.ask(`the messages ${describe(group)}`, { selector: group.selector }),
        "small",
      ),
    ],
  },
];

/** @param {DeadLetterGroups} census @param {() => void} countMore */
const censusNote = ({ complete, examined, ungrouped }, countMore) =>
  (!complete || ungrouped > 0) &&
  h(
    "footer",
    "pager",
    muted(
      !complete && `These are the first ${words.count(examined)} messages. `,
      ungrouped > 0 && `${words.count(ungrouped)} are in none of these groups.`,
    ),
    !complete && button("Count further", countMore, "small"),
  );

/** @param {string} vhost @param {string} name */
export function deadLetterPage(vhost, name) {
  let limit = EXAMINED_AT_FIRST;
  /** @type {Feed<DeadLetterGroups>} */
  const feed = new Feed((get) => get(path`api/queues/${vhost}/${name}/dead-letters`, { limit }), {
    repeats: false,
  });
  const redrive = redriver(vhost, name);
  feed.onData(({ redriving }) => redriving && redrive.follow());
  function countMore() {
    limit *= 10;
    feed.refresh();
  }
  /** @param {DeadLetterGroups} census */
  const groups = (census) =>
    census.examined > 0 &&
    card("By origin and reason", [
      table(
        groupColumns(hrefs.deadLetters(vhost, name), redrive),
        census.groups.toSorted((a, b) => b.count - a.count),
        ({ selector }) => selector,
      ),
      censusNote(census, countMore),
    ]);
  return [
    heading(name, {
      above: crumbs("Dead letters", "dead-letters", vhost),
      actions: [
        linkButton("Open queue", hrefs.queue(vhost, name)),
        button("Send all back", () => redrive.ask("all messages", {}), "primary"),
      ],
    }),
    redrive.progress,
    feed.show(groups, { quiet: true }),
    messageBrowser(vhost, name, (ids) => redrive.ask(words.plural(ids.length, "message"), { ids })),
  ];
}
