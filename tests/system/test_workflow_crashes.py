"""Kills the broker at random under runs whose workers fail. --runs sets the size."""

import collections
import contextlib
import json
import random
import time

import pika

from amqp_support import PATIENCE, Api
from traffic import SMALL_FILES
from workflow_support import NAME, definition

STEPS = ("pay", "ship", "confirm")
RUNS_AT_ONCE = 100


class Services:
    """All the workers. As a real one must, each remembers its last word on a message_id."""

    def __init__(self, chance):
        self.chance = chance
        self.in_effect = collections.defaultdict(set)  # the steps, by order
        self.answers = {}
        self.put_off = []  # commands that a slow worker has taken, and not carried out yet
        self.seen = collections.Counter()

    def carry_out(self, command):
        if command["message_id"] in self.answers:
            return self.answers[command["message_id"]]
        luck, steps = self.chance.random(), self.in_effect[command["input"]]
        if luck < 0.1:
            return {"x-error": "busy", "x-retry": True}
        if command["undo"]:
            steps.discard(command["step"])
        elif luck > 0.2:
            steps.add(command["step"])
        answer = {} if command["undo"] or luck > 0.2 else {"x-error": "refused"}
        return self.answers.setdefault(command["message_id"], answer)

    def take(self, command, redelivered):
        """The reply, or None. Only silence after having reported a failure could not be made up for."""
        luck = self.chance.random()
        self.seen["undo" if command["undo"] else "retry" if command["attempt"] > 1 else "first"] += 1
        if luck < 0.05:
            self.put_off.append(command)
            return None
        answer = self.carry_out(command)
        return answer if luck > 0.1 or redelivered else None


class Session:
    """One life of the broker, as its clients see it."""

    def __init__(self, server, services):
        self.connection, self.services = server.connect(), services
        self.channel = self.connection.channel()
        self.channel.basic_qos(prefetch_count=20)
        self.handled = 0
        for step in STEPS:
            for queue in step, f"undo-{step}":
                self.channel.basic_consume(queue, self.work)

    def reply(self, command, answer):
        self.channel.basic_publish("", command["reply_to"], json.dumps(answer))

    def work(self, channel, method, _, body):
        command = json.loads(body)
        if (answer := self.services.take(command, method.redelivered)) is not None:
            self.reply(command, answer)
        channel.basic_ack(method.delivery_tag)
        self.handled += 1

    def catch_up(self):
        """The slow workers finish. They wait for confirms, as nothing else would repeat their replies."""
        with self.connection.channel() as channel:
            channel.confirm_delivery()
            while self.services.put_off:
                command = self.services.put_off.pop()
                channel.basic_publish("", command["reply_to"], json.dumps(self.services.carry_out(command)))


def read_all(channel, queue):
    count = channel.queue_declare(queue, passive=True).method.message_count
    return [json.loads(channel.basic_get(queue, auto_ack=True)[2]) for _ in range(count)]


def test_each_run_ends_once_as_done_or_fully_undone(server, request):
    total, chance = request.config.getoption("--runs"), random.Random(7)
    began = time.monotonic()
    server.start(*SMALL_FILES)
    server.connect().close()
    # A step must be able to outlast a restart, or on a slow machine no run would be done.
    timeout_ms = max(200, round(6000 * (time.monotonic() - began)))
    api, services = Api(port=15672 + server.offset), Services(chance)
    attempts = {"timeout": f"{timeout_ms}ms", "backoff": "0", "retries": 1}
    steps = [
        {"name": step, "queue": step, **attempts, "undo": {"queue": f"undo-{step}", "retries": 1000}}
        for step in STEPS
    ]
    api.put("queues", "/", "orders", durable=True, arguments={"x-dedup-window": 3600_000})
    api.put("workflows", "/", NAME, **definition(*steps, keep_runs=total))

    def counts():
        return api.get("workflows", "/", NAME, "status")["runs"]

    def place_orders(session, numbers):
        """Unconfirmed, so they are placed again after a kill, and the queue drops the repetitions."""
        for number in numbers:
            properties = pika.BasicProperties(message_id=str(number), delivery_mode=2)
            session.channel.basic_publish("", "orders", str(number), properties)

    placed = kills = 0
    deadline = time.monotonic() + 6 * PATIENCE + total / 20
    session, kill_at = Session(server, services), 0
    while True:
        assert time.monotonic() < deadline, counts()
        session.catch_up()
        runs = counts()
        ended = runs["done"] + runs["failed"]
        if (
            ended == total
            and not any(api.get("queues", "/", step)["messages"] for step in STEPS)
            and not services.put_off
        ):
            break
        more = min(total, ended + RUNS_AT_ONCE)
        place_orders(session, range(placed, more))
        placed = max(placed, more)
        for _ in range(10):
            session.connection.process_data_events(0.005)
            if session.handled >= kill_at:
                server.kill()
                with contextlib.suppress(pika.exceptions.AMQPError):
                    session.connection.close()
                server.start(*SMALL_FILES)
                kills += 1
                session, kill_at = Session(server, services), chance.randrange(1, min(400, total // 4))
                placed = max(0, placed - 2 * RUNS_AT_ONCE)
                break

    done, failed = read_all(session.channel, "fulfilled"), read_all(session.channel, "unfulfilled")
    session.connection.close()
    print(f"{kills} kills, {len(done)} done, {len(failed)} undone, commands: {dict(services.seen)}")
    assert sorted(ending["input"] for ending in done + failed) == list(range(total))
    assert [ending for ending in done if services.in_effect[ending["input"]] != set(STEPS)] == []
    assert [ending for ending in failed if services.in_effect[ending["input"]]] == []
    assert done and failed and kills > 2 and services.seen["retry"]
