"""A client that is too slow or too fast affects only its own traffic."""

import pytest
from pika import spec

from amqp_support import eventually
from traffic import Load, depth, fill


@pytest.mark.parametrize("no_ack", [True, False], ids=["automatic acks", "manual acks"])
def test_a_consumer_that_stops_reading_leaves_the_messages_in_the_queue(server, connect, no_ack):
    server.start()
    mq = connect()
    queue, stuck = mq.queue("classic", name="load-0"), mq.wire()
    stuck.call(spec.Basic.Consume(queue=queue, no_ack=no_ack), spec.Basic.ConsumeOk)
    fill(server, "load", "--size 50000", 2000)
    assert depth(server, queue) > 1500  # the rest are in the sockets' buffers

    other = mq.consume(queue, prefetch=10)
    assert len(other.take(10)) == 10

    for _ in range(1990):
        stuck.expect(spec.Basic.Deliver)
        assert len(stuck.content()[1]) == 50000
    assert depth(server, queue) == 0


def test_a_flooding_publisher_does_not_starve_other_clients(server, connect):
    server.start()
    mq = connect()
    queue, flooded = mq.queue("quorum"), mq.queue("classic", name="load-0", max_length=1000)
    flood = Load(server, "--queue-arg x-max-length=1000 --consumers 0 --publishers 2 --window 60000")
    eventually(lambda: mq.status(flooded).message_count)
    for number in map(str, range(3)):
        connect().publish(queue, number)
        mq.assert_holds(queue, number)
    assert flood.process.poll() is None
    server.stop()
    assert flood.outcome()["confirmed"] > 0
