"""Brokers that are linked to each other, as the tests of shovels, federation and webhooks drive them."""

import pika

from amqp_support import Api, Broker, Message, eventually
from server import HOST, PATIENCE


def wait_for(probe, expected=...):
    return eventually(probe, expected, PATIENCE)


def dashed(settings):
    return {key.replace("_", "-"): value for key, value in settings.items()}


class Region:
    """A running broker, with a client in `mq` that is made anew when the broker is started again."""

    def __init__(self, server, *flags):
        self.server, self.flags = server, flags
        self.api = Api(port=15672 + server.offset)
        self.uri = f"amqp://guest:guest@{HOST}:{server.port}"
        self.start()

    def start(self):
        if not self.server.process:
            self.server.start(*self.flags)
        self.mq = Broker(port=self.server.port)

    def restart(self):
        self.server.kill()
        self.start()

    def vhost(self, name):
        self.api.put("vhosts", name)
        self.api.grant(name, "guest")
        return Broker(name, self.server.port)

    def define(self, component, name, value, vhost="/"):
        self.api.put("parameters", component, vhost, name, value=value)

    def refusal(self, component, value):
        answer = self.api.request("PUT", "parameters", component, "/", "refused", json={"value": value})
        assert answer.status_code == 400, answer.text
        return answer.json()["reason"]

    def listed(self, kind, name):
        (row,) = (row for row in self.api.get(kind) if row["name"] == name)
        return row

    def await_state(self, kind, name, state):
        return wait_for(lambda: (row := self.listed(kind, name))["state"] == state and row)

    def await_error(self, kind, name, words):
        wait_for(lambda: words in (error := self.listed(kind, name).get("last_error") or "") or error, True)

    def fill(self, key, numbers, exchange="", size=0):
        """Publishes the numbers as persistent messages, and waits until they are on disk."""
        channel = self.mq.channel()
        channel.tx_select()
        for number in numbers:
            channel.basic_publish(
                exchange, key, str(number).ljust(size), pika.BasicProperties(delivery_mode=2)
            )
        channel.tx_commit()

    def depth(self, queue):
        return self.mq.status(queue).message_count

    def held(self, queue):
        """With those that are not acknowledged yet."""
        row = self.api.get("queues", "/", queue)
        return row["messages_ready"] + row["messages_unacknowledged"]

    def drain(self, queue):
        channel, count, messages = self.mq.channel(), self.depth(queue), []
        channel.basic_consume(queue, lambda _, *delivery: messages.append(Message(*delivery)), auto_ack=True)
        while len(messages) < count:
            self.mq.connection.process_data_events(PATIENCE)
        channel.close()
        return messages


def first_arrivals(messages):
    """The numbers that `fill` published, without repeats."""
    return list(dict.fromkeys(int(message.body) for message in messages))
