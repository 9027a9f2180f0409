"""Publishers on every node of a cluster, which reconnect and remember what was confirmed."""

import contextlib
import itertools
import socket
import threading

from pika import spec

from amqp_support import Wire, eventually, publish_frames
from server import PATIENCE

QUEUE = "payments"
BATCH = 20
PERSISTENT = b"\x10\x00\x02"


def body_of(number):
    return b"%10d" % number * 50


class Payers:
    def __init__(self, nodes):
        self.batches = itertools.count(step=BATCH)
        self.confirmed = {node: [] for node in nodes}  # the first number of each batch
        self.wires = {}
        self.stopping = threading.Event()
        self.threads = [threading.Thread(target=self._run, args=[node], daemon=True) for node in nodes]
        for thread in self.threads:
            thread.start()

    def _pay(self, node, wire):
        wire.login()
        wire.call(spec.Connection.Open(), spec.Connection.OpenOk, channel=0)
        wire.call(spec.Channel.Open(), spec.Channel.OpenOk)
        wire.call(spec.Queue.Declare(queue=QUEUE, durable=True), spec.Queue.DeclareOk)
        wire.call(spec.Confirm.Select(), spec.Confirm.SelectOk)
        confirmed = 0
        for sent in itertools.count(BATCH, BATCH):
            first = next(self.batches)
            wire.write(b"".join(publish_frames(QUEUE, body_of(first + i), PERSISTENT) for i in range(BATCH)))
            while confirmed < sent:
                ack = wire.expect(spec.Basic.Ack)
                confirmed = ack.delivery_tag if ack.multiple else confirmed + 1
            self.confirmed[node].append(first)
            if self.stopping.wait(0.01):
                return

    def _run(self, node):
        while not self.stopping.wait(0.02):
            with node.host.entered(), contextlib.suppress(OSError, AssertionError):
                with contextlib.closing(Wire(node.port)) as self.wires[node]:
                    self._pay(node, self.wires[node])

    def mark(self):
        """A number below all that are sent from now on."""
        return next(self.batches)

    def count_since(self, mark, node):
        return sum(first > mark for first in self.confirmed[node])

    def await_confirms(self, *nodes):
        """Waits until each of the nodes has confirmed some that are not sent yet."""
        mark = self.mark()
        eventually(lambda: all(self.count_since(mark, node) >= 5 for node in nodes), timeout=2 * PATIENCE)

    def stop(self):
        self.stopping.set()
        for wire in list(self.wires.values()):
            with contextlib.suppress(OSError):
                wire.sock.shutdown(socket.SHUT_RDWR)
        for thread in self.threads:
            thread.join()

    def assert_kept(self, node):
        """Stops, and reads the queue through the node."""
        self.stop()
        with node.host.entered(), node.connect() as connection:
            channel = connection.channel()
            channel.basic_publish("", QUEUE, b"end")
            deliveries = (body for _, _, body in channel.consume(QUEUE, auto_ack=True))
            bodies = list(itertools.takewhile(lambda body: body != b"end", deliveries))
        found = {int(body[:10]) for body in bodies}
        assert sorted(bodies) == [body_of(number) for number in sorted(found)]
        promised = {first + i for firsts in self.confirmed.values() for first in firsts for i in range(BATCH)}
        assert promised and promised - found == set()
