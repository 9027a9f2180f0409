"""Backlogs, slow subscribers and bad packets."""

import contextlib
import random
import socket

import pytest

from mqtt_support import (
    CONNACK,
    DISCONNECT,
    PUBACK,
    PUBLISH,
    PUBREL,
    UNSUBSCRIBE,
    V5,
    V311,
    connect_packet,
    packet,
    properties,
    publish_packet,
    string,
    subscribe_packet,
    u16,
    unique,
    varint,
    will,
)


def test_offline_session_keeps_only_the_newest(mqtt, server):
    server.start("--mqtt-offline-messages", "3")
    offline, online = mqtt.persistent().subscribe("a"), mqtt.connect(receive_maximum=1).subscribe("a")
    offline.disconnect()
    for n in range(10):
        mqtt.publish("a", str(n))
    assert mqtt.resume(offline).payloads(3) == ["7", "8", "9"]
    assert online.payloads(10) == list("0123456789")


def test_id_of_a_dropped_qos2_message_is_released(mqtt, server):
    server.start("--mqtt-offline-messages", "1")
    old = mqtt.persistent().subscribe("a", 2)
    mqtt.publish("a", "dropped", 2)
    dropped = old.receive(ack=False)
    old.drop()
    mqtt.publish("a", "kept", 2)
    new = mqtt.resume(old)
    assert new.expect(PUBREL).packet_id == dropped.packet_id
    [m] = new.exactly(1)
    assert m.payload == b"kept" and m.packet_id != dropped.packet_id


def test_subscriber_that_stops_reading_loses_the_oldest_and_slows_nobody(mqtt, server):
    server.start("--mqtt-online-size", "2MiB", "--memory-limit", "16MiB")
    stuck, lively = mqtt.connect().subscribe("a", 0), mqtt.connect().subscribe("a", 0)
    count = 1000
    for n in range(count):
        mqtt.publish("a", u16(n) + bytes(50_000), qos=0)
        assert lively.receive().payload[:2] == u16(n)
    numbers = [stuck.receive().payload[:2]]
    while numbers[-1] != u16(count - 1):
        numbers.append(stuck.receive().payload[:2])
    assert numbers == sorted(numbers) and len(numbers) < count / 2
    assert "publishers are blocked" not in server.output


def test_window_has_a_limit_of_the_brokers(mqtt, server):
    server.start("--mqtt-max-in-flight", "2")
    subscriber = mqtt.connect(V311).subscribe("a")
    for payload in "abc":
        mqtt.publish("a", payload)
    subscriber.settle(subscriber.exactly(2, ack=False)[1])
    assert subscriber.payloads(1) == ["c"]


def test_alarm_holds_publishes_but_not_pings_or_acknowledgements(mqtt, server):
    server.start()
    old = mqtt.persistent().subscribe("a")
    old.disconnect()
    for payload in "ab":
        mqtt.publish("a", payload)
    server.stop()
    server.start("--disk-reserve", "1000000GB")
    client = mqtt.resume(old, receive_maximum=1)
    client.send(publish_packet(V5, "a", "held", qos=1))
    assert client.payloads(2) == ["a", "b"]
    assert client.pending == []


def test_retained_message_past_the_table_limit_is_refused(mqtt, server):
    server.start("--table-limit", "64KiB")
    client = mqtt.connect()
    client.publish("a", bytes(40_000), retain=True)
    client.send(publish_packet(V5, "b", bytes(40_000), qos=1, retain=True))
    refusal = client.expect(PUBACK)
    assert refusal.reason == 0x97 and "--table-limit" in refusal.props["reason_string"]
    client.publish("a", b"", retain=True)
    client.publish("b", bytes(40_000), retain=True)


def test_retained_messages_stop_at_a_full_backlog(mqtt, server):
    server.start("--mqtt-online-messages", "3")
    for n in range(5):
        mqtt.publish(f"a/{n}", retain=True)
    mqtt.connect().subscribe("a/#").exactly(3)
    assert "misses retained messages" in server.output


@pytest.mark.parametrize(
    "data",
    [bytes([PUBLISH << 4]) + varint(1 << 20), publish_packet(V5, "a", bytes(1025))],
    ids=["announced", "whole"],
)
def test_oversized_packet_is_refused_with_its_cause(mqtt, server, data):
    server.start("--max-message-size", "1KiB")
    client = mqtt.connect()
    client.publish("a", bytes(1024))
    client.send(data)
    [goodbye] = client.until_closed()
    assert (goodbye.kind, goodbye.reason) == (DISCONNECT, 0x95)
    assert "--max-message-size" in goodbye.props["reason_string"]
    assert server.output.count("--max-message-size") == 1


def test_wrong_protocol_is_named_in_the_log(mqtt, server):
    server.start()
    client = mqtt.open()
    client.send(b"GET / HTTP/1.1\r\n\r\n")
    assert client.until_closed() == []
    assert "it speaks HTTP, but this port is for MQTT" in server.output


def test_stopping_is_announced(mqtt, server):
    server.start()
    client = mqtt.connect()
    server.stop()
    assert [(p.kind, p.reason) for p in client.until_closed()] == [(DISCONNECT, 0x8B)]


def conversation(chance):
    version = chance.choice([3, 4, 5, 5])
    props = {"response_topic": "r", "user": [("k", "v")], "message_expiry": 5, "correlation_data": b"\0"}
    names = ["a/b", "a/+", "#", "$share/g/a/#", "$queue/q"]
    packets = [
        connect_packet(
            chance.choice("xyz"), version, chance.random() < 0.3, will=will("a/w", **props), session_expiry=9
        )
    ]
    for _ in range(20):
        topic, name, number = chance.choice(["a/b", "$queue/q"]), chance.choice(names), chance.randint(1, 4)
        qos, retain = chance.randrange(3), chance.random() < 0.3
        choices = [
            publish_packet(version, topic, "p", qos, retain, packet_id=number, topic_alias=number, **props),
            subscribe_packet(version, [(name, qos)], subscription_ids=number),
            packet(UNSUBSCRIBE, u16(1) + properties(version, {}) + string(name)),
            packet(chance.randint(4, 7), u16(number)),
        ]
        packets.append(chance.choice(choices))
    return bytearray(b"".join(packets))


def test_damaged_conversations_harm_nobody_else(mqtt, server):
    server.start()
    bystander = mqtt.connect().subscribe("a/#", 0)
    chance = random.Random(1883)
    for _ in range(300):
        data = conversation(chance)
        for _ in range(chance.randrange(3)):
            data[chance.randrange(data.index(b"guest\0\5guest") + 12, len(data))] = chance.randrange(256)
        if chance.random() < 0.2:
            data[chance.randrange(40)] = chance.randrange(256)
        client = mqtt.open()
        with contextlib.suppress(ConnectionError), client.sock:
            client.send(data)
            client.sock.shutdown(socket.SHUT_WR)
            while client.sock.recv(1 << 16):
                pass
    assert bystander.drain()
    server.kill()
    server.start()
    client = mqtt.open()
    client.send(connect_packet(unique()))
    assert client.read().kind == CONNACK
