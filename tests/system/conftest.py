"""A system test starts, stops and kills brokers of its own."""

import contextlib

import pytest

import mqtt_support
import stomp_support
from amqp_support import Broker
from cluster_support import Cluster
from faulty_disk import FaultyDisk
from listeners import Listeners
from server import HOST, OWN_OFFSETS, Server
from traffic import SMALL_FILES, churn


@pytest.fixture
def new_server(tmp_path):
    """Makes servers that are not started yet, each on its own ports. They are stopped after the test."""
    offsets = iter(OWN_OFFSETS)
    with contextlib.ExitStack() as servers:

        def make(data=None):
            offset = next(offsets)
            return servers.enter_context(
                contextlib.closing(Server(data or tmp_path / f"data-{offset}", offset))
            )

        yield make


@pytest.fixture
def server(new_server):
    """A server that is not started yet."""
    return new_server()


@pytest.fixture
def new_cluster(tmp_path):
    """Makes one cluster that is not started yet, whose nodes have these flags."""
    with contextlib.ExitStack() as stack:
        yield lambda *flags: stack.enter_context(contextlib.closing(Cluster(tmp_path, OWN_OFFSETS, *flags)))


@pytest.fixture
def cluster(new_cluster):
    return new_cluster()


@pytest.fixture
def disk(server, tmp_path):
    """Faults for the data directory of `server`. Start that with env=disk.environment."""
    return FaultyDisk(server.data, tmp_path / "disk")


@pytest.fixture
def connect(server):
    """Makes clients of `server`. Their connections stay open until the test closes them or ends."""
    clients = []

    def make():
        clients.append(Broker(port=server.port))
        return clients[-1]

    yield make
    for client in clients:
        client.hang_up()


@pytest.fixture(params=["stop", "kill", "kill after a checkpoint"])
def restart(request, server, connect):
    """Starts the broker, and gives a function that restarts it and returns a new client."""
    server.start(*SMALL_FILES)

    def restart():
        if request.param == "kill after a checkpoint":
            churn(server)
        server.stop() if request.param == "stop" else server.kill()
        server.start(*SMALL_FILES)
        return connect()

    return restart


@pytest.fixture
def mqtt(server):
    """Opens MQTT clients of `server`."""
    broker = mqtt_support.Broker((HOST, 1883 + server.offset))
    yield broker
    for client in broker.clients:
        client.sock.close()


@pytest.fixture
def listeners(new_server, tmp_path):
    """A server with a certificate, not started yet."""
    new_server()  # its offset stays unused
    return Listeners(new_server(), tmp_path)


@pytest.fixture
def stomp(server):
    """Makes STOMP clients of `server`."""
    broker = stomp_support.Broker(server.offset)
    yield broker
    broker.close()
