"""Announces payments: payment_service.py NUMBER..."""

import json
import os
import sys

import pika

PERSISTENT = 2


def main() -> None:
    broker = pika.URLParameters(os.environ.get("AMQP_URL", "amqp://localhost"))
    with pika.BlockingConnection(broker) as connection:
        channel = connection.channel()
        channel.exchange_declare("payments", "fanout", durable=True)
        channel.confirm_delivery()
        for number in map(int, sys.argv[1:]):
            payment = json.dumps({"number": number, "cents": 1250 * number})
            properties = pika.BasicProperties(
                content_type="application/json", delivery_mode=PERSISTENT, message_id=f"payment-{number}"
            )
            # This returns once the payment is on disk, and raises if no queue took it.
            channel.basic_publish("payments", "", payment, properties, mandatory=True)
            print(f"payment {number} is confirmed", flush=True)


if __name__ == "__main__":
    main()
