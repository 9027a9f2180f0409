// A queue's messages, a page at a time. Looking changes nothing in the queue.
import { get, path, queryString, send } from "../api.js";
import { Feed } from "../feed.js";
import { currentPlace, remember } from "../place.js";
import { act, ask } from "../ui/dialog.js";
import { download, fill, h } from "../ui/dom.js";
import { button, card, empty, muted } from "../ui/parts.js";
import * as words from "../words.js";
import { bytesOf } from "./body.js";
import { messageItem } from "./message.js";

const PAGE_SIZE = 25;
const BODY_SHOWN = 16384;

const STATES = [
  ["", "Every state"],
  ["ready", "Ready"],
  ["leased", "With a consumer"],
  ["retrying", "Retrying"],
  ["delayed", "Delayed"],
];

/** @param {string} url @param {string[]} ids */
function askToRemove(url, ids) {
  ask({
    title: `Remove ${words.plural(ids.length, "message")}?`,
    text: "What is removed is gone for good, and is not dead-lettered.",
    verb: "Remove",
    danger: true,
    async run() {
      const query = new URLSearchParams(ids.map((id) => ["id", id]));
      const { removed, leased } = await send("DELETE", `${url}?${query}`);
      const rest = leased ? ` ${words.count(leased)} stayed, being with a consumer.` : "";
      return `Removed ${words.plural(removed, "message")}.${rest}`;
    },
  });
}

/** @param {string} url @param {Message} message @param {string} cursor Where its page begins */
async function saveBody(url, message, cursor) {
  const isCut = bytesOf(message).length < Number(message.size);
  const query = { id: message.broker_id, cursor, limit: 1 };
  const [whole] = isCut ? (await get(url, query)).messages : [message];
  if (!whole) throw new Error("The message has left the queue.");
  download(`message-${message.broker_id}`, new Blob([bytesOf(whole)], { type: "application/octet-stream" }));
}

/** @param {(selector: string, state: string) => void} apply */
function filterForm(apply) {
  const { selector, state } = currentPlace().query;
  const text = h("input", {
    type: "search",
    class: "grow",
    value: selector,
    spellcheck: "false",
    "aria-label": "Selector",
    placeholder: "Filter by selector, such as region = 'eu' AND body.total > 100",
  });
  const choice = h(
    "select",
    { "aria-label": "State" },
    STATES.map(([value, label]) => h("option", { value, selected: value === state }, label)),
  );
  const form = h("form", "toolbar", text, choice, h("button", "button", "Look"));
  choice.onchange = () => form.requestSubmit();
  form.onsubmit = (event) => {
    event.preventDefault();
    apply(text.value.trim(), choice.value);
  };
  return form;
}

/** @param {Message[]} messages
 * @param {(ids: string[]) => Child} actionsFor @param {(message: Message) => Child} extraFor */
function selectableList(messages, actionsFor, extraFor) {
  const boxes = messages.map(({ id }) => h("input", { type: "checkbox", "aria-label": `Select ${id}` }));
  const all = h("input", { type: "checkbox", "aria-label": "Select all on this page" });
  const actions = h("div", "actions");
  /** @param {Event} [event] */
  function update(event) {
    if (event?.target === all) for (const box of boxes) box.checked = all.checked;
    const ids = messages.filter((_, i) => boxes[i].checked).map((message) => message.broker_id);
    all.checked = ids.length === messages.length;
    all.indeterminate = ids.length > 0 && !all.checked;
    if (ids.length) fill(actions, `${ids.length} selected`, actionsFor(ids));
    else fill(actions, muted("Select all on this page"));
  }
  update();
  const items = messages.map((message, i) =>
    messageItem(message, {
      lead: boxes[i],
      actions: [actionsFor([message.broker_id]), extraFor(message)],
    }),
  );
  return h("div", { onchange: update }, h("div", "selection", all, actions), h("ol", "messages", items));
}

/** @param {string} vhost @param {string} queue
 * @param {(ids: string[]) => void} [sendBack] Given for a queue of dead letters */
export function messageBrowser(vhost, queue, sendBack) {
  const url = path`api/queues/${vhost}/${queue}/messages`;
  const cursors = [""]; // of this page and those before it
  let loads = 0;

  /** @type {Feed<{messages: Message[], next: string | null}>} */
  const feed = new Feed(
    (fetch) => {
      const { selector, state } = currentPlace().query;
      return fetch(url, { selector, state, limit: PAGE_SIZE, truncate: BODY_SHOWN, cursor: cursors.at(-1) });
    },
    { repeats: false },
  );

  /** @param {string[]} ids */
  const actionsFor = (ids) => [
    sendBack && button("Send back", () => sendBack(ids), "small"),
    button("Remove", () => askToRemove(url, ids), "small danger"),
  ];
  /** @param {Message} message */
  const saveButton = (message) =>
    button("Save the body", () => act(() => saveBody(url, message, cursors.at(-1) ?? "")), "small");

  /** @param {string} label @param {boolean} isPossible @param {() => unknown} move */
  const step = (label, isPossible, move) =>
    Object.assign(
      button(label, () => (move(), feed.refresh()), "small"),
      { disabled: !isPossible },
    );

  const list = feed.show(({ messages, next }) => {
    const { selector, state } = currentPlace().query;
    const nothing = queryString({ selector, state })
      ? empty("No message matches", "Change the selector or the state.")
      : empty("No messages", cursors.length > 1 ? "That was all." : "The queue is empty.");
    return [
      h(
        "div",
        { "data-key": ++loads },
        messages.length ? selectableList(messages, actionsFor, saveButton) : nothing,
      ),
      (next || cursors.length > 1) &&
        h(
          "footer",
          { class: "pager", "data-key": "pager" },
          muted(`Page ${cursors.length}`),
          step("Previous", cursors.length > 1, () => cursors.pop()),
          step("Next", Boolean(next), () => next && cursors.at(-1) !== next && cursors.push(next)),
        ),
    ];
  });

  const filter = filterForm((selector, state) => {
    remember({ selector, state });
    cursors.length = 1;
    fill(list, h("p", "loading", "Looking…"));
    feed.refresh();
  });
  return card("", [filter, list]);
}
