"""The corners of AMQP 0-9-1: limits, odd orders, split and damaged frames, and clients that do not read."""

import random
import socket
import struct

import pika
import pytest
from pika import spec

from amqp_support import (
    BODY,
    HEARTBEAT,
    METHOD,
    PROTOCOL_HEADER,
    Consumer,
    bodies,
    frame,
    header_frame,
    method_frame,
    publish_frames,
    raw_table,
    refused,
    sized,
    sync,
    unique,
)

pytestmark = pytest.mark.timeout(30)

PUBLISH = method_frame(spec.Basic.Publish(routing_key="nowhere"))
PERSISTENT = b"\x10\0\2"
REPLY_TO = "amq.rabbitmq.reply-to"


def declare_frame(name=b"", table=b"\0\0\0\0"):
    """An exclusive queue.declare, with bytes that pika would refuse to send."""
    return frame(METHOD, 1, b"\0\x32\0\x0a\0\0" + bytes([len(name)]) + name + b"\4" + table)


def nested_table(depth):
    table = raw_table({})
    for _ in range(depth):
        table = raw_table({"k": b"F" + table})
    return table


def next_delivery(wire):
    return wire.expect(spec.Basic.Deliver), wire.content()[1]


class TestHandshake:
    @staticmethod
    def tuned(mq, channel_max, frame_max):
        wire = mq.socket()
        wire.greet()
        wire.call(spec.Connection.StartOk({}, "PLAIN", "\0guest\0guest"), spec.Connection.Tune, 0)
        wire.send(spec.Connection.TuneOk(channel_max, frame_max, 0), 0)
        wire.send(spec.Connection.Open("/"), 0)
        return wire

    @pytest.mark.parametrize("limits", [(0, 0), (1, 4096), (2047, 131072)], ids=str)
    def test_limits_within_the_proposal_are_accepted(self, mq, limits):
        self.tuned(mq, *limits).expect(spec.Connection.OpenOk)

    @pytest.mark.parametrize("limits", [(2048, 131072), (1, 4095), (1, 131073)], ids=str)
    def test_limits_outside_the_proposal_are_530(self, mq, limits):
        assert self.tuned(mq, *limits).expect(spec.Connection.Close).reply_code == 530

    def test_channel_above_the_agreed_maximum_is_530(self, mq):
        wire = mq.wire(channel_max=5)
        assert wire.call(spec.Channel.Open(), spec.Connection.Close, channel=6).reply_code == 530

    @pytest.mark.parametrize(
        "data, code",
        [
            pytest.param(method_frame(spec.Connection.Open("/"), 0), 503, id="open"),
            pytest.param(method_frame(spec.Connection.TuneOk(1, 8192, 0), 0), 503, id="tune-ok"),
            pytest.param(method_frame(spec.Channel.Open()), 504, id="channel"),
            pytest.param(method_frame(spec.Connection.StartOk({}, "MAGIC", ""), 0), 503, id="mechanism"),
            pytest.param(method_frame(spec.Connection.StartOk({}, "PLAIN", "guest"), 0), 403, id="plain"),
            pytest.param(method_frame(spec.Connection.StartOk({}, "AMQPLAIN", "\5x"), 0), 403, id="amqplain"),
        ],
    )
    def test_nothing_but_a_login_follows_start(self, mq, data, code):
        wire = mq.socket()
        wire.greet()
        wire.write(data)
        assert wire.expect(spec.Connection.Close).reply_code == code

    def test_refused_login_is_a_hangup_for_a_client_that_expects_no_more(self, mq):
        wire = mq.socket()
        wire.greet()
        wire.send(spec.Connection.StartOk({}, "PLAIN", "\0guest\0wrong"), 0)
        assert wire.read_frame() is None

    def test_secret_can_be_updated(self, mq):
        wire = mq.wire()
        wire.write(frame(METHOD, 0, b"\0\x0a\0\x46" + sized(b"new") + b"\3why"))
        assert wire.read_payload(METHOD) == b"\0\x0a\0\x47"

    def test_access_request_gets_a_ticket(self, mq):
        assert mq.wire().call(spec.Access.Request(), spec.Access.RequestOk).ticket == 1


class TestFraming:
    @pytest.mark.parametrize("seed", range(4))
    def test_a_whole_conversation_may_be_cut_anywhere(self, mq, seed):
        rng, queue, wire = random.Random(seed), mq.queue(), mq.socket()
        payloads = [rng.randbytes(size) for size in (0, 1, 100, 4000, 4001, 20000, 7)]
        opening = [
            spec.Connection.StartOk({}, "PLAIN", "\0guest\0guest"),
            spec.Connection.TuneOk(1, 131072, 0),
            spec.Connection.Open("/"),
        ]
        data = PROTOCOL_HEADER + b"".join(method_frame(method, 0) for method in opening)
        data += method_frame(spec.Channel.Open()) + b"".join(publish_frames(queue, p) for p in payloads)
        while data:
            size = rng.choice([1, 2, 3, 7, 50, 900])
            wire.write(data[:size])
            data = data[size:]
            sync(mq.ch)  # The broker has had a turn, so it saw this piece by itself.
        assert [message.body for message in mq.take(queue, len(payloads))] == payloads

    def test_messages_on_two_channels_and_heartbeats_may_interleave(self, mq):
        queue, wire = mq.queue(), mq.wire()
        wire.call(spec.Channel.Open(), spec.Channel.OpenOk, channel=2)
        publish = spec.Basic.Publish(routing_key=queue)
        wire.write(
            method_frame(publish, 1)
            + method_frame(publish, 2)
            + header_frame(2, channel=1)
            + header_frame(2, channel=2)
            + frame(BODY, 1, b"a")
            + frame(HEARTBEAT, 0, b"")
            + frame(BODY, 2, b"")
            + frame(BODY, 2, b"cd")
            + frame(BODY, 1, b"b")
        )
        mq.assert_holds(queue, "cd", "ab")

    @pytest.mark.parametrize(
        "data, code",
        [
            pytest.param(PUBLISH + header_frame(1) + frame(BODY, 1, b"ab"), 501, id="body-too-long"),
            pytest.param(PUBLISH + header_frame(0, b"\x80\0\x09a"), 501, id="cut-property"),
            pytest.param(PUBLISH + header_frame(0, b"\x20\0" + nested_table(40)), 501, id="deep-headers"),
            pytest.param(PUBLISH + frame(2, 1, b"\0\x3c"), 501, id="cut-header"),
            pytest.param(PUBLISH + frame(2, 1, struct.pack(">HHQH", 50, 0, 0, 0)), 505, id="header-class"),
            pytest.param(PUBLISH + header_frame(1) + header_frame(1), 505, id="two-headers"),
            pytest.param(declare_frame(b"\xff\xfe"), 501, id="name-not-utf8"),
            pytest.param(declare_frame(table=nested_table(40)), 501, id="deep-arguments"),
            pytest.param(declare_frame(table=raw_table({"k": b"?"})), 501, id="unknown-field-type"),
            pytest.param(declare_frame(table=bytes(5)), 501, id="bytes-after-the-arguments"),
            pytest.param(frame(METHOD, 1, b""), 501, id="empty-method"),
            pytest.param(struct.pack(">BHI", BODY, 1, 2**32 - 1), 501, id="announced-size"),
            pytest.param(frame(HEARTBEAT, 1, b""), 505, id="heartbeat-on-a-channel"),
            pytest.param(header_frame(1, channel=0), 505, id="content-on-channel-0"),
            pytest.param(method_frame(spec.Basic.Qos(), 0), 504, id="method-on-channel-0"),
            pytest.param(method_frame(spec.Connection.Open("/")), 503, id="connection-method-on-a-channel"),
            pytest.param(method_frame(spec.Basic.QosOk()), 503, id="method-of-a-server"),
            pytest.param(method_frame(spec.Channel.Flow(False)), 540, id="flow-off"),
            pytest.param(method_frame(spec.Basic.Qos(prefetch_size=1)), 540, id="prefetch-size"),
            pytest.param(method_frame(spec.Basic.Recover(False)), 540, id="recover-without-requeue"),
            pytest.param(publish_frames("k", b"a", immediate=True), 540, id="immediate"),
        ],
    )
    def test_mistake_closes_the_connection_and_says_why(self, mq, data, code):
        wire = mq.wire()
        wire.write(data)
        close = wire.expect(spec.Connection.Close)
        assert close.reply_code == code and close.reply_text.partition(" - ")[2]
        wire.send(spec.Connection.CloseOk(), 0)
        assert wire.read_frame() is None

    def test_error_is_not_lost_behind_input_that_was_never_read(self, mq):
        wire = mq.wire()
        wire.write(frame(9, 1, b"") + bytes(16 * 2**20))
        assert wire.expect(spec.Connection.Close).reply_code == 501

    def test_client_that_has_stopped_writing_still_gets_its_confirms(self, mq):
        queue, wire = mq.queue(), mq.wire()
        wire.call(spec.Confirm.Select(), spec.Confirm.SelectOk)
        wire.write(publish_frames(queue, b"a", PERSISTENT) * 3)
        wire.sock.shutdown(socket.SHUT_WR)
        assert wire.confirms(3) == [True] * 3
        assert wire.read_frame() is None

    @pytest.mark.parametrize("seed", range(4))
    def test_damaged_conversations_harm_nobody_else(self, mq, seed):
        rng, bystander = random.Random(seed), mq.queue()
        mq.publish(bystander, "safe")
        properties = b"".join(pika.BasicProperties(headers={"h": [1, {"k": "v"}]}, priority=1).encode())
        for _ in range(100):
            queue = f"fuzz-{rng.getrandbits(64)}"
            methods = [
                spec.Queue.Bind(queue=queue, exchange="amq.topic", routing_key="a.*", arguments={"k": 1}),
                spec.Basic.Qos(prefetch_count=1, global_qos=rng.random() < 0.5),
                spec.Basic.Consume(queue=queue),
                spec.Basic.Get(queue=queue),
                spec.Basic.Ack(0, True),
                spec.Basic.Nack(1),
                spec.Basic.Recover(True),
                spec.Queue.Purge(queue=queue),
                spec.Queue.Delete(queue=queue),
                *rng.choice([[spec.Confirm.Select()], [spec.Tx.Commit(), spec.Tx.Rollback()]]),
            ]
            steps = [method_frame(method) for method in methods]
            steps += [publish_frames(queue, bytes(size), properties, mandatory=True) for size in (0, 9, 9000)]
            data = bytearray(method_frame(spec.Tx.Select()) if len(methods) > 10 else b"")
            data += b"".join(rng.choices(steps, k=20))
            for _ in range(rng.randrange(4)):
                data[rng.randrange(min(len(data), 600))] = rng.randrange(256)
            wire = mq.wire()
            wire.write(declare_frame(queue.encode()) + data)
            wire.sock.shutdown(socket.SHUT_WR)
            while wire.read_frame():
                pass
            wire.close()
        mq.assert_holds(bystander, "safe")


class TestChannels:
    def test_oversized_message_is_refused_when_it_is_announced_and_ends_only_its_channel(self, mq):
        wire = mq.wire()
        wire.call(spec.Channel.Open(), spec.Channel.OpenOk, channel=2)
        wire.write(PUBLISH + header_frame(2**40) + frame(BODY, 1, bytes(1000)))
        close = wire.expect(spec.Channel.Close)
        assert (close.reply_code, close.class_id, close.method_id) == (406, 60, 40)
        assert str(2**40) in close.reply_text
        wire.sync(channel=2)

    def test_failed_channel_ignores_everything_until_close_ok(self, mq):
        queue, wire = mq.queue(), mq.wire()
        wire.write(method_frame(spec.Basic.Ack(9)) + publish_frames(queue, b"a") + declare_frame())
        wire.expect(spec.Channel.Close)
        wire.send(spec.Channel.CloseOk())
        wire.call(spec.Channel.Open(), spec.Channel.OpenOk)
        mq.assert_holds(queue)

    def test_both_sides_may_close_a_channel_at_once(self, mq):
        wire = mq.wire()
        wire.write(method_frame(spec.Basic.Ack(9)) + method_frame(spec.Channel.Close(200, "", 0, 0)))
        wire.expect(spec.Channel.Close)
        wire.expect(spec.Channel.CloseOk)
        wire.send(spec.Channel.CloseOk())
        wire.call(spec.Channel.Open(), spec.Channel.OpenOk)

    def test_long_reply_text_is_cut_between_characters(self, mq):
        for padding in range(3):
            name = "x" * padding + "☃" * 84
            close = mq.wire().call(spec.Queue.Declare(queue=name, passive=True), spec.Channel.Close)
            assert close.reply_text.endswith("☃") and len(close.reply_text.encode()) > 252

    def test_line_breaks_are_dropped_from_names(self, mq):
        queue, exchange = mq.queue_name(), mq.exchange_name()
        declare = spec.Queue.Declare(queue=queue + "\r\n", durable=True)
        assert mq.wire().call(declare, spec.Queue.DeclareOk).queue == queue
        mq.ch.exchange_declare("\n" + exchange)
        mq.ch.queue_bind(queue + "\n", exchange + "\r", "k")
        assert mq.routes(exchange, "k")

    @pytest.mark.parametrize(
        "method", [spec.Basic.Get, spec.Basic.Consume, spec.Queue.Purge, spec.Queue.Delete]
    )
    def test_empty_queue_name_with_none_declared_is_404(self, mq, method):
        assert mq.wire().call(method(queue=""), spec.Channel.Close).reply_code == 404

    @pytest.mark.parametrize("order", [1, -1])
    def test_confirms_and_transactions_exclude_each_other(self, mq, order):
        wire, (first, second) = mq.wire(), [spec.Tx, spec.Confirm][::order]
        wire.call(first.Select(), first.SelectOk)
        assert wire.call(second.Select(), spec.Channel.Close).reply_code == 406

    def test_reply_consumer_may_not_acknowledge_nor_come_twice(self, mq):
        with refused(406):
            Consumer(mq.channel(), REPLY_TO)
        channel = mq.channel()
        assert channel.queue_declare(REPLY_TO).method.consumer_count == 1
        Consumer(channel, REPLY_TO, auto_ack=True).cancel()
        Consumer(channel, REPLY_TO, auto_ack=True)
        with refused(406):
            Consumer(channel, REPLY_TO, auto_ack=True)


class TestOrder:
    @pytest.mark.parametrize(
        "ending, reply",
        [
            (method_frame(spec.Channel.Close(200, "", 0, 0)), spec.Channel.CloseOk),
            (method_frame(spec.Connection.Close(200, "", 0, 0), 0), spec.Connection.CloseOk),
            (publish_frames("k", b"a", exchange="missing"), spec.Channel.Close),
            (frame(9, 1, b""), spec.Connection.Close),
        ],
        ids=["channel-close", "connection-close", "channel-error", "connection-error"],
    )
    def test_confirms_come_before_the_end(self, mq, ending, reply):
        queue, wire = mq.queue(), mq.wire()
        wire.call(spec.Confirm.Select(), spec.Confirm.SelectOk)
        wire.write(publish_frames(queue, b"a", PERSISTENT) * 5 + ending)
        assert wire.confirms(5) == [True] * 5
        wire.expect(reply)

    def test_nack_covers_only_the_refused_message(self, mq):
        full, roomy, wire = mq.queue(max_length=1, overflow="reject-publish"), mq.queue(), mq.wire()
        wire.call(spec.Confirm.Select(), spec.Confirm.SelectOk)
        wire.write(b"".join(publish_frames(q, b"a") for q in (roomy, full, full, roomy, full, full, roomy)))
        assert wire.confirms(7) == [True, True, False, True, False, False, True]

    def test_delivery_is_not_overtaken_by_a_later_request(self, mq):
        queue, wire = mq.queue(), mq.wire()
        wire.call(spec.Basic.Consume(queue=queue, consumer_tag="c"), spec.Basic.ConsumeOk)
        wire.write(publish_frames(queue, b"a") + method_frame(spec.Basic.Cancel("c")))
        assert next_delivery(wire)[1] == b"a"
        wire.expect(spec.Basic.CancelOk)

    def test_transaction_returns_its_unroutable_messages_before_commit_ok(self, mq):
        wire = mq.wire()
        wire.call(spec.Tx.Select(), spec.Tx.SelectOk)
        wire.write(publish_frames(unique("nowhere"), b"back", mandatory=True))
        wire.sync()
        wire.call(spec.Tx.Commit(), spec.Basic.Return)
        assert wire.content()[1] == b"back"
        wire.expect(spec.Tx.CommitOk)


class TestSettling:
    def test_acknowledgements_may_come_in_any_order(self, mq):
        queue, wire, tags = mq.queue(), mq.wire(), list(range(1, 1001))
        wire.call(spec.Basic.Consume(queue=queue), spec.Basic.ConsumeOk)
        wire.write(b"".join(publish_frames(queue, b"%d" % tag) for tag in tags))
        assert [next_delivery(wire)[0].delivery_tag for _ in tags] == tags
        random.Random(1).shuffle(tags)
        wire.write(b"".join(method_frame(spec.Basic.Ack(tag)) for tag in tags[5:]))
        wire.call(spec.Channel.Close(200, "", 0, 0), spec.Channel.CloseOk)
        mq.assert_holds(queue, *map(str, sorted(tags[:5])))

    def test_multiple_ack_of_an_unknown_tag_settles_nothing(self, mq):
        queue, channel = mq.queue(), mq.channel()
        mq.publish(queue, "a")
        with refused(406):
            channel.basic_ack(mq.get(queue, channel).tag + 1, multiple=True)
            sync(channel)
        mq.assert_holds(queue, "a")

    def test_rolled_back_acknowledgements_can_be_made_again(self, mq):
        queue, channel = mq.queue(), mq.channel()
        mq.publish(queue, *"abcd")
        channel.tx_select()
        Consumer(channel, queue).take(4)
        channel.basic_ack(3)
        channel.basic_ack(1)
        channel.tx_rollback()
        channel.basic_ack(3, multiple=True)
        channel.tx_commit()
        channel.close()
        mq.assert_holds(queue, "d")

    def test_recover_async_has_no_reply(self, mq):
        queue, wire = mq.queue(), mq.wire()
        mq.publish(queue, "a")
        wire.call(spec.Basic.Get(queue=queue), spec.Basic.GetOk)
        wire.content()
        wire.send(spec.Basic.RecoverAsync(True))
        assert wire.call(spec.Basic.Get(queue=queue), spec.Basic.GetOk).redelivered


class TestPrefetch:
    def test_qos_reaches_the_only_running_consumer(self, mq):
        queue = mq.queue()
        mq.publish(queue, *"abcde")
        consumer = mq.consume(queue, prefetch=1)
        consumer.take(1)
        consumer.channel.basic_qos(prefetch_count=3)
        assert bodies(consumer.take(2)) == ["b", "c"]
        assert mq.status(queue).message_count == 2

    def test_qos_leaves_several_running_consumers_alone(self, mq):
        queue, channel = mq.queue(), mq.channel(prefetch=1)
        mq.publish(queue, *"abcde")
        Consumer(channel, queue), Consumer(channel, queue)
        channel.basic_qos(prefetch_count=3)
        assert mq.status(queue).message_count == 3

    def test_global_prefetch_ignores_get_and_is_freed_by_a_commit(self, mq):
        queue, channel = mq.queue(), mq.channel()
        mq.publish(queue, *"abcd")
        channel.basic_qos(prefetch_count=1, global_qos=True)
        channel.tx_select()
        mq.get(queue, channel)
        consumer = Consumer(channel, queue)
        channel.basic_ack(consumer.take(1)[0].tag)
        sync(channel)
        assert mq.status(queue).message_count == 2
        channel.tx_commit()
        assert bodies(consumer.take(1)) == ["c"]
        assert mq.status(queue).message_count == 1

    def test_consumers_share_a_global_prefetch_fairly(self, mq):
        queues, wire = [mq.queue(), mq.queue()], mq.wire()
        wire.call(spec.Basic.Qos(prefetch_count=1, global_qos=True), spec.Basic.QosOk)
        for queue in queues:
            mq.publish(queue, *[queue] * 10)
            wire.send(spec.Basic.Consume(queue=queue, nowait=True))
        served = set()
        for _ in range(6):
            deliver, body = next_delivery(wire)
            served.add(body.decode())
            wire.send(spec.Basic.Ack(deliver.delivery_tag))
        assert served == set(queues)


class TestClientsThatDoNotRead:
    COUNT, PAYLOAD = 400, bytes(100_000)  # Far more than the sockets hold.

    @pytest.fixture
    def backlog(self, mq):
        queue, wire = mq.queue(), mq.wire()
        wire.write(publish_frames(queue, self.PAYLOAD) * self.COUNT)
        wire.sync()
        return queue

    def test_messages_stay_in_the_queue_until_the_consumer_reads_again(self, mq, backlog):
        wire = mq.wire()
        wire.call(spec.Basic.Consume(queue=backlog, no_ack=True), spec.Basic.ConsumeOk)
        for _ in range(200):
            assert mq.status(backlog).message_count > self.COUNT // 2
        assert all(next_delivery(wire)[1] == self.PAYLOAD for _ in range(self.COUNT))

    def test_deep_queue_does_not_starve_another_on_the_same_connection(self, mq, backlog):
        other, wire = mq.queue(), mq.wire()
        mq.publish(other, "urgent")
        for queue in (backlog, other):
            wire.send(spec.Basic.Consume(queue=queue, nowait=True))
        for _ in range(self.COUNT // 2):
            deliver, body = next_delivery(wire)
            if body == b"urgent":
                break
            wire.send(spec.Basic.Ack(deliver.delivery_tag))
        assert body == b"urgent"

    def test_a_burst_of_gets_is_answered_only_as_fast_as_it_is_read(self, mq, backlog):
        wire = mq.wire()
        wire.write(method_frame(spec.Basic.Get(queue=backlog, no_ack=True)) * (self.COUNT + 1))
        for _ in range(200):
            assert mq.status(backlog).message_count > self.COUNT // 2
        for left in reversed(range(self.COUNT)):
            assert wire.expect(spec.Basic.GetOk).message_count == left
            wire.content()
        wire.expect(spec.Basic.GetEmpty)

    def test_consumer_that_is_behind_can_still_write(self, mq, backlog):
        other, wire = mq.queue(), mq.wire()
        wire.call(spec.Basic.Consume(queue=backlog), spec.Basic.ConsumeOk)
        wire.write(publish_frames(other, self.PAYLOAD) * self.COUNT)
        mq.await_depth(other, self.COUNT)

    def test_requests_are_not_read_while_their_replies_pile_up(self, mq):
        wire = mq.wire()
        requests = publish_frames(unique("nowhere"), self.PAYLOAD, mandatory=True) * 10
        wire.sock.settimeout(0.5)
        with pytest.raises(TimeoutError):
            for _ in range(200):
                wire.write(requests)
        sync(mq.ch)
