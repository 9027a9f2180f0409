"""Charges and refunds. The bank is too busy for the first attempt at a large sum."""

from worker import Document, serve

charges: dict[str, str] = {}  # by run


def charge(command: Document) -> Document:
    order = command["input"]
    if order["total"] > 1000 and command["attempt"] == 1:
        print(f"the bank is busy; order {order['id']} must be tried again", flush=True)
        return {"x-error": "the bank is busy", "x-retry": True}
    charges[command["run"]] = f"charge-{order['id']}"
    print(f"charged ${order['total']} for order {order['id']}", flush=True)
    return {"charge": charges[command["run"]]}


def refund(command: Document) -> Document:
    """After a timeout there may be nothing to refund, and that is a success too."""
    if refunded := charges.pop(command["run"], None):
        print(f"refunded {refunded}: {command['error']['reason']}", flush=True)
    return {"refunded": refunded}


if __name__ == "__main__":
    serve(payments=charge, refunds=refund)
