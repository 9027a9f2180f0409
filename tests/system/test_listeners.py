"""Moving ports, the PROXY protocol, and clients that come to the wrong port."""

import socket
import ssl
import struct

import pytest

import mqtt_support as mqtt
from listeners import TALKS, Amqp, until_closed
from server import HOST, listening


def proxy_v1(source):
    family, destination = ("TCP6", "::1") if ":" in source else ("TCP4", HOST)
    return f"PROXY {family} {source} {destination} 40000 5672\r\n".encode()


def proxy_v2(source, command=0x21, extensions=b"\x04\0\x02ab"):
    family, code = (socket.AF_INET6, 0x21) if ":" in source else (socket.AF_INET, 0x11)
    body = socket.inet_pton(family, source) * 2 + struct.pack(">HH", 40000, 5672) + extensions
    return b"\r\n\r\n\0\r\nQUIT\n" + struct.pack(">BBH", command, code, len(body)) + body


def test_a_listener_can_be_moved_or_switched_off(listeners):
    listeners.start("--https-port", "15673", "--mqtt-port", "off", "--amqps-port", "OFF")
    assert listening(listeners.port("http") + 1) and listening(listeners.port("mqtts"))
    assert not any(listening(listeners.port(name)) for name in ("https", "mqtt", "amqps"))


def test_a_port_in_use_names_its_setting(server):
    with socket.create_server((HOST, 15672 + server.offset)):
        assert "--http-port (or off)" in server.refusal()


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--mqtt-port=65536", "from 1 to 65535, or off"),
        ("--proxy-protocol=amqp,ftp", "not 'ftp'"),
        ("--allowed-origins=example.com", "with a scheme"),
        ("--allowed-origins=https://example.com/app", "no path"),
        ("--allowed-origins=https://*.example.com", "wildcard"),
    ],
)
def test_a_bad_setting_is_named(server, flag, words):
    assert words in server.refusal(flag)


@pytest.mark.parametrize("protocol", TALKS)
def test_the_address_in_the_proxy_header_decides_what_is_loopback(listeners, protocol):
    listeners.start("--proxy-protocol", f"{protocol},{protocol}s")
    for name, header, is_local in [
        (protocol, proxy_v1(HOST), True),
        (protocol, proxy_v2("::1"), True),
        (f"{protocol}s", proxy_v2(HOST), True),
        (protocol, proxy_v1("2001:db8::1"), False),
        (f"{protocol}s", proxy_v2("192.0.2.7"), False),
    ]:
        assert TALKS[protocol](listeners.connect(name, header)).log_in() == is_local, header
    listeners.await_log("[2001:db8::1]:40000")
    listeners.await_log("192.0.2.7:40000")


def test_a_proxy_header_with_no_address_is_not_loopback(listeners):
    listeners.start("--proxy-protocol", "all")
    for header in (b"PROXY UNKNOWN\r\n", proxy_v2(HOST, command=0x20)):
        assert not Amqp(listeners.connect("amqp", header)).log_in()


def test_a_proxy_header_may_come_in_pieces_or_with_what_follows(listeners):
    listeners.start("--proxy-protocol", "all")
    for header in (proxy_v1(HOST), proxy_v2(HOST)):
        stream = listeners.connect("amqp")
        for byte in header[:-1]:
            stream.sendall(bytes([byte]))
        stream.sendall(header[-1:] + b"AMQP\0\0\x09\x01")
        assert Amqp(stream).read().method.NAME == "Connection.Start"
        assert Amqp(listeners.websocket("amqp", name="https", first=header)).log_in()


def test_a_bad_proxy_header_ends_the_connection(listeners):
    listeners.start("--proxy-protocol", "amqp")
    for first, words in [
        (b"AMQP\0\0\x09\x01", "it speaks AMQP 0-9-1 with no PROXY header"),
        (b"PROXY TCP4 ::1 ::1 1 2\r\n", "malformed"),
        (b"PROXY TCP4 127.0.0.1 127.0.0.1 1 65536\r\n", "malformed"),
        (b"PROXY " + b"x" * 200, "malformed"),
        (proxy_v2(HOST, command=0x31), "malformed"),
        (proxy_v2(HOST)[:14] + b"\0\1x", "malformed"),
        (proxy_v2(HOST, extensions=bytes(5000)), "longer than 4096 bytes"),
    ]:
        assert until_closed(listeners.connect("amqp", first)) == b""
        assert words in listeners.server.output.splitlines()[-1]


def test_the_wrong_protocol_is_named(listeners):
    hello = ssl.MemoryBIO()
    with pytest.raises(ssl.SSLWantReadError):
        listeners.authority.client().wrap_bio(
            ssl.MemoryBIO(), hello, server_hostname="localhost"
        ).do_handshake()
    greetings = {
        "AMQP": b"AMQP\0\0\x09\x01",
        "MQTT": mqtt.connect_packet("me"),
        "STOMP": b"CONNECT\naccept-version:1.2\n\n\0",
        "HTTP": b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n",
        "TLS": hello.read(),
        "the PROXY protocol": proxy_v1(HOST),
    }
    listeners.start()
    for name in ("amqp", "mqtt", "stomp", "http", "mqtts"):
        for spoken, greeting in greetings.items():
            if spoken != ("TLS" if name == "mqtts" else name.upper()):
                with socket.create_connection((HOST, listeners.port(name))) as stream:
                    stream.sendall(greeting)
                    until_closed(stream)
                assert f"it speaks {spoken}" in listeners.server.output.splitlines()[-1], name
