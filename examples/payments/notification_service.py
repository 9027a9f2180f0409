"""Tells customers about their payments, until SIGTERM: notification_service.py email|sms"""

import json
import os
import signal
import sys
import threading

import pika


def main() -> None:
    medium = sys.argv[1]
    queue = f"payments.{medium}"
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())

    broker = pika.URLParameters(os.environ.get("AMQP_URL", "amqp://localhost"))
    with pika.BlockingConnection(broker) as connection:
        channel = connection.channel()
        channel.exchange_declare("payments", "fanout", durable=True)
        waiting = channel.queue_declare(queue, durable=True).method.message_count
        channel.queue_bind(queue, "payments")
        channel.basic_qos(prefetch_count=100)
        print(f"started, with {waiting} payments waiting", flush=True)

        for delivery, _, body in channel.consume(queue, inactivity_timeout=0.1):
            if delivery:
                payment = json.loads(body)
                print(
                    f"sent a receipt for payment {payment['number']}, ${payment['cents'] / 100:.2f}",
                    flush=True,
                )
                channel.basic_ack(delivery.delivery_tag)
            if stopping.is_set():
                break
    print("stopped", flush=True)


if __name__ == "__main__":
    main()
