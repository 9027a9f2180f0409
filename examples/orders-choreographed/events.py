"""Publishing the events of an order, and reacting to them."""

import json
import os
from collections.abc import Callable
from typing import Any

import pika

Order = dict[str, Any]
PERSISTENT = 2


def connect() -> Any:
    return pika.BlockingConnection(pika.URLParameters(os.environ.get("AMQP_URL", "amqp://localhost")))


def publish(channel: Any, event: str, order: Order) -> None:
    properties = pika.BasicProperties(
        content_type="application/json", delivery_mode=PERSISTENT, message_id=f"{event}-{order['id']}"
    )
    channel.basic_publish("orders", f"order.{event}", json.dumps(order), properties)


def react(queue: str, **handlers: Callable[[Order], str | None]) -> None:
    """Each keyword is an event. Its handler may add to the order, and returns the event that follows."""
    with connect() as connection:
        channel = connection.channel()
        channel.tx_select()
        channel.basic_qos(prefetch_count=10)
        for delivery, _, body in channel.consume(queue):
            order = json.loads(body)
            if event := handlers[delivery.routing_key.removeprefix("order.")](order):
                publish(channel, event, order)
            channel.basic_ack(delivery.delivery_tag)
            channel.tx_commit()  # the next event and the acknowledgement: both, or neither
