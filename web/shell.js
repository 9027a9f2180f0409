// What is around every page: the menu, the choice of vhost and theme, and news of a lost connection.
import { queryString } from "./api.js";
import { connection, refreshPage } from "./feed.js";
import { go, hrefs, may, viewer } from "./place.js";
import { SECTIONS } from "./sitemap.js";
import { fill, h, patch } from "./ui/dom.js";
import { button } from "./ui/parts.js";
import * as words from "./words.js";

const THEME_KEY = "headrace.theme";

const banner = h("div", { class: "banner", role: "alert" });
let heardAt = Date.now();

connection.addEventListener("found", () => {
  heardAt = Date.now();
  fill(banner);
});
connection.addEventListener("lost", (event) => {
  const { status, message } = /** @type {CustomEvent<import("./api.js").ApiError>} */ (event).detail;
  const news = status === 503 ? `The broker is not serving: ${message}. ` : "The broker cannot be reached. ";
  patch(banner, h("strong", {}, news), `What you see is from ${words.timeOfDay(heardAt)}. Trying again…`);
});

function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME_KEY) ?? "System";
}
applyTheme();

function themeChoice() {
  const options = ["System", "Light", "Dark"].map((value) =>
    h("option", { value, selected: value === document.documentElement.dataset.theme }, `${value} theme`),
  );
  const select = h("select", { "aria-label": "Theme" }, options);
  select.onchange = () => {
    localStorage.setItem(THEME_KEY, select.value);
    applyTheme();
    refreshPage(); // charts are painted, and not styled
  };
  return select;
}

/** @param {string} sectionPath */
function vhostChoice(sectionPath) {
  const options = ["", ...viewer.vhosts].map((value) =>
    h("option", { value, selected: value === viewer.vhost }, value ? `Vhost ${value}` : "All vhosts"),
  );
  const select = h("select", { "aria-label": "Vhost to show" }, options);
  select.onchange = () => go(`#/${sectionPath}${queryString({ vhost: select.value })}`);
  return viewer.vhosts.length > 1 && select;
}

/** @param {import("./sitemap.js").Section} [current] */
const menuLinks = (current) =>
  SECTIONS.filter(({ tag }) => !tag || may(tag)).map((section) => [
    section.group && h("h2", {}, section.group),
    h(
      "a",
      { href: hrefs.section(section.path), "aria-current": section === current && "page" },
      section.title,
    ),
  ]);

export const brand = () => [
  h("img", { src: "console/icon.svg", alt: "", width: 24, height: 24 }),
  "headrace",
];

// As on many sites, the key / goes to the search box.
addEventListener("keydown", (event) => {
  const box = document.querySelector("main input[type=search]");
  if (event.key !== "/" || document.activeElement?.closest("input, textarea, select, dialog")) return;
  if (box instanceof HTMLElement) {
    event.preventDefault();
    box.focus();
  }
});

/** @param {() => void} logOut */
export function createShell(logOut) {
  const main = h("main");
  const nav = h("nav", { "aria-label": "Sections" });
  const toggle = button("Menu", () => (toggle.ariaExpanded = `${toggle.ariaExpanded !== "true"}`));
  const account = h("div", "account", h("span", {}, viewer.user.name), button("Log out", logOut, "small"));
  const side = h(
    "aside",
    {},
    h("div", "top", h("a", { class: "brand", href: "#/" }, brand()), toggle),
    h("div", "menu", nav, h("footer", {}, themeChoice(), account)),
  );
  return {
    element: h("div", "shell", side, h("div", "stage", banner, main)),
    /** @param {import("./sitemap.js").Section | undefined} section @param {Child} page */
    show(section, page) {
      toggle.ariaExpanded = "false";
      fill(nav, vhostChoice(section?.path ?? ""), menuLinks(section));
      fill(main, page);
      scrollTo(0, 0);
      main.querySelector("h1")?.focus(); // so that the keyboard and a screen reader begin here
    },
  };
}
