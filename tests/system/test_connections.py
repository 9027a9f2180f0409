"""Connections on a broker with settings of its own: ports, limits, log lines, alarms and stopping."""

import resource
import signal
import socket

import pytest
from pika import spec

from amqp_support import (
    BODY,
    HEARTBEAT,
    PROTOCOL_HEADER,
    Wire,
    eventually,
    frame,
    header_frame,
    method_frame,
    publish_frames,
)
from server import HOST, listening

MIB = 2**20


def open_wire(server, **options):
    wire = Wire(server.port)
    wire.login(**options)
    wire.call(spec.Connection.Open("/"), spec.Connection.OpenOk, channel=0)
    wire.call(spec.Channel.Open(), spec.Channel.OpenOk)
    return wire


def depth(wire, queue, channel=1):
    return wire.call(
        spec.Queue.Declare(queue=queue, durable=True), spec.Queue.DeclareOk, channel
    ).message_count


def lines_about(server, peer):
    return [line for line in server.output.splitlines() if f"{peer[0]}:{peer[1]}:" in line]


def begin_message(wire, size, sent, channel=1):
    """Announces a message of `size` bytes, and sends only `sent` of them."""
    wire.write(method_frame(spec.Basic.Publish(), channel) + header_frame(size, channel=channel))
    wire.write(frame(BODY, channel, bytes(65536)) * (sent // 65536))


class TestListening:
    def test_it_says_where_it_listens_and_where_its_data_is(self, server):
        server.start()
        eventually(lambda: f"AMQP on {HOST}:{server.port}" in server.output)
        assert str(server.data) in server.output

    def test_port_in_use_is_named(self, server):
        with socket.create_server((HOST, server.port)):
            line = server.refusal().splitlines()[-1]
        assert f"{HOST}:{server.port}" in line and "in use" in line

    def test_it_listens_only_where_it_is_told_to(self, server):
        server.launch("--listen", "127.0.0.2")
        eventually(lambda: f"127.0.0.2:{server.port}" in server.output)
        socket.create_connection(("127.0.0.2", server.port)).close()
        assert not listening(server.port)

    def test_connections_past_the_limit_are_refused_until_one_leaves(self, server):
        server.start("--max-connections", "2")
        first, second = open_wire(server), open_wire(server)
        assert Wire(server.port).read(1) == b""
        assert "limit of 2 connections" in server.output
        first.sock.shutdown(socket.SHUT_WR)
        assert first.read_frame() is None
        open_wire(server).sync()
        second.sync()

    def test_a_crowd_leaves_descriptors_for_the_disk(self, server):
        server.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (50, 100)))
        wire = open_wire(server)
        crowd = [Wire(server.port) for _ in range(120)]
        assert crowd[-1].read(1) == b""
        assert "limit of 50 connections" in server.output
        depth(wire, "q")
        wire.write(publish_frames("q", b"a", b"\x10\0\2"))
        assert depth(wire, "q") == 1


class TestLog:
    def test_wrong_protocol_is_named(self, server):
        server.start()
        for name, greeting in {
            "HTTP": b"GET / HTTP/1.1\r\n\r\n",
            "TLS": b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc",
            "MQTT": b"\x10\x0c\0\4MQTT\4\2\0\0\0\0",
            "STOMP": b"CONNECT\naccept-version:1.2\n\n\0",
            "AMQP 1.0": b"AMQP\3\1\0\0",
            "an unknown protocol": bytes(8),
        }.items():
            wire = Wire(server.port)
            wire.write(greeting)
            assert wire.read(9) == PROTOCOL_HEADER
            (line,) = lines_about(server, wire.sock.getsockname())
            assert f"speaks {name}," in line

    @pytest.mark.parametrize("sent", [b"", PROTOCOL_HEADER[:4], PROTOCOL_HEADER])
    def test_stalled_handshake_times_out(self, server, sent):
        server.start("--handshake-timeout", "500ms")
        established, wire = open_wire(server), Wire(server.port)
        wire.write(sent)
        while wire.read_frame():
            pass
        (line,) = lines_about(server, wire.sock.getsockname())
        assert "handshake" in line
        established.sync()

    def test_only_an_abnormal_close_is_logged_and_only_once(self, server):
        server.start()
        polite, rude, wrong = (open_wire(server) for _ in range(3))
        silent = Wire(server.port)
        polite.call(spec.Connection.Close(200, "", 0, 0), spec.Connection.CloseOk, channel=0)
        wrong.call(spec.Channel.Open(), spec.Connection.Close)
        peers = [wire.sock.getsockname() for wire in (polite, silent, rude, wrong)]
        for wire in (polite, silent, rude, wrong):
            wire.sock.shutdown(socket.SHUT_WR)
            assert wire.read_frame() is None
        assert [len(lines_about(server, peer)) for peer in peers] == [0, 0, 1, 1]
        assert "CHANNEL_ERROR" in lines_about(server, peers[-1])[0]


class TestMessageSize:
    def test_the_limit_is_exact(self, server):
        wire = open_wire(server.start("--max-message-size", "1KiB"))
        depth(wire, "q")
        wire.write(publish_frames("q", bytes(1024)))
        assert depth(wire, "q") == 1
        wire.write(publish_frames("q", bytes(1025)))
        assert wire.expect(spec.Channel.Close).reply_code == 406

    def test_unfinished_messages_are_limited_together(self, server):
        wire = open_wire(server.start("--max-message-size", "8MiB"))
        for channel in range(2, 14):
            wire.send(spec.Channel.Open(), channel)
        for channel in range(2, 14):
            wire.expect(spec.Channel.OpenOk)
        for channel in range(2, 14):
            begin_message(wire, 8 * MIB, 7 * MIB, channel)
        assert "unfinished messages" in wire.expect(spec.Channel.Close).reply_text
        wire.close()


def test_requests_keep_their_order_when_a_get_must_wait_for_the_disk(server):
    wire = open_wire(server.start("--cache-size", "1MiB"))
    depth(wire, "q")
    payloads = [b"%09d " % n * 1000 for n in range(1000)]
    wire.write(b"".join(publish_frames("q", payload) for payload in payloads))
    wire.write((method_frame(spec.Basic.Get(queue="q")) + method_frame(spec.Basic.Qos())) * len(payloads))
    for payload in payloads:
        wire.expect(spec.Basic.GetOk)
        assert wire.content()[1] == payload
        wire.expect(spec.Basic.QosOk)


class TestAlarm:
    @pytest.fixture
    def blocked(self, server):
        """A wire that holds a delivery and is blocked at its publish of "first", and the alarm's cause."""
        server.start("--memory-limit", "16MiB")
        wire = open_wire(server, heartbeat=1, capabilities={"connection.blocked": True})
        wire.call(spec.Channel.Open(), spec.Channel.OpenOk, channel=2)
        depth(wire, "q")
        wire.write(publish_frames("q", b"held"))
        wire.call(spec.Basic.Get(queue="q"), spec.Basic.GetOk)
        wire.content()
        hog = open_wire(server)
        begin_message(hog, 64 * MIB, 0)
        for _ in range(60):  # On a slow machine, this takes longer than the wire may be silent for.
            hog.write(frame(BODY, 1, bytes(65536)) * 16)
            wire.write(frame(HEARTBEAT, 0, b""))
        wire.write(publish_frames("q", b"first"))
        assert "memory" in wire.expect(spec.Connection.Blocked).reason
        return wire, hog

    @staticmethod
    def drain(wire):
        found = []
        while isinstance(
            wire.call(spec.Basic.Get(queue="q", no_ack=True), (spec.Basic.GetOk, spec.Basic.GetEmpty)),
            spec.Basic.GetOk,
        ):
            found.append(wire.content()[1])
        return found

    def test_acknowledgements_and_other_channels_go_on_while_publishes_wait(self, blocked):
        wire, hog = blocked
        wire.write(method_frame(spec.Basic.Reject(1, requeue=True)) + publish_frames("q", b"second"))
        assert depth(wire, "q", channel=2) == 1
        hog.close()
        wire.expect(spec.Connection.Unblocked)
        assert self.drain(wire) == [b"held", b"first", b"second"]

    def test_acknowledgement_does_not_overtake_a_request(self, blocked):
        wire, hog = blocked
        wire.write(method_frame(spec.Basic.Qos()) + method_frame(spec.Basic.Reject(1, requeue=True)))
        assert depth(wire, "q", channel=2) == 0
        hog.close()
        wire.expect(spec.Connection.Unblocked)
        wire.expect(spec.Basic.QosOk)
        assert self.drain(wire) == [b"held", b"first"]

    def test_close_waits_for_the_publishes_before_it(self, server, blocked):
        wire, hog = blocked
        wire.send(spec.Connection.Close(200, "", 0, 0), channel=0)
        assert wire.read_frame() == (HEARTBEAT, 0, b"")
        hog.close()
        wire.expect(spec.Connection.Unblocked)
        wire.expect(spec.Connection.CloseOk)
        assert self.drain(open_wire(server)) == [b"held", b"first"]

    def test_client_that_is_no_longer_read_is_not_blamed_for_its_silence(self, blocked):
        wire, hog = blocked
        payloads = [bytes([n]) * 100_000 for n in range(11)]
        wire.write(b"".join(publish_frames("q", payload) for payload in payloads))
        for _ in range(6):  # Longer than the two intervals that it may be silent for.
            assert wire.read_frame() == (HEARTBEAT, 0, b"")
        hog.close()
        wire.expect(spec.Connection.Unblocked)
        assert self.drain(wire) == [b"first", *payloads]


class TestStopping:
    @pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
    def test_clients_get_their_confirms_and_then_a_goodbye(self, server, number):
        wire = open_wire(server.start())
        depth(wire, "q")
        wire.call(spec.Confirm.Select(), spec.Confirm.SelectOk)
        wire.write(publish_frames("q", b"a", b"\x10\0\2") * 5000)
        server.process.send_signal(number)
        confirmed = 0
        while isinstance(method := wire.expect((spec.Basic.Ack, spec.Connection.Close)), spec.Basic.Ack):
            confirmed = method.delivery_tag
        assert method.reply_code == 320
        assert server.wait() == 0
        assert depth(open_wire(server.start()), "q") == confirmed

    def test_clients_that_neither_read_nor_leave_do_not_hold_it_up(self, server):
        wire = open_wire(server.start())
        depth(wire, "q")
        wire.write(publish_frames("q", bytes(MIB)) * 20)
        wire.call(spec.Basic.Consume(queue="q"), spec.Basic.ConsumeOk)
        silent, unfinished = Wire(server.port), open_wire(server)
        begin_message(unfinished, MIB, MIB // 2)
        server.stop()
        assert silent.read(1) == b""
