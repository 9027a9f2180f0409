"""Whatever befalls the nodes or etcd under load, nothing confirmed is lost and clients carry on."""

import contextlib

import pytest

from amqp_support import eventually
from cluster_support import Cluster
from hosts import Network, can_make_hosts
from payers import Payers
from server import OWN_OFFSETS, PATIENCE
from traffic import SMALL_FILES, drain, fill


@contextlib.contextmanager
def paying(cluster):
    payers = Payers(cluster.nodes)
    try:
        payers.await_confirms(*cluster.nodes)
        yield payers
        nodes = cluster.settle()
        payers.await_confirms(*nodes)
        payers.assert_kept(nodes[-1])
    finally:
        payers.stop()


@pytest.fixture
def payers(cluster):
    """After the test all nodes must come back in sync, and hold all that was confirmed."""
    with paying(cluster.start()) as payers:
        yield payers


def kill(node):
    node.kill()
    return node.start


def freeze(node):
    node.freeze()
    return node.wake


def wipe(node):
    node.wipe()
    return node.start


@pytest.mark.parametrize("fail", [kill, freeze, wipe])
@pytest.mark.parametrize("place", [0, 1], ids=["leader", "follower"])
def test_two_nodes_carry_on_and_the_third_comes_back(cluster, payers, fail, place):
    others = cluster.settle()
    victim = others.pop(place)
    revive = fail(victim)
    payers.await_confirms(*cluster.settle(others))
    revive()
    cluster.settle()
    assert victim.command("promote", victim.name).returncode == 0  # so that its copy is the one that is read


def test_each_node_is_restarted_in_turn(cluster, payers):
    for node in cluster.nodes:
        node.stop()
        payers.await_confirms(*set(cluster.nodes) - {node})
        node.start()
        cluster.settle()


def test_all_are_killed_at_once(cluster, payers):
    for node in cluster.nodes:
        node.process.kill()
    cluster.etcd.kill()
    for node in cluster.nodes:
        node.kill()
        node.start()
        node.await_unready("etcd")
    cluster.etcd.start()


@pytest.mark.parametrize("how", ["kill", "freeze"])
def test_etcd_is_needed_only_for_a_change(new_cluster, how):
    cluster = new_cluster("--cluster-timeout", "4s").start()
    with paying(cluster) as payers:
        leader, follower, other = cluster.settle()
        revive_etcd = {"kill": kill, "freeze": freeze}[how](cluster.etcd)
        payers.await_confirms(leader, follower, other)
        leader.kill()
        follower.await_unready("etcd")
        revive_etcd()
        payers.await_confirms(follower, other)
        leader.start()


def test_one_node_confirms_nothing_and_says_why(cluster, payers):
    leader, *followers = cluster.settle()
    for node in followers:
        node.kill()
    mark = payers.mark()
    leader.await_unready("one copy is not enough")
    leader.await_output("confirms are held back")
    assert "one copy" in leader.view()["problem"] and "one copy" in leader.command("status").stdout
    assert payers.count_since(mark, leader) == 0
    followers[0].start()
    payers.await_confirms(leader)
    followers[1].start()


def test_a_new_node_is_sent_a_copy_while_clients_go_on(new_cluster):
    cluster = new_cluster(*SMALL_FILES, "--cluster-timeout", "3s").start()
    leader, _, newcomer = cluster.settle()
    flags = "--type quorum --size 10000"
    fill(leader, "backlog", flags, 2000)
    with paying(cluster):
        newcomer.wipe()
        newcomer.start()
        cluster.settle()
    assert "the copy is complete" in newcomer.output
    assert newcomer.command("promote", newcomer.name).returncode == 0
    assert drain(newcomer, "backlog", flags) == range(2000)


def test_an_encrypted_cluster_copies_and_replicates_nothing_readable(new_cluster, tmp_path):
    (tmp_path / "key").write_bytes(bytes(range(32)))
    cluster = new_cluster(*SMALL_FILES, "--cluster-timeout", "3s", "--encryption-key-file", tmp_path / "key")
    leader, _, newcomer = cluster.start().settle()
    flags = "--type quorum --size 10000"
    fill(leader, "backlog", flags, 2000)
    wipe(newcomer)()
    cluster.settle()
    assert "the copy is complete" in newcomer.output
    assert [node.files_holding(b"backlog") for node in cluster.nodes] == [[], [], []]
    assert newcomer.command("promote", newcomer.name).returncode == 0
    assert drain(newcomer, "backlog", flags) == range(2000)


@pytest.fixture
def network():
    if not can_make_hosts():
        pytest.skip("only root can make network namespaces")
    with contextlib.closing(Network(4)) as network:
        yield network


@pytest.fixture
def spread(network, tmp_path):
    """A cluster that is not started yet, with a host for each node and for etcd."""
    with contextlib.closing(Cluster(tmp_path, OWN_OFFSETS, hosts=network.hosts)) as cluster:
        for node in cluster.nodes:
            node.flags += ["--listen", "0.0.0.0", "--advertise", node.host.address]
        yield cluster


@pytest.mark.parametrize("place", [0, 1], ids=["leader", "follower"])
def test_a_node_is_cut_off_both_ways_and_one_way(network, spread, place):
    with paying(spread.start()) as payers:
        for is_mute, is_deaf, has_etcd in (True, True, False), (True, False, True), (False, True, True):
            others = spread.settle()
            victim = others.pop(place)
            for host in [node.host for node in others] + [spread.etcd.host] * (not has_etcd):
                if is_mute:
                    network.drop(victim.host, host)
                if is_deaf:
                    network.drop(host, victim.host)
            mark = payers.mark()
            payers.await_confirms(*spread.settle(others))
            victim.await_unready("")
            assert payers.count_since(mark, victim) == 0
            network.heal()


def test_a_dial_that_gets_through_late_closes_no_client(network, spread):
    for node in spread.nodes:
        node.flags += ["--cluster-timeout", "5s"]
    leader, follower, _ = spread.start().settle()
    follower.kill()
    network.drop(leader.host, follower.host, port=25672 + follower.offset)
    eventually(lambda: leader.host.is_dialling(follower.host), timeout=PATIENCE)
    follower.start()
    with paying(spread) as payers, follower.host.entered(), follower.connect() as connection:
        network.heal()
        eventually(lambda: not leader.host.is_dialling(follower.host), timeout=PATIENCE)
        payers.await_confirms(follower)
        assert connection.channel().is_open
    assert "cluster secret" not in follower.output
