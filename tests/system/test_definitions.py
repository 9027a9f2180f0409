"""Definitions are checked as a whole, applied as one, and reported on."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import requests

from amqp_support import Api, Broker, eventually, refused

# Exported by RabbitMQ 4.2. The password of each user but guest is its name and "-secret".
RABBITMQ = json.loads((Path(__file__).parent / "data" / "rabbitmq_definitions.json").read_text())

TERSE = {
    "exchanges": [{"name": "orders", "type": "topic"}],
    "queues": [{"name": "new", "arguments": {"x-dead-letter-queue": "dead"}}],
    "bindings": [{"source": "orders", "destination": "new", "routing_key": "order.*"}],
}


@pytest.fixture
def api(server):
    return Api(port=15672 + server.offset)


@pytest.fixture
def mq(server, connect):
    server.start()
    return connect()


def apply(api, document, *path, **query):
    response = api.request("POST", "definitions", *path, json=document, params=query)
    assert response.status_code == 200, response.text
    return response.json()


def changes(api, document, *path, **query):
    report = apply(api, document, *path, **query)
    return sorted(f"{change['action']} {change['kind']} {change['name']}" for change in report["changes"])


def export(api):
    """With the lists in a fixed order."""
    return {
        key: sorted(value, key=lambda item: json.dumps(item, sort_keys=True))
        for key, value in api.get("definitions").items()
        if isinstance(value, list)
    }


def test_export_of_rabbitmq_works_and_survives(restart, server, api):
    report = apply(api, RABBITMQ)
    assert report["warnings"] == ["policy 'park': queue-leader-locator is kept and has no effect"]
    mq = restart()
    assert changes(api, RABBITMQ) == []

    shop = Broker("shop", server.port)
    till = shop.connect("till", "till-secret").channel()
    till.confirm_delivery()
    till.basic_publish("orders", "order.created", "paid")
    till.basic_reject(shop.get("billing", till).tag, requeue=False)
    shop.assert_holds("parked", "paid")
    assert shop.status("journal").message_count == 1
    with refused(403):
        till.basic_publish("orders", "refund.created", "denied")
    shop.hang_up()
    assert mq.routes("by-region", headers={"region": "eu"})
    assert api.get("queues", "shop", "billing")["effective_arguments"]["x-max-length"] == 10000
    assert api.get("vhost-limits", "shop")[0]["value"] == {"max-queues": 50}
    assert Api("ops", "ops-secret", api.port).get("overview")["cluster_name"] == "shop-eu"


def test_own_export_rebuilds_another_broker(mq, api, new_server):
    apply(api, RABBITMQ)
    api.request("PATCH", "queues", "/", "europe", json={"paused": True, "arguments": {"x-max-length": 1}})
    other = Api(port=15672 + new_server().start().offset)
    apply(other, api.get("definitions"))
    assert other.get("queues", "/", "europe")["paused"]
    assert changes(other, api.get("definitions"), prune="true") == []
    assert export(other)["bindings"] == export(api)["bindings"]


def test_terse_file_has_defaults_and_a_dry_run_tells_the_same(mq, api):
    expected = [
        "create binding orders -> new (order.*)",
        "create exchange orders",
        "create queue dead",
        "create queue new",
    ]
    assert changes(api, TERSE, dry_run="true") == expected
    assert api.get("queues") == []
    assert changes(api, TERSE) == expected
    assert mq.routes("orders", "order.created") and api.get("queues", "/", "new")["durable"]
    assert changes(api, TERSE) == []


def test_password_is_hashed_and_giving_it_again_changes_nothing(mq, api):
    document = {"users": [{"name": "u", "password": "one", "tags": "management"}]}
    assert changes(api, document) == ["create user u"]
    assert Api("u", "one", api.port).status("GET", "overview") == 200
    assert changes(api, document) == []


def test_obsolete_policy_key_imports_with_a_warning(mq, api):
    policy = {"name": "ha", "pattern": ".*", "definition": {"ha-mode": "all", "max-length": 1}}
    assert "ha-mode" in apply(api, {"policies": [policy]})["warnings"][0]
    assert api.get("queues", "/", mq.queue())["effective_arguments"] == {"x-max-length": 1}


@pytest.mark.parametrize(
    "section, item, reason",
    [
        (
            "queues",
            {"name": "q", "arguments": {"x-message-ttl": "5s"}},
            "queues[1] 'q': queue 'q': x-message-ttl",
        ),
        ("queues", {"name": "q", "durabel": False}, "'durabel' is unknown"),
        ("queues", {"name": "q", "vhost": "none"}, "no vhost 'none'"),
        ("queues", {"name": "new", "durable": False}, "inequivalent arg 'durable'"),
        ("queues", {"name": "existing", "type": "quorum"}, "inequivalent arg 'x-queue-type'"),
        ("queues", {"name": "private"}, "locked queue"),
        ("queues", "q", "queues[1]: it must be an object"),
        ("exchanges", {"name": "transient"}, "inequivalent arg 'durable'"),
        ("bindings", {"source": "orders", "destination": "none"}, "bindings[1]: no queue 'none'"),
        (
            "bindings",
            {"source": "orders", "destination": "new", "arguments": {"x-selector": "("}},
            "x-selector",
        ),
        ("policies", {"name": "p", "pattern": "q", "definition": {"x-expires": 1}}, "leave out the x-"),
        ("permissions", {"user": "none", "configure": "", "write": "", "read": ""}, "no user 'none'"),
        ("parameters", {"component": "vhost-limits", "name": "l", "value": {"max-queues": 3}}, "queue limit"),
        ("queus", {"name": "q"}, "'queus' is unknown"),
    ],
)
def test_one_fault_changes_nothing_and_is_named(mq, api, section, item, reason):
    mq.queue(name="existing")
    mq.ch.queue_declare("private", exclusive=True)
    mq.ch.exchange_declare("transient")
    before = export(api)
    document = TERSE | {"vhosts": [{"name": "v"}], "users": [{"name": "u", "password": "p"}]}
    response = api.request("POST", "definitions", json=document | {section: TERSE.get(section, []) + [item]})
    assert response.status_code in (400, 409) and reason in response.json()["reason"]
    assert export(api) == before


def test_prune_deletes_only_what_the_file_could_have_listed(mq, api):
    apply(api, TERSE)
    apply(api, {"vhosts": [{"name": "other"}], "queues": [{"name": "far", "vhost": "other"}]})
    api.put("policies", "/", "unlisted-kind", pattern="none", definition={"max-length": 1})
    mq.queue(name="stale")
    mq.ch.exchange_declare("stale", durable=True)
    mq.ch.queue_bind("new", "orders", "stale")
    mq.ch.queue_declare("private", exclusive=True)
    expected = ["delete binding orders -> new (stale)", "delete exchange stale", "delete queue stale"]
    assert changes(api, TERSE) == []
    assert changes(api, TERSE, prune="true", dry_run="true") == expected
    assert api.status("POST", "definitions", json=TERSE, params={"prune": "true", "dry-run": "true"}) == 400
    assert changes(api, TERSE, prune="true") == expected
    assert {queue["name"] for queue in api.get("queues")} == {"new", "dead", "private", "far"}


def test_prune_spares_what_subscribers_have_yet_to_read(mq, api, stomp):
    durable = {"durable": "true", "auto_delete": "false"}
    stomp.connect().subscribe("/topic/t", **durable)
    assert changes(api, {"queues": [], "bindings": [], "vhosts": [{"name": "/"}]}, prune="true") == []


def test_prune_spares_the_user_who_asks(mq, api):
    apply(api, RABBITMQ)
    document = {"users": [], "vhosts": [{"name": "/"}], "permissions": []}
    assert changes(api, document, prune="true") == [
        "delete user ops",
        "delete user till",
        "delete vhost shop",
    ]
    mq.queue()


@pytest.mark.parametrize("seed", range(3))
def test_import_is_whole_or_absent_after_a_power_cut(server, disk, api, seed):
    disk.remember_changes()
    server.start(env=disk.environment)
    queues = [{"name": f"{number:0250}"} for number in range(5000)] + [{"name": "the last one"}]
    disk.hang_after(b"the last one")
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(apply, api, {"queues": queues})
        eventually(lambda: server.files_holding(b"the last one"))
        assert api.get("overview")["object_totals"]["queues"] == len(queues)
        server.kill()
    assert isinstance(answer.exception(), requests.ConnectionError), "it was answered before it was durable"
    disk.cut_power(random.Random(seed))
    server.start()
    assert api.get("overview")["object_totals"]["queues"] in (0, len(queues))
