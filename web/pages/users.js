import { path, send } from "../api.js";
import { Feed } from "../feed.js";
import { go, hrefs, viewer } from "../place.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { vhostField } from "../ui/form.js";
import { pagedList } from "../ui/list.js";
import { badge, button, card, code, crumbs, empty, heading, link, muted, table } from "../ui/parts.js";
import * as words from "../words.js";

const TAGS = new Map([
  ["management", "Management: this console, for its own vhosts"],
  ["policymaker", "Policymaker: that, and their policies"],
  ["monitoring", "Monitoring: may look at everything"],
  ["administrator", "Administrator: may change everything"],
  ["impersonator", "Impersonator: may publish in another's name"],
]);

/** @param {string} name */
const hrefOf = (name) => path`#/users/${name}`;

/** @param {User} [user] The one to change */
const askForUser = (user) =>
  ask({
    title: user ? `Edit ${user.name}` : "New user",
    verb: "Save user",
    fields: [
      { name: "name", label: "Name", value: user?.name, required: true, type: user && "hidden" },
      {
        name: "password",
        label: user ? "New password" : "Password",
        type: "password",
        autocomplete: "new-password",
        hint: user
          ? "Leave it empty to keep the one that it has."
          : "Without one, it needs a client certificate.",
      },
      ...[...TAGS].map(
        /** @returns {import("../ui/form.js").Field} */
        ([name, label]) => ({ name, label, type: "checkbox", value: user?.tags.includes(name) }),
      ),
    ],
    async run({ name, password, ...chosen }) {
      const tags = [...Object.keys(chosen), ...(user?.tags.filter((tag) => !TAGS.has(tag)) ?? [])];
      await send("PUT", path`api/users/${name}`, {
        tags,
        password: user && !password ? undefined : password,
      });
      if (!user) go(hrefOf(name));
      return "Saved.";
    },
  });

/** @param {User} user */
const tagsOf = ({ tags }) => (tags.length ? tags.map((tag) => badge(tag)) : muted("Messaging only"));

export function usersPage() {
  /** @type {import("../ui/list.js").ListOptions<User>["columns"]} */
  const columns = [
    {
      title: "Name",
      cell: ({ name }) => [
        link(hrefOf(name), h("span", "name", name)),
        name === viewer.user.name && muted(" you"),
      ],
    },
    { title: "Tags", cell: tagsOf },
  ];
  return [
    heading("Users", { actions: button("New user", () => askForUser(), "primary") }),
    pagedList({
      url: "api/users",
      query: { columns: "name,tags" },
      noun: "user",
      columns,
      identify: ({ name }) => name,
      nothing: null,
    }),
  ];
}

/** @typedef {object} PermissionKind
 * @property {string} title
 * @property {string} list
 * @property {("configure" | "write" | "read")[]} rights
 * @property {string} meaning
 * @property {string} without
 */

/** @type {PermissionKind[]} */
const PERMISSION_KINDS = [
  {
    title: "Permissions",
    list: "permissions",
    rights: ["configure", "write", "read"],
    meaning: "Each is a pattern for the names of queues and exchanges. .* allows all, and an empty one none.",
    without: "It cannot connect until it has permissions in a vhost.",
  },
  {
    title: "Topic permissions",
    list: "topic-permissions",
    rights: ["write", "read"],
    meaning: "Each is a pattern for the keys at this exchange. {username} stands for the user's name.",
    without: "It may use every routing key.",
  },
];

/** @param {string} user @param {PermissionKind} kind @param {Permission} [old] */
function askToGrant(user, { title, list, rights, meaning }, old) {
  /** @type {import("../ui/form.js").Field} */
  const exchange = {
    name: "exchange",
    label: "Exchange",
    value: old?.exchange ?? "amq.topic",
    type: old && "hidden",
  };
  ask({
    title: `${title} of ${user}`,
    text: meaning,
    verb: "Save",
    fields: [
      vhostField(old?.vhost),
      ...(list === "permissions" ? [] : [exchange]),
      ...rights.map((name) => ({ name, label: words.capitalised(name), value: old?.[name] ?? ".*" })),
    ],
    run: ({ vhost, ...patterns }) =>
      send("PUT", path`api/${list}/${vhost}/${user}`, patterns).then(() => "Saved."),
  });
}

/** @param {PermissionKind} kind @param {Permission} permission */
const askToRevoke = ({ title, list }, { user, vhost, exchange }) =>
  ask({
    title: `Remove these ${title.toLowerCase()}?`,
    text:
      exchange === undefined
        ? `The connections of ${user} to ${vhost} will be closed.`
        : `${user} may then use every key at ${exchange}.`,
    verb: "Remove",
    danger: true,
    async run() {
      await send(
        "DELETE",
        path`api/${list}/${vhost}/${user}` + (exchange === undefined ? "" : path`/${exchange}`),
      );
      return "Removed.";
    },
  });

/** @param {string | undefined} pattern */
const patternCell = (pattern) =>
  pattern === ".*" ? "Everything" : pattern ? code(pattern) : muted("Nothing");

/** @param {string} user @param {PermissionKind} kind */
function permissionsCard(user, kind) {
  /** @type {Feed<Permission[]>} */
  const feed = new Feed((get) => get(path`api/users/${user}/${kind.list}`), { repeats: false });
  /** @type {import("../ui/parts.js").Column<Permission>[]} */
  const columns = [
    { title: "Vhost", cell: ({ vhost, exchange }) => [h("span", "name", vhost), h("small", {}, exchange)] },
    ...kind.rights.map((right) => ({
      title: words.capitalised(right),
      cell: (/** @type {Permission} */ permission) => patternCell(permission[right]),
    })),
    {
      title: "",
      kind: "actions",
      cell: (permission) => [
        button("Edit", () => askToGrant(user, kind, permission), "small"),
        button("Remove", () => askToRevoke(kind, permission), "small danger"),
      ],
    },
  ];
  const list = feed.show((rows) =>
    rows.length
      ? table(columns, rows, ({ vhost, exchange }) => [vhost, exchange])
      : empty("None", kind.without),
  );
  return card(
    kind.title,
    list,
    button(`Add ${kind.title.toLowerCase()}`, () => askToGrant(user, kind), "small"),
  );
}

/** @param {User} user */
const askToDelete = ({ name }) =>
  ask({
    title: `Delete the user ${name}?`,
    text:
      name === viewer.user.name
        ? "This is you. You will be logged out for good."
        : "Its connections will be closed.",
    verb: "Delete user",
    danger: true,
    async run() {
      await send("DELETE", path`api/users/${name}`);
      go(hrefs.section("users"));
      return `Deleted ${name}.`;
    },
  });

/** @param {string} name */
export function userPage(name) {
  /** @type {Feed<User>} */
  const feed = new Feed((get) => get(path`api/users/${name}`, { columns: "name,tags" }), { repeats: false });
  /** @param {User} user */
  const actions = (user) => [
    button("Edit", () => askForUser(user)),
    button("Delete", () => askToDelete(user), "danger"),
  ];
  return [
    heading(name, {
      above: crumbs("Users", "users"),
      below: feed.show((user) => h("div", "actions", tagsOf(user)), { quiet: true }),
      actions: feed.show(actions, { quiet: true }),
    }),
    PERMISSION_KINDS.map((kind) => permissionsCard(name, kind)),
  ];
}
