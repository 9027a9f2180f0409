"""Exchange federation, between brokers and between the vhosts of one."""

import pytest

from amqp_support import bodies
from regions import Region, dashed, first_arrivals, wait_for

KEY = "federation-upstream"


@pytest.fixture
def east(new_server):
    return Region(new_server())


@pytest.fixture
def west(new_server):
    return Region(new_server())


def set_policy(region, definition, pattern="^events$", vhost="/"):
    region.api.put("policies", vhost, "federate", pattern=pattern, definition=definition)


def await_links(region, count):
    def running():
        links = region.api.get("federation-links")
        return [link["status"] for link in links] == ["running"] * count and (links or True)

    return wait_for(running)


def federate(region, *uris, kind="topic", pattern="^events$", **settings):
    """Has the exchange "events" take from each upstream, and returns the links once they run."""
    region.mq.ch.exchange_declare("events", kind, durable=True)
    for number, uri in enumerate(uris):
        region.define(KEY, f"up{number}", dashed({"uri": uri} | settings))
    set_policy(region, {KEY + "-set": "all"}, pattern)
    return await_links(region, len(uris)) if pattern == "^events$" else None


def mirrored(region, vhost="/", exchange="events"):
    """The keys that links have bound upstream."""
    bindings = region.api.get("exchanges", vhost, exchange, "bindings", "source")
    return sorted(row["routing_key"] for row in bindings if row["destination"].startswith("federation: "))


def leftovers(region, vhost="/"):
    rows = region.api.get("queues", vhost) + region.api.get("exchanges", vhost)
    return [row["name"] for row in rows if row["name"].startswith("federation: ")]


def publish(region, key, *payloads, **properties):
    region.mq.publish(key, *payloads, exchange="events", **properties)


def test_pruning_the_upstream_leaves_the_link_whole(east, west):
    federate(east, west.uri)
    queue = east.mq.bound_queue("events", "#")
    wait_for(lambda: mirrored(west), ["#"])
    document = {"exchanges": [{"name": "events", "type": "topic"}], "queues": [], "bindings": []}
    answer = west.api.request("POST", "definitions", json=document, params={"prune": "true"})
    assert answer.json()["changes"] == []
    publish(west, "order.paid", "a")
    assert bodies(east.mq.take(queue, 1)) == ["a"]


def test_only_what_is_bound_downstream_crosses(east, west):
    west.api.put("cluster-name", name="west")
    (link,) = federate(east, west.uri)
    assert (link["exchange"], link["upstream"], link["upstream_exchange"]) == ("events", "up0", "events")
    assert link["uri"] == west.uri.replace("guest:guest@", "")
    first, second = east.mq.bound_queue("events", "order.*"), east.mq.bound_queue("events", "order.*")
    east.mq.ch.queue_bind(first, "events", "refund.#")
    wait_for(lambda: mirrored(west), ["order.*", "refund.#"])
    assert not west.mq.routes("events", "login")

    publish(west, "order.paid", "a", user_id="guest", headers={"mine": 1})
    message = east.mq.get(second)
    assert (message.method.routing_key, message.props.user_id) == ("order.paid", None)
    stop = {
        "uri": link["uri"],
        "exchange": "events",
        "redelivered": False,
        "cluster-name": "west",
        "vhost": "/",
    }
    assert message.headers == {"mine": 1, "x-received-from": [stop]}

    east.mq.ch.queue_delete(first)
    wait_for(lambda: mirrored(west), ["order.*"])
    east.mq.ch.queue_delete(second)
    wait_for(lambda: mirrored(west), [])


def test_messages_wait_upstream_through_kills_of_either_side(east, west):
    federate(east, west.uri, prefetch_count=20)
    queue, gone = east.mq.bound_queue("events", "n"), east.mq.bound_queue("events", "stale")
    wait_for(lambda: mirrored(west), ["n", "stale"])
    east.server.kill()
    west.fill("n", range(1000), "events")
    west.server.kill()
    east.start()
    east.mq.ch.queue_delete(gone)
    wait_for(lambda: east.api.get("federation-links")[0]["status"], "error")
    west.start()
    for turn, victim in enumerate([east, west], 1):
        west.fill("n", range(turn * 1000, (turn + 1) * 1000), "events")
        victim.restart()
    (link,) = await_links(east, 1)
    wait_for(lambda: west.held(link["upstream_queue"]), 0)
    assert first_arrivals(east.drain(queue)) == list(range(3000))
    assert mirrored(west) == ["n"]


@pytest.mark.parametrize("hops", [1, 3])
def test_two_regions_federated_both_ways_do_not_loop(east, west, hops):
    for region, other in (east, west), (west, east):
        federate(region, other.uri, pattern="", max_hops=hops)
    queues = {region: region.mq.bound_queue("events", "#") for region in (east, west)}
    for region in east, west:
        await_links(region, 6)  # the standard exchanges too, and none of the links' own
        wait_for(lambda: mirrored(region), ["#"])
    # An echo of one round would come before the next round's messages.
    for number in range(3):
        publish(east, "k", f"east {number}")
        publish(west, "k", f"west {number}")
        for region, queue in queues.items():
            assert sorted(bodies(region.mq.take(queue, 2))) == [f"east {number}", f"west {number}"]
    for region in east, west:
        assert sum(link["moved"] + link["under_way"] for link in region.api.get("federation-links")) == 3


def test_a_ring_brings_each_message_once_and_no_further_than_max_hops(east, west, new_server):
    north = Region(new_server())
    for region, upstream in (west, east), (north, west), (east, north):
        federate(region, upstream.uri, max_hops=5)
    queues = {region: region.mq.bound_queue("events", "all") for region in (east, west, north)}
    far = north.mq.bound_queue("events", "far")
    wait_for(lambda: mirrored(east), ["all", "all", "far"])
    publish(east, "far", "twice removed")
    assert len(north.mq.get(far).headers["x-received-from"]) == 2
    publish(east, "all", "round")
    for region, queue in queues.items():
        assert bodies(region.mq.take(queue, 1)) == ["round"]

    federate(north, west.uri, max_hops=1)
    wait_for(lambda: mirrored(east), ["all"])
    publish(east, "all", "too far")
    assert bodies(west.mq.take(queues[west], 1)) == ["too far"]
    publish(west, "all", "near")
    assert bodies(north.mq.take(queues[north], 1)) == ["near"]
    publish(north, "all", "last")
    assert bodies(east.mq.take(queues[east], 3)) == ["too far", "near", "last"]


def test_an_mqtt_subscription_is_mirrored(server, mqtt, west):
    east = Region(server)
    east.define(KEY, "west", {"uri": west.uri})
    set_policy(east, {KEY: "west"}, "^amq.topic$")
    subscriber = mqtt.connect().subscribe("sensors/+/heat")
    wait_for(lambda: mirrored(west, exchange="amq.topic"), ["sensors.*.heat"])
    west.mq.publish("sensors.7.heat", "21", exchange="amq.topic")
    assert subscriber.receive().payload == b"21"


def test_a_binding_of_headers_is_mirrored(east, west):
    federate(east, west.uri, kind="headers")
    queue = east.mq.bound_queue("events", arguments={"x-match": "all-with-x", "x-kind": "order"})
    wait_for(lambda: west.mq.routes("events", headers={"x-kind": "order"}))
    assert not west.mq.routes("events", headers={"x-kind": "login"})
    assert east.mq.get(queue).headers["x-kind"] == "order"


def test_a_set_chooses_upstreams_and_may_change_them(east, west):
    east.mq.ch.exchange_declare("events", "fanout")
    queue = east.mq.bound_queue("events")
    east.define(KEY, "west", {"uri": west.uri, "message-ttl": 60000, "expires": 3600000})
    east.define(KEY, "unused", {"uri": west.uri})
    members = [{"upstream": "west", "exchange": "amq.fanout", "trust-user-id": True}, {"upstream": "missing"}]
    east.define(KEY + "-set", "some", members)
    set_policy(east, {KEY + "-set": "some"})
    (link,) = await_links(east, 1)
    west.mq.publish("", "a", exchange="amq.fanout", user_id="guest")
    assert east.mq.get(queue).props.user_id == "guest"
    arguments = west.api.get("queues", "/", link["upstream_queue"])["arguments"]
    assert (arguments["x-message-ttl"], arguments["x-expires"]) == (60000, 3600000)

    for definition, upstream in ({KEY + "-pattern": "^un"}, "unused"), ({KEY: "west"}, "west"):
        set_policy(east, definition)
        wait_for(lambda: [link["upstream"] for link in east.api.get("federation-links", "/")], [upstream])


def test_the_upstream_queue_outlives_a_change_and_goes_with_the_link(east, west):
    (link,) = federate(east, west.uri)
    queue = east.mq.bound_queue("events", "k")
    wait_for(lambda: mirrored(west), ["k"])
    east.define(KEY, "up0", {"uri": west.uri + "/missing"})
    wait_for(lambda: west.mq.status(link["upstream_queue"]).consumer_count, 0)
    publish(west, "k", "kept")
    federate(east, west.uri)
    assert bodies(east.mq.take(queue, 1)) == ["kept"]

    for removal in (
        ("policies", "/", "federate"),
        ("parameters", KEY, "/", "up0"),
        ("exchanges", "/", "events"),
    ):
        federate(east, west.uri)
        assert leftovers(west)
        east.api.delete(*removal)
        wait_for(lambda: leftovers(west), [])
        assert east.api.get("federation-links") == []


def test_a_restart_binds_an_upstream_exchange_that_was_made_anew(east, west):
    (link,) = federate(east, west.uri)
    east.mq.bound_queue("events", "k")
    wait_for(lambda: mirrored(west), ["k"])
    west.mq.ch.exchange_delete("events")
    west.mq.ch.exchange_declare("events", "topic")
    east.api.delete("federation-links", "vhost", "/", link["id"], link["node"], "restart")
    wait_for(lambda: mirrored(west), ["k"])


def test_a_vhost_of_the_same_broker_can_be_the_upstream(east):
    east.mq.ch.exchange_declare("events", "topic", durable=True)
    queue = east.mq.bound_queue("events", "k")
    set_policy(east, {KEY: "near"})
    for uri, words in ("amqp://", "another exchange"), ("amqp:///other", "other"):
        east.define(KEY, "near", {"uri": uri})
        wait_for(lambda: words in east.api.get("federation-links")[0].get("error", ""))
    for _ in range(2):
        other = east.vhost("other")
        await_links(east, 1)
        other.publish("k", "a", exchange="events")
        assert east.mq.get(queue).headers["x-received-from"][0]["vhost"] == "other"
        other.ch.exchange_delete("events")
        wait_for(lambda: other.exchange_exists("events"))
        assert mirrored(east, "other") == ["k"]
        east.api.delete("vhosts", "other")


def test_wrong_upstreams_and_policies_are_refused_with_the_cause(east):
    for component, value, words in [
        (KEY, {}, "uri"),
        (KEY, {"uri": "amqp://", "max-hops": 0}, "max-hops"),
        (KEY, {"uri": "amqp://", "maxhops": 2}, "maxhops"),
        (KEY + "-set", {"upstream": "a"}, "list"),
        (KEY + "-set", [{"upstream": "a"}, {"exchange": "b"}], "[1]: upstream"),
    ]:
        assert words in east.refusal(component, value)
    for definition, words in [
        ({KEY: 5}, KEY),
        ({KEY + "-pattern": "("}, KEY + "-pattern"),
        ({KEY: "a", KEY + "-set": "all"}, "only one"),
    ]:
        answer = east.api.request("PUT", "policies", "/", "p", json={"pattern": "", "definition": definition})
        assert answer.status_code == 400 and words in answer.text
