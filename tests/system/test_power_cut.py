"""Nothing that was confirmed is lost when the disk forgets what was not synced.

kill -9 alone cannot show this, because the page cache survives it. For a longer run: pytest --cuts 20
"""

import random

import pytest

from amqp_support import eventually
from traffic import SMALL_FILES, Load, drain, run_load

both_kinds = pytest.mark.parametrize("kind", ["quorum", "classic"])


def lost_in_a_cut(server, disk, name, kind, size, consumers, syncs, luck):
    """Cuts the power under load and restarts. Returns the numbers that were confirmed and never delivered."""
    flags = f"--type {kind} --persistent 1 --size {size}"
    cut_at = disk.syncs + syncs
    load = Load(server, f"--name {name} {flags} --window {200_000 // size} --consumers {consumers} --ack 10")
    eventually(lambda: disk.syncs >= cut_at or load.process.poll() is not None, timeout=60)
    server.kill()
    before = load.outcome()
    assert before["confirmed"] > 0, before

    disk.cut_power(luck)
    server.start(*SMALL_FILES, env=disk.environment)
    after = drain(server, name, flags)
    assert after.stop <= before["published"]
    return [number for number in range(before["whole_prefix"], before["confirmed"]) if number not in after]


@both_kinds
@pytest.mark.timeout(1800)
def test_power_cuts_lose_nothing_that_was_confirmed(server, disk, kind, pytestconfig):
    disk.remember_changes()
    server.start(*SMALL_FILES, env=disk.environment)
    for cut in range(pytestconfig.getoption("cuts")):
        luck = random.Random(f"{kind} {cut}")
        size, syncs = luck.choice([100, 1000, 30_000]), luck.randrange(50, 300)
        partly = luck if cut % 3 else None
        lost = lost_in_a_cut(server, disk, f"cut{cut}", kind, size, cut % 2, syncs, partly)
        assert not lost, f"cut {cut} lost {len(lost)} messages from number {lost[0]} on"


@both_kinds
def test_a_power_cut_does_lose_messages_when_syncs_are_taken_out(server, disk, kind):
    disk.remember_changes()
    server.start(*SMALL_FILES, env=disk.environment)
    run_load(server, f"--name unsynced --type {kind} --window 1 --seconds 0")  # only declares the queue
    disk.begin("ignore-syncs")
    assert lost_in_a_cut(server, disk, "unsynced", kind, size=1000, consumers=0, syncs=50, luck=None)
