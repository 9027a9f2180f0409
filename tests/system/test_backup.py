"""`headrace backup` copies a running broker, and only a whole copy opens."""

import base64
import socket
import subprocess

import pytest

import sample
from amqp_support import Api, eventually
from commands import Commands
from faulty_disk import FaultyDisk
from server import BINARY, HOST, clean_environment
from traffic import SMALL_FILES, Load, churn, depth, drain, fill

FLAGS = "--type quorum --size 1000"


def test_a_backup_under_load_has_all_that_was_confirmed_before(new_server):
    server, restored = new_server().start(*SMALL_FILES), new_server()
    fill(server, "idle", FLAGS, 5000)
    churn(server)
    load = Load(server, f"--name busy {FLAGS} --consumers 0 --window 20 --count 100000")
    eventually(lambda: "busy-0" in Commands(server)("queue", "list") and depth(server, "busy-0") > 3000)
    before = depth(server, "busy-0") - 20
    assert "copying: " in Commands(server).progress("backup", restored.data)
    server.kill()
    load.outcome()

    assert "is sound" in Commands(server)("check", restored.data)
    assert not (restored.data / "identity").exists()
    restored.start(*SMALL_FILES)
    assert drain(restored, "idle", FLAGS) == range(5000)
    count = depth(restored, "busy-0")
    assert count >= before and drain(restored, "busy", FLAGS) == range(count)


def test_a_backup_of_an_encrypted_broker_stays_encrypted(new_server):
    server, restored = new_server(), new_server()
    flags = sample.unpack("encrypted", server.data)
    server.start(*flags)
    summary = Commands(server).json("backup", restored.data)
    assert summary["bytes"] == restored.data_size() and not restored.files_holding(b"fanned out")
    assert "no key is given" in restored.refusal()
    sample.check(restored.start(*flags))


def test_a_refusal_leaves_nothing_behind(server, tmp_path):
    headrace, target = Commands(server), tmp_path / "backup"
    assert "no broker answers" in headrace.refusal("backup", target)
    server.start()
    Api(port=15672 + server.offset).put("users", "watcher", password="secret", tags="monitoring")
    url = headrace.url.replace("//", "//watcher:secret@")
    assert "administrator" in headrace.refusal("backup", target, "--url", url)
    assert not target.exists()
    assert "not empty" in headrace.refusal("backup", server.data)
    target.mkdir()
    headrace("backup", target)


@pytest.mark.parametrize("cause", ["broker killed", "command killed", "disk full"])
def test_an_unfinished_backup_does_not_open(new_server, tmp_path, cause):
    server, restored = new_server().start(*SMALL_FILES), new_server()
    fill(server, "backlog", FLAGS, 30000)
    disk = FaultyDisk(restored.data, tmp_path / "disk")
    if cause == "disk full":
        disk.set_capacity(2_000_000)
    else:
        disk.hang_after(b"backlog-0")
    command = subprocess.Popen(
        [BINARY, "backup", restored.data, "--url", Commands(server).url],
        env=clean_environment() | disk.environment | {"no_proxy": "*"},
        stderr=subprocess.PIPE,
        text=True,
    )
    eventually(lambda: restored.data.exists() and restored.files_holding(b"backlog-0"))
    if cause == "command killed":
        command.kill()
    elif cause == "broker killed":
        server.kill()
        disk.end("hang")
    complaint = command.communicate(timeout=60)[1]
    assert command.returncode != 0 and (cause == "command killed" or "is unfinished" in complaint)
    assert "backup that was not finished" in restored.refusal()
    assert "backup that was not finished" in Commands(server).refusal("check", restored.data)


def test_checkpoints_go_on_after_a_backup_is_abandoned(server):
    server.start(*SMALL_FILES)
    fill(server, "backlog", FLAGS, 20000)
    with socket.create_connection((HOST, 15672 + server.offset)) as client:
        login = base64.b64encode(b"guest:guest")
        client.sendall(
            b"GET /api/backup HTTP/1.1\r\nHost: localhost\r\nAuthorization: Basic %s\r\n\r\n" % login
        )
        assert client.recv(12) == b"HTTP/1.1 200"
    churn(server)
    assert Api(port=15672 + server.offset).status("HEAD", "backup") == 200
    churn(server)
