"""`headrace check` finds damage and says what it costs, and --salvage keeps all the rest.

SALVAGE_ROUNDS sets how many places of the sample are damaged at random.
"""

import os
import random
import re

import pytest

import sample
from amqp_support import Api, Broker, bodies
from commands import Commands
from http_support import Http
from http_support import bodies as http_bodies
from traffic import SMALL_FILES, churn

ADMIN = {"HEADRACE_ADMIN_USER": "guest", "HEADRACE_ADMIN_PASSWORD": "guest"}


@pytest.fixture
def saved(new_server):
    return new_server()


def spoil(path, offset, length=1):
    with open(path, "r+b") as file:
        old = os.pread(file.fileno(), length, offset)
        os.pwrite(file.fileno(), bytes(byte ^ 0x55 for byte in old), offset)


def spoil_text(server, text, pattern="log-*"):
    path = min(path for path in server.files_holding(text.encode()) if path.match(pattern))
    spoil(path, path.read_bytes().index(text.encode()))
    return path


def salvage(server, saved, *flags):
    """Returns the findings, which a plain check must share. Neither may change the directory."""
    headrace, before = Commands(server), server.data_files()
    checked = headrace.run("check", server.data, *flags)
    *findings, _ = headrace("check", "--data-dir", server.data, "--salvage", saved.data, *flags).splitlines()
    assert checked.returncode == (1 if findings else 0) and server.data_files() == before
    if findings:
        assert checked.stdout.decode().splitlines() == findings and b"--salvage" in checked.stderr
    assert "is sound" in headrace("check", saved.data, *flags)
    return "\n".join(findings)


def client_of(server, vhost="/"):
    Api(port=15672 + server.offset).grant(vhost, "guest")
    return Broker(vhost, server.port)


@pytest.mark.parametrize("kind", sample.ARCHIVES)
def test_a_sound_directory_loses_nothing(server, saved, kind):
    flags = sample.unpack(kind, server.data)
    assert "checking: " in Commands(server).progress("check", server.data, *flags)
    assert salvage(server, saved, *flags) == ""
    assert bool(saved.files_holding(b"fanned out")) == (kind == "plain")
    sample.check(saved.start(*flags))


def test_what_cannot_be_checked_is_refused(server, tmp_path):
    headrace = Commands(server)
    assert "no broker's data" in headrace.refusal("check", server.data) and not server.data.exists()
    server.start()
    assert "in use by process" in headrace.refusal("check", server.data)
    server.stop()
    assert "not empty" in headrace.refusal("check", server.data, "--salvage", server.data)
    assert "needs a value" in headrace.refusal("check", server.data, "--salvage", status=2)
    (server.data / "format").write_text("headrace data format 2\n")
    assert "newer" in headrace.refusal("check", server.data, "--salvage", tmp_path / "new")


def test_a_lost_record_costs_only_its_messages(server, saved, connect):
    server.start()
    mq = connect()
    mq.publish(mq.queue("quorum", name="jobs"), *(f"job {n}" for n in range(6)))
    server.stop()
    log = spoil_text(server, "job 2")
    spoil_text(server, "job 3")
    assert "headrace check --salvage" in server.refusal()
    findings = salvage(server, saved)
    assert re.match(rf"{log} is damaged at offset \d+.*records \d+ to \d+ of the log are lost", findings)
    assert "queue 'jobs' in vhost '/' loses 2 messages: numbers 2 to 3" in findings
    client_of(saved.start()).assert_holds("jobs", "job 0", "job 1", "job 4", "job 5")


def test_a_lost_message_that_was_settled_is_no_loss(server, saved, connect):
    server.start()
    mq = connect()
    mq.publish(mq.queue("quorum", name="jobs"), "job 0", "job 1")
    mq.ch.basic_reject(mq.get("jobs").tag)
    mq.ch.basic_ack(mq.get("jobs").tag)
    mq.publish("jobs", "job 2")
    server.stop()
    spoil_text(server, "job 0")
    assert "loses" not in salvage(server, saved)
    mq = client_of(saved.start())
    assert Api(port=15672 + saved.offset).get("queues", "/", "jobs")["message_bytes"] == 10
    mq.assert_holds("jobs", "job 1", "job 2")


def test_the_messages_of_a_lost_queue_are_kept(server, saved, connect):
    server.start()
    mq = connect()
    mq.publish(mq.queue(name="forgotten", max_priority=3), "one", "two", delivery_mode=2, priority=2)
    server.stop()
    spoil_text(server, "forgotten")
    name = re.search(r"queue '(queue-\d+)' in vhost 'lost-and-found'", salvage(server, saved))[1]
    messages = client_of(saved.start(), "lost-and-found").take(name, 2)
    assert bodies(messages) == ["one", "two"] and messages[0].method.routing_key == "forgotten"


def test_the_queues_of_a_lost_vhost_are_kept(server, saved, connect):
    server.start()
    mq = connect()
    mq.publish(mq.queue("quorum", name="jobs"), "kept")
    server.stop()
    spoil_text(server, "Default virtual host")
    assert "what it held is in vhost '/'" in salvage(server, saved)
    client_of(saved.start(env=ADMIN)).assert_holds("jobs", "kept")


def test_a_queue_whose_deletion_is_lost_gives_way_to_its_successor(server, saved, connect):
    server.start()
    mq = connect()
    mq.publish(mq.queue("quorum", name="jobs"), "of the first")
    mq.publish(mq.queue("quorum", name="marks"), "before the deletion")
    mq.ch.queue_delete("jobs")
    mq.publish("marks", "after the deletion")
    mq.publish(mq.queue("quorum", name="jobs"), "of the second")
    server.stop()
    for log in server.data.glob("log-*"):
        content = log.read_bytes()
        first, end = content.find(b"before the deletion"), content.find(b"after the deletion")
        if max(first, end) > 0:  # the log may have gone on to another file between them
            spoil(log, max(first, 4096), (end if end > 0 else len(content)) - max(first, 4096))
    assert "of the log are lost" in salvage(server, saved)
    client_of(saved.start()).assert_holds("jobs", "of the second")


def test_a_missing_log_file_is_found(server):
    sample.unpack("plain", server.data)
    log = min(server.data.glob("log-*"))
    log.unlink()
    result = Commands(server).run("check", server.data)
    assert (
        result.returncode == 1
        and f"{log} is damaged at offset 0: the file is missing" in result.stdout.decode()
    )


BACKLOG = [f"number {n:03} " + "x" * 20000 for n in range(200)]


@pytest.fixture
def backlog(server, connect):
    server.start(*SMALL_FILES)
    mq = connect()
    mq.publish(mq.queue("quorum", name="deep"), *BACKLOG)
    churn(server)
    server.stop()


def test_a_damaged_page_costs_exactly_the_messages_that_are_listed(server, saved, backlog):
    segment = spoil_text(server, "number 100", "segment-*")
    findings = salvage(server, saved)
    count, first, last = map(
        int, re.search(r"'deep'.* loses (\d+) messages: numbers (\d+) to (\d+)", findings).groups()
    )
    assert (
        f"{segment} is damaged at offset" in findings and first <= 100 <= last and count == last - first + 1
    )
    client_of(saved.start()).assert_holds("deep", *BACKLOG[:first], *BACKLOG[last + 1 :])


def test_segments_outlive_the_checkpoint_that_named_them(server, saved, backlog):
    stored = [
        body
        for body in BACKLOG
        if any(path.match("segment-*") for path in server.files_holding(body[:11].encode()))
    ]
    spoil_text(server, "deep", "checkpoint")
    findings = salvage(server, saved)
    name = re.search(rf"{len(stored)} messages are in segments.*queue '(segments-\d+)'", findings)[1]
    assert len(stored) > 100
    client_of(saved.start(env=ADMIN), "lost-and-found").assert_holds(name, *stored)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SALVAGE_ROUNDS", 4))))
def test_whatever_is_damaged_the_rest_is_served(server, saved, seed):
    chance = random.Random(seed)
    flags = sample.unpack(chance.choice(list(sample.ARCHIVES)), server.data)
    for _ in range(chance.choice([1, 3, 20])):
        path = chance.choice([*server.data.glob("log-*")] * 6 + [*server.data.glob("[cs]*")])
        blocks = [at for at in range(0, path.stat().st_size, 4096)]
        spoil(path, min(chance.choice(blocks) + chance.randrange(100), path.stat().st_size - 1))
    salvage(server, saved, *flags)

    saved.start(*flags, env=ADMIN)
    api, http = Api(port=15672 + saved.offset), Http(saved)
    for queue in api.get("queues"):
        if queue["vhost"] == "/" and queue["type"] != "stream" and re.fullmatch(r"[\w-]+", queue["name"]):
            api.grant("/", "guest")
            listed = http_bodies(http.browse(queue["name"]))
            assert api.get("queues", "/", queue["name"])["message_bytes"] <= sum(map(len, listed))
            with saved.connect() as connection:
                assert connection.channel().queue_delete(queue["name"]).method.message_count <= len(listed)
