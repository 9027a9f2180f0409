"""Shovels, and routes from and to another broker."""

import signal
import socket

import pytest

from amqp_support import Api, bodies
from certificates import Authority
from regions import Region, dashed, first_arrivals, wait_for
from server import HOST

LOCAL = "amqp://"


@pytest.fixture
def here(new_server):
    return Region(new_server())


@pytest.fixture
def there(new_server):
    return Region(new_server())


def shovel(region, name="s", src_uri=LOCAL, dest_uri=LOCAL, **settings):
    region.define("shovel", name, dashed({"src_uri": src_uri, "dest_uri": dest_uri} | settings))


def await_removal(region, name="s"):
    wait_for(lambda: region.api.status("GET", "parameters", "shovel", "/", name), 404)


@pytest.mark.parametrize("direction", ["pull", "push"])
def test_kills_of_either_side_lose_nothing_and_keep_the_order(here, there, direction):
    source, target = (there, here) if direction == "pull" else (here, there)
    source.mq.queue(name="from")
    target.mq.queue(name="to")
    uris = {"src_uri" if direction == "pull" else "dest_uri": there.uri}
    shovel(here, src_queue="from", dest_queue="to", src_prefetch_count=20, **uris)
    for turn, victim in enumerate([there, here, there, here]):
        before = target.depth("to")
        source.fill("from", range(turn * 1000, (turn + 1) * 1000))
        wait_for(lambda: target.depth("to") > before)
        victim.restart()
    wait_for(lambda: source.held("from"), 0)
    assert first_arrivals(target.drain("to")) == list(range(4000))


def test_messages_cross_unchanged_whatever_their_size(here, there):
    payloads = [b"", b"small", bytes(range(256)) * 5000]
    properties = {"headers": {"a": [1, {"b": "c"}]}, "priority": 3, "correlation_id": "c", "user_id": "guest"}
    uri = there.uri + "/%2F?frame_max=4096"
    shovel(here, "out", src_queue="start", dest_uri=uri, dest_queue="far")
    shovel(here, "back", src_uri=uri, src_queue="far", dest_queue="end")
    here.await_state("shovels", "out", "running")
    here.mq.publish("start", *payloads, **properties)
    for payload, message in zip(payloads, here.mq.take("end", 3)):
        assert message.body == payload
        assert {name: getattr(message.props, name) for name in properties} == properties


@pytest.mark.parametrize("far", [False, True], ids=["local", "network"])
def test_a_shovel_moves_a_count_or_the_backlog_and_removes_itself(here, far):
    ends = {"src_uri": here.uri if far else LOCAL, "src_queue": here.mq.queue(), "dest_queue": "to"}
    here.fill(ends["src_queue"], range(10))
    for limit, moved in (0, 0), (3, 3), ("queue-length", 10), ("queue-length", 10):
        shovel(here, src_delete_after=limit, **ends)
        await_removal(here)
        wait_for(lambda: here.depth(ends["src_queue"]), 10 - moved)
        assert here.depth("to") == moved
    assert [int(body) for body in bodies(here.drain("to"))] == list(range(10))


@pytest.mark.parametrize("far", [False, True], ids=["local", "network"])
def test_a_shovel_between_vhosts_keeps_the_address_and_adds_what_it_is_told(here, far):
    other, uri = here.vhost("other"), here.uri if far else LOCAL
    target = other.bound_queue("amq.topic", "a.#")
    shovel(
        here,
        src_uri=uri,
        src_exchange="amq.topic",
        src_exchange_key="*.b",
        dest_uri=uri + "/other",
        dest_add_forward_headers=True,
        add_timestamp_header=True,
        dest_publish_properties={"app_id": "moved", "delivery_mode": 2},
    )
    status = here.await_state("shovels", "s", "running")
    for key in "z.b", "a.c", "a.b":
        here.mq.publish(key, key, exchange="amq.topic", app_id="shop", headers={"mine": 1})
    message = other.get(target)
    assert (message.method.exchange, message.method.routing_key) == ("amq.topic", "a.b")
    assert (message.props.app_id, message.props.delivery_mode, message.headers["mine"]) == ("moved", 2, 1)
    (stop,) = message.headers["x-shovelled"]
    assert (stop["shovel-name"], stop["src-exchange-key"]) == ("s", "*.b")
    assert message.headers["x-shovelled-timestamp"] > 1_600_000_000
    assert stop["dest-uri"] == status["dest_uri"] == uri.replace("guest:guest@", "") + "/other"
    here.api.delete("parameters", "shovel", "/", "s")
    wait_for(lambda: here.api.get("queues", "/"), [])


@pytest.mark.parametrize("far", [False, True], ids=["local", "network"])
def test_queues_are_declared_with_their_arguments_unless_they_are_predeclared(here, far):
    uri = here.uri if far else LOCAL
    arguments = {"x-queue-type": "quorum", "x-max-length": 5}
    ends = {"src_uri": uri, "src_queue": "from", "dest_uri": uri, "dest_queue": "to"}
    shovel(here, src_predeclared=True, dest_queue_args=arguments, **ends)
    assert "no queue 'from'" in here.await_state("shovels", "s", "terminated")["reason"]
    here.mq.queue(name="from", max_length=7)
    here.mq.publish("from", "a")
    here.await_state("shovels", "s", "running")
    assert bodies(here.mq.take("to", 1)) == ["a"]
    assert here.api.get("queues", "/", "to")["arguments"] == arguments


@pytest.mark.parametrize("far", [False, True], ids=["local", "network"])
def test_consumer_arguments_choose_where_a_stream_is_read_from(here, far):
    stream = here.mq.queue("stream")
    here.mq.publish(stream, *"abc")
    uri = here.uri if far else LOCAL
    shovel(here, src_uri=uri, src_queue=stream, src_consumer_args={"x-stream-offset": 1}, dest_queue="to")
    here.await_state("shovels", "s", "running")
    assert bodies(here.mq.take("to", 2)) == ["b", "c"]


def test_deleted_queues_at_the_far_end_are_declared_again(here, there):
    shovel(here, src_uri=there.uri, src_queue="from", dest_uri=there.uri, dest_queue="to")
    wait_for(lambda: there.mq.queue_exists("from") and there.mq.queue_exists("to"))
    for doomed in "to", "from":
        there.mq.ch.queue_delete(doomed)
        wait_for(lambda: there.mq.queue_exists("from"))
        there.mq.publish("from", doomed)
        wait_for(lambda: there.mq.queue_exists("to"))
        assert bodies(there.mq.take("to", 1)) == [doomed]
        wait_for(lambda: there.held("from"), 0)


def test_a_full_queue_at_the_far_end_holds_messages_back(here, there):
    there.mq.queue(name="to", max_length=2, overflow="reject-publish")
    here.mq.publish(here.mq.queue(name="from"), *"abcde")
    shovel(here, src_queue="from", dest_uri=there.uri, dest_queue="to")
    here.await_error("shovels", "s", "turns messages down")
    assert sorted(bodies(there.mq.take("to", 5))) == list("abcde")
    wait_for(lambda: here.held("from"), 0)


def test_a_far_end_that_blocks_publishers_is_waited_for(here, there):
    there.api.put("vhost-limits", "/", "max-disk-bytes", value=100_000)
    there.mq.queue(name="to")
    shovel(here, src_queue=here.mq.queue(name="from"), dest_uri=there.uri, dest_queue="to")
    count = 0
    while "blocks publishers" not in (here.listed("shovels", "s").get("reason") or ""):
        here.fill("from", [count], size=20_000)
        count += 1
        assert count < 3000
    there.api.delete("vhost-limits", "/", "max-disk-bytes")
    wait_for(lambda: here.held("from"), 0)
    assert [int(message.body) for message in there.drain("to")] == list(range(count))


def test_what_the_far_end_cannot_take_fails_alone(here, new_server):
    there = Region(new_server(), "--max-message-size", "1KiB")
    target = there.mq.bound_queue("amq.direct", "key")
    source, dead = here.mq.queue_with_dlq()
    here.mq.ch.queue_bind(source, "amq.fanout")
    for key, body in ("key", 1), ("key", "x" * 2000), ("nowhere", "lost"), ("key", 2):
        here.mq.publish(key, str(body), exchange="amq.fanout")
    sink = {"amqp": {"uri": there.uri, "exchange": "amq.direct"}}
    here.define("route", "r", {"from": {"queue": source}, "to": sink})
    assert bodies(here.mq.take(dead, 2)) == ["x" * 2000, "lost"]
    wait_for(lambda: here.held(source), 0)
    assert first_arrivals(there.drain(target)) == [1, 2]


def test_what_this_broker_cannot_take_stays_at_the_far_end(there, new_server):
    here = Region(new_server(), "--max-message-size", "1KiB")
    there.mq.publish(there.mq.queue(name="from"), "a", "x" * 200_000, "b")
    here.define("route", "r", {"from": {"amqp": {"uri": there.uri, "queue": "from"}}, "to": {"queue": "to"}})
    assert bodies(here.mq.take("to", 2)) == ["a", "b"]
    wait_for(lambda: there.held("from"), 1)
    assert "--max-message-size" in here.server.output
    here.api.delete("parameters", "route", "/", "r")
    assert bodies(there.mq.take("from", 1)) == ["x" * 200_000]


def test_a_silent_far_end_is_noticed_and_the_next_uri_tried(here, there):
    spare = here.vhost("spare")
    uris = [there.uri + "?heartbeat=1&connection_timeout=500", here.uri + "/spare"]
    shovel(here, src_uri=uris, src_queue="from", dest_queue="to")
    here.await_state("shovels", "s", "running")
    there.server.process.send_signal(signal.SIGSTOP)
    try:
        wait_for(lambda: spare.queue_exists("from"))
    finally:
        there.server.process.send_signal(signal.SIGCONT)
    assert "missed its heartbeats" in here.server.output


def test_a_link_that_is_down_says_why_and_never_shows_the_password(here):
    with socket.socket() as unused:
        unused.bind((HOST, 0))
        for port, words in [
            (unused.getsockname()[1], "Connection refused"),
            (here.server.port, "ACCESS_REFUSED"),
            (here.api.port, "it speaks HTTP"),
        ]:
            shovel(here, src_uri=f"amqp://guest:hush@{HOST}:{port}", src_queue="q", dest_queue="to")
            here.await_error("shovels", "s", words)
            assert "hush" not in here.listed("shovels", "s")["reason"] + here.server.output


def test_tls_checks_the_server_and_can_log_in_by_certificate(here, listeners, tmp_path):
    authority, stranger = listeners.authority, Authority(tmp_path, "stranger")
    there = Region(listeners.start("--tls-client-ca", authority.file).server)
    there.api.put("users", "east", password="unused", tags="")
    there.api.grant("/", "east")
    certificate, key = authority.issue("east")
    trusting = f"cacertfile={authority.file}"

    def link(options, host="localhost", name="amqps"):
        uri = f"amqps://{host}:{listeners.port(name)}?{options}"
        shovel(here, src_queue="from", dest_uri=uri, dest_queue="to")

    for options, words in [
        ("", "certificate is refused"),
        (f"cacertfile={stranger.file}", "certificate is refused"),
        (f"{trusting}&server_name_indication=elsewhere.test", "hostname mismatch"),
        (f"cacertfile={tmp_path}/missing.pem", "missing.pem"),
        (f"{trusting}&auth_mechanism=external", "client certificate"),
    ]:
        link(options)
        here.await_error("shovels", "s", words)
    link(trusting, name="amqp")
    here.await_error("shovels", "s", "TLS handshake")

    there.mq.queue(name="to")
    by_certificate = f"{trusting}&certfile={certificate}&keyfile={key}&auth_mechanism=external"
    for options, host in (trusting, HOST), ("verify=verify_none", HOST), (by_certificate, "localhost"):
        link(options, host)
        here.mq.publish("from", options * 2000)
        assert bodies(there.mq.take("to", 1)) == [options * 2000]
        wait_for(lambda: here.held("from"), 0)
    assert ("east", True) in [(row["user"], row["ssl"]) for row in there.api.get("connections")]


def test_wrong_shovels_are_refused_with_the_cause(here):
    good = {"src-uri": LOCAL, "src-queue": "a", "dest-uri": LOCAL}
    for change, words in [
        ({"src-uri": "http://localhost"}, "src-uri: it must begin with amqp://"),
        ({"src-uri": "amqp://u:hush/x@localhost"}, "%2F"),
        ({"src-uri": "amqp://u:1?hush@localhost"}, "%3F"),
        ({"src-uri": "amqp://u:hush%@localhost"}, "%25"),
        ({"src-uri": "amqp://localhost:70000"}, "HOST:PORT"),
        ({"src-uri": "amqp://[::1"}, "HOST:PORT"),
        ({"dest-uri": "amqp://localhost?cacertfile=a"}, "amqps://"),
        ({"dest-uri": "amqps://localhost?cacert=a"}, "unknown option 'cacert'"),
        ({"dest-uri": [LOCAL, "amqp://localhost"]}, "each URI must name a host"),
        ({"dest-uri": []}, "dest-uri"),
        ({"src-exchange": "b"}, "not both"),
        ({"src-queue": "q" * 256}, "255 bytes"),
        ({"src-protocol": "amqp10"}, "amqp091"),
        ({"ack-mode": "never"}, "on-confirm"),
        ({"src-delete-after": "soon"}, "queue-length"),
        ({"dest-publish-properties": {"expiration": "soon"}}, "expiration"),
        ({"dest-queu": "b"}, "dest-queu"),
    ]:
        reason = here.refusal("shovel", good | change)
        assert words in reason and "hush" not in reason
    assert here.api.get("shovels") == []


def test_a_shovel_takes_the_permissions_that_it_uses(here):
    here.vhost("other")
    here.api.put("users", "maker", password="secret", tags="policymaker")
    here.api.grant("/", "maker", configure="^mine", write="^mine|^amq.default", read="^mine")
    maker = Api("maker", "secret", here.api.port)
    good = {"src-uri": LOCAL, "src-queue": "mine.a", "dest-uri": LOCAL, "dest-queue": "mine.b"}

    def put(change):
        return maker.request("PUT", "parameters", "shovel", "/", "s", json={"value": good | change})

    for change, words in [
        ({"src-queue": "theirs"}, "theirs"),
        ({"dest-uri": here.uri}, "administrator"),
        ({"src-uri": "amqp:///other"}, "administrator"),
        ({"dest-queue": None}, "administrator"),
        ({"dest-queue-args": {"x-dead-letter-exchange": "theirs"}}, "administrator"),
        ({"dest-publish-properties": {"user_id": "guest"}}, "administrator"),
    ]:
        answer = put(change)
        assert answer.status_code in (401, 403) and words in answer.text
    assert put({}).status_code == 201
    shovel(here, "far", src_uri=here.uri, src_queue="q", dest_queue="to")
    shovel(here, "near", src_uri="amqp://guest:guest@", src_queue="q", dest_queue="to")
    for path in ["parameters"], ["parameters", "shovel", "/", "far"], ["shovels"]:
        assert "guest:guest" not in maker.request("GET", *path).text
