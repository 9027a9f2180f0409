"""A client that outlasts a failover: it knows every node, and sends again what was not confirmed."""

import contextlib
import threading
import time
from typing import Any

import pika

QUEUE = "payments"
# The broker recognises a payment that comes twice by its message id.
ARGUMENTS = {"x-queue-type": "quorum", "x-dedup-window": 600_000}


def connect(ports: list[int]) -> Any:
    return pika.BlockingConnection([pika.ConnectionParameters("127.0.0.1", port) for port in ports])


class Payer:
    def __init__(self, ports: list[int], count: int) -> None:
        self.ports, self.count = ports, count
        self.confirmed = 0
        self.halfway = threading.Event()
        self.longest_wait = 0.0
        self._confirmed_at: float | None = None

    def run(self) -> None:
        while self.confirmed < self.count:
            with contextlib.suppress(pika.exceptions.AMQPConnectionError), connect(self.ports) as connection:
                channel = connection.channel()
                channel.queue_declare(QUEUE, durable=True, arguments=ARGUMENTS)
                channel.confirm_delivery()
                while self.confirmed < self.count:
                    number = str(self.confirmed)
                    channel.basic_publish("", QUEUE, number, pika.BasicProperties(message_id=number))
                    self._note_confirm()

    def _note_confirm(self) -> None:
        now = time.monotonic()
        self.longest_wait = max(self.longest_wait, now - (self._confirmed_at or now))
        self._confirmed_at = now
        self.confirmed += 1
        if self.confirmed == self.count // 2:
            self.halfway.set()


def read_payments(ports: list[int]) -> list[int]:
    with connect(ports) as connection:
        channel = connection.channel()
        count = channel.queue_declare(QUEUE, passive=True).method.message_count
        deliveries = channel.consume(QUEUE, auto_ack=True)
        return [int(next(deliveries)[2]) for _ in range(count)]
