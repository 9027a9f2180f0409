// Publishing a test message, beside a live view of a topic.
import { parseExactly, queryString, readEvents, request } from "../api.js";
import { pageSignal } from "../feed.js";
import { messageItem } from "../messages/message.js";
import { addressFields, CONTENT_FIELDS, publish } from "../messages/publish.js";
import { currentPlace, remember } from "../place.js";
import { onSubmit, toast } from "../ui/dialog.js";
import { fill, h, patch } from "../ui/dom.js";
import { fields, vhostField } from "../ui/form.js";
import { badge, button, card, failure, heading, muted, notice } from "../ui/parts.js";
import * as words from "../words.js";

const MESSAGES_KEPT = 50;
const DRAW_MS = 250;
const BODY_SHOWN = 16384;
// A watcher is a subscriber like any other, so one that cannot keep up would only be a burden on the broker.
const MOST_PER_DRAW = 500;

function publishCard() {
  const errors = h("div", "live");
  const form = h(
    "form",
    "padded",
    fields([...addressFields({ exchange: "amq.topic", key: "hello.world" }), ...CONTENT_FIELDS]),
    errors,
    h("div", "actions", h("button", "button primary", "Publish")),
  );
  onSubmit(form, errors, async (values) => toast(await publish(values)));
  return card("Publish a message", form);
}

/** @param {string} data */
function watchedItem(data) {
  /** @type {Message} */
  const message = parseExactly(data);
  if (message.body && message.body.length > BODY_SHOWN) {
    Object.assign(message, { size: new Blob([message.body]).size, body: message.body.slice(0, BODY_SHOWN) });
  }
  return messageItem(message, { time: words.timeOfDay(Date.now()) });
}

/** Shows the newest messages until the signal is aborted, or it has to give up.
 * @param {Response} response @param {HTMLElement} list @param {(count: number) => void} tell */
async function showStream(response, list, tell) {
  /** @type {string[]} */
  let fresh = [];
  let count = 0;
  let drawnAt = performance.now();
  function draw() {
    list.prepend(...fresh.slice(-MESSAGES_KEPT).reverse().map(watchedItem));
    const oldest = [...list.children].slice(MESSAGES_KEPT);
    for (const item of oldest) if (!item.querySelector("[open]")) item.remove();
    tell(count);
    fresh = [];
    drawnAt = performance.now();
  }
  const timer = setInterval(draw, DRAW_MS);
  try {
    await readEvents(response, (type, data) => {
      count += type === "dropped" ? JSON.parse(data).count : 1;
      if (type === "message") fresh.push(data);
      if (fresh.length > MOST_PER_DRAW * Math.max((performance.now() - drawnAt) / DRAW_MS, 1)) {
        throw new Error("Too many messages match to watch them all. Narrow the topic, or give a selector.");
      }
    });
  } finally {
    clearInterval(timer);
    draw();
  }
}

function watchCard() {
  const asked = currentPlace().query;
  const list = h("ol", "messages");
  const state = h("div", "actions");
  const errors = h("div", "live");
  const form = h(
    "form",
    "padded",
    fields([
      vhostField(),
      {
        name: "topic",
        label: "Topic at amq.topic",
        value: asked.topic ?? "#",
        required: true,
        half: true,
        hint: "+ stands for one level and # for the rest. The key a.b is the topic a/b.",
      },
      {
        name: "selector",
        label: "Selector",
        value: asked.selector,
        placeholder: "Optional",
        half: true,
      },
    ]),
    errors,
    h("div", "actions", h("button", "button", "Watch"), state),
  );
  let watch = new AbortController();
  onSubmit(form, errors, async ({ vhost, topic, selector }) => {
    watch.abort();
    const own = (watch = new AbortController());
    const signal = AbortSignal.any([pageSignal(), own.signal]);
    const url = `v1/topics/${encodeURIComponent(topic)}${queryString({ vhost, selector })}`;
    const response = await request(url, { signal });
    remember({ topic, selector });
    /** @param {number} count */
    const tell = (count) =>
      own === watch &&
      patch(
        state,
        button("Stop", () => own.abort()),
        badge("Live", "good"),
        muted(`${words.plural(count, "message")} so far`),
      );
    fill(list);
    tell(0);
    showStream(response, list, tell)
      .then(() => fill(errors, notice("warning", "The broker has ended the watch.")))
      .catch((error) => signal.aborted || fill(errors, failure(error)))
      .finally(() => (own.abort(), own === watch && fill(state)));
  });
  return card("Watch a topic", [form, list]);
}

export const publishPage = () => [heading("Publish and watch"), h("div", "pair", publishCard(), watchCard())];
