"""Workflows, as docs/workflows.md describes them."""

import json
import re

import pika
import pytest
import requests

import mqtt_support
from amqp_support import HTTP_PORT, PATIENCE, Api, Broker, eventually, refused, unique
from server import HOST
from workflow_support import CONFIRM, HASTY, NAME, PAY, SHIP, Letter, Workflow, definition

APPROVAL = {
    "name": "approval",
    "await": {"queue": "approvals", "key": "body.order", "equals": "body.input.id"},
}
TOO_LARGE = "x" * 1_000_000


@pytest.fixture
def flow():
    with Api().temporary_vhost() as vhost:
        mq = Broker(vhost)
        yield Workflow(mq)
        mq.hang_up()


@pytest.fixture
def worker(flow):
    """The name of a user who may read the queues of commands, and write nowhere."""
    user = unique("worker")
    flow.api.put("users", user, password="secret", tags="management")
    flow.api.grant(flow.mq.vhost, user, "^mqtt-", "^mqtt-", "^(payments|shipping|confirmations|mqtt-.*)$")
    yield user
    flow.api.delete("users", user)


def get_stuck(flow):
    """Leaves run 1 stuck in the undo of ship, and returns that command."""
    flow.define().start()
    flow.serve("payments")
    flow.serve("shipping")
    flow.serve("confirmations", x_error="no address")
    return flow.serve("recalls", x_error="the van has left")


class TestSteps:
    def test_each_gets_the_input_and_the_earlier_results(self, flow):
        flow.define().start({"id": 17}, message_id="order-17")
        pay = flow.serve("payments", {"charge": "ch_81"})
        ship = flow.serve("shipping", "parcel 4")
        flow.serve("confirmations")
        ending = flow.take("fulfilled")

        assert pay["results"] == {} and ship == {
            "workflow": NAME,
            "run": pay["run"],
            "step": "ship",
            "undo": False,
            "attempt": 1,
            "message_id": ship.props.message_id,
            "reply_to": ship.props.reply_to,
            "input": {"id": 17},
            "results": {"pay": {"charge": "ch_81"}},
        }
        assert ship.props.correlation_id == ship.props.message_id != pay.props.message_id
        assert (ship.props.delivery_mode, ship.props.content_type) == (2, "application/json")
        results = {"pay": {"charge": "ch_81"}, "ship": "parcel 4", "confirm": None}
        assert ending == dict(workflow=NAME, run=pay["run"], state="done", input={"id": 17}, results=results)
        assert (ending.props.message_id, ending.props.correlation_id) == (pay["run"], "order-17")
        flow.assert_empty("orders", "refunds", "recalls", "fulfilled", "unfulfilled")

    def test_any_body_becomes_json_and_no_number_changes(self, flow):
        flow.define(CONFIRM)
        exact = '{"id":123456789012345678901234567890, "total":19.990}'
        bodies = {
            exact: exact,
            "\ufeff [1]\r\n": "[1]",
            "": "null",
            'a "b"': r'"a \"b\""',
            b"\xff\0": '"/wA="',
        }
        for body, expected in bodies.items():
            flow.mq.publish("orders", body)
            flow.mq.publish(flow.take("confirmations")["reply_to"], body)
            assert flow.take("fulfilled").text.endswith(
                f'"input":{expected},"results":{{"confirm":{expected}}}}}'
            )
        assert flow.run(1)["input"] == exact

    def test_when_skips_a_step_and_its_undo(self, flow):
        flow.define(PAY, SHIP | {"when": "body.input.kind = 'parcel' AND body.results.pay.ok"}, CONFIRM)
        flow.start({"kind": "parcel"})
        flow.serve("payments", {"ok": True})
        flow.take("shipping")
        flow.start({"kind": "download"})
        flow.serve("payments", {"ok": True})
        flow.serve("confirmations", x_error="no")
        flow.serve("refunds")
        assert [step["state"] for step in flow.run(2)["steps"]] == ["undone", "skipped", "failed"]
        flow.assert_empty("shipping", "recalls")

    def test_sleep_comes_before_the_command(self, flow):
        flow.define(
            {"name": "rest", "sleep": "30ms"}, PAY | {"sleep": "40ms"}, SHIP | {"sleep": "1h"}
        ).start()
        flow.serve("payments")
        run = flow.run()
        assert flow.story()[1:5] == ["rest sleeping", "rest succeeded", "pay sleeping", "pay sent"]
        assert run["history"][4]["time"] - run["started_at"] >= 70
        assert (run["waits_for"], (run["waits_until"] - run["changed_at"]) // 1000) == ("sleep", 3600)
        flow.assert_empty("shipping")

    def test_the_final_body_goes_to_an_exchange_or_is_set_aside(self, flow):
        flow.define(CONFIRM, done={"exchange": "amq.topic", "routing_key": "order.done"}).start()
        flow.serve("confirmations")
        assert "routes it to no queue" in flow.take(f"{NAME}.failed").props.headers["x-workflow-error"]
        listener = flow.mq.bound_queue("amq.topic", "order.*")
        flow.start(2)
        flow.serve("confirmations")
        assert flow.take(listener)["input"] == 2

    def test_a_stream_starts_runs(self, flow):
        flow.mq.queue("stream", name="orders")
        flow.define(CONFIRM)
        eventually(lambda: flow.mq.status("orders").consumer_count)
        flow.start(1)
        assert flow.take("confirmations")["input"] == 1

    def test_deleted_queues_come_back(self, flow):
        flow.define(PAY, CONFIRM).start(1)
        pay = flow.take("payments")
        flow.mq.ch.queue_delete("confirmations")
        flow.mq.ch.queue_delete("orders")
        flow.reply(pay)
        assert flow.take("confirmations")["input"] == 1
        eventually(lambda: flow.mq.queue_exists("orders"))
        flow.start(2)
        assert flow.take("payments")["input"] == 2

    def test_no_run_starts_while_the_first_queue_is_full(self, flow):
        flow.mq.queue(name="payments", max_length=1, overflow="reject-publish")
        flow.define().start(1)
        flow.start(2)
        eventually(lambda: flow.status()["last_error"], "queue 'payments' is full")
        assert flow.numbers() == [1]
        assert [flow.take("payments")["input"] for _ in range(2)] == [1, 2]
        assert flow.status()["state"] == "running"

    def test_what_is_too_large_is_set_aside_or_undone(self, flow):
        _, dead = flow.mq.queue_with_dlq(name="orders")
        flow.define().start(TOO_LARGE)
        assert "1,000,000 bytes" in flow.mq.get(dead).headers["x-workflow-error"]
        flow.start(TOO_LARGE[:600_000])
        flow.serve("payments", TOO_LARGE[:600_000])
        assert "1,000,000 bytes" in flow.serve("refunds")["error"]["reason"]
        flow.await_counts(failed=1)


class TestFailures:
    def test_finished_steps_are_undone_in_reverse_order(self, flow):
        flow.define().start({"id": 17})
        pay = flow.serve("payments", "ch_81")
        flow.serve("shipping")
        flow.serve("confirmations", x_error="no address")
        flow.assert_empty("refunds")
        flow.serve("recalls")
        flow.assert_empty("unfulfilled")
        refund = flow.serve("refunds")
        ending = flow.take("unfulfilled")
        assert (refund["step"], refund["undo"], refund["results"]["pay"]) == ("pay", True, "ch_81")
        assert refund["message_id"] != pay["message_id"]
        assert ending["error"] == refund["error"] == {"step": "confirm", "reason": "no address"}
        assert ending["state"] == "failed"
        flow.assert_empty("fulfilled", "confirmations")

    @pytest.mark.parametrize(
        "body, headers, outcome",
        [
            ({"x-error": "declined"}, {}, "declined"),
            ({"x-error": {"code": "a"}, "x-retry": False}, {}, '{"code":"a"}'),
            ({"x-error": 402}, {"x_retry": "false"}, "402"),
            (None, {"x_error": 402}, "402"),
            (None, {"x_error": ""}, "the worker gave no reason"),
            (None, {"x_error": "x" * 600}, "x" * 500),
            ({"x-error": "busy", "x-retry": True}, {}, "retry"),
            ({"x-retry": 1}, {"x_error": "busy"}, "retry"),
            ({"x-error": None, "inner": {"x-error": "no"}}, {"x_retry": True}, "done"),
        ],
        ids=lambda value: str(value)[:30],
    )
    def test_errors_are_headers_or_fields(self, flow, body, headers, outcome):
        flow.define(PAY | {"backoff": "1h"}).start()
        flow.serve("payments", body, **headers)
        run = flow.run()
        assert outcome == (run["error"]["reason"] if run["error"] else run["waits_for"] or run["state"])

    def test_retries_keep_the_id_and_back_off_until_they_are_used_up(self, flow):
        flow.mq.queue(name="payments", dedup_window=60000)
        flow.define(PAY | {"retries": 2, "backoff": "20ms"}).start()
        attempts = [flow.serve("payments", x_error="busy", x_retry=True) for _ in range(3)]
        assert [command["attempt"] for command in attempts] == [1, 2, 3]
        assert len({command.props.message_id for command in attempts}) == 1
        assert flow.take("unfulfilled")["error"]["reason"] == "busy"
        times = [note["time"] for note in flow.run()["history"]]
        assert times[3] - times[2] >= 20 and times[5] - times[4] >= 40
        flow.assert_empty("payments", "refunds")

    @pytest.mark.parametrize("kind", ["classic", "quorum"])
    def test_a_timeout_withdraws_a_command_that_nobody_took(self, flow, kind):
        flow.mq.queue(kind, name="shipping")
        flow.mq.publish("shipping", "another's")
        flow.define(PAY, SHIP | HASTY | {"retries": 1, "backoff": "0"}).start()
        flow.serve("payments")
        assert flow.serve("refunds")["error"]["reason"] == "timed out before any worker took it"
        assert flow.story().count("ship timed_out") == 2
        flow.mq.assert_holds("shipping", "another's")
        flow.assert_empty("recalls")

    def test_a_step_that_timed_out_after_delivery_is_undone_first(self, flow):
        flow.define(PAY, SHIP | HASTY).start()
        flow.mq.consume("shipping")
        flow.serve("payments")
        recall = flow.take("recalls")
        flow.assert_empty("refunds")
        flow.reply(recall)
        flow.serve("refunds")
        assert flow.take("unfulfilled")["error"] == {"step": "ship", "reason": "timed out without a reply"}

    def test_a_command_that_came_back_is_withdrawn_and_undone(self, flow):
        flow.define().start()
        flow.mq.ch.basic_nack(flow.mq.get("payments").tag)
        flow.mq.await_depth("payments", 1)
        flow.order("cancel")
        flow.assert_empty("payments")
        assert flow.take("refunds")["error"]["reason"] == "cancelled"

    def test_a_success_after_its_undo_is_undone_again(self, flow):
        flow.define(SHIP | HASTY)
        slow = flow.mq.consume("shipping")
        flow.start()
        first = flow.serve("recalls")
        flow.take("unfulfilled")
        flow.reply(Letter(*slow.take(1)), "parcel 4")
        flow.await_counts(undoing=1)
        flow.reply(first)
        flow.await_counts(undoing=1)
        second = flow.serve("recalls")
        assert (first["results"], second["results"]) == ({}, {"ship": "parcel 4"})
        assert first["message_id"] != second["message_id"]
        flow.await_counts(failed=1)
        flow.assert_empty("unfulfilled", "recalls")

    def test_a_success_during_its_undo_is_undone_again(self, flow):
        flow.define().start()
        pay = flow.take("payments")
        flow.order("cancel")
        refund = flow.take("refunds")
        flow.reply(pay)
        flow.reply(refund)
        flow.assert_empty("unfulfilled")
        flow.serve("refunds")
        flow.take("unfulfilled")

    def test_other_late_and_repeated_replies_change_nothing(self, flow):
        flow.define(PAY | {"backoff": "0"}, CONFIRM).start()
        first = flow.serve("payments", x_error="busy", x_retry=True)
        second = flow.take("payments")
        flow.reply(first, x_error="busy", x_retry=True)
        flow.reply(first, x_error="declined")
        flow.reply(second, "kept")
        flow.reply(second, "repeated")
        flow.reply(second, x_error="declined")
        confirm = flow.serve("confirmations")
        flow.reply(confirm, x_error="too late")
        flow.reply(first, "late")
        assert flow.take("fulfilled")["results"]["pay"] == "kept"
        assert (len(flow.story()), flow.status()["totals"]["ignored_replies"]) == (8, 6)
        flow.assert_empty("payments", "confirmations", "refunds", "fulfilled", "unfulfilled")

    def test_the_success_of_an_earlier_attempt_withdraws_the_retry(self, flow):
        flow.define().start()
        first = flow.take("payments")
        assert flow.order("retry")["attempt"] == 2
        flow.mq.await_depth("payments", 1)
        flow.reply(first)
        flow.take("shipping")
        flow.assert_empty("payments")

    def test_an_undo_that_keeps_failing_waits_for_an_operator(self, flow):
        flow.define(PAY | {"retries": 1, "backoff": "0"}, CONFIRM).start()
        flow.serve("payments")
        flow.serve("confirmations", x_error="no")
        for _ in range(2):
            for _ in range(2):
                flow.serve("refunds", x_error="the bank is down", x_retry=True)
            run = flow.run()
            assert (run["state"], run["undo_error"]) == (
                "stuck",
                {"step": "pay", "reason": "the bank is down"},
            )
            flow.assert_empty("refunds", "unfulfilled")
            flow.order("retry")
        assert flow.serve("refunds")["attempt"] == 5
        assert "not_undone" not in flow.take("unfulfilled")

    def test_a_long_history_keeps_its_ends(self, flow):
        flow.define(PAY | {"timeout": "1ms", "backoff": "0", "retries": 140}).start()
        flow.take("unfulfilled")
        story = flow.story()
        assert (story[0], story[-1], len(story), flow.run()["history_omitted"]) == (
            "started",
            "failed",
            256,
            28,
        )


class TestEvents:
    def test_an_event_goes_to_the_run_with_its_key(self, flow):
        flow.define(APPROVAL, CONFIRM)
        for order in 17, "18", 17:
            flow.start({"id": order})
        flow.await_counts(running=3)
        for order, number in (18, 2), ("17", 1), (17, 3):
            flow.mq.publish("approvals", json.dumps({"order": order}))
            confirm = flow.take("confirmations")
            assert confirm["run"].endswith(f"-{number}") and confirm["results"] == {
                "approval": {"order": order}
            }

    def test_events_that_come_early_are_kept_in_order(self, flow):
        waits = [{"name": name, "await": {"queue": "news"}} for name in ("packed", "posted")]
        flow.define(PAY, *waits).start()
        pay = flow.take("payments")
        flow.mq.publish("news", "1", "2", correlation_id=pay["run"])
        eventually(lambda: flow.api.get("queues", flow.mq.vhost, "news")["messages"], 0)
        flow.reply(pay)
        assert flow.take("fulfilled")["results"] == {"pay": None, "packed": 1, "posted": 2}

    def test_an_event_of_no_use_is_set_aside(self, flow):
        flow.define(APPROVAL | {"await": APPROVAL["await"] | {"keep": "1ms"}})
        reasons = {
            '{"order": 1}': "no run awaited",
            "{}": "key is missing",
            TOO_LARGE + "x": "1,000,000 bytes",
        }
        for body, reason in reasons.items():
            flow.mq.publish("approvals", body)
            eventually(lambda: flow.mq.queue_exists(f"{NAME}.failed"))
            (message,) = flow.mq.take(f"{NAME}.failed", 1)
            assert message.body.decode() == body and reason in message.headers["x-workflow-error"]

    def test_a_timeout_an_error_or_a_missing_key_fails_the_step(self, flow):
        flow.define(APPROVAL).start({"id": 1})
        flow.mq.publish("approvals", json.dumps({"order": 1, "x-error": "refused"}))
        assert flow.take("unfulfilled")["error"]["reason"] == "refused"
        flow.start({})
        assert "neither text nor a whole number" in flow.take("unfulfilled")["error"]["reason"]
        flow.define(APPROVAL | {"timeout": "1ms"}).start({"id": 2})
        assert flow.take("unfulfilled")["error"]["reason"] == "timed out without the event"


class TestAddresses:
    def test_one_run_has_workers_on_amqp_mqtt_and_http_without_write_permission(self, flow, worker, mqtt):
        vhost = flow.mq.vhost
        flow.define().start()

        channel = flow.mq.connect(worker, "secret").channel()
        channel.confirm_delivery()
        channel.basic_publish(
            "", flow.mq.get("payments", channel, True).props.reply_to, "amqp", mandatory=True
        )

        device = mqtt.connect(mqtt_support.V311, login=(f"{vhost}:{worker}", "secret"))
        command = json.loads(device.subscribe("$queue/shipping").receive().payload)
        device.publish("$queue/" + command["reply_to"], "mqtt")

        with requests.Session() as http:
            http.trust_env, http.auth, http.params = False, (worker, "secret"), {"vhost": vhost}
            queues = f"http://{HOST}:{HTTP_PORT}/v1/queues"
            (message,) = http.post(f"{queues}/confirmations/receive", timeout=PATIENCE).json()["messages"]
            address = json.loads(message["body"])["reply_to"]
            assert http.post(f"{queues}/{address}/messages", "http", timeout=PATIENCE).json()["routed"]

        assert flow.take("fulfilled")["results"] == {"pay": "amqp", "ship": "mqtt", "confirm": "http"}

    def test_mqtt_5_and_stomp_reply_in_their_own_ways(self, flow, worker, mqtt, stomp):
        flow.define().start()
        device = mqtt.connect(login=(f"{flow.mq.vhost}:{worker}", "secret")).subscribe("$queue/payments")
        device.publish(device.receive().props["response_topic"], "5", qos=2)
        client = stomp.connect(host=flow.mq.vhost, login=worker, passcode="secret")
        client.send(client.subscribe("/amq/queue/shipping").receive()["reply-to"], "6")
        client.send("/queue/" + flow.take("confirmations")["reply_to"], "7")
        assert flow.take("fulfilled")["results"] == {"pay": 5, "ship": 6, "confirm": 7}
        assert not [q for q in flow.api.get("queues", flow.mq.vhost) if q["name"].startswith("amq-")]

    def test_a_reply_in_a_transaction_waits_for_the_commit(self, flow):
        flow.mq.queue(name="shipping", max_length=1, overflow="reject-publish")
        flow.define().start()
        channel = flow.mq.channel()
        channel.tx_select()
        pay = flow.mq.get("payments", channel)
        channel.basic_publish("", pay.props.reply_to, "")
        channel.basic_publish("", "shipping", "takes the room that the reply has used")
        channel.basic_ack(pay.tag)
        assert flow.run()["step"] == "pay"
        channel.tx_commit()
        assert (flow.run()["step"], flow.mq.status("shipping").message_count) == ("ship", 2)

    def test_an_altered_address_or_another_vhost_leads_nowhere(self, flow, mq):
        flow.define().start()
        flow.start()
        address = flow.take("payments")["reply_to"]
        assert re.fullmatch(r"[A-Za-z0-9_-]{1,80}", address)
        for i in range(len("amq-reply-"), len(address)):
            assert not flow.mq.routes(
                "", address[:i] + ("2" if address[i] != "2" else "1") + address[i + 1 :]
            )
        assert not any(flow.mq.routes("", name) for name in ("amq-reply-", address[:-2], address + "00"))
        assert not mq.routes("", address)
        flow.assert_empty("shipping")
        assert flow.mq.routes("", address)

    def test_an_address_opens_no_queue(self, flow, worker):
        flow.define().start()
        address = flow.take("payments")["reply_to"]
        channel = flow.mq.connect(worker, "secret").channel()
        channel.confirm_delivery()
        with refused(403):
            channel.basic_publish("", address, "", pika.BasicProperties(headers={"CC": ["orders"]}))
        with refused(403):
            flow.mq.channel().queue_declare(address)


class TestDefinitions:
    def test_a_run_finishes_under_the_definition_that_it_began_with(self, flow):
        flow.define(PAY, APPROVAL).start({"id": 1})
        pay = flow.take("payments")
        flow.define(CONFIRM, done={"queue": "finished"}).start()
        flow.serve("confirmations")
        flow.reply(pay)
        flow.mq.publish("approvals", '{"order": 1}')
        assert list(flow.take("fulfilled")["results"]) == ["pay", "approval"]
        assert list(flow.take("finished")["results"]) == ["confirm"]
        assert (flow.run(1)["version"], flow.run(2)["version"]) == (1, 2)
        eventually(lambda: flow.mq.status("approvals").consumer_count, 0)

    def test_a_deleted_workflow_finishes_its_runs_and_then_goes(self, flow):
        flow.define(PAY, keep_for="1ms").start()
        pay = flow.take("payments")
        flow.api.delete(*flow.path)
        flow.start("waits")
        assert flow.status()["state"] == "deleted"
        flow.reply(pay)
        flow.take("fulfilled")
        eventually(lambda: flow.api.status("GET", *flow.path, "status"), 404)
        assert flow.define().take("payments")["run"] != pay["run"]

    def test_a_wrong_one_is_refused_with_its_place(self, flow):
        other_key = {"name": "b", "await": {"queue": "approvals"}}
        wrong = {
            "steps must be a list": definition(steps={}),
            "from 1 to 64 steps, not 0": definition(steps=[]),
            "from 1 to 64 steps, not 65": definition(*[PAY] * 65),
            "from must be an object": definition(**{"from": "orders"}),
            "steps[1]: .*'timout'": definition(PAY, SHIP | {"timout": "1s"}),
            "steps[0]: timeout must be a duration": definition(PAY | {"timeout": 30}),
            "steps[0]: retries must be a whole number": definition(PAY | {"retries": -1}),
            "steps[0]: name is missing": definition({"queue": "q"}),
            "steps[1]: an earlier step has the name 'pay'": definition(PAY, PAY),
            "steps[0]: it does nothing": definition({"name": "idle"}),
            "steps[0]: it has both": definition(PAY | APPROVAL),
            "steps[0]: undo has no meaning": definition({"name": "rest", "sleep": "1s", "undo": "q"}),
            "steps[0]: undo: queue is missing": definition(PAY | {"undo": {}}),
            "steps[0]: when: .*expected": definition(PAY | {"when": "body.input >"}),
            "steps[0]: when: it sees only the run": definition(PAY | {"when": "body.total > 1"}),
            "steps[1]: when: it sees only the run": definition(PAY, SHIP | {"when": "total > 1"}),
            "steps[0]: await: key: .*expected": definition(
                {"name": "a", "await": {"queue": "q", "key": "a+b"}}
            ),
            "steps[1]: await: .*another key": definition(APPROVAL, other_key),
            "steps[0]: the workflow itself reads queue 'orders'": definition(PAY | {"queue": "orders"}),
            "steps[0]: queue must be neither": definition(PAY | {"queue": "amq-reply-1"}),
            "done: the workflow itself reads": definition(done={"queue": "orders"}),
            "no exchange 'nowhere'": definition(failed={"exchange": "nowhere"}),
        }
        for expected, body in wrong.items():
            answer = flow.api.request("PUT", *flow.path, json=body)
            assert answer.status_code == 400, expected
            assert re.search(expected.replace("[", r"\["), answer.json()["reason"])
        assert flow.api.get("queues", flow.mq.vhost) == []


class TestOperators:
    def test_runs_are_listed_by_state_a_page_at_a_time(self, flow):
        flow.define(PAY)
        for _ in range(5):
            flow.start()
        commands = [flow.take("payments") for _ in range(5)]
        flow.reply(commands[1])
        flow.reply(commands[3], x_error="no")
        flow.await_counts(running=3, done=1, failed=1)
        assert flow.numbers() == [5, 4, 3, 2, 1] and flow.numbers(state="done,failed") == [4, 2]
        page = flow.api.get(*flow.path, "runs", state="running", limit=2)
        assert [run["id"] for run in page["runs"]] == [commands[4]["run"], commands[2]["run"]]
        flow.reply(commands[2])
        rest = flow.api.get(*flow.path, "runs", state="running", limit=1, cursor=page["next"])
        assert ([run["id"] for run in rest["runs"]], rest["next"]) == ([commands[0]["run"]], None)
        assert flow.run(commands[1]["run"]) == flow.run(2)
        for query in {"state": "late"}, {"limit": 1001}, {"cursor": "x"}, {"sate": "done"}:
            assert flow.api.status("GET", *flow.path, "runs", params=query) == 400
        for unknown in "6", "-1", "000000000000-1", "x":
            assert flow.api.status("GET", *flow.path, "runs", unknown) == 404

    def test_cancel_undoes_only_what_may_have_happened(self, flow):
        flow.define().start()
        flow.serve("payments")
        assert flow.order("cancel")["state"] == "undoing"
        flow.assert_empty("shipping", "recalls")
        assert "is being undone" in flow.order("cancel", status=409)["reason"]
        flow.serve("refunds")
        assert flow.story()[3:] == [
            "ship sent",
            "ship cancelled",
            "pay undo sent",
            "pay undo succeeded",
            "failed",
        ]

    def test_cancel_gives_up_the_undo_of_a_stuck_run(self, flow):
        get_stuck(flow)
        flow.order("cancel")
        flow.serve("refunds")
        assert flow.take("unfulfilled")["not_undone"] == ["ship"]

    def test_a_stuck_run_goes_on_if_its_undo_succeeds_after_all(self, flow):
        flow.reply(get_stuck(flow))
        flow.take("refunds")

    def test_retry_starts_a_failed_run_afresh_once(self, flow):
        flow.define(PAY).start({"id": 17}, correlation_id="order-17")
        first = flow.serve("payments", x_error="declined")
        assert flow.order("retry")["reference"] == "order-17"
        second = flow.serve("payments")
        assert second["input"] == {"id": 17} and second["message_id"] != first["message_id"]
        assert "started again already" in flow.order("retry", 1, status=409)["reason"]
        assert "is done" in flow.order("retry", 2, status=409)["reason"]

    def test_ended_runs_are_kept_by_count_unless_a_success_may_yet_come(self, flow):
        flow.define(PAY, keep_runs=2).start()
        unanswered = flow.take("payments")
        flow.order("cancel")
        flow.serve("refunds")
        commands = []
        for headers in [{}, {"x_error": "no"}] * 3:
            flow.start()
            commands.append(flow.serve("payments", **headers))
        assert flow.numbers() == [7, 6, 5, 4, 1]
        assert not flow.mq.routes("", commands[0]["reply_to"])
        flow.reply(unanswered)
        flow.take("refunds")

    def test_seeing_and_changing_runs_takes_permissions(self, flow, worker):
        flow.define().start()
        flow.await_counts(running=1)
        api = Api(worker, "secret")
        requests_ = [("GET", "runs"), ("GET", "runs", "1"), ("POST", "runs", "1", "retry")]
        requests_.append(("POST", "runs", "1", "cancel"))
        for read, write, statuses in (
            ("", ".*", [403] * 4),
            ("orders", "", [200, 200, 403, 403]),
            ("orders", ".*", [200] * 4),
        ):
            flow.api.grant(flow.mq.vhost, worker, "", write, read)
            assert [api.status(verb, *flow.path, *rest) for verb, *rest in requests_] == statuses
