"""The queue features that RabbitMQ lacks: delay, back-off, timeouts, rate, deduplication, order and groups.

Times are only ever checked from below: a test may be slow, but the broker must never be early.
"""

import json
import time

import pika
import pytest

from amqp_support import Consumer, bodies, eventually, refused, sync, unique

pytestmark = pytest.mark.timeout(60)
both_kinds = pytest.mark.parametrize("kind", ["classic", "quorum"])
HOUR = 3_600_000


def reasons(message):
    return [death["reason"] for death in message.headers["x-death"]]


def publish_grouped(mq, queue, *names, **properties):
    """The first letter of each body is its group."""
    for name in names:
        mq.publish(queue, name, headers={"x-group-id": name[0]}, **properties)


def ack(consumer, *messages):
    for message in messages:
        consumer.channel.basic_ack(message.tag)
    sync(consumer.channel)


class TestArguments:
    @pytest.mark.parametrize(
        "arguments, words",
        [
            ({"message_ttl": "5s"}, 'x-message-ttl must be a whole number of milliseconds, not "5s"'),
            ({"max_priority": 256}, "x-max-priority must be at most 255"),
            ({"delayed_retry_min": -1}, "x-delayed-retry-min must be at least 0"),
            ({"delayed_retry_min": 10, "delayed_retry_max": 5}, "x-delayed-retry-max must not be below"),
            ({"delayed_retry_multiplier": 2}, "need x-delayed-retry-min"),
            ({"delayed_retry_min": 1, "delayed_retry_multiplier": 0}, "x-delayed-retry-multiplier"),
            ({"delayed_retry_type": "some"}, "must be one of all, disabled, failed, returned"),
            ({"consumer_timeout": 0}, "x-consumer-timeout must be at least 1"),
            ({"max_delivery_rate": 0}, "x-max-delivery-rate must be at least 1"),
            ({"dedup_window": True}, "x-dedup-window must be a whole number"),
            ({"dead_letter_queue": ""}, "x-dead-letter-queue must be a queue's name"),
            ({"dead_letter_queue": "a", "dead_letter_exchange": "b"}, "give one of them"),
            ({"dead_letter_routing_key": "a"}, "needs x-dead-letter-exchange"),
            ({"single_active_consumer": "yes"}, "x-single-active-consumer must be true or false"),
            ({"max_age": "1D"}, "x-max-age does not apply to the type classic"),
            ({"queue_type": "stream", "max_age": "soon"}, "x-max-age must be a number and one of the units"),
        ],
        ids=str,
    )
    def test_invalid_argument_is_refused_by_name_with_the_reason(self, mq, arguments, words):
        name = mq.queue_name()
        with pytest.raises(pika.exceptions.ChannelClosedByBroker) as caught:
            mq.queue(name=name, **arguments)
        assert caught.value.reply_code == 406
        assert words in caught.value.reply_text and name in caught.value.reply_text
        assert not mq.queue_exists(name)

    @pytest.mark.parametrize(
        "arguments, words",
        [
            ({"x-selector": "a = "}, "x-selector"),
            ({"x-selector": 5}, "x-selector must be text"),
            ({"x-consumer-timeout": "soon"}, "x-consumer-timeout"),
            ({"x-priority": "high"}, "x-priority"),
            ({"x-stream-group": "g"}, "x-stream-group applies only to a stream"),
        ],
        ids=str,
    )
    def test_invalid_consumer_argument_is_refused(self, mq, arguments, words):
        queue = mq.queue()
        with pytest.raises(pika.exceptions.ChannelClosedByBroker, match=words):
            mq.consume(queue, arguments=arguments)
        assert mq.status(queue).consumer_count == 0


class TestDelay:
    @both_kinds
    def test_message_waits_while_later_ones_flow_and_arrives_with_its_header_negated(self, mq, kind):
        queue = mq.queue(kind)
        consumer, sent = mq.consume(queue), time.monotonic()
        mq.publish(queue, "never", headers={"x-delay": HOUR})
        mq.publish(queue, "prompt")
        mq.publish(queue, "late", headers={"x-delay": 300, "mine": 1})
        prompt, late = consumer.take_exactly(2)
        assert (prompt.body, late.body, late.headers) == (b"prompt", b"late", {"x-delay": -300, "mine": 1})
        assert time.monotonic() - sent >= 0.3

    def test_messages_come_in_the_order_of_their_due_times(self, mq):
        queue, channel = mq.queue(), mq.channel()
        channel.tx_select()  # so that all are published in the same instant
        for delay in (90, 30, 60, 30):
            channel.basic_publish("", queue, str(delay), pika.BasicProperties(headers={"x-delay": delay}))
        channel.tx_commit()
        mq.assert_holds(queue, "30", "30", "60", "90")

    @pytest.mark.parametrize("value", [-HOUR, 0, "tomorrow", None])
    def test_header_that_is_no_positive_number_delays_nothing(self, mq, value):
        queue = mq.queue()
        mq.publish(queue, "a", headers={"x-delay": value})
        assert mq.ch.basic_get(queue)[1].headers == {"x-delay": value}

    def test_it_waits_in_the_queues_that_it_was_routed_to(self, mq):
        exchange = mq.exchange("x-delayed-message", arguments={"x-delayed-type": "fanout"})
        queues = [mq.bound_queue(exchange) for _ in range(2)]
        mq.publish("", "a", exchange=exchange, headers={"x-delay": "200"})
        mq.ch.exchange_delete(exchange)
        for queue in queues:
            mq.assert_holds(queue, "a")

    def test_time_to_live_starts_when_it_is_due(self, mq):
        queue = mq.queue(message_ttl=100)
        consumer = mq.consume(queue)
        mq.publish(queue, "a", headers={"x-delay": 300})
        assert bodies(consumer.take(1)) == ["a"]

    def test_a_year_is_the_limit(self, mq):
        queue, year = mq.queue(), 365 * 24 * HOUR
        mq.publish(queue, "a", headers={"x-delay": year})
        with refused(406):
            mq.publish(queue, "a", headers={"x-delay": 2 * year})

    def test_delayed_messages_are_not_ready_but_are_not_deleted_by_accident(self, mq):
        queue = mq.queue()
        mq.publish(queue, "a", headers={"x-delay": HOUR})
        assert mq.status(queue).message_count == 0
        with refused(406):
            mq.channel().queue_delete(queue, if_empty=True)
        assert mq.ch.queue_purge(queue).method.message_count == 1
        mq.ch.queue_delete(queue, if_empty=True)


class TestRetry:
    @both_kinds
    @pytest.mark.parametrize(
        "arguments, waits",
        [
            ({"delayed_retry_min": 100}, [0.1, 0.2, 0.3]),
            ({"delayed_retry_min": 50, "delayed_retry_multiplier": 3}, [0.05, 0.15, 0.45]),
        ],
        ids=["linear", "exponential"],
    )
    def test_each_attempt_waits_longer(self, mq, kind, arguments, waits):
        queue = mq.queue(kind, **arguments)
        mq.publish(queue, "a")
        consumer = mq.consume(queue)
        (message,) = consumer.take(1)
        for attempt, wait in enumerate(waits, 1):
            returned = time.monotonic()
            consumer.channel.basic_nack(message.tag)
            while not consumer.inbox:
                mq.connection.process_data_events(1)
            assert time.monotonic() - returned >= wait
            (message,) = consumer.take(1)
            assert (message.method.redelivered, message.headers["x-delivery-count"]) == (True, attempt)

    def test_wait_is_capped(self, mq):
        queue = mq.queue(delayed_retry_min=20, delayed_retry_multiplier=1000, delayed_retry_max=30)
        mq.publish(queue, "a")
        for _ in range(4):
            mq.ch.basic_reject(mq.get(queue).tag)
        mq.assert_holds(queue, "a")

    def test_others_flow_meanwhile(self, mq):
        queue = mq.queue(delayed_retry_min=HOUR)
        mq.publish(queue, *"abc")
        mq.ch.basic_nack(mq.get(queue).tag)
        mq.assert_holds(queue, "b", "c")

    @pytest.mark.parametrize(
        "kind, at_once",
        [
            ("all", []),
            ("disabled", ["nack", "reject", "lost"]),
            ("failed", ["nack"]),
            ("returned", ["reject", "lost"]),
        ],
    )
    def test_type_chooses_which_returns_wait(self, mq, kind, at_once):
        queue, channel = mq.queue(delayed_retry_min=HOUR, delayed_retry_type=kind), mq.channel()
        mq.publish(queue, "nack", "reject", "lost")
        nacked, rejected, _ = (mq.get(queue, channel) for _ in range(3))
        channel.basic_nack(nacked.tag)
        channel.basic_reject(rejected.tag)
        channel.close()
        mq.assert_holds(queue, *at_once)

    @both_kinds
    def test_nack_reject_timeout_and_lost_consumer_each_count_as_an_attempt(self, mq, kind):
        queue, dead = mq.queue_with_dlq(kind, delivery_limit=3)
        mq.publish(queue, "a")
        mq.ch.basic_nack(mq.get(queue).tag)
        mq.ch.basic_reject(mq.get(queue).tag)
        with mq.channel() as channel:
            mq.get(queue, channel)
        slow = mq.consume(queue, arguments={"x-consumer-timeout": 50})
        assert slow.take(1)[0].headers["x-delivery-count"] == 3
        assert reasons(mq.get(dead)) == ["delivery_limit"]

    def test_quorum_queue_gives_up_after_twenty_only_with_somewhere_to_dead_letter_to(self, mq):
        limited, dead = mq.queue_with_dlq("quorum")
        endless, misdirected = mq.queue("quorum"), mq.queue("quorum", dead_letter_exchange=unique("none"))
        for queue in (limited, endless, misdirected):
            mq.publish(queue, "a")
            for _ in range(21):
                mq.ch.basic_reject(mq.get(queue).tag)
        assert reasons(mq.get(dead)) == ["delivery_limit"]
        mq.assert_holds(limited)
        mq.assert_holds(endless, "a")
        mq.assert_holds(misdirected, "a")


class TestDeadLetters:
    @both_kinds
    def test_one_word_declares_the_queue_and_dead_letters_into_it(self, mq, kind):
        dead = mq.queue_name()
        queue = mq.queue(kind, dead_letter_queue=dead)
        mq.queue(name=dead)  # it exists, as a plain durable queue
        mq.publish(queue, "a")
        mq.ch.basic_reject(mq.get(queue).tag, requeue=False)
        assert mq.get(dead).headers["x-first-death-queue"] == queue

    def test_queue_is_declared_again_if_it_was_deleted(self, mq):
        dead = mq.queue_name()
        queue = mq.queue(dead_letter_queue=dead)
        assert mq.queue_exists(dead)
        mq.ch.queue_delete(dead)
        mq.publish(queue, "a")
        mq.ch.basic_reject(mq.get(queue).tag, requeue=False)
        mq.assert_holds(dead, "a")

    @pytest.mark.parametrize("cause", ["rejected", "expired", "maxlen"])
    def test_letter_that_a_full_target_refuses_is_kept_until_there_is_room(self, mq, cause):
        dead = mq.queue(max_length=1, overflow="reject-publish")
        mq.publish(dead, "filler")
        limits = {"expired": {"message_ttl": 0}, "maxlen": {"max_length": 0}}.get(cause, {})
        queue = mq.queue(dead_letter_queue=dead, **limits)
        mq.publish(queue, *"ab")
        for _ in range(2 if cause == "rejected" else 0):
            mq.ch.basic_reject(mq.get(queue).tag, requeue=False)
        letters = [mq.get(dead, auto_ack=True) for _ in range(3)]
        assert bodies(letters) == ["filler", "a", "b"] and reasons(letters[1]) == [cause]
        mq.assert_holds(queue)

    def test_at_least_once_keeps_a_letter_until_it_can_be_routed(self, mq):
        exchange = mq.exchange("fanout")
        queue = mq.queue(dead_letter_exchange=exchange, dead_letter_strategy="at-least-once")
        mq.publish(queue, "a")
        mq.ch.basic_reject(mq.get(queue).tag, requeue=False)
        mq.assert_holds(queue)
        mq.assert_holds(mq.bound_queue(exchange), "a")

    def test_message_expires_on_time_behind_a_live_one(self, mq):
        queue, dead = mq.queue_with_dlq()
        mq.publish(queue, "live", expiration=str(HOUR))
        mq.publish(queue, "stale", expiration="20")
        mq.assert_holds(dead, "stale")
        mq.assert_holds(queue, "live")

    def test_message_that_expired_while_it_was_out_is_not_delivered_again(self, mq):
        queue, dead = mq.queue_with_dlq(message_ttl=50)
        consumer = mq.consume(queue)
        mq.publish(queue, "a")
        (message,) = consumer.take_exactly(1)
        consumer.channel.basic_nack(message.tag)
        sync(consumer.channel)
        assert reasons(mq.get(dead)) == ["expired"]
        consumer.assert_quiet()

    def test_transaction_that_a_full_queue_would_refuse_commits_nothing(self, mq):
        roomy, small, channel = mq.queue(), mq.queue(max_length=1, overflow="reject-publish"), mq.channel()
        channel.tx_select()
        for queue in (roomy, small, small):
            channel.basic_publish("", queue, "a")
        with refused(406):
            channel.tx_commit()
        mq.assert_holds(roomy)
        mq.assert_holds(small)


class TestAcknowledgementTimeout:
    @both_kinds
    def test_message_goes_to_another_consumer_and_the_late_ack_is_no_error(self, mq, kind):
        queue = mq.queue(kind, consumer_timeout=300)
        slow, sent = mq.consume(queue), time.monotonic()
        mq.publish(queue, "a")
        other = mq.consume(queue, arguments={"x-consumer-timeout": HOUR})
        (late,), (again,) = slow.take(1), other.take(1)
        assert again.method.redelivered and time.monotonic() - sent >= 0.3
        ack(slow, late)
        ack(other, again)
        other.cancel()
        mq.publish(queue, "b")
        assert slow.take(1)[0].body == b"b"

    def test_lone_consumer_gets_it_again(self, mq):
        queue = mq.queue()
        mq.publish(queue, "a")
        consumer = mq.consume(queue, prefetch=1, arguments={"x-consumer-timeout": 50})
        assert [m.method.redelivered for m in consumer.take(2)] == [False, True]

    def test_late_ack_settles_a_message_that_nobody_has_taken_again(self, mq):
        queue = mq.queue(consumer_timeout=20)
        mq.publish(queue, "a")
        message = mq.get(queue)
        mq.await_depth(queue, 1)
        mq.ch.basic_ack(message.tag)
        mq.assert_holds(queue)

    def test_late_ack_does_not_take_it_from_its_new_holder(self, mq):
        queue = mq.queue(consumer_timeout=20)
        mq.publish(queue, "a")
        late = mq.get(queue)
        holder = mq.consume(queue, arguments={"x-consumer-timeout": HOUR})
        holder.take(1)
        mq.ch.basic_ack(late.tag)
        holder.channel.close()
        mq.assert_holds(queue, "a")

    def test_standby_takes_over_from_an_active_consumer_that_timed_out(self, mq):
        queue = mq.queue(single_active_consumer=True)
        stuck, standby = mq.consume(queue, arguments={"x-consumer-timeout": 50}), mq.consume(queue)
        mq.publish(queue, "a")
        assert bodies(stuck.take(1) + standby.take(1)) == ["a", "a"]


def test_queue_is_drained_no_faster_than_its_rate_whatever_the_number_of_consumers(mq):
    queue = mq.queue(max_delivery_rate=40)
    mq.publish(queue, *map(str, range(21)))
    started = time.monotonic()
    consumers = [mq.consume(queue, auto_ack=True) for _ in range(3)]
    eventually(lambda: sum(consumer.pending() for consumer in consumers), 21)
    assert time.monotonic() - started >= 0.495


class TestDeduplication:
    @both_kinds
    def test_second_publish_is_confirmed_and_not_queued_even_after_the_first_was_consumed(self, mq, kind):
        queue = mq.queue(kind, dedup_window=HOUR)
        mq.publish(queue, "first", "second", message_id="m")
        mq.assert_holds(queue, "first")
        assert mq.routes("", queue, message_id="m")
        mq.assert_holds(queue)

    def test_header_comes_before_the_message_id_and_without_either_nothing_is_dropped(self, mq):
        queue = mq.queue(dedup_window=HOUR)
        mq.publish(queue, "a", message_id="same", headers={"x-dedup-id": "1"})
        mq.publish(queue, "b", message_id="same", headers={"x-dedup-id": "2"})
        mq.publish(queue, "again", message_id="other", headers={"x-dedup-id": 1})
        mq.publish(queue, *"cd")
        mq.assert_holds(queue, *"abcd")

    def test_key_is_free_again_after_the_window(self, mq):
        queue, sent = mq.queue(dedup_window=200), time.monotonic()
        eventually(lambda: mq.publish(queue, "a", message_id="m") or mq.status(queue).message_count, 2)
        assert time.monotonic() - sent >= 0.199

    def test_each_queue_has_its_own_keys(self, mq):
        exchange, strict = mq.exchange("fanout"), mq.queue(dedup_window=HOUR)
        plain = mq.bound_queue(exchange)
        mq.ch.queue_bind(strict, exchange, "")
        mq.publish("", *"ab", exchange=exchange, message_id="m")
        mq.assert_holds(strict, "a")
        mq.assert_holds(plain, "a", "b")

    def test_refused_publish_leaves_no_key(self, mq):
        queue = mq.queue(dedup_window=HOUR, max_length=1, overflow="reject-publish")
        mq.publish(queue, "filler")
        with pytest.raises(pika.exceptions.NackError):
            mq.publish(queue, "a", message_id="m")
        mq.assert_holds(queue, "filler")
        mq.publish(queue, "a", message_id="m")
        mq.assert_holds(queue, "a")

    def test_the_brokers_own_moves_are_never_deduplicated(self, mq):
        work = mq.queue_name()
        wait = mq.queue(
            dedup_window=HOUR, message_ttl=1, dead_letter_exchange="", dead_letter_routing_key=work
        )
        mq.queue(name=work, dedup_window=HOUR, dead_letter_queue=wait)
        mq.publish(work, "a", message_id="m", headers={"x-delay": 1})
        for requeue in (False, True, False):
            mq.ch.basic_reject(mq.get(work).tag, requeue)
        mq.assert_holds(work, "a")


class TestOrderPerKey:
    @both_kinds
    def test_group_goes_one_at_a_time_while_others_run_on_all_consumers(self, mq, kind):
        queue = mq.queue(kind)
        left, right = mq.consume(queue), mq.consume(queue)
        publish_grouped(mq, queue, "a1", "a2", "b1", "a3")
        (first,), (other,) = left.take_exactly(1), right.take_exactly(1)
        assert (first.body, other.body) == (b"a1", b"b1")
        right.cancel()
        for expected in ("a2", "a3"):
            ack(left, first)
            (first,) = left.take_exactly(1)
            assert first.body.decode() == expected

    def test_order_holds_through_a_retry(self, mq):
        queue = mq.queue(delayed_retry_min=200)
        publish_grouped(mq, queue, "a1", "a2")
        mq.publish(queue, "free")
        mq.ch.basic_nack(mq.get(queue).tag)
        assert [body for body in bodies(mq.take(queue, 3)) if body != "free"] == ["a1", "a2"]

    def test_order_holds_when_a_consumer_is_lost(self, mq):
        queue = mq.queue()
        publish_grouped(mq, queue, "a1", "a2")
        lost = mq.consume(queue)
        lost.take_exactly(1)
        lost.channel.close()
        mq.assert_holds(queue, "a1", "a2")

    def test_group_goes_on_when_its_first_message_is_dead_lettered_or_a_parked_one_expires(self, mq):
        queue, dead = mq.queue_with_dlq()
        consumer = mq.consume(queue)
        publish_grouped(mq, queue, "a1")
        publish_grouped(mq, queue, "a2", expiration="20")
        publish_grouped(mq, queue, "a3")
        mq.assert_holds(dead, "a2")
        consumer.channel.basic_reject(consumer.take(1)[0].tag, requeue=False)
        assert bodies(consumer.take(1)) == ["a3"]

    def test_queue_can_ignore_groups(self, mq):
        queue = mq.queue(ignore_groups=True)
        publish_grouped(mq, queue, "a1", "a2")
        assert bodies(mq.consume(queue).take(2)) == ["a1", "a2"]


class TestSelectors:
    @both_kinds
    def test_what_a_consumer_skips_stays_for_the_others_in_order(self, mq, kind):
        queue = mq.queue(kind)
        for amount in (5, 500, 50, 5000):
            mq.publish(queue, str(amount), headers={"amount": amount})
        picky = mq.consume(queue, arguments={"x-selector": "amount > 100"})
        assert bodies(picky.take_exactly(2)) == ["500", "5000"]
        mq.assert_holds(queue, "5", "50")

    def test_returned_message_is_offered_to_a_consumer_that_has_looked_past_it(self, mq):
        queue = mq.queue()
        mq.publish(queue, *"ab", headers={"n": 1})
        held = mq.get(queue)
        picky = mq.consume(queue, arguments={"x-selector": "n = 1"})
        assert bodies(picky.take(1)) == ["b"]
        mq.ch.basic_nack(held.tag)
        assert bodies(picky.take(1)) == ["a"]

    def test_body_that_is_not_json_matches_no_body_test(self, mq):
        queue, gold = mq.queue(), json.dumps({"customer": {"tier": "gold"}})
        mq.publish(queue, "not json", json.dumps({"customer": {"tier": "tin"}}), gold)
        picky = mq.consume(queue, arguments={"x-selector": "NOT (body.customer.tier = 'tin')"})
        assert bodies(picky.take_exactly(1)) == [gold]


class TestStreams:
    @staticmethod
    def join(mq, stream, group, prefetch=10, **arguments):
        return mq.consume(stream, prefetch, arguments={"x-stream-group": group, **arguments})

    def test_members_share_the_messages_and_each_group_sees_everything(self, mq):
        stream = mq.queue("stream")
        left, right = self.join(mq, stream, "billing"), self.join(mq, stream, "billing")
        mq.publish(stream, *"abcd")
        assert sorted(bodies(left.take(2) + right.take_exactly(2))) == list("abcd")
        assert bodies(self.join(mq, stream, "audit").take_exactly(4)) == list("abcd")

    def test_group_goes_on_from_what_it_has_not_acknowledged(self, mq):
        stream = mq.queue("stream")
        mq.publish(stream, *"abcd")
        member = self.join(mq, stream, "g", prefetch=3)
        a, _, c = member.take(3)
        member.cancel()
        ack(member, a, c)
        member.channel.close()
        later = self.join(mq, stream, "g", **{"x-stream-offset": "first"}).take_exactly(2)
        assert [(m.body, m.method.redelivered) for m in later] == [(b"b", True), (b"d", False)]

    def test_new_group_starts_at_the_offset_that_it_is_given(self, mq):
        stream = mq.queue("stream")
        mq.publish(stream, *"abc")
        assert bodies(self.join(mq, stream, "g", **{"x-stream-offset": 2}).take_exactly(1)) == ["c"]

    def test_group_has_retries_order_per_key_and_dead_letters(self, mq):
        stream, dead = mq.queue_with_dlq("stream", delivery_limit=1, delayed_retry_min=20)
        publish_grouped(mq, stream, "a1", "a2")
        member = self.join(mq, stream, "g")
        for _ in range(2):
            (message,) = member.take(1)
            assert message.body == b"a1"
            member.channel.basic_nack(message.tag)
        assert bodies(member.take(1)) == ["a2"]
        mq.assert_holds(dead, "a1")

    def test_lone_reader_can_have_a_selector(self, mq):
        stream = mq.queue("stream")
        for n in range(4):
            mq.publish(stream, str(n), headers={"n": n})
        reader = mq.consume(stream, 10, arguments={"x-stream-offset": "first", "x-selector": "n IN (1, 3)"})
        assert [m.headers["x-stream-offset"] for m in reader.take_exactly(2)] == [1, 3]

    def test_retention_by_size_drops_the_oldest_and_keeps_the_offsets(self, mq):
        stream = mq.queue("stream", max_length_bytes=4)
        mq.publish(stream, "aa", "bb", "cc")
        messages = mq.consume(stream, 10, arguments={"x-stream-offset": 0}).take_exactly(2)
        assert [(m.body, m.headers["x-stream-offset"]) for m in messages] == [(b"bb", 1), (b"cc", 2)]

    def test_retention_by_age_needs_no_traffic(self, mq):
        stream, sent = mq.queue("stream", max_age="1s"), time.monotonic()
        mq.publish(stream, "old")
        mq.await_depth(stream, 0)
        assert time.monotonic() - sent >= 1

    def test_stream_cannot_be_purged_or_fetched_from(self, mq):
        stream = mq.queue("stream")
        for operation in (mq.channel().queue_purge, mq.channel().basic_get):
            with refused(406):
                operation(stream)

    def test_wrong_offset_is_refused(self, mq):
        stream = mq.queue("stream")
        with refused(406):
            Consumer(mq.channel(10), stream, arguments={"x-stream-offset": "middle"})


def test_lone_reader_gets_a_message_again_if_the_stream_asks_for_retries(mq):
    stream = mq.queue("stream", delivery_limit=1)
    mq.publish(stream, "a", "b")
    reader = mq.consume(stream, 1, arguments={"x-stream-offset": "first"})
    for expected in "aab":
        (message,) = reader.take(1)
        assert bodies([message]) == [expected]
        reader.channel.basic_nack(message.tag)
