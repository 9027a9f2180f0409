"""STOMP where the specification leaves a choice, this broker's own headers, and bad input."""

import random
import socket
import time

import pytest

from stomp_support import frame, poll, unique

pytestmark = pytest.mark.timeout(60)
DURABLE = {"durable": "true", "auto_delete": "false"}
INDIVIDUAL = {"ack": "client-individual"}


def refusal(client, data):
    """Sends the bytes, and returns the one ERROR with which the broker closes the connection."""
    client.write(data)
    *_, error = frames = client.until_closed()
    assert [f.command for f in frames].count("ERROR") == 1 and error.command == "ERROR"
    return error


class TestConnect:
    @pytest.mark.parametrize(
        "host",
        ["", "localhost", "LocalHost:61613", "127.0.0.1", "127.0.0.1:1", "::1", "[::1]:61613"],
    )
    def test_loopback_as_host_means_the_default_vhost(self, stomp, queue, host):
        stomp.connect(host=host).send(queue, "a")
        assert stomp.connect().subscribe(queue).receive().body == b"a"

    @pytest.mark.parametrize("domain", ["", ".example.com"])
    def test_so_does_the_name_of_the_machine(self, stomp, domain):
        assert stomp.connect(host=socket.gethostname() + domain).version == "1.2"

    @pytest.mark.parametrize("host", ["localhost2", "local", "192.0.2.1", "/other", "[", ":1"])
    def test_any_other_host_must_be_a_vhost(self, stomp, host):
        assert "'host' names the vhost" in stomp.hello(host=host).expect("ERROR")["message"]

    def test_no_login_means_guest(self, stomp, queue):
        client = stomp.connect(login=None, passcode=None).subscribe(queue).send(queue, user_id="guest")
        assert client.receive()["user-id"] == "guest"

    def test_login_needs_its_passcode(self, stomp):
        assert stomp.hello(passcode=None).read().command == "ERROR"

    def test_frames_may_follow_before_the_answer(self, stomp, queue):
        client = stomp.open()
        client.write(frame("CONNECT", accept_version="1.1, 1.2") + frame("SEND", "a", destination=queue))
        assert client.expect("CONNECTED")["version"] == "1.2"
        assert stomp.connect().subscribe(queue).receive().body == b"a"

    @pytest.mark.parametrize(
        "wish, answer", [("10,20000", "20000,1000"), ("0, 0", "0,0"), (f"{2**40},5000", "5000,0")]
    )
    def test_heart_beats_are_as_the_client_wishes_within_bounds(self, stomp, wish, answer):
        assert stomp.connect(heart_beat=wish).connected["heart-beat"] == answer

    @pytest.mark.parametrize("wish", ["", "5", "a,b", "-1,0", "1,2,3"])
    def test_malformed_heart_beat_is_refused(self, stomp, wish):
        assert "heart-beat" in stomp.hello(heart_beat=wish).expect("ERROR")["message"]


class TestHeaders:
    NASTY = "a:b\\c\r\ninjected:1\n\n\0SEND"

    @pytest.mark.parametrize(
        "version, shown",
        [
            ("1.0", r"a:b\c\r\ninjected:1\n\n\0SEND"),
            ("1.1", "a:b\\c\\r\ninjected:1\n\n\\0SEND"),
            ("1.2", "a:b\\c\r\ninjected:1\n\n\\0SEND"),
        ],
    )
    def test_any_value_stays_one_value(self, stomp, amqp, version, shown):
        queue, exchange = amqp.queue(), amqp.exchange("fanout")
        amqp.channel.queue_bind(queue, exchange)
        nasty = self.NASTY
        amqp.publish(exchange, nasty, headers={"note": nasty}, correlation_id=nasty, reply_to=nasty)
        [message] = stomp.connect(version).subscribe(f"/amq/queue/{queue}").exactly(1)
        assert (message["note"], message["correlation-id"], message.body) == (shown, shown, b"x")
        assert message["destination"] == f"/exchange/{exchange}/{shown}"
        assert message["reply-to"] == f"/reply-queue/{shown}"
        assert "injected" not in message.headers

    @pytest.mark.parametrize("version", ["1.0", "1.1", "1.2"])
    def test_no_header_poses_as_one_of_the_brokers(self, stomp, amqp, version):
        names = (
            "destination content-length message-id subscription ack redelivered user-id persistent".split()
        )
        names += ["content-type", "user-id ", " user-id", "user-id:x", "x\nuser-id", ""]
        queue = amqp.queue()
        amqp.publish("", queue, headers=dict.fromkeys(names, "forged"), content_type="text/csv")
        message = stomp.connect(version).subscribe(f"/amq/queue/{queue}").receive()
        forged = [line for line in message.lines if "forged" in line]
        assert forged == [r"user-id\cx:forged", r"x\nuser-id:forged"]

    def test_header_named_like_an_absent_property_is_shown(self, stomp, amqp):
        queue = amqp.queue()
        amqp.publish("", queue, headers={"type": "order", "flag": True, "raw": b"\xff", "list": [1]})
        message = stomp.connect().subscribe(f"/amq/queue/{queue}").receive()
        assert (message["type"], message["flag"]) == ("order", "true")
        assert not {"raw", "list"} & set(message.headers)

    def test_backslash_is_itself_in_1_0(self, stomp, queue):
        stomp.connect("1.0").send(queue, path=r"C:\temp\new")
        assert stomp.connect().subscribe(queue).receive()["path"] == r"C:\temp\new"

    def test_only_the_first_of_a_repeat_is_kept_among_many(self, stomp, amqp):
        queue = amqp.queue()
        lines = "".join(f"h{n}:{value}\n" for value in ("first", "second") for n in range(499))
        stomp.connect().write(f"SEND\ndestination:/queue/{queue}\nreceipt:r\n{lines}\n\0".encode())
        assert amqp.get(queue)[1].headers == {f"h{n}": "first" for n in range(499)}

    def test_slash_in_a_name_is_encoded(self, stomp, amqp):
        name = amqp.queue("/a")
        destination = "/queue/" + name.replace("/", "%2F")
        amqp.publish("", name)
        assert stomp.connect().subscribe(destination).receive()["destination"] == destination


class TestPieces:
    def test_frames_may_be_cut_anywhere(self, stomp, queue):
        client = stomp.connect()
        data = b"".join(
            [
                frame("BEGIN", "\n", transaction="t"),
                frame("SEND", "a\0b", destination=queue, content_length=3, transaction="t", note="x:y"),
                frame("SEND", "c\n\n", destination=queue, transaction="t").replace(b"\n", b"\r\n", 4),
                frame("COMMIT", transaction="t", receipt="r"),
            ]
        )
        for byte in data:
            client.write(bytes([byte]))
            time.sleep(0.001)  # so that most bytes are read by themselves
        client.expect("RECEIPT")
        first, second = client.subscribe(queue).exactly(2)
        assert (first.body, first["note"], second.body) == (b"a\0b", "x:y", b"c\n\n")

    @pytest.mark.parametrize("announced", [True, False])
    def test_large_body_is_intact(self, stomp, queue, announced):
        body = random.Random(1).randbytes(5 << 20).replace(b"\0", b"\n")
        client = stomp.connect().send(queue, body, content_length=len(body) if announced else None)
        assert client.subscribe(queue).receive().body == body


class TestAcknowledgements:
    def test_cumulative_ack_stays_within_its_subscription(self, stomp, amqp):
        first, second = (f"/queue/{amqp.name()}" for _ in range(2))
        client = (
            stomp.connect().subscribe(first, id="1", ack="client").subscribe(second, id="2", ack="client")
        )
        client.send(first, "kept").receive()
        client.ack(client.send(second, "taken").receive())
        client.disconnect()
        assert stomp.connect().subscribe(first, id="1").subscribe(second, id="2").bodies(1) == ["kept"]

    def test_settling_again_does_nothing(self, stomp, queue):
        client = stomp.connect().subscribe(queue, ack="client").send(queue, "a", "b", "c")
        a, b, _ = client.exactly(3)
        for settle, message in [(client.ack, b), (client.ack, a), (client.nack, b)]:
            settle(message)
        client.disconnect()
        assert stomp.connect().subscribe(queue).bodies(1) == ["c"]

    def test_nack_is_cumulative_in_client_mode(self, stomp, queue):
        client = stomp.connect().subscribe(queue, ack="client").send(queue, "a", "b", "c")
        client.nack(client.exactly(3)[1])
        assert client.bodies(2) == ["a", "b"]

    def test_work_in_hand_can_be_finished_after_unsubscribing(self, stomp, queue):
        client = stomp.connect().subscribe(queue, **INDIVIDUAL).send(queue, "a", "b")
        a, _ = client.exactly(2)
        client.request("UNSUBSCRIBE", id="0").ack(a)
        client.disconnect()
        assert stomp.connect().subscribe(queue).bodies(1) == ["b"]

    def test_id_from_another_connection_is_refused(self, stomp, queue):
        old = stomp.connect().subscribe(queue, **INDIVIDUAL).send(queue)
        stale = old.receive()["ack"]
        old.drop()
        new = stomp.connect().subscribe(queue, **INDIVIDUAL)
        new.receive()
        assert "no message of this connection" in refusal(new, frame("ACK", id=stale))["message"]

    def test_aborted_acks_can_be_made_again(self, stomp, queue):
        client = stomp.connect().subscribe(queue, ack="client").send(queue, *"abc")
        a, b, _ = client.exactly(3)
        client.request("BEGIN", transaction="t").ack(b, transaction="t")
        client.request("UNSUBSCRIBE", id="0").request("ABORT", transaction="t").ack(a)
        client.disconnect()
        assert stomp.connect().subscribe(queue).bodies(2) == ["b", "c"]


class TestRefusals:
    FULL = {"x_max_length": 1, "x_overflow": "reject-publish"}

    def test_refused_publish_is_an_error_after_the_receipts_before_it(self, stomp, queue):
        client = stomp.connect()
        sends = [
            frame("SEND", destination=queue, receipt=n, persistent="true", **self.FULL) for n in range(3)
        ]
        assert "full" in refusal(client, b"".join(sends))["message"]
        assert [(f.command, f["receipt-id"]) for f in client.pending] == [("RECEIPT", "0"), ("ERROR", "1")]

    def test_refused_commit_publishes_nothing(self, stomp, queue):
        client = stomp.connect().request("BEGIN", transaction="t")
        client.send(queue, "a", "b", transaction="t", **self.FULL)
        assert refusal(client, frame("COMMIT", transaction="t", receipt="r"))["receipt-id"] == "r"
        assert stomp.connect().subscribe(queue).drain() == []

    def test_subscriber_is_told_when_its_queue_is_deleted(self, stomp, amqp):
        name = amqp.queue()
        client = stomp.connect().subscribe(f"/queue/{name}", ack="client").send(f"/queue/{name}")
        amqp.channel.queue_delete(name)
        assert "was deleted" in refusal(client, b"")["message"]

    @pytest.mark.parametrize("headers", [{"selector": "a ="}, {"x_priority": "high"}])
    def test_refused_subscription_leaves_no_queue(self, stomp, amqp, topic, headers):
        name = amqp.name()
        subscribe = frame("SUBSCRIBE", destination=topic, id="0", x_queue_name=name, **DURABLE, **headers)
        refusal(stomp.connect(), subscribe)
        assert not amqp.exists(name)

    CAUSES = {
        "at most 1000 headers": frame("SEND", **{f"h{n}": "" for n in range(1001)}),
        "at most 131072 bytes": b"SEND\nnote:" + b"x" * 131072,
        "NUL before the empty line": b"DISCONNECT\n\0",
        "must not have a body": frame("BEGIN", "x" * 100, transaction="t"),
        "content-length must be": frame("SEND", destination="/topic/t", content_length=-1),
        "max-message-size": frame("SEND", destination="/topic/t", content_length=2**40),
        "priority must be": frame("SEND", destination="/topic/t", priority=256),
        "persistent must be": frame("SEND", destination="/topic/t", persistent="yes"),
        "invalid expiration": frame("SEND", destination="/topic/t", expiration="soon"),
        "authenticated user": frame("SEND", destination="/topic/t", user_id="another"),
        "correlation-id may have": frame("SEND", destination="/topic/t", correlation_id="x" * 256),
        "name of a header": frame("SEND", destination="/topic/t", **{"x" * 256: ""}),
        "at most 255 bytes": frame("SEND", destination="/topic/" + "x" * 256),
        "%2F": frame("SEND", destination="/topic/a/b"),
        "name is missing": frame("SEND", destination="/queue/"),
        "not UTF-8": b"SEND\ndestination:/topic/\xff\n\n\0",
        "no line break": frame("SEND", destination="/queue/a\nb"),
        "x-message-ttl must be": frame("SEND", destination=f"/queue/{unique()}", x_message_ttl="5s"),
        "ack must be": frame("SUBSCRIBE", destination="/topic/t", id="0", ack="later"),
        "id of a subscription": frame("SUBSCRIBE", destination="/topic/t", id="x" * 1025),
        "no subscription": frame("UNSUBSCRIBE", id="0"),
        "open already": frame("BEGIN", transaction="t") * 2,
        "name of a transaction": frame("BEGIN", transaction="x" * 1025),
        "1000 open transactions": b"".join(frame("BEGIN", transaction=n) for n in range(1001)),
        "connected already": frame("CONNECT"),
    }

    @pytest.mark.parametrize("cause", CAUSES)
    def test_error_names_the_cause(self, stomp, cause):
        assert cause in refusal(stomp.connect(), self.CAUSES[cause])["message"]

    def test_subscriptions_are_limited(self, stomp, queue):
        client = stomp.connect()
        client.write(b"".join(frame("SUBSCRIBE", destination=queue, id=n) for n in range(2**17)))
        error = refusal(client, frame("SUBSCRIBE", destination=queue, id="last", receipt="last"))
        assert "at most 131072 subscriptions" in error["message"] and error["receipt-id"] == "last"

    @pytest.mark.parametrize("seed", range(4))
    def test_garbage_harms_nobody_else(self, stomp, amqp, topic, seed):
        rng, bystander = random.Random(seed), stomp.connect().subscribe(topic)
        target = f"/amq/queue/{amqp.queue(x_max_length=10)}"
        for _ in range(100):
            client = stomp.connect(rng.choice(["1.0", "1.1", "1.2"]))
            session = client.connected["session"]
            frames = [
                frame("SUBSCRIBE", destination=target, id="0", ack="client", selector="n > 0"),
                frame("SEND", "a\0b", destination=target, content_length=3, n=1, reply_to="/temp-queue/r"),
                frame("BEGIN", transaction="t"),
                frame("SEND", "c", destination=target, transaction="t", priority=1, note="a:b", receipt="r"),
                frame("NACK", id=f"{session}-1-1", transaction="t"),
                frame("UNSUBSCRIBE", id="0"),
                frame(rng.choice(["COMMIT", "ABORT"]), transaction="t"),
            ]
            data = bytearray(b"".join(frames))
            for _ in range(rng.randrange(4)):
                at = rng.randrange(len(data))
                data[at : at + rng.randrange(3)] = bytes(
                    rng.choices(b"\0\n\r:\\/-09a\xff", k=rng.randrange(3))
                )
            cut = rng.randrange(len(data))
            client.write(data[:cut])
            client.write(data[cut:])
            client.sock.shutdown(socket.SHUT_WR)
            while client.sock.recv(1 << 16):
                pass
        assert bystander.send(topic, "still here").bodies(1) == ["still here"]


class TestDurableSubscriptions:
    def test_new_selector_replaces_the_old(self, stomp, topic):
        stomp.connect().subscribe(topic, selector="n = 1", **DURABLE).send(topic, n=0).disconnect()
        client = stomp.connect().subscribe(topic, selector="n = 2", **DURABLE)
        assert client.send(topic, "old", n=1).send(topic, "new", n=2).bodies(1) == ["new"]
        client.request("UNSUBSCRIBE", id="0", **DURABLE)

    def test_plain_unsubscribe_keeps_it(self, stomp, topic):
        client = stomp.connect().subscribe(topic, **DURABLE).request("UNSUBSCRIBE", id="0")
        assert client.send(topic, "kept").subscribe(topic, **DURABLE).bodies(1) == ["kept"]
        client.request("UNSUBSCRIBE", id="0", **DURABLE)

    def test_it_can_be_deleted_without_subscribing(self, stomp, topic):
        stomp.connect().subscribe(topic, **DURABLE).disconnect()
        client = stomp.connect().send(topic).request("UNSUBSCRIBE", id="0", destination=topic, **DURABLE)
        assert client.subscribe(topic, **DURABLE).drain() == []
        client.request("UNSUBSCRIBE", id="0", **DURABLE)

    def test_durable_unsubscribe_never_deletes_a_shared_queue(self, stomp, amqp):
        name = amqp.name()
        stomp.connect().subscribe(f"/queue/{name}").request("UNSUBSCRIBE", id="0", **DURABLE)
        assert amqp.exists(name)


class TestQueueFeatures:
    def test_queue_takes_any_existing_arguments_unless_headers_differ(self, stomp, amqp):
        queue = f"/queue/{amqp.queue(x_max_length=5)}"
        assert stomp.connect().send(queue, "a", note="x").subscribe(queue).bodies(1) == ["a"]
        error = refusal(stomp.connect(), frame("SEND", destination=queue, x_max_length=6))
        assert "inequivalent arg 'x-max-length'" in error["message"]

    def test_deleted_queue_is_declared_again(self, stomp, amqp):
        name = amqp.name()
        client = stomp.connect().send(f"/queue/{name}", "gone")
        amqp.channel.queue_delete(name)
        client.send(f"/queue/{name}", "new")
        assert amqp.get(name)[2] == b"new"

    def test_delay(self, stomp, queue):
        client = stomp.connect().send(queue, "late", x_delay=60000).send(queue, "soon", x_delay=1)
        [message] = client.subscribe(queue).exactly(1)
        assert (message.body, message["x-delay"]) == (b"soon", "-1")

    def test_deduplication(self, stomp, queue):
        client = stomp.connect().send(queue, "a", "b", x_dedup_window=60000, x_dedup_id="1")
        assert client.subscribe(queue).bodies(1) == ["a"]

    def test_order_per_key(self, stomp, queue):
        client = stomp.connect().send(queue, "a1", "a2", x_group_id="a").send(queue, "b1", x_group_id="b")
        messages = client.subscribe(queue, **INDIVIDUAL).exactly(2)
        assert [m.body for m in messages] == [b"a1", b"b1"]
        client.ack(messages[0])
        assert client.bodies(1) == ["a2"]

    def test_consumer_priority(self, stomp, queue):
        client = stomp.connect().subscribe(queue, id="low").subscribe(queue, id="high", x_priority=5)
        assert {m["subscription"] for m in client.send(queue, *"abcd").exactly(4)} == {"high"}

    def test_consumer_timeout(self, stomp, queue):
        slow = stomp.connect().subscribe(queue, x_consumer_timeout=50, **INDIVIDUAL).send(queue)
        late = slow.receive()
        assert stomp.connect().subscribe(queue).receive()["redelivered"] == "true"
        slow.ack(late)

    @pytest.mark.parametrize(
        "offset, first", [("first", 0), ("last", 2), ("offset=1", 1), ("1", 1), ("timestamp=1", 0), ("1h", 0)]
    )
    def test_stream_offset(self, stomp, queue, offset, first):
        client = stomp.connect().send(queue, *"012", x_queue_type="stream")
        client.subscribe(queue, ack="client", prefetch_count=10, x_stream_offset=offset)
        expected = [(b"%d" % n, str(n)) for n in range(first, 3)]
        assert [(m.body, m["x-stream-offset"]) for m in client.exactly(3 - first)] == expected

    def test_stream_group_keeps_its_position(self, stomp, queue):
        client = stomp.connect().send(queue, *"ab", x_queue_type="stream")
        client.ack(client.subscribe(queue, x_stream_group="g", **INDIVIDUAL).receive())
        client.disconnect()
        assert stomp.connect().subscribe(queue, x_stream_group="g").bodies(1) == ["b"]

    def test_temporary_queue_goes_with_its_connection(self, stomp, amqp):
        queue = amqp.queue()
        client = stomp.connect().send(f"/queue/{queue}", "a", "b", reply_to="/temp-queue/r")
        [name] = {amqp.get(queue)[1].reply_to for _ in "ab"}
        assert amqp.exists(name)
        client.drop()
        poll(lambda: not amqp.exists(name))
