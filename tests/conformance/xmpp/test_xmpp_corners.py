"""What XMPP does on this broker beyond the common ground: other protocols, limits, and who may do what."""

import base64
from xml.etree import ElementTree

import pytest

from amqp_support import Api
from xmpp_support import (
    DELAY,
    DISCO,
    DOMAIN,
    GUEST,
    MUC,
    OTHER,
    PUBSUB,
    PUBSUB_HOST,
    ROOMS_HOST,
    Node,
    body,
    error_of,
    items_in,
    join,
    occupant,
    said,
    shape,
    statuses,
    subscribe,
    unique,
)

MARKUP = "</body></message><message to='x'>&amp; ]]> <!-- \"'"


def payload_of(event):
    return event.find("{*}item/{urn:headrace:body}body")


def publish(client, node, payload, id_="i"):
    return node.request(
        client, "set", f"<publish node='{node.name}'><item id='{id_}'>{payload}</item></publish>"
    )


@pytest.fixture
def topic(guest, other):
    """A node with two levels in its name, to which `other` is subscribed."""
    node = Node(guest)
    node.name = f"{unique()}/level"
    node.create()
    node.subscribe(other)
    yield node
    node.delete()


@pytest.fixture
def user(connect):
    """Makes a user with these permissions, and returns its client."""
    api, names = Api(), []

    def make(**permissions):
        names.append(unique())
        api.put("users", names[-1], password=names[-1], tags="")
        api.grant("/", names[-1], **permissions)
        return connect().authenticate(names[-1]).bind().online()

    yield make
    for name in names:
        api.request("DELETE", "users", name)


# Other protocols


def test_item_reaches_amqp_mqtt_and_stomp(topic, other, mq, mqtt, stomp):
    dotted = topic.name.replace("/", ".")
    queue, device, browser = mq.bound_queue("amq.topic", dotted), mqtt.connect(), stomp.connect()
    device.subscribe(topic.name)
    browser.subscribe(f"/topic/{dotted}")
    topic.publish("one", "a")
    [message] = mq.take(queue, 1)
    assert (message.props.message_id, message.props.content_type) == ("a", "application/xml")
    for sent in message.body, device.receive().payload, browser.receive().body:
        assert shape(ElementTree.fromstring(sent)) == shape("<entry xmlns='urn:example:e'>one</entry>")
    assert items_in(topic.event(other)) == [("a", "one")] and other.pending("message") == []


@pytest.mark.parametrize(
    "payload, content_type, content",
    [
        ('<json xmlns=\'urn:xmpp:json:0\'>{"a": "&lt;"}</json>', "application/json", b'{"a": "<"}'),
        ("<body xmlns='urn:headrace:body' content-type='text/plain'>1 &lt; 2</body>", "text/plain", b"1 < 2"),
        ("<body xmlns='urn:headrace:body' encoding='base64'>AP8=</body>", None, b"\0\xff"),
    ],
)
def test_wrapped_payload_is_unwrapped_for_other_protocols(guest, node, mq, payload, content_type, content):
    queue = mq.bound_queue("amq.topic", node.name)
    publish(guest, node, payload)
    [message] = mq.take(queue, 1)
    assert (message.props.content_type, message.body) == (content_type, content)


def test_messages_of_other_protocols_become_items(topic, other, mq, mqtt, stomp):
    dotted = topic.name.replace("/", ".")
    mq.publish(dotted, MARKUP, exchange="amq.topic", message_id="first", content_type="text/plain")
    event = topic.event(other)
    assert (event[0].get("id"), payload_of(event).get("content-type")) == ("first", "text/plain")
    assert payload_of(event).text == MARKUP
    mqtt.publish(topic.name, b"\0\xff")
    payload = payload_of(topic.event(other))
    assert (payload.get("encoding"), base64.b64decode(payload.text)) == ("base64", b"\0\xff")
    stomp.send(f"/topic/{dotted}", "third")
    assert payload_of(topic.event(other)).text == "third"
    assert len(topic.items(other)) == 3


def test_nodes_go_on_after_their_queue_is_deleted(topic, other, mq, mqtt):
    mq.channel().queue_delete("xmpp-nodes")
    mq.await_depth("xmpp-nodes", 0)
    mqtt.publish(topic.name, "still")
    assert payload_of(topic.event(other)).text == "still"


def test_service_chats_through_the_inbox_and_its_text_stays_text(other, mq):
    mq.publish("xmpp.other", MARKUP, content_type="application/xmpp+xml")
    assert body(other.expect("message", sender=DOMAIN, type="chat")) == MARKUP
    assert other.pending("message") == []


def test_service_reaches_an_offline_user(login, mq):
    mq.channel().queue_declare("xmpp.other", durable=True)
    mq.publish("xmpp.other", "later", delivery_mode=2)
    assert body(login("other").online().expect("message")) == "later"


# Who may do what


def test_permissions_hold_for_nodes(node, user):
    deaf, mute = user(read="^$"), user(write="^$")
    assert error_of(node.subscribe(deaf)) == "forbidden"
    assert error_of(node.request(deaf, "get", f"<items node='{node.name}'/>")) == "forbidden"
    assert len(deaf.ask("get", f"<query xmlns='{DISCO}#items'/>", PUBSUB_HOST)[0]) == 0
    assert error_of(publish(mute, node, "<a xmlns='urn:example:e'/>")) == "forbidden"
    assert error_of(Node(mute).create()) == "forbidden"


def test_withdrawn_permission_stops_events(node, user):
    client = user()
    node.subscribe(client)
    Api().grant("/", client.jid.split("@")[0], read="^$")
    node.publish("secret")
    assert client.pending("message") == []


def test_only_the_owner_deletes_purges_or_retracts_what_others_published(node, other):
    node.publish("one", "a")
    for verb in "delete", "purge":
        assert (
            error_of(node.request(other, "set", f"<{verb} node='{node.name}'/>", PUBSUB + "#owner"))
            == "forbidden"
        )
    assert (
        error_of(node.request(other, "set", f"<retract node='{node.name}'><item id='a'/></retract>"))
        == "forbidden"
    )
    assert (
        node.request(node.owner, "set", f"<purge node='{node.name}'/>", PUBSUB + "#owner").get("type")
        == "result"
    )
    assert node.items(other) == []


def test_nobody_subscribes_somebody_else(node, other):
    assert (
        error_of(node.request(other, "set", f"<subscribe node='{node.name}' jid='{GUEST}'/>"))
        == "bad-request"
    )


def test_options_that_would_be_ignored_are_refused(guest, room):
    form = "<x xmlns='jabber:x:data' type='submit'><field var='secret'><value>1</value></field></x>"
    node = Node(guest)
    refusal = node.request(guest, "set", f"<create node='{node.name}'/><configure>{form}</configure>")
    assert error_of(refusal) == "feature-not-implemented"
    assert error_of(guest.iq("set", f"<query xmlns='{MUC}#owner'>{form}</query>", room)) == "not-acceptable"


def test_forged_sender_ends_the_stream(guest, other):
    guest.send(f"<message to='{other.jid}' from='{OTHER}'><body>hi</body></message>")
    assert guest.stream_error() == "invalid-from"


def test_deleted_user_leaves_nothing_to_its_namesake(connect, guest, user):
    client = user()
    name = client.jid.split("@")[0]
    node = Node(client)
    node.create()
    subscribe(client, guest)
    client.send("<presence type='unavailable'/>")
    client.sync()
    guest.chat(f"{name}@{DOMAIN}", "private")
    guest.sync()
    api = Api()
    api.delete("users", name)
    assert client.stream_error() == "policy-violation"
    api.put("users", name, password=name, tags="")
    api.grant("/", name)
    namesake = connect().authenticate(name).bind().online()
    assert (
        namesake.roster() == {}
        and namesake.pending("message") == []
        and namesake.pending("presence", guest.jid) == []
    )
    assert error_of(node.subscribe(guest)) == "item-not-found"


# Rooms


def test_only_the_owner_sees_addresses_and_sets_the_subject(guest, other, room):
    join(other, room, "visitor")
    assert occupant(other.expect("presence", sender=room + "/host")).get("jid") is None
    assert occupant(guest.expect("presence", sender=room + "/visitor")).get("jid") == other.jid
    other.send(f"<message to='{room}' type='groupchat' id='s'><subject>mine</subject></message>")
    assert error_of(other.expect("message", id="s")) == "forbidden"


def test_occupant_cannot_speak_for_the_room(guest, other, room):
    claim = f"<x xmlns='{MUC}#user'><item affiliation='owner' role='moderator'/></x>"
    other.send(f"<presence to='{room}/visitor'>{claim}<show>away</show></presence>")
    presence = guest.expect("presence", sender=room + "/visitor")
    assert [item.get("role") for item in presence.iterfind(".//{*}item")] == ["participant"]
    assert presence.findtext("{*}show") == "away"
    other.chat(room, "old", "groupchat", "<delay xmlns='urn:xmpp:delay' stamp='2001-01-01T00:00:00Z'/>")
    assert said(guest).find(DELAY) is None


def test_nickname_is_changed(guest, other, room):
    join(other, room, "visitor")
    other.send(f"<presence to='{room}/regular'/>")
    gone = guest.expect("presence", type="unavailable", sender=room + "/visitor")
    assert (statuses(gone), occupant(gone).get("nick")) == ({"303"}, "regular")
    guest.expect("presence", type=None, sender=room + "/regular")


def test_nickname_stays_while_one_of_its_resources_does(login, guest, other, room):
    second = login("other")
    for client in other, second:
        assert join(client, room, "visitor").get("type") is None
    second.close()
    assert "unavailable" not in [presence.get("type") for presence in guest.pending("presence")]
    other.close()
    guest.expect("presence", type="unavailable", sender=room + "/visitor")


@pytest.mark.parametrize(
    "wish, count", [("", 20), ("maxstanzas='2'", 2), ("maxchars='0'", 0), ("since='2999-01-01T00:00:00Z'", 0)]
)
def test_history_is_the_latest_that_is_asked_for(guest, other, room, wish, count):
    for number in range(25):
        guest.chat(room, str(number), "groupchat")
    guest.sync()
    other.send(f"<presence to='{room}/visitor'><x xmlns='{MUC}'><history {wish}/></x></presence>")
    assert [body(message) for message in other.pending("message")] == [*map(str, range(25 - count, 25)), None]


def test_destroyed_room_is_gone(guest, other, room):
    join(other, room, "visitor")
    assert error_of(other.iq("set", f"<query xmlns='{MUC}#owner'><destroy/></query>", room)) == "forbidden"
    guest.ask("set", f"<query xmlns='{MUC}#owner'><destroy/></query>", room)
    assert other.expect("presence", type="unavailable").find(".//{*}destroy") is not None
    assert error_of(guest.iq("get", f"<query xmlns='{DISCO}#info'/>", room)) == "item-not-found"


# Stream management


def test_message_that_was_never_acknowledged_comes_again(login, guest, other):
    other.enable_acks()
    guest.chat(other.jid, "unread")
    other.expect("message")
    other.close(acknowledge=False)
    assert body(login("other").online().expect("message")) == "unread"


# Limits


@pytest.mark.parametrize(
    "xml", ["<a>" * 40, "<body>" + "x" * 270_000, "<a b='" + "x" * 17_000], ids=["deep", "large", "long tag"]
)
def test_element_past_a_limit_ends_only_that_stream(guest, other, xml):
    guest.send(f"<message to='{other.jid}'>{xml}")
    assert guest.stream_error() == "policy-violation"
    assert other.pending("message") == []


def test_node_keeps_its_latest_items(guest, node):
    for number in range(260):
        node.publish("x", f"{number:03}")
    assert [id_ for id_, _ in node.items(guest)] == [f"{number:03}" for number in range(4, 260)]
    assert node.items(guest, "max_items='1'") == [("259", "x")]


def refusals_of(client, stanzas, name):
    client.send("".join(stanzas))
    return [error_of(stanza) for stanza in client.pending(name) if stanza.get("type") == "error"]


def test_rosters_rooms_nodes_and_inboxes_have_limits(user):
    client, absent = user(), user()
    absent.close()
    contact = "<iq type='set' id='r'><query xmlns='jabber:iq:roster'><item jid='c{}@localhost'/></query></iq>"
    node = f"<iq type='set' id='n' to='{PUBSUB_HOST}'><pubsub xmlns='{PUBSUB}'><create/></pubsub></iq>"
    message = f"<message to='{absent.jid}'><body>x</body></message>"
    rooms = [f"<presence to='{unique()}@{ROOMS_HOST}/n'/>" for _ in range(101)]
    assert len(refusals_of(client, map(contact.format, range(2001)), "iq")) == 1
    assert refusals_of(client, [node] * 1001, "iq") == ["resource-constraint"]
    assert refusals_of(client, rooms, "presence") == ["resource-constraint"]
    assert refusals_of(client, [message] * 10_001, "message") == ["resource-constraint"]
