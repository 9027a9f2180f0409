"""Routes from a file and on the command line, and through kills and failovers."""

import json
import random
import re

import pika
import pytest

from amqp_support import Api, Broker, eventually
from commands import Commands
from server import ROOT
from traffic import SMALL_FILES

ORDER = "<order><id>7</id><total>12.5</total><status>{}</status></order>"


@pytest.fixture
def sample(tmp_path):
    """The file that the guide begins with."""
    path = tmp_path / "bus.yaml"
    path.write_text(re.search(r"```yaml\n(.*?)```", (ROOT / "docs/routes.md").read_text(), re.DOTALL)[1])
    return path


def test_the_guides_sample_takes_an_order_from_xml_to_a_workflow(server, connect, sample):
    headrace = Commands(server.start())
    headrace("apply", sample)
    mq = connect()
    mq.publish("legacy-orders", ORDER.format("test"), ORDER.format("new"))
    assert json.loads(mq.take("payments", 1)[0].body)["input"] == {"id": "7", "total": 12.5}
    mq.publish("order.created", "{}", exchange="orders")
    mq.assert_holds("bad-orders", "{}")
    [route] = headrace.json("route", "list")
    assert (route["moved"], route["filtered"], route["failed"]) == (1, 1, 0)
    assert "queue legacy-orders" in headrace("route", "list")


def test_route_test_shows_each_step_and_sends_nothing(server, connect, sample):
    headrace = Commands(server)
    trial = headrace.json("route", "test", "legacy", ORDER.format("new"), "--file", sample)
    assert [stage["stage"].split()[-1] for stage in trial] == [
        "xml_to_json",
        "filter",
        "jq",
        "set_headers",
        "to",
    ]
    [last] = trial[-1]["messages"]
    assert (json.loads(last["body"]), last["sinks"]) == (
        {"id": "7", "total": 12.5},
        ["exchange orders routing_key order.created"],
    )
    server.start()
    headrace("apply", sample)
    assert "(dropped)" in headrace("route", "test", "legacy", input=ORDER.format("test").encode())
    assert "steps[0]: xml_to_json: " in headrace.refusal("route", "test", "legacy", "<order>")
    connect().assert_holds("payments")


def test_apply_names_the_place_of_a_wrong_program_and_changes_nothing(server, sample):
    text = sample.read_text().replace("| tonumber)", "| tonumber")
    sample.write_text(text)
    refusal = Commands(server.start()).refusal("apply", sample)
    line = 1 + text[: text.index("- name: legacy")].count("\n")
    assert f"bus.yaml:{line}:" in refusal and "steps[2]: jq: syntax error" in refusal
    assert Api(port=15672 + server.offset).get("queues") == []


class Pipeline:
    """Two routes in a row. Every seventh message fails, and every other is split in two."""

    BATCH = 500

    def __init__(self, node):
        self.sent = 0
        program = 'if . % 7 == 0 then error("unlucky") else [., 1], [., 2] end'
        for name, source, step, sink in [
            ("split", "in", {"jq": program}, "middle"),
            ("mark", "middle", {"set_headers": {"seen": True}}, "out"),
        ]:
            route = {"from": {"queue": source}, "steps": [step], "to": {"queue": sink}}
            Api(port=15672 + node.offset).put("routes", "/", name, **route)

    def feed(self, node):
        """Returns when the batch is durable, and so while it is under way."""
        with node.connect() as connection:
            channel = connection.channel()
            channel.tx_select()
            for number in range(self.sent, self.sent + self.BATCH):
                channel.basic_publish("", "in", str(number), pika.BasicProperties(delivery_mode=2))
            channel.tx_commit()
        self.sent += self.BATCH

    def await_some(self, node, chance):
        api, wanted = Api(port=15672 + node.offset), chance.randrange(self.BATCH // 2)
        while api.get("routes", "/", "split")["moved"] < wanted:
            pass

    def check(self, node):
        mq = Broker(port=node.port)
        api = Api(port=15672 + node.offset)
        eventually(lambda: [api.get("queues", "/", name)["messages"] for name in ("in", "middle")], [0, 0])
        numbers = range(self.sent)
        for queue, expected in [
            ("out", [[number, part] for number in numbers if number % 7 for part in (1, 2)]),
            ("split.failed", list(numbers[::7])),
        ]:
            arrived = mq.consume(queue, auto_ack=True).take_exactly(len(expected))
            assert [json.loads(message.body) for message in arrived] == expected
        mq.hang_up()


def test_no_message_is_lost_or_doubled_by_kills(server, request):
    pipeline, chance = Pipeline(server.start(*SMALL_FILES)), random.Random(3)
    for _ in range(max(6, request.config.getoption("--runs") // Pipeline.BATCH)):
        pipeline.feed(server)
        pipeline.await_some(server, chance)
        server.kill()
        server.start(*SMALL_FILES)
    pipeline.check(server)


def test_no_message_is_lost_or_doubled_by_failovers(cluster):
    pipeline, chance = Pipeline(cluster.start().nodes[0]), random.Random(3)
    for _ in range(3):
        leader, *followers = cluster.settle()
        pipeline.feed(followers[0])
        pipeline.await_some(leader, chance)
        leader.kill()
        cluster.settle(followers)
        leader.start()
    pipeline.check(cluster.settle()[1])
