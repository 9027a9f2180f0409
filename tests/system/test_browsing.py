"""Browsing, removing and redriving, with backlogs that are on disk."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pika
import pytest

from http_support import Http, bodies, declare, eventually, fill

FLAGS = ("--cache-size", "1MiB", "--log-file-size", "256KiB")
HOUR = 3600_000


@pytest.fixture
def http(server):
    declare(server.start(*FLAGS), "q")
    return Http(server)


def restart(server):
    server.kill()
    return Http(server.start(*FLAGS))


def numbered(n, size=2000, priority=None, **headers):
    properties = pika.BasicProperties(
        delivery_mode=2, message_id=f"m{n}", priority=priority, headers={"n": n, "digit": n % 10, **headers}
    )
    return f"{n:<{size}}", properties


def delayed(n, delay, size=2000):
    return numbered(n, size, **{"x-delay": delay})


def dead(n, queue="q", size=2000):
    return numbered(n, size, **{"x-death": [{"queue": queue, "exchange": "orders", "routing-keys": ["new"]}]})


def numbers(http, queue, **params):
    return [message["headers"]["n"] for message in http.browse(queue, truncate=0, **params)]


def force_checkpoint(server):
    """Writes to the log until a checkpoint that began after this call is in place."""
    declare(server, "filler", max_length=0)
    path, seen = server.data / "checkpoint", set()
    while len(seen) < 3:
        seen.add(path.exists() and path.stat().st_mtime_ns)
        fill(server, "filler", [numbered(0, 100_000)] * 10)


class TestBrowsing:
    def test_it_shows_every_state_and_disturbs_nothing(self, server, http):
        declare(server, "full", max_length=0, overflow="reject-publish")
        declare(server, "work", dead_letter_queue="full")
        states = ["leased", "retrying", "dying", "leased", "ready", "delayed"]
        for state in states:
            http.publish("work", state, delay=3600 * (state == "delayed"))
        _, retrying, dying = http.receive("work", max=3)
        http.settle("nack", "work", [retrying], delay="1h")
        http.settle("nack", "work", [dying], requeue=False)
        with server.connect() as connection:
            connection.channel().basic_get("work")
            for limit in (1, 2, 100):
                shown = http.browse("work", limit=limit)
                assert [message["state"] for message in shown] == bodies(shown) == states
            assert ["due_at" in message for message in shown] == [True, True, False, False, False, True]
            assert [message["attempts"] for message in shown] == [0, 1, 0, 0, 0, 0]
            assert bodies(http.browse("work", state="delayed,leased")) == ["leased", "leased", "delayed"]
            (message,) = http.receive("work", max=10)
        assert (message["body"], message["attempt"], message["redelivered"]) == ("ready", 1, False)

    def test_pages_cover_priorities_and_delays_on_disk(self, server, http):
        chance = random.Random(1)
        declare(server, "big", max_priority=3)
        priorities = [chance.randrange(4) for _ in range(3000)]
        hours = chance.sample(range(1, 8000), 3000)
        fill(server, "big", [numbered(n, priority=priority) for n, priority in enumerate(priorities)])
        fill(server, "big", [delayed(3000 + n, hour * HOUR) for n, hour in enumerate(hours)])
        expected = sorted(range(3000), key=lambda n: -priorities[n])
        expected += sorted(range(3000, 6000), key=lambda n: hours[n - 3000])
        assert list(server.data.rglob("*segment*"))
        assert numbers(http, "big", limit=700) == expected
        http = restart(server)
        assert numbers(http, "big", limit=170, selector="digit = 0") == [n for n in expected if n % 10 == 0]
        assert numbers(http, "big", id=["m5999", "m17", "missing"]) == [17, 5999]

    def test_a_stream_shows_its_offsets(self, server, http):
        declare(server, "log", queue_type="stream")
        fill(server, "log", map(numbered, range(2000)))
        assert [message["offset"] for message in http.browse("log", limit=300, truncate=0)] == list(
            range(2000)
        )
        assert "stream" in http.reason("DELETE", "/api/queues/%2F/log/messages?id=m1", 409)
        assert "stream" in http.reason("POST", "/api/queues/%2F/log/redrive", 409)

    def test_a_page_is_bounded_in_bytes_and_a_body_can_be_cut(self, server, http):
        fill(server, "q", [("é" * 1_500_000, None)] * 3)
        page = http.page("q", truncate=5)
        assert [(message["body"], message["size"]) for message in page["messages"]] == [("éé", 3_000_000)] * 2
        last = http.page("q", truncate=0, cursor=page["next"])
        assert (len(last["messages"]), last["next"]) == (1, None)

    @pytest.mark.parametrize("upset", ["queue_delete", "queue_purge"])
    def test_the_messages_may_go_meanwhile(self, server, http, upset):
        body = json.dumps({"items": list(range(40)), "padding": " " * 1500})
        fill(
            server,
            "q",
            [(body, numbered(n, **{"x-delay": HOUR * (n % 2) + n % 2 * -n})[1]) for n in range(4000)],
        )

        def search():
            client = Http(server)
            while True:
                response = client.request(
                    "GET", "/api/queues/%2F/q/messages?selector=body.a=1 OR n=3999", None
                )
                if response.status_code != 200 or not response.json()["messages"]:
                    return response.status_code

        with ThreadPoolExecutor(4) as pool, server.connect() as connection:
            searches = [pool.submit(search) for _ in range(4)]
            assert numbers(http, "q", id="m3999") == [3999]
            getattr(connection.channel(), upset)("q")
            assert {search.result() for search in searches} == {404 if upset == "queue_delete" else 200}

    def test_a_refusal_names_the_parameter(self, http):
        for query in (
            "limit=0",
            "cursor=zz",
            "cursor=05",
            "cursor=01",
            "state=gone",
            "selector=a =",
            "id=",
            "ids=1",
        ):
            assert query.split("=")[0] in http.reason("GET", f"/api/queues/%2F/q/messages?{query}", 400)
        assert http.page("q", cursor="00ffffffffffffffff7f") == {"messages": [], "next": None}
        for query in ("", "selector=%20"):
            assert "purge" in http.reason("DELETE", f"/api/queues/%2F/q/messages?{query}", 400)


class TestRemoving:
    def test_leased_messages_stay_and_a_group_goes_on(self, http):
        ids = [http.publish("q", body, group=body[0])["id"] for body in ("a1", "b1", "a2", "a3", "b2")]
        a1, b1 = http.receive("q", max=10)
        http.settle("nack", "q", [a1], delay="1h")
        assert http.remove("q", id=ids[:3]) == {"removed": 2, "leased": 1}
        assert bodies(http.receive("q", max=10)) == ["a3"]
        assert http.settle("ack", "q", [b1]) == []

    @pytest.mark.parametrize("checkpoints", [(), (0,), (1,), (0, 1, 2)], ids=str)
    def test_what_is_removed_stays_so_through_crashes(self, server, http, checkpoints):
        chance = random.Random(2)
        fill(
            server,
            "q",
            [
                numbered(n) if n % 3 == 0 else delayed(n, chance.randrange(HOUR, 9 * HOUR))
                for n in range(3000)
            ],
        )
        left = set(range(3000))
        for step in range(3):
            if step in checkpoints:
                force_checkpoint(server)
            chosen = {n for n in left if n % 10 <= 2 * step}
            assert http.remove("q", selector=f"digit <= {2 * step}")["removed"] == len(chosen)
            left -= chosen
            assert sorted(numbers(http, "q")) == sorted(left)
            http = restart(server)
            assert sorted(numbers(http, "q")) == sorted(left)
        with server.connect() as connection:
            assert connection.channel().queue_delete("q").method.message_count == len(left)

    @pytest.mark.parametrize("crashes", [False, True])
    def test_a_cancelled_message_does_not_fall_due(self, server, http, crashes):
        chance = random.Random(3)
        fill(server, "q", [delayed(n, chance.randrange(1500, 2500)) for n in range(1500)])
        force_checkpoint(server)
        assert http.remove("q", selector="digit < 5")["removed"] == 750
        if crashes:
            http = restart(server)
        eventually(lambda: not http.page("q", state="delayed", limit=1)["messages"])
        assert sorted(numbers(http, "q")) == [n for n in range(1500) if n % 10 >= 5]
        restart(server)
        with server.connect() as connection:
            assert connection.channel().queue_delete("q").method.message_count == 750


class TestRedrive:
    def test_a_dead_letter_goes_back_to_its_own_queue_as_new(self, server, http):
        declare(server, "work", dead_letter_queue="dead", delivery_limit=1, dedup_window=HOUR)
        with server.connect() as connection:
            channel = connection.channel()
            for queue in ("work", "q"):
                channel.queue_bind(queue, "amq.direct", "key")
        http.request("POST", "/v1/exchanges/amq.direct/messages?key=key&message_id=m&delay=1ms", 201)
        for _ in range(2):
            http.settle("nack", "work", http.receive("work", wait="20s"))
        eventually(lambda: http.browse("dead"))
        job = http.redrive("dead")
        assert (job["state"], job["total"], job["moved"], job["targets"]) == ("done", 1, 1, {"work": 1})
        (message,) = http.receive("work")
        assert message.items() >= dict(id="m", attempt=1, exchange="amq.direct", routing_key="key").items()
        assert (len(http.browse("q")), http.browse("dead")) == (1, [])

    def test_origins_and_what_stays(self, server, http):
        for queue in ("dead", "submit-order", "spring"):
            declare(server, queue)
        with server.connect() as connection:
            connection.channel().queue_bind("spring", "amq.topic", "order.*")
        headers = [
            {"MT-Fault-InputAddress": "rabbitmq://host/vhost/submit-order?bind=true"},
            {"x-original-exchange": "amq.topic", "x-original-routingKey": "order.new"},
            {"x-original-exchange": "", "x-original-routingKey": "spring"},
            {"x-original-exchange": "amq.topic", "x-original-routingKey": "nowhere"},
            {"x-original-exchange": "x" * 300, "x-original-routingKey": "k"},
            {"x-death": "not a list"},
            {"x-death": [{"queue": "q", "exchange": "x" * 300, "routing-keys": [1]}]},
        ]
        fill(
            server,
            "dead",
            [
                dead(0),
                *(numbered(n, **h) for n, h in enumerate(headers, 1)),
                dead(8, "gone"),
                dead(9, "dead"),
            ],
        )
        http.receive("dead")
        for dry_run in (True, False):
            assert len(numbers(http, "dead")) == 10
            job = http.redrive("dead", dry_run=dry_run)
            assert (job["examined"], job["targets"]) == (10, {"submit-order": 1, "spring": 2, "q": 1})
            assert job["stayed"] == dict(no_origin=2, no_target=3, target_full=0, denied=0, leased=1)
        assert [numbers(http, queue) for queue in ("dead", "spring", "q")] == [
            [0, 4, 5, 6, 8, 9],
            [2, 3],
            [7],
        ]
        assert http.redrive("dead", target="q", selector="n > 4", limit=2)["moved"] == 2
        assert http.redrive("dead", target="q", ids=["m9"])["moved"] == 1
        assert numbers(http, "q") == [7, 5, 6, 9]

    def test_it_can_be_watched_and_cancelled(self, server, http):
        declare(server, "dead")
        fill(server, "dead", map(dead, range(1000)))
        http.request("GET", "/api/queues/%2F/dead/redrive", 404)
        http.start_redrive("dead", rate=50)
        http.request("POST", "/api/queues/%2F/dead/redrive", 409)
        eventually(lambda: http.job("dead")["moved"] > 2)
        job = http.request("DELETE", "/api/queues/%2F/dead/redrive", 200).json()
        assert job["state"] == "cancelled"
        assert job["moved"] <= 2 + (job["ended_at"] - job["started_at"]) / 20
        assert (numbers(http, "q"), numbers(http, "dead")[0]) == (list(range(job["moved"])), job["moved"])
        http.start_redrive("dead", rate=1)
        with server.connect() as connection:
            connection.channel().queue_delete("dead")
        http.request("GET", "/api/queues/%2F/dead/redrive", 404)

    def test_a_message_that_dies_again_waits_for_the_next_job(self, server, http):
        declare(server, "brief", message_ttl=0, dead_letter_queue="dead")
        fill(server, "dead", [dead(n, "brief") for n in range(2000)])
        assert http.redrive("dead")["moved"] == 2000
        eventually(lambda: numbers(http, "dead") == list(range(2000)))

    def test_a_full_target_is_waited_for_and_loses_nothing(self, server, http):
        declare(server, "dead")
        declare(server, "small", max_length=2)
        fill(server, "dead", [*(dead(n, "small") for n in range(6)), dead(6)])
        http.start_redrive("dead")
        assert http.receive("small", wait="20s")[0]["id"] == "m0"
        job = eventually(lambda: (job := http.job("dead"))["ended_at"] and job)
        assert (job["targets"], job["stayed"]["target_full"]) == ({"small": 3, "q": 1}, 3)
        assert (numbers(http, "small"), numbers(http, "dead")) == ([0, 1, 2], [3, 4, 5])

    def test_a_power_cut_leaves_each_message_in_one_queue(self, server, disk):
        disk.remember_changes()
        for queue in ("q", "dead"):
            declare(server if server.process else server.start(*FLAGS, env=disk.environment), queue)
        fill(server, "dead", map(dead, range(3000)))
        http = Http(server)
        http.start_redrive("dead", rate=1000)
        told = eventually(lambda: (moved := http.job("dead")["moved"]) > 300 and moved)
        server.kill()
        disk.cut_power(random.Random(4))
        http = Http(server.start(*FLAGS))
        moved, left = numbers(http, "q"), numbers(http, "dead")
        assert (moved + left, len(moved) >= told) == (list(range(3000)), True)
        assert http.redrive("dead")["moved"] == len(left)
        assert numbers(restart(server), "q") == list(range(3000))

    def test_it_has_the_rights_of_its_user_as_they_are_now(self, server, http):
        def allow(read, write):
            http.request(
                "PUT", "/api/permissions/%2F/ops", None, json=dict(configure="", read=read, write=write)
            )

        declare(server, "dead")
        fill(server, "dead", map(dead, range(500)))
        http.request("PUT", "/api/users/ops", 201, json={"password": "secret", "tags": "management"})
        ops = Http(server, auth=("ops", "secret"))
        allow(read="^q$", write=".*")
        for method, path in [("GET", "messages"), ("DELETE", "messages?id=m1")] + [
            (m, "redrive") for m in ("POST", "GET", "DELETE")
        ]:
            ops.request(method, f"/api/queues/%2F/dead/{path}", 403)
        allow(read=".*", write="^q$")
        ops.request("POST", "/api/queues/%2F/dead/redrive", 403, json={"target": "q"})
        assert ops.redrive("dead")["stayed"]["denied"] == 500
        for withdraw in (
            lambda: allow(read="", write=".*"),
            lambda: http.request("DELETE", "/api/users/ops", 204),
        ):
            allow(read=".*", write=".*")
            ops.start_redrive("dead", rate=10)
            withdraw()
            eventually(lambda: http.job("dead")["state"] == "failed")
            assert "ops" in http.job("dead")["reason"]

    def test_a_refusal_names_the_field(self, http):
        wrong = [
            ("dryrun", True),
            ("dry_run", "perhaps"),
            ("rate", 0),
            ("limit", "all"),
            ("ids", []),
            ("ids", [1]),
        ]
        for name, value in [*wrong, ("selector", "a ="), ("target", "q")]:
            assert name in http.reason("POST", "/api/queues/%2F/q/redrive", 400, json={name: value})
        assert "dry_run" in http.reason("POST", "/api/queues/%2F/q/redrive?dry_run=true", 400)
        assert "target" in http.reason("POST", "/api/queues/%2F/q/redrive", 404, json={"target": "missing"})
