"""Workflows through restarts, at their limits, and as an operator meets them."""

import json
import re

import pika
import pytest

from amqp_support import eventually
from http_support import Http
from server import ROOT
from test_command_line import Commands, rows
from workflow_support import CONFIRM, HASTY, NAME, PAY, SHIP, Workflow

GUIDE = (ROOT / "docs/workflows.md").read_text()


@pytest.fixture
def attach(server, connect):
    return lambda: Workflow(connect(), 15672 + server.offset)


def test_runs_in_every_phase_go_on_after_a_restart(restart, attach):
    nap = {"name": "nap", "when": "body.input = 'sleeps'", "sleep": "1h"}
    news = {"name": "news", "await": {"queue": "news", "equals": "body.input"}}
    flow = attach().define(nap, PAY | {"backoff": "1h"}, news, keep_runs=1)
    commands = {}
    for name in "waits", "backs off", "awaits", "is early", "undoes", "is stuck":
        flow.start(name)
        commands[name] = flow.take("payments")
    flow.start("sleeps")
    flow.reply(commands["backs off"], x_error="busy", x_retry=True)
    flow.reply(commands["awaits"])
    flow.mq.publish("news", "early", correlation_id="is early", delivery_mode=2)
    flow.order("cancel", 5)
    refund = flow.take("refunds")
    flow.order("cancel", 6)
    flow.serve("refunds", x_error="no")
    for _ in range(2):
        flow.start()
        flow.serve("payments", x_error="declined")
    flow.define(CONFIRM, keep_runs=1)
    before = [flow.run(number) for number in flow.numbers()]
    assert len(before) == 8

    restart()
    flow = attach()
    assert [flow.run(number) for number in flow.numbers()] == before
    flow.await_counts(running=5, undoing=1, stuck=1, failed=1)
    flow.reply(commands["is early"])
    assert flow.take("fulfilled")["results"]["news"] == "early"
    flow.mq.publish("news", "late", correlation_id="awaits")
    assert flow.take("fulfilled")["input"] == "awaits"
    flow.reply(refund)
    assert flow.run(5)["state"] == "failed"
    flow.start()
    assert flow.take("confirmations")["run"].endswith("-10")


def test_the_number_of_a_forgotten_run_is_not_used_again(server, attach):
    server.start()
    flow = attach().define(PAY, keep_for="1ms")
    flow.start()
    first = flow.serve("payments")
    flow.await_counts()
    server.kill()
    server.start()
    flow = attach()
    flow.start()
    assert flow.take("payments")["run"] == first["run"][:-1] + "2"


def test_commands_are_withdrawn_from_the_disk_and_stay_so(server, attach):
    flags = ["--cache-size", "1MiB"]
    server.start(*flags)
    flow = attach().define(SHIP)
    for _ in range(40):
        flow.start("x" * 100_000)
    flow.await_counts(running=40)
    flow.mq.get("shipping")
    for numbers in range(40, 20, -1), range(20, 0, -1):
        states = [flow.order("cancel", number)["state"] for number in numbers]
        server.kill()
        server.start(*flags)
        flow = attach()
        assert flow.mq.status("shipping").message_count == numbers[-1] - 1
    assert (states[0], states[-1]) == ("failed", "undoing"), "only what may have been delivered is undone"


def test_a_timeout_outlives_a_crash(server, attach):
    server.start()
    flow = attach().define({"name": "nap", "sleep": "300ms"}, SHIP | HASTY)
    flow.start()
    eventually(flow.numbers)
    server.kill()
    server.start()
    assert attach().take("unfulfilled")["error"]["step"] == "ship"


def test_full_tables_hold_back_new_runs_and_large_results_and_lose_nothing(server, attach):
    server.start("--table-limit", "1MiB")
    flow = attach().define(PAY)
    for number in range(12):
        flow.start([number, "x" * 100_000])
    eventually(lambda: "raise --table-limit" in (flow.status()["last_error"] or ""))
    assert (flow.status()["state"], len(flow.numbers())) == ("blocked", 7)
    first = flow.take("payments")
    with pytest.raises(pika.exceptions.NackError):
        flow.reply(first, "x" * 500_000)
    flow.reply(first)
    for _ in range(11):
        flow.serve("payments")
    assert [flow.take("fulfilled")["input"][0] for _ in range(12)] == list(range(12))


def test_a_deleted_vhost_leaves_nothing_of_its_runs(server, attach):
    server.start()
    http = Http(server)

    def table_bytes():
        return re.search(
            r"^headrace_table_memory_bytes (\d+)", http.request("GET", "/metrics", 200).text, re.M
        )[1]

    empty = table_bytes()
    flow = attach().define(PAY, {"name": "news", "await": {"queue": "news"}})
    flow.start()
    flow.mq.publish("news", "early", correlation_id="another")
    flow.serve("payments")
    assert table_bytes() != empty
    flow.api.delete("vhosts", "/")
    assert table_bytes() == empty
    server.kill()
    server.start()
    assert table_bytes() == empty


def test_stuck_and_overdue_runs_raise_alarms_until_they_end(server, attach):
    server.start()
    headrace, http = Commands(server), Http(server)
    flow = attach().define(PAY, CONFIRM, overdue_after="1ms")

    def assert_alarm(state):
        metrics = http.request("GET", "/metrics", 200).text
        assert f'headrace_alarm{{kind="{state}_runs"}} 1' in metrics
        assert f'headrace_workflow_runs{{vhost="/",workflow="{NAME}",state="{state}"}} 1' in metrics
        (troubled,) = http.request("GET", "/api/health/checks/workflows", 503).json()["workflows"]
        assert (troubled["name"], troubled[state], flow.numbers(state=state)) == (NAME, 1, [1])
        assert state in headrace.refusal("health") and f"-1 is {state}" in server.output
        http.request("GET", "/api/health/checks/alarms", 200)

    flow.start()
    flow.await_counts(running=1, overdue=1)
    assert_alarm("overdue")
    flow.serve("payments")
    flow.serve("confirmations", x_error="no")
    flow.serve("refunds", x_error="the bank is down")
    assert_alarm("stuck")
    assert "the bank is down" in server.output
    flow.order("cancel")
    headrace("health")
    http.request("GET", "/api/health/checks/workflows", 200)
    assert "no run is stuck any more" in server.output


def test_the_guide_s_definitions_and_commands(server, attach):
    server.start()
    headrace, flow = Commands(server), attach()
    for sample in re.findall(r"```yaml\n(.*?)```", GUIDE, re.S):
        headrace("apply", "-", input=sample.encode())
    assert {item["name"] for item in json.loads(headrace("export"))["workflows"]} == {"fulfil", "refund"}
    headrace("publish", "new-orders", '{"id": 17, "total": 250}')
    run = flow.serve("payments", {"charge": "ch_81"})["run"]
    shown = json.loads(re.search(r"```json\n(.*?)```", GUIDE, re.S)[1])
    assert list(shown) == list(flow.take("shipping"))

    assert rows(headrace("workflow", "list"))[1] == [NAME, "running", "1", "0", "0", "0", "0", "0"]
    listed = rows(headrace("workflow", "runs", NAME, "--state", "running,stuck"))[1]
    assert (listed[0], listed[-3:]) == (run, ["running", "ship", "reply"])
    assert headrace("workflow", "retry", NAME, "1") == f"run {run} is now running step ship\n"
    assert headrace("workflow", "cancel", NAME, run) == f"run {run} is now undoing step ship\n"
    assert "nothing to cancel" in headrace.refusal("workflow", "cancel", NAME, "1")
    story = headrace("workflow", "show", NAME, "1")
    assert '{"pay":{"charge":"ch_81"}}' in story and rows(story)[-1][1:] == ["undo ship", "1", "sent"]
    assert headrace.json("workflow", "show", NAME, "1") == flow.run()

    headrace("publish", "new-orders", "--lines", input=b"{}\n" * 1100)
    flow.await_counts(running=1100, undoing=1)
    assert len({item["id"] for item in headrace.json("workflow", "runs", NAME, "--count", "1050")}) == 1050
