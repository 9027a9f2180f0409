"""Users, logins and vhosts through restarts, the first administrator, and limits."""

import base64
import contextlib
import hashlib
import hmac
import subprocess

import pika
import pytest
from pika import spec

from amqp_support import Api, Broker, Wire, eventually, refused
from server import BINARY, clean_environment

ADMIN = {"HEADRACE_ADMIN_USER": "ada", "HEADRACE_ADMIN_PASSWORD": "first secret"}


def api_of(server, *login):
    return Api(*login, port=15672 + server.offset)


def logs_in(server, *login, **options):
    status = api_of(server, *login).status("GET", "whoami", **options)
    assert status in (200, 401)
    return status == 200


def connect_as(server, user, password, vhost="/"):
    return server.connect(credentials=pika.PlainCredentials(user, password), virtual_host=vhost)


def rabbit_hash(password, algorithm):
    return base64.b64encode(b"salt" + hashlib.new(algorithm, b"salt" + password.encode()).digest()).decode()


@pytest.fixture
def api(server):
    return api_of(server.start())


def test_all_of_it_outlives_a_restart(server, restart):
    api = api_of(server)
    for name in ("kept", "gone"):
        api.put("vhosts", name, description="old")
        api.put("users", name, password="old", tags="")
    for vhost in ("kept", "gone"):
        server.connect(virtual_host=vhost).channel().queue_declare("q", durable=True)
        for user in ("kept", "gone"):
            api.grant(vhost, user)
            api.put("topic-permissions", vhost, user, exchange="amq.topic", write="^{username}$", read="")
    api.put("vhosts", "kept", description="new", tags="a, b", default_queue_type="quorum")
    api.put("vhost-limits", "kept", "max-queues", value=7)
    api.put("users", "kept", password="new", tags="monitoring")
    api.grant("kept", "kept", configure="")
    api.delete("vhosts", "gone")
    api.delete("users", "gone")
    api.put("vhosts", "gone")

    def state():
        settings = [(v["name"], v["metadata"]) for v in api.get("vhosts")]
        rules = sorted(map(str, api.get("permissions") + api.get("topic-permissions")))
        return settings, rules, api.get("users"), api.get("vhost-limits")

    before = state()
    restart()
    assert state() == before
    with refused(404):
        server.connect(virtual_host="gone").channel().queue_declare("q", passive=True)
    channel = connect_as(server, "kept", "new", "kept").channel()
    channel.confirm_delivery()
    channel.basic_publish("amq.topic", "kept", "m")
    with refused(403):
        channel.basic_publish("amq.topic", "other", "m")


@pytest.mark.parametrize("user, password", [("guest", "guest"), ("ada", "pässword")])
def test_a_password_is_kept_as_both_scram_verifiers(api, user, password):
    api.put("users", "ada", password="pässword", tags="")
    kept = base64.b64decode(api.get("users", user)["password_hash"])
    expected = kept[:20]
    for digest in ("sha256", "sha1"):
        salted = hashlib.pbkdf2_hmac(digest, password.encode(), kept[4:20], int.from_bytes(kept[:4], "big"))
        expected += hashlib.new(digest, hmac.digest(salted, b"Client Key", digest)).digest()
        expected += hmac.digest(salted, b"Server Key", digest)
    assert kept == expected


@pytest.mark.parametrize("algorithm", ["sha256", "sha512", "md5"])
def test_an_imported_hash_logs_in(server, api, algorithm):
    name = f"rabbit_password_hashing_{algorithm}"
    api.put(
        "users",
        "ada",
        password_hash=rabbit_hash("right", algorithm),
        hashing_algorithm=name,
        tags="management",
    )
    assert logs_in(server, "ada", "right")
    assert not logs_in(server, "ada", "wrong")


def test_a_user_that_was_read_can_be_put_back(server, api):
    api.put("users", "ada", password="secret", tags="management")
    api.put("users", "copy", **api.get("users", "ada"))
    assert logs_in(server, "copy", "secret")


def test_a_remembered_login_ends_with_its_password(server, api):
    api.put("users", "ada", password="old", tags="management")
    assert logs_in(server, "ada", "old")
    api.put("users", "ada", tags="monitoring")
    assert logs_in(server, "ada", "old")
    api.put("users", "ada", password_hash="", tags="monitoring")
    assert not logs_in(server, "ada", "old")
    assert not logs_in(server, "ada", "")


@pytest.mark.parametrize(
    "body, words",
    [
        ({"password": 12345678}, "password must be a string"),
        ({"password": "a" * 4097}, "at most 4096"),
        ({"password": "a", "password_hash": "AAAA"}, "not both"),
        ({"password_hash": "AAAA"}, "has 3 bytes"),
        ({"password_hash": "!"}, "base64"),
        ({"password_hash": "AAAA", "hashing_algorithm": "rot13"}, "hashing_algorithm"),
        ({"tags": [1]}, "tags"),
    ],
)
def test_a_bad_user_is_refused_with_the_cause(api, body, words):
    answer = api.request("PUT", "users", "ada", json={"tags": ""} | body)
    assert answer.status_code == 400 and words in answer.text and "12345678" not in answer.text
    assert api.status("GET", "users", "ada") == 404


def test_a_refusal_is_logged_and_tells_nothing(server, api):
    api.put("users", "ada", password="right-secret", tags="management")
    reasons = [api_of(server, user, "wrong-secret").request("GET", "whoami").text for user in ("ada", "bob")]
    assert reasons[0].replace("ada", "bob") == reasons[1]
    with pytest.raises(pika.exceptions.ProbableAuthenticationError):
        connect_as(server, "ada", "wrong-secret")
    assert server.output.count("login refused for user 'ada'") == 2
    assert "-secret" not in server.output and not server.files_holding(b"-secret")


def test_bad_logins_do_not_lock_out_good_ones(server, api):
    for user in ("ada", "bob"):
        api.put("users", user, password="right", tags="management")
    assert logs_in(server, "ada", "right")
    with contextlib.ExitStack() as wires:
        for guess in range(60):
            wire = wires.enter_context(contextlib.closing(Wire(server.port)))
            wire.greet()
            wire.send(
                spec.Connection.StartOk({}, "PLAIN", f"\0{'ada' if guess % 2 else guess}\0{guess}"), channel=0
            )
        assert logs_in(server, "bob", "right") and logs_in(server, "ada", "right")
        server.stop()  # with logins in every stage


def test_an_administrator_may_delete_itself(server, api):
    api.delete("users", "guest")
    server.stop()
    assert not logs_in(server.start())


class TestTheFirstAdministrator:
    def test_it_replaces_guest_and_follows_its_variable(self, server, tmp_path):
        server.start(env=ADMIN)
        connect_as(server, "ada", "first secret").channel().queue_declare("q", durable=True)
        assert [user["name"] for user in api_of(server, "ada", "first secret").get("users")] == ["ada"]
        server.stop()
        (tmp_path / "secret").write_bytes(b"\xef\xbb\xbfsecond secret\r\n")
        server.start("--admin-user", "ada", env={"HEADRACE_ADMIN_PASSWORD_FILE": str(tmp_path / "secret")})
        assert logs_in(server, "ada", "second secret") and not logs_in(server, "ada", "first secret")

    @pytest.mark.parametrize("missing", ADMIN)
    def test_half_of_it_is_refused(self, server, missing):
        assert missing in server.refusal(env={name: ADMIN[name] for name in ADMIN if name != missing})

    def test_check_does_not_print_the_password(self):
        printed = subprocess.check_output(
            [BINARY, "serve", "--check"], env=clean_environment() | ADMIN, text=True
        )
        assert "admin-user = ada" in printed and "first secret" not in printed

    def test_guest_is_held_to_loopback_unless_it_is_let_out(self, server):
        afar = {"headers": {"Host": "broker.example"}}
        server.start("--listen", "0.0.0.0")
        assert logs_in(server) and not logs_in(server, **afar)
        assert "set HEADRACE_ADMIN_USER" in server.output
        server.stop()
        server.start("--allow-remote-guest")
        assert logs_in(server, **afar)
        assert "lets anyone" in server.output

    def test_a_lost_password_is_reset_offline(self, server, tmp_path):
        def reset(user, data=server.data):
            command = [BINARY, "reset-password", user, "--data-dir", data]
            return subprocess.run(command, input="new\n", text=True, capture_output=True, check=False)

        server.start(env=ADMIN)
        client = connect_as(server, "ada", "first secret").channel()
        client.queue_declare("q", durable=True)
        client.confirm_delivery()
        client.basic_publish("", "q", "kept", pika.BasicProperties(delivery_mode=2))
        assert "in use" in reset("ada").stderr
        server.stop()
        assert "there is no user 'bob'" in reset("bob").stderr
        assert reset("ada", tmp_path / "typo").returncode == 1 and not (tmp_path / "typo").exists()
        assert reset("ada").returncode == 0
        assert connect_as(server.start(), "ada", "new").channel().basic_get("q")[2] == b"kept"


class TestLimits:
    def test_connections(self, server, api):
        api.put("vhost-limits", "/", "max-connections", value=1)
        first = server.connect()
        with pytest.raises(pika.exceptions.ProbableAccessDeniedError, match="connection limit"):
            server.connect()
        first.close()
        server.connect()

    def test_queues_count_the_dead_letter_queue(self, server, api):
        api.put("vhost-limits", "/", "max-queues", value=1)
        with refused(406):
            server.connect().channel().queue_declare("q", arguments={"x-dead-letter-queue": "dead"})
        server.connect().channel().queue_declare("q")

    def test_a_default_queue_type_leaves_other_queues_alone(self, server, api):
        channel = server.connect().channel()
        channel.queue_declare("old", durable=True)
        api.put("vhosts", "/", default_queue_type="quorum")
        channel.queue_declare("old", durable=True)
        channel.queue_declare("", exclusive=True)
        for arguments in ({}, {}, {"x-queue-type": "quorum"}):
            channel.queue_declare("new", durable=True, arguments=arguments)

    @pytest.mark.parametrize("way_out", ["purge", "raise", "delete"])
    @pytest.mark.parametrize("headers", [{}, {"x-delay": 3_600_000}], ids=["ready", "delayed"])
    def test_a_quota_blocks_only_its_own_publishers(self, server, connect, way_out, headers):
        api = api_of(server.start("--cache-size", "256KiB"))
        api.put("vhosts", "small")
        api.put("vhost-limits", "small", "max-disk-bytes", value=1_000_000)
        small, events = Broker("small", server.port), []
        queue, publisher = small.queue(), small.connect()
        publisher.add_on_connection_blocked_callback(lambda _, frame: events.append(frame.method.reason))
        publisher.add_on_connection_unblocked_callback(lambda *_: events.append("unblocked"))
        channel = publisher.channel()
        properties = pika.BasicProperties(delivery_mode=2, headers=headers | {"weight": "x" * 50_000})

        def publish():
            channel.basic_publish("", queue, b"", properties)
            publisher.process_data_events(0)
            return events

        eventually(publish, ["the vhost is over its disk quota"])
        assert 1_000_000 < api.get("vhosts", "small")["disk_bytes"] < 2_000_000
        other = connect()
        other.publish(other.queue(), "goes on")
        if way_out == "delete":
            api.delete("vhosts", "small")
            with pytest.raises(pika.exceptions.ConnectionClosedByBroker, match="320"):
                eventually(lambda: publisher.process_data_events(0))
            return
        small.ch.queue_purge(queue) if way_out == "purge" else api.delete(
            "vhost-limits", "small", "max-disk-bytes"
        )
        eventually(lambda: publisher.process_data_events(0) or "unblocked" in events)

    def test_a_vhost_is_still_over_its_quota_after_a_restart(self, server, restart):
        api = api_of(server)
        api.put("vhosts", "full")
        full = Broker("full", server.port)
        full.publish(full.queue(), *["x" * 10_000] * 20, delivery_mode=2)
        api.put("vhost-limits", "full", "max-disk-bytes", value=100_000)
        restart()
        assert {vhost["name"]: vhost["over_quota"] for vhost in api.get("vhosts")} == {
            "/": False,
            "full": True,
        }
