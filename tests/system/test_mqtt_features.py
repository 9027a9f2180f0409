"""MQTT 3.1, logins, $queue, and messages that do not fit the other side."""

import pika
import pytest

from mqtt_support import (
    CONNACK,
    CONNECT,
    DISCONNECT,
    PUBACK,
    SUBACK,
    SUBSCRIBE,
    V5,
    V31,
    V311,
    packet,
    publish_packet,
    string,
    u16,
)


@pytest.fixture(autouse=True)
def running(server):
    server.start()


@pytest.fixture
def amqp(server, running):
    with server.connect() as connection:
        channel = connection.channel()
        channel.confirm_delivery()
        yield channel


def log_in(mqtt, user=None, password=None):
    """The return code of MQTT 3.1.1."""
    flags = 2 | (user is not None) << 7 | (password is not None) << 6
    strings = b"".join(string(text) for text in ("id", user, password) if text is not None)
    client = mqtt.open(V311)
    client.send(packet(CONNECT, string("MQTT") + bytes([4, flags]) + u16(0) + strings))
    return client.expect(CONNACK).reason


@pytest.mark.parametrize(
    "user, password, code",
    [(None, None, 0), ("/:guest", "guest", 0), ("guest", "wrong", 4), ("missing:guest", "guest", 5)],
)
def test_login(mqtt, user, password, code):
    assert log_in(mqtt, user, password) == code


def test_v31_may_repeat_a_subscribe_and_is_never_told_of_its_session(mqtt):
    old = mqtt.persistent(V31)
    old.send(packet(SUBSCRIBE, u16(1) + string("a") + b"\x01", flags=0x0A))
    assert old.expect(SUBACK).codes == [1]
    old.disconnect()
    mqtt.publish("a", "kept")
    new = mqtt.resume(old)
    assert not new.connack.session_present
    assert new.payloads(1) == ["kept"]


def test_v31_has_no_way_to_refuse_a_filter_but_to_close(mqtt):
    client = mqtt.connect(V31)
    client.send(packet(SUBSCRIBE, u16(1) + string("a#") + b"\x01"))
    assert client.until_closed() == []


def test_long_client_ids_that_differ_only_at_the_end_are_two_sessions(mqtt):
    clients = [mqtt.persistent(client_id="é" * 500 + end).subscribe(end) for end in "ab"]
    mqtt.publish("b", "for b")
    assert [client.payloads(count) for client, count in zip(clients, (0, 1))] == [[], ["for b"]]


def test_many_subscriptions_keep_their_own_options(mqtt):
    client = mqtt.connect()
    for n in range(1, 31):
        client.subscribe(f"a/{n}/+", n % 2, subscription_ids=n)
    client.subscribe("a/#", 0, subscription_ids=99)
    assert client.unsubscribe("a/3/+") == [0]
    for n in (1, 3, 30):
        mqtt.publish(f"a/{n}/x")
    got = [(m.qos, sorted(m.props["subscription_ids"])) for m in client.exactly(3)]
    assert got == [(1, [1, 99]), (0, [99]), (0, [30, 99])]


def test_retained_message_is_only_for_the_new_subscription(mqtt):
    mqtt.publish("a/b", qos=2, retain=True)
    mqtt.publish("$hidden/b", retain=True)
    client = mqtt.connect().subscribe("a/#", 2, retain_handling=2, subscription_ids=1)
    [m] = client.subscribe("+/b", 0, subscription_ids=2).exactly(1)
    assert (m.topic, m.qos, m.props) == ("a/b", 0, {"subscription_ids": [2]})


def test_no_local_can_be_changed(mqtt):
    client = mqtt.connect()
    for no_local in (True, False, True):
        client.subscribe("a", no_local=no_local).publish("a")
        client.exactly(0 if no_local else 1)


def test_deleting_the_queue_ends_the_session(mqtt, amqp):
    client = mqtt.persistent(client_id="c").subscribe("a")
    amqp.queue_delete("mqtt-subscription-c")
    assert [(p.kind, p.reason) for p in client.until_closed()] == [(DISCONNECT, 0x98)]
    assert not mqtt.persistent(client_id="c").connack.session_present


class TestQueues:
    def test_publishing_declares_the_queue(self, mqtt, amqp):
        mqtt.publish("$queue/jobs.eu/1", "job")
        amqp.queue_declare("jobs.eu/1", durable=True)
        method, _, body = amqp.basic_get("jobs.eu/1")
        assert (method.exchange, method.routing_key, body) == ("", "jobs.eu/1", b"job")

    def test_job_of_a_lost_worker_goes_to_another(self, mqtt, amqp):
        amqp.queue_declare("q", durable=True, arguments={"x-queue-type": "quorum"})
        amqp.basic_publish("", "q", b"job")
        lost = mqtt.connect().subscribe("$queue/q")
        lost.receive(ack=False)
        other = mqtt.connect().subscribe("$queue/q")
        lost.drop()
        [m] = other.exactly(1)
        assert (m.topic, m.payload, m.qos) == ("$queue/q", b"job", 1)
        assert m.props["user"] == [("x-delivery-count", "1")]

    def test_refused_and_oversized_messages_are_dead_lettered(self, mqtt, amqp):
        amqp.queue_declare("q", arguments={"x-dead-letter-queue": "dead"})
        worker = mqtt.connect(maximum_packet_size=100).subscribe("$queue/q")
        for payload in ("x" * 100, "bad"):
            mqtt.publish("$queue/q", payload)
        worker.ack(PUBACK, worker.receive(ack=False).packet_id, 0x80)
        assert mqtt.connect().subscribe("$queue/dead").payloads(2) == ["x" * 100, "bad"]

    def test_full_queue_is_never_acknowledged(self, mqtt, amqp):
        amqp.queue_declare("q", arguments={"x-max-length": 0, "x-overflow": "reject-publish"})
        new, old = mqtt.connect(V5), mqtt.connect(V311)
        for client in (new, old):
            client.send(publish_packet(client.version, "$queue/q", qos=1))
        assert new.expect(PUBACK).reason == 0x97
        assert old.until_closed() == []

    def test_deleting_the_queue_disconnects_its_workers(self, mqtt, amqp):
        worker = mqtt.connect().subscribe("$queue/q")
        mqtt.publish("$queue/q")
        worker.receive(ack=False)
        amqp.queue_delete("q")
        worker.assert_kicked(0x98)

    def test_amqp_request_is_answered(self, mqtt, amqp):
        worker = mqtt.connect().subscribe("$queue/q")
        replies = amqp.queue_declare("", exclusive=True).method.queue
        amqp.basic_publish("", "q", b"", pika.BasicProperties(reply_to=replies, correlation_id="7"))
        props = worker.receive().props
        worker.publish(props["response_topic"], "answer", correlation_data=props["correlation_data"])
        _, props, body = amqp.basic_get(replies)
        assert (props.correlation_id, body) == ("7", b"answer")


class TestText:
    def test_properties_that_fit_no_header_arrive_unchanged(self, mqtt):
        names = ["n" * 300, "CC", "x-correlation-id", "x-reply-to-topic", "x-mqtt-user-property", ""]
        props = {
            "user": [(name, "a\r\nb") for name in names],
            "content_type": "t" * 300,
            "correlation_data": b"",
            "response_topic": "$queue/a.b",
        }
        subscriber = mqtt.connect().subscribe("a")
        mqtt.publish("a", **props)
        assert subscriber.receive().props == props

    def test_what_mqtt_cannot_hold_is_mended_or_left_out(self, mqtt, amqp):
        subscriber = mqtt.connect().subscribe("#")
        headers = {"nul": "a\0b", "binary": b"\xff", "long": "x" * 70_000, "lines": "a\nb"}
        properties = pika.BasicProperties(headers=headers | {"x-reply-to-topic": "#"}, content_type=b"\xff")
        for key in ("", b"a.+.#\0\xff.b/c"):
            amqp.basic_publish("amq.topic", key, b"", properties)
        [m] = subscriber.exactly(1)
        assert (m.topic, m.props) == ("a/_/___/b.c", {"user": [("lines", "a\nb")]})

    def test_forbidden_byte_is_found_anywhere_in_a_topic(self, mqtt):
        for length in (1, 7, 8, 9, 17):
            for place in range(length):
                client = mqtt.connect()
                byte = b"+#\0\xff"[(length + place) % 4]
                client.send(publish_packet(V5, b"t" * place + bytes([byte]) + b"t" * (length - place - 1)))
                client.assert_kicked(0x81, 0x90)
