"""SQS with access keys, through restarts and disk faults, over TLS, and as a workflow's worker."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from amqp_support import Api
from commands import Commands
from server import HOST
from sqs_support import (
    NO_QUEUE,
    Queue,
    bodies,
    client_of,
    create,
    entries,
    eventually,
    redrive,
    refused,
    string,
)
from workflow_support import PAY, SHIP, Workflow


def client(server, *key, **options):
    return client_of(f"http://{HOST}:{9324 + server.offset}", *key, protocol="json", **options)


def add_key(headrace, user, *flags):
    lines = headrace("sqs-key", "add", user, *flags).splitlines()
    variables = dict(line.split("=") for line in lines)
    return variables["AWS_ACCESS_KEY_ID"], variables["AWS_SECRET_ACCESS_KEY"]


class TestKeys:
    @pytest.fixture
    def headrace(self, server):
        headrace = Commands(server.start())
        headrace("user", "add", "billing", input=b"secret")
        return headrace

    def test_a_key_has_its_users_permissions_as_they_change(self, server, headrace):
        invoices, other = create(client(server), "invoices"), create(client(server), "other")
        invoices.send("a")
        billing = client(server, *add_key(headrace, "billing"))
        with refused("AccessDenied", 403):
            billing.list_queues()
        headrace("user", "grant", "billing", "--read", "^invoices$")
        assert billing.list_queues()["QueueUrls"] == [invoices.url]
        mine = Queue(billing, invoices.name, invoices.url)
        mine.delete(mine.one())
        for forbidden in (
            lambda: mine.send("b"),
            lambda: mine.configure(DelaySeconds=1),
            lambda: mine.tag_queue(Tags={"a": "b"}),
            mine.delete_queue,
            lambda: create(billing),
            lambda: billing.receive_message(QueueUrl=other.url),
            lambda: billing.purge_queue(QueueUrl=other.url),
            lambda: billing.get_queue_attributes(QueueUrl=other.url),
        ):
            with refused("AccessDenied", 403):
                forbidden()
        headrace("user", "grant", "billing", "--write", r"^amq\.default$")
        mine.send("c")
        assert invoices.one()["Attributes"]["SenderId"] == "billing"

    def test_a_key_stays_in_its_vhost(self, server, headrace):
        Api(port=15672 + server.offset).put("vhosts", "shop")
        headrace("user", "grant", "billing", "--vhost", "shop")
        shop = client(server, *add_key(headrace, "billing", "--vhost", "shop"))
        queue = create(shop)
        with refused(NO_QUEUE):
            client(server).receive_message(QueueUrl=queue.url)
        assert [row["name"] for row in headrace.json("queue", "list", "--vhost", "shop")] == [queue.name]

    def test_a_key_lasts_until_it_or_its_user_is_deleted(self, server, headrace):
        headrace("user", "grant", "billing")
        made, imported = add_key(headrace, "billing"), ("AKIAEXAMPLE", "an/old+secret/of+the/program")
        headrace("sqs-key", "import", "billing", imported[0], input=imported[1].encode() + b"\r\n")
        server.kill()
        server.start()
        assert headrace.json("sqs-key", "list") == [
            {"id": key[0], "user": "billing", "vhost": "/"} for key in (made, imported)
        ]
        for key, deletion in (made, ["sqs-key", "delete", made[0]]), (
            imported,
            ["user", "delete", "billing"],
        ):
            assert made[1] not in server.output and create(client(server, *key))
            headrace(*deletion)
            with refused("InvalidClientTokenId", 403):
                client(server, *key).list_queues()

    def test_a_bad_key_is_refused(self, headrace):
        assert "no user 'nobody'" in headrace.refusal("sqs-key", "add", "nobody")
        assert "16 to 128" in headrace.refusal("sqs-key", "import", "billing", "id", input=b"short")
        assert "built in" in headrace.refusal("sqs-key", "import", "billing", "guest", input=b"s" * 16)

    def test_guests_key_ends_with_its_password_and_is_no_good_through_a_proxy(self, server, headrace):
        proxied = client(server)
        proxied.meta.events.register(
            "before-sign", lambda request, **_: request.headers.add_header("X-Forwarded-For", "192.0.2.7")
        )
        with refused("InvalidClientTokenId", 403):
            proxied.list_queues()
        create(client(server))
        headrace("user", "password", "guest", input=b"another")
        with refused("InvalidClientTokenId", 403):
            client(server).list_queues()


def test_queues_leases_and_duplicates_outlive_a_restart(server, restart):
    dead = create(client(server))
    queue = create(client(server), tags={"a": "b"}, VisibilityTimeout=600, RedrivePolicy=redrive(dead, 5))
    fifo = create(client(server), fifo=True)
    queue.send_message_batch(Entries=entries("ab"))
    queue.send("later", DelaySeconds=900)
    queue.hide(queue.one(), 0)
    first, second = queue.take(2)
    original = fifo.send("1", "g")
    fifo.send("2", "g")
    head = fifo.one(VisibilityTimeout=600, ReceiveRequestAttemptId="attempt")
    attributes = queue.attributes()
    restart()
    queue.client.close()
    assert (queue.attributes(), queue.list_queue_tags()["Tags"]) == (attributes, {"a": "b"})
    assert queue.receive() == fifo.receive() == []
    queue.delete(second)
    queue.hide(first, 0)
    again = queue.one()
    assert again["Attributes"] == first["Attributes"] | {"ApproximateReceiveCount": "3"}
    assert (again["MessageId"], queue.counts()) == (first["MessageId"], (0, 1, 1))
    assert fifo.one(ReceiveRequestAttemptId="attempt") == head
    assert fifo.send("1", "g")["MessageId"] == original["MessageId"]
    assert int(fifo.send("3", "g")["SequenceNumber"]) > int(original["SequenceNumber"])
    fifo.delete(head)
    assert bodies(fifo.drain()) == ["2", "3"]


def test_a_receipt_and_its_count_outlive_a_failover(cluster):
    leader, *followers = cluster.start().settle()
    queue = create(client(followers[0]), VisibilityTimeout=600)
    queue.send("a")
    message = queue.one()
    leader.kill()
    cluster.settle(followers)
    queue.client.close()
    assert queue.receive() == []
    queue.hide(message, 0)
    assert queue.one()["Attributes"]["ApproximateReceiveCount"] == "2"


def test_what_was_answered_outlives_a_power_cut(server, disk):
    def counts_after_a_cut():
        server.kill()
        disk.cut_power()
        server.start(env=disk.environment)
        return queue.counts()

    disk.remember_changes()
    queue = create(client(server.start(env=disk.environment)), VisibilityTimeout=600)
    queue.send_message_batch(Entries=entries("abc"))
    assert counts_after_a_cut() == (3, 0, 0)
    first, second = queue.take(2)
    assert counts_after_a_cut() == (1, 2, 0)
    queue.delete(first)
    assert counts_after_a_cut() == (1, 1, 0)
    queue.hide(second, 0)
    assert counts_after_a_cut() == (2, 0, 0)


@pytest.mark.parametrize("action", ["send", "receive", "delete"])
def test_no_answer_comes_while_the_disk_hangs(server, disk, action):
    queue = create(client(server.start(env=disk.environment)))
    queue.send_message_batch(Entries=entries("ab"))
    message = queue.one()
    calls = {"send": lambda: queue.send("c"), "receive": queue.one, "delete": lambda: queue.delete(message)}
    with ThreadPoolExecutor() as threads:
        disk.begin("hang")
        try:
            answer = threads.submit(calls[action])
            with pytest.raises(TimeoutError):
                answer.result(timeout=0.5)
        finally:
            disk.end("hang")
        answer.result()


def test_a_full_disk_refuses_sends_and_lets_the_queue_be_drained(server):
    queue = create(client(server.start()))
    queue.send("a")
    server.stop()
    server.start("--disk-reserve", "1000000GiB")
    with refused("ServiceUnavailable", 503, saying="disk"):
        eventually(lambda: not queue.send("b"))
    assert bodies(queue.drain())[0] == "a"


def test_an_encrypted_broker_says_so(server, tmp_path):
    key = tmp_path / "key"
    key.touch(0o600)
    key.write_bytes(os.urandom(32))
    queue = create(client(server.start("--encryption-key-file", key)), SqsManagedSseEnabled="false")
    assert queue.attributes()["SqsManagedSseEnabled"] == "true"


def test_queue_urls_keep_to_tls(listeners):
    endpoint = f"https://localhost:{9325 + listeners.start().server.offset}"
    queue = create(client_of(endpoint, verify=str(listeners.authority.file)))
    queue.send("a")
    assert queue.url.startswith(endpoint + "/") and queue.one()["Body"] == "a"


def test_a_worker_answers_a_workflows_commands(server, connect):
    sqs = client(server.start())
    payments, shipping, refunds = (create(sqs, name) for name in ("payments", "shipping", "refunds"))
    workflow = Workflow(connect(), 15672 + server.offset).define(PAY, SHIP)
    workflow.start({"total": 250})

    def serve(queue, result, **attributes):
        command = queue.one()
        address = sqs.get_queue_url(QueueName=command["MessageAttributes"]["reply-to"]["StringValue"])
        sqs.send_message(
            QueueUrl=address["QueueUrl"], MessageBody=json.dumps(result), MessageAttributes=attributes
        )
        queue.delete(command)
        return json.loads(command["Body"])

    assert serve(payments, {"charge": 81})["input"] == {"total": 250}
    assert serve(shipping, None, **{"x-error": string("no stock")})["results"] == {"pay": {"charge": 81}}
    assert serve(refunds, None)["error"] == {"step": "ship", "reason": "no stock"}
    workflow.await_counts(failed=1)
