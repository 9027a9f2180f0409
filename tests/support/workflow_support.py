"""Defines a workflow, and plays its workers and its operator."""

import json

from amqp_support import HTTP_PORT, Api, eventually

NAME = "fulfil"
PAY = {"name": "pay", "queue": "payments", "undo": "refunds"}
SHIP = {"name": "ship", "queue": "shipping", "undo": "recalls"}
CONFIRM = {"name": "confirm", "queue": "confirmations"}
# For a step that times out at once and for good, and whose undo waits for the test.
HASTY = {"timeout": "20ms", "retries": 0, "undo": {"queue": "recalls", "timeout": "1h"}}


def definition(*steps, **settings):
    ends = {"done": {"queue": "fulfilled"}, "failed": {"queue": "unfulfilled"}}
    return {"from": {"queue": "orders"}, "steps": list(steps or (PAY, SHIP, CONFIRM)), **ends, **settings}


class Letter(dict):
    """The JSON body of a command or of a final message."""

    def __init__(self, message):
        super().__init__(json.loads(message.body))
        self.props, self.text = message.props, message.body.decode()


class Workflow:
    def __init__(self, mq, port=HTTP_PORT):
        self.mq, self.api, self.path = mq, Api(port=port), ("workflows", mq.vhost, NAME)

    def define(self, *steps, **settings):
        self.api.put(*self.path, **definition(*steps, **settings))
        return self

    def start(self, body=None, **properties):
        self.mq.publish("orders", json.dumps(body), delivery_mode=2, **properties)

    def take(self, queue):
        return Letter(self.mq.get(queue, auto_ack=True))

    def reply(self, command, result=None, **headers):
        """Returns once the reply has had its effect. x_error stands for the header x-error."""
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        self.mq.publish(command["reply_to"], json.dumps(result), headers=headers)
        return command

    def serve(self, queue, result=None, **headers):
        return self.reply(self.take(queue), result, **headers)

    def assert_empty(self, *queues):
        assert {queue: self.mq.status(queue).message_count for queue in queues} == dict.fromkeys(queues, 0)

    def status(self):
        return self.api.get(*self.path, "status")

    def await_counts(self, **counts):
        eventually(lambda: {state: n for state, n in self.status()["runs"].items() if n}, counts)

    def numbers(self, **query):
        return [int(run["id"].split("-")[1]) for run in self.api.get(*self.path, "runs", **query)["runs"]]

    def run(self, number=1):
        return self.api.get(*self.path, "runs", str(number))

    def story(self, number=1):
        """The run's history, as in ["started", "pay sent", "pay undo sent"]."""
        return [
            " ".join(filter(None, [note["step"], note["undo"] and "undo", note["event"]]))
            for note in self.run(number)["history"]
        ]

    def order(self, action, number=1, status=200):
        answer = self.api.request("POST", *self.path, "runs", str(number), action)
        assert answer.status_code == status, answer.text
        return answer.json()
