// A run's steps, each with a bar for every attempt, sleep and wait, on one axis of time.
import { h, svg } from "../ui/dom.js";
import { stateBadge } from "../ui/parts.js";
import * as words from "../words.js";

const NARROWEST = 0.8; // per cent of the axis, so that an instant can be seen

/** The events that begin a bar. Whatever happens to the step next ends it. */
const BEGINNINGS = new Map([
  ["sent", "Attempt"],
  ["sleeping", "Sleep"],
  ["awaiting", "Wait"],
]);

/** @param {RunEvent} beginning @param {RunEvent | undefined} ending */
function toneOf({ event, undo }, ending) {
  if (event === "sleeping") return "";
  if (!ending) return "open";
  if (ending.event === "succeeded") return undo ? "undo" : "good";
  return ["error", "timed_out", "stuck"].includes(ending.event) ? "bad" : "";
}

/** @param {RunEvent[]} events Those of one step @param {number} start @param {number} end */
const bars = (events, start, end) =>
  events.map((beginning, i) => {
    const name = BEGINNINGS.get(beginning.event);
    const ending = events.at(i + 1);
    const length = (ending?.time ?? end) - beginning.time;
    const width = Math.max((100 * length) / (end - start), NARROWEST);
    const x = Math.min((100 * (beginning.time - start)) / (end - start), 100 - width);
    return (
      name &&
      svg(
        "rect",
        {
          class: toneOf(beginning, ending),
          x: `${x.toFixed(2)}%`,
          width: `${width.toFixed(2)}%`,
          height: "100%",
          rx: 3,
        },
        svg("title", {}, `${beginning.undo ? "Undo" : name}, ${words.duration(length)}`),
      )
    );
  });

const KEY = [
  ["good", "Succeeded"],
  ["bad", "Failed"],
  ["undo", "Undone"],
  ["open", "Under way"],
];

export const timelineKey = () =>
  h(
    "div",
    "legend",
    KEY.map(([tone, label]) => h("span", {}, h("i", tone), label)),
  );

/** @param {WholeRun} run */
export function timeline({ steps, history, started_at: start, changed_at: changed, ended_at: ended }) {
  const end = Math.max(ended === null ? Date.now() : changed, changed, start + 1);
  const rows = steps.map(({ name, state }) =>
    h(
      "li",
      {},
      h("span", "name", name),
      h("span", {}, stateBadge(state)),
      svg(
        "svg",
        { "aria-hidden": "true" },
        bars(
          history.filter(({ step }) => step === name),
          start,
          end,
        ),
      ),
    ),
  );
  const axis = h(
    "li",
    "axis",
    h("span", {}, words.timeOfDay(start)),
    h("span", {}, `${words.duration(end - start)} later`),
  );
  return h("ol", "timeline", rows, axis);
}
