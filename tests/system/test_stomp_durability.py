"""What STOMP promises through crashes, a disk that hangs, alarms and clients that do not read."""

import contextlib

import pytest

from stomp_support import QUIET, Amqp, frame, poll

MIB = 2**20
DURABLE = {"durable": "true", "auto_delete": "false"}
PERSISTENT = {"persistent": "true"}
QUEUE = "/queue/q"


def assert_silent(*clients):
    for client in clients:
        with pytest.raises(TimeoutError):
            client.read(QUIET)


def depth(server):
    with contextlib.closing(Amqp(server.offset)) as amqp:
        return amqp.channel.queue_declare("q", passive=True).method.message_count


@pytest.fixture
def cut_power(server, disk):
    """Starts the server. The function kills it, takes back what it had not synced, and starts it again."""
    disk.remember_changes()
    server.start(env=disk.environment)

    def cut():
        server.kill()
        disk.cut_power()
        server.start(env=disk.environment)

    return cut


class TestPowerCut:
    def test_durable_subscription_keeps_its_messages_and_its_selector(self, cut_power, stomp):
        stomp.connect().subscribe("/topic/t", selector="n > 0", **DURABLE)
        cut_power()
        stomp.connect().send("/topic/t", "no", n=0, **PERSISTENT).send("/topic/t", "yes", n=1, **PERSISTENT)
        cut_power()
        client = stomp.connect().subscribe("/topic/t", selector="n > 0", **DURABLE)
        assert client.bodies(1) == ["yes"]
        client.request("UNSUBSCRIBE", id="0", **DURABLE)
        cut_power()
        client = stomp.connect().send("/topic/t", n=1, **PERSISTENT)
        assert client.subscribe("/topic/t", **DURABLE).drain() == []

    def test_any_receipt_covers_the_sends_before_it(self, cut_power, stomp):
        client = stomp.connect()
        sends = [frame("SEND", str(n), destination=QUEUE, **PERSISTENT) for n in range(200)]
        client.write(b"".join(sends) + frame("BEGIN", transaction="t", receipt="r"))
        client.expect("RECEIPT")
        cut_power()
        assert stomp.connect().subscribe(QUEUE).bodies(200) == [str(n) for n in range(200)]

    @pytest.mark.parametrize("command", ["ACK", "COMMIT", "DISCONNECT"])
    def test_receipt_covers_acknowledgements(self, cut_power, stomp, command):
        client = stomp.connect().send(QUEUE, "a", "b", **PERSISTENT).subscribe(QUEUE, ack="client")
        first = client.exactly(2)[0]["ack"]
        if command == "ACK":
            client.request("ACK", id=first)
        elif command == "COMMIT":
            client.request("BEGIN", transaction="t").post("ACK", id=first, transaction="t")
            client.request("COMMIT", transaction="t")
        else:
            client.post("ACK", id=first)
            client.request("DISCONNECT")
        cut_power()
        assert stomp.connect().subscribe(QUEUE).bodies(1) == ["b"]


def test_nothing_that_promises_a_write_leaves_while_the_sync_hangs(server, disk, stomp):
    server.start(env=disk.environment)
    subscriber = stomp.connect().subscribe(QUEUE, ack="client").send(QUEUE, "old", **PERSISTENT)
    acker = stomp.connect().send("/queue/other", **PERSISTENT).subscribe("/queue/other", ack="client")
    taken, _ = acker.receive(), subscriber.receive()
    sender, declarer = stomp.connect(), stomp.connect()
    committer = stomp.connect().request("BEGIN", transaction="t")
    transient = stomp.connect(heart_beat="0,1000").subscribe("/topic/t")

    disk.begin("hang")
    sender.post("SEND", "new", destination=QUEUE, receipt="r", **PERSISTENT)
    acker.post("ACK", id=taken["ack"], receipt="r")
    declarer.post("SUBSCRIBE", destination="/topic/d", id="0", receipt="r", **DURABLE)
    committer.send(QUEUE, "new", transaction="t", **PERSISTENT).post("COMMIT", transaction="t", receipt="r")
    assert transient.send("/topic/t", "flows").receive().body == b"flows"
    assert_silent(sender, acker, declarer, committer, subscriber)

    disk.end("hang")
    for client in (sender, acker, declarer, committer):
        client.expect("RECEIPT")
    assert subscriber.bodies(2) == ["new", "new"]


def test_stopping_sends_the_receipts_that_are_owed_and_then_an_error(server, stomp):
    server.start()
    client = stomp.connect().send(QUEUE, **PERSISTENT)
    client.write(frame("SEND", destination=QUEUE, receipt="r", **PERSISTENT) * 2000)
    server.process.terminate()
    *receipts, error = client.until_closed()
    assert "shutting down" in error["message"] and server.wait() == 0
    assert depth(server.start()) == 1 + len(receipts)


class TestAlarm:
    @pytest.fixture
    def blocked(self, server, stomp):
        """A client whose SEND of "first" is held, its unsettled delivery, and the alarm's cause."""
        server.start("--memory-limit", "16MiB")
        client = stomp.connect().subscribe("/queue/work", ack="client").send("/queue/work", "job")
        delivery = client.send(QUEUE, "before").receive()
        hog = stomp.connect()
        hog.write(b"SEND\ndestination:/topic/t\n\n" + b"x" * (60 * MIB))
        poll(lambda: "memory" in server.output)
        client.post("SEND", "first", destination=QUEUE, receipt="first")
        return client, delivery, hog

    def test_acknowledgement_goes_ahead_but_its_receipt_does_not(self, stomp, blocked):
        client, delivery, hog = blocked
        client.post("NACK", id=delivery["ack"], receipt="nack")
        assert client.read()["redelivered"] == "true"
        assert_silent(client)
        hog.sock.close()
        assert [client.read()["receipt-id"] for _ in range(2)] == ["first", "nack"]
        assert client.drain() == []
        assert stomp.connect().subscribe(QUEUE).bodies(2) == ["before", "first"]

    def test_acknowledgement_does_not_overtake_one_in_a_transaction(self, blocked):
        client, delivery, hog = blocked
        client.post("BEGIN", transaction="t")
        client.post("NACK", id=delivery["ack"], transaction="t")
        client.post("COMMIT", transaction="t")
        client.post("ACK", id=delivery["ack"])
        assert_silent(client)
        hog.sock.close()
        assert client.bodies(1) == ["job"]

    @pytest.mark.parametrize("cut", [10, 100, MIB + 1000])
    def test_frame_that_is_unfinished_when_the_alarm_ends_is_intact(self, stomp, blocked, cut):
        client, _, hog = blocked
        body = b"0123456789" * 200_000
        data = frame("SEND", body, destination=QUEUE)
        client.write(data[:cut])
        assert_silent(client)
        hog.sock.close()
        client.expect("RECEIPT")
        client.write(data[cut:])
        assert [m.body for m in client.subscribe(QUEUE, id="1").exactly(3)] == [b"before", b"first", body]


def test_subscriber_that_stops_reading_leaves_the_messages_in_the_queue(server, stomp):
    server.start()
    stuck, sender = stomp.connect().subscribe(QUEUE), stomp.connect()
    for _ in range(1000):
        sender.post("SEND", b"x" * 50_000, destination=QUEUE)
    sender.disconnect()
    assert depth(server) > 600  # the rest are in the sockets' buffers
    assert len(stomp.connect().subscribe(QUEUE, ack="client", prefetch_count=10).exactly(10)) == 10
    assert {len(m.body) for m in stuck.exactly(990)} == {50_000}


class TestSizes:
    @pytest.mark.parametrize("announced", [True, False])
    @pytest.mark.parametrize("limit", [1024, MIB])
    def test_the_limit_on_a_body_is_exact(self, server, stomp, limit, announced):
        server.start("--max-message-size", f"{limit // 1024}KiB")
        client = stomp.connect().send(QUEUE, b"x" * limit, content_length=limit if announced else None)
        length = limit + 1 if announced else None
        client.post("SEND", b"x" * (limit + 1), destination=QUEUE, content_length=length, receipt="r")
        error = client.expect("ERROR")
        assert "max-message-size" in error["message"] and error["receipt-id"] == "r"
        assert depth(server) == 1

    def test_transactions_are_limited_together(self, server, stomp):
        server.start("--max-message-size", "8MiB")
        client = stomp.connect()
        for name in range(8):
            client.request("BEGIN", transaction=name).send(QUEUE, b"x" * (8 * MIB), transaction=name)
        assert "open transactions of a connection" in client.expect("ERROR")["message"]


class TestLog:
    @staticmethod
    def lines_about(server, client):
        host, port = client.sock.getsockname()
        return [line for line in server.output.splitlines() if f"{host}:{port}:" in line]

    def test_wrong_protocol_is_named(self, server, stomp):
        server.start()
        for name, greeting in {
            "HTTP": b"GET / HTTP/1.1\r\n\r\n",
            "TLS": b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc",
            "MQTT": b"\x10\x0c\0\4MQTT\4\2\0\0\0\0",
            "AMQP 0-9-1": b"AMQP\0\0\x09\x01",
            "the PROXY protocol": b"\r\n\r\n\0\r\nQUIT\n",
        }.items():
            client = stomp.open()
            client.write(greeting)
            assert [f.command for f in client.until_closed()] == ["ERROR"]
            (line,) = self.lines_about(server, client)
            assert f"speaks {name}," in line

    def test_bad_frame_is_one_line_and_a_goodbye_is_none(self, server, stomp):
        server.start()
        polite, wrong = stomp.connect().request("DISCONNECT"), stomp.connect()
        wrong.post("SEND", destination="/nowhere/a\nb")
        for client in (polite, wrong):
            client.until_closed()
        assert [len(self.lines_about(server, client)) for client in (polite, wrong)] == [0, 1]
