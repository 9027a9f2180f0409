"""A client for messaging over HTTP, which holds every answer under /v1 against the OpenAPI document."""

import json
import re
import time
from urllib.parse import quote, urlsplit

import jsonschema
import requests

from server import HOST, PATIENCE, ROOT, listening

DOCUMENT = json.loads((ROOT / "src/api/messaging/openapi.json").read_text())
RESOLVER = jsonschema.RefResolver.from_schema(DOCUMENT)


def resolved(part):
    return RESOLVER.resolve(part["$ref"])[1] if "$ref" in part else part


def validate(value, schema):
    jsonschema.Draft202012Validator(schema, resolver=RESOLVER).validate(value)


def documented_path(path):
    (found,) = (
        template
        for template in DOCUMENT["paths"]
        if re.fullmatch(re.sub(r"{\w+}", "[^/]+", template.replace("{topic}", ".+")), path)
    )
    return found


def eventually(probe):
    """The first true value that `probe` gives."""
    deadline = time.monotonic() + PATIENCE
    while not (value := probe()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value


def bodies(messages):
    return [message["body"] for message in messages]


def receipts(messages):
    return [message["receipt"] for message in messages]


class Http:
    def __init__(self, server, auth=("guest", "guest")):
        self.port = 15672 + server.offset
        eventually(lambda: listening(self.port))  # it opens a moment after the one that start() waits for
        self.session = requests.Session()
        self.session.auth, self.session.trust_env = auth, False
        self.seen = set()  # of (documented path, method, status)

    def request(self, method, path, status, **options):
        """`status` is the one to expect, or None for any."""
        response = self.session.request(
            method, f"http://{HOST}:{self.port}{path}", timeout=PATIENCE, **options
        )
        assert status in (None, response.status_code), response.text
        if path.startswith("/v1/"):
            template = documented_path(urlsplit(path).path)
            described = resolved(
                DOCUMENT["paths"][template][method.lower()]["responses"][str(response.status_code)]
            )
            media = described["content"][response.headers["Content-Type"]]
            if response.headers["Content-Type"] == "application/json":
                validate(response.json(), media["schema"])
            self.seen.add((template, method.lower(), response.status_code))
        return response

    def reason(self, method, path, status, **options):
        return self.request(method, path, status, **options).json()["reason"]

    def publish(self, queue, body, **params):
        return self.request(
            "POST", f"/v1/queues/{quote(queue, '')}/messages", 201, data=body, params=params
        ).json()

    def receive(self, queue, **params):
        return self.request("POST", f"/v1/queues/{quote(queue, '')}/receive", 200, params=params).json()[
            "messages"
        ]

    def settle(self, action, queue, messages, **fields):
        """The error of each receipt that failed."""
        body = {"receipts": receipts(messages), **fields}
        answer = self.request("POST", f"/v1/queues/{queue}/{action}", 200, json=body).json()
        assert answer["succeeded"] + len(answer["failed"]) == len(messages)
        return [failure["error"] for failure in answer["failed"]]

    def page(self, queue, **params):
        return self.request("GET", f"/api/queues/%2F/{queue}/messages", 200, params=params).json()

    def browse(self, queue, limit=1000, **params):
        """The messages of every page."""
        messages, cursor = [], ""
        while cursor is not None:
            page = self.page(queue, limit=limit, cursor=cursor, **params)
            assert len(page["messages"]) <= limit
            messages, cursor = messages + page["messages"], page["next"]
        return messages

    def remove(self, queue, **params):
        return self.request("DELETE", f"/api/queues/%2F/{queue}/messages", 200, params=params).json()

    def start_redrive(self, queue, **fields):
        return self.request("POST", f"/api/queues/%2F/{queue}/redrive", 202, json=fields).json()

    def job(self, queue):
        return self.request("GET", f"/api/queues/%2F/{queue}/redrive", 200).json()

    def redrive(self, queue, **fields):
        """The job, once it has ended."""
        self.start_redrive(queue, **fields)
        return eventually(lambda: (job := self.job(queue))["ended_at"] and job)


def declare(server, queue, **arguments):
    """A durable queue. The argument max_length is x-max-length, and so on."""
    table = {"x-" + name.replace("_", "-"): value for name, value in arguments.items()}
    with server.connect() as connection:
        connection.channel().queue_declare(queue, durable=True, arguments=table)


def fill(server, queue, messages):
    """Publishes pairs of a body and pika's properties over AMQP, and waits until they are on disk."""
    with server.connect() as connection:
        channel = connection.channel()
        for body, properties in messages:
            channel.basic_publish("", queue, body, properties)
        channel.queue_declare(queue, passive=True)
