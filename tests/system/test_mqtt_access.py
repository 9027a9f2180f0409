"""Permissions, as sessions, wills and retained messages meet them."""

import pytest
import requests

from mqtt_support import CONNACK, PUBACK, V5, connect_packet, publish_packet, will
from server import HOST

ALICE = ("alice", "secret")
EVERYTHING = {"configure": ".*", "write": ".*", "read": ".*"}


@pytest.fixture
def api(server):
    def call(method, path, **body):
        url = f"http://{HOST}:{15672 + server.offset}/api/{path}"
        requests.request(method, url, json=body, auth=("guest", "guest")).raise_for_status()

    server.start()
    call("PUT", "users/alice", password="secret", tags="")
    call("PUT", "permissions/%2F/alice", **EVERYTHING)
    return call


def allow_topics(api, pattern):
    api("PUT", "topic-permissions/%2F/alice", exchange="amq.topic", read=pattern, write=pattern)


def test_client_is_held_to_the_topics_of_its_id(mqtt, api):
    allow_topics(api, r"^{client_id}\.")
    client = mqtt.connect(client_id="c", login=ALICE)
    assert client.subscribe_many([("c/#", 1), ("d/#", 1), ("$share/g/d/#", 1)]) == [1, 0x87, 0x87]
    client.send(publish_packet(V5, "d/a", "x", qos=1, retain=True))
    assert client.expect(PUBACK).reason == 0x87
    assert mqtt.connect().subscribe("#").drain() == []
    other = mqtt.open()
    other.send(connect_packet("e", will=will("d/a"), login=ALICE))
    assert [(p.kind, p.reason) for p in other.until_closed()] == [(CONNACK, 0x87)]


def test_change_ends_a_live_subscription_and_a_will(mqtt, api):
    watcher = mqtt.connect().subscribe("w")
    old = mqtt.persistent(login=ALICE, will=will("w")).subscribe("a").subscribe("b")
    allow_topics(api, "^a$")
    old.assert_kicked(0x98)
    watcher.send(publish_packet(V5, "b", qos=1))
    assert watcher.expect(PUBACK).reason == 0x10  # no subscriber
    watcher.publish("a", "allowed")
    assert mqtt.resume(old, login=ALICE).payloads(1) == ["allowed"]
    assert watcher.drain() == []


def test_session_of_another_user_shows_only_what_this_one_may_read(mqtt, api):
    allow_topics(api, "^a$")
    old = mqtt.persistent().subscribe("a").subscribe("b")
    old.disconnect()
    for name in "ba":
        mqtt.publish(name, name)
    assert mqtt.resume(old, login=ALICE).payloads(1) == ["a"]


def test_deleting_a_vhost_takes_its_sessions_and_retained_messages(mqtt, api, server):
    def create():
        api("PUT", "vhosts/shop")
        api("PUT", "permissions/shop/alice", **EVERYTHING)

    login = ("shop:alice", "secret")
    create()
    old = mqtt.persistent(login=login, will=will("w", retain=True)).subscribe("$share/g/b")
    old.publish("a", retain=True)
    assert mqtt.connect().subscribe("#").drain() == []
    api("DELETE", "vhosts/shop")
    old.assert_kicked(0x98)
    create()
    server.kill()
    server.start()
    new = mqtt.persistent(client_id=old.client_id, login=login)
    assert not new.connack.session_present
    assert new.subscribe("#").drain() == []
