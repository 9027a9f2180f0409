"""Ships an order that is paid for. It has no pianos."""

from events import Order, react


def ship(order: Order) -> str:
    if order["item"] == "piano":
        order["reason"] = "out of stock"
        print(f"cannot ship order {order['id']}", flush=True)
        return "unshippable"
    order["parcel"] = f"parcel-{order['id']}"
    print(f"shipped order {order['id']}", flush=True)
    return "shipped"


if __name__ == "__main__":
    react("shipping", paid=ship)
