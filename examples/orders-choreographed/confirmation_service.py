"""Tells the customer how the order has ended."""

from events import Order, react


def confirm(order: Order) -> None:
    print(f"confirmed order {order['id']}, with {order['charge']} and {order['parcel']}", flush=True)


def apologise(order: Order) -> None:
    print(f"apologised for order {order['id']}", flush=True)


if __name__ == "__main__":
    react("mail", shipped=confirm, refunded=apologise)
