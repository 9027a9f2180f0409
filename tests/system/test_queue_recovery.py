"""Each queue feature keeps its state through a stop, a crash and a checkpoint."""

import pytest

from amqp_support import bodies, sync

HOUR = 3_600_000


def test_delayed_messages_stay_delayed_and_come_when_due(restart, connect):
    mq = connect()
    queue = mq.queue("quorum")
    mq.publish(queue, "never", headers={"x-delay": HOUR})
    mq.publish(queue, "second", headers={"x-delay": 700})
    mq.publish(queue, "third", headers={"x-delay": 700})
    mq.publish(queue, "first")
    mq = restart()
    assert sorted(bodies(mq.take(queue, 3))) == ["first", "second", "third"]
    assert mq.ch.queue_purge(queue).method.message_count == 1


def test_attempts_and_a_back_off_survive_with_the_group_that_waits_for_it(restart, connect):
    mq = connect()
    counted, waiting = mq.queue("quorum"), mq.queue("quorum", delayed_retry_min=HOUR)
    mq.publish(counted, "a")
    mq.publish(waiting, "a1", "a2", headers={"x-group-id": "a"})
    mq.publish(waiting, "free")
    for queue in (counted, counted, waiting):
        mq.ch.basic_reject(mq.get(queue).tag)
    mq.channel().close()  # its answer waits for the acknowledgements so far
    mq = restart()
    assert mq.get(counted).headers["x-delivery-count"] == 2
    mq.assert_holds(waiting, "free")


def test_deduplication_keys_survive_the_message(restart, connect):
    mq = connect()
    queue = mq.queue(dedup_window=HOUR)
    mq.publish(queue, "kept", message_id="persistent", delivery_mode=2)
    mq.assert_holds(queue, "kept")
    mq.publish(queue, "lost", message_id="transient")
    mq.channel().close()
    mq = restart()
    mq.publish(queue, "duplicate", message_id="persistent", delivery_mode=2)
    mq.publish(queue, "sent again", message_id="transient")
    mq.assert_holds(queue, "sent again")


def test_priorities_keep_their_order(restart, connect):
    mq = connect()
    queue = mq.queue(max_priority=5)
    for body, priority in zip("abcd", (1, 5, 0, 5)):
        mq.publish(queue, body, priority=priority, delivery_mode=2)
    restart().assert_holds(queue, *"bdac")


def test_letter_that_was_refused_is_still_owed_and_is_as_durable_as_it_was(restart, connect):
    mq = connect()
    dead = mq.queue(max_length=1, overflow="reject-publish")
    queue = mq.queue("quorum", dead_letter_queue=dead)
    mq.publish(dead, "filler", delivery_mode=2)
    mq.publish(queue, "not marked persistent")
    mq.ch.basic_reject(mq.get(queue).tag, requeue=False)
    mq.channel().close()
    mq = restart()
    mq.assert_holds(queue)
    assert mq.get(dead, auto_ack=True).body == b"filler"
    mq.await_depth(dead, 1)
    mq = restart()
    mq.assert_holds(dead, "not marked persistent")
    mq.assert_holds(queue)


def test_time_to_live_runs_on(restart, connect):
    mq = connect()
    dead = mq.queue_name()
    queue = mq.queue("quorum", dead_letter_queue=dead)
    mq.publish(queue, "live")
    mq.publish(queue, "stale", expiration="300")
    mq = restart()
    mq.assert_holds(dead, "stale")
    mq.assert_holds(queue, "live")


def test_stream_keeps_its_offsets_and_each_group_its_position(restart, connect):
    mq = connect()
    stream = mq.queue("stream", max_length_bytes=4)
    mq.publish(stream, *"abcde")
    member = mq.consume(stream, 10, arguments={"x-stream-group": "g"})
    b, _, d, _ = member.take(4)
    for message in (b, d):
        member.channel.basic_ack(message.tag)
    sync(member.channel)
    mq.channel().close()
    mq = restart()
    mq.publish(stream, "f")
    for arguments, offsets in [({"x-stream-group": "g"}, [2, 4, 5]), ({"x-stream-offset": 0}, [2, 3, 4, 5])]:
        messages = mq.consume(stream, 10, arguments=arguments).take_exactly(len(offsets))
        assert [message.headers["x-stream-offset"] for message in messages] == offsets


@pytest.mark.parametrize("name", ["x-made-up", "owner"])
def test_unknown_argument_is_accepted_and_logged_once(server, connect, name):
    server.start()
    mq = connect()
    for _ in range(2):
        mq.ch.queue_declare(mq.queue_name(), durable=True, arguments={name: 1})
    assert server.output.count(f"the argument '{name}' is unknown") == 1
