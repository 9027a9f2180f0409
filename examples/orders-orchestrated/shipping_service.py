"""Sends parcels and calls them back. It has no pianos."""

from worker import Document, serve

parcels: dict[str, str] = {}  # by run


def ship(command: Document) -> Document:
    order = command["input"]
    if order["item"] == "piano":
        print(f"cannot ship order {order['id']}", flush=True)
        return {"x-error": "out of stock"}
    parcels[command["run"]] = f"parcel-{order['id']}"
    print(f"shipped order {order['id']}", flush=True)
    return {"parcel": parcels[command["run"]]}


def recall(command: Document) -> Document:
    if recalled := parcels.pop(command["run"], None):
        print(f"recalled {recalled}", flush=True)
    return {"recalled": recalled}


if __name__ == "__main__":
    serve(shipping=ship, recalls=recall)
