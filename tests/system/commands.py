"""Runs headrace's commands against a test's broker, or its data directory."""

import contextlib
import json
import os
import pty
import subprocess

from server import BINARY, HOST, clean_environment


class Commands:
    def __init__(self, server):
        self.url = f"http://{HOST}:{15672 + server.offset}"

    def run(self, *arguments, input=b"", env=None, **options):
        environment = clean_environment() | {"HEADRACE_URL": self.url, "no_proxy": "*"} | (env or {})
        options.setdefault("stdout", subprocess.PIPE)
        result = subprocess.run(
            [BINARY, *arguments], input=input, stderr=subprocess.PIPE, env=environment, timeout=60, **options
        )
        assert b"Sanitizer" not in result.stderr and b"runtime error" not in result.stderr, result.stderr
        return result

    def __call__(self, *arguments, **options):
        result = self.run(*arguments, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout.decode()

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options))

    def refusal(self, *arguments, status=1, **options):
        result = self.run(*arguments, **options)
        assert result.returncode == status and result.stderr.count(b"\n") == 1, result
        return result.stderr.decode()

    def progress(self, *arguments):
        """What a short command shows on a terminal's standard error."""
        screen, terminal = pty.openpty()
        environment = clean_environment() | {"HEADRACE_URL": self.url, "no_proxy": "*"}
        with subprocess.Popen(
            [BINARY, *arguments], stdout=subprocess.DEVNULL, stderr=terminal, env=environment
        ) as process:
            os.close(terminal)
            shown = b""
            with contextlib.suppress(OSError):  # which is how a terminal ends
                while more := os.read(screen, 4096):
                    shown += more
        os.close(screen)
        assert process.returncode == 0, shown
        return shown.decode()
