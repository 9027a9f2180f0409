"""Routes: a source queue, steps and sinks."""

import pytest

from amqp_support import Api, bodies, eventually, unique

api = Api()


def test_moves_messages_in_order_with_their_properties(routes):
    mq = routes.mq
    mq.queue(name="in")
    mq.publish("in", *"abc", message_id="m", headers={"kept": 1, "old": 1, "gone": 1}, priority=3)
    routes.define({"set_headers": {"old": "new", "gone": None, "source": "legacy"}})
    mq.publish("in", "d")
    moved = mq.take("out", 4)
    assert bodies(moved) == list("abcd")
    assert (moved[0].props.message_id, moved[0].props.priority) == ("m", 3)
    assert moved[0].headers == {"kept": 1, "old": "new", "source": "legacy"}
    routes.await_status(state="running", moved=4, failed=0, under_way=0, last_error=None)
    mq.assert_holds("in")


def test_a_filter_drops_what_it_does_not_match_and_fails_what_it_cannot_read(routes):
    routes.define({"filter": "body.total > 5"})
    routes.mq.publish("in", '{"total": 1}', "<xml/>", '{"total": 9}', '{"total": 9%s}' % (" " * 2**20))
    routes.mq.assert_holds("out", '{"total": 9}')
    not_json, too_long = routes.failures(2)
    assert not_json == "steps[0]: filter: the selector looks into the body, which is not JSON"
    assert "1 MiB at most" in too_long
    routes.await_status(moved=1, filtered=1)


def test_every_sink_whose_when_matches_gets_a_copy(routes):
    to = [
        {"when": "n > 1", "queue": "two"},
        {"when": "n > 2", "queue": "three"},
        {"otherwise": True, "queue": "rest"},
        {"queue": "all"},
    ]
    routes.define(to=to)
    for n in (1, 2, 3):
        routes.mq.publish("in", str(n), headers={"n": n})
    for queue, held in {"all": "123", "two": "23", "three": "3", "rest": "1"}.items():
        routes.mq.assert_holds(queue, *held)


def test_a_message_that_no_sink_takes_is_not_dropped(routes):
    routes.define(to=[{"when": "n = 1", "exchange": "amq.direct", "routing_key": "unbound"}])
    routes.mq.publish("in", "a", headers={"n": 1})
    routes.mq.publish("in", "b")
    unroutable, unmatched = routes.failures(2)
    assert "has no queue for the routing key 'unbound'" in unroutable and "no when matches" in unmatched

    routes.define(to={"exchange": "amq.direct", "mandatory": False})
    routes.mq.publish("in", "c")
    routes.await_status(moved=1, failed=0)


def test_an_exchange_gets_the_messages_own_key_and_cc_is_not_routed_again(routes):
    mq = routes.mq
    routes.define(to={"exchange": "amq.topic"})
    mq.ch.queue_bind("in", "amq.direct", "a.b")
    wanted, copied = mq.bound_queue("amq.topic", "a.*"), mq.bound_queue("amq.topic", "cc")
    mq.publish("a.b", "m", exchange="amq.direct", headers={"CC": ["cc"]})
    mq.assert_holds(wanted, "m")
    mq.assert_holds(copied)


def test_a_failed_message_goes_unchanged_to_the_dead_letter_target(routes):
    source, dead = routes.mq.queue_with_dlq()
    routes.define({"set_headers": {"a": 1}}, {"filter": "body.x = 1"}, source=source)
    routes.mq.publish(source, "bad", '{"x": 1}')
    (letter,) = routes.mq.take(dead, 1)
    assert letter.body == b"bad" and "a" not in letter.headers
    assert letter.headers["x-route"] == "r" and letter.headers["x-route-error"].startswith("steps[1]: filter")
    assert letter.headers["x-death"][0]["queue"] == source
    routes.mq.assert_holds("out", '{"x": 1}')
    assert not routes.mq.queue_exists("r.failed")


def test_a_dead_letter_target_that_leads_nowhere_loses_nothing(routes):
    routes.mq.queue(name="in", dead_letter_exchange="missing")
    routes.define({"filter": "body.x = 1"})
    routes.mq.publish("in", "bad")
    assert len(routes.failures(1)) == 1


def test_a_schema_that_refuses_a_message_fails_it(routes):
    routes.define()
    api.put("schemas", routes.mq.vhost, "s", queue="out", schema={"required": ["id"]})
    routes.mq.publish("in", "{}", '{"id": 1}')
    routes.mq.assert_holds("out", '{"id": 1}')
    assert "id" in routes.failures(1)[0]


def test_a_full_sink_holds_the_route_up_and_no_other_sink_gets_ahead(routes):
    mq = routes.mq
    mq.queue(name="small", max_length=2, overflow="reject-publish")
    routes.define(to=[{"queue": "out"}, {"queue": "small"}])
    mq.publish("in", *"abcde")
    routes.await_status(state="down", last_error="queue 'small' is full", moved=2, under_way=3)
    mq.assert_holds("out", *"ab")
    assert bodies(mq.get("small", auto_ack=True) for _ in range(5)) == list("abcde")
    mq.assert_holds("out", *"cde")
    routes.await_status(state="running", moved=5)


def test_a_route_that_is_replaced_or_deleted_gives_back_what_it_holds_untried(routes):
    mq = routes.mq
    mq.queue(name="in", delivery_limit=0)
    mq.queue(name="out", max_length=1, overflow="reject-publish")
    routes.define()
    mq.publish("in", *"abc")
    routes.await_status(moved=1, under_way=2)
    routes.define({"set_headers": {"v": 2}})
    routes.await_status(moved=0, under_way=2)
    api.delete("routes", mq.vhost, "r")
    mq.assert_holds("in", *"bc")
    assert mq.status("in").consumer_count == 0


@pytest.mark.parametrize("queue", ["in", "out"])
def test_waits_for_a_queue_that_is_deleted_to_come_back(routes, queue):
    mq = routes.mq
    routes.define()
    routes.await_status(state="running")
    mq.ch.queue_delete(queue)
    if queue == "out":
        mq.publish("in", "m")
    routes.await_status(state="down")
    assert f"'{queue}'" in routes.status()["last_error"]
    mq.queue(name=queue)
    if queue == "in":
        mq.publish("in", "m")
    mq.assert_holds("out", "m")


def test_a_stream_is_read_from_its_start_and_keeps_the_routes_place(routes):
    routes.mq.queue("stream", name="in")
    routes.mq.publish("in", "a")
    routes.define()
    routes.mq.assert_holds("out", "a")
    routes.define({"set_headers": {"v": 2}})
    routes.mq.publish("in", "b")
    routes.mq.assert_holds("out", "b")


def test_routes_that_feed_each_other_starve_nobody(routes):
    routes.define(name="there", source="a", to={"queue": "b"})
    routes.define(name="back", source="b", to={"queue": "a"})
    routes.define()
    routes.mq.publish("a", "round")
    eventually(lambda: routes.status("back")["moved"] > 100)
    routes.mq.publish("in", "m")
    routes.mq.assert_holds("out", "m")
    api.delete("routes", routes.mq.vhost, "back")
    routes.mq.assert_holds("b", "round")


WRONG = [
    ({"from": "in"}, "from must be a source"),
    ({"from": {"qeue": "in"}}, "from: it must have one of the members queue"),
    ({"from": {"queue": "in", "vhost": "/"}}, "from: 'vhost' is unknown"),
    ({"from": {"queue": "r.failed"}}, "where this route puts what fails"),
    ({"step": []}, "'step' is unknown"),
    ({"steps": {"filter": "a = 1"}}, "steps must be a list"),
    ({"steps": [{"filter": "a = 1", "jq": "."}]}, "steps[0]: it must have one member"),
    ({"steps": [{"filter": "a = 1"}, {"filter": "a = "}]}, "steps[1]: filter: "),
    ({"steps": [{"grep": "a"}]}, "steps[0]: 'grep' is unknown"),
    ({"steps": [{"filter": "a = 1"}] * 65}, "64 at most"),
    ({"to": None}, "to is missing"),
    ({"to": []}, "from 1 to 64"),
    ({"to": {"queue": "in"}}, "is also the source"),
    ({"to": {"queue": "out", "vhost": "/"}}, "to: 'vhost' is unknown"),
    ({"to": {"queue": "amq.mine"}}, "reserved"),
    ({"to": {"exchange": "missing"}}, "there is no exchange 'missing'"),
    ({"to": [{"queue": "out"}, {"queue": "b", "when": "a ="}]}, "to[1]: when: "),
]


def test_a_wrong_definition_is_refused_with_its_place_and_changes_nothing(routes):
    for members, cause in WRONG:
        route = {"from": {"queue": "in"}, "to": {"queue": "out"}} | members
        answer = api.request("PUT", "routes", routes.mq.vhost, "r", json=route)
        assert answer.status_code == 400 and cause in answer.json()["reason"], (members, answer.text)
    assert api.get("routes", routes.mq.vhost) == api.get("queues", routes.mq.vhost) == []


@pytest.fixture
def member(routes):
    """The API as a user who is no administrator."""
    name = unique("user")
    api.put("users", name, password="secret", tags="policymaker")
    user = Api(name, "secret")
    user.may = lambda **patterns: api.grant(routes.mq.vhost, name, **patterns)
    yield user
    api.delete("users", name)


def test_defining_takes_the_permissions_that_the_route_uses(routes, member):
    vhost, needed = routes.mq.vhost, {"configure": "^(in|out)$", "read": "^in$", "write": "^amq.default$"}
    for right in needed:
        member.may(**needed | {right: ""})
        answer = routes.put(api=member)
        assert answer.status_code == 403 and f"{right} access" in answer.text
    assert api.get("queues", vhost) == []
    member.may(**needed)
    assert routes.put(api=member).status_code == 201

    routes.mq.queue(name="theirs.failed")
    assert routes.put(name="theirs", api=member).status_code == 403
    routes.define(name="private", source="secrets")
    assert routes.put(name="private", api=member).status_code == 403
    assert member.status("DELETE", "routes", vhost, "private") == 403
    assert member.status("DELETE", "parameters", "route", vhost, "private") == 403
    assert member.status("DELETE", "routes", vhost, "r") == 204


def test_topic_permissions_hold_for_a_route(routes, member):
    member.may()
    api.put("topic-permissions", routes.mq.vhost, member.auth[0], exchange="amq.topic", write="^a$", read="")
    for key, status in ({}, 403), ({"routing_key": "b"}, 403), ({"routing_key": "a"}, 201):
        assert routes.put(to={"exchange": "amq.topic"} | key, api=member).status_code == status


def test_a_route_is_also_a_parameter(routes):
    path, route = ("parameters", "route", routes.mq.vhost, "r"), {
        "from": {"queue": "a"},
        "to": {"queue": "b"},
    }
    assert api.status("PUT", *path, json={"value": {"from": {}}}) == 400
    assert api.put(*path, value=route).status_code == 201
    assert api.get(*path)["value"] == routes.status()["definition"] == route
    routes.mq.publish("a", "m")
    routes.await_status(moved=1)
    assert api.put("routes", routes.mq.vhost, "r", **routes.status()).status_code == 204
    assert routes.status()["moved"] == 1, "the same definition again does not restart it"
