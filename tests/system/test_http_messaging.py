"""Publishing, leases and events under /v1."""

import base64
import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor

import pika
import pytest

from http_support import DOCUMENT, Http, bodies, declare, eventually, fill, resolved, validate
from server import HOST, ROOT

PERSISTENT = pika.BasicProperties(delivery_mode=2)


@pytest.fixture
def http(server):
    declare(server.start(), "q")
    return Http(server)


def restart(server, how, *flags):
    getattr(server, how)()
    return Http(server.start(*flags))


def events(http, topic_filter, **params):
    """Subscribes, and returns an iterator of pairs of a name and data."""
    response = http.request("GET", f"/v1/topics/{topic_filter}", 200, params=params, stream=True)
    lines = (line.decode() for line in response.iter_lines(chunk_size=None) if line)
    assert next(lines) == ": subscribed"

    def parse():
        name = "message"
        for line in lines:
            field, value = line.split(":", 1)
            if field == "event":
                name = value.strip()
            elif field:
                assert field == "data"
                yield name, json.loads(value)
                name = "message"

    return parse()


class TestPublishing:
    def test_properties_and_headers_reach_both_protocols(self, server, http):
        texts = dict(correlation_id="c", reply_to="r", type="t", user_id="guest", app_id="a", cluster_id="k")
        params = dict(texts, priority=3, timestamp=1700000000, expiration="2m", group="g")
        params |= {"header.a b": "é&", "headers": '{"n": 3, "list": [true, null]}'}
        given = {"Idempotency-Key": "id-1", "Content-Type": "text/plain", "Content-Encoding": "identity"}
        for _ in range(2):
            answer = http.request(
                "POST", "/v1/queues/q/messages", 201, data="hi", params=params, headers=given
            )
            assert answer.json() == {"id": "id-1", "routed": True}
        expected = dict(texts, priority=3, timestamp=1700000000, expiration="120000", message_id="id-1")
        expected |= dict(content_type="text/plain", content_encoding="identity")
        expected["headers"] = {"x-group-id": "g", "a b": "é&", "n": 3, "list": [True, None]}
        with server.connect() as connection:
            _, properties, body = connection.channel().basic_get("q", auto_ack=True)
        assert (vars(properties), body) == (expected | {"delivery_mode": 2}, b"hi")
        (message,) = http.receive("q")
        assert message.items() >= (expected | {"id": "id-1", "persistent": True, "attempt": 1}).items()

    @pytest.mark.parametrize("body", [b"", b"a\0b\n", b"\xff\xfe", "é".encode() * 400_000], ids=len)
    def test_any_body_comes_back(self, http, body):
        published = http.publish("q", body)
        (message,) = http.receive("q")
        assert message["id"] == published["id"]
        assert body == (
            message["body"].encode() if "body" in message else base64.b64decode(message["body_base64"])
        )

    def test_a_repeated_key_is_taken_once(self, server, http):
        declare(server, "once", dedup_window=60000)
        for body in ("first", "second"):
            http.publish("once", body, message_id="k")
        assert bodies(http.receive("once", max=10)) == ["first"]

    def test_exchanges_and_topics_route(self, server, http):
        with server.connect() as connection:
            connection.channel().queue_bind("q", "amq.topic", "a.*")
        paths = {
            "/v1/topics/a/b": True,
            "/v1/exchanges/amq.topic/messages?key=a.c": True,
            "/v1/topics/b": False,
        }
        for path, routed in paths.items():
            assert http.request("POST", path, 201).json()["routed"] is routed
        assert [message["routing_key"] for message in http.receive("q", max=10)] == ["a/b", "a.c"]

    @pytest.mark.parametrize("action", ["messages", "receive", "ack"])
    def test_an_answer_survives_a_power_cut(self, server, disk, action):
        disk.remember_changes()
        declare(server.start(env=disk.environment), "q")
        http = Http(server)
        http.publish("q", "before")
        leased = http.receive("q", lease="1h") if action == "ack" else []
        disk.begin("slow")
        body = {"receipts": [leased[0]["receipt"]]} if leased else None
        http.request("POST", f"/v1/queues/q/{action}", None, json=body).raise_for_status()
        server.kill()
        disk.cut_power()
        states = [message["state"] for message in Http(server.start()).browse("q")]
        assert states == {"messages": ["ready", "ready"], "receive": ["leased"], "ack": []}[action]

    def test_a_refusal_names_the_field(self, http):
        wrong = {
            "messages": [
                "priority=256",
                "delay=soon",
                "delay=2000d",
                "dealy=1",
                "headers=[1]",
                "persistent=no",
            ]
            + ["expiration=-1", "timestamp=x", "type=" + "x" * 256, "header.=1", "user_id=other"],
            "receive": ["max=0", "max=1001", "wait=1h", "wait=nan", "lease=13h", "selector=a%20=", "group=g"],
        }
        for action, queries in wrong.items():
            for query in queries:
                assert query.split("=")[0] in http.reason("POST", f"/v1/queues/q/{action}?{query}", 400)
        fields = [("receipts", "r"), ("receipts", [1]), ("receipts", ["r"] * 1001), ("receipts", None)]
        for name, value in [*fields, ("delay", []), ("delay", -1), ("requeue", "maybe"), ("lease", 1)]:
            assert name in http.reason("POST", "/v1/queues/q/nack", 400, json={"receipts": [], name: value})
        assert http.browse("q") == []


class TestLeases:
    def test_a_long_poll_is_answered_by_a_publish(self, server, http):
        assert http.receive("q") == http.receive("q", wait="20ms") == []
        http.publish("q", "late", delay="100ms")
        assert bodies(http.receive("q", wait="20s", max=10)) == ["late"]

    def test_pollers_share_the_messages(self, server, http):
        with ThreadPoolExecutor(8) as pool:
            polls = [pool.submit(Http(server).receive, "q", wait="20s", max=2) for _ in range(8)]
            fill(server, "q", [(str(n), PERSISTENT) for n in range(16)])
            got = [body for poll in polls for body in bodies(poll.result())]
        assert sorted(got + bodies(http.receive("q", max=16)), key=int) == [str(n) for n in range(16)]

    def test_a_poller_that_has_gone_takes_nothing(self, http):
        with socket.create_connection((HOST, http.port)) as gone:
            gone.sendall(
                b"POST /v1/queues/q/receive?wait=20s HTTP/1.1\r\nHost: localhost\r\n"
                b"Authorization: Basic Z3Vlc3Q6Z3Vlc3Q=\r\n\r\n"
            )
            http.receive("q")
        http.receive("q")
        http.publish("q", "m")
        assert bodies(http.receive("q")) == ["m"]

    def test_deleting_the_queue_ends_a_poll(self, server, http):
        with ThreadPoolExecutor(1) as pool, server.connect() as connection:
            poll = pool.submit(Http(server).reason, "POST", "/v1/queues/q/receive?wait=5m", 404)
            http.receive("q", wait="50ms")
            connection.channel().queue_delete("q")
            assert "'q'" in poll.result()

    def test_a_poll_leaves_an_auto_delete_queue(self, server, http):
        with server.connect() as connection:
            connection.channel().queue_declare("brief", auto_delete=True)
        assert http.receive("brief", wait="1ms") == http.receive("brief") == []

    def test_a_receipt_is_good_for_one_delivery_of_one_queue(self, server, http):
        declare(server, "other")
        for queue in ("q", "other"):
            http.publish(queue, "m")
        first, _ = http.receive("q", lease="1ms"), http.receive("other")
        second = http.receive("q", wait="20s")
        assert (second[0]["attempt"], second[0]["redelivered"]) == (2, True)
        for action in ("ack", "nack", "extend"):
            assert http.settle(action, "q", first) == ["expired"]
            assert http.settle(action, "other", second) == ["invalid"]
        good = second[0]["receipt"]
        altered = [good[:i] + "01"[good[i] == "0"] + good[i + 1 :] for i in range(len(good))]
        altered += ["", good[:-2], good + "00", "zz", "f" * 500]
        assert http.settle("ack", "q", [{"receipt": text} for text in altered]) == ["invalid"] * len(altered)
        assert http.settle("ack", "q", second * 2) == ["expired"]
        assert http.browse("q") == []

    def test_a_late_ack_counts_until_another_has_the_message(self, server, http):
        for body in "ab":
            http.publish("q", body)
        late = http.receive("q", max=2, lease="1ms")
        eventually(lambda: len(http.browse("q", state="ready")) == 2)
        with server.connect() as connection:
            connection.channel().basic_get("q")
            assert http.settle("extend", "q", late) == ["expired"] * 2
            assert http.settle("ack", "q", late) == ["expired"]
        assert bodies(http.browse("q")) == ["a"]

    def test_extend_moves_the_deadline_either_way(self, http):
        http.publish("q", "m")
        leased = http.receive("q")
        due = http.browse("q")[0]["due_at"]
        assert http.settle("extend", "q", leased, lease=3600) == []
        assert http.browse("q")[0]["due_at"] >= due + 3570_000
        assert http.settle("extend", "q", leased, lease="0s") == []
        assert http.receive("q", wait="20s")[0]["attempt"] == 2

    def test_nacks_and_lapses_count_towards_the_delivery_limit(self, server, http):
        declare(server, "work", delivery_limit=2, dead_letter_queue="dead", delayed_retry_min=3600_000)
        http.publish("work", "poison")
        assert http.settle("nack", "work", http.receive("work"), delay="20ms") == []
        assert http.settle("nack", "work", http.receive("work", wait="20s"), delay=0) == []
        assert http.receive("work", lease="1ms")[0]["attempt"] == 3
        assert http.receive("dead", wait="20s")[0]["headers"]["x-first-death-reason"] == "delivery_limit"

        for body in ("backs off", "rejected"):
            http.publish("work", body)
        assert http.settle("nack", "work", http.receive("work")) == []
        assert http.settle("nack", "work", http.receive("work"), requeue=False) == []
        assert bodies(http.receive("dead", wait="20s")) == ["rejected"]
        assert [message["state"] for message in http.browse("work")] == ["retrying"]

    def test_a_purge_spares_a_lease(self, server, http):
        for body in "ab":
            http.publish("q", body)
        leased = http.receive("q")
        with server.connect() as connection:
            assert connection.channel().queue_purge("q").method.message_count == 1
        assert Http(server).settle("ack", "q", leased) == []

    def test_max_unsettled_holds(self, server):
        declare(server.start("--max-unsettled", "5"), "q")
        fill(server, "q", [("m", PERSISTENT)] * 8)
        http = Http(server)
        leased = http.receive("q", max=10)
        assert (len(leased), http.receive("q")) == (5, [])
        http.settle("ack", "q", leased)
        assert len(http.receive("q", max=10)) == 3

    def test_each_group_of_a_stream_gets_everything(self, server, http):
        declare(server, "log", queue_type="stream")
        for body in "ab":
            http.publish("log", body)
        one, two = (http.receive("log", group=group, max=2) for group in ("one", "two"))
        assert [message["offset"] for message in one + two] == [0, 1, 0, 1]
        http = restart(server, "kill")
        assert http.settle("ack", "log", one) == http.settle("nack", "log", two[1:]) == []
        assert (http.receive("log", group="one"), bodies(http.receive("log", group="two", max=2))) == (
            [],
            ["b"],
        )

    @pytest.mark.parametrize("how", ["kill", "stop"])
    @pytest.mark.parametrize("filler", [0, 400], ids=["log", "checkpoint"])
    def test_leases_turns_and_attempts_outlive_the_broker(self, server, how, filler):
        flags = ("--log-file-size", "64KiB", "--cache-size", "1MiB")
        declare(server.start(*flags), "q")
        declare(server, "filler")
        http = Http(server)
        for body, group in [("a1", "a"), ("a2", "a"), ("b1", "b"), ("c1", "c")]:
            http.publish("q", body, group=group)
        http.settle("nack", "q", http.receive("q"))
        a1, b1, c1 = http.receive("q", max=10, lease="1h")
        http.settle("ack", "q", [c1])
        fill(server, "filler", [(b"x" * 4000, PERSISTENT)] * filler)
        if filler:
            eventually(lambda: list(server.data.glob("checkpoint")))
        http = restart(server, how, *flags)
        assert http.receive("q") == []
        assert http.settle("ack", "q", [b1, c1]) == ["expired"]
        assert http.settle("extend", "q", [a1], lease="1ms") == []
        again = http.receive("q", max=10, wait="20s")
        assert [(message["body"], message["attempt"]) for message in again] == [("a1", 3)]
        http.settle("ack", "q", again)
        assert bodies(http.receive("q", max=10)) == ["a2"]

    def test_a_backlog_on_disk_is_received_without_waiting(self, server):
        declare(server.start("--cache-size", "1MiB"), "q")
        fill(server, "q", [(f"{n:<8000}", PERSISTENT) for n in range(1000)])
        http, got = Http(server), []
        while batch := http.receive("q", max=200):
            got += map(int, bodies(batch))
        assert got == list(range(1000))


class TestEvents:
    def test_filters_and_selectors_choose(self, server, http):
        one_level, urgent = events(http, "a/+/c"), events(Http(server), "a/%23", selector="urgent = 'yes'")
        publisher = Http(server)
        for path in ("a/b", "a/b/c/d", "a/b/c", "a?header.urgent=yes"):
            publisher.request("POST", f"/v1/topics/{path}", 201)
        publisher.request("POST", "/v1/exchanges/amq.topic/messages?key=a.x.c", 201)
        assert [next(one_level)[1]["topic"] for _ in range(2)] == ["a/b/c", "a/x/c"]
        assert next(urgent)[1]["topic"] == "a"

    def test_text_cannot_begin_an_event(self, server, http):
        stream, text = events(http, "%23"), "x\r\n\r\nevent: dropped\ndata: {}\n\n"
        params = {"header." + text: text, "message_id": text}
        Http(server).request("POST", "/v1/topics/a%0A%0Adata:1", 201, data=text, params=params)
        name, event = next(stream)
        validate(event, {"$ref": "#/components/schemas/Event"})
        assert (name, event["topic"]) == ("message", "a\n\ndata:1")
        assert (event["body"], event["id"], event["headers"]) == (text, text, {text: text})

    def test_a_slow_reader_loses_the_oldest_and_is_told(self, server, http):
        stream, total = events(http, "t"), 200
        with server.connect() as connection:
            channel = connection.channel()
            for n in range(total):
                channel.basic_publish("amq.topic", "t", f"{n:<250000}")
        expected = dropped = 0
        while expected < total:
            name, event = next(stream)
            if name == "dropped":
                expected, dropped = expected + event["count"], dropped + event["count"]
            else:
                assert int(event["body"]) == expected
                expected += 1
        assert dropped > 0


class TestDocument:
    def test_it_is_served_and_has_every_route(self, server, http):
        assert Http(server, auth=None).request("GET", "/v1/openapi.json", 200).json() == DOCUMENT
        sources = "".join(path.read_text() for path in (ROOT / "src/api").rglob("*.c"))
        routes = re.findall(r'{"([A-Z]+)", "(/v1/[^"]+)"', sources)
        assert {(path.replace("...", ""), method.lower()) for method, path in routes} == {
            (path, method) for path, operations in DOCUMENT["paths"].items() for method in operations
        }

    def test_it_has_every_parameter_and_field(self, http):
        for template, method, path, operation in self.operations():
            known = re.findall(r"there are (.*)", http.reason(method, f"{path}?unknown=1", 400))
            parameters = map(resolved, operation["parameters"])
            documented = {parameter["name"] for parameter in parameters if parameter["in"] == "query"}
            assert documented == {"vhost", *re.findall(r"\w+\b(?!\.)", "".join(known))}, template
            if schema := operation.get("requestBody", {}).get("content", {}).get("application/json"):
                reason = http.reason(method, path, 400, json={"unknown": 1})
                assert reason.endswith("there are " + ", ".join(schema["schema"]["properties"]))

    def test_every_status_in_it_can_be_had(self, server):
        declare(
            server.start("--max-message-size", "1KiB"),
            "q",
            max_length=3,
            overflow="reject-publish",
        )
        http = Http(server)
        http.request("PUT", "/api/users/nobody", 201, json={"password": "secret", "tags": ""})
        http.request(
            "PUT", "/api/permissions/%2F/nobody", 201, json={"configure": "", "write": "", "read": ""}
        )
        with server.connect() as connection:
            channel = connection.channel()
            channel.queue_bind("q", "amq.topic", "#")
            channel.queue_declare("private", exclusive=True)
            for _, method, path, operation in self.operations():
                options = {"json": {"receipts": []}} if "content" in operation.get("requestBody", {}) else {}
                http.request(method, path, None, stream=True, **options).close()
                http.request(method, path, 401, auth=("guest", "wrong"))
                http.request(method, path, 403, auth=("nobody", "secret"), **options)
                http.request(method, f"{path}?unknown=1", 400)
                http.request(method, f"{path}?vhost=missing", 404)
                if "409" in operation["responses"]:
                    http.request(method, path.replace("/q/", "/private/"), 409, **options)
        publishes = [path for _, _, path, operation in self.operations() if "201" in operation["responses"]]
        while http.request("POST", publishes[0], None).status_code == 201:
            pass
        for path in publishes:
            http.request("POST", path, 413, data=b"x" * 1025)
            http.request("POST", path, 429)
        server.stop()
        server.start("--disk-reserve", "1000TiB")
        http.session.close()
        for path in publishes:
            eventually(lambda: http.request("POST", path, None).status_code == 503)
        assert http.seen == {
            (template, method.lower(), int(status))
            for template, method, _, operation in self.operations()
            for status in operation["responses"]
        }

    @staticmethod
    def operations():
        """Those that need a login, each with a path to try it on."""
        for template, operations in DOCUMENT["paths"].items():
            for method, operation in operations.items():
                if "security" not in operation:
                    yield template, method.upper(), template.format(
                        queue="q", exchange="amq.topic", topic="t"
                    ), operation
