"""WebSocket: the choice of protocol, who may connect, and the framing."""

import random
import struct

import pytest
from websocket import ABNF, WebSocketBadStatusException

from listeners import SUBPROTOCOLS, TALKS, Amqp, Mqtt, Stomp, until_closed

UPGRADE = (
    b"GET /ws HTTP/1.1\r\nHost: localhost\r\nConnection: keep-alive, Upgrade\r\nUpgrade: WebSocket\r\n"
    b"Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Version: 13\r\n"
    b"Sec-WebSocket-Protocol: amqp\r\n\r\n"
)


def frame(data, opcode=ABNF.OPCODE_BINARY, final=True):
    return ABNF.create_frame(data, opcode, int(final)).format()


def closing_code(stream):
    while (found := stream.recv_frame()).opcode != ABNF.OPCODE_CLOSE:
        pass
    assert until_closed(stream.sock) == b""
    return struct.unpack(">H", found.data[:2])[0]


@pytest.mark.parametrize("protocol", TALKS)
def test_messages_of_any_size_pass(listeners, protocol):
    listeners.start()
    for name in ("http", "https"):
        for size in (1, 200, 70_000, 3_000_000):
            talk = TALKS[protocol](listeners.websocket(SUBPROTOCOLS[protocol], name=name))
            body = random.Random(size).randbytes(size)
            assert talk.log_in() and talk.echo(body) == body


def test_the_subprotocol_chooses_and_the_path_is_the_default(listeners):
    listeners.start()
    for path, offered, chosen, talk in [
        ("/mqtt", [], None, Mqtt),
        ("/ws", [], None, Stomp),
        ("/ws?token=1", ["chat", "mqttv3.1"], "mqttv3.1", Mqtt),
        ("/ws", ["v10.stomp", "v11.stomp", "v12.stomp"], "v12.stomp", Stomp),
        ("/mqtt", ["v10.stomp"], "v10.stomp", Stomp),
    ]:
        stream = listeners.websocket(*offered, path=path)
        assert stream.getheaders().get("sec-websocket-protocol") == chosen and talk(stream).log_in()


def test_a_bad_upgrade_is_refused(listeners):
    listeners.start()
    for request, words in [
        (UPGRADE.replace(b"amqp", b"chat"), b"must name one of: amqp"),
        (UPGRADE.replace(b"Version: 13", b"Version: 8"), b"Sec-WebSocket-Version: 13"),
        (UPGRADE.replace(b"dGhl", b""), b"400 Bad Request"),
        (UPGRADE.replace(b"/ws", b"/other"), b"404 Not Found"),
        (UPGRADE + b"\r\n", b"cannot be pipelined"),
        (UPGRADE, b"Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n"),
    ]:
        assert words in listeners.connect("http", request).recv(1000)


def test_origins(listeners):
    listeners.start("--allowed-origins", "https://App.example:443/, http://shop.example:8080")
    for origin in ("http://localhost:3000", "https://127.0.0.1", "http://[::1]:80", "http://app.localhost"):
        assert Amqp(listeners.websocket("amqp", origin=origin)).log_in(), origin
    for origin in ("https://app.example", "http://shop.example:8080"):
        assert not Amqp(listeners.websocket("amqp", origin=origin)).log_in(), origin
    for origin in ("http://app.example", "http://localhost.example", "http://127.0.0.1.example", "null"):
        with pytest.raises(WebSocketBadStatusException, match="403"):
            listeners.websocket("amqp", origin=origin)
        listeners.await_log(f"a page from {origin}; add that to --allowed-origins")


@pytest.mark.parametrize("protocol", TALKS)
def test_guest_is_refused_for_a_rebound_name_and_behind_a_reverse_proxy(listeners, protocol):
    listeners.start()
    for options in (
        {"host": "rebound.example:15672", "origin": "http://rebound.example:15672"},
        {"header": ["X-Forwarded-For: 192.0.2.1"]},
    ):
        assert not TALKS[protocol](listeners.websocket(SUBPROTOCOLS[protocol], **options)).log_in()


def test_fragments_and_pings_may_be_cut_anywhere(listeners):
    stream = listeners.start().websocket("amqp")
    data = frame(b"AM", final=False) + frame(b"hi", ABNF.OPCODE_PING) + frame(b"", ABNF.OPCODE_CONT, False)
    for byte in data + frame(b"QP\0", ABNF.OPCODE_CONT) + frame(b"\0\x09\x01"):
        stream.sock.sendall(bytes([byte]))
    assert stream.recv_data(control_frame=True) == (ABNF.OPCODE_PONG, b"hi")
    assert Amqp(stream).read().method.NAME == "Connection.Start"


def test_closing(listeners):
    listeners.start()
    stream = listeners.websocket("amqp")
    stream.sock.sendall(frame(b"AMQP\0\0\x09\x01") + frame(struct.pack(">H", 1000), ABNF.OPCODE_CLOSE))
    assert Amqp(stream).read().method.NAME == "Connection.Start"
    assert closing_code(stream) == 1000
    for data, code in [
        (b"\x82\x01x", 1002),
        (frame(b"x", ABNF.OPCODE_CONT), 1002),
        (frame(b"\xff", 1), 1007),
    ]:
        stream = listeners.websocket("amqp")
        stream.sock.sendall(data)
        assert closing_code(stream) == code
    assert listeners.server.output.count("malformed WebSocket frame") == 3
    stream = listeners.websocket("amqp", name="https")
    listeners.server.stop()
    assert closing_code(stream) == 1001


def test_the_handshake_timeout_applies_after_the_upgrade(listeners):
    closing_code(listeners.start("--handshake-timeout", "1s").websocket("amqp"))
    listeners.await_log("did not complete the handshake")


def test_a_client_that_pings_and_never_reads_is_no_longer_read(listeners):
    stream = listeners.start().websocket("amqp")
    assert Amqp(stream).log_in()
    stream.sock.settimeout(1)
    with pytest.raises(TimeoutError):
        for _ in range(2000):
            stream.sock.sendall(frame(b"x" * 125, ABNF.OPCODE_PING) * 1000)
    assert Amqp(listeners.websocket("amqp")).log_in()


def test_each_stomp_frame_is_one_message_and_text_if_it_can_be(listeners):
    stream = listeners.start().websocket("v12.stomp")
    talk = Stomp(stream)
    assert talk.log_in(heart_beat="0,1")
    talk.send("SUBSCRIBE", id=1, destination="/queue/frames", receipt=1)
    bodies = [b"one", b"\xff\0", "é".encode() * 400_000, b"\xff" * 400_000, *[b"small"] * 300]
    for body in bodies:
        talk.send("SEND", body, destination="/queue/frames", content_length=len(body))
    messages = (message for message in iter(stream.recv, None) if message != "\n")
    assert next(messages).startswith("RECEIPT\n")
    for body, message in zip(bodies, messages):
        assert isinstance(message, bytes) == body.startswith(b"\xff")
        head, _, rest = (message if isinstance(message, bytes) else message.encode()).partition(b"\n\n")
        assert head.startswith(b"MESSAGE\n") and rest.rstrip(b"\n") == body + b"\0"
    assert stream.recv() == "\n"
    talk.send("DISCONNECT", receipt=2)
    assert next(messages).startswith("RECEIPT\n")
