"""A small data directory with every kind of record, kept in data/ so that later versions must open it.

Each part has a function that makes it and one that checks it. Both are called for two ages: what is "old"
ends up in the checkpoint and its segments, and what is "new" only in the log.
scripts/make-sample runs `make`.
"""

import contextlib
import json
import tarfile
import time
from pathlib import Path
from types import SimpleNamespace

import pika

import mqtt_support
import sqs_support
import xmpp_support
from amqp_support import Api, Broker, bodies, eventually
from commands import Commands
from http_support import Http, fill
from http_support import bodies as http_bodies
from server import HOST

ARCHIVES = {
    kind: Path(__file__).parent / "data" / f"format-1-{kind}.tar.xz" for kind in ("plain", "encrypted")
}
KEY = bytes(range(32))
TINY_FILES = "--log-file-size 64KiB --cache-size 64KiB".split()
AGES = ("old", "new")
YEAR = 365 * 24 * 3600 * 1000
BACKLOG = 700
PROPERTIES = {
    "content_type": "text/plain",
    "content_encoding": "identity",
    "headers": {"text": "é", "number": -7, "list": [1, True], "table": {"a": None}},
    "delivery_mode": 2,
    "correlation_id": "c",
    "reply_to": "r",
    "message_id": "m",
    "timestamp": 1_700_000_000,
    "type": "t",
    "app_id": "a",
}


@contextlib.contextmanager
def clients_of(server):
    mq, mqtt = Broker(port=server.port), mqtt_support.Broker((HOST, 1883 + server.offset))
    try:
        yield SimpleNamespace(
            server=server, mq=mq, mqtt=mqtt, api=Api(port=15672 + server.offset), http=Http(server)
        )
    finally:
        mq.hang_up()
        for client in mqtt.clients:
            client.sock.close()


def assert_lists(to, queue, expected):
    """In any state and order: a delay or a lease may have run out since the sample was made."""
    eventually(lambda: sorted(http_bodies(to.http.browse(queue))), sorted(expected))


def make_access(to, age):
    to.api.put("vhosts", age, description="first")
    to.api.put("vhosts", age, description="second")
    to.api.put("vhost-limits", age, "max-queues", value=7)
    to.api.put("users", age, password="secret", tags="management")
    to.api.grant(age, age, configure="^c", write="^w", read="^r")
    to.api.put("topic-permissions", age, age, exchange="amq.topic", write="^a", read="^b")


def check_access(to, age):
    assert to.api.get("vhosts", age)["description"] == "second"
    assert to.api.get("vhost-limits", age)[0]["value"] == {"max-queues": 7}
    assert Api(age, "secret", to.api.port).get("whoami")["tags"] == ["management"]
    assert to.api.get("permissions", age, age)["write"] == "^w"
    assert to.api.get("topic-permissions", age, age)[0]["read"] == "^b"


def make_settings(to, age):
    queue = to.mq.queue(name=f"{age}-tuned")
    to.api.put("policies", "/", age, pattern=f"^{queue}$", definition={"max-length": 9})
    to.api.put("operator-policies", "/", age, pattern="^nothing$", definition={"max-length": 5})
    to.api.request("PATCH", "queues", "/", queue, json={"paused": True}).raise_for_status()
    to.api.put("global-parameters", age, value={"answer": 42})


def check_settings(to, age):
    queue = to.api.get("queues", "/", f"{age}-tuned")
    assert queue["effective_policy_definition"] == {"max-length": 9} and queue["paused"]
    assert to.api.get("operator-policies", "/", age)["pattern"] == "^nothing$"
    assert to.api.get("global-parameters", age)["value"] == {"answer": 42}


def make_routing(to, age):
    to.mq.ch.exchange_declare(f"{age}-front", "topic", durable=True)
    to.mq.ch.exchange_declare(f"{age}-back", "fanout", durable=True)
    to.mq.ch.exchange_bind(f"{age}-back", f"{age}-front", "a.*")
    for name in ("left", "right", "deleted"):
        to.mq.ch.queue_bind(to.mq.queue(name=f"{age}-{name}"), f"{age}-back")
    to.mq.publish("a.b", "fanned out", exchange=f"{age}-front", **PROPERTIES)
    to.mq.ch.queue_delete(f"{age}-deleted")


def check_routing(to, age):
    to.mq.publish("a.c", "afresh", exchange=f"{age}-front")
    for name in ("left", "right"):
        kept, fresh = to.mq.take(f"{age}-{name}", 2)
        assert bodies([kept, fresh]) == ["fanned out", "afresh"] and kept.method.routing_key == "a.b"
        assert {name: getattr(kept.props, name) for name in PROPERTIES} == PROPERTIES
    assert not to.mq.queue_exists(f"{age}-deleted")


def make_deliveries(to, age):
    queue = to.mq.queue(name=f"{age}-ranked", max_priority=5)
    for priority in (1, 5, 3):
        to.mq.publish(queue, f"priority {priority}", priority=priority, delivery_mode=2)
    to.mq.publish(queue, "transient")
    queue = to.mq.queue("quorum", name=f"{age}-work")
    to.mq.publish(queue, "settled", "leased", "returned")
    to.mq.ch.basic_ack(to.mq.get(queue).tag)
    to.http.receive(queue, lease="12h")
    to.mq.ch.basic_reject(to.mq.get(queue).tag)
    queue = to.mq.queue("quorum", name=f"{age}-once", dedup_window=10 * YEAR)
    to.mq.publish(queue, "first", message_id="id", timestamp=int(time.time()))


def check_deliveries(to, age):
    to.mq.assert_holds(f"{age}-ranked", "priority 5", "priority 3", "priority 1")
    assert_lists(to, f"{age}-work", ["leased", "returned"])
    attempts = {message["body"]: message["attempt"] for message in to.http.receive(f"{age}-work", max=2)}
    assert attempts["returned"] == 2
    to.mq.publish(f"{age}-once", "second", message_id="id")
    first = to.mq.get(f"{age}-once", auto_ack=True)
    is_remembered = time.time() < first.props.timestamp + 10 * YEAR / 1000
    to.mq.assert_holds(f"{age}-once", *[] if is_remembered else ["second"])


def make_backlog(to, age):
    fill(to.server, to.mq.queue("quorum", name=f"{age}-backlog"), [(str(n), None) for n in range(BACKLOG)])


def check_backlog(to, age):
    received = to.http.receive(f"{age}-backlog", max=1000, wait="10s")
    while len(received) < BACKLOG and (more := to.http.receive(f"{age}-backlog", max=1000, wait="10s")):
        received += more
    assert http_bodies(received) == [str(n) for n in range(BACKLOG)]


def make_delays(to, age):
    queue = to.mq.queue("quorum", name=f"{age}-later")
    to.mq.publish(queue, "purged", headers={"x-delay": YEAR})
    to.mq.ch.queue_purge(queue)
    to.mq.publish(queue, "released", headers={"x-delay": 1})
    to.mq.await_depth(queue, 1)
    delayed = pika.BasicProperties(headers={"x-delay": YEAR})
    fill(to.server, queue, [(str(n), delayed) for n in range(BACKLOG // 2)])
    assert to.http.remove(queue, id=to.http.publish(queue, "cancelled", delay="300d")["id"])["removed"] == 1


def check_delays(to, age):
    assert_lists(to, f"{age}-later", ["released", *map(str, range(BACKLOG // 2))])


def make_stream(to, age):
    stream = to.mq.queue("stream", name=f"{age}-stream")
    to.mq.publish(stream, "read", "unread")
    assert not to.http.settle("ack", stream, to.http.receive(stream, group="readers"))


def check_stream(to, age):
    assert http_bodies(to.http.receive(f"{age}-stream", group="readers", max=2)) == ["unread"]
    assert http_bodies(to.http.receive(f"{age}-stream", group="others", max=2)) == ["read", "unread"]


def make_mqtt(to, age):
    device = to.mqtt.persistent(client_id=age, session_expiry=0xFFFFFFFF)
    device.subscribe(f"{age}/commands", qos=2)
    device.disconnect()
    to.mqtt.publish(f"{age}/commands", "while away", qos=2)
    for topic, payload in (("kept", "retained"), ("cleared", "retained"), ("cleared", "")):
        to.mqtt.publish(f"{age}/state/{topic}", payload, retain=True)


def check_mqtt(to, age):
    device = to.mqtt.persistent(client_id=age)
    assert device.connack.session_present and device.receive().payload == b"while away"
    device.subscribe(f"{age}/state/#")
    assert [message.topic for message in device.exactly(1)] == [f"{age}/state/kept"]


def make_bus(to, age):
    to.api.put("schemas", "/", age, queue=f"{age}-raw", schema={"type": "integer"})
    to.api.put("routes", "/", age, **{"from": {"queue": f"{age}-raw"}, "to": {"queue": f"{age}-orders"}})
    steps = [{"name": name, "queue": f"{age}-{name}", "timeout": "300d"} for name in ("pay", "ship")]
    to.api.put("workflows", "/", age, **{"from": {"queue": f"{age}-orders"}, "steps": steps})
    to.mq.publish(f"{age}-raw", "7", delivery_mode=2)
    to.mq.publish(to.mq.get(f"{age}-pay", auto_ack=True).props.reply_to, '{"charge": 1}')
    to.mq.await_depth(f"{age}-ship", 1)


def check_bus(to, age):
    [run] = to.api.get("workflows", "/", age, "runs")["runs"]
    assert '"charge"' in json.dumps(to.api.get("workflows", "/", age, "runs", run["id"]))
    assert to.api.get("schemas", "/", age)["definition"]["schema"] == {"type": "integer"}
    to.mq.publish(f"{age}-raw", "8")
    assert json.loads(to.mq.get(f"{age}-pay", auto_ack=True).body)["input"] == 8


def sqs_of(to, age):
    return sqs_support.client_of(f"http://{HOST}:{9324 + to.server.offset}", f"AKIA{age.upper()}", "s" * 20)


def make_sqs(to, age):
    to.api.put("access-keys", f"AKIA{age.upper()}", user="guest", vhost="/", secret="s" * 20)
    attributes = {"FifoQueue": "true", "VisibilityTimeout": "77"}
    sqs_of(to, age).create_queue(QueueName=f"{age}.fifo", Attributes=attributes, tags={"age": age})


def check_sqs(to, age):
    sqs = sqs_of(to, age)
    queue = {"QueueUrl": sqs.get_queue_url(QueueName=f"{age}.fifo")["QueueUrl"]}
    assert sqs.list_queue_tags(**queue)["Tags"] == {"age": age}
    assert (
        sqs.get_queue_attributes(**queue, AttributeNames=["All"])["Attributes"]["VisibilityTimeout"] == "77"
    )


def xmpp_of(to, user):
    return contextlib.closing(
        xmpp_support.Client((HOST, 5222 + to.server.offset)).authenticate(user).bind("desk")
    )


def node_of(client, age):
    node = xmpp_support.Node(client)
    node.name = f"{age}-node"
    return node


def make_xmpp(to, age):
    user = f"{age}-chatter"
    to.api.put("users", user, password=user, tags="")
    to.api.grant("/", user)
    with xmpp_of(to, user) as client:
        client.set_roster("<item jid='friend@localhost' name='Friend'/>")
        client.chat(f"{user}@localhost", "a note")
        node = node_of(client, age)
        node.create(), node.publish("kept", "item"), node.subscribe(client)


def check_xmpp(to, age):
    with xmpp_of(to, f"{age}-chatter") as client:
        assert client.roster()["friend@localhost"].get("name") == "Friend"
        assert xmpp_support.body(client.online().expect("message")) == "a note"
        node = node_of(client, age)
        assert node.items(client) == [("item", "kept")]
        node.publish("fresh", "next")
        assert xmpp_support.items_in(node.event(client)) == [("next", "fresh")]


PARTS = [
    (make_access, check_access),
    (make_settings, check_settings),
    (make_routing, check_routing),
    (make_deliveries, check_deliveries),
    (make_backlog, check_backlog),
    (make_delays, check_delays),
    (make_stream, check_stream),
    (make_mqtt, check_mqtt),
    (make_bus, check_bus),
    (make_sqs, check_sqs),
    (make_xmpp, check_xmpp),
]


def take_checkpoint(to):
    checkpoint, versions = to.server.data / "checkpoint", set()
    queue = to.mq.queue("quorum", name="churn")
    while len(versions) < 3:  # the second may have been under way already
        to.mq.publish(queue, "")
        to.mq.ch.queue_purge(queue)
        versions.add(checkpoint.read_bytes() if checkpoint.exists() else None)
    to.mq.ch.queue_delete(queue)


def pack(directory, archive):
    def anonymous(member):
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return member

    with tarfile.open(archive, "w:xz") as tar:
        for path in sorted(directory.iterdir()):
            tar.add(path, path.name, filter=anonymous)


def make(server):
    """Writes both archives. The data directory's parent takes the other files that this needs."""
    headrace, copy, key = Commands(server), server.data.with_name("copy"), server.data.with_name("key")
    for age, flags in zip(AGES, (TINY_FILES, ["--log-file-size", "1GiB"])):
        server.start(*flags)
        with clients_of(server) as to:
            for make_part, _ in PARTS:
                make_part(to, age)
            if age == "old":
                take_checkpoint(to)
            else:
                headrace("backup", copy)  # which has no spare files
        server.stop()
    pack(copy, ARCHIVES["plain"])
    key.write_bytes(KEY)
    headrace("rekey", copy, "--new-key-file", key)
    pack(copy, ARCHIVES["encrypted"])


def unpack(kind, directory):
    """Returns the flags that the directory is to be opened with."""
    with tarfile.open(ARCHIVES[kind]) as tar:
        tar.extractall(directory)
    if kind == "plain":
        return []
    key = directory.with_name("sample.key")
    key.write_bytes(KEY)
    return ["--encryption-key-file", key]


def check(server):
    """The server must be running on a copy, which this uses up."""
    with clients_of(server) as to:
        for age in AGES:
            for _, check_part in PARTS:
                check_part(to, age)
