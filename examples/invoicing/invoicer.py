"""Writes one invoice for each order, however often it is told: invoicer.py [ORDER-TO-CRASH-AT]"""

import json
import os
import sqlite3
import sys

import pika

TABLE = (
    "CREATE TABLE IF NOT EXISTS invoices (message_id TEXT PRIMARY KEY, order_number INTEGER, cents INTEGER)"
)


def write_invoice(database: sqlite3.Connection, message_id: str, order: dict[str, int]) -> bool:
    """False if this message has been here before. The id is kept in the same transaction as the work."""
    with database:
        insert = "INSERT INTO invoices VALUES (?, ?, ?) ON CONFLICT (message_id) DO NOTHING"
        return database.execute(insert, [message_id, order["order"], order["cents"]]).rowcount == 1


def main() -> None:
    database = sqlite3.connect("accounts.db")
    database.execute(TABLE)
    broker = pika.URLParameters(os.environ.get("AMQP_URL", "amqp://localhost"))
    channel = pika.BlockingConnection(broker).channel()
    channel.basic_qos(prefetch_count=1)
    for delivery, properties, body in channel.consume("to-invoice"):
        order = json.loads(body)
        if write_invoice(database, properties.message_id, order):
            print(f"invoiced order {order['order']}, ${order['cents'] / 100:.2f}", flush=True)
        else:
            print(f"order {order['order']} came again, and has its invoice already", flush=True)
        if sys.argv[1:] == [str(order["order"])]:
            print("crashes before it can acknowledge", flush=True)
            os._exit(1)
        channel.basic_ack(delivery.delivery_tag)


if __name__ == "__main__":
    main()
