// Sending dead letters back, and following the job that does it.
import { get, path, send } from "../api.js";
import { pageSignal, refreshPage } from "../feed.js";
import { act, ask } from "../ui/dialog.js";
import { h, patch } from "../ui/dom.js";
import { parseWhole, vhostField } from "../ui/form.js";
import { button, failure, notice, queueLink } from "../ui/parts.js";
import * as words from "../words.js";

const POLL_MS = 500;

/** @type {Record<string, string>} */
const STAYS = {
  no_origin: "nothing says where they came from",
  no_target: "their queue or exchange is gone",
  target_full: "their queue is full",
  denied: "you may not write there",
  leased: "a consumer has them",
};

/** @param {string} vhost @param {Redrive} job */
function outcome(vhost, { state, moved, targets, stayed, reason }) {
  const names = Object.keys(targets);
  const stays = Object.entries(stayed).filter(([, count]) => count);
  const opening = { failed: `It failed: ${reason}. `, cancelled: "Stopped. ", done: "", running: "" }[state];
  return notice(
    state === "failed" ? "bad" : stays.length || !moved ? "warning" : "good",
    `${opening}Sent ${words.plural(moved, "message")} back`,
    names.map((name, i) => [i ? ", " : " to ", queueLink(vhost, name)]),
    ".",
    stays.map(([why, count]) => ` ${words.count(count)} stayed, because ${STAYS[why] ?? why}.`),
  );
}

/** @param {Redrive} job @param {() => void} stop */
const underWay = ({ moved, examined, total }, stop) =>
  h(
    "div",
    "notice accent job",
    `Sending back: ${words.count(moved)} so far`,
    h("progress", { value: examined, max: total || 1, "aria-label": "Messages looked at" }),
    button("Stop", stop, "small"),
  );

/** @param {string} vhost @param {string} queue */
export function redriver(vhost, queue) {
  const url = path`api/queues/${vhost}/${queue}/redrive`;
  const signal = pageSignal();
  const progress = h("div", { class: "live", role: "status" });
  const stop = () => act(async () => void (await send("DELETE", url)));
  let isFollowing = false;

  async function follow() {
    if (isFollowing) return;
    isFollowing = true;
    try {
      /** @type {Redrive} */
      let job;
      while ((job = await get(url, {}, signal)).state === "running") {
        patch(progress, underWay(job, stop));
        await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      }
      patch(progress, outcome(vhost, job));
      refreshPage();
    } catch (error) {
      patch(progress, failure(error));
    }
    isFollowing = false;
  }

  /** @param {string} what @param {{selector?: string, ids?: string[]}} choice */
  const askToStart = (what, choice) =>
    ask({
      title: "Send back?",
      text: `This moves ${what} to the end of the queue where each failed, with no attempts counted.`,
      verb: "Send back",
      fields: [
        vhostField(vhost),
        { name: "target", label: "To another queue", suggest: "queues", placeholder: "Optional", half: true },
        { name: "rate", label: "Messages a second", placeholder: "No limit", half: true },
      ],
      async run({ target, rate }) {
        await send("POST", url, {
          ...choice,
          target: target || undefined,
          rate: rate ? parseWhole(rate) : undefined,
        });
        follow();
      },
    });

  return { progress, follow, ask: askToStart };
}
