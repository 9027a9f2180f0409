import { get, path, send } from "../api.js";
import { go, hrefs, loadVhosts, may } from "../place.js";
import { act, ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { parseSize, parseWhole } from "../ui/form.js";
import { pagedList } from "../ui/list.js";
import { badge, button, empty, heading, link, muted } from "../ui/parts.js";
import * as words from "../words.js";

/** @type {[name: string, label: string, read: (text: string) => number, write: (value: number) => string][]} */
const LIMITS = [
  ["max-connections", "Most connections", parseWhole, words.count],
  ["max-queues", "Most queues", parseWhole, words.count],
  ["max-disk-bytes", "Most disk space", parseSize, (value) => words.exactly(value, words.SIZE_UNITS)],
];

/** The menu has the vhosts too, so the whole page is drawn again. */
async function reloadVhosts() {
  await loadVhosts();
  go(location.hash);
}

/** @param {Vhost} [vhost] The one to change @param {Record<string, number>} limits */
const askForVhost = (vhost, limits = {}) =>
  ask({
    title: vhost ? `Edit ${vhost.name}` : "New vhost",
    verb: "Save vhost",
    fields: [
      { name: "name", label: "Name", value: vhost?.name, required: true, type: vhost && "hidden" },
      { name: "description", label: "Description", value: vhost?.description },
      {
        name: "type",
        label: "Default queue type",
        value: vhost?.default_queue_type,
        options: ["classic", "quorum", "stream"],
        half: true,
      },
      ...LIMITS.map(([name, label, , write]) => ({
        name,
        label,
        value: name in limits ? write(limits[name]) : "",
        placeholder: "No limit",
        half: true,
      })),
    ],
    async run({ name, description, type, ...given }) {
      const wanted = LIMITS.map(([limit, , read]) => ({
        limit,
        value: given[limit].trim() ? read(given[limit]) : -1,
      }));
      await send("PUT", path`api/vhosts/${name}`, {
        description,
        default_queue_type: type,
        tags: vhost?.tags,
      });
      for (const { limit, value } of wanted.filter((each) => each.value !== (limits[each.limit] ?? -1))) {
        await send("PUT", path`api/vhost-limits/${name}/${limit}`, { value });
      }
      await reloadVhosts();
      return "Saved.";
    },
  });

/** @param {Vhost} vhost */
async function edit(vhost) {
  const [limits] = await get(path`api/vhost-limits/${vhost.name}`);
  askForVhost(vhost, limits?.value);
}

/** @param {Vhost} vhost */
const askToDelete = ({ name }) =>
  ask({
    title: `Delete the vhost ${name}?`,
    text: "Every queue, message, exchange and policy in it will be gone for good, and its clients are disconnected.",
    fields: [{ name: "name", label: "Type its name to go ahead", required: true }],
    verb: "Delete vhost",
    danger: true,
    async run(values) {
      if (values.name !== name) throw new Error("That is not its name.");
      await send("DELETE", path`api/vhosts/${name}`);
      await reloadVhosts();
      return `Deleted ${name}.`;
    },
  });

export function vhostsPage() {
  /** @type {import("../ui/list.js").ListOptions<Vhost>["columns"]} */
  const columns = [
    {
      title: "Name",
      cell: ({ name, over_quota: isOver }) => [
        link(hrefs.section("", { vhost: name }), h("span", "name", name)),
        isOver && badge("Over its disk quota", "bad"),
      ],
    },
    { title: "Description", kind: "extra", cell: ({ description }) => description },
    { title: "Default queue type", kind: "extra", cell: (vhost) => muted(vhost.default_queue_type) },
    may("administrator") && {
      title: "",
      kind: "actions",
      cell: (vhost) => [
        button("Edit", () => act(() => edit(vhost)), "small"),
        button("Delete", () => askToDelete(vhost), "small danger"),
      ],
    },
  ];
  return [
    heading("Vhosts", {
      below: "Each has its own queues, exchanges and permissions",
      actions: may("administrator") && button("New vhost", () => askForVhost(), "primary"),
    }),
    pagedList({
      url: "api/vhosts",
      noun: "vhost",
      columns,
      identify: ({ name }) => name,
      nothing: empty("No vhosts", "There is none that you have permissions in."),
    }),
  ];
}
