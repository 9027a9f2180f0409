"""Health checks, metrics, a queue's status and the log's formats."""

import json
import re
import subprocess

import pytest
import requests

from amqp_support import eventually, sync
from server import HOST

HOUR = 3_600_000


@pytest.fixture
def get(server):
    with requests.Session() as http:
        http.trust_env = False

        def get(path, auth=("guest", "guest")):
            return http.get(f"http://{HOST}:{15672 + server.offset}{path}", auth=auth, timeout=30)

        yield get


def samples(response):
    assert response.status_code == 200, response.text
    lines = (line.rsplit(" ", 1) for line in response.text.split("\n") if line and not line.startswith("#"))
    return {name.removeprefix("headrace_"): float(value) for name, value in lines}


def of_queue(metrics, queue):
    labels = f'vhost="/",queue="{queue}"'
    own = {
        name.replace(labels + ",", "").replace(labels, ""): v for name, v in metrics.items() if labels in name
    }
    return {name.removeprefix("queue_").removesuffix("{}"): value for name, value in own.items()}


def test_health_needs_no_login_and_metrics_do_unless_they_are_open(server, get):
    server.start()
    assert get("/healthz", auth=None).json() == {"status": "ok"}
    assert get("/readyz", auth=None).json() == {"status": "ok", "alarms": []}
    assert get("/metrics", auth=None).status_code == 401
    server.stop()
    server.start("--metrics-access", "open")
    assert samples(get("/metrics", auth=None))["queues"] == 0
    assert get("/api/status", auth=None).status_code == 401


def test_alarm_is_shown_and_leaves_the_broker_ready_for_its_consumers(server, get):
    server.start("--disk-reserve", "100TiB")
    ready = get("/readyz", auth=None)
    assert ready.status_code == 200 and "low on disk space" in ready.json()["alarms"][0]
    assert samples(get("/metrics"))['alarm{kind="disk"}'] == 1


def test_metrics_count_what_happened_to_each_message(server, connect, get):
    server.start()
    mq = connect()
    queue = mq.queue("quorum", dead_letter_queue="dead", dedup_window=HOUR)
    plain = mq.queue(max_length=1)
    mq.publish(queue, "acked", "rejected", "returned", "ready")
    mq.publish(queue, "delayed", "duplicate", message_id="m", headers={"x-delay": HOUR})
    mq.publish(plain, "pushed out", "kept")
    acked, rejected, returned = (mq.get(queue) for _ in range(3))
    mq.connection.sleep(0.03)
    mq.ch.basic_ack(acked.tag)
    mq.ch.basic_reject(rejected.tag, requeue=False)
    mq.ch.basic_nack(returned.tag)
    mq.get(queue)
    sync(mq.ch)

    metrics = samples(get("/metrics"))
    own = of_queue(metrics, queue)
    expected = {
        "published_total": 5,
        "delivered_total": 4,
        "redelivered_total": 1,
        "acknowledged_total": 1,
        'dead_lettered_total{reason="rejected"}': 1,
        'dropped_total{reason="duplicate"}': 1,
        "ready_messages": 1,
        "ready_bytes": len("ready"),
        "unsettled_messages": 1,
        "delayed_messages": 1,
        "consumers": 0,
        'processing_seconds_bucket{le="0.025"}': 0,
        'processing_seconds_bucket{le="+Inf"}': 1,
    }
    assert {name: own[name] for name in expected} == expected
    assert own["processing_seconds_sum"] >= 0.029 and own["oldest_message_age_seconds"] >= 0.029
    assert of_queue(metrics, plain)['dropped_total{reason="maxlen"}'] == 1
    assert (metrics["queues"], metrics["ready_messages"], metrics["published_total"]) == (3, 3, 8)
    assert metrics["sync_seconds_count"] > 0 and metrics["disk_free_bytes"] > 0
    assert not of_queue(samples(get("/metrics?queues=false")), queue)


def test_metrics_pass_promtool_whatever_the_queues_are_called(server, connect, get):
    server.start()
    mq = connect()
    for name in ('quote " and \\ slash', "é☃ {x}"):
        mq.queue(name=name, max_length=1)
        mq.publish(name, *"ab")
        mq.ch.basic_ack(mq.get(name).tag)
    sync(mq.ch)
    text = get("/metrics").content
    assert rb'queue="quote \" and \\ slash"' in text
    check = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True)
    assert (check.returncode, check.stdout + check.stderr) == (0, b"")


def test_status_says_what_a_queue_is_waiting_for(server, connect, get):
    server.start()
    mq = connect()
    queue = mq.queue(delayed_retry_min=HOUR)
    mq.publish(queue, *"123", headers={"x-group-id": "stuck"})
    mq.publish(queue, *"12", headers={"x-group-id": 7})
    consumer = mq.consume(queue, prefetch=5)
    consumer.channel.basic_nack(consumer.take(2)[0].tag)
    sync(consumer.channel)

    status = get(f"/api/queues/%2F/{queue}/status").json()
    counts = ("ready", "unacknowledged", "retrying", "highest_attempt", "blocked_group_count", "drain_ms")
    assert [status[name] for name in counts] == [3, 1, 1, 1, 2, None]
    assert status["blocked_groups"] == [
        {"id": "stuck", "state": "retrying", "waiting": 2, "attempts": 1},
        {"id": "7", "state": "leased", "waiting": 1, "attempts": 0},
    ]
    (shown,) = status["consumers"]
    assert re.fullmatch(r"127\.0\.0\.1:\d+", shown["address"]) and shown["oldest_unacknowledged_ms"] >= 0
    assert (shown["user"], shown["prefetch"], shown["unacknowledged"]) == ("guest", 5, 1)


def test_rates_and_their_history_follow_the_traffic_and_not_the_recovered_backlog(server, connect, get):
    server.start()
    mq = connect()
    queue = mq.queue("quorum")
    path = f"/api/queues/%2F/{queue}/status"
    mq.publish(queue, *map(str, range(100)))
    assert get(path).json()["rates"]["published"] > 0
    eventually(lambda: get(path + "?history").json()["history"][-1]["published"], 100)
    server.stop()
    server.start()
    status = get(path).json()
    assert (status["ready"], status["rates"]["growth"], get("/api/status").json()["ready"]) == (100, 0, 100)
    connect().get(queue, auto_ack=True)
    assert get(path).json()["drain_ms"] > 0


def test_log_can_be_json_with_one_event_a_line(server, connect):
    server.start("--log-format", "json")
    connect().ch.queue_declare("q", arguments={'odd"\nname': 1})
    events = [json.loads(line) for line in server.output.split("\n") if line.startswith("{")]
    (event,) = (event for event in events if "is unknown" in event["message"])
    assert event["level"] == "warning" and 'odd"\\x0aname' in event["message"]
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", event["time"])
