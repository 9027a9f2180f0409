"""Corners that clients' own suites reach. Every expectation here also holds on RabbitMQ 4.2."""

import pika
import pytest
from pika import spec

from amqp_support import Consumer, bodies, eventually, method_frame, publish_frames, refused, sync

pytestmark = pytest.mark.timeout(60)
both_kinds = pytest.mark.parametrize("kind", ["classic", "quorum"])
REPLY_TO = "amq.rabbitmq.reply-to"


def test_anonymous_logs_in_as_guest(mq):
    wire = mq.socket()
    assert b"ANONYMOUS" in wire.greet().mechanisms.split()
    tune = wire.call(spec.Connection.StartOk({}, "ANONYMOUS", ""), spec.Connection.Tune, channel=0)
    wire.send(spec.Connection.TuneOk(tune.channel_max, tune.frame_max, 0), channel=0)
    wire.call(spec.Connection.Open("/"), spec.Connection.OpenOk, channel=0)


def test_repeated_close_is_answered_too(mq):
    wire = mq.wire()
    wire.write(method_frame(spec.Connection.Close(200, "", 0, 0), channel=0) * 2)
    wire.expect(spec.Connection.CloseOk)
    wire.expect(spec.Connection.CloseOk)


def test_default_exchange_cannot_be_declared_even_passively(mq):
    with refused(403):
        mq.channel().exchange_declare("", passive=True)


def test_deleting_a_direct_reply_address_leaves_it_working(mq):
    queue, replies = mq.queue(), mq.consume(REPLY_TO, auto_ack=True)
    replies.channel.basic_publish("", queue, "question", pika.BasicProperties(reply_to=REPLY_TO))
    address = mq.get(queue).props.reply_to
    mq.ch.queue_delete(address)
    mq.publish(address, "answer")
    assert bodies(replies.take(1)) == ["answer"]


def test_random_exchange_gives_each_message_to_one_queue(mq):
    exchange = mq.exchange("x-local-random")
    assert not mq.routes(exchange)
    queues = [mq.bound_queue(exchange) for _ in range(3)]
    mq.publish("key", *"x" * 90, exchange=exchange)
    depths = [mq.status(queue).message_count for queue in queues]
    assert sum(depths) == 90 and all(depths)
    with refused(406):
        mq.channel().queue_bind(queues[0], exchange, "key")


class TestGlobalPrefetch:
    @pytest.fixture
    def channel(self, mq):
        channel = mq.channel()
        channel.basic_qos(prefetch_count=1, global_qos=True)
        return channel

    def test_consumers_of_one_queue_take_turns(self, mq, channel):
        queue = mq.queue()
        consumers = [Consumer(channel, queue), Consumer(channel, queue)]
        mq.publish(queue, *"abcdef")
        for count in range(1, 7):
            eventually(lambda: sum(consumer.pending() for consumer in consumers), count)
            channel.basic_ack(count)
        assert [consumer.pending() for consumer in consumers] == [3, 3]

    def test_full_channel_holds_up_a_no_ack_consumer(self, mq, channel):
        first, second = mq.queue(), mq.queue()
        mq.publish(first, "a")
        (held,) = Consumer(channel, first).take(1)
        no_ack = Consumer(channel, second, auto_ack=True)
        mq.publish(second, "b", "c")
        assert mq.status(second).message_count == 2
        channel.basic_ack(held.tag)
        assert bodies(no_ack.take(2)) == ["b", "c"]

    def test_prefetch_for_each_consumer_lifts_it(self, mq, channel):
        queue = mq.queue()
        mq.publish(queue, *"abcd")
        channel.basic_qos(prefetch_count=3)
        assert bodies(Consumer(channel, queue).take_exactly(3)) == ["a", "b", "c"]


class TestArguments:
    def test_undefined_queue_type_is_the_default(self, mq):
        assert mq.queue_exists(mq.queue("undefined"))

    def test_huge_limits_are_accepted(self, mq):
        queue = mq.queue("quorum", delivery_limit=2**40, consumer_timeout=2**63 - 1)
        mq.publish(queue, "a")
        consumer = mq.consume(queue, arguments={"x-consumer-timeout": 2**63 - 1})
        consumer.channel.basic_nack(consumer.take(1)[0].tag)
        assert bodies(consumer.take(1)) == ["a"]

    def test_consumer_priority_may_be_any_integer(self, mq):
        queue = mq.queue()
        low, high = (mq.consume(queue, 1, arguments={"x-priority": rank}) for rank in (-(2**31), 2**40))
        mq.publish(queue, "a", "b")
        assert bodies(high.take(1) + low.take(1)) == ["a", "b"]


class TestZeroTimeToLive:
    """The requests go in one write, so that the clock does not move between them."""

    def test_get_is_too_late(self, mq):
        queue, wire = mq.queue(message_ttl=0), mq.wire()
        wire.write(publish_frames(queue, b"a") + method_frame(spec.Basic.Get(queue=queue)))
        wire.expect(spec.Basic.GetEmpty)

    def test_new_consumer_is_too_late(self, mq):
        queue, wire = mq.queue(), mq.wire()
        expiring = b"".join(pika.BasicProperties(expiration="0").encode())
        consume = method_frame(spec.Basic.Consume(queue=queue, nowait=True))
        wire.write(publish_frames(queue, b"a", expiring) + publish_frames(queue, b"b") + consume)
        wire.expect(spec.Basic.Deliver)
        assert wire.content()[1] == b"b"

    def test_waiting_consumer_gets_it_once(self, mq):
        queue, dead = mq.queue_with_dlq(message_ttl=0)
        for _ in range(5):
            consumer = mq.consume(queue)
            consumer.channel.basic_publish("", queue, "a")
            sync(consumer.channel)
            consumer.channel.basic_reject(consumer.take(1)[0].tag)
            mq.assert_holds(dead, "a")
            assert consumer.pending() == 0
            consumer.cancel()


class TestDeadLetterHeaders:
    @both_kinds
    def test_history_starts_afresh_when_a_client_publishes_it(self, mq, kind):
        (first, first_dead), (second, second_dead) = mq.queue_with_dlq(kind), mq.queue_with_dlq(kind)
        headers = {"own": "kept"}
        for queue, dead in (first, first_dead), (second, second_dead), (second, second_dead):
            mq.publish(queue, "a", headers=headers)
            mq.ch.basic_reject(mq.get(queue).tag, requeue=False)
            headers = mq.get(dead, auto_ack=True).headers
        assert [(death["queue"], death["count"]) for death in headers["x-death"]] == [(second, 1)]
        assert (headers["x-first-death-queue"], headers["own"]) == (second, "kept")

    def test_new_key_replaces_the_copies_but_the_header_stays(self, mq):
        exchange = mq.exchange()
        last, copied = mq.bound_queue(exchange, "new"), mq.bound_queue(exchange, "copy")
        middle = mq.queue(dead_letter_exchange=exchange, message_ttl=0)
        hop = mq.exchange()
        mq.ch.queue_bind(middle, hop, "new")
        mq.ch.queue_bind(copied, hop, "copy")
        queue = mq.queue(dead_letter_exchange=hop, dead_letter_routing_key="new", message_ttl=0)
        mq.publish(queue, "a", headers={"CC": ["copy"]})
        headers = mq.get(last).headers
        assert headers["CC"] == ["copy"]
        assert [death["routing-keys"] for death in headers["x-death"]] == [["new"], [queue, "copy"]]
        mq.assert_holds(copied)


class TestStreams:
    @pytest.fixture
    def stream(self, mq):
        stream = mq.queue("stream")
        for value in "a", "o'b", "c":
            mq.publish(stream, value, headers={"x-stream-filter-value": value})
        mq.publish(stream, "plain")
        return stream

    def test_negative_offset_is_the_first(self, mq, stream):
        assert bodies(mq.consume(stream, 1, arguments={"x-stream-offset": -1}).take(1)) == ["a"]

    def test_reader_moves_on_whatever_it_answers(self, mq, stream):
        reader = mq.consume(stream, 1, arguments={"x-stream-offset": "first"})
        reader.channel.basic_nack(reader.take(1)[0].tag, requeue=True)
        reader.channel.basic_reject(reader.take(1)[0].tag, requeue=True)
        assert bodies(reader.take(1)) == ["c"]

    @pytest.mark.parametrize(
        "wanted, unfiltered, expected",
        [("o'b", False, ["o'b"]), (["a", "c"], False, ["a", "c"]), ("c", True, ["c", "plain"])],
    )
    def test_filter_chooses_by_value(self, mq, stream, wanted, unfiltered, expected):
        arguments = {"x-stream-offset": 0, "x-stream-filter": wanted, "x-stream-match-unfiltered": unfiltered}
        assert bodies(mq.consume(stream, 10, arguments=arguments).take_exactly(len(expected))) == expected

    def test_filter_is_refused_on_a_queue(self, mq):
        with refused(406):
            mq.consume(mq.queue(), arguments={"x-stream-filter": "a"})
