"""A small blocking XMPP client."""

import base64
import contextlib
import hashlib
import hmac
import socket
import time
import uuid
from xml.etree import ElementTree

from server import HOST, SHARED_OFFSET

ADDRESS = (HOST, 5222 + SHARED_OFFSET)
TIMEOUT = 15
DOMAIN, PUBSUB_HOST, ROOMS_HOST = "localhost", "pubsub.localhost", "rooms.localhost"
GUEST, OTHER = "guest@localhost", "other@localhost"

CLIENT = "jabber:client"
STREAM = "http://etherx.jabber.org/streams"
SASL = "urn:ietf:params:xml:ns:xmpp-sasl"
BIND = "urn:ietf:params:xml:ns:xmpp-bind"
STANZA_ERRORS = "urn:ietf:params:xml:ns:xmpp-stanzas"
STREAM_ERRORS = "urn:ietf:params:xml:ns:xmpp-streams"
ROSTER = "jabber:iq:roster"
DISCO = "http://jabber.org/protocol/disco"
PUBSUB = "http://jabber.org/protocol/pubsub"
MUC = "http://jabber.org/protocol/muc"
SM = "urn:xmpp:sm:3"
DELAY = "{urn:xmpp:delay}delay"
PING = "<ping xmlns='urn:xmpp:ping'/>"
STANZAS = {f"{{{CLIENT}}}{name}" for name in ("message", "presence", "iq")}


def unique():
    return "x" + uuid.uuid4().hex[:12]


def b64(data):
    return base64.b64encode(data if isinstance(data, bytes) else data.encode()).decode()


def local(element):
    return element.tag.rpartition("}")[2]


def body(message):
    return message.findtext(f"{{{CLIENT}}}body")


def shape(element):
    """An element as a comparable value, whatever prefixes and quotes it was written with."""
    if isinstance(element, str):
        element = ElementTree.fromstring(element)
    return (
        element.tag,
        element.attrib,
        element.text or "",
        [(shape(child), child.tail or "") for child in element],
    )


def condition(error, namespace=STANZA_ERRORS):
    [name] = [
        local(child) for child in error if child.tag.startswith(f"{{{namespace}}}") and local(child) != "text"
    ]
    return name


def error_of(stanza):
    assert stanza.get("type") == "error"
    return condition(stanza.find(f"{{{CLIENT}}}error"))


class Client:
    """One connection. What arrives waits in `inbox` until a check takes it."""

    def __init__(self, address=ADDRESS):
        self.socket = socket.create_connection(address, TIMEOUT)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.inbox = []
        self.jid = None
        self.ended = False
        self.handled = None  # Stanzas received since stream management began.

    def send(self, data):
        self.socket.sendall(data if isinstance(data, bytes) else data.encode())

    def trickle(self, text):
        """Send one byte to a TCP segment."""
        for byte in text.encode():
            self.send(bytes([byte]))
            time.sleep(0.002)

    def _read(self, deadline):
        self.socket.settimeout(max(deadline - time.monotonic(), 0.001))
        try:
            data = self.socket.recv(65536)
        except TimeoutError:
            raise AssertionError(
                f"timed out; unclaimed: {[ElementTree.tostring(e) for e in self.inbox]}"
            ) from None
        except ConnectionResetError:
            data = b""
        self.ended = not data
        # Feed whole tags only: expat may put off an unfinished one until much more input has come.
        whole, bracket, self.unparsed = (self.unparsed + data).rpartition(b">")
        self.parser.feed(whole + bracket)
        for event, element in self.parser.read_events():
            self.depth += 1 if event == "start" else -1
            if (event, self.depth) == ("start", 1):
                self.header = element
            elif (event, self.depth) == ("end", 1):
                self._arrived(element)

    def _arrived(self, element):
        if element.tag in (f"{{{SM}}}enabled", f"{{{SM}}}resumed"):
            self.handled = self.handled or 0
        elif element.tag in STANZAS and self.handled is not None:
            self.handled += 1
        if element.tag != f"{{{SM}}}r":  # The checks decide for themselves what to acknowledge.
            self.inbox.append(element)

    def expect(self, *names, where=lambda element: True, sender=None, **attributes):
        """Wait for the first element with one of these names and these attributes (None: absent)."""
        if sender:
            attributes["from"] = sender
        deadline = time.monotonic() + TIMEOUT
        while True:
            for element in self.inbox:
                if local(element) in names and all(element.get(k) == v for k, v in attributes.items()):
                    if where(element):
                        self.inbox.remove(element)
                        return element
            assert (
                not self.ended
            ), f"connection ended; unclaimed: {[ElementTree.tostring(e) for e in self.inbox]}"
            self._read(deadline)

    def pending(self, name, sender=None):
        """Take every such stanza that the server has sent by the time it answers a ping."""
        self.sync()
        found = [e for e in self.inbox if local(e) == name and sender in (None, e.get("from"))]
        self.inbox = [e for e in self.inbox if e not in found]
        return found

    def wait_for_end(self):
        deadline = time.monotonic() + TIMEOUT
        while not self.ended:
            self._read(deadline)

    def stream_error(self):
        """The condition of the stream error, after which the server must end stream and connection."""
        error = self.expect("error")
        with contextlib.suppress(OSError):
            self.send("</stream:stream>")
        self.wait_for_end()
        assert (error.tag, self.depth) == (f"{{{STREAM}}}error", 0)
        return condition(error, STREAM_ERRORS)

    def start_stream(self, to=DOMAIN, prolog="", write=None):
        self.parser, self.depth, self.unparsed = ElementTree.XMLPullParser(("start", "end")), 0, b""
        (write or self.send)(
            f"<?xml version='1.0'?>{prolog}"
            f"<stream:stream to='{to}' version='1.0' xmlns='{CLIENT}' xmlns:stream='{STREAM}'>"
        )

    def open(self, **options):
        self.start_stream(**options)
        self.features = self.expect("features")
        return self

    def plain(self, user, password):
        credentials = b64(f"\0{user}\0{password}")
        self.send(f"<auth xmlns='{SASL}' mechanism='PLAIN'>{credentials}</auth>")
        return self.expect("success", "failure")

    def scram(self, user, password, algorithm="sha1"):
        """RFC 5802 without channel binding. On success the server's own proof is verified."""

        def mac(key, text):
            return hmac.digest(key, text.encode(), algorithm)

        nonce = unique()
        first = f"n={user},r={nonce}"
        self.send(f"<auth xmlns='{SASL}' mechanism='SCRAM-SHA-{algorithm[3:]}'>{b64('n,,' + first)}</auth>")
        challenge = base64.b64decode(self.expect("challenge").text).decode()
        fields = dict(field.split("=", 1) for field in challenge.split(","))
        assert fields["r"].startswith(nonce) and fields["r"] != nonce and int(fields["i"]) >= 4096
        salted = hashlib.pbkdf2_hmac(
            algorithm, password.encode(), base64.b64decode(fields["s"]), int(fields["i"])
        )
        final = f"c={b64('n,,')},r={fields['r']}"
        transcript = f"{first},{challenge},{final}"
        key = mac(salted, "Client Key")
        proof = bytes(a ^ b for a, b in zip(key, mac(hashlib.new(algorithm, key).digest(), transcript)))
        self.send(f"<response xmlns='{SASL}'>{b64(final + ',p=' + b64(proof))}</response>")
        result = self.expect("success", "failure")
        if local(result) == "success":
            assert base64.b64decode(result.text).decode() == "v=" + b64(
                mac(mac(salted, "Server Key"), transcript)
            )
        return result

    def authenticate(self, user):
        assert local(self.open().plain(user, user)) == "success"
        return self.open()

    def bind(self, resource=None):
        wish = f"<resource>{resource}</resource>" if resource else ""
        self.jid = self.ask("set", f"<bind xmlns='{BIND}'>{wish}</bind>").findtext(
            f"{{{BIND}}}bind/{{{BIND}}}jid"
        )
        return self

    def iq(self, kind, payload, to=None):
        """Send a request and return its reply, result or error."""
        id_ = unique()
        address = f" to='{to}'" if to else ""
        self.send(f"<iq type='{kind}' id='{id_}'{address}>{payload}</iq>")
        return self.expect("iq", id=id_)

    def ask(self, kind, payload, to=None):
        reply = self.iq(kind, payload, to)
        assert reply.get("type") == "result", ElementTree.tostring(reply)
        return reply

    def sync(self):
        """Return once the server has dealt with all that was sent before."""
        self.ask("get", PING, DOMAIN)

    def online(self, children=""):
        self.send(f"<presence>{children}</presence>")
        self.sync()
        return self

    def chat(self, to, text, kind="chat", extra=""):
        self.send(f"<message to='{to}' type='{kind}' id='{unique()}'><body>{text}</body>{extra}</message>")

    def presence(self, to, kind):
        self.send(f"<presence to='{to}' type='{kind}'/>")
        self.sync()

    def roster(self):
        query = self.ask("get", f"<query xmlns='{ROSTER}'/>").find(f"{{{ROSTER}}}query")
        return {item.get("jid"): item for item in query}

    def set_roster(self, item):
        return self.iq("set", f"<query xmlns='{ROSTER}'>{item}</query>")

    def roster_push(self, **attributes):
        """Take and answer the next roster push whose item has these attributes, and return the item."""
        path = f"{{{ROSTER}}}query/{{{ROSTER}}}item" + "".join(f"[@{k}='{v}']" for k, v in attributes.items())
        push = self.expect("iq", type="set", where=lambda iq: iq.find(path) is not None)
        self.send(f"<iq type='result' id='{push.get('id')}'/>")
        return push.find(path)

    def enable_acks(self, resume=False):
        self.send(f"<enable xmlns='{SM}' resume='{str(resume).lower()}'/>")
        return self.expect("enabled")

    def server_count(self):
        self.send(f"<r xmlns='{SM}'/>")
        return int(self.expect("a").get("h"))

    def resume(self, stream_id, handled):
        self.handled = handled
        self.send(f"<resume xmlns='{SM}' previd='{stream_id}' h='{handled}'/>")
        reply = self.expect("resumed", "failed")
        if local(reply) == "failed":
            self.handled = None
        return reply

    def drop(self):
        """Lose the connection without ending the stream."""
        self.socket.close()
        self.ended = True

    def close(self, acknowledge=True):
        if not self.ended:
            if acknowledge and self.handled is not None:
                self.sync()
                self.send(f"<a xmlns='{SM}' h='{self.handled}'/>")
            self.send("</stream:stream>")
            self.wait_for_end()
        self.drop()


def subscribe(watcher, contact):
    """Have `contact` approve a presence subscription from `watcher`. Both must be online."""
    watcher_jid, contact_jid = watcher.jid.split("/")[0], contact.jid.split("/")[0]
    watcher.presence(contact_jid, "subscribe")
    contact.expect("presence", type="subscribe", sender=watcher_jid)
    contact.presence(watcher_jid, "subscribed")
    watcher.expect("presence", type=None, sender=contact.jid)


class Node:
    """A publish-subscribe node."""

    def __init__(self, owner):
        self.owner, self.name = owner, unique()

    def request(self, client, kind, payload, namespace=PUBSUB):
        return client.iq(kind, f"<pubsub xmlns='{namespace}'>{payload}</pubsub>", PUBSUB_HOST)

    def create(self):
        return self.request(self.owner, "set", f"<create node='{self.name}'/>")

    def delete(self):
        return self.request(self.owner, "set", f"<delete node='{self.name}'/>", PUBSUB + "#owner")

    def subscribe(self, client, verb="subscribe"):
        return self.request(client, "set", f"<{verb} node='{self.name}' jid='{client.jid}'/>")

    def publish(self, text, id_=None):
        item = f"<item id='{id_}'>" if id_ else "<item>"
        payload = (
            f"<publish node='{self.name}'>{item}<entry xmlns='urn:example:e'>{text}</entry></item></publish>"
        )
        return self.request(self.owner, "set", payload)

    def items(self, client, options="", wanted=""):
        reply = self.request(client, "get", f"<items node='{self.name}' {options}>{wanted}</items>")
        assert reply.get("type") == "result"
        return sorted(items_in(reply))

    def event(self, client):
        event = client.expect("message", sender=PUBSUB_HOST).find(f"{{{PUBSUB}#event}}event")
        assert event[0].get("node") == self.name
        return event[0]


def items_in(element):
    return [
        (item.get("id"), item.findtext("{urn:example:e}entry")) for item in element.iterfind(".//{*}item")
    ]


def join(client, room, nick):
    """Enter a room and return the presence that the room sends about the newcomer."""
    client.send(f"<presence to='{room}/{nick}'><x xmlns='{MUC}'/></presence>")
    return client.expect(
        "presence", sender=f"{room}/{nick}", where=lambda p: p.get("type") == "error" or "110" in statuses(p)
    )


def statuses(presence):
    return {status.get("code") for status in presence.iterfind(f"{{{MUC}#user}}x/{{{MUC}#user}}status")}


def occupant(presence):
    return presence.find(f"{{{MUC}#user}}x/{{{MUC}#user}}item")


def said(client):
    """The next room message that has a body."""
    return client.expect("message", type="groupchat", where=lambda message: body(message) is not None)
