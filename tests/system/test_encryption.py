"""An encrypted data directory shows nothing, opens only with its key, and can change that."""

import base64
import os
import random
import struct

import pytest

import sample
from amqp_support import Api, eventually
from commands import Commands
from traffic import SMALL_FILES, Load, churn, drain, fill

BACKLOG = "--type quorum --size 1000"
HEADER_SIZE, NONCE = 88, slice(48, 72)


@pytest.fixture
def key(tmp_path):
    """Makes a key file for each name, and returns its path."""

    def make(name="key"):
        if not (tmp_path / name).exists():
            (tmp_path / name).write_bytes(os.urandom(32))
        return tmp_path / name

    return make


def sealed_with(key):
    return ["--encryption-key-file", key] if key else []


def leave_secrets(server, connect):
    """Puts the word "secret" everywhere: into log, spare files, checkpoint and segments."""
    Api(port=15672 + server.offset).put("users", "secret-user", password="p", tags="")
    mq = connect()
    queue = mq.queue("quorum", name="secret-queue")
    mq.publish(queue, *["secret body" * 20000] * 20, headers={"secret-header": "secret value"})
    fill(server, "numbered", BACKLOG, 4000)
    churn(server)
    mq.publish(queue, "the last secret")


def assert_has_secrets(server, connect):
    connect().assert_holds("secret-queue", *["secret body" * 20000] * 20, "the last secret")
    assert drain(server, "numbered", BACKLOG) == range(4000)


def test_nothing_is_readable_on_disk_and_all_survives_a_kill(server, connect, key):
    server.start(*SMALL_FILES, *sealed_with(key()))
    leave_secrets(server, connect)
    server.kill()
    assert list(server.data.glob("segment-*"))
    assert not server.files_holding(b"secret") and not server.files_holding(key().read_bytes())
    server.start(*SMALL_FILES, *sealed_with(key()))
    assert_has_secrets(server, connect)


def test_a_wrong_or_missing_key_is_refused_by_name(server, key):
    flags = sample.unpack("encrypted", server.data)
    before = server.data_files()
    message = server.refusal()
    assert str(server.data) in message and "no key is given" in message and "--encryption-key-file" in message
    message = server.refusal(*sealed_with(key("other")))
    assert f"another key than the one in {key('other')}" in message and "damaged" not in message
    assert "another key" in Commands(server).refusal("check", server.data, *sealed_with(key("other")))
    assert server.data_files() == before
    server.start(*flags)


def test_a_key_is_refused_for_a_plain_directory(server, key):
    server.start().stop()
    assert f"headrace rekey --new-key-file {key()}" in server.refusal(*sealed_with(key()))


@pytest.mark.parametrize(
    "contents, words",
    [
        (b"", "has 0 bytes"),
        (b"hunter2\n", "has 8 bytes"),
        (sample.KEY + b"\n", "line end"),
        (sample.KEY + b"\r\n", "line end"),
        (sample.KEY.hex().encode() + b"\n", "hexadecimal"),
        (sample.KEY.hex().upper().encode(), "hexadecimal"),
        (base64.b64encode(sample.KEY) + b"\r\n", "base64"),
        (b"-----BEGIN PRIVATE KEY-----\n" + b"A" * 64, "PEM"),
        (None, "No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_key_is_explained(server, tmp_path, contents, words):
    if contents is not None:
        (tmp_path / "key").write_bytes(contents)
    for check in ([], ["--check"]):
        message = server.refusal(*sealed_with(tmp_path / "key"), *check)
        assert words in message and str(tmp_path / "key") in message and "--encryption-key-file" in message
    assert not server.data.exists()


def nonces_in_log(server):
    """Those of the blocks that begin a batch."""
    return [
        block[NONCE]
        for path in server.data.glob("log-*")
        for content in [path.read_bytes()]
        for block in (content[at : at + HEADER_SIZE] for at in range(0, len(content), 4096))
        if struct.unpack_from("<I", block, 8)[0] in range(1, 16) and block[40] & 1
    ]


def test_two_copies_that_go_on_alike_share_no_nonce(new_server):
    nonces = []
    for server in (new_server(), new_server()):
        flags = sample.unpack("encrypted", server.data)
        seen = set(nonces_in_log(server))
        for _ in range(2):
            with server.start(*flags).connect() as connection:
                connection.channel().queue_declare("alike", durable=True)
                connection.channel().queue_delete("alike")
            server.kill()
            fresh = [nonce for nonce in nonces_in_log(server) if nonce not in seen]
            seen.update(fresh)
            nonces += fresh
    assert len(set(nonces)) == len(nonces) >= 12


def test_a_power_cut_leaves_a_torn_end_and_not_a_wrong_key(server, disk, key):
    disk.remember_changes()
    server.start(*SMALL_FILES, *sealed_with(key()), env=disk.environment)
    load = Load(server, f"--name cut {BACKLOG} --consumers 0 --window 500 --count 20000")
    eventually(lambda: list(server.data.glob("segment-*")))
    server.kill()
    confirmed = load.outcome()["confirmed"]
    disk.cut_power(random.Random(1))
    assert "is sound" in Commands(server)("check", server.data, *sealed_with(key()))
    server.start(*SMALL_FILES, *sealed_with(key()))
    kept = drain(server, "cut", BACKLOG)
    assert kept.start == 0 and kept.stop >= confirmed


class TestRekey:
    def test_a_directory_is_encrypted_given_another_key_and_decrypted(self, server, connect, key):
        headrace = Commands(server)
        server.start(*SMALL_FILES)
        leave_secrets(server, connect)
        assert "in use by process" in headrace.refusal("rekey", server.data, "--new-key-file", key())
        server.kill()
        assert len(server.files_holding(b"secret")) >= 3

        assert "encrypting: 100%" in headrace.progress("rekey", server.data, "--new-key-file", key())
        assert not server.files_holding(b"secret")
        server.start(*SMALL_FILES, *sealed_with(key())).stop()

        headrace("rekey", "--data-dir", server.data, *sealed_with(key()), "--new-key-file", key("next"))
        assert "another key" in server.refusal(*sealed_with(key()))
        server.start(*SMALL_FILES, *sealed_with(key("next"))).stop()

        headrace("rekey", server.data, *sealed_with(key("next")), "--decrypt")
        server.start(*SMALL_FILES)
        assert_has_secrets(server, connect)

    @pytest.mark.parametrize("goes", ["on", "back"])
    def test_one_that_is_cut_short_goes_on_or_back(self, server, key, goes):
        headrace, (_, old), new = Commands(server), sample.unpack("encrypted", server.data), key()
        last = max(server.data.glob("segment-*"))
        forth = ["rekey", server.data, *sealed_with(old), "--new-key-file", new]
        obstacle = server.data / "segment-9999999999"  # which comes last, and cannot be read
        obstacle.mkdir()
        before = last.read_bytes()
        assert str(obstacle) in headrace.refusal(*forth) and last.read_bytes() != before
        obstacle.rmdir()
        last.write_bytes(before)

        for either in (old, new):
            assert "run 'headrace rekey' again" in server.refusal(*sealed_with(either))
        assert "another key" in headrace.refusal(*forth[:-1], key("third"))
        if goes == "on":
            headrace(*forth)
        else:
            headrace("rekey", server.data, *sealed_with(new), "--new-key-file", old)
        assert "is sound" in headrace("check", server.data, *sealed_with(new if goes == "on" else old))

    def test_a_mistake_changes_nothing(self, server, key, tmp_path):
        headrace, flags = Commands(server), sample.unpack("encrypted", server.data)
        segment = min(server.data.glob("segment-*"))
        segment.write_bytes(bytes(len(segment.read_bytes())))
        before = server.data_files()
        rekey = ["rekey", server.data]
        assert "no key is given" in headrace.refusal(*rekey, "--new-key-file", key())
        assert "another key" in headrace.refusal(*rekey, *sealed_with(key("wrong")), "--new-key-file", key())
        assert "the same" in headrace.refusal(*rekey, *flags, "--new-key-file", flags[1])
        assert "--salvage" in headrace.refusal(*rekey, *flags, "--new-key-file", key())
        assert "no broker's data" in headrace.refusal("rekey", tmp_path / "typo", "--new-key-file", key())
        assert headrace.run(*rekey, *flags).returncode == 2
        assert server.data_files() == before and not (tmp_path / "typo").exists()


def test_a_password_is_reset_with_the_key(server):
    flags = sample.unpack("encrypted", server.data)
    Commands(server)("reset-password", "old", "--data-dir", server.data, *flags, input=b"fresh\n")
    assert Api("old", "fresh", 15672 + server.start(*flags).offset).get("whoami")["name"] == "old"
