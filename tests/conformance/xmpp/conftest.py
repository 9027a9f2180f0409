"""The XMPP tests share two accounts, which are emptied after each."""

import contextlib
import http.client
import json
from xml.etree import ElementTree

import pytest

from server import HOST, SHARED_OFFSET
from xmpp_support import MUC, ROOMS_HOST, TIMEOUT, Client, Node, b64, join, unique


@pytest.fixture(scope="module")
def second_user():
    """Create the user `other` through the management API, where there is one."""
    headers = {"Authorization": "Basic " + b64("guest:guest"), "Content-Type": "application/json"}
    with contextlib.suppress(ConnectionRefusedError):
        for path, document in [
            ("/api/users/other", {"password": "other", "tags": ""}),
            ("/api/permissions/%2F/other", {"configure": ".*", "write": ".*", "read": ".*"}),
        ]:
            with contextlib.closing(
                http.client.HTTPConnection(HOST, 15672 + SHARED_OFFSET, timeout=TIMEOUT)
            ) as api:
                api.request("PUT", path, json.dumps(document), headers)
                assert api.getresponse().status in (201, 204)


def reset_accounts():
    """Empty both rosters and collect whatever was stored for the two users."""
    for user in ("guest", "other"):
        with contextlib.closing(Client()) as client:
            client.authenticate(user).bind()
            for jid in client.roster():
                client.set_roster(f"<item jid='{jid}' subscription='remove'/>")
            for presence in client.online().pending("presence"):
                if presence.get("type") == "subscribe":
                    client.presence(presence.get("from"), "unsubscribed")


@pytest.fixture(scope="module")
def clean_start(second_user):
    reset_accounts()


@pytest.fixture
def connect(clean_start):
    """connect() is a bare TCP connection. All are closed, and the accounts reset, afterwards."""
    clients = []

    def make():
        clients.append(Client())
        return clients[-1]

    yield make
    for client in clients:
        with contextlib.suppress(AssertionError, OSError, ElementTree.ParseError):
            client.close()
        client.drop()
    reset_accounts()


@pytest.fixture
def login(connect):
    """login(user) is authenticated and bound, and has sent no presence yet."""
    return lambda user, resource=None: connect().authenticate(user).bind(resource or unique())


@pytest.fixture
def guest(login):
    client = login("guest")
    client.roster()
    return client.online()


@pytest.fixture
def other(login):
    client = login("other")
    client.roster()
    return client.online()


@pytest.fixture
def node(guest):
    """A node that guest owns."""
    node = Node(guest)
    assert node.create().get("type") == "result"
    yield node
    node.delete()


@pytest.fixture
def room(guest):
    """The address of an instant room that guest has created and occupies as `host`."""
    room = f"{unique()}@{ROOMS_HOST}"
    assert join(guest, room, "host").get("type") is None
    guest.ask("set", f"<query xmlns='{MUC}#owner'><x xmlns='jabber:x:data' type='submit'/></query>", room)
    return room
