"""HTTP/1.1 itself. The paths lead nowhere, so a well-formed request gets a 404 that names its path."""

import http.client
import json
import socket

import pytest

from server import HOST, PATIENCE


class Client:
    def __init__(self, server):
        self.socket = socket.create_connection((HOST, 15672 + server.offset), PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.file = self.socket.makefile("rb")

    def send(self, data):
        self.socket.sendall(data)
        return self

    def head(self):
        status = int(self.file.readline().split()[1])
        self.headers = http.client.parse_headers(self.file)
        return status

    def answer(self):
        status = self.head()
        return status, json.loads(self.file.read(int(self.headers["Content-Length"])))["reason"]

    def expect_nothing_at(self, path):
        status, reason = self.answer()
        assert status == 404 and path in reason.replace("'", " ").replace(";", " ").split(), reason

    def is_closed(self):
        return self.file.read() == b""


def request(path, *headers, method="GET", body=b""):
    return "\r\n".join([f"{method} {path} HTTP/1.1", "Host: localhost", *headers, "", ""]).encode() + body


CHUNKED = request(
    "/chunked",
    "Transfer-Encoding: chunked",
    method="POST",
    body=b"3\r\nabc\r\n2;x=y\r\nde\r\n0\r\nTrailer: 1\r\n\r\n",
)


def test_pipelined_requests_are_answered_in_order(server):
    client = Client(server.start())
    client.send(
        b"".join(request(f"/n{n}", "Content-Length: 2", method="PUT", body=b"{}") for n in range(900))
    )
    for n in range(900):
        client.expect_nothing_at(f"/n{n}")
    assert client.headers["Date"].endswith(" GMT")


def test_requests_may_come_a_byte_at_a_time(server):
    client = Client(server.start())
    for byte in CHUNKED + b"\r\n" + request("http://localhost/absolute?x=1", "Empty:"):
        client.send(bytes([byte]))
    client.expect_nothing_at("/chunked")
    client.expect_nothing_at("/absolute")


def test_head_has_a_length_and_no_body(server):
    client = Client(server.start()).send(request("/a", method="HEAD") + request("/a"))
    assert client.head() == 404
    length = client.headers["Content-Length"]
    client.expect_nothing_at("/a")
    assert client.headers["Content-Length"] == length


def test_a_client_that_expects_it_is_told_to_continue(server):
    client = Client(server.start()).send(
        request("/a", "Expect: 100-continue", "Content-Length: 1", method="PUT")
    )
    assert client.head() == 100
    client.send(b"x").expect_nothing_at("/a")


def test_an_upgrade_to_something_else_is_ignored(server):
    upgrade = ("Connection: Upgrade", "Upgrade: h2c")
    client = Client(server.start())
    client.send(
        request("/a", *upgrade) + request("/b", *upgrade, "Content-Length: 1", body=b"x") + request("/c")
    )
    for path in ("/a", "/b", "/c"):
        client.expect_nothing_at(path)


def test_the_client_decides_whether_the_connection_lasts(server):
    server.start()
    for last in (request("/last", "Connection: close"), b"GET /last HTTP/1.0\r\n\r\n"):
        client = Client(server).send(
            b"GET /old HTTP/1.0\r\nConnection: keep-alive\r\n\r\n" + last + request("/x")
        )
        client.expect_nothing_at("/old")
        assert client.headers["Connection"] == "keep-alive"
        client.expect_nothing_at("/last")
        assert client.headers["Connection"] == "close" and client.is_closed()
    client = Client(server).send(request("/half"))
    client.socket.shutdown(socket.SHUT_WR)
    client.expect_nothing_at("/half")
    assert client.is_closed() and "connection closed" not in server.output


BAD_REQUESTS = [
    (request("/", "Big: " + "x" * 70000), 431, "longer than 65536 bytes"),
    (request("/" + "x" * 70000), 431, "longer than 65536 bytes"),
    (request("/", *["A: b"] * 256), 431, "more than 256 headers"),
    (request("/", f"Content-Length: {2**40}", "Expect: 100-continue"), 413, "larger than the limit"),
    (request("/", "Content-Length: 1", "Content-Length: 2"), 400, "not valid HTTP"),
    (request("/", "Content-Length: 1", "Transfer-Encoding: chunked"), 400, "not valid HTTP"),
    (request("/", "Content-Length: -1"), 400, "not valid HTTP"),
    (request("/", "Transfer-Encoding: gzip, chunked"), 501, "chunked"),
    (request("/", "Transfer-Encoding: chunked", body=b"zz\r\n"), 400, "not valid HTTP"),
    (request("/", "Bad Name: 1"), 400, "not valid HTTP"),
    (request("/", "Name: a\0b"), 400, "not valid HTTP"),
    (request("/", "Host: other"), 400, "one Host header"),
    (b"GET / HTTP/1.1\r\n\r\n", 400, "one Host header"),
    (b"GET / HTTP/2.0\r\nHost: a\r\n\r\n", 505, "only HTTP/1.1"),
]


def test_a_bad_request_is_refused_with_its_cause_and_ends_only_its_connection(server):
    bystander = Client(server.start())
    for data, status, words in BAD_REQUESTS:
        client = Client(server).send(request("/good") + data)
        client.expect_nothing_at("/good")
        answer = client.answer()
        assert answer[0] == status and words in answer[1], (data[:80], answer)
        assert client.is_closed()
    assert server.output.count("connection closed") == len(BAD_REQUESTS)
    bystander.send(request("/fine", *["A: b"] * 255)).expect_nothing_at("/fine")


@pytest.mark.parametrize(
    "start", [b"GET /slow HT", request("/", "Content-Length: 9", body=b"x")], ids=["head", "body"]
)
def test_a_request_that_stalls_is_timed_out(server, start):
    client = Client(server.start("--handshake-timeout", "1s")).send(start)
    assert client.answer()[0] == 408 and client.is_closed()


def test_a_connection_that_never_asks_is_closed_quietly(server):
    assert Client(server.start("--handshake-timeout", "100ms")).is_closed()
    assert "connection closed" not in server.output


def test_a_client_that_never_reads_is_no_longer_read(server):
    client = Client(server.start())
    client.socket.settimeout(1)
    with pytest.raises(TimeoutError):
        for _ in range(2000):
            client.send(request("/" + "x" * 900) * 100)
    Client(server).send(request("/other")).expect_nothing_at("/other")
