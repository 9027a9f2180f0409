"""Defines routes in a vhost of their own, and looks at what they do."""

from amqp_support import Api, Broker, eventually

PATIENCE = 90  # jq's limits are of CPU time, of which a busy machine gives it little


class Routes:
    def __init__(self, mq: Broker, api: Api):
        self.mq, self.api = mq, api

    def put(self, *steps, name="r", source="in", to=None, api=None):
        """Returns the answer."""
        route = {"from": {"queue": source}, "steps": steps, "to": {"queue": "out"} if to is None else to}
        return (api or self.api).request("PUT", "routes", self.mq.vhost, name, json=route)

    def define(self, *steps, **options):
        answer = self.put(*steps, **options)
        assert answer.ok, answer.text

    def status(self, name="r"):
        return self.api.get("routes", self.mq.vhost, name)

    def await_status(self, name="r", **expected):
        eventually(lambda: {key: self.status(name)[key] for key in expected}, expected, PATIENCE)

    def failures(self, count, name="r"):
        """The errors of so many failed messages, which are all that there are."""
        self.await_status(name, failed=count)
        return [message.headers["x-route-error"] for message in self.mq.take(f"{name}.failed", count)]

    def through(self, step, body):
        """What one step makes of one body: a list of bodies, or else the error."""
        self.define(step)
        before = self.status()
        self.mq.publish("in", body)
        ends = ("moved", "filtered", "failed")
        eventually(lambda: sum(self.status()[end] - before.get(end, 0) for end in ends), 1)
        if self.status()["failed"] > before.get("failed", 0):
            return self.mq.take("r.failed", 1)[0].headers["x-route-error"]
        return [message.body for message in self.mq.take("out", self.mq.status("out").message_count)]
