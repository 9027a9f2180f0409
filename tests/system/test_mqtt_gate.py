"""No MQTT packet leaves before what it promises is on disk, and what promises nothing does not wait."""

import contextlib

import pytest

from mqtt_support import (
    CONNACK,
    PUBACK,
    PUBCOMP,
    PUBLISH,
    PUBREC,
    PUBREL,
    SUBACK,
    UNSUBACK,
    UNSUBSCRIBE,
    V5,
    connect_packet,
    packet,
    publish_packet,
    string,
    subscribe_packet,
    u16,
)


@pytest.fixture
def withheld(server, disk):
    """While the body runs and for a moment after it, no sync ends, and the client gets no such packet."""
    server.start(env=disk.environment)

    @contextlib.contextmanager
    def withheld(client, kind):
        disk.begin("hang")
        try:
            yield
            with pytest.raises(TimeoutError):
                client.expect(kind, 0.15)
        finally:
            disk.end("hang")
        client.expect(kind)

    return withheld


def test_changes_to_a_durable_session(mqtt, withheld):
    client = mqtt.open()
    with withheld(client, CONNACK):
        client.send(connect_packet("c", session_expiry=60))
    with withheld(client, SUBACK):
        client.send(subscribe_packet(V5, [("a", 1)]))
    with withheld(client, UNSUBACK):
        client.send(packet(UNSUBSCRIBE, u16(2) + b"\0" + string("a")))


@pytest.mark.parametrize("topic, retain", [("kept", False), ("other", True), ("$queue/q", False)])
def test_puback(mqtt, withheld, topic, retain):
    mqtt.persistent().subscribe("kept").disconnect()
    client = mqtt.connect()
    with withheld(client, PUBACK):
        client.send(publish_packet(V5, topic, "x", qos=1, retain=retain))


def test_incoming_qos2(mqtt, withheld):
    subscriber, publisher = mqtt.connect().subscribe("a", 2), mqtt.persistent()
    with withheld(publisher, PUBREC):
        publisher.send(publish_packet(V5, "other", qos=2, packet_id=1))
    with withheld(publisher, PUBCOMP):
        publisher.ack(PUBREL, 1)
    with withheld(subscriber, PUBLISH):
        publisher.send(publish_packet(V5, "a", qos=2, packet_id=2))


def test_outgoing_qos2(mqtt, withheld):
    subscriber = mqtt.persistent(receive_maximum=1).subscribe("a", 2)
    for _ in range(2):
        mqtt.publish("a", qos=2)
    first = subscriber.receive(ack=False)
    with withheld(subscriber, PUBREL):
        subscriber.ack(PUBREC, first.packet_id)
    with withheld(subscriber, PUBLISH):
        subscriber.ack(PUBCOMP, first.packet_id)


def test_clean_sessions_do_not_wait_for_the_disk(mqtt, withheld):
    subscriber, publisher, durable = mqtt.connect(), mqtt.connect(), mqtt.persistent()
    with withheld(durable, SUBACK):
        durable.send(subscribe_packet(V5, [("other", 1)]))
        subscriber.subscribe("a", 2)
        for qos in range(3):
            publisher.publish("a", qos=qos)
            assert subscriber.receive().qos == qos
