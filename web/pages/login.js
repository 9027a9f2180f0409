import { logIn } from "../api.js";
import { brand } from "../shell.js";
import { onSubmit } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { fields } from "../ui/form.js";
import { muted, notice } from "../ui/parts.js";
import * as words from "../words.js";

/** @param {() => Promise<void>} proceed @param {string} [news] */
export function loginPage(proceed, news) {
  document.title = "Log in · headrace";
  const errors = h("div", "live", news && notice("warning", words.capitalised(news)));
  const isLocal = ["localhost", "127.0.0.1", "[::1]"].includes(location.hostname);
  const form = h(
    "form",
    "card padded",
    h("h1", "brand", brand()),
    fields([
      { name: "username", label: "User", required: true, autocomplete: "username" },
      {
        name: "password",
        label: "Password",
        type: "password",
        required: true,
        autocomplete: "current-password",
      },
    ]),
    errors,
    h("button", "button primary", "Log in"),
  );
  onSubmit(form, errors, ({ username, password }) => logIn(username, password).then(proceed));
  return h(
    "main",
    "login",
    form,
    isLocal && muted("A new broker has the user guest, with the password guest."),
  );
}
