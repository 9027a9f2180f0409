"""Places an order: shop.py NUMBER ITEM TOTAL"""

import sys

from events import connect, publish

if __name__ == "__main__":
    number, item, total = sys.argv[1:]
    with connect() as connection:
        channel = connection.channel()
        channel.confirm_delivery()
        publish(channel, "placed", {"id": int(number), "item": item, "total": int(total)})
    print(f"placed order {number}, for a {item}", flush=True)
