"""Takes orders: shop.py NUMBER...  It never talks to the broker."""

import contextlib
import json
import sqlite3
import sys

TABLES = """
    PRAGMA journal_mode = WAL;
    CREATE TABLE IF NOT EXISTS orders (number INTEGER PRIMARY KEY, cents INTEGER NOT NULL);
    CREATE TABLE IF NOT EXISTS outbox (id INTEGER PRIMARY KEY AUTOINCREMENT, body TEXT NOT NULL);
"""


def take_order(database: sqlite3.Connection, number: int) -> None:
    """The order and its announcement are one transaction, so there is never one without the other."""
    cents = 1250 * number
    with database:
        database.execute(
            "INSERT INTO outbox (body) VALUES (?)", [json.dumps({"order": number, "cents": cents})]
        )
        database.execute("INSERT INTO orders VALUES (?, ?)", [number, cents])


def main() -> None:
    with contextlib.closing(sqlite3.connect("shop.db")) as database:
        database.executescript(TABLES)
        for number in map(int, sys.argv[1:]):
            try:
                take_order(database, number)
                print(f"took order {number}", flush=True)
            except sqlite3.IntegrityError:
                print(f"rolled back a second order {number}", flush=True)


if __name__ == "__main__":
    main()
