"""What every example's `run` needs: a broker in a temporary directory, and services whose lines are shown.

PORT_OFFSET=N puts the broker on 5672 + N, and HEADRACE names another binary.
"""

import contextlib
import os
import shlex
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

EXAMPLE = Path(sys.argv[0]).resolve().parent
BINARY = Path(os.environ.get("HEADRACE", EXAMPLE.parents[1] / "build" / "headrace")).resolve()
OFFSET = int(os.environ.get("PORT_OFFSET", 100))


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def environment(offset: int = OFFSET) -> dict[str, str]:
    """Points a service, or a command of headrace, at the broker."""
    return os.environ | {
        "AMQP_URL": f"amqp://127.0.0.1:{5672 + offset}",
        "HEADRACE_URL": f"http://127.0.0.1:{15672 + offset}",
        "no_proxy": "127.0.0.1",
    }


@contextlib.contextmanager
def broker(*flags: object, offset: int = OFFSET, data: Path | None = None) -> Iterator[None]:
    """Its data goes with it, unless it is given a directory."""
    port = 5672 + offset
    if listening(port):
        sys.exit(f"port {port} is in use; choose another PORT_OFFSET")
    with tempfile.TemporaryDirectory() as temporary:
        command = [BINARY, "serve", "--data-dir", data or temporary, "--port-offset", offset, *flags]
        with subprocess.Popen(list(map(str, command))) as process:
            try:
                while not listening(port):
                    if process.poll() is not None:
                        sys.exit("the broker did not start")
                    time.sleep(0.01)
                yield
            finally:
                process.terminate()


def headrace(*arguments: str, offset: int = OFFSET) -> None:
    """Shows a command, and runs it in the example's folder."""
    print("\n$", shlex.join(["headrace", *arguments]), flush=True)
    subprocess.run([BINARY, *arguments], env=environment(offset), cwd=EXAMPLE, check=True)


class Service:
    """A program in the example's folder."""

    def __init__(self, name: str, program: str, *arguments: object, offset: int = OFFSET) -> None:
        self.name = name
        self.process = subprocess.Popen(
            [sys.executable, "-B", EXAMPLE / program, *map(str, arguments)],
            env=environment(offset),
            stdout=subprocess.PIPE,
            text=True,
        )

    def show(self, lines: int) -> None:
        """Waits for the service's next lines."""
        assert self.process.stdout
        for _ in range(lines):
            if not (line := self.process.stdout.readline()):
                sys.exit(f"the {self.name} service ended early")
            print(f"{self.name:>8}: {line}", end="", flush=True)


@contextlib.contextmanager
def running(name: str, program: str, *arguments: object, offset: int = OFFSET) -> Iterator[Service]:
    """A service that goes on until it is stopped."""
    service = Service(name, program, *arguments, offset=offset)
    with service.process:
        try:
            yield service
        finally:
            service.process.terminate()
