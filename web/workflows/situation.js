// How a run stands, and what has happened to it, in words.
import { badge, code, stateBadge } from "../ui/parts.js";
import * as words from "../words.js";

/** @param {Run} run */
export const runBadges = ({ state, overdue }) => [stateBadge(state), overdue && badge("Overdue", "warning")];

/** @param {Run} run @returns {Child} */
export function situation({
  state,
  step,
  attempt,
  waits_for: wait,
  waits_until: until,
  error,
  undo_error: stuck,
}) {
  if (stuck) return [code(stuck.step), ` could not be undone: ${stuck.reason}`];
  if (!wait) return error && [code(error.step), ` failed: ${error.reason}`];
  const ending = until && ` until ${words.moment(until)}`;
  const waiting = {
    reply: [" waits for a reply", attempt > 1 && ` to attempt ${attempt}`],
    retry: [" backs off", ending],
    sleep: [" sleeps", ending],
    event: " waits for its event",
    operator: " waits for an operator",
  };
  return [state === "undoing" && "The undo of ", code(step), waiting[wait]];
}

/** @type {Record<string, string>} */
const EVENTS = {
  started: "The run started",
  done: "The run is done",
  failed: "The run has failed",
  replaced: "A new run took its place",
  skipped: "was skipped",
  sleeping: "began to sleep",
  awaiting: "began to wait for its event",
  sent: "was sent",
  succeeded: "succeeded",
  error: "failed",
  timed_out: "timed out",
  late_success: "succeeded too late",
  stuck: "is stuck",
  retried: "was retried",
  cancelled: "was cancelled",
};

/** @param {RunEvent} event */
export const sentence = ({ event, step, undo, attempt, detail }) => [
  step !== null && [undo && "The undo of ", code(step), " "],
  EVENTS[event] ?? event,
  attempt > 1 && ` (attempt ${attempt})`,
  detail && `: ${detail}`,
];
