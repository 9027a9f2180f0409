"""Exchanges and bindings through restarts, and the limits on their number."""

import pika
import pytest

from amqp_support import Broker, bodies, refused

RESTARTS = pytest.mark.parametrize("end", ["stop", "kill"])


def restart(server, end):
    getattr(server, end)()
    return Broker(port=server.start().port)


@RESTARTS
def test_durable_bindings_route_as_before(server, end):
    mq = Broker(port=server.start().port)
    spare = mq.exchange("fanout", durable=True)
    front = mq.exchange(
        "x-delayed-message", durable=True, arguments={"x-delayed-type": "topic", "alternate-exchange": spare}
    )
    inner = mq.exchange("headers", durable=True, internal=True)
    mq.ch.exchange_bind(inner, front, "a.#", {"x-selector": "size > 1"})
    picked, rest = mq.bound_queue(inner, arguments={"x-match": "any", "size": 2}), mq.bound_queue(spare)
    mq.ch.queue_bind(picked, "amq.direct", "kept")
    mq.ch.queue_bind(picked, "amq.direct", "removed")
    mq.ch.queue_unbind(picked, "amq.direct", "removed")

    mq = restart(server, end)
    for size in (1, 2, 3):
        mq.publish("a.b", str(size), exchange=front, headers={"size": size})
    mq.assert_holds(picked, "2")
    mq.assert_holds(rest, "1")
    assert mq.routes("amq.direct", "kept") and not mq.routes("amq.direct", "removed")
    with refused(403):
        mq.publish("", "a", exchange=inner)


@RESTARTS
def test_what_was_transient_or_deleted_stays_gone(server, end):
    mq = Broker(port=server.start().port)
    transient, reborn = mq.exchange(), mq.exchange(durable=True)
    outer, inner, kept = (mq.exchange(durable=True, auto_delete=True) for _ in range(3))
    queue = mq.bound_queue(kept)
    mq.ch.queue_bind(queue, transient, "")
    mq.ch.queue_bind(queue, reborn, "")
    mq.ch.exchange_delete(reborn)
    mq.ch.exchange_declare(reborn, "fanout", durable=True)
    mq.ch.exchange_bind(inner, outer)
    mq.ch.queue_delete(mq.bound_queue(inner))

    mq = restart(server, end)
    assert [name for name in (transient, outer, inner, kept) if mq.exchange_exists(name)] == [kept]
    assert not mq.routes(reborn)
    mq.ch.queue_delete(queue)
    assert not mq.exchange_exists(kept)


def test_consistent_hash_maps_keys_as_before(server):
    def shares(mq):
        for n in range(60):
            mq.publish(str(n), str(n), exchange=exchange)
        return [bodies(mq.take(queue, mq.status(queue).message_count)) for queue in queues]

    mq = Broker(port=server.start().port)
    exchange = mq.exchange("x-consistent-hash", durable=True)
    queues = [mq.bound_queue(exchange, weight) for weight in "345"]
    before = shares(mq)
    assert shares(restart(server, "stop")) == before


def test_limits_refuse_only_what_is_new_and_deleting_makes_room(server):
    mq = Broker(port=server.start("--max-exchanges", "7", "--max-bindings", "1").port)
    exchange = mq.exchange()  # There are six standard ones.
    queue = mq.bound_queue(exchange, "k")
    mq.ch.exchange_declare(exchange)
    mq.ch.queue_bind(queue, exchange, "k")
    with pytest.raises(pika.exceptions.ChannelClosedByBroker, match="max-exchanges"):
        mq.channel().exchange_declare("another")
    with pytest.raises(pika.exceptions.ChannelClosedByBroker, match="max-bindings"):
        mq.channel().queue_bind(queue, exchange, "another")
    mq.ch.exchange_delete(exchange)
    mq.ch.queue_bind(queue, mq.exchange(), "another")


def test_consistent_hash_is_the_same_in_every_release(server):
    mq = Broker(port=server.start().port)
    exchange = mq.exchange("x-consistent-hash")
    for name, weight in zip("abc", "123"):
        mq.ch.queue_bind(mq.queue(name=name), exchange, weight)
    for key in range(20):
        mq.publish(str(key), str(key), exchange=exchange)
    owners = {int(m.body): name for name in "abc" for m in mq.take(name, mq.status(name).message_count)}
    assert "".join(owners[key] for key in range(20)) == "cbcaaccbabcbcaababbc"
