"""The parts of RabbitMQ's management HTTP API that deployment and monitoring tools rely on."""

import base64
import hashlib
import re
from types import SimpleNamespace

import pika
import pytest

from amqp_support import (
    AMQP_PORT,
    AMQP_URL,
    Api,
    Broker,
    Consumer,
    bodies,
    eventually,
    refused,
    sync,
    unique,
)

pytestmark = pytest.mark.timeout(60)
api = Api()
STATS_DELAY = 20  # Statistics may lag: RabbitMQ samples them every five seconds.


def assert_has(actual, **expected):
    assert {key: actual.get(key, "<absent>") for key in expected} == expected


def pick(actual, *keys):
    return tuple(actual.get(key) for key in keys)


def names(items):
    return [item["name"] for item in items]


def salted_hash(password, algorithm="sha256", salt=b"\1\2\3\4"):
    return base64.b64encode(salt + hashlib.new(algorithm, salt + password.encode()).digest()).decode()


def await_close_code(connection):
    with pytest.raises(pika.exceptions.ConnectionClosedByBroker) as caught:
        eventually(lambda: connection.process_data_events(0))
    return caught.value.reply_code, caught.value.reply_text


@pytest.fixture(scope="module")
def vhost():
    with api.temporary_vhost() as name:
        yield name


@pytest.fixture
def fresh_vhost():
    with api.temporary_vhost() as name:
        yield name


@pytest.fixture
def mq(vhost):
    broker = Broker(vhost)
    yield broker
    broker.close()


@pytest.fixture
def new_user():
    """Creates users, by default with the password "secret"."""
    created = []

    def create(tags="", **fields):
        created.append(unique("user"))
        api.put("users", created[-1], tags=tags, **(fields or {"password": "secret"}))
        return created[-1]

    yield create
    for name in created:
        api.request("DELETE", "users", name)


@pytest.fixture(scope="module", autouse=True)
def traffic():
    """Five messages published, one acknowledged, two held. Made early, so that statistics settle."""
    with api.temporary_vhost() as name:
        broker = Broker(name)
        exchange = broker.exchange()
        queue = broker.bound_queue(exchange, "k")
        broker.publish("k", *["four"] * 5, exchange=exchange)
        connection = broker.connect(client_properties={"connection_name": "billing"}, heartbeat=600)
        channel = connection.channel()
        channel.basic_qos(prefetch_count=2)
        consumer = Consumer(channel, queue, consumer_tag="biller")
        channel.basic_ack(consumer.take(2)[0].tag)
        consumer.take(1)
        yield SimpleNamespace(vhost=name, exchange=exchange, queue=queue)
        broker.close()


class TestBasics:
    def test_overview_identifies_the_broker(self):
        overview = api.get("overview")
        version = re.match(r"(\d+)\.(\d+)\.\d+", overview["rabbitmq_version"])
        assert (int(version[1]), int(version[2])) >= (3, 13)  # Tools choose features by it.
        for field in ("management_version", "product_name", "product_version", "node"):
            assert isinstance(overview[field], str)
        assert overview["cluster_name"] == api.get("cluster-name")["name"]
        assert {"direct", "fanout", "topic", "headers"} <= set(names(overview["exchange_types"]))
        assert ("amqp", AMQP_PORT) in [pick(x, "protocol", "port") for x in overview["listeners"]]

    def test_whoami(self):
        response = api.request("GET", "whoami")
        assert response.headers["Content-Type"].startswith("application/json")
        assert_has(response.json(), name="guest", tags=["administrator"])

    def test_missing_credentials_are_challenged(self):
        response = api.request("GET", "overview", auth=None)
        assert response.status_code == 401
        assert response.headers["WWW-Authenticate"].startswith("Basic")

    def test_wrong_password_is_401(self):
        assert Api("guest", "wrong").status("GET", "overview") == 401

    @pytest.mark.parametrize(
        "path",
        [
            "vhosts",
            "users",
            "queues|/",
            "exchanges|/",
            "policies|/",
            "permissions|/",
            "connections",
            "parameters|shovel|/",
        ],
    )
    def test_missing_object_is_404_with_a_json_reason(self, path):
        response = api.request("GET", *path.split("|"), unique("missing"))
        assert response.status_code == 404
        assert {"error", "reason"} <= response.json().keys()

    def test_malformed_json_is_400(self, mq, vhost):
        name = mq.queue_name()
        headers = {"Content-Type": "application/json"}
        response = api.request("PUT", "queues", vhost, name, data='{"durable":', headers=headers)
        assert (response.status_code, response.json()["error"]) == (400, "bad_request")
        assert not mq.queue_exists(name)

    @pytest.mark.parametrize(
        "check",
        [
            "alarms",
            "local-alarms",
            "virtual-hosts",
            "node-is-quorum-critical",
            "is-in-service",
            "ready-to-serve-clients",
            "protocol-listener/amqp",
            f"port-listener/{AMQP_PORT}",
        ],
        ids=lambda check: check.split("/")[0],
    )
    def test_health_check_passes(self, check):
        assert_has(api.get("health", "checks", *check.split("/")), status="ok")

    @pytest.mark.parametrize("check", ["port-listener/1", "protocol-listener/nonsense"])
    def test_health_check_fails_with_503(self, check):
        response = api.request("GET", "health", "checks", *check.split("/"))
        assert (response.status_code, response.json()["status"]) == (503, "failed")

    def test_aliveness_test(self, vhost):
        assert api.get("aliveness-test", vhost) == {"status": "ok"}


class TestVhosts:
    def test_lifecycle(self):
        name = unique("team/é x")
        try:
            assert api.put("vhosts", name, description="first", tags="a,b").status_code == 201
            assert api.put("vhosts", name, description="second", tags=["a", "b"]).status_code == 204
            assert_has(api.get("vhosts", name), name=name, description="second", tags=["a", "b"])
            assert {"/", name} <= set(names(api.get("vhosts")))
            assert {"", "amq.direct", "amq.topic"} <= set(names(api.get("exchanges", name)))
        finally:
            assert api.status("DELETE", "vhosts", name) == 204
        assert api.status("DELETE", "vhosts", name) == 404

    def test_vhosts_do_not_share_queues(self, mq, fresh_vhost):
        queue = mq.queue()
        with refused(404):
            mq.connect(vhost=fresh_vhost).channel().queue_declare(queue, passive=True)

    def test_deletion_closes_connections_and_leaves_nothing_behind(self, mq, fresh_vhost):
        connection = mq.connect(vhost=fresh_vhost)
        connection.channel().queue_declare("q", durable=True)
        api.put("policies", fresh_vhost, "p", pattern="q", definition={"max-length": 1})
        api.delete("vhosts", fresh_vhost)
        assert await_close_code(connection)[0] == 320
        api.put("vhosts", fresh_vhost)
        assert api.get("queues", fresh_vhost) == api.get("policies", fresh_vhost) == []

    def test_default_queue_type_applies_to_untyped_declarations(self, mq, fresh_vhost):
        api.put("vhosts", fresh_vhost, default_queue_type="quorum")
        mq.connect(vhost=fresh_vhost).channel().queue_declare("q", durable=True)
        assert_has(api.get("vhosts", fresh_vhost), default_queue_type="quorum")
        assert_has(api.get("queues", fresh_vhost, "q"), type="quorum")

    def test_queue_limit_is_enforced(self, mq, fresh_vhost):
        api.put("vhost-limits", fresh_vhost, "max-queues", value=1)
        limits = api.get("vhost-limits", fresh_vhost)
        assert limits == [{"vhost": fresh_vhost, "value": {"max-queues": 1}}]
        channel = mq.connect(vhost=fresh_vhost).channel()
        channel.queue_declare("first", durable=True)
        with refused(406):
            channel.queue_declare("second", durable=True)


class TestUsersAndPermissions:
    def test_user_lifecycle(self, new_user):
        user = new_user("management,custom")
        shown = api.get("users", user)
        assert_has(shown, name=user, tags=["management", "custom"])
        assert shown["password_hash"] and "secret" not in str(shown)
        assert api.put("users", user, password="changed", tags=["monitoring"]).status_code == 204
        assert Api(user, "secret").status("GET", "whoami") == 401
        assert_has(Api(user, "changed").get("whoami"), tags=["monitoring"])
        assert api.delete("users", user).status_code == 204
        assert user not in names(api.get("users"))

    @pytest.mark.parametrize("algorithm", ["sha256", "sha512"])
    def test_imported_password_hash_logs_in(self, mq, vhost, new_user, algorithm):
        user = new_user(
            password_hash=salted_hash("pässword", algorithm),
            hashing_algorithm=f"rabbit_password_hashing_{algorithm}",
        )
        api.grant(vhost, user)
        mq.connect(user, "pässword")
        with pytest.raises(pika.exceptions.ProbableAuthenticationError, match="403"):
            mq.connect(user, "password")

    def test_permissions_gate_the_vhost(self, mq, vhost, new_user):
        user = new_user()
        with pytest.raises(pika.exceptions.ProbableAccessDeniedError, match="530"):
            mq.connect(user, "secret")
        assert api.grant(vhost, user, "^a", "^b", "^c").status_code == 201
        expected = {"user": user, "vhost": vhost, "configure": "^a", "write": "^b", "read": "^c"}
        assert api.get("permissions", vhost, user) == expected
        assert api.get("users", user, "permissions") == [expected]
        assert expected in api.get("permissions")
        assert expected in api.get("vhosts", vhost, "permissions")
        mq.connect(user, "secret")
        api.delete("permissions", vhost, user)
        with pytest.raises(pika.exceptions.ProbableAccessDeniedError, match="530"):
            mq.connect(user, "secret")

    @pytest.mark.parametrize(
        "needed, operation",
        [
            ({"configure": "^q-"}, lambda ch, q, x: ch.queue_declare(q, durable=True)),
            ({"configure": "^q-"}, lambda ch, q, x: ch.queue_delete(q)),
            ({"configure": "^x-"}, lambda ch, q, x: ch.exchange_declare(x)),
            ({"write": "^x-"}, lambda ch, q, x: ch.basic_publish(x, "k", "a")),
            ({"write": r"^amq\.default$"}, lambda ch, q, x: ch.basic_publish("", q, "a")),
            ({"read": "^q-"}, lambda ch, q, x: ch.basic_get(q)),
            ({"read": "^q-"}, lambda ch, q, x: Consumer(ch, q)),
            ({"read": "^q-"}, lambda ch, q, x: ch.queue_purge(q)),
            ({"write": "^q-", "read": "^x-"}, lambda ch, q, x: ch.queue_bind(q, x)),
        ],
        ids="declare delete exchange publish publish-default get consume purge bind".split(),
    )
    def test_operation_needs_exactly_its_permissions(self, mq, vhost, new_user, needed, operation):
        user, queue, exchange = new_user(), mq.queue(), mq.exchange()

        def attempt(**permissions):
            api.grant(vhost, user, **permissions)
            channel = mq.connect(user, "secret").channel()
            channel.confirm_delivery()
            operation(channel, queue, exchange)

        for withheld in needed:
            with refused(403):
                attempt(**{withheld: ""})
        attempt(**{"configure": "", "write": "", "read": ""} | needed)

    def test_permission_patterns_are_unanchored_regular_expressions(self, mq, vhost, new_user):
        user = new_user()
        api.grant(vhost, user, configure=r"(red|blue)\d{2}(?!-private)")
        channel = mq.connect(user, "secret").channel()
        channel.queue_declare(unique("my-blue42"), exclusive=True)
        with refused(403):
            channel.queue_declare(unique("my-blue42-private"), exclusive=True)

    def test_dead_letter_exchange_needs_write_permission(self, mq, vhost, new_user):
        user = new_user()
        api.grant(vhost, user, write="^mine$")
        declare = mq.connect(user, "secret").channel().queue_declare
        declare(mq.queue_name(), durable=True, arguments={"x-dead-letter-exchange": "mine"})
        with refused(403):
            declare(mq.queue_name(), durable=True, arguments={"x-dead-letter-exchange": "theirs"})

    def test_invalid_permission_pattern_is_400(self, vhost, new_user):
        body = {"configure": "(", "write": "", "read": ""}
        assert api.status("PUT", "permissions", vhost, new_user(), json=body) == 400

    def test_topic_permissions_restrict_routing_keys(self, mq, vhost, new_user):
        user = new_user()
        api.grant(vhost, user)
        rule = {"exchange": "amq.topic", "write": r"^{username}\.", "read": ".*"}
        api.put("topic-permissions", vhost, user, **rule)
        assert api.get("topic-permissions", vhost, user) == [rule | {"user": user, "vhost": vhost}]
        channel = mq.connect(user, "secret").channel()
        channel.confirm_delivery()
        channel.basic_publish("amq.topic", f"{user}.news", "a")
        with refused(403):
            channel.basic_publish("amq.topic", "other.news", "a")

    def test_deleting_a_user_closes_its_connections(self, mq, vhost, new_user):
        user = new_user()
        api.grant(vhost, user)
        connection = mq.connect(user, "secret")
        eventually(lambda: api.get("connections", "username", user))
        api.delete("users", user)
        assert await_close_code(connection)[0] == 320

    @pytest.mark.parametrize(
        "tag, allowed",
        [
            ("", ""),
            ("management", "overview"),
            ("policymaker", "overview policy"),
            ("monitoring", "overview nodes"),
            ("administrator", "overview nodes policy users"),
        ],
    )
    def test_tags_gate_the_api(self, vhost, new_user, tag, allowed):
        user = new_user(tag)
        api.grant(vhost, user)
        client, policy = Api(user, "secret"), {"pattern": "^$", "definition": {"max-length": 1}}
        statuses = {path: client.status("GET", path) for path in ("overview", "nodes", "users")}
        statuses["policy"] = client.status("PUT", "policies", vhost, user, json=policy)
        api.request("DELETE", "policies", vhost, user)
        assert {k for k, status in statuses.items() if status < 300} == set(allowed.split())
        assert {status for status in statuses.values() if status >= 300} <= {401, 403}

    def test_management_user_sees_only_its_own_vhosts(self, mq, vhost, new_user, traffic):
        user, queue = new_user("management"), mq.queue()
        api.grant(vhost, user)
        client = Api(user, "secret")
        assert names(client.get("vhosts")) == [vhost]
        assert names(client.get("queues")) == [queue]
        assert client.status("GET", "queues", traffic.vhost, traffic.queue) in (401, 403, 404)


class TestTopology:
    def test_exchange_lifecycle(self, mq, vhost):
        name = mq.exchange_name("x/é")
        fields = dict(type="topic", durable=True, auto_delete=False, internal=True, arguments={"k": 1})
        assert api.put("exchanges", vhost, name, **fields).status_code == 201
        assert api.put("exchanges", vhost, name, **fields).status_code == 204
        assert_has(api.get("exchanges", vhost, name), name=name, vhost=vhost, **fields)
        assert (vhost, name) in [pick(x, "vhost", "name") for x in api.get("exchanges")]
        mq.ch.exchange_declare(name, "topic", durable=True, internal=True, arguments={"k": 1})
        assert api.delete("exchanges", vhost, name).status_code == 204
        assert api.status("DELETE", "exchanges", vhost, name) == 404

    @pytest.mark.parametrize("kind", ["classic", "quorum", "stream"])
    def test_queue_lifecycle(self, mq, vhost, kind):
        name = mq.queue_name("q/é +%")
        arguments = {"x-queue-type": kind, "x-max-length-bytes": 10**10}
        fields = dict(durable=True, auto_delete=False, arguments=arguments)
        assert api.put("queues", vhost, name, **fields).status_code == 201
        assert api.put("queues", vhost, name, **fields).status_code == 204
        shown = api.get("queues", vhost, name)
        assert_has(shown, name=name, vhost=vhost, type=kind, node=api.get("overview")["node"], **fields)
        mq.ch.queue_declare(name, **fields)
        assert api.delete("queues", vhost, name).status_code == 204
        assert api.status("DELETE", "queues", vhost, name) == 404

    def test_inequivalent_declaration_is_400(self, mq, vhost):
        exchange, queue = mq.exchange("topic", durable=True), mq.queue(max_length=1)
        for path, body in [
            (("exchanges", vhost, exchange), {"type": "fanout", "durable": True}),
            (("queues", vhost, queue), {"durable": True}),
        ]:
            response = api.request("PUT", *path, json=body)
            assert response.status_code == 400 and "inequivalent" in response.json()["reason"]

    def test_conditional_delete_and_purge(self, mq, vhost):
        queue, only_if_empty = mq.queue(), {"if-empty": "true"}
        mq.publish(queue, *"ab")
        assert api.status("DELETE", "queues", vhost, queue, params=only_if_empty) == 400
        assert api.delete("queues", vhost, queue, "contents").status_code == 204
        mq.assert_holds(queue)
        assert api.status("DELETE", "queues", vhost, queue, params=only_if_empty) == 204

    @pytest.mark.parametrize("key, arguments", [("k", {}), ("", {}), ("a/b.#", {"n": 1})])
    def test_queue_binding_is_addressed_by_its_properties_key(self, mq, vhost, key, arguments):
        exchange, queue = mq.exchange(), mq.queue()
        path = ("bindings", vhost, "e", exchange, "q", queue)
        created = api.post(*path, routing_key=key, arguments=arguments)
        assert created.status_code == 201 and created.headers["Location"]
        (binding,) = api.get(*path)
        assert_has(
            binding,
            source=exchange,
            vhost=vhost,
            destination=queue,
            destination_type="queue",
            routing_key=key,
            arguments=arguments,
        )
        assert api.get(*path, binding["properties_key"]) == binding
        assert api.get("exchanges", vhost, exchange, "bindings", "source") == [binding]
        assert binding in api.get("bindings", vhost) and binding in api.get("bindings")
        assert mq.routes(exchange, key)
        assert api.delete(*path, binding["properties_key"]).status_code == 204
        assert not mq.routes(exchange, key)

    @pytest.mark.parametrize("key, properties_key", [("a.b", "a.b"), ("", "~"), ("a.#", "a.%23")])
    def test_properties_key_without_arguments_is_predictable(self, mq, vhost, key, properties_key):
        exchange = mq.exchange()
        path = ("bindings", vhost, "e", exchange, "q", mq.queue())
        location = api.post(*path, routing_key=key).headers["Location"]
        assert api.get(*path)[0]["properties_key"] == properties_key
        assert location.rsplit("/", 1)[-1] == properties_key.replace("%", "%25")

    def test_exchange_binding(self, mq, vhost):
        source, destination = mq.exchange(), mq.exchange("fanout")
        mq.bound_queue(destination)
        path = ("bindings", vhost, "e", source, "e", destination)
        assert api.post(*path, routing_key="k").status_code == 201
        (binding,) = api.get("exchanges", vhost, destination, "bindings", "destination")
        assert_has(binding, source=source, destination_type="exchange", properties_key="k")
        assert mq.routes(source, "k")
        api.delete(*path, "k")
        assert api.get(*path) == []

    def test_queue_bindings_include_the_implicit_default_one(self, mq, vhost):
        queue = mq.bound_queue("amq.direct", "k")
        listed = [pick(b, "source", "routing_key") for b in api.get("queues", vhost, queue, "bindings")]
        assert sorted(listed) == [("", queue), ("amq.direct", "k")]


class TestListing:
    @pytest.fixture(scope="class")
    def crowded(self):
        with api.temporary_vhost() as name:
            for queue in ("job-3", "job-1", "mail", "job-2", "old-job"):
                api.put("queues", name, queue, durable=True)
            yield name

    def test_paging(self, crowded):
        page = api.get("queues", crowded, page=2, page_size=2, sort="name")
        assert_has(page, page=2, page_size=2, page_count=3, item_count=2, filtered_count=5, total_count=5)
        assert names(page["items"]) == ["job-3", "mail"]

    @pytest.mark.parametrize(
        "query, expected",
        [
            ({"name": "job"}, ["job-1", "job-2", "job-3", "old-job"]),
            ({"name": r"^job-[12]$", "use_regex": "true"}, ["job-1", "job-2"]),
            ({"name": "nothing"}, []),
        ],
    )
    def test_filtering_by_name(self, crowded, query, expected):
        page = api.get("queues", crowded, page=1, page_size=100, **query)
        assert sorted(names(page["items"])) == expected
        assert_has(page, filtered_count=len(expected), total_count=5)

    def test_sorting_and_columns(self, crowded):
        rows = api.get("queues", crowded, sort="name", sort_reverse="true", columns="name,durable")
        expected = ["old-job", "mail", "job-3", "job-2", "job-1"]
        assert rows == [{"name": name, "durable": True} for name in expected]


class TestMessages:
    @staticmethod
    def publish(vhost, key, payload, encoding="string", **properties):
        body = dict(routing_key=key, payload=payload, payload_encoding=encoding, properties=properties)
        return api.post("exchanges", vhost, "amq.default", "publish", **body).json()

    @staticmethod
    def get(vhost, queue, count=1, ackmode="ack_requeue_false", encoding="auto", **more):
        body = dict(count=count, ackmode=ackmode, encoding=encoding, **more)
        return api.post("queues", vhost, queue, "get", **body).json()

    def test_publish_reaches_amqp_with_its_properties(self, mq, vhost):
        queue, headers = mq.queue(), {"n": 1, "s": "é", "list": [True], "table": {"k": "v"}}
        reply = self.publish(vhost, queue, "é", delivery_mode=2, message_id="m", headers=headers)
        assert reply == {"routed": True}
        message = mq.get(queue)
        assert (message.body.decode(), message.headers) == ("é", headers)
        assert (message.props.delivery_mode, message.props.message_id) == (2, "m")

    def test_publish_says_when_nothing_was_routed(self, vhost):
        assert self.publish(vhost, unique("nowhere"), "a") == {"routed": False}

    def test_get_describes_the_message(self, mq, vhost):
        queue = mq.queue()
        mq.publish(queue, "é", "next", content_type="text/plain", headers={"n": 1})
        (message,) = self.get(vhost, queue)
        assert_has(
            message,
            payload="é",
            payload_encoding="string",
            payload_bytes=2,
            redelivered=False,
            exchange="",
            routing_key=queue,
            message_count=1,
            properties={"content_type": "text/plain", "headers": {"n": 1}},
        )

    def test_binary_payloads_travel_as_base64_and_can_be_truncated(self, mq, vhost):
        queue = mq.queue()
        self.publish(vhost, queue, "/wD+", "base64")
        mq.publish(queue, "abcdefgh")
        assert_has(self.get(vhost, queue)[0], payload="/wD+", payload_encoding="base64", payload_bytes=3)
        assert_has(self.get(vhost, queue, truncate=3)[0], payload="abc", payload_bytes=8)
        assert self.get(vhost, queue) == []

    @pytest.mark.parametrize(
        "ackmode, left, dead_lettered",
        [
            ("ack_requeue_true", "abc", ""),
            ("reject_requeue_true", "abc", ""),
            ("ack_requeue_false", "c", ""),
            ("reject_requeue_false", "c", "ab"),
        ],
    )
    def test_get_ackmode(self, mq, vhost, ackmode, left, dead_lettered):
        queue, dead = mq.queue_with_dlq()
        mq.publish(queue, *"abc")
        assert [m["payload"] for m in self.get(vhost, queue, 2, ackmode)] == ["a", "b"]
        mq.await_depth(queue, len(left))
        mq.assert_holds(queue, *left)
        assert sorted(bodies(mq.take(dead, len(dead_lettered)))) == list(dead_lettered)


class TestPolicies:
    @pytest.fixture
    def set_policy(self, vhost):
        paths = []

        def put(target, definition, apply_to="queues", priority=0, kind="policies"):
            paths.append((kind, vhost, unique("policy")))
            body = {"pattern": f"^{target}$", "definition": definition, "priority": priority}
            assert api.put(*paths[-1], **body, **{"apply-to": apply_to}).status_code == 201
            return paths[-1][-1]

        yield put
        for path in paths:
            api.request("DELETE", *path)

    def test_lifecycle(self, vhost, set_policy):
        name = set_policy("none", {"max-length": 5}, priority=3)
        expected = {
            "vhost": vhost,
            "name": name,
            "pattern": "^none$",
            "apply-to": "queues",
            "definition": {"max-length": 5},
            "priority": 3,
        }
        assert api.get("policies", vhost, name) == expected
        assert expected in api.get("policies") and api.get("policies", vhost) == [expected]
        updated = api.put("policies", vhost, name, pattern="none", definition={"expires": 9000})
        assert updated.status_code == 204
        assert_has(api.get("policies", vhost, name), priority=0, **{"apply-to": "all"})
        assert api.delete("policies", vhost, name).status_code == 204

    @pytest.mark.parametrize(
        "body",
        [
            {"pattern": "(", "definition": {"max-length": 1}},
            {"pattern": "q", "definition": {"max-length": "many"}},
            {"definition": {"max-length": 1}},
        ],
        ids=["pattern", "value", "incomplete"],
    )
    def test_meaningless_policy_is_400(self, vhost, body):
        assert api.status("PUT", "policies", vhost, unique("policy"), json=body) == 400

    def test_policy_trims_an_existing_queue_until_it_is_removed(self, mq, vhost, set_policy):
        queue = mq.queue()
        mq.publish(queue, *"abcd")
        name = set_policy(queue, {"max-length": 2})
        mq.await_depth(queue, 2)
        api.delete("policies", vhost, name)
        eventually(lambda: mq.publish(queue, "e") or mq.status(queue).message_count, 3)

    @pytest.mark.parametrize("kind", ["classic", "quorum"])
    def test_policy_gives_a_later_queue_ttl_and_dead_lettering(self, mq, set_policy, kind):
        queue, dead = mq.queue_name(), mq.queue()
        definition = {"message-ttl": 20, "dead-letter-exchange": "", "dead-letter-routing-key": dead}
        set_policy(queue, definition)
        mq.publish(mq.queue(kind, name=queue), "a")
        mq.assert_holds(dead, "a")

    def test_only_the_highest_priority_matching_policy_applies(self, mq, set_policy):
        queue = mq.queue_name()
        set_policy(queue, {"max-length": 2}, priority=5)
        set_policy(queue, {"max-length-bytes": 1}, priority=1)
        set_policy(queue, {"max-length": 1}, apply_to="quorum_queues", priority=9)
        mq.publish(mq.queue(name=queue), *"abc")
        mq.assert_holds(queue, "b", "c")

    @pytest.mark.parametrize("argument, policy, operator", [(2, 3, 4), (3, 2, 4), (4, 3, 2)])
    def test_lowest_of_argument_policy_and_operator_limit_wins(
        self, mq, set_policy, argument, policy, operator
    ):
        queue = mq.queue_name()
        set_policy(queue, {"max-length": policy})
        set_policy(queue, {"max-length": operator}, kind="operator-policies")
        mq.publish(mq.queue(name=queue, max_length=argument), *"abcde")
        mq.assert_holds(queue, "d", "e")

    def test_policy_gives_an_exchange_an_alternate(self, mq, vhost, set_policy):
        exchange, alternate = mq.exchange(), mq.exchange("fanout")
        mq.bound_queue(alternate)
        name = set_policy(exchange, {"alternate-exchange": alternate}, apply_to="exchanges")
        eventually(lambda: mq.routes(exchange))
        assert_has(api.get("exchanges", vhost, exchange), policy=name)

    def test_queue_shows_its_effective_policy(self, mq, vhost, set_policy):
        queue = mq.queue_name()
        name = set_policy(queue, {"max-length": 7})
        mq.queue(name=queue)
        eventually(
            lambda: pick(api.get("queues", vhost, queue), "policy", "effective_policy_definition"),
            (name, {"max-length": 7}),
            STATS_DELAY,
        )


TOPOLOGY = {
    "exchanges": [
        dict(
            name="events",
            type="topic",
            durable=True,
            auto_delete=False,
            internal=False,
            arguments={},
        )
    ],
    "queues": [
        dict(
            name="audit",
            durable=True,
            auto_delete=False,
            arguments={"x-queue-type": "quorum"},
        )
    ],
    "bindings": [
        dict(
            source="events",
            destination="audit",
            destination_type="queue",
            routing_key="a.#",
            arguments={},
        )
    ],
    "policies": [
        {
            "name": "cap",
            "pattern": "^audit$",
            "apply-to": "queues",
            "priority": 1,
            "definition": {"max-length": 100},
        }
    ],
}


class TestDefinitions:
    def test_vhost_export_matches_the_import_and_can_be_imported_again(self, mq, fresh_vhost):
        api.post("definitions", fresh_vhost, **TOPOLOGY)
        channel = mq.connect(vhost=fresh_vhost).channel()
        channel.confirm_delivery()
        channel.basic_publish("events", "a.b", "kept")
        channel.queue_declare("private", exclusive=True)
        exported = api.get("definitions", fresh_vhost)
        for section, (expected,) in TOPOLOGY.items():
            (actual,) = exported[section]
            assert_has(actual, **expected)
        api.post("definitions", fresh_vhost, **exported)
        assert mq.get("audit", channel).body == b"kept"

    def test_broker_wide_import_builds_a_working_tenant_and_exports_it(self, mq):
        vhost, user = unique("vh"), unique("user")
        definitions = {k: [item | {"vhost": vhost}] for k, (item,) in TOPOLOGY.items()} | {
            "vhosts": [{"name": vhost}],
            "users": [
                dict(
                    name=user,
                    password_hash=salted_hash("secret"),
                    tags=["management"],
                    hashing_algorithm="rabbit_password_hashing_sha256",
                )
            ],
            "permissions": [dict(user=user, vhost=vhost, configure="", write=".*", read=".*")],
        }
        try:
            api.post("definitions", **definitions)
            channel = mq.connect(user, "secret", vhost).channel()
            channel.basic_publish("events", "a.b", "hello")
            assert mq.get("audit", channel).body == b"hello"
            exported = api.get("definitions")
            for section, (expected,) in definitions.items():
                assert any(expected.items() <= item.items() for item in exported[section]), section
            assert "guest" in names(exported["users"])
        finally:
            api.request("DELETE", "vhosts", vhost)
            api.request("DELETE", "users", user)

    def test_global_parameter_lifecycle(self):
        name, value = unique("parameter"), {"list": [1, "two"]}
        assert api.put("global-parameters", name, value=value).status_code == 201
        try:
            assert api.get("global-parameters", name) == {"name": name, "value": value}
            assert {"name": name, "value": value} in api.get("definitions")["global_parameters"]
        finally:
            assert api.status("DELETE", "global-parameters", name) == 204


class TestShovels:
    @pytest.fixture
    def shovel(self, vhost):
        """Starts a shovel within the test vhost and returns the path of its parameter."""
        path = ("parameters", "shovel", vhost, unique("shovel"))

        def start(uri=f"amqp:///{vhost}", **settings):
            value = {key.replace("_", "-"): setting for key, setting in settings.items()}
            assert api.put(*path, value={"src-uri": uri, "dest-uri": uri} | value).status_code == 201
            return path

        yield start
        api.request("DELETE", *path)

    @pytest.mark.parametrize("prefix", ["amqp:///", AMQP_URL], ids=["local", "network"])
    def test_moves_messages_in_order_until_it_is_deleted(self, mq, vhost, shovel, prefix):
        source, target = mq.queue(), mq.queue()
        mq.publish(source, *"abc", message_id="m")
        path = shovel(prefix + vhost, src_queue=source, dest_queue=target, ack_mode="on-confirm")
        mq.publish(source, "d", message_id="m")
        moved = mq.take(target, 4)
        assert bodies(moved) == list("abcd") and moved[0].props.message_id == "m"
        shown = api.get(*path)
        assert_has(shown, component="shovel", vhost=vhost, name=path[-1])
        assert_has(shown["value"], **{"src-queue": source, "dest-queue": target})
        assert shown in api.get("parameters", "shovel", vhost)
        api.delete(*path)
        eventually(lambda: mq.status(source).consumer_count, 0)

    def test_exchange_to_exchange_keeps_the_routing_key(self, mq, vhost, shovel):
        source, target = mq.exchange("topic"), mq.exchange()
        queue = mq.bound_queue(target, "a.b")
        shovel(src_exchange=source, src_exchange_key="a.*", dest_exchange=target)
        eventually(lambda: mq.routes(source, "a.b"))
        mq.assert_holds(queue, "a.b")

    def test_one_off_move_declares_its_target_and_removes_itself(self, mq, shovel):
        source, target = mq.queue(), mq.queue_name()
        mq.publish(source, *"abc")
        path = shovel(src_queue=source, dest_queue=target, src_delete_after="queue-length")
        eventually(lambda: api.status("GET", *path), 404)
        mq.assert_holds(target, *"abc")
        mq.assert_holds(source)

    def test_shovel_without_a_source_is_400(self, vhost):
        body = {"value": {"dest-uri": f"amqp:///{vhost}", "dest-queue": "q"}}
        assert api.status("PUT", "parameters", "shovel", vhost, unique("shovel"), json=body) == 400


class TestMonitoring:
    @staticmethod
    def settled(fetch, **expected):
        """Waits until fetch() returns an object with these fields, and returns the object."""

        def probe():
            probe.latest = fetch()
            return {key: probe.latest.get(key) for key in expected}

        eventually(probe, expected, STATS_DELAY)
        return probe.latest

    @staticmethod
    def billing(traffic):
        def find():
            connections = api.get("vhosts", traffic.vhost, "connections")
            return [c for c in connections if c.get("user_provided_name") == "billing"]

        return eventually(find, timeout=STATS_DELAY)[0]

    def test_queue_depths(self, traffic):
        depths = dict(messages=4, messages_ready=2, messages_unacknowledged=2, consumers=1)
        queue = self.settled(lambda: api.get("queues", traffic.vhost, traffic.queue), **depths)
        assert_has(queue, state="running", exclusive=False, message_bytes=16, message_bytes_ready=8)
        self.settled(lambda: api.get("queues", traffic.vhost)[0], **depths)

    def test_queue_totals_without_statistics(self, traffic):
        query = {"disable_stats": "true", "enable_queue_totals": "true"}
        self.settled(lambda: api.get("queues", traffic.vhost, **query)[0], messages=4, messages_ready=2)

    def test_queue_counters_and_rates(self, traffic):
        stats = self.settled(
            lambda: api.get("queues", traffic.vhost, traffic.queue).get("message_stats", {}),
            publish=5,
            deliver=3,
            deliver_get=3,
            ack=1,
            redeliver=0,
        )
        for counter in ("publish", "deliver_get", "ack"):
            assert stats[f"{counter}_details"]["rate"] >= 0

    def test_exchange_counters(self, traffic):
        self.settled(
            lambda: api.get("exchanges", traffic.vhost, traffic.exchange).get("message_stats", {}),
            publish_in=5,
            publish_out=5,
        )

    def test_vhost_and_overview_totals(self, traffic):
        self.settled(lambda: api.get("vhosts", traffic.vhost), messages=4, messages_unacknowledged=2)
        floors = {
            "object_totals": dict(connections=2, channels=2, consumers=1, queues=1, exchanges=8),
            "queue_totals": dict(messages=4, messages_ready=2, messages_unacknowledged=2),
            "message_stats": dict(publish=5, deliver_get=3, ack=1),
        }

        def too_low():
            overview = api.get("overview")
            return [
                (group, key)
                for group, fields in floors.items()
                for key, floor in fields.items()
                if overview[group].get(key, 0) < floor
            ]

        eventually(too_low, [], STATS_DELAY)

    def test_node_resources(self):
        node = self.settled(lambda: api.get("nodes")[0], running=True, mem_alarm=False, disk_free_alarm=False)
        assert_has(node, name=api.get("overview")["node"], partitions=[])
        for gauge in ("mem_used", "mem_limit", "disk_free", "disk_free_limit", "fd_total", "uptime"):
            assert node[gauge] > 0

    def test_connection(self, traffic):
        name = self.billing(traffic)["name"]
        connection = self.settled(lambda: api.get("connections", name), state="running", channels=1)
        assert_has(
            connection,
            user="guest",
            vhost=traffic.vhost,
            protocol="AMQP 0-9-1",
            ssl=False,
            peer_host="127.0.0.1",
            port=AMQP_PORT,
            timeout=600,
            auth_mechanism="PLAIN",
        )
        assert connection["client_properties"]["connection_name"] == "billing"
        assert name == f"127.0.0.1:{connection['peer_port']} -> 127.0.0.1:{AMQP_PORT}"
        assert name in names(api.get("connections"))

    def test_channel(self, traffic):
        name = self.billing(traffic)["name"]
        channel = self.settled(
            lambda: next(iter(api.get("connections", name, "channels")), {}),
            messages_unacknowledged=2,
            consumer_count=1,
            prefetch_count=2,
        )
        assert_has(channel, name=f"{name} (1)", number=1, confirm=False, transactional=False)
        assert channel["name"] in names(api.get("channels"))

    def test_consumer(self, traffic):
        name = self.billing(traffic)["name"]
        (consumer,) = eventually(lambda: api.get("consumers", traffic.vhost), timeout=STATS_DELAY)
        assert_has(
            consumer,
            consumer_tag="biller",
            prefetch_count=2,
            ack_required=True,
            exclusive=False,
            active=True,
            queue={"name": traffic.queue, "vhost": traffic.vhost},
        )
        self.settled(
            lambda: api.get("consumers", traffic.vhost)[0]["channel_details"] or {},
            connection_name=name,
            number=1,
            user="guest",
        )
        details = api.get("queues", traffic.vhost, traffic.queue)["consumer_details"]
        assert [detail["consumer_tag"] for detail in details] == ["biller"]

    def test_closing_a_connection_gives_the_client_the_reason(self, mq, vhost, new_user):
        user = new_user()
        api.grant(vhost, user)
        connection = mq.connect(user, "secret")
        (listed,) = eventually(lambda: api.get("connections", "username", user))
        path, reason = ("connections", listed["name"]), {"X-Reason": "maintenance"}
        eventually(lambda: api.status("DELETE", *path, headers=reason), 204, STATS_DELAY)
        assert await_close_code(connection) == (320, "CONNECTION_FORCED - maintenance")
        sync(mq.ch)
