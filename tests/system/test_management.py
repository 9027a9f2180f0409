"""The management API beyond what RabbitMQ's tools use: live settings, long lists, and bad requests."""

import pytest
import requests

from amqp_support import Api, bodies, eventually


@pytest.fixture
def api(server):
    return Api(port=15672 + server.offset)


@pytest.fixture
def mq(server, connect):
    server.start()
    return connect()


def patch(api, queue, **body):
    response = api.request("PATCH", "queues", "/", queue, json=body)
    assert response.status_code == 200, response.text
    return response.json()


def set_policy(api, definition, pattern=".*", name="p", kind="policies"):
    api.put(kind, "/", name, pattern=pattern, definition=definition)


def effective(api, queue):
    return api.get("queues", "/", queue)["effective_arguments"]


def refusal(response):
    assert response.headers["Content-Type"] == "application/json"
    return response.status_code, response.json()["reason"]


class TestLiveSettings:
    def test_time_to_live_reaches_messages_that_are_waiting(self, mq, api):
        queue = mq.queue(name="jobs")
        mq.publish(queue, "old")
        set_policy(api, {"message-ttl": 1, "dead-letter-queue": "dead"}, "^jobs$")
        eventually(lambda: mq.queue_exists("dead"))
        mq.assert_holds("dead", "old")

    def test_dead_letter_queue_of_a_policy_is_not_its_own_target(self, mq, api):
        set_policy(api, {"dead-letter-queue": "dead"})
        mq.queue(name="jobs"), mq.queue(name="dead")
        assert effective(api, "jobs") == {"x-dead-letter-queue": "dead"}
        assert effective(api, "dead") == {}

    def test_layers_combine_in_their_order(self, mq, api):
        queue = mq.queue(
            max_length=10, delivery_limit=-1, overflow="reject-publish", dead_letter_exchange="x"
        )
        policy = {"max-length": 20, "delivery-limit": 3, "overflow": "drop-head", "dead-letter-queue": "d"}
        set_policy(api, policy)
        expected = {
            "x-max-length": 10,
            "x-delivery-limit": 3,
            "x-overflow": "reject-publish",
            "x-dead-letter-exchange": "x",
        }
        assert effective(api, queue) == expected
        patch(api, queue, arguments={"x-max-length": 50})
        assert effective(api, queue) == expected | {"x-max-length": 50}
        set_policy(api, {"max-length": 30}, kind="operator-policies")
        assert effective(api, queue) == expected | {"x-max-length": 30}

    def test_override_is_shown_apart_and_the_original_declaration_still_succeeds(self, mq, api):
        queue = mq.queue(max_length=5)
        mq.publish(queue, *"abc")
        shown = patch(api, queue, arguments={"x-max-length": 1})
        assert (shown["arguments"], shown["overrides"]) == ({"x-max-length": 5}, {"x-max-length": 1})
        mq.await_depth(mq.queue(name=queue, max_length=5), 1)
        assert patch(api, queue, arguments={"x-max-length": None})["overrides"] == {}
        mq.publish(queue, "d")
        mq.assert_holds(queue, "c", "d")

    def test_exchange_is_declared_again_whatever_alternate_a_policy_gave_it(self, mq, api):
        exchange = mq.exchange()
        set_policy(api, {"alternate-exchange": "amq.fanout"})
        mq.ch.exchange_declare(exchange)
        assert api.get("exchanges", "/", exchange)["policy"] == "p"

    def test_paused_queue_takes_messages_and_delivers_none(self, mq, api):
        queue = mq.queue()
        consumer = mq.consume(queue)
        patch(api, queue, paused=True)
        mq.publish(queue, "a")
        assert mq.ch.basic_get(queue)[0] is None
        assert (consumer.pending(), mq.status(queue).message_count) == (0, 1)
        patch(api, queue, paused=False)
        assert bodies(consumer.take(1)) == ["a"]

    def test_single_active_consumer_is_switched_on_and_off(self, mq, api):
        queue = mq.queue()
        first, second = mq.consume(queue), mq.consume(queue)
        patch(api, queue, arguments={"x-single-active-consumer": True})
        mq.publish(queue, *"abcd")
        assert bodies(first.take(4)) == list("abcd")
        patch(api, queue, arguments={"x-single-active-consumer": None})
        mq.publish(queue, *"ef")
        assert sorted(bodies(first.take(1) + second.take(1))) == ["e", "f"]

    def test_consumer_timeout_frees_a_message_that_is_stuck(self, mq, api):
        queue = mq.queue()
        mq.publish(queue, "a")
        mq.consume(queue).take(1)
        other = mq.consume(queue)
        set_policy(api, {"consumer-timeout": 20})
        assert bodies(other.take(1)) == ["a"]

    def test_lifting_a_rate_limit_lets_the_backlog_through(self, mq, api):
        queue = mq.queue()
        set_policy(api, {"max-delivery-rate": 1})
        mq.publish(queue, *"x" * 100)
        consumer = mq.consume(queue)
        consumer.take(1)
        assert mq.status(queue).message_count > 50
        api.delete("policies", "/", "p")
        consumer.take(99)

    @pytest.mark.parametrize(
        "arguments, reason",
        [
            ({"x-queue-type": "quorum"}, "only when a queue is declared"),
            ({"x-max-priority": 3}, "only when a queue is declared"),
            ({"max-length": 3}, "put x- before it"),
            ({"x-message-ttl": "5s"}, "whole number of milliseconds"),
            ({"x-max-age": "1D"}, "does not apply to the type classic"),
            ({"x-dead-letter-routing-key": "k"}, "needs x-dead-letter-exchange"),
        ],
    )
    def test_wrong_override_changes_nothing(self, mq, api, arguments, reason):
        queue = mq.queue()
        body = {"arguments": {"x-expires": 99999} | arguments}
        status, text = refusal(api.request("PATCH", "queues", "/", queue, json=body))
        assert status == 400 and reason in text
        assert effective(api, queue) == {}

    def test_override_needs_the_rights_of_a_declaration(self, mq, api):
        queue = mq.queue(name="jobs")
        api.put("users", "u", password="p", tags="management")

        def status(configure, **body):
            api.grant("/", "u", configure=configure, write="^mine$")
            return Api("u", "p", api.port).status("PATCH", "queues", "/", queue, json=body)

        assert status("", paused=True) == 403
        assert status("jobs", arguments={"x-dead-letter-exchange": "theirs"}) == 403
        assert status("jobs", arguments={"x-dead-letter-exchange": "mine"}) == 200


def test_settings_and_parameters_survive(restart, connect, api):
    mq = connect()
    mq.queue(name="capped"), mq.queue(name="held"), mq.queue(name="freed")
    mq.ch.exchange_declare("capped", durable=True)
    mq.publish("capped", *"abc", delivery_mode=2)
    set_policy(api, {"max-length": 9}, "^capped$")
    set_policy(api, {"max-length": 2, "alternate-exchange": "amq.fanout"}, "^capped$")
    mq.ch.queue_bind("held", "amq.fanout")
    mq.await_depth("capped", 2)
    patch(api, "held", paused=True, arguments={"x-max-length": 7})
    patch(api, "freed", paused=True)
    patch(api, "freed", paused=False)
    api.put("global-parameters", "g", value=[1])

    mq = restart()
    mq.publish("capped", "d")
    mq.assert_holds("capped", "c", "d")
    assert mq.routes("capped") and mq.ch.basic_get("held")[0] is None
    assert effective(api, "held") == {"x-max-length": 7}
    assert not api.get("queues", "/", "freed")["paused"]
    assert api.get("global-parameters", "g")["value"] == [1]


class TestLongLists:
    NAMES = [f"q{number:05}" for number in range(2000)]

    @pytest.fixture
    def crowded(self, mq, api):
        api.post("definitions", queues=[{"name": name} for name in reversed(self.NAMES)])

    def test_list_is_streamed_in_order(self, crowded, api):
        response = api.request("GET", "queues", params={"columns": "name"})
        assert response.headers["Transfer-Encoding"] == "chunked"
        assert response.json() == [{"name": name} for name in self.NAMES]

    def test_page_is_sorted_by_any_column(self, crowded, mq, api):
        mq.publish("q00007", "long body")
        mq.publish("q00003", "a", "b")
        for column, expected in ("messages", "q00003"), ("message_bytes", "q00007"):
            page = api.get("queues", page=1, page_size=1, sort=column, sort_reverse="true")
            assert (page["items"][0]["name"], page["page_count"]) == (expected, len(self.NAMES))

    @pytest.mark.parametrize("path", ["queues", "bindings", "definitions"])
    def test_answer_stays_whole_while_its_objects_are_deleted(self, crowded, api, path):
        response = api.request("GET", path, stream=True)
        api.delete("vhosts", "/")
        assert isinstance(response.json(), (list, dict))

    def test_reader_may_leave_halfway(self, crowded, api):
        api.request("GET", "queues", stream=True).close()
        assert api.get("overview")["object_totals"]["queues"] == len(self.NAMES)

    def test_get_goes_on_over_many_turns(self, mq, api):
        queue, sent = mq.queue(), [str(number) for number in range(300)]
        mq.publish(queue, *sent)
        got = api.post("queues", "/", queue, "get", count=1000, ackmode="ack_requeue_false").json()
        assert [message["payload"] for message in got] == sent
        assert api.get("queues", "/", queue)["messages"] == 0


class TestRequests:
    @pytest.mark.parametrize(
        "body, reason",
        [
            ('{"durable": true,\n oops}', "line 2"),
            ("[]", "must be a JSON object"),
            ('{"durable": true, "durable": false}', "duplicate"),
            ('{"durable": 5}', "durable must be true or false, not 5"),
            ('{"arguments": {"a": ' + "[" * 40 + "]" * 40 + "}}", "nested"),
            ("[" * 5000, "not valid JSON"),
            (b'{"a": "\xff"}', "not valid JSON"),
        ],
        ids="syntax list duplicate type deep deeper encoding".split(),
    )
    def test_bad_json_is_refused_with_its_cause(self, mq, api, body, reason):
        status, text = refusal(api.request("PUT", "queues", "/", "q", data=body))
        assert status == 400 and reason in text
        assert api.get("queues") == []

    @pytest.mark.parametrize("truth", ["true", "True", "TRUE", "1"])
    def test_a_guard_holds_however_it_is_spelled(self, mq, api, truth):
        mq.publish(mq.queue(name="q"), "kept")
        assert api.status("DELETE", "queues", "/", "q", params={"if-empty": truth}) == 400
        mq.assert_holds("q", "kept")

    def test_no_list_gives_a_direct_reply_address_away(self, mq, api):
        mq.ch.basic_consume("amq.rabbitmq.reply-to", lambda *_: None, auto_ack=True)
        for path in (["queues"], ["bindings"], ["consumers"], ["flow", "/"]):
            assert "reply-to" not in api.request("GET", *path).text, path

    def test_byte_order_mark_and_quoted_booleans_are_read(self, mq, api):
        assert api.status("PUT", "queues", "/", "q", data=b'\xef\xbb\xbf{"durable": "False"}\r\n') == 201
        assert api.get("queues", "/", "q")["durable"] is False

    def test_wrong_method_is_told_the_right_ones(self, mq, api):
        response = api.request("POST", "queues", "/", "q")
        assert (response.status_code, response.headers["Allow"]) == (405, "GET, PUT, PATCH, DELETE")

    def test_foreign_page_changes_nothing(self, mq, api):
        api.put("users", "u", password="p", tags="administrator")
        headers = {"Origin": "https://other.example"}
        assert Api("u", "p", api.port).status("PUT", "vhosts", "v", headers=headers) == 403
        assert api.status("GET", "vhosts", "v") == 404

    @pytest.mark.parametrize("headers", [{"Host": "other.example"}, {"Origin": "https://other.example"}])
    def test_guest_is_refused_under_a_foreign_name(self, mq, api, headers):
        assert api.status("GET", "overview", headers=headers) == 401

    def test_name_that_is_not_utf8_is_still_listed(self, mq, api):
        with requests.Session() as http:
            http.trust_env = False
            assert http.put(f"http://127.0.0.1:{api.port}/api/queues/%2F/a%FF", auth=api.auth).ok
        assert [queue["name"] for queue in api.get("queues")] == ["a\ufffd"]
