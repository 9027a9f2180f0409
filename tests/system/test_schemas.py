"""Schemas at publish. tests/unit/test_schema.c has the validator."""

import json

import pika
import pytest

from amqp_support import Api, eventually
from http_support import Http
from mqtt_support import CONNACK, PUBACK, PUBREC, V5, V311, connect_packet, publish_packet, will

ORDER = {"type": "object", "required": ["id", "total"], "properties": {"total": {"type": "number"}}}
GOOD, BAD = '{"id": 1, "total": 2.5}', '{"id": 1, "total": "2.5"}'
FAULT = "field 'total' must be a number, not a string"
REFUSAL = f"schema 'order': {FAULT}"


@pytest.fixture
def api(server):
    server.start()
    return Api(port=15672 + server.offset)


@pytest.fixture
def mq(api, connect):
    return connect()


def define(api, name="order", schema=ORDER, **fields):
    api.post("definitions", schemas=[{"name": name, "schema": schema, **fields}])


def counts(api, name="order"):
    status = api.get("schemas", "/", name)
    return status["passed"], status["refused"], status["diverted"]


def refusal(mq, key, body, exchange="", **properties):
    channel = mq.channel()
    channel.confirm_delivery()
    with pytest.raises(pika.exceptions.ChannelClosedByBroker) as caught:
        channel.basic_publish(exchange, key, body, pika.BasicProperties(**properties))
    assert caught.value.reply_code == 406
    return caught.value.reply_text


def test_each_protocol_refuses_in_its_own_way(server, api, mq, mqtt, stomp):
    queue = mq.bound_queue("amq.topic", "#")
    define(api, exchange="amq.topic")

    assert refusal(mq, "a", BAD, "amq.topic") == f"PRECONDITION_FAILED - {REFUSAL}"

    client = mqtt.connect(V5)
    for qos, kind in (1, PUBACK), (2, PUBREC):
        client.send(publish_packet(V5, "a/b", BAD, qos))
        answer = client.expect(kind)
        assert (answer.reason, answer.props["reason_string"]) == (0x83, REFUSAL)
    old = mqtt.connect(V311)
    old.send(publish_packet(V311, "a/b", BAD, 1))
    assert old.until_closed() == []

    sender = stomp.connect()
    sender.post("SEND", BAD, destination="/topic/a")
    error = sender.expect("ERROR")
    assert REFUSAL in error["message"] + error.body.decode()

    assert Http(server).reason("POST", "/v1/topics/a/b", 400, data=BAD) == REFUSAL

    client.publish("a/b", GOOD, qos=2)
    mq.assert_holds(queue, GOOD)
    assert counts(api) == (1, 6, 0)
    assert api.get("schemas", "/", "order")["last_error"] == FAULT


def test_a_diverted_message_is_confirmed_marked_and_kept(server, api, mq, connect):
    queue = mq.bound_queue("amq.fanout")
    define(api, exchange="amq.fanout", invalid={"queue": "bad"})
    headers = {"mine": 1, "x-schema-error": "forged", "x-delay": 60000, "BCC": ["hidden"]}
    mq.publish("key", BAD, exchange="amq.fanout", delivery_mode=2, expiration="1", headers=headers)
    assert mq.routes("amq.fanout", "not JSON", delivery_mode=2)
    assert counts(api) == (0, 0, 2)
    server.kill()
    server.start()

    mq = connect()
    mq.publish("key", GOOD, "[]", exchange="amq.fanout")
    mq.assert_holds(queue, GOOD)
    first, second, third = mq.take("bad", 3)
    assert (first.body.decode(), first.method.exchange, first.method.routing_key) == (
        BAD,
        "amq.fanout",
        "key",
    )
    assert first.headers == {"mine": 1, "x-delay": 60000, "x-schema": "order", "x-schema-error": FAULT}
    assert second.headers["x-schema-error"].startswith("the body is not valid JSON: line 1, column 3")
    assert third.headers["x-schema-error"] == "the body must be an object, not an array"


def test_a_routing_key_narrows_it_and_copies_do_not_get_round(api, mq, mqtt):
    queue = mq.bound_queue("amq.topic", "#")
    define(api, exchange="amq.topic", routing_key="order.*")
    define(api, "reading", {"type": "number"}, exchange="amq.topic", routing_key="sensors/+/heat")
    mq.publish("order.created.again", "free", exchange="amq.topic")
    assert FAULT in refusal(mq, "order.created", BAD, "amq.topic")
    assert FAULT in refusal(mq, "other", BAD, "amq.topic", headers={"BCC": ["order.paid"]})
    client = mqtt.connect(V5)
    for topic, name in ("order/created", "order"), ("sensors/1/heat", "reading"):
        client.send(publish_packet(V5, topic, BAD, 1))
        assert client.expect(PUBACK).props["reason_string"].startswith(f"schema '{name}'")
    mq.assert_holds(queue, "free")


@pytest.mark.parametrize("guarded", ["queue", "exchange"])
def test_further_along_a_diversion_spares_the_other_queues_and_a_refusal_does_not(api, mq, guarded):
    inner = mq.exchange("fanout", durable=True)
    mq.ch.exchange_bind(inner, "amq.fanout")
    strict, audit = mq.bound_queue(inner), mq.bound_queue("amq.fanout")
    target = {guarded: strict if guarded == "queue" else inner}
    define(api, **target, invalid={"queue": "bad"})
    mq.publish("", GOOD, BAD, exchange="amq.fanout")
    define(api, **target)
    assert FAULT in refusal(mq, "", BAD, "amq.fanout")
    mq.assert_holds(strict, GOOD)
    mq.assert_holds(audit, GOOD, BAD)
    mq.assert_holds("bad", BAD)


def test_every_schema_must_pass_and_a_refusal_outweighs_a_diversion(api, mq):
    define(api, queue="q", invalid={"queue": "bad"})
    define(api, "small", {"maxProperties": 1}, queue="q", invalid={"queue": "bad"})
    define(api, "object", {"type": "object"}, queue="q")
    mq.publish("q", BAD)
    assert "schema 'object'" in refusal(mq, "q", "[]")
    mq.assert_holds("bad", BAD)
    mq.assert_holds("q")


def test_nothing_is_dropped_when_the_queue_for_invalid_messages_is_full_or_gone(api, mq):
    mq.queue(name="bad", max_length=0, overflow="reject-publish")
    define(api, queue="q", invalid={"queue": "bad"})
    with pytest.raises(pika.exceptions.NackError):
        mq.publish("q", BAD)
    channel = transaction(mq, "", "q", GOOD, BAD)
    with pytest.raises(pika.exceptions.ChannelClosedByBroker, match="'bad' is full"):
        channel.tx_commit()
    mq.ch.queue_delete("bad")
    assert "queue for invalid messages is missing" in refusal(mq, "q", BAD)
    mq.assert_holds("q")


def transaction(mq, exchange, key, *payloads):
    channel = mq.channel()
    channel.tx_select()
    for payload in payloads:
        channel.basic_publish(exchange, key, payload)
    channel.exchange_declare("amq.direct", passive=True)
    return channel


def test_a_transaction_is_refused_whole_or_diverts_at_its_commit(api, mq):
    define(api, queue="q")
    with pytest.raises(pika.exceptions.ChannelClosedByBroker, match="'total'"):
        transaction(mq, "", "q", GOOD, BAD)
    define(api, queue="q", invalid={"queue": "bad"})
    transaction(mq, "", "q", GOOD, BAD).tx_rollback()
    transaction(mq, "", "q", GOOD, BAD).tx_commit()
    mq.assert_holds("q", GOOD)
    mq.assert_holds("bad", BAD)
    assert counts(api) == (1, 0, 1)


def test_a_commit_meets_the_schemas_and_bindings_of_its_own_time(api, mq):
    define(api, "lenient", True, exchange="amq.fanout")
    define(api, queue="q")
    channel = transaction(mq, "amq.fanout", "", GOOD, BAD)
    mq.ch.queue_bind("q", "amq.fanout")
    with pytest.raises(pika.exceptions.ChannelClosedByBroker, match="'total'"):
        channel.tx_commit()
    mq.assert_holds("q")


def test_an_invalid_message_is_not_retained_and_a_good_one_can_be_cleared(api, mq, mqtt):
    def retained():
        reader = mqtt.connect()
        reader.subscribe("a")
        return [message.payload.decode() for message in reader.drain()]

    define(api, exchange="amq.topic", invalid={"queue": "bad"})
    client = mqtt.connect()
    for payload in GOOD, BAD:
        client.publish("a", payload, retain=True)
    assert retained() == [GOOD]
    client.publish("a", "", retain=True)
    assert retained() == []
    mq.assert_holds("bad", BAD)


def test_a_will_that_would_be_refused_is_refused_at_once(api, mqtt):
    define(api, exchange="amq.topic")
    client = mqtt.open(V5)
    client.send(connect_packet("id", V5, will=will("a", BAD)))
    assert client.expect(CONNACK).props["reason_string"].endswith(REFUSAL)


@pytest.mark.parametrize("invalid, queue", [(None, "r.failed"), ({"queue": "bad"}, "bad")])
def test_what_a_route_publishes_is_checked_too(api, mq, invalid, queue):
    define(api, queue="q", invalid=invalid)
    api.post("definitions", routes=[{"name": "r", "from": {"queue": "in"}, "to": {"queue": "q"}}])
    mq.publish("in", BAD, GOOD)
    mq.assert_holds("q", GOOD)
    assert FAULT in str(list(mq.get(queue).headers.values()))


def test_bodies_as_they_really_come(api, mq):
    define(api, queue="q")
    mq.publish("q", "\ufeff" + GOOD + "\r\n", '{"id": 123456789012345678901234567890, "total": 1}')
    for body, cause in [
        ("", "not valid JSON"),
        (b'{"id": "\xff"}', "not valid JSON"),
        ('{"id": 1, "total": "x", "total": 1}', "duplicate"),
        ("[" * 5000, "depth"),
        (json.dumps([0] * 250_001), "250000 values"),
        (json.dumps("x" * (4 << 20)), "4 MiB at most"),
    ]:
        assert cause in refusal(mq, "q", body)
    mq.await_depth("q", 2)


def test_a_wrong_definition_is_refused_with_its_place(api):
    for fields, cause in [
        ({"schema": {"properties": {"id": {"typ": "string"}}}}, "schema: properties.id: the keyword 'typ'"),
        ({"schema": None}, "'schema' is missing"),
        ({"exchange": "amq.topic"}, "either 'exchange' or 'queue'"),
        ({"queue": None, "exchange": "nowhere"}, "no exchange 'nowhere'"),
        ({"queue": None, "exchange": ""}, "default exchange"),
        ({"invalid": {"queue": "q"}}, "name another"),
        ({"invalid": "bad"}, "invalid: "),
        ({"routingkey": "a"}, "routingkey"),
    ]:
        schema = {"name": "order", "queue": "q", "schema": ORDER} | fields
        answer = api.request("POST", "definitions", json={"schemas": [schema]})
        assert answer.status_code == 400 and cause in answer.json()["reason"], answer.text
    assert api.get("schemas") == [] and api.status("GET", "queues", "/", "q") == 404


def test_it_goes_by_name_and_ends_with_its_definition_or_vhost(api, mq):
    define(api, queue="q")
    mq.ch.queue_delete("q")
    mq.queue(name="q")
    assert FAULT in refusal(mq, "q", BAD)
    with api.temporary_vhost() as vhost:
        define(api, vhost=vhost, queue="q")
        api.delete("parameters", "schema", "/", "order")
        mq.publish("q", BAD)
    eventually(lambda: api.get("schemas"), [])
    mq.assert_holds("q", BAD)


def test_the_counts_are_metrics(server, api, mq):
    define(api, queue="q", invalid={"queue": "bad"})
    mq.publish("q", GOOD, GOOD, BAD)
    lines = Http(server).request("GET", "/metrics", 200).text.splitlines()
    for name, count in ("passed", 2), ("refused", 0), ("diverted", 1):
        assert f'headrace_schema_{name}_total{{vhost="/",schema="order"}} {count}' in lines
