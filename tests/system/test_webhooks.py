"""Routes that end in an HTTP request."""

import base64
import hashlib
import hmac
import http.server
import queue
import ssl
import threading
import time
from typing import NamedTuple

import pytest

from amqp_support import bodies
from certificates import Authority
from regions import Region, wait_for
from server import HOST, PATIENCE

KEYS = [b"k" * 24, bytes(range(64))]
SECRETS = ["whsec_" + base64.b64encode(key).decode() for key in KEYS]
HANG_UP, STALL = "hang up", "stall"
QUICK_RETRIES = {"delayed_retry_type": "all", "delayed_retry_min": 20}


class Request(NamedTuple):
    path: str
    headers: object
    body: bytes
    port: int
    time: float


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        answer = self.server.answers.pop(0) if self.server.answers else 200
        self.server.requests.put(Request(self.path, self.headers, body, self.client_address[1], time.time()))
        if answer == STALL:
            self.rfile.read(1)  # until the broker gives up
        if answer in (HANG_UP, STALL):
            self.close_connection = True
            return
        self.send_response(answer)
        self.send_header("Content-Length", "0")
        self.send_header("Location", "/elsewhere")
        if answer == 429:
            self.send_header("Retry-After", "1")
        self.end_headers()

    def log_message(self, *_):
        pass


class Receiver(http.server.ThreadingHTTPServer):
    """Gives the `answers` in turn, and then 200."""

    def __init__(self):
        super().__init__((HOST, 0), Handler)
        self.answers, self.requests = [], queue.Queue()
        self.url = f"http://{HOST}:{self.server_port}/hook"

    def take(self, count):
        return [self.requests.get(timeout=PATIENCE) for _ in range(count)]


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        threading.Thread(target=receiver.serve_forever, args=[0.02], daemon=True).start()
        yield receiver
        receiver.shutdown()


@pytest.fixture
def region(server):
    return Region(server)


def hook(region, source, url, steps=(), **settings):
    route = {"from": {"queue": source}, "steps": steps, "to": {"webhook": {"url": url} | settings}}
    region.define("route", "hook", route)


def signature(request, key):
    signed = (
        f"{request.headers['webhook-id']}.{request.headers['webhook-timestamp']}.".encode() + request.body
    )
    return "v1," + base64.b64encode(hmac.digest(key, signed, hashlib.sha256)).decode()


def test_each_message_is_one_signed_request_in_order(server, receiver):
    server.start(env={"http_proxy": receiver.url, "ALL_PROXY": receiver.url})
    region = Region(server)
    source = region.mq.queue()
    payloads = [b'{"a": 1}', b"", b"\0\xff" * 600_000]
    region.mq.publish(source, *payloads)
    region.mq.publish(source, "d", message_id="order-1", content_type="text/plain", content_encoding="utf-8")
    region.mq.publish(source, "e", message_id="a\r\nX-Evil: 1", content_type="b\r\nX-Evil: 1")
    hook(region, source, receiver.url, secret=SECRETS, headers={"Authorization": "Bearer token"})
    requests = receiver.take(5)

    assert [request.body for request in requests] == [*payloads, b"d", b"e"]
    for request in requests:
        assert request.headers["webhook-signature"] == " ".join(signature(request, key) for key in KEYS)
        assert abs(int(request.headers["webhook-timestamp"]) - request.time) < PATIENCE
        assert (request.path, request.headers["Authorization"]) == ("/hook", "Bearer token")
        assert "X-Evil" not in request.headers and "Content-Encoding" not in request.headers
    unknown = "application/octet-stream"
    types = [request.headers["Content-Type"] for request in requests]
    assert types == ["application/json", unknown, unknown, "text/plain", unknown]
    ids = [request.headers["webhook-id"] for request in requests]
    assert len(set(ids)) == 5 and ids[3] == "order-1"
    assert len({request.port for request in requests}) == 1
    wait_for(lambda: region.held(source), 0)


def test_a_failure_is_retried_before_the_next_message_and_no_redirect_is_followed(region, receiver):
    receiver.answers = [HANG_UP, 500, 307, STALL, 429]
    source = region.mq.queue(**QUICK_RETRIES)
    region.mq.publish(source, "a", "b")
    hook(region, source, receiver.url, secret=SECRETS[0], timeout="1s")
    *attempts, following = receiver.take(7)
    assert {(request.path, request.body, request.headers["webhook-id"]) for request in attempts} == {
        ("/hook", b"a", attempts[0].headers["webhook-id"])
    }
    assert attempts[5].time - attempts[4].time > 0.9
    assert following.body == b"b"


def test_a_message_that_uses_up_its_attempts_is_dead_lettered(region, receiver):
    receiver.answers = [400] * 3
    source, dead = region.mq.queue_with_dlq(delivery_limit=2, **QUICK_RETRIES)
    region.mq.publish(source, "bad", "good")
    hook(region, source, receiver.url)
    assert [request.body for request in receiver.take(4)] == [b"bad"] * 3 + [b"good"]
    (failed,) = region.mq.take(dead, 1)
    assert bodies([failed]) == ["bad"] and "status 400" in str(failed.headers)


def test_an_unanswered_request_is_made_again_after_a_kill_with_the_same_id(region, receiver):
    receiver.answers = [STALL]
    source = region.mq.queue()
    hook(region, source, receiver.url)
    region.mq.publish(source, "a", delivery_mode=2)
    (first,) = receiver.take(1)
    region.restart()
    (second,) = receiver.take(1)
    assert (second.body, second.headers["webhook-id"]) == (b"a", first.headers["webhook-id"])


def test_https_checks_the_server_and_shows_a_certificate(region, receiver, tmp_path):
    authority = Authority(tmp_path)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=authority.file)
    context.load_cert_chain(*authority.issue("localhost"))
    context.verify_mode = ssl.CERT_REQUIRED
    accept = receiver.get_request

    def accept_over_tls():
        stream, address = accept()
        return context.wrap_socket(stream, server_side=True), address

    receiver.get_request = accept_over_tls
    url, source = f"https://localhost:{receiver.server_port}/", region.mq.queue(**QUICK_RETRIES)
    region.mq.publish(source, "a")
    hook(region, source, url)
    region.await_error("routes", "hook", "certificate")
    certificate, key = authority.issue("broker")
    hook(region, source, url, ca_file=str(authority.file), cert_file=str(certificate), key_file=str(key))
    assert receiver.take(1)[0].body == b"a"


def test_wrong_webhooks_are_refused_with_the_cause(region, receiver):
    for change, words in [
        ({"url": "ftp://localhost/"}, "url: a URL must begin with http://"),
        ({"url": "http://user:hush@local host/"}, "url: the URL is wrong"),
        ({"secret": "hush"}, "secret must be whsec_"),
        ({"headers": {"Webhook-Id": "1"}}, "Webhook-Id"),
        ({"headers": {"A": "hush\r\nB: 1"}}, "one line"),
        ({"timeout": "soon"}, "timeout"),
        ({"secrets": "hush"}, "secrets"),
    ]:
        route = {"from": {"queue": "q"}, "to": {"webhook": {"url": receiver.url} | change}}
        reason = region.refusal("route", route)
        assert words in reason and "hush" not in reason
