"""Runs the load generator, which checks every body, against a test's broker."""

import json
import shlex
import subprocess

from amqp_support import unique
from server import BUILD

# Settings under which a few megabytes are enough to reuse log files, spill queues and take checkpoints.
SMALL_FILES = "--log-file-size 1MiB --segment-size 1MiB --cache-size 1MiB".split()


class Load:
    def __init__(self, server, flags):
        command = [BUILD / "load", "--port", str(server.port), "--seconds", "100", *shlex.split(flags)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE)

    def outcome(self):
        """Waits for the report, which bench/load/tally.h explains. It comes also if the broker goes away."""
        report = json.loads(self.process.communicate()[0])
        assert (report["corrupt"], report["duplicates"]) == (0, 0), report
        return report


def run_load(server, flags):
    report = Load(server, flags).outcome()
    assert not report["error"], f"{report}\n{server.output}"
    return report


def fill(server, name, flags, count):
    """Puts messages numbered from 0 into the queue NAME-0."""
    report = run_load(server, f"--name {name} {flags} --consumers 0 --window 1000 --count {count}")
    assert report["confirmed"] == count, report


def churn(server):
    """With SMALL_FILES, passes traffic through another queue until a checkpoint covers all before it."""
    checkpoint, versions = server.data / "checkpoint", set()
    name = unique("churn")  # a crash may have left deliveries in an earlier one
    for _ in range(50):
        if checkpoint.exists():
            versions.add(checkpoint.read_bytes())
        if len(versions) == 3:  # the second may have been under way already
            return
        run_load(server, f"--name {name} --type quorum --size 10000 --window 20 --ack 10 --count 250")
    raise AssertionError("no checkpoints are taken")


def depth(server, queue):
    with server.connect() as connection:
        return connection.channel().queue_declare(queue, passive=True).method.message_count


def drain(server, name, flags):
    """Reads all that is in the queue of `load --name NAME`. Returns the lowest unbroken run of numbers."""
    count = depth(server, f"{name}-0")
    if not count:
        return range(0)
    report = run_load(server, f"--name {name} {flags} --publishers 0 --consumers 1 --ack 100 --count {count}")
    assert report["consumed"] == count, f"{report}\n{server.output}"
    return range(report["run_start"], report["run_end"])
