"""Every operation of every protocol, and every HTTP route, without the permission that it needs."""

import contextlib
import re
from types import SimpleNamespace

import pika
import pytest
import requests

import mqtt_support
import stomp_support
from amqp_support import HTTP_PORT, PATIENCE, Api, Broker, Consumer, eventually, refused, sync, unique
from server import HOST, ROOT

api = Api()
RIGHTS = ("configure", "write", "read")
NOT_AUTHORIZED = 0x87
REPLY_TO = "amq.rabbitmq.reply-to"


class Denied(Exception):
    pass


@pytest.fixture
def team(mqtt):
    """A vhost with the queues q and dead and the topic exchanges x and y, and a user without permission."""
    user, stomp = unique("user"), stomp_support.Broker()
    api.put("users", user, password="secret", tags="")
    with api.temporary_vhost() as vhost:
        admin = Broker(vhost)
        for queue in ("q", "dead"):
            admin.ch.queue_declare(queue, durable=True)
        for exchange in ("x", "y"):
            admin.ch.exchange_declare(exchange, "topic", durable=True)

        def mqtt_client(client_id="device", **options):
            client = mqtt.open()
            client.send(
                mqtt_support.connect_packet(client_id, login=(f"{vhost}:{user}", "secret"), **options)
            )
            if client.read().reason == NOT_AUTHORIZED:
                raise Denied
            return client

        def channel():
            made = admin.connect(user, "secret").channel()
            made.confirm_delivery()
            return made

        yield SimpleNamespace(
            user=user,
            vhost=vhost,
            admin=admin,
            channel=channel,
            mqtt=mqtt_client,
            stomp=lambda: stomp.connect(host=vhost, login=user, passcode="secret"),
            grant=lambda **patterns: api.grant(vhost, user, **patterns),
            topics=lambda exchange="amq.topic", write="", read="": api.put(
                "topic-permissions", vhost, user, exchange=exchange, write=write, read=read
            ),
        )
        stomp.close()
        admin.hang_up()
    api.request("DELETE", "users", user)


def amqp(method, *arguments, **options):
    def attempt(team):
        try:
            getattr(team.channel(), method)(*arguments, **options)
        except pika.exceptions.ChannelClosedByBroker as closed:
            assert closed.reply_code == 403, closed
            raise Denied from None

    return attempt


def stomp(command, destination, **headers):
    def attempt(team):
        client = team.stomp()
        client.post(command, destination=destination, receipt="r", **headers)
        if (answer := client.read()).command != "RECEIPT":
            assert "refused for user" in f"{answer.headers}{answer.body}", answer
            raise Denied

    return attempt


def mqtt_publish(topic, retain=False, **options):
    def attempt(team):
        client = team.mqtt(**options)
        client.send(mqtt_support.publish_packet(mqtt_support.V5, topic, "m", qos=1, retain=retain))
        if (reason := client.read().reason) == NOT_AUTHORIZED:
            raise Denied
        assert reason < 0x80

    return attempt


def mqtt_subscribe(topic, **options):
    def attempt(team):
        if (codes := team.mqtt(**options).subscribe_many([(topic, 1)])) == [NOT_AUTHORIZED]:
            raise Denied
        assert codes == [1]

    return attempt


def declare(name, **arguments):
    arguments = {"x-" + key.replace("_", "-"): value for key, value in arguments.items()}
    return amqp("queue_declare", name, durable=True, arguments=arguments)


# Each operation, and the names on which it needs each right.
SESSION = "mqtt-subscription-.*"
OPERATIONS = {
    "exchange.declare": (amqp("exchange_declare", "new"), "configure:new"),
    "exchange.declare alternate": (
        amqp("exchange_declare", "new", arguments={"alternate-exchange": "y"}),
        "configure:new read:new write:y",
    ),
    "exchange.declare passive": (amqp("exchange_declare", "x", passive=True), ""),
    "exchange.delete": (amqp("exchange_delete", "x"), "configure:x"),
    "exchange.bind": (amqp("exchange_bind", "y", "x"), "write:y read:x"),
    "exchange.unbind": (amqp("exchange_unbind", "y", "x"), "write:y read:x"),
    "queue.declare": (declare("new"), "configure:new"),
    "queue.declare again": (declare("q"), "configure:q"),
    "queue.declare unnamed": (declare(""), "configure:amq.gen-.*"),
    "queue.declare passive": (amqp("queue_declare", "q", passive=True), ""),
    "dead-letter exchange": (declare("new", dead_letter_exchange="x"), "configure:new read:new write:x"),
    "dead-letter default": (
        declare("new", dead_letter_exchange=""),
        "configure:new read:new write:amq.default",
    ),
    "dead-letter queue": (declare("new", dead_letter_queue="dead"), "configure:new read:new write:dead"),
    "new dead-letter queue": (
        declare("new", dead_letter_queue="grave"),
        "configure:new configure:grave read:new write:grave",
    ),
    "queue.delete": (amqp("queue_delete", "q"), "configure:q"),
    "queue.delete missing": (amqp("queue_delete", "missing"), "configure:missing"),
    "queue.bind": (amqp("queue_bind", "q", "x"), "write:q read:x"),
    "queue.unbind": (amqp("queue_unbind", "q", "x"), "write:q read:x"),
    "queue.purge": (amqp("queue_purge", "q"), "read:q"),
    "basic.publish": (amqp("basic_publish", "x", "k", "m"), "write:x"),
    "basic.publish default": (amqp("basic_publish", "", "q", "m"), "write:amq.default"),
    "basic.get": (amqp("basic_get", "q"), "read:q"),
    "basic.consume": (amqp("basic_consume", "q", print), "read:q"),
    "direct replies": (amqp("basic_consume", REPLY_TO, print, auto_ack=True), ""),
    "SEND exchange": (stomp("SEND", "/exchange/x/k"), "write:x"),
    "SEND topic": (stomp("SEND", "/topic/k"), "write:amq.topic"),
    "SEND existing queue": (stomp("SEND", "/amq/queue/q"), "write:amq.default"),
    "SEND new queue": (stomp("SEND", "/queue/new"), "configure:new write:amq.default"),
    "SUBSCRIBE existing queue": (stomp("SUBSCRIBE", "/amq/queue/q", id="0"), "read:q"),
    "SUBSCRIBE new queue": (stomp("SUBSCRIBE", "/queue/new", id="0"), "configure:new read:new"),
    "SUBSCRIBE topic": (
        stomp("SUBSCRIBE", "/topic/k", id="0"),
        "configure:stomp-.* write:stomp-.* read:stomp-.* read:amq.topic",
    ),
    "MQTT publish": (mqtt_publish("a/b"), "write:amq.topic"),
    "MQTT retain": (mqtt_publish("a/b", retain=True), "write:amq.topic"),
    "MQTT subscribe": (
        mqtt_subscribe("a/b"),
        f"configure:{SESSION} write:{SESSION} read:{SESSION} read:amq.topic",
    ),
    "MQTT share": (
        mqtt_subscribe("$share/g/a"),
        "configure:mqtt-.* write:mqtt-.* read:mqtt-.* read:amq.topic",
    ),
    "MQTT read a queue": (mqtt_subscribe("$queue/q"), "read:q"),
    "MQTT write a queue": (mqtt_publish("$queue/q"), "write:amq.default"),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_an_operation_needs_exactly_its_permissions(team, name):
    attempt, needs = OPERATIONS[name]
    needs = [need.split(":") for need in needs.split()]
    for right, withheld in needs:
        team.grant(**{right: f"^(?!{withheld}$)"})
        with pytest.raises(Denied):
            attempt(team)
            pytest.fail(f"it works without {right} on {withheld}")
    team.grant(**{right: "|".join(f"^{name}$" for r, name in needs if r == right) for right in RIGHTS})
    attempt(team)


def copied(header, key):
    return amqp("basic_publish", "amq.topic", "mine.a", "m", pika.BasicProperties(headers={header: [key]}))


TOPIC_OPERATIONS = {
    "basic.publish": ("write", lambda key: amqp("basic_publish", "amq.topic", key, "m")),
    "CC": ("write", lambda key: copied("CC", key)),
    "BCC": ("write", lambda key: copied("BCC", key)),
    "queue.bind": ("read", lambda key: amqp("queue_bind", "q", "amq.topic", key)),
    "exchange.bind": ("read", lambda key: amqp("exchange_bind", "y", "amq.topic", key)),
    "SEND": ("write", lambda key: stomp("SEND", f"/topic/{key}")),
    "SUBSCRIBE": ("read", lambda key: stomp("SUBSCRIBE", f"/topic/{key}", id="0")),
    "MQTT publish": ("write", lambda key: mqtt_publish(key.replace(".", "/"))),
    "MQTT subscribe": ("read", lambda key: mqtt_subscribe(key.replace(".", "/"))),
    "MQTT share": ("read", lambda key: mqtt_subscribe("$share/g/" + key.replace(".", "/"))),
}


@pytest.mark.parametrize("name", TOPIC_OPERATIONS)
def test_a_topic_permission_narrows_the_keys(team, name):
    right, operation = TOPIC_OPERATIONS[name]
    team.grant()
    team.topics(**{right: r"^mine\."})
    with pytest.raises(Denied):
        operation("theirs.a")(team)
    operation("mine.a")(team)


def test_a_topic_permission_holds_for_its_exchange_alone(team):
    team.grant()
    team.topics("x")
    team.topics("amq.direct")
    for exchange in ("y", "amq.direct"):
        team.channel().basic_publish(exchange, "k", "m")


def test_variables_stand_for_text_and_never_for_a_pattern(team):
    team.grant()
    team.topics(write=r"^{vhost}\.{username}\.{client_id}$")
    mqtt_publish(f"{team.vhost}/{team.user}/a|b(", client_id="a|b(")(team)
    for client_id in ("other", ".*", "x|"):
        with pytest.raises(Denied):
            mqtt_publish(f"{team.vhost}/{team.user}/device", client_id=client_id)(team)


def test_a_line_end_does_not_slip_past_a_pattern(team):
    team.grant()
    team.topics(write="^mine$")
    with pytest.raises(Denied):
        amqp("basic_publish", "amq.topic", "mine\n", "m")(team)


def test_a_match_that_would_take_for_ever_is_a_refusal(team):
    team.grant(configure="^(a+)+$")
    with pytest.raises(Denied):
        declare("a" * 100 + "b")(team)


def test_no_protocol_enters_a_vhost_without_a_permission(team):
    with pytest.raises(pika.exceptions.ProbableAccessDeniedError, match="530"):
        team.channel()
    with pytest.raises(Denied):
        team.mqtt()
    with pytest.raises(AssertionError, match="refused for user"):
        team.stomp()


def test_only_an_impersonator_may_give_another_user_id(team):
    team.grant()
    forged = pika.BasicProperties(user_id="somebody")
    first, second = team.channel(), team.channel()
    with refused(406):
        first.basic_publish("", "q", "m", forged)
    api.put("users", team.user, tags="impersonator")
    second.basic_publish("", "q", "m", forged)


def test_a_will_needs_the_permission_to_publish(team):
    team.grant(write="")
    team.admin.ch.queue_bind("q", "amq.topic", "#")
    with contextlib.suppress(Denied):
        team.mqtt(will=mqtt_support.will("a/b", "refused")).drop()
    team.grant()
    team.mqtt(will=mqtt_support.will("a/b", "allowed")).drop()
    team.admin.assert_holds("q", "allowed")


class TestChangesReachOpenConnections:
    def test_publishers(self, team):
        team.grant(write="^x$")
        channels = [team.channel() for _ in range(3)]
        for channel in channels:
            channel.basic_publish("x", "k", "m")
        team.topics("x", write="^k$")
        channels[0].basic_publish("x", "k", "m")
        team.topics("x", write="^other$")
        with refused(403):
            channels[0].basic_publish("x", "k", "m")
        api.delete("topic-permissions", team.vhost, team.user)
        channels[1].basic_publish("x", "k", "m")
        team.grant(write="^y$")
        channels[2].basic_publish("y", "k", "m")
        with refused(403):
            channels[1].basic_publish("x", "k", "m")

    def test_an_open_transaction(self, team):
        team.grant()
        channel = team.channel().connection.channel()
        channel.tx_select()
        channel.basic_publish("", "q", "m")
        sync(channel)
        team.grant(write="")
        with refused(403):
            channel.tx_commit()
        assert team.admin.status("q").message_count == 0

    def test_only_the_consumers_that_may_no_longer_read(self, team):
        team.grant()
        channel, cancelled = team.channel(), []
        channel.add_on_cancel_callback(cancelled.append)
        lost, kept = Consumer(channel, "q"), Consumer(channel, "dead")
        team.stomp().subscribe("/amq/queue/q")
        team.mqtt().subscribe("$queue/q")
        team.grant(read="^dead$")
        assert team.admin.status("q").consumer_count == 0
        team.admin.publish("dead", "m")
        kept.take(1)
        assert [frame.method.consumer_tag for frame in cancelled] == [lost.tag]

    @pytest.mark.parametrize("what", ["user", "vhost", "permission"])
    def test_a_deletion_closes_them(self, team, what):
        team.grant()
        channel = team.channel()
        channel.queue_declare("own", exclusive=True)
        team.admin.publish("q", "held")
        Consumer(channel, "q").take(1)
        device = team.mqtt(session_expiry=60, will=mqtt_support.will("a/gone")).subscribe("a/#")
        device.publish("a/b", retain=True)
        device.retained.clear()
        other = team.stomp().subscribe("/topic/k")
        paths = {"user": [team.user], "vhost": [team.vhost], "permission": [team.vhost, team.user]}
        api.delete(what + "s", *paths[what])
        with pytest.raises(pika.exceptions.ConnectionClosedByBroker, match="320"):
            eventually(lambda: channel.connection.process_data_events(0))
        assert device.until_closed()[-1].kind == mqtt_support.DISCONNECT
        assert other.until_closed()[-1].command == "ERROR"
        if what != "vhost":
            team.admin.assert_holds("q", "held")
            assert not team.admin.queue_exists("own")


def routes():
    """The rows of the broker's own tables."""
    found = []
    for path in sorted((ROOT / "src" / "api").rglob("*.c")):
        text = path.read_text()
        for name, value in re.findall(r'^#define (\w+) (".*")$', text, re.MULTILINE):
            text = re.sub(rf"\b{name}\b", value, text)
        rows = re.findall(r'\{"([A-Z]+)",\s*((?:"[^"]*"\s*)+),\s*ROUTE_', text)
        assert len(rows) == len(re.findall(r"ROUTE_\w+,\s*ROUTE_(?:BROKER|AT_VHOST|IN_VHOST)", text)), path
        found += [f"{method} " + "".join(re.findall(r'"([^"]*)"', pieces)) for method, pieces in rows]
    assert len(found) > 20
    return found


# What a route needs: a tag, and rights in its vhost. The first rule that fits counts, and one must.
RULES = [
    (r"GET /(healthz|readyz|v1/openapi.json)", None, ""),
    (r"GET /(console/.*)?", None, ""),
    (r"\w+ /api/(session|attention|dead-letters|flow|exchanges/.*/trace).*", "management", ""),
    (r"GET /api/queues/.*/dead-letters", "management", "read"),
    (r"POST /v1/(queues/.*/messages|exchanges/.*|topics/.*)", "", "write"),
    (r"POST /v1/queues/.*/(receive|ack|nack|extend)|GET /v1/topics/.*", "", "read"),
    (r"GET /api/federation-links.*", "monitoring", ""),
    (r"DELETE /api/federation-links/.*", "administrator", ""),
    (r"GET /metrics|GET /api/(status|nodes.*)", "monitoring", ""),
    (r"\w+ /api/(backup|users|(topic-)?permissions|definitions|vhosts/.*permissions).*", "administrator", ""),
    (r"GET /api/cluster", "management", ""),
    (r"\w+ /api/cluster/nodes/.*", "administrator", ""),
    (r"\w+ /api/access-keys.*", "administrator", ""),
    (
        r"(PUT|DELETE) /api/(vhosts|vhost-limits|operator-policies|global-param|cluster-name).*",
        "administrator",
        "",
    ),
    (r"(PUT|DELETE) /api/policies/.*|\w+ /api/(global-)?parameters.*", "policymaker", ""),
    (r"(PUT|PATCH|DELETE) /api/(queues|exchanges)/{vhost}/{name}", "management", "configure"),
    (r"POST /api/exchanges/.*/publish", "management", "write"),
    (r"(POST|DELETE) /api/bindings/.*", "management", "write read"),
    (r"\w+ /api/queues/{vhost}/{name}/(get|contents|messages|redrive)", "management", "read"),
    (r"\w+ /api/workflows/.*/(status|runs.*)", "management", ""),
    (r"\w+ /api/(schemas|routes|workflows|shovels|federation-upstreams).*", "management", ""),
    (r"GET /api/aliveness-test/.*", "management", ""),
    (r"DELETE /api/connections/.*", "management", ""),
    (
        r"GET /api/(queues|exchanges|bindings|connections|channels|consumers|(operator-)?policies).*",
        "management",
        "",
    ),
    (r"GET /api/(whoami|overview|cluster-name|feature-flags|health|vhosts|vhost-limits).*", "management", ""),
]
LESSER_TAGS = {
    "": [],
    "management": ["impersonator"],
    "policymaker": ["management,monitoring"],
    "monitoring": ["management,policymaker"],
    "administrator": ["management,monitoring,policymaker,impersonator"],
}
BODIES = {
    "/publish": {"routing_key": "k", "payload": "m", "payload_encoding": "string", "properties": {}},
    "/get": {"count": 1, "ackmode": "ack_requeue_true", "encoding": "auto"},
    "/ack": {"receipts": []},
    "/nack": {"receipts": []},
    "/extend": {"receipts": []},
    "/exchanges/{vhost}/{name}": {"type": "topic"},
    "/queues/{vhost}/{name}": {"paused": True},
}


def status_of(route, team, auth):
    method, path = route.split()
    body = next((body for end, body in BODIES.items() if path.endswith(end)), {})
    names = {"vhost": team.vhost, "user": team.user, "source": "x", "exchange": "x", "destination": "y"}
    names["file"] = "index.html"
    names["name"] = "x" if path.startswith("/api/exchanges") else "q"
    path = re.sub(r"{(\w+)\.*}", lambda found: names.get(found[1], "q"), path)
    query = {"vhost": team.vhost} if path.startswith("/v1") else {"id": "any"} if method == "DELETE" else {}
    with requests.Session() as http:
        http.trust_env = False
        options = {"params": query, "auth": auth, "timeout": PATIENCE, "stream": True}
        url = f"http://{HOST}:{HTTP_PORT}{path}"
        return http.request(method, url, json=None if method == "GET" else body, **options).status_code


def test_every_route_refuses_one_who_lacks_what_it_needs(team):
    faults, login = [], (team.user, "secret")
    team.admin.ch.queue_bind("q", "x", "q")
    team.admin.ch.exchange_bind("y", "x", "q")

    def expect(route, lacking, *statuses, auth=login):
        if (status := status_of(route, team, auth)) not in statuses:
            faults.append(f"{route} answers {status} without {lacking}")

    for route in routes():
        rule = next((rule for rule in RULES if re.fullmatch(rule[0], route)), None)
        assert rule, f"say in RULES what {route} needs"
        _, tag, rights = rule
        expect(route, "a login", 200 if tag is None else 401, auth=None)
        if tag is None:
            continue
        team.grant()
        for tags in LESSER_TAGS[tag]:
            api.put("users", team.user, tags=tags)
            expect(route, f"the tag {tag}", 403)
        api.put("users", team.user, tags=tag)
        for right in rights.split():
            team.grant(**{right: ""})
            expect(route, f"the right to {right}", 403)
        sees_every_vhost = tag in ("monitoring", "administrator")
        if not sees_every_vhost and ("{vhost}" in route or "/v1/" in route):
            api.delete("permissions", team.vhost, team.user)
            expect(route, "a permission in the vhost", 403, 404)
    assert not faults, "\n".join(faults)
