"""Founding and running a cluster, what it replicates, and what it refuses."""

import contextlib
import subprocess

import pika
import pytest

import mqtt_support
from amqp_support import Api, eventually
from certificates import Authority
from cluster_support import SECRET, Node
from http_support import Http
from server import HOST, OWN_OFFSETS, Server
from traffic import SMALL_FILES, churn


@pytest.fixture
def cluster(new_cluster):
    """No leader is replaced for being slow."""
    return new_cluster("--cluster-timeout", "5s")


def put(node, *payloads, **arguments):
    with node.connect() as connection:
        channel = connection.channel()
        channel.confirm_delivery()
        channel.queue_declare("kept", durable=True, arguments=arguments)
        for payload in payloads:
            channel.basic_publish("", "kept", payload, pika.BasicProperties(delivery_mode=2))


def take_all(node, queue="kept"):
    with node.connect() as connection:
        channel = connection.channel()
        return list(iter(lambda: channel.basic_get(queue, auto_ack=True)[2], None))


def test_a_single_broker_becomes_a_cluster_and_a_single_broker_again(cluster):
    founder, _, survivor = cluster.nodes
    with contextlib.closing(Server(founder.data, founder.offset).start()) as single:
        put(single, b"before")
    cluster.start()
    put(survivor, b"within")
    for node in cluster.nodes:
        node.kill()
    with contextlib.closing(Server(survivor.data, survivor.offset)) as single:
        assert "belongs to node 'c' of a cluster" in single.refusal()
        assert survivor.command("recover", "--alone", "--data-dir", survivor.data).returncode == 0
        assert take_all(single.start()) == [b"before", b"within"]


def test_status_checks_and_metrics_answer_for_the_node_that_is_asked(cluster):
    leader, follower, other = cluster.start().settle()
    for node in cluster.nodes:
        view = node.view()
        assert (view["node"], view["leader"], view["in_sync"]) == (node.name, leader.name, ["a", "b", "c"])
        assert [type(entry["lag"]) for entry in view["nodes"]] == [int] * 3
        assert node.fetch("/readyz")[0] == 200
        assert f"\nheadrace_cluster_leads {int(node is leader)}\n" in node.fetch("/metrics")[1]
    assert sorted(entry["name"] for entry in follower.api.get("nodes")) == [
        f"headrace@{name}" for name in "abc"
    ]
    rows = [line.split()[:3] for line in follower.command("status").stdout.splitlines()[1:]]
    assert rows == [[node.name, "leader" if node is leader else "follower", "yes"] for node in cluster.nodes]
    leader.kill()
    other.kill()
    follower.await_unready("one copy")
    assert follower.fetch("/healthz")[0] == 200


def test_a_leader_whose_checkpoint_ends_with_transient_messages_can_follow(new_cluster):
    cluster = new_cluster("--cluster-timeout", "5s", *SMALL_FILES)
    leader, follower, _ = cluster.start().settle()
    put(leader, b"one")
    with leader.connect() as connection:
        connection.channel().basic_publish("", "kept", b"transient")
    churn(leader)
    leader.command("promote", follower.name)
    put(cluster.settle()[0], b"two")
    follower.command("promote", leader.name)
    assert cluster.settle()[0] is leader and take_all(leader) == [b"one", b"two"]


def test_a_leader_hands_over_when_it_is_asked_and_when_it_stops(cluster):
    leader, follower, other = cluster.start().settle()
    put(leader, b"one")
    assert "no node 'z'" in other.command("promote", "z").stderr
    assert other.command("promote", follower.name).stdout == f"node '{follower.name}' leads\n"
    assert cluster.settle()[0] is follower
    follower.stop()
    assert "handing over" in follower.output
    with cluster.settle([leader, other])[1].connect() as connection:
        method, _, body = connection.channel().basic_get("kept")
    assert (body, method.redelivered) == (b"one", False)


def test_a_node_is_removed_only_when_it_is_gone_and_not_needed(cluster):
    leader, follower, other = cluster.start().settle()
    assert "stop it first" in leader.command("remove", other.name).stderr
    other.stop()
    cluster.settle([leader, follower])
    eventually(lambda: follower.command("remove", other.name).returncode, 0)
    assert {entry["name"] for entry in leader.view()["nodes"]} == {leader.name, follower.name}


def test_all_that_is_durable_outlives_the_leader(cluster):
    leader, follower, other = cluster.start().settle()
    follower.api.put("users", "clerk", password="pencil", tags="management")
    follower.api.grant("/", "clerk")
    device = mqtt_support.Broker((HOST, 1883 + follower.offset)).persistent(client_id="device")
    device.subscribe("readings")
    device.disconnect()
    arguments = {"x-queue-type": "quorum", "x-dedup-window": 600000}
    connection = follower.connect()
    channel = connection.channel()
    channel.confirm_delivery()
    channel.queue_declare("kept", durable=True, arguments=arguments)
    channel.basic_publish("amq.topic", "readings", b"21.5", pika.BasicProperties(delivery_mode=2))
    for name, delay in ("done", 0), ("failed", 0), ("leased", 0), ("later", 600000):
        properties = pika.BasicProperties(message_id=name, headers={"x-delay": delay})
        channel.basic_publish("", "kept", name, properties)
    done, failed = [channel.basic_get("kept")[0].delivery_tag for _ in range(2)]
    leased = Http(follower).receive("kept", lease="10m")
    channel.basic_ack(done)
    channel.basic_reject(failed)
    channel.basic_publish("", "kept", b"last")
    leader.wipe()
    with pytest.raises(pika.exceptions.AMQPConnectionError):
        channel.queue_declare("kept", passive=True)
    cluster.settle([follower, other])

    assert Api("clerk", "pencil", other.api.port).get("whoami")["name"] == "clerk"
    assert Http(other).settle("ack", "kept", leased) == []
    with other.connect() as connection:
        channel = connection.channel()
        channel.confirm_delivery()
        channel.basic_publish("", "kept", b"again", pika.BasicProperties(message_id="done"))
        _, properties, body = channel.basic_get("kept", auto_ack=True)
    assert (body, properties.headers["x-delivery-count"]) == (b"failed", 1)
    assert take_all(other) == [b"last"]
    assert other.api.get("queues", "/", "kept")["messages_delayed"] == 1
    device = mqtt_support.Broker((HOST, 1883 + other.offset)).resume(device)
    assert device.receive().payload == b"21.5"
    device.drop()


def test_the_leader_sees_a_forwarded_client_at_its_own_address(cluster):
    leader, follower, _ = cluster.start().settle()
    with follower.connect() as connection:
        [listed] = leader.api.get("connections")
        assert listed["peer_port"] == connection._impl._transport._sock.getsockname()[1]


def test_a_cluster_is_founded_once(cluster):
    founder, second, _ = cluster.nodes
    cluster.etcd.start()
    second.start().await_unready("headrace cluster init")
    second.stop()
    assert founder.found().returncode == 0
    assert "founded once" in founder.found().stderr
    assert "etcd already has a cluster" in second.found().stderr


def test_a_node_needs_a_secret_and_the_right_one(cluster, tmp_path):
    leader, follower, stranger = cluster.start().settle()
    stranger.stop()
    stranger.environment = {}
    assert "HEADRACE_CLUSTER_SECRET" in stranger.refusal()
    stranger.start(env={"HEADRACE_CLUSTER_SECRET": "a guess that is long enough"})
    stranger.await_unready("secret")
    leader.await_output("secret")
    cluster.settle([leader, follower])
    stranger.stop()
    (tmp_path / "secret").write_bytes(SECRET.encode() + b"\r\n")
    stranger.start("--cluster-secret-file", tmp_path / "secret")
    cluster.settle()


def test_a_directory_with_other_data_is_refused_and_kept(cluster, tmp_path):
    cluster.start()
    offset, flags = OWN_OFFSETS[5], cluster.nodes[0].flags
    with contextlib.closing(Server(tmp_path / "single", offset).start()) as single:
        put(single, b"mine")
    assert "data that is not this cluster's" in Node(single.data, offset, "d", flags).refusal()
    assert Node(single.data, offset, "d", [*flags, "--etcd-prefix", "/other"]).found().returncode == 0
    assert "belongs to another cluster" in Node(single.data, offset, "d", flags).refusal()
    assert "belongs to node 'd'" in Node(single.data, offset, "e", flags).refusal()
    assert cluster.nodes[0].command("recover", "--alone", "--data-dir", single.data).returncode == 0
    with contextlib.closing(single.start()):
        assert take_all(single) == [b"mine"]


@pytest.mark.parametrize("place", [0, 1], ids=["leader", "follower"])
def test_a_second_node_of_one_name_is_refused(new_cluster, tmp_path, place):
    cluster = new_cluster().start()
    holder = cluster.settle()[place]
    refusal = Node(tmp_path / "namesake", OWN_OFFSETS[5], holder.name, holder.flags).refusal()
    assert f"duplicate node name: '{holder.name}'" in refusal
    cluster.settle()


def test_an_emptied_etcd_is_refused_and_the_cluster_recovered_from_a_survivor(cluster):
    leader, survivor, other = cluster.start().settle()
    put(leader, b"one")
    cluster.etcd.empty()
    put(leader, b"two")
    for node in cluster.nodes:
        node.kill()
    assert "emptied" in survivor.refusal()
    assert survivor.found("recover").returncode == 0
    assert "belongs to another cluster" in leader.refusal()
    for node in leader, other:
        node.data = node.data.with_suffix(".new")
    for node in cluster.nodes:
        node.start()
    assert take_all(cluster.settle()[1]) == [b"one", b"two"]


def test_etcd_is_reached_over_tls_with_a_login_and_past_a_dead_server(cluster, tmp_path):
    authority, etcd = Authority(tmp_path), cluster.etcd
    certificate, key = authority.issue("etcd")
    etcd.url = etcd.url.replace("http", "https")
    etcd.start("--cert-file", certificate, "--key-file", key, "--bcrypt-cost", "4")
    for command in "user add root:pencil", "user grant-role root root", "auth enable":
        etcdctl = ["etcdctl", "--endpoints", etcd.url, "--cacert", authority.file, *command.split()]
        subprocess.run(etcdctl, check=True, stdout=subprocess.DEVNULL)
    for node in cluster.nodes:
        node.flags = ["--etcd", f"https://{HOST}:{etcd.port + 4},{etcd.url}", "--etcd-ca", authority.file]
        node.flags += ["--etcd-user", "root", "--etcd-password", "pencil"]
    leader, *others = cluster.start().settle()
    leader.kill()
    cluster.settle(others)
    leader.flags[-1] = "pen"
    leader.start().await_unready("authentication failed")
