"""Tells the customer, from what the earlier steps have answered."""

from worker import Document, serve


def confirm(command: Document) -> Document:
    charge, parcel = command["results"]["pay"]["charge"], command["results"]["ship"]["parcel"]
    print(f"confirmed order {command['input']['id']}, with {charge} and {parcel}", flush=True)
    return {"sent": True}


if __name__ == "__main__":
    serve(confirmations=confirm)
