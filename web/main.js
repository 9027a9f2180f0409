// Starts the console: the login, and then whichever page the URL names.
import { ApiError, get, hasSession, logOut, session } from "./api.js";
import { beginPage } from "./feed.js";
import { loginPage } from "./pages/login.js";
import { currentPlace, loadVhosts, remember, viewer } from "./place.js";
import { createShell } from "./shell.js";
import { findPage } from "./sitemap.js";
import { toasts } from "./ui/dialog.js";
import { fill, h } from "./ui/dom.js";
import { failure } from "./ui/parts.js";

const RETRY_MS = 2000;

/** @type {ReturnType<typeof createShell> | undefined} There is one while the user is logged in. */
let shell;

function leavePage() {
  beginPage();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

function showPage() {
  if (!shell) return;
  leavePage();
  const { section, render, isList } = findPage(currentPlace().path);
  if (isList) {
    const { vhost = "" } = currentPlace().query;
    viewer.vhost = viewer.vhosts.includes(vhost) ? vhost : "";
    remember({ vhost: viewer.vhost });
  }
  shell.show(section, render());
}

/** @param {string} [news] */
function showLogin(news) {
  leavePage();
  shell = undefined;
  fill(document.body, loginPage(start, news));
  document.querySelector("input")?.focus();
}

async function start() {
  if (!hasSession()) return showLogin();
  try {
    viewer.user = await get("api/whoami");
    await loadVhosts();
  } catch (error) {
    if (error instanceof ApiError && [401, 403].includes(error.status)) return showLogin(error.message);
    fill(document.body, h("main", "login", failure(error)));
    return void setTimeout(start, RETRY_MS);
  }
  shell = createShell(() =>
    logOut().then(
      () => showLogin(),
      () => showLogin(),
    ),
  );
  fill(document.body, shell.element, toasts);
  showPage();
}

session.addEventListener("ended", () => shell && showLogin("Your session has ended. Log in again to go on."));
addEventListener("hashchange", showPage);
start();
