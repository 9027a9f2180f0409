// One run of a workflow: its steps, its history and its data, with retrying and cancelling.
import { path, send } from "../api.js";
import { Feed } from "../feed.js";
import { jsonBlock } from "../messages/body.js";
import { go, hrefs } from "../place.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { button, card, crumbs, heading, link, muted, notice, padded } from "../ui/parts.js";
import * as words from "../words.js";
import { runBadges, sentence, situation } from "../workflows/situation.js";
import { timeline, timelineKey } from "../workflows/timeline.js";

/** What can be done to a run in each state, and what that means there.
 * @type {Record<Run["state"], [action: "retry" | "cancel", label: string, effect: string][]>} */
const REMEDIES = {
  running: [
    ["retry", "Retry", "The step's command is sent again now."],
    ["cancel", "Cancel run", "The run fails, and the steps that it has done are undone."],
  ],
  undoing: [["retry", "Retry", "The undo is sent again now."]],
  stuck: [
    ["retry", "Retry", "The undo is tried again, with all its retries."],
    [
      "cancel",
      "Give up the undo",
      "This step is not undone, as when you have done that by hand. The others are.",
    ],
  ],
  failed: [["retry", "Retry", "A new run starts with the same input."]],
  done: [],
};

/** @param {WholeRun} run */
const historyList = ({ history, history_omitted: omitted }) =>
  h(
    "ol",
    "events",
    omitted > 0 &&
      h("li", {}, muted(`${words.plural(omitted, "older event is", "older events are")} no longer kept.`)),
    history.map((event) =>
      h(
        "li",
        {},
        h("time", { title: words.moment(event.time) }, words.timeOfDay(event.time)),
        h("span", {}, sentence(event)),
      ),
    ),
  );

/** @param {WholeRun} run */
const details = (run) => [
  run.state !== "done" &&
    notice(run.state === "stuck" || run.state === "failed" ? "bad" : "accent", situation(run)),
  card("Steps", timeline(run), timelineKey()),
  h(
    "div",
    "pair",
    card("History", padded(historyList(run))),
    card("Input and results", padded(jsonBlock({ input: run.input, results: run.results }))),
  ),
];

/** @param {string} vhost @param {string} workflow @param {string} id */
export function runPage(vhost, workflow, id) {
  const url = path`api/workflows/${vhost}/${workflow}/runs/${id}`;
  /** @type {Feed<WholeRun>} */
  const feed = new Feed((get) => get(url));

  /** @param {"retry" | "cancel"} action */
  async function intervene(action) {
    /** @type {WholeRun} */
    const run = await send("POST", `${url}/${action}`);
    if (run.id !== feed.data?.id) go(hrefs.run(vhost, workflow, run.id));
    return action === "retry" ? "Retried." : "Cancelled.";
  }
  /** @param {WholeRun} run */
  const actions = ({ state, history }) =>
    !history.some(({ event }) => event === "replaced") &&
    REMEDIES[state].map(([action, verb, text]) => {
      const danger = action === "cancel";
      const question = { title: `${verb}?`, text, verb, danger, run: () => intervene(action) };
      return button(verb, () => ask(question), danger ? "danger" : "primary");
    });
  /** @param {WholeRun} run */
  const subtitle = (run) => [
    `Started ${words.moment(run.started_at)}`,
    run.reference && ` for ${run.reference}`,
    runBadges(run),
  ];
  return [
    heading(`Run ${id}`, {
      above: [
        crumbs("Workflows", "workflows", vhost),
        " › ",
        link(hrefs.workflow(vhost, workflow), workflow),
      ],
      below: feed.show(subtitle, { quiet: true }),
      actions: feed.show(actions, { quiet: true }),
    }),
    feed.show(details),
  ];
}
