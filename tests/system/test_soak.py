"""Every protocol at once, on connections that come and go. --soak sets how long, and -s shows the readings.

The broker is killed at random during the first half, so that the second shows whether it levels off.
"""

import contextlib
import itertools
import random
import re
import threading
import time
from pathlib import Path

import pytest

import mqtt_support
import sqs_support
import stomp_support
import xmpp_support
from amqp_support import Api, Broker, eventually
from http_support import Http
from server import HOST, PATIENCE

QUEUE, INBOX = "soak", "xmpp.guest"
BATCH = 20


def send_amqp(server, bodies):
    with server.connect() as connection:
        channel = connection.channel()
        channel.confirm_delivery()
        for body in bodies:
            channel.basic_publish("", QUEUE, body)


def send_mqtt(server, bodies):
    client = mqtt_support.Broker((HOST, 1883 + server.offset)).connect()
    with client.sock:
        for body in bodies:
            client.publish(QUEUE, body, qos=2)


def send_stomp(server, bodies):
    client = stomp_support.Broker(server.offset).connect()
    with client.sock:
        client.send(f"/amq/queue/{QUEUE}", *bodies)


def send_http(server, bodies):
    for body in bodies:
        Http(server).publish(QUEUE, body)


def send_sqs(server, bodies):
    with contextlib.closing(sqs_support.client_of(f"http://{HOST}:{9324 + server.offset}")) as sqs:
        for body in bodies:
            sqs.send_message(QueueUrl=QUEUE, MessageBody=body)


def send_xmpp(server, bodies):
    with contextlib.closing(xmpp_support.Client((HOST, 5222 + server.offset))) as client:
        client.authenticate("guest").bind().enable_acks()
        for body in bodies:
            client.chat(xmpp_support.GUEST, body)
        assert client.server_count() == len(bodies) and client.pending("message") == []


SENDERS = [send_amqp, send_mqtt, send_stomp, send_http, send_sqs, send_xmpp]


class Traffic:
    def __init__(self, server):
        self.server, self.stopping = server, threading.Event()
        self.batches = itertools.count(step=BATCH)
        self.confirmed = {send: [] for send in SENDERS}  # the first number of each batch
        self.received = set()
        jobs = [lambda send=send: self.send_batch(send) for send in SENDERS] + [self.receive_some]
        self.threads = [threading.Thread(target=self.repeat, args=[job], daemon=True) for job in jobs]
        for thread in self.threads:
            thread.start()

    def repeat(self, job):
        while not self.stopping.wait(0.05):
            with contextlib.suppress(Exception):  # each library has its own for a broker that is killed
                job()

    def send_batch(self, send):
        first = next(self.batches)
        send(self.server, [f"#{first + n}# " + "x" * (n * 100) for n in range(BATCH)])
        self.confirmed[send].append(first)

    def receive_some(self):
        """It hangs up on whatever else it has been sent."""
        with self.server.connect() as connection:
            for queue in QUEUE, INBOX:
                channel = connection.channel()
                channel.basic_qos(prefetch_count=500)
                for method, _, body in itertools.islice(
                    channel.consume(queue, inactivity_timeout=0.02), 2000
                ):
                    if not method:
                        break
                    self.received.add(int(re.search(rb"#(\d+)#", body)[1]))
                    channel.basic_ack(method.delivery_tag)

    def stop(self):
        self.stopping.set()
        for thread in self.threads:
            thread.join()


def descriptors(server):
    return len(list(Path(f"/proc/{server.process.pid}/fd").iterdir()))


def reading(server):
    memory = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]
    disk = server.data_size() >> 20
    return f"memory {int(memory) >> 10} MiB, {descriptors(server)} descriptors, disk {disk} MiB"


@pytest.mark.timeout(0)
def test_nothing_that_any_protocol_confirmed_is_lost(server, request):
    seconds, chance = request.config.getoption("--soak"), random.Random(5)
    mq = Broker(port=server.start().port)
    mq.ch.queue_bind(mq.queue("quorum", name=QUEUE, delivery_limit=-1), "amq.topic", QUEUE)
    mq.queue(name=INBOX)
    mq.hang_up()
    traffic, halfway, kills = Traffic(server), time.monotonic() + seconds / 2, 0
    try:
        while time.monotonic() < halfway:
            time.sleep(chance.uniform(0.2, min(30, seconds / 4)))
            server.kill()
            server.start()
            kills += 1
        before = {send: len(firsts) for send, firsts in traffic.confirmed.items()}
        for _ in range(6):
            time.sleep(seconds / 12)
            print(reading(server))
        eventually(
            lambda: [send for send in SENDERS if len(traffic.confirmed[send]) == before[send]], [], PATIENCE
        )
    finally:
        traffic.stop()
    api = Api(port=15672 + server.offset)
    while any(api.get("queues", "/", queue)["messages"] for queue in (QUEUE, INBOX)):
        traffic.receive_some()
    promised = {first + n for firsts in traffic.confirmed.values() for first in firsts for n in range(BATCH)}
    print(
        f"{kills} kills, {len(promised):,} confirmed, {len(promised) // BATCH:,} batches on new connections"
    )
    assert promised - traffic.received == set()
    eventually(lambda: api.get("connections"), [])
