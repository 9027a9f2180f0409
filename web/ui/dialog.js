// Asking before something is done, and saying that it was.
import { holdPage, refreshPage } from "../feed.js";
import { fill, h } from "./dom.js";
import { fields, valuesOf } from "./form.js";
import { button, failure } from "./parts.js";

const TOAST_MS = 6000;

export const toasts = h("div", { class: "toasts", role: "status" });

/** @param {Child} message */
export function toast(message) {
  const item = h("div", "toast", message);
  toasts.append(item);
  setTimeout(() => item.remove(), TOAST_MS);
}

/** Does something that needs no question, and tells how it went.
 * @param {() => Promise<string | void>} action It gives what to say. */
export async function act(action) {
  try {
    const outcome = await action();
    if (outcome) toast(outcome);
    refreshPage();
  } catch (error) {
    toast(failure(error));
  }
}

/** Runs the action when the form is sent, one at a time, and shows its error in `errors`.
 * @param {HTMLFormElement} form @param {HTMLElement} errors
 * @param {(values: import("./form.js").Values) => Promise<unknown>} action */
export function onSubmit(form, errors, action) {
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    fill(errors);
    await action(valuesOf(form)).catch((error) => fill(errors, failure(error)));
    form.ariaBusy = null;
  };
}

/** @typedef {object} Question
 * @property {string} title
 * @property {Child} [text]
 * @property {import("./form.js").Field[]} [fields]
 * @property {string} verb The label of the button that goes ahead
 * @property {boolean} [danger] It cannot be undone, so the focus starts on Cancel.
 * @property {(values: import("./form.js").Values) => Promise<string | void>} run It gives what to say. If it
 *   fails, the dialog stays open with the reason.
 */

/** @param {Question} question */
export function ask({ title, text, fields: list, verb, danger = false, run }) {
  const errors = h("div", "live");
  const cancel = button("Cancel", () => dialog.close());
  cancel.autofocus = danger;
  const form = h(
    "form",
    {},
    h("h2", {}, title),
    text && h("div", "text", text),
    list && fields(list),
    errors,
    h("footer", {}, cancel, h("button", `button primary ${danger ? "danger" : ""}`, verb)),
  );
  const dialog = h("dialog", { "aria-label": title }, form);
  dialog.onclose = () => dialog.remove();
  onSubmit(form, errors, async (values) => {
    holdPage();
    const outcome = await run(values).finally(refreshPage);
    dialog.close();
    if (outcome) toast(outcome);
  });
  document.body.append(dialog);
  dialog.showModal();
}
