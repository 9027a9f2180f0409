"""XMPP for clients: RFC 6120 and 6121, and XEP-0030, 0045, 0060, 0160, 0198, 0199 and 0203.

Reference: Prosody 0.12.3 over plain TCP, with the domain localhost, the users guest and other, and the
services pubsub.localhost and rooms.localhost.
Where Prosody falls short of the specification, the test is marked from_docs and says why.
"""

import asyncio
import time
from datetime import datetime

import pytest

from xmpp_support import (
    ADDRESS,
    BIND,
    DELAY,
    DISCO,
    DOMAIN,
    GUEST,
    MUC,
    OTHER,
    PING,
    PUBSUB,
    PUBSUB_HOST,
    ROOMS_HOST,
    SASL,
    SM,
    STREAM,
    TIMEOUT,
    Node,
    body,
    condition,
    error_of,
    items_in,
    join,
    local,
    occupant,
    said,
    shape,
    statuses,
    subscribe,
    unique,
)

KEEPALIVES = " " * 512  # Wakes a parser that has put off a split tag.
UNKNOWN = "<query xmlns='urn:example:unknown'/>"
EXTENSION = (
    "<order xmlns='urn:example:shop' id='7' note='a &amp; &quot;b&quot; &apos;c&apos; &lt;'>before"
    "<line sku='é'><gift xmlns='urn:example:wrap'/></line> between <line>1 &lt; 2</line>after</order>"
)


def is_recent(delay):
    return (
        abs(datetime.fromisoformat(delay.get("stamp").replace("Z", "+00:00")).timestamp() - time.time()) < 60
    )


# Streams, authentication and binding


def test_stream_header_names_the_server_and_has_a_fresh_id(connect):
    first, second = connect().open().header, connect().open().header
    assert (first.tag, first.get("from"), first.get("version")) == (f"{{{STREAM}}}stream", DOMAIN, "1.0")
    assert first.get("id") and first.get("id") != second.get("id")


def test_mechanisms_are_offered_before_login_and_binding_after(connect):
    before, after = connect().open().features, connect().authenticate("guest").features
    assert {mechanism.text for mechanism in before.find(f"{{{SASL}}}mechanisms")} >= {"PLAIN", "SCRAM-SHA-1"}
    assert before.find(f"{{{BIND}}}bind") is None
    offered = {feature.tag for feature in after}
    assert offered >= {f"{{{BIND}}}bind", f"{{{SM}}}sm"} and f"{{{SASL}}}mechanisms" not in offered


def test_unknown_domain_is_refused(connect):
    client = connect()
    client.start_stream(to="elsewhere.invalid")
    assert client.stream_error() == "host-unknown"


@pytest.mark.parametrize("mechanism", ["plain", "scram"])
def test_right_password_logs_in(connect, mechanism):
    client = connect().open()
    assert local(getattr(client, mechanism)("other", "other")) == "success"
    assert client.open().bind("desk").jid == OTHER + "/desk"


@pytest.mark.parametrize("mechanism", ["plain", "scram"])
def test_wrong_password_is_refused_and_may_be_retried(connect, mechanism):
    attempt = getattr(connect().open(), mechanism)
    assert condition(attempt("guest", "wrong"), SASL) == "not-authorized"
    assert local(attempt("guest", "guest")) == "success"


def test_unknown_user_is_refused(connect):
    assert condition(connect().open().plain(unique(), "guest"), SASL) == "not-authorized"


def test_unknown_mechanism_is_refused(connect):
    client = connect().open()
    client.send(f"<auth xmlns='{SASL}' mechanism='X-NONE'>=</auth>")
    assert condition(client.expect("failure"), SASL) == "invalid-mechanism"


def test_message_before_login_is_not_delivered(connect, other):
    stranger = connect().open()
    stranger.chat(other.jid, "too early")
    stranger.close()
    assert other.pending("message") == []


def test_server_makes_up_distinct_resources(connect):
    first, second = (connect().authenticate("guest").bind().jid.partition("/") for _ in range(2))
    assert first[0] == second[0] == GUEST
    assert first[2] and second[2] and first[2] != second[2]


def test_binding_a_resource_in_use_replaces_the_older_connection(login, guest):
    old, new = login("other", "phone"), login("other", "phone")
    assert old.stream_error() == "conflict"
    guest.chat(OTHER + "/phone", "hello")
    assert body(new.expect("message")) == "hello"


def test_closing_the_stream_is_answered_in_kind(guest):
    guest.close()
    assert guest.depth == 0 and not [element for element in guest.inbox if local(element) == "error"]


# Messages


def test_chat_to_a_full_jid_reaches_only_that_resource(login, guest, other):
    second = login("other").online()
    guest.send(f"<message to='{second.jid}' type='chat' id='m1'><body>hi</body><thread>t</thread></message>")
    message = second.expect("message", sender=guest.jid, to=second.jid, type="chat", id="m1")
    assert (body(message), message.findtext("{*}thread"), message.find(DELAY)) == ("hi", "t", None)
    assert other.pending("message") == []


def test_chat_to_a_bare_jid_reaches_the_highest_priority(login, guest):
    low, high = (login("other").online(f"<priority>{priority}</priority>") for priority in (1, 5))
    guest.chat(OTHER, "hi")
    assert body(high.expect("message", sender=guest.jid)) == "hi"
    assert low.pending("message") == []


def test_headline_to_a_bare_jid_reaches_every_available_resource(login, guest):
    resources = [login("other").online(f"<priority>{priority}</priority>") for priority in (0, 5)]
    guest.chat(OTHER, "news", "headline")
    assert [body(resource.expect("message")) for resource in resources] == ["news", "news"]


def test_chat_to_a_missing_resource_falls_back_to_the_account(guest, other):
    guest.chat(OTHER + "/gone", "hi")
    assert body(other.expect("message")) == "hi"


def test_user_and_domain_of_an_address_ignore_case(guest, other):
    guest.chat("OtHeR@LocalHost", "hi")
    assert body(other.expect("message")) == "hi"


def test_messages_keep_their_order(guest, other):
    guest.send("".join(f"<message to='{other.jid}'><body>{n}</body></message>" for n in range(100)))
    assert [body(other.expect("message")) for _ in range(100)] == [str(n) for n in range(100)]


def test_recipient_never_sees_a_sender_address_that_is_not_the_senders_own(guest, other):
    guest.send(f"<message to='{other.jid}' from='someone@localhost/x'><body>hi</body></message>")
    guest.close()
    assert {message.get("from") for message in other.pending("message")} <= {guest.jid}


def test_message_to_an_unknown_user_bounces(guest):
    nobody = f"{unique()}@{DOMAIN}"
    guest.send(f"<message to='{nobody}' type='chat' id='m1'><body>hi</body></message>")
    assert error_of(guest.expect("message", id="m1", sender=nobody)) == "service-unavailable"


def test_malformed_address_bounces(guest):
    guest.send("<message to='@localhost' id='m1'><body>hi</body></message>")
    assert error_of(guest.expect("message", id="m1")) == "jid-malformed"


@pytest.mark.parametrize(
    "stanza, attributes",
    [("message", ""), ("presence", ""), ("iq", "type='set'")],
    ids=["message", "presence", "iq"],
)
def test_unknown_extension_passes_through_untouched(guest, other, stanza, attributes):
    guest.send(f"<{stanza} to='{other.jid}' id='e1' {attributes}>{EXTENSION}</{stanza}>")
    received = other.expect(stanza, id="e1", sender=guest.jid)
    assert shape(received.find("{urn:example:shop}order")) == shape(EXTENSION)


def test_offline_messages_arrive_in_order_with_a_delay_stamp(login, guest):
    for text in "123":
        guest.chat(OTHER, text, extra=EXTENSION)
    guest.sync()
    other = login("other").online()
    for text in "123":
        message = other.expect("message", sender=guest.jid, type="chat")
        assert body(message) == text and is_recent(message.find(DELAY))
        assert shape(message.find("{urn:example:shop}order")) == shape(EXTENSION)


def test_offline_message_waits_for_presence_and_arrives_once(login, guest):
    guest.chat(OTHER, "once")
    guest.sync()
    other = login("other")
    assert other.pending("message") == []
    assert body(other.online().expect("message")) == "once"
    other.close()
    assert login("other").online().pending("message") == []


def test_headline_is_not_stored(login, guest):
    guest.chat(OTHER, "stale news", "headline")
    guest.chat(OTHER, "stored")
    guest.sync()
    assert body(login("other").online().expect("message")) == "stored"


# Roster


def test_roster_item_is_stored_and_pushed_to_resources_that_asked_for_the_roster(login, guest):
    interested, indifferent = login("guest"), login("guest")
    assert interested.roster() == {}
    reply = guest.set_roster(
        f"<item jid='{OTHER}' name='Zoë &amp; co'><group>A</group><group>B</group></item>"
    )
    assert reply.get("type") == "result"
    for item in (guest.roster_push(), interested.roster_push(), login("guest").roster()[OTHER]):
        assert (item.get("jid"), item.get("name"), item.get("subscription", "none")) == (
            OTHER,
            "Zoë & co",
            "none",
        )
        assert sorted(group.text for group in item) == ["A", "B"]
    assert indifferent.pending("iq") == []


def test_roster_update_replaces_name_and_groups_but_not_the_subscription(guest):
    guest.set_roster(f"<item jid='{OTHER}' name='old'><group>A</group></item>")
    guest.set_roster(f"<item jid='{OTHER}' name='new' subscription='both'><group>B</group></item>")
    item = guest.roster()[OTHER]
    assert (item.get("name"), item.get("subscription", "none"), [g.text for g in item]) == (
        "new",
        "none",
        ["B"],
    )


def test_roster_item_is_removed(guest):
    guest.set_roster(f"<item jid='{OTHER}'/>")
    guest.set_roster(f"<item jid='{OTHER}' subscription='remove'/>")
    guest.roster_push(jid=OTHER, subscription="remove")
    assert guest.roster() == {}


def test_roster_set_with_two_items_is_refused(guest):
    assert error_of(guest.set_roster("<item jid='a@localhost'/><item jid='b@localhost'/>")) == "bad-request"


# Presence


def test_subscription_is_requested_and_approved(guest, other):
    guest.presence(OTHER, "subscribe")
    guest.roster_push(jid=OTHER, ask="subscribe")
    other.expect("presence", type="subscribe", sender=GUEST)
    other.presence(GUEST, "subscribed")
    other.roster_push(jid=GUEST, subscription="from")
    guest.expect("presence", type="subscribed", sender=OTHER)
    assert guest.roster_push(jid=OTHER, subscription="to").get("ask") is None
    guest.expect("presence", type=None, sender=other.jid)


def test_declined_subscription_is_no_longer_pending(guest, other):
    guest.presence(OTHER, "subscribe")
    other.expect("presence", type="subscribe")
    other.presence(GUEST, "unsubscribed")
    guest.expect("presence", type="unsubscribed", sender=OTHER)
    item = guest.roster()[OTHER]
    assert (item.get("subscription", "none"), item.get("ask")) == ("none", None)


def test_subscription_request_waits_for_an_offline_user(login, guest):
    guest.presence(OTHER, "subscribe")
    login("other").online().expect("presence", type="subscribe", sender=GUEST)


def test_mutual_subscription_is_both(guest, other):
    subscribe(guest, other)
    subscribe(other, guest)
    assert guest.roster()[OTHER].get("subscription") == other.roster()[GUEST].get("subscription") == "both"


def test_subscriber_sees_away_busy_and_online(guest, other):
    subscribe(guest, other)
    for show in ("away", "dnd", None):
        other.online((f"<show>{show}</show>" if show else "") + f"<status>now {show}</status>")
        presence = guest.expect(
            "presence", type=None, sender=other.jid, where=lambda p: len(p.findall("{*}status"))
        )
        assert (presence.findtext("{*}show"), presence.findtext("{*}status")) == (show, f"now {show}")


def test_presence_flows_only_towards_the_subscriber(guest, other):
    subscribe(guest, other)
    guest.online("<show>away</show>")
    assert other.pending("presence", guest.jid) == []


def test_current_presence_of_contacts_arrives_at_login(login, guest, other):
    subscribe(guest, other)
    other.online("<show>dnd</show>")
    assert login("guest").online().expect("presence", sender=other.jid).findtext("{*}show") == "dnd"


@pytest.mark.parametrize("how", ["close", "drop"])
def test_subscriber_learns_that_a_contact_has_gone(guest, other, how):
    subscribe(guest, other)
    getattr(other, how)()
    guest.expect("presence", type="unavailable", sender=other.jid)


def test_revoked_subscription_stops_presence(guest, other):
    subscribe(guest, other)
    other.presence(GUEST, "unsubscribed")
    guest.expect("presence", type="unsubscribed", sender=OTHER)
    guest.pending("presence")
    other.online("<show>away</show>")
    assert guest.pending("presence", other.jid) == []


def test_resources_of_one_user_see_each_other(login, guest):
    second = login("guest").online()
    guest.expect("presence", type=None, sender=second.jid)
    second.expect("presence", type=None, sender=guest.jid)
    second.expect("presence", type=None, sender=second.jid)


# IQ, ping and discovery


def test_server_answers_a_ping(guest):
    reply = guest.iq("get", PING, DOMAIN)
    assert (reply.get("type"), reply.get("from"), len(reply)) == ("result", DOMAIN, 0)


def test_iq_and_its_result_are_routed_between_resources(guest, other):
    guest.send(f"<iq type='get' id='q1' to='{other.jid}'>{UNKNOWN}</iq>")
    other.expect("iq", type="get", id="q1", sender=guest.jid)
    other.send(f"<iq type='result' id='q1' to='{guest.jid}'>{EXTENSION}</iq>")
    assert shape(guest.expect("iq", type="result", id="q1", sender=other.jid)[0]) == shape(EXTENSION)


@pytest.mark.parametrize("to", [DOMAIN, OTHER, OTHER + "/gone", "nobody@localhost"])
def test_iq_that_nothing_handles_is_answered_by_the_server(guest, other, to):
    reply = guest.iq("get", UNKNOWN, to)
    assert (error_of(reply), reply.get("from")) == ("service-unavailable", to)
    assert reply.find("{*}error").get("type") == "cancel"
    assert other.pending("iq") == []


@pytest.mark.parametrize("payload", ["", PING + PING], ids=["none", "two"])
def test_iq_request_needs_exactly_one_child(guest, payload):
    assert error_of(guest.iq("get", payload, DOMAIN)) == "bad-request"


def test_results_and_errors_are_never_answered(guest):
    error = "<error type='cancel'><gone xmlns='urn:ietf:params:xml:ns:xmpp-stanzas'/></error>"
    guest.send(
        f"<iq type='result' id='r' to='{DOMAIN}'/><iq type='error' id='e' to='{OTHER}/gone'>{error}</iq>"
    )
    guest.send(f"<message type='error' to='nobody@localhost'>{error}</message>")
    assert guest.pending("iq") + guest.pending("message") == []


@pytest.mark.parametrize(
    "host, identity, features",
    [
        (DOMAIN, ("server", "im"), {DISCO + "#info", DISCO + "#items", "urn:xmpp:ping", "msgoffline"}),
        (PUBSUB_HOST, ("pubsub", "service"), {PUBSUB, PUBSUB + "#publish", PUBSUB + "#subscribe"}),
        (ROOMS_HOST, ("conference", "text"), {MUC}),
    ],
    ids=["server", "pubsub", "rooms"],
)
def test_service_describes_itself(guest, host, identity, features):
    [query] = guest.ask("get", f"<query xmlns='{DISCO}#info'/>", host)
    assert identity in {(found.get("category"), found.get("type")) for found in query.iterfind("{*}identity")}
    assert features <= {found.get("var") for found in query.iterfind("{*}feature")}


def test_server_lists_its_services(guest):
    [query] = guest.ask("get", f"<query xmlns='{DISCO}#items'/>", DOMAIN)
    assert {item.get("jid") for item in query} >= {PUBSUB_HOST, ROOMS_HOST}


# Publish-subscribe


def test_node_is_listed_and_cannot_be_created_twice(guest, node):
    [query] = guest.ask("get", f"<query xmlns='{DISCO}#items'/>", PUBSUB_HOST)
    assert node.name in {item.get("node") for item in query}
    assert error_of(node.create()) == "conflict"


def test_published_item_reaches_every_subscriber(login, guest, other, node):
    subscribers = [other, login("guest").online()]
    for client in subscribers:
        subscription = node.subscribe(client).find(".//{*}subscription")
        assert (subscription.get("jid"), subscription.get("subscription")) == (client.jid, "subscribed")
    node.publish("one", "a")
    node.publish("two", "b")
    for client in subscribers:
        assert items_in(node.event(client)) + items_in(node.event(client)) == [("a", "one"), ("b", "two")]
    assert guest.pending("message") == []


def test_item_without_an_id_is_given_one(other, node):
    [(id_, _)] = items_in(node.publish("one"))
    assert id_ and node.items(other) == [(id_, "one")]


def test_items_are_retrieved_all_or_by_id(other, node):
    node.publish("one", "a")
    node.publish("two", "b")
    assert node.items(other) == [("a", "one"), ("b", "two")]
    assert node.items(other, wanted="<item id='a'/>") == [("a", "one")]


def test_retracted_item_is_gone(guest, node):
    node.publish("one", "a")
    node.publish("two", "b")
    node.request(guest, "set", f"<retract node='{node.name}'><item id='a'/></retract>")
    assert node.items(guest) == [("b", "two")]


def test_unsubscribing_stops_events(other, node):
    node.subscribe(other)
    assert node.subscribe(other, "unsubscribe").get("type") == "result"
    assert node.publish("one").get("type") == "result"
    assert other.pending("message") == []


def test_deleting_a_node_tells_subscribers_and_forgets_its_items(other, node):
    node.subscribe(other)
    node.publish("one")
    node.event(other)
    assert node.delete().get("type") == "result"
    assert local(node.event(other)) == "delete"
    node.create()
    assert node.items(other) == []


def test_missing_node_is_not_found(guest):
    missing = Node(guest)
    items = missing.request(guest, "get", f"<items node='{missing.name}'/>")
    assert [error_of(reply) for reply in (missing.subscribe(guest), items, missing.delete())] == [
        "item-not-found"
    ] * 3


# Rooms


def test_first_occupant_creates_and_owns_the_room(guest):
    presence = join(guest, f"{unique()}@{ROOMS_HOST}", "host")
    assert statuses(presence) >= {"110", "201"}
    assert (occupant(presence).get("affiliation"), occupant(presence).get("role")) == ("owner", "moderator")


def test_newcomer_gets_occupants_then_itself_then_history_then_the_subject(guest, other, room):
    guest.send(f"<message to='{room}' type='groupchat'><subject>topic</subject></message>")
    guest.chat(room, "earlier", "groupchat")
    said(guest)
    other.send(f"<presence to='{room}/visitor'><x xmlns='{MUC}'/></presence>")
    host, own, history, subject = (
        other.expect("presence", "message", where=lambda e: e.get("from").startswith(room)) for _ in range(4)
    )
    assert (local(host), host.get("from"), "110" in statuses(host)) == ("presence", room + "/host", False)
    assert (own.get("from"), occupant(own).get("role")) == (room + "/visitor", "participant")
    assert "110" in statuses(own) and "201" not in statuses(own)
    assert body(history) == "earlier" and is_recent(history.find(DELAY))
    assert (subject.findtext("{*}subject"), body(subject)) == ("topic", None)


def test_room_message_reaches_everyone_from_the_nickname(guest, other, room):
    join(other, room, "visitor")
    other.send(f"<message to='{room}' type='groupchat' id='g1'><body>hi</body>{EXTENSION}</message>")
    for client in (guest, other):
        message = client.expect("message", type="groupchat", id="g1", sender=room + "/visitor", to=client.jid)
        assert (body(message), shape(message.find("{urn:example:shop}order"))) == ("hi", shape(EXTENSION))


def test_private_message_goes_through_the_nickname(guest, other, room):
    join(other, room, "visitor")
    other.chat(room + "/host", "psst")
    assert body(guest.expect("message", type="chat", sender=room + "/visitor")) == "psst"


def test_nickname_in_use_is_refused(other, room):
    assert error_of(join(other, room, "host")) == "conflict"


def test_outsider_cannot_speak_in_a_room(other, room):
    other.chat(room, "hi", "groupchat")
    assert error_of(other.expect("message")) == "not-acceptable"


def test_arrival_and_departure_are_announced(guest, other, room):
    join(other, room, "visitor")
    guest.expect("presence", type=None, sender=room + "/visitor")
    other.presence(room + "/visitor", "unavailable")
    assert "110" in statuses(other.expect("presence", type="unavailable", sender=room + "/visitor"))
    assert (
        occupant(guest.expect("presence", type="unavailable", sender=room + "/visitor")).get("role") == "none"
    )


# Stream management


def test_server_counts_stanzas_and_nothing_else(guest, other):
    guest.enable_acks()
    assert guest.server_count() == 0
    guest.chat(other.jid, "1")
    guest.send(f" <a xmlns='{SM}' h='0'/>\n<presence/><iq type='get' id='p' to='{DOMAIN}'>{PING}</iq>")
    assert guest.server_count() == 3


def test_acks_cannot_be_enabled_before_binding(connect):
    client = connect().authenticate("guest")
    client.send(f"<enable xmlns='{SM}'/>")
    assert condition(client.expect("failed")) == "unexpected-request"


def test_resumed_stream_gets_exactly_what_it_missed(connect, guest, other):
    enabled = other.enable_acks(resume=True)
    assert enabled.get("resume") in ("true", "1")
    for text in ("handled", "unhandled"):
        guest.chat(other.jid, text)
        other.expect("message")
    other.drop()
    guest.chat(other.jid, "while away")
    guest.sync()
    again = connect().authenticate("other")
    resumed = again.resume(enabled.get("id"), 1)
    assert (local(resumed), resumed.get("previd"), resumed.get("h")) == ("resumed", enabled.get("id"), "0")
    assert [body(again.expect("message")) for _ in range(2)] == ["unhandled", "while away"]
    assert again.pending("message") == []


def test_resumed_stream_keeps_its_address_and_presence(connect, guest, other):
    subscribe(guest, other)
    stream_id = other.enable_acks(resume=True).get("id")
    other.drop()
    again = connect().authenticate("other")
    assert local(again.resume(stream_id, 0)) == "resumed"
    again.chat(guest.jid, "back")
    guest.expect("message", sender=other.jid)
    assert "unavailable" not in [presence.get("type") for presence in guest.pending("presence", other.jid)]


def test_failed_resumption_leaves_binding_possible(connect):
    client = connect().authenticate("guest")
    assert condition(client.resume(unique(), 0)) == "item-not-found"
    assert client.bind("fresh").jid == GUEST + "/fresh"


def test_stream_of_another_user_cannot_be_resumed(connect, guest):
    stream_id = guest.enable_acks(resume=True).get("id")
    assert local(connect().authenticate("other").resume(stream_id, 0)) == "failed"
    guest.sync()


# XML on the wire


def test_stream_header_may_arrive_byte_by_byte(connect):
    client = connect()
    client.start_stream(write=client.trickle)
    client.send(KEEPALIVES)
    client.expect("features")
    assert local(client.plain("guest", "guest")) == "success"


def test_stanza_may_arrive_byte_by_byte(guest, other):
    guest.trickle(f"<message to='{other.jid}' id='a>b/>'><body>é日🐟 &amp; &#x41;&#66;</body></message>")
    guest.send(KEEPALIVES)
    assert body(other.expect("message", id="a>b/>")) == "é日🐟 & AB"


@pytest.mark.from_docs
def test_split_stanza_is_handled_as_soon_as_its_last_byte_arrives(guest):
    """RFC 6120, 8.2.3: a request must be answered. Prosody puts a split tag off until more comes."""
    guest.trickle(f"<iq type='get' id='split' to='{DOMAIN}'>{PING}</iq>")
    guest.expect("iq", id="split", type="result")


def test_cdata_and_whitespace_between_stanzas_are_accepted(guest, other):
    guest.send(f' \n<message to = "{other.jid}" ><body><![CDATA[</message> & ]]>x</body ></message>\t\r\n')
    assert body(other.expect("message")) == "</message> & x"
    guest.sync()


def test_message_of_a_hundred_kilobytes_is_delivered(guest, other):
    guest.chat(other.jid, "ab€" * 20_000)
    assert body(other.expect("message")) == "ab€" * 20_000


@pytest.mark.parametrize(
    "xml",
    ["<!-- note -->", "<?target data?>", "&custom;"],
    ids=["comment", "processing-instruction", "entity"],
)
def test_restricted_xml_ends_the_stream(guest, other, xml):
    guest.chat(other.jid, xml)
    assert guest.stream_error() in ("restricted-xml", "not-well-formed")
    assert other.pending("message") == []


def test_document_type_declaration_ends_the_stream(connect):
    client = connect()
    client.start_stream(prolog="<!DOCTYPE stream [<!ENTITY a 'b'>]>")
    assert client.stream_error() in ("restricted-xml", "not-well-formed")


@pytest.mark.parametrize(
    "xml",
    [b"<a></b>", b"<a b='1' b='2'/>", b"<unbound:a/>", b"<body>\x01</body>", b"<body>\xc3\x28</body>"],
    ids=["mismatched-tag", "repeated-attribute", "unbound-prefix", "control-character", "invalid-utf8"],
)
def test_malformed_xml_ends_the_stream_and_is_not_forwarded(guest, other, xml):
    guest.send(f"<message to='{other.jid}'>".encode() + xml + b"</message>")
    assert guest.stream_error() in (
        "not-well-formed",
        "bad-format",
        "bad-namespace-prefix",
        "unsupported-encoding",
    )
    assert other.pending("message") == []


def test_unknown_top_level_element_ends_the_stream(guest):
    guest.send("<telegram/>")
    assert guest.stream_error() == "unsupported-stanza-type"


# A stock client library


def test_slixmpp_logs_in_with_scram_and_chats(guest):
    import slixmpp

    class Direct(slixmpp.ClientXMPP):
        async def get_dns_records(self, domain, port=None):
            return [(domain, *ADDRESS)]

    async def converse():
        client = Direct(OTHER + "/slix", "other", sasl_mech="SCRAM-SHA-1")
        client["feature_mechanisms"].unencrypted_scram = True
        client.register_plugin("xep_0198")
        client.connect(ADDRESS, force_starttls=False, disable_starttls=True)
        try:
            await client.wait_until("session_start", TIMEOUT)
            await client.get_roster(timeout=TIMEOUT)
            client.send_presence()
            guest.chat(OTHER + "/slix", "ping")
            (await client.wait_until("message", TIMEOUT)).reply("pong").send()
            await client.get_roster(timeout=TIMEOUT)
        finally:
            await client.disconnect()

    asyncio.run(converse())
    assert body(guest.expect("message", sender=OTHER + "/slix")) == "pong"
