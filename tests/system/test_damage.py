"""A torn tail is cut. Any other damage is reported with its place, and is never skipped."""

import re

import pytest

from amqp_support import PERSISTENT, eventually, publish_frames
from traffic import SMALL_FILES, Load, churn, drain, fill


def flip(path, offset):
    """Damages one byte, or mends it again."""
    with open(path, "r+b") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 0x40]))


def locate(server, text):
    (path,) = server.files_holding(text.encode())
    return path, path.read_bytes().index(text.encode())


def assert_refuses_until_mended(server, path, offset):
    flip(path, offset)
    before = path.read_bytes()
    message = server.refusal()
    found = re.search(rf"{re.escape(str(path))} is damaged at offset (\d+).*backup", message)
    assert found and message.count("\n") == 1, message
    assert offset - 4096 < int(found[1]) <= offset
    assert path.read_bytes() == before
    flip(path, offset)
    server.start()


def test_a_torn_tail_is_cut_and_the_log_goes_on(server, disk, connect):
    server.start(env=disk.environment)
    mq = connect()
    queue, wire = mq.queue("quorum"), mq.wire()
    mq.publish(queue, "confirmed")
    disk.hang_after(b"never synced")
    wire.write(publish_frames(queue, b"never synced", PERSISTENT))
    eventually(lambda: server.files_holding(b"never synced"))
    server.kill()
    flip(*locate(server, "never synced"))

    server.start()
    connect().publish(queue, "afterwards")
    server.kill()
    server.start()
    connect().assert_holds(queue, "confirmed", "afterwards")


@pytest.mark.parametrize("ending, victim", [("kill", "earlier"), ("stop", "earlier"), ("stop", "latest")])
def test_damage_to_the_synced_log_is_refused(server, connect, ending, victim):
    server.start()
    mq = connect()
    queue = mq.queue("quorum")
    mq.publish(queue, "earlier", "latest")
    getattr(server, ending)()
    assert_refuses_until_mended(server, *locate(server, victim))
    connect().assert_holds(queue, "earlier", "latest")


def test_an_idle_broker_marks_its_last_record_as_synced(server, connect):
    server.start()
    mq = connect()
    queue = mq.queue("quorum")
    mq.publish(queue, "latest")
    log, offset = locate(server, "latest")
    past_the_record = offset + len("latest") + 16
    eventually(lambda: any(log.read_bytes()[past_the_record:]))
    server.kill()
    assert_refuses_until_mended(server, log, offset)


def test_damage_to_an_older_log_file_is_refused(server, connect):
    server.start()
    mq = connect()
    queue = mq.queue("quorum")
    mq.publish(queue, "earlier")
    server.kill()
    server.start().kill()
    assert_refuses_until_mended(server, *locate(server, "earlier"))
    connect().assert_holds(queue, "earlier")


def test_damage_to_the_checkpoint_is_refused(server, connect):
    server.start(*SMALL_FILES)
    queue = connect().queue("quorum")
    churn(server)
    server.stop()
    checkpoint = server.data / "checkpoint"
    flip(checkpoint, checkpoint.read_bytes().index(queue.encode()))
    assert re.search(rf"{re.escape(str(checkpoint))} is damaged at offset \d+", server.refusal())


@pytest.mark.parametrize("pattern", ["checkpoint", "log-*"])
def test_missing_files_are_refused(server, pattern):
    server.start(*SMALL_FILES)
    churn(server)
    server.stop()
    for path in list(server.data.glob(pattern)):
        path.unlink()
    message = server.refusal()
    assert f"{server.data}/{pattern.rstrip('*')}" in message and "missing" in message


@pytest.mark.parametrize("harm", ["flipped", "shortened", "removed"])
def test_a_bad_segment_stops_only_its_queue(server, harm):
    flags = "--type quorum --size 1000"
    server.start(*SMALL_FILES)
    fill(server, "harmed", flags, 8000)
    segment = min(eventually(lambda: list(server.data.glob("segment-*"))))
    fill(server, "healthy", flags, 8000)
    churn(server)
    server.stop()
    intact = segment.read_bytes()
    if harm == "flipped":
        flip(segment, 100)
    elif harm == "shortened":
        segment.write_bytes(intact[: len(intact) // 2])
    else:
        segment.unlink()

    server.start(*SMALL_FILES)
    read = Load(server, f"--name harmed {flags} --publishers 0 --ack 100").outcome()
    assert read["consumed"] == read["whole_prefix"] < 8000
    assert any("harmed-0" in line and str(segment) in line for line in server.output.splitlines())
    assert drain(server, "healthy", flags) == range(8000)

    churn(server)
    server.stop()
    segment.write_bytes(intact)
    server.start(*SMALL_FILES)
    rest = drain(server, "harmed", flags)
    assert rest.start <= read["consumed"] and rest.stop == 8000
