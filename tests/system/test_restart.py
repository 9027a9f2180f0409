"""What is still there after the broker is stopped or killed, and what is not."""

import random

import pika
import pytest
from pika import spec

from amqp_support import PERSISTENT, bodies, eventually, method_frame, publish_frames, refused, sync
from traffic import SMALL_FILES, depth, drain, fill, run_load

SMALL_DIRECTORY = 20_000_000  # with SMALL_FILES: the log, the files kept for reuse and a checkpoint


def sync_the_log(mq):
    """Acknowledgements are not confirmed, but a later confirm covers them."""
    mq.publish(mq.queue("quorum"), "later")


def test_durable_exchanges_queues_and_bindings_survive(restart, connect):
    mq = connect()
    alternate, headers = mq.exchange("fanout", durable=True), mq.exchange("headers", durable=True)
    topic = mq.exchange("topic", durable=True, arguments={"alternate-exchange": alternate})
    mq.ch.exchange_bind(headers, topic, "tagged.#")
    by_topic, unrouted = mq.bound_queue(topic, "order.*"), mq.bound_queue(alternate)
    by_header = mq.bound_queue(headers, arguments={"x-match": "all", "colour": "red"})
    by_name = mq.bound_queue("amq.direct", "key")

    mq = restart()
    mq.publish("order.paid", "order", exchange=topic)
    mq.publish("tagged.thing", "red", exchange=topic, headers={"colour": "red"})
    mq.publish("other", "stray", exchange=topic)
    mq.publish("key", "direct", exchange="amq.direct")
    for queue, body in {by_topic: "order", by_header: "red", unrouted: "stray", by_name: "direct"}.items():
        mq.assert_holds(queue, body)


def test_a_queue_keeps_its_arguments(restart, connect):
    queue = connect().queue("quorum", max_length=5)
    mq = restart()
    mq.queue("quorum", name=queue, max_length=5)
    with refused(406):
        mq.queue("quorum", name=queue, max_length=6)


def test_what_was_deleted_unbound_or_purged_stays_so(restart, connect):
    mq = connect()
    exchange, deleted_exchange = mq.exchange(durable=True), mq.exchange(durable=True)
    deleted, purged, remade, unbound = mq.queue(), mq.queue(), mq.queue(), mq.bound_queue(exchange, "key")
    for queue in deleted, purged, remade:
        mq.publish(queue, "old", delivery_mode=2)
    mq.ch.exchange_delete(deleted_exchange)
    mq.ch.queue_unbind(unbound, exchange, "key")
    mq.ch.queue_purge(purged)
    mq.ch.queue_delete(deleted)
    mq.ch.queue_delete(remade)
    mq.publish(mq.queue(name=remade), "new", delivery_mode=2)

    mq = restart()
    assert not mq.exchange_exists(deleted_exchange) and not mq.queue_exists(deleted)
    assert not mq.routes(exchange, "key")
    mq.assert_holds(purged)
    mq.assert_holds(remade, "new")


def test_what_is_not_durable_is_gone(restart, connect):
    mq = connect()
    exchange, in_memory, exclusive = mq.exchange(), mq.queue_name(), mq.queue_name()
    mq.ch.queue_declare(in_memory)
    mq.ch.queue_declare(exclusive, durable=True, exclusive=True)
    bound = mq.bound_queue(exchange, "key")
    mq.publish(in_memory, "persistent", delivery_mode=2)

    mq = restart()
    assert not mq.exchange_exists(exchange)
    assert not mq.queue_exists(in_memory) and not mq.queue_exists(exclusive)
    assert mq.queue_exists(bound)
    mq.ch.exchange_declare(exchange)
    assert not mq.routes(exchange, "key")


def test_transient_messages_survive_only_in_a_quorum_queue(restart, connect):
    mq = connect()
    classic, quorum = mq.queue("classic"), mq.queue("quorum")
    for queue in classic, quorum:
        for body, mode in ("a", 2), ("b", 1), ("c", 2), ("d", None):
            mq.publish(queue, body, delivery_mode=mode)

    mq = restart()
    assert mq.status(classic).message_count == 2
    mq.assert_holds(classic, "a", "c")
    mq.assert_holds(quorum, "a", "b", "c", "d")


def test_a_message_comes_back_as_it_was_in_each_of_its_queues(restart, connect):
    mq = connect()
    exchange = mq.exchange("fanout", durable=True)
    queues = [mq.bound_queue(exchange) for _ in range(3)]
    payloads = [b"", b"small", random.Random(1).randbytes(3_000_000)]
    properties = dict(delivery_mode=2, headers={"n": 1, "list": ["a"]}, correlation_id="id", timestamp=7)
    mq.publish("key", *payloads, exchange=exchange, **properties)

    mq = restart()
    for queue in queues:
        for message, payload in zip(mq.take(queue, len(payloads)), payloads):
            assert (message.method.exchange, message.method.routing_key) == (exchange, "key")
            assert message.props == pika.BasicProperties(**properties)
            assert message.body == payload


@pytest.mark.parametrize("kind", ["classic", "quorum"])
def test_settled_messages_stay_gone_and_unsettled_ones_are_redelivered(restart, connect, kind):
    mq = connect()
    queue = mq.queue(kind)
    mq.publish(queue, *"abcdef", delivery_mode=2)
    taken = {message.body: message.tag for message in [mq.get(queue) for _ in range(5)]}
    mq.ch.basic_ack(taken[b"a"])
    mq.ch.basic_ack(taken[b"c"])
    mq.ch.basic_reject(taken[b"d"], requeue=False)
    sync_the_log(mq)

    back = restart().take(queue, 3)
    assert bodies(back) == ["b", "e", "f"]
    assert back[0].method.redelivered and back[1].method.redelivered


def test_a_backlog_that_was_never_delivered_is_not_flagged_as_redelivered(restart, connect):
    mq = connect()
    queue = mq.queue()
    mq.publish(queue, *"abc", delivery_mode=2)
    assert [message.method.redelivered for message in restart().take(queue, 3)] == [False] * 3


@pytest.mark.parametrize("mode", [1, 0], ids=["persistent", "transient"])
def test_a_backlog_that_spilled_to_disk(restart, server, mode):
    flags = f"--persistent {mode} --size 1000"
    fill(server, "backlog", flags, 10_000)
    eventually(lambda: list(server.data.glob("segment-*")))
    restart()
    assert drain(server, "backlog", flags) == range(10_000 if mode else 0)


def test_only_a_committed_transaction_survives(restart, connect):
    mq = connect()
    source, left, right = mq.queue(), mq.queue(), mq.queue()
    mq.publish(source, "first", "second", delivery_mode=2)
    channel = mq.channel()
    channel.tx_select()
    for commit in True, False:
        message = mq.get(source, channel)
        channel.basic_ack(message.tag)
        for queue in left, right:
            channel.basic_publish("", queue, message.body, pika.BasicProperties(delivery_mode=2))
        channel.tx_commit() if commit else sync(channel)
    sync_the_log(mq)

    mq = restart()
    mq.assert_holds(source, "second")
    mq.assert_holds(left, "first")
    mq.assert_holds(right, "first")


@pytest.mark.parametrize("seed", range(4))
def test_a_transaction_is_whole_or_absent_after_a_power_cut(server, disk, connect, seed):
    """The power goes while a commit of several blocks is written and not yet synced."""
    disk.remember_changes()
    server.start(env=disk.environment)
    mq = connect()
    source, targets = mq.queue(), [mq.queue() for _ in range(3)]
    mq.publish(source, "job", delivery_mode=2)
    wire = mq.wire()
    wire.call(spec.Tx.Select(), spec.Tx.SelectOk)
    tag = wire.call(spec.Basic.Get(queue=source), spec.Basic.GetOk).delivery_tag
    wire.content()
    wire.send(spec.Basic.Ack(tag))
    for queue in targets:
        wire.write(publish_frames(queue, bytes(700_000) + b"end of " + queue.encode(), PERSISTENT))
    wire.sync()
    last_words = b"end of " + targets[-1].encode()
    disk.hang_after(last_words)
    wire.write(method_frame(spec.Tx.Commit()))
    eventually(lambda: server.files_holding(last_words))
    server.kill()
    disk.cut_power(random.Random(seed))

    server.start()
    assert [depth(server, queue) for queue in [source, *targets]] in ([1, 0, 0, 0], [0, 1, 1, 1])


def test_space_is_given_back_after_a_drain(server):
    server.start(*SMALL_FILES)
    flags = "--type quorum --size 1000"
    fill(server, "backlog", flags, 50_000)
    assert server.data_size() > 48_000_000
    assert drain(server, "backlog", flags) == range(50_000)
    eventually(lambda: server.data_size() < SMALL_DIRECTORY)


def test_one_unacknowledged_message_does_not_pin_the_traffic_behind_it(server, connect):
    server.start(*SMALL_FILES)
    flags = "--name held --type quorum --size 10000"
    mq = connect()
    mq.publish(mq.queue("quorum", name="held-0"), "held")
    mq.get("held-0")
    run_load(server, f"{flags} --window 50 --ack 10 --count 5000")
    eventually(lambda: server.data_size() < SMALL_DIRECTORY)
    sync_the_log(mq)
    server.kill()
    server.start()
    connect().assert_holds("held-0", "held")
