"""Runs the real broker for a test.

HEADRACE names the binary. PORT_OFFSET is the first of the 100 port offsets that a run may use; each
pytest-xdist worker takes ten of them.
"""

import contextlib
import os
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pika

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
BINARY = Path(os.environ.get("HEADRACE", BUILD / "headrace")).resolve()
HOST = "127.0.0.1"
PATIENCE = 30  # Seconds for the broker to start or to stop.

_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
assert _WORKER < 10, "there are port offsets for ten workers"
# The first offset is the conformance broker's, which outlives a test. A system test has the other nine.
SHARED_OFFSET = int(os.environ.get("PORT_OFFSET", 3000)) + 10 * _WORKER
OWN_OFFSETS = range(SHARED_OFFSET + 1, SHARED_OFFSET + 10)


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def clean_environment():
    """This process's environment, less the broker settings that a developer may have there."""
    return {name: value for name, value in os.environ.items() if not name.startswith("HEADRACE_")}


class Server:
    """A data directory and a port offset, on which the broker can be run any number of times."""

    def __init__(self, data, offset):
        self.data, self.offset, self.port = Path(data), offset, 5672 + offset
        self.process = None  # None unless the broker ought to be running
        self._output = None

    @property
    def output(self):
        """What the latest run has printed, to standard output and standard error."""
        return os.pread(self._output.fileno(), 1 << 24, 0).decode(errors="replace")

    def launch(self, *flags, env=None, **popen_options):
        """Starts the broker without waiting for it."""
        assert self.process is None, "the broker is already running"
        self._output = tempfile.TemporaryFile("a+b")
        self.process = subprocess.Popen(
            [BINARY, "serve", "--data-dir", self.data, "--port-offset", str(self.offset), *flags],
            env=clean_environment() | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=self._output,
            **popen_options,
        )

    def start(self, *flags, **options):
        """Starts the broker and waits until it listens."""
        assert not listening(self.port), f"port {self.port} is taken: set PORT_OFFSET"
        self.launch(*flags, **options)
        deadline = time.monotonic() + PATIENCE
        while not listening(self.port):
            self.assert_running()
            assert time.monotonic() < deadline, f"the broker does not listen:\n{self.output}"
            time.sleep(0.005)
        return self

    def refusal(self, *flags, **options):
        """Starts a broker that must decline to run, and returns what it printed."""
        self.launch(*flags, **options)
        assert self.wait() > 0, self.output
        return self.output

    def assert_running(self):
        status = self.process.poll()
        assert status is None, f"the broker ended with status {status}:\n{self.output}"

    def wait(self):
        """Waits for the broker to end and returns its exit status. A sanitizer's report fails the test."""
        process, self.process = self.process, None
        try:
            process.wait(PATIENCE)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"the broker did not end:\n{self.output}") from None
        finally:
            process.kill()
            process.wait()
        assert "Sanitizer:" not in self.output and "runtime error:" not in self.output, self.output
        return process.returncode

    def stop(self):
        """Sends SIGTERM and expects a clean exit."""
        self.assert_running()
        self.process.terminate()
        assert self.wait() == 0, self.output

    def kill(self):
        self.process.kill()
        assert self.wait() == -signal.SIGKILL, f"the broker had ended by itself:\n{self.output}"

    def close(self):
        """Stops the broker if the test left it running."""
        if self.process:
            self.stop()

    def connect(self, **options):
        return pika.BlockingConnection(pika.ConnectionParameters(HOST, self.port, **options))

    def data_files(self):
        """The contents of each file in the data directory, which the broker may be changing."""
        contents = {}
        for path in self.data.iterdir():
            with contextlib.suppress(FileNotFoundError):
                contents[path] = path.read_bytes()
        return contents

    def files_holding(self, data):
        return [path for path, content in self.data_files().items() if data in content]

    def data_size(self):
        size = 0
        for path in self.data.iterdir():
            with contextlib.suppress(FileNotFoundError):
                size += path.stat().st_size
        return size
