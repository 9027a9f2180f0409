"""A disk that fails, fills up, hangs or is slow."""

import itertools
import select

import pytest
from pika import spec

from amqp_support import PERSISTENT, QUIET, eventually, publish_frames
from traffic import SMALL_FILES, drain, fill

MIB = 2**20


def confirming_wire(mq):
    wire = mq.wire(capabilities={"connection.blocked": True})
    wire.call(spec.Confirm.Select(), spec.Confirm.SelectOk)
    return wire


def is_silent(wire):
    return not select.select([wire.sock], [], [], QUIET)[0]


def numbered(number):
    return b"%08d" % number * 12_500


def publish_until_blocked(wire, queue):
    """Returns how many messages were confirmed. One more is waiting."""
    for number in range(2000):
        wire.write(publish_frames(queue, numbered(number), PERSISTENT))
        reply = wire.expect((spec.Basic.Ack, spec.Connection.Blocked))
        if isinstance(reply, spec.Connection.Blocked):
            assert "disk" in reply.reason
            return number
    raise AssertionError("the publisher is never blocked")


def assert_consumes(mq, queue, numbers):
    consumer = mq.consume(queue, prefetch=20)
    for number in numbers:
        (message,) = consumer.take(1)
        assert message.body == numbered(number)
        consumer.channel.basic_ack(message.tag)


def test_a_failed_sync_stops_the_broker_with_nothing_more_confirmed(server, disk, connect):
    disk.remember_changes()
    server.start(env=disk.environment)
    mq = connect()
    queue, wire = mq.queue("quorum"), confirming_wire(mq)
    mq.publish(queue, "confirmed")
    disk.begin("fail-sync")  # only one, so a second try would seem to succeed
    wire.write(publish_frames(queue, b"in doubt"))

    while frame := wire.read_frame():
        assert int.from_bytes(frame[2][:4], "big") == spec.Connection.Close.INDEX
    assert server.wait() > 0
    assert f"sync {server.data}/" in server.output and "Input/output error" in server.output

    disk.cut_power()
    server.start()
    connect().assert_holds(queue, "confirmed")


def test_nothing_that_promises_a_write_leaves_while_the_sync_hangs(server, disk, connect):
    server.start(env=disk.environment)
    mq = connect()
    queue = mq.queue("quorum")
    publisher, consumer, declarer, committer = confirming_wire(mq), mq.wire(), mq.wire(), mq.wire()
    consumer.call(spec.Basic.Consume(queue=queue), spec.Basic.ConsumeOk)
    committer.call(spec.Tx.Select(), spec.Tx.SelectOk)

    disk.begin("hang")
    publisher.write(publish_frames(queue, b"message"))
    declarer.send(spec.Queue.Declare(queue="new", durable=True))
    committer.write(publish_frames(queue, b"committed"))
    committer.send(spec.Tx.Commit())
    try:
        assert [is_silent(wire) for wire in (publisher, consumer, declarer, committer)] == [True] * 4
    finally:
        disk.end("hang")
    publisher.expect(spec.Basic.Ack)
    consumer.expect(spec.Basic.Deliver)
    declarer.expect(spec.Queue.DeclareOk)
    committer.expect(spec.Tx.CommitOk)


def test_a_hung_disk_stops_a_flood_but_not_heartbeats_or_transient_traffic(server, disk, connect):
    server.start(env=disk.environment)
    mq = connect()
    queue, in_memory = mq.queue("quorum"), mq.ch.queue_declare("in-memory").method.queue
    flooder, beating, reader = confirming_wire(mq), mq.wire(heartbeat=1), mq.wire()
    reader.call(spec.Basic.Consume(queue=in_memory, no_ack=True), spec.Basic.ConsumeOk)
    writer = mq.wire()

    disk.begin("hang")
    try:
        frames, sent = publish_frames(queue, bytes(100_000)), 0
        while select.select([], [flooder.sock], [], 0.5)[1]:
            sent += flooder.sock.send(frames[sent % len(frames) :])
            assert sent < 128 * MIB, "the broker takes in all that it is sent"
        assert beating.read_frame()[0] == spec.FRAME_HEARTBEAT
        writer.write(publish_frames(in_memory, b"transient"))
        reader.expect(spec.Basic.Deliver)
    finally:
        disk.end("hang")

    flooder.write(frames[sent % len(frames) :])
    count = sent // len(frames) + 1
    assert all(flooder.confirms(count))
    mq.await_depth(queue, count)


def test_a_slow_disk_makes_batches_larger(server, disk):
    server.start(env=disk.environment)
    disk.begin("slow")
    before = disk.syncs
    fill(server, "slow", "--type quorum", 5000)
    assert disk.syncs - before < 100
    assert drain(server, "slow", "--type quorum") == range(5000)


@pytest.mark.parametrize("kind", ["classic", "quorum"])
def test_a_full_disk_blocks_publishers_until_consumers_have_drained_it(server, disk, connect, kind):
    disk.set_capacity(48 * MIB)
    server.start(env=disk.environment)
    mq = connect()
    queue, wire = mq.queue(kind), confirming_wire(mq)
    confirmed = publish_until_blocked(wire, queue)
    assert confirmed > 100
    assert "blocked" in server.output

    assert_consumes(mq, queue, range(confirmed + 1))
    wire.expect(spec.Connection.Unblocked)
    assert wire.expect(spec.Basic.Ack).delivery_tag == confirmed + 1


def test_a_broker_that_is_killed_on_a_full_disk_starts_and_can_be_drained(server, disk, connect):
    disk.set_capacity(48 * MIB)
    server.start(env=disk.environment)
    mq = connect()
    queue = mq.queue("quorum")
    confirmed = publish_until_blocked(confirming_wire(mq), queue)
    server.kill()

    server.start(env=disk.environment)
    mq = connect()
    assert_consumes(mq, queue, range(confirmed))
    mq.publish(queue, "there is room again")


def test_a_disk_that_something_else_fills_loses_nothing_and_recovers(server, disk, connect):
    disk.set_capacity(1024 * MIB)
    server.start(*SMALL_FILES, env=disk.environment)
    mq = connect()
    queue, wire = mq.queue("quorum"), confirming_wire(mq)
    disk.set_capacity(server.data_size())

    sent = itertools.count()
    while "blocked" not in server.output:
        wire.write(publish_frames(queue, numbered(next(sent))))
        eventually(lambda: "blocked" in server.output or select.select([wire.sock], [], [], 0.01)[0])
        if "blocked" not in server.output:
            wire.expect(spec.Basic.Ack)
    count = next(sent)

    disk.set_capacity(1024 * MIB)
    replies = (spec.Basic.Ack, spec.Connection.Blocked, spec.Connection.Unblocked)
    wire.write(publish_frames(queue, numbered(count)))
    while getattr(wire.expect(replies), "delivery_tag", None) != count + 1:
        pass
    server.kill()
    server.start()
    assert_consumes(connect(), queue, range(count + 1))
