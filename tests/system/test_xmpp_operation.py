"""XMPP through restarts, over TLS, from other machines, and behind the gate."""

import select

from amqp_support import Api
from certificates import Authority
from server import HOST
from xmpp_support import DELAY, GUEST, OTHER, SM, Client, Node, body, items_in, local, subscribe

TLS = "urn:ietf:params:xml:ns:xmpp-tls"
FOREIGN = b"PROXY TCP4 192.0.2.1 192.0.2.2 1000 5222\r\n"


def dial(server):
    return Client((HOST, 5222 + server.offset))


def add_other(server):
    api = Api(port=15672 + server.offset)
    api.put("users", "other", password="other", tags="")
    api.grant("/", "other")


def log_in(server, user):
    return dial(server).authenticate(user).bind("desk")


def start_tls(client, context):
    client.send(f"<starttls xmlns='{TLS}'/>")
    client.expect("proceed")
    client.socket = context.wrap_socket(client.socket, server_hostname="localhost")
    return client


def test_pruning_definitions_spares_inboxes_and_nodes(server):
    server.start()
    add_other(server)
    guest = log_in(server, "guest").online()
    Node(guest).create()
    guest.enable_acks()
    guest.chat(OTHER, "while you were out")
    assert guest.server_count() == 1
    document = {"vhosts": [{"name": "/"}], "queues": [], "bindings": []}
    answer = Api(port=15672 + server.offset).request(
        "POST", "definitions", json=document, params={"prune": "true"}
    )
    assert answer.json()["changes"] == []
    assert body(log_in(server, "other").online().expect("message")) == "while you were out"


def test_rosters_offline_messages_and_nodes_outlive_a_restart(server, restart):
    add_other(server)
    guest, other = log_in(server, "guest").online(), log_in(server, "other").online()
    subscribe(guest, other)
    guest.set_roster(f"<item jid='{OTHER}' name='Other'/>")
    node = Node(guest)
    node.create()
    node.publish("before", "a")
    node.subscribe(other)
    other.presence(GUEST, "subscribe")
    other.close()
    guest.enable_acks()
    guest.chat(OTHER, "while you were out")
    assert guest.server_count() == 1

    amqp = restart()
    guest, other = log_in(server, "guest").online(), log_in(server, "other").online()
    item = guest.roster()[OTHER]
    assert (item.get("name"), item.get("subscription")) == ("Other", "to")
    guest.expect("presence", type="subscribe", sender=OTHER)
    message = other.expect("message")
    assert body(message) == "while you were out" and message.find(DELAY) is not None
    assert node.items(other) == [("a", "before")]
    amqp.publish(node.name, "after", exchange="amq.topic", message_id="b")
    assert items_in(node.event(other)) == [("b", None)]


def test_message_in_flight_outlives_a_restart(server, restart):
    add_other(server)
    guest, other = log_in(server, "guest"), log_in(server, "other").online()
    for client in guest, other:
        client.enable_acks(resume=True)
    guest.chat(other.jid, "never acknowledged")
    assert guest.server_count() == 1
    restart()
    assert body(log_in(server, "other").online().expect("message")) == "never acknowledged"


def test_stanza_is_acknowledged_only_once_it_is_on_disk(server, disk):
    server.start(env=disk.environment)
    add_other(server)
    guest = log_in(server, "guest")
    guest.enable_acks()
    disk.begin("hang")
    guest.send(f"<message to='{OTHER}'><body>x</body></message><r xmlns='{SM}'/>")
    was_answered = select.select([guest.socket], [], [], 0.2)[0]
    disk.end("hang")
    assert not was_answered
    assert guest.expect("a").get("h") == "1"


def test_client_elsewhere_must_start_tls(listeners):
    server = listeners.start("--proxy-protocol", "xmpp").server
    add_other(server)
    client = dial(server)
    client.send(FOREIGN)
    assert [local(element) for element in client.open().features.iter()] == [
        "features",
        "starttls",
        "required",
    ]
    assert local(client.plain("other", "other")[0]) == "encryption-required"
    start_tls(client, listeners.authority.client()).open()
    assert local(client.plain("guest", "guest")) == "failure"
    assert local(client.scram("other", "other", "sha256")) == "success"
    client.open().bind().online().chat(OTHER, "over TLS")
    assert body(client.expect("message")) == "over TLS"


def test_client_elsewhere_is_told_that_there_is_no_certificate(server):
    client = dial(server.start("--proxy-protocol", "xmpp"))
    client.send(FOREIGN)
    client.start_stream()
    assert client.stream_error() == "policy-violation"


def test_text_that_came_with_starttls_is_thrown_away(listeners):
    client = dial(listeners.start().server).open()
    client.send(f"<starttls xmlns='{TLS}'/><telegram/>")
    client.expect("proceed")
    client.socket = listeners.authority.client().wrap_socket(client.socket, server_hostname="localhost")
    client.authenticate("guest").bind().sync()


def test_direct_tls_has_a_port_of_its_own(listeners):
    client = Client((HOST, 5223 + listeners.start().server.offset))
    client.socket = listeners.authority.client().wrap_socket(client.socket, server_hostname="localhost")
    client.authenticate("guest").bind().sync()


def test_domain_is_a_setting(server):
    client = dial(server.start("--xmpp-domain", "Chat.Example")).open(to="chat.example")
    client.plain("guest", "guest")
    assert client.open(to="chat.example").bind("desk").jid == "guest@chat.example/desk"


def test_starttls_and_offline_messages_work_through_followers_and_a_failover(new_cluster, tmp_path):
    authority = Authority(tmp_path)
    certificate, key = authority.issue("localhost")
    direct = [f"--{name}s-port=off" for name in ("amqp", "mqtt", "stomp", "xmpp", "sqs", "http")]
    cluster = new_cluster()
    for node in cluster.nodes[1:]:
        node.flags += ["--tls-cert", certificate, "--tls-key", key, *direct]
    cluster.start().nodes[0].command("promote", "b")
    leader, *followers = cluster.settle()
    assert leader.name == "b"
    add_other(leader)
    guest = start_tls(dial(followers[0]).open(), authority.client()).authenticate("guest").bind()
    guest.chat(OTHER, "safe")
    guest.sync()
    leader.kill()
    assert body(log_in(cluster.settle(followers)[1], "other").online().expect("message")) == "safe"
