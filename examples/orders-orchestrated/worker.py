"""The loop of a workflow's worker: take a command, do it once, reply, acknowledge."""

import json
import os
from collections.abc import Callable
from typing import Any

import pika

Document = dict[str, Any]


def serve(**handlers: Callable[[Document], Document]) -> None:
    """Each keyword is a queue. Its handler gets a command and returns the reply."""
    # A real service keeps these in its database, in the transaction that does the work.
    replies: dict[str, Document] = {}

    def handle(channel: Any, delivery: Any, properties: Any, body: bytes) -> None:
        reply = replies.get(properties.message_id) or handlers[delivery.routing_key](json.loads(body))
        if "x-retry" not in reply:
            replies[properties.message_id] = reply
        answer = pika.BasicProperties(correlation_id=properties.correlation_id)
        channel.basic_publish("", properties.reply_to, json.dumps(reply), answer)
        channel.basic_ack(delivery.delivery_tag)

    broker = pika.URLParameters(os.environ.get("AMQP_URL", "amqp://localhost"))
    with pika.BlockingConnection(broker) as connection:
        channel = connection.channel()
        channel.confirm_delivery()
        channel.basic_qos(prefetch_count=10)
        for queue in handlers:
            channel.basic_consume(queue, handle)
        channel.start_consuming()
