"""One broker serves all the conformance tests of a pytest process."""

import contextlib
import os

import pytest

import amqp_support
import mqtt_support
import stomp_support
from amqp_support import Broker
from cluster_support import Cluster
from route_support import Routes
from server import OWN_OFFSETS, SHARED_OFFSET, Server


@pytest.fixture(scope="session", autouse=True)
def shared_server(request, tmp_path_factory):
    if "EXTERNAL_BROKER" in os.environ:  # bench/accept has started one
        yield None
        return
    if request.config.getoption("follower"):
        offsets = [OWN_OFFSETS[0], SHARED_OFFSET, *OWN_OFFSETS[1:]]
        cluster = Cluster(tmp_path_factory.mktemp("cluster"), offsets, "--cluster-timeout", "20s")
        with contextlib.closing(cluster):
            assert cluster.start().settle()[0] is cluster.nodes[0]
            yield cluster.nodes[1]
        return
    server = Server(tmp_path_factory.mktemp("broker") / "data", SHARED_OFFSET)
    try:
        yield server.start()
    finally:
        server.close()


@pytest.fixture(autouse=True)
def broker_survives(shared_server):
    """Blames a crash on the test that caused it, and gives the next test a new broker."""
    yield
    if shared_server and shared_server.process.poll() is not None:
        try:
            pytest.fail(f"the broker ended with status {shared_server.wait()}:\n{shared_server.output}")
        finally:
            shared_server.start()


@pytest.fixture
def mq():
    broker = Broker()
    yield broker
    broker.close()


@pytest.fixture
def mqtt():
    broker = mqtt_support.Broker()
    yield broker
    broker.close()


@pytest.fixture
def stomp():
    broker = stomp_support.Broker()
    yield broker
    broker.close()


@pytest.fixture
def amqp():
    client = stomp_support.Amqp()
    yield client
    client.close()


@pytest.fixture
def queue(amqp):
    """A STOMP /queue destination. STOMP cannot delete a queue, so AMQP does."""
    return f"/queue/{amqp.name()}"


@pytest.fixture
def topic():
    return f"/topic/{stomp_support.unique()}"


@pytest.fixture
def routes():
    api = amqp_support.Api()
    with api.temporary_vhost() as vhost:
        mq = amqp_support.Broker(vhost)
        yield Routes(mq, api)
        mq.hang_up()
