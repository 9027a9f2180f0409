// What an empty broker shows: how to send the first message.
import { path, queryString, send } from "../api.js";
import { go, hrefs, someVhost, viewer } from "../place.js";
import { act } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { button, card, code, padded } from "../ui/parts.js";

const QUEUE = "jobs";
const BODY = "Hello, world";

/** As one word for a shell. @param {string} text */
const quoted = (text) => (/^[\w%./:@-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

/** @param {string} vhost */
function commands(vhost) {
  const curl = `curl -u ${viewer.user.name === "guest" ? "guest:guest" : quoted(viewer.user.name)}`;
  const query = queryString({ vhost: vhost !== "/" && vhost });
  /** @param {string} relative */
  const url = (relative) => quoted(new URL(relative, location.href).href);
  return [
    ["Create a queue", `${curl} -X PUT ${url(path`api/queues/${vhost}/${QUEUE}`)} -d '{"durable": true}'`],
    ["Send it a message", `${curl} ${url(`v1/queues/${QUEUE}/messages${query}`)} -d '${BODY}'`],
    ["Receive it", `${curl} -X POST ${url(`v1/queues/${QUEUE}/receive${query}`)}`],
  ];
}

/** @param {string} vhost */
async function sendFirst(vhost) {
  await send("PUT", path`api/queues/${vhost}/${QUEUE}`, { durable: true });
  const message = { routing_key: QUEUE, payload: BODY, properties: { delivery_mode: 2 } };
  await send("POST", path`api/exchanges/${vhost}/amq.default/publish`, message);
  go(hrefs.queue(vhost, QUEUE, "messages"));
}

/** @param {Overview["listeners"]} listeners */
export function welcomeCard(listeners) {
  const vhost = someVhost();
  const steps = commands(vhost).map(([title, command]) =>
    h("li", {}, h("strong", {}, title), h("pre", { class: "body", tabindex: 0 }, command)),
  );
  const ports = new Set(listeners.map(({ protocol, port }) => `${protocol} ${port}`));
  return card(
    "Send your first message",
    padded(
      h("p", {}, "There are no queues yet. Try these in a terminal, and watch this page change."),
      h("ol", "steps", steps),
      ports.size > 0 &&
        h(
          "p",
          {},
          "Or point any client at one of these ports: ",
          [...ports].map((port) => [code(port), " "]),
        ),
    ),
    button("Do it for me", () => act(() => sendFirst(vhost)), "primary"),
  );
}
