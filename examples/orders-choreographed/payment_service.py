"""Charges for an order that is placed, and refunds one that cannot be shipped."""

from events import Order, react


def charge(order: Order) -> str:
    order["charge"] = f"charge-{order['id']}"
    print(f"charged ${order['total']} for order {order['id']}", flush=True)
    return "paid"


def refund(order: Order) -> str:
    print(f"refunded {order['charge']}: {order['reason']}", flush=True)
    return "refunded"


if __name__ == "__main__":
    react("payments", placed=charge, unshippable=refund)
