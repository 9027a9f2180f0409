"""What MQTT clients find after the broker was killed, or stopped."""

import pytest

from mqtt_support import PUBCOMP, PUBREC, PUBREL, V5, V311, publish_packet, will


def test_session_keeps_its_backlog_and_the_options_of_its_subscriptions(mqtt, restart):
    old = mqtt.persistent()
    old.subscribe("a/+", 2, no_local=True, retain_as_published=True, subscription_ids=7).subscribe("b", 0)
    assert old.subscribe("gone").unsubscribe("gone") == [0]
    old.disconnect()
    mqtt.connect().publish("a/1", "before", qos=2, content_type="a/b", user=[("k", "v")])
    restart()
    new = mqtt.resume(old)
    [m] = new.exactly(1)
    assert (m.payload, m.qos) == (b"before", 2)
    assert m.props == {"subscription_ids": [7], "content_type": "a/b", "user": [("k", "v")]}
    new.publish("a/own")
    for name in ("a/2", "gone", "b"):
        mqtt.publish(name, retain=True)
    assert [(m.topic, m.qos, m.retain) for m in new.exactly(2)] == [("a/2", 1, True), ("b", 0, False)]


def test_sessions_that_ended_stay_gone(mqtt, restart):
    clean, discarded = mqtt.connect(V311).subscribe("a"), mqtt.persistent().subscribe("a")
    mqtt.connect(client_id=discarded.client_id)
    restart()
    for old in (clean, discarded):
        assert not mqtt.persistent(client_id=old.client_id).connack.session_present


def test_session_still_expires_and_leaves_its_will(mqtt, restart):
    lasting = mqtt.persistent(V311)
    brief = mqtt.persistent(session_expiry=1, will=will("w", retain=True, will_delay=600))
    restart()
    assert mqtt.connect().subscribe("w").receive().payload == b"gone"
    assert not mqtt.persistent(client_id=brief.client_id).connack.session_present
    mqtt.resume(lasting)


def test_will_is_published_once(mqtt, restart):
    watcher = mqtt.persistent().subscribe("w")
    watcher.disconnect()
    mqtt.persistent(will=will("w", "revoked")).disconnect()
    mqtt.persistent(will=will("w", "due"))
    restart()
    mqtt.persistent()  # its CONNACK follows a sync
    restart()
    assert mqtt.resume(watcher).payloads(1) == ["due"]


def test_retained_messages_survive(mqtt, restart):
    publisher = mqtt.connect()
    for name, payload in [("r/a", "old"), ("r/a", "new"), ("r/b/c", "deep"), ("r/b", "x"), ("r/b", "")]:
        publisher.publish(name, payload, qos=2, retain=True, message_expiry=600)
    restart()
    got = mqtt.connect().subscribe("r/#", 2).exactly(2)
    assert sorted((m.topic, m.payload, m.qos, m.retain) for m in got) == [
        ("r/a", b"new", 2, True),
        ("r/b/c", b"deep", 2, True),
    ]
    assert all(500 < m.props["message_expiry"] <= 600 for m in got)


def test_unacknowledged_qos1_comes_again_as_a_duplicate(mqtt, restart):
    old = mqtt.persistent().subscribe("a")
    mqtt.publish("a", "pending")
    assert not old.receive(ack=False).dup
    restart()
    assert [(m.payload, m.dup) for m in mqtt.resume(old).exactly(1)] == [(b"pending", True)]


@pytest.mark.parametrize("version", [V311, V5])
def test_incoming_qos2_id_is_taken_until_it_is_released(mqtt, restart, version):
    subscriber, publisher = mqtt.persistent().subscribe("a", 2), mqtt.persistent(version)
    subscriber.disconnect()
    for again in (False, True):
        publisher.send(publish_packet(version, "a", "first", 2, dup=again, packet_id=7))
        publisher.expect(PUBREC)
        if again:
            publisher.ack(PUBREL, 7)
            assert publisher.expect(PUBCOMP).reason == 0
        restart()
        publisher = mqtt.resume(publisher)
    publisher.last_id = 6
    publisher.publish("a", "second", 2)
    assert mqtt.resume(subscriber).payloads(2) == ["first", "second"]


@pytest.mark.parametrize("name, topic", [("a", "a"), ("$share/g/a", "a"), ("$queue/q", "$queue/q")])
def test_outgoing_qos2_goes_on_from_each_state(mqtt, restart, name, topic):
    subscriber = mqtt.persistent().subscribe(name, 2, subscription_ids=3)
    for payload in ("completed", "received", "sent"):
        mqtt.publish(topic, payload, 2)
    subscriber.receive()
    received, sent = subscriber.exactly(2, ack=False)
    subscriber.ack(PUBREC, received.packet_id)
    subscriber.expect(PUBREL)
    restart()
    rival = mqtt.connect().subscribe(name, 2)
    assert rival.drain() == []
    subscriber = mqtt.resume(subscriber)
    assert subscriber.expect(PUBREL).packet_id == received.packet_id
    subscriber.ack(PUBCOMP, received.packet_id)
    [m] = subscriber.exactly(1)
    assert (m.topic, m.payload, m.packet_id, m.dup) == (topic, b"sent", sent.packet_id, True)
    assert (m.props, subscriber.pending) == ({"subscription_ids": [3]}, [])
    subscriber.subscribe("sync")
    restart()
    subscriber = mqtt.resume(subscriber)
    assert subscriber.drain() == subscriber.pending == []


def test_shared_subscription_lasts_as_long_as_a_durable_member(mqtt, restart):
    mqtt.connect().subscribe("$share/g/a").disconnect()
    first = mqtt.connect().subscribe("$share/g/a").subscribe("$share/h/b")
    member = mqtt.persistent().subscribe("$share/g/a").subscribe("$share/h/b")
    assert member.unsubscribe("$share/h/b") == [0]
    member.disconnect()
    assert first.unsubscribe("$share/g/a") == [0]
    first.publish("a", "kept")
    restart()
    mqtt.publish("b", "for nobody")
    assert mqtt.resume(member).subscribe("$share/h/b").payloads(1) == ["kept"]
