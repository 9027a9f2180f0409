"""Links to and from a real RabbitMQ. `make test` leaves them out, since they need one:

    PEER_PLUGINS=rabbitmq_federation_management bench/accept rabbitmq tests/system/with_rabbitmq.py
"""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from amqp_support import AMQP_PORT, AMQP_URL, Api, Broker, bodies, unique
from regions import Region, dashed, first_arrivals, wait_for

KEY = "federation-upstream"


class Rabbit(Region):
    """A vhost of the RabbitMQ that is running."""

    def __init__(self):
        self.api, self.name = Api(), unique("vhost")
        self.api.put("vhosts", self.name)
        self.api.grant(self.name, "guest")
        self.uri = AMQP_URL + self.name
        self.mq = Broker(self.name, AMQP_PORT)

    def define(self, component, name, value):
        super().define(component, name, value, self.name)

    def mirrored(self):
        bindings = self.api.get("exchanges", self.name, "events", "bindings", "source")
        return sorted(row["routing_key"] for row in bindings if row["destination"].startswith("federation: "))


@pytest.fixture
def rabbit():
    rabbit = Rabbit()
    yield rabbit
    rabbit.mq.hang_up()
    rabbit.api.delete("vhosts", rabbit.name)


@pytest.fixture
def here(rabbit, server):
    return Region(server)


def shovel(region, src_uri="amqp://", dest_uri="amqp://", **settings):
    region.define("shovel", "s", dashed({"src_uri": src_uri, "dest_uri": dest_uri} | settings))


def federate(region, vhost, uri, **settings):
    region.mq.ch.exchange_declare("events", "topic", durable=True)
    region.define(KEY, "other", dashed({"uri": uri} | settings))
    region.api.put("policies", vhost, "federate", pattern="^events$", definition={KEY: "other"})
    wait_for(lambda: [link["status"] for link in region.api.get("federation-links", vhost)], ["running"])


@pytest.mark.parametrize("kind", ["classic", "quorum"])
def test_a_live_queue_is_moved_over_through_kills(here, rabbit, kind):
    rabbit.fill(rabbit.mq.queue(kind, name="orders", max_length=1_000_000), range(5000))
    here.mq.queue(kind, name="orders")
    enough = threading.Event()

    def keep_publishing(count=5000):
        while not enough.is_set():
            rabbit.mq.publish("orders", str(count), delivery_mode=2)
            count += 1
        return count

    with ThreadPoolExecutor() as pool:
        published = pool.submit(keep_publishing)
        try:
            shovel(here, src_uri=rabbit.uri, src_queue="orders", dest_queue="orders")
            for moved in 1, 2500, 5100:
                wait_for(lambda: here.depth("orders") >= moved)
                here.restart()
        finally:
            enough.set()
    arrived = []
    wait_for(lambda: arrived.extend(here.drain("orders")) or len(first_arrivals(arrived)), published.result())
    assert first_arrivals(arrived) == list(range(published.result()))


def test_a_backlog_is_moved_once(here, rabbit):
    rabbit.fill(rabbit.mq.queue("quorum", name="orders"), range(3000))
    rabbit.mq.await_depth("orders", 3000)
    shovel(here, src_uri=rabbit.uri, src_queue="orders", dest_queue="to", src_delete_after="queue-length")
    wait_for(lambda: here.api.get("shovels"), [])
    assert [int(body) for body in bodies(here.drain("to"))] == list(range(3000))
    wait_for(lambda: rabbit.mq.status("orders").consumer_count, 0)
    assert rabbit.depth("orders") == 0


@pytest.mark.parametrize("runner", ["headrace", "rabbitmq"])
def test_messages_go_there_and_back_unchanged(here, rabbit, runner):
    near, far = (here, rabbit) if runner == "headrace" else (rabbit, here)
    payloads = [b"", b"small", bytes(range(256)) * 5000]
    properties = {"headers": {"a": [1, {"b": "c"}]}, "priority": 3, "correlation_id": "c", "user_id": "guest"}
    near.mq.queue(name="end")
    near.mq.publish(near.mq.queue(name="start"), *payloads, **properties)
    for name, source, target, queues in ("out", near, far, ("start", "far")), (
        "in",
        far,
        near,
        ("far", "end"),
    ):
        ends = {"src-uri": source.uri, "dest-uri": target.uri} | dict(
            zip(["src-queue", "dest-queue"], queues)
        )
        near.define("shovel", name, ends)
    for payload, message in zip(payloads, near.mq.take("end", 3)):
        assert message.body == payload
        assert {name: getattr(message.props, name) for name in properties} == properties


def test_what_rabbitmq_refuses_fails_alone_or_waits(here, rabbit):
    rabbit.mq.queue(name="to", max_length=1, overflow="reject-publish")
    rabbit.mq.ch.queue_bind("to", "amq.direct", "key")
    source, dead = here.mq.queue_with_dlq()
    here.mq.ch.queue_bind(source, "amq.fanout")
    for key, body in ("key", "1"), ("key", "x" * (17 << 20)), ("nowhere", "lost"), ("key", "2"):
        here.mq.publish(key, body, exchange="amq.fanout")
    sink = {"amqp": {"uri": rabbit.uri, "exchange": "amq.direct"}}
    here.define("route", "r", {"from": {"queue": source}, "to": sink})
    here.await_error("routes", "r", "turns messages down")
    wait_for(lambda: rabbit.mq.get("to", auto_ack=True).body, b"2")
    assert [len(message.body) for message in here.mq.take(dead, 2)] == [17 << 20, 4]


def test_an_exchange_is_tapped_and_a_closed_connection_made_again(here, rabbit):
    shovel(here, src_uri=rabbit.uri, src_exchange="amq.topic", src_exchange_key="a.*", dest_queue="to")
    here.await_state("shovels", "s", "running")
    (name,) = wait_for(
        lambda: [
            row["name"]
            for row in rabbit.api.get("vhosts", rabbit.name, "connections")
            if row.get("user_provided_name") == "shovel s"
        ]
    )
    rabbit.api.delete("connections", name)
    wait_for(lambda: "CONNECTION_FORCED" in here.server.output)
    here.await_state("shovels", "s", "running")
    rabbit.mq.publish("a.b", "tapped", exchange="amq.topic")
    here.mq.assert_holds("to", "tapped")


def test_rabbitmq_as_an_upstream_keeps_messages_and_is_left_clean(here, rabbit):
    federate(here, "/", rabbit.uri, queue_type="quorum")
    queue, gone = here.mq.bound_queue("events", "n"), here.mq.bound_queue("events", "stale")
    wait_for(rabbit.mirrored, ["n", "stale"])
    here.mq.ch.queue_delete(gone)
    wait_for(rabbit.mirrored, ["n"])
    here.server.kill()
    rabbit.fill("n", range(2000), "events")
    here.start()
    wait_for(lambda: here.depth(queue), 2000)
    assert first_arrivals(here.drain(queue)) == list(range(2000))
    here.api.delete("policies", "/", "federate")
    wait_for(
        lambda: [row for row in rabbit.api.get("exchanges", rabbit.name) if "federation" in row["name"]], []
    )


@pytest.mark.parametrize("hops", [1, 3])
def test_federation_both_ways_does_not_loop(here, rabbit, hops):
    if rabbit.api.status("GET", "federation-links") != 200:
        pytest.skip("RabbitMQ needs its federation plugin to be downstream")
    federate(here, "/", rabbit.uri, max_hops=hops)
    federate(rabbit, rabbit.name, here.uri + "/%2F", max_hops=hops)
    queues = {region: region.mq.bound_queue("events", "#") for region in (here, rabbit)}
    wait_for(rabbit.mirrored, ["#"])
    wait_for(lambda: len(here.api.get("exchanges", "/", "events", "bindings", "source")), 2)
    # An echo of one round would come before the next round's messages.
    for number in range(3):
        here.mq.publish("k", f"here {number}", exchange="events")
        rabbit.mq.publish("k", f"there {number}", exchange="events")
        for region, queue in queues.items():
            assert sorted(bodies(region.mq.take(queue, 2))) == [f"here {number}", f"there {number}"]


def test_the_links_in_an_export_of_rabbitmq_run_here(here, rabbit):
    settings = {"src_protocol": "amqp091", "dest_protocol": "amqp091", "ack_mode": "on-confirm"}
    empty = {
        "src_queue_args": {},
        "dest_queue_args": {},
        "src_consumer_args": {},
        "dest_publish_properties": {},
    }
    shovel(rabbit, rabbit.uri, rabbit.uri, src_queue="a", dest_queue="b", **settings, **empty)
    export = rabbit.api.get("definitions", rabbit.name)
    assert here.api.request("POST", "definitions", "/", json=export).ok
    here.await_state("shovels", "s", "running")
