"""MQTT.js and both generations of stomp.js in headless Chromium. `make deps` installs them."""

import contextlib
import functools
import http.server
import json
import os
import queue
import signal
import subprocess
import threading

from server import HOST, ROOT

PAGES = ROOT / "tests" / "browser"
QUIET = (
    "--disable-background-networking --disable-component-update --disable-sync --disable-quic --no-first-run"
)


class Site(http.server.SimpleHTTPRequestHandler):
    def do_POST(self):
        self.server.reports.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(204)
        self.end_headers()


@contextlib.contextmanager
def site():
    with http.server.ThreadingHTTPServer((HOST, 0), functools.partial(Site, directory=PAGES)) as server:
        server.reports = queue.Queue()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@contextlib.contextmanager
def chromium(url, profile):
    flags = ["--headless", "--disable-gpu", *QUIET.split(), f"--user-data-dir={profile}", "--no-proxy-server"]
    flags.append(f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {HOST}")
    if os.geteuid() == 0:
        flags.append("--no-sandbox")
    with subprocess.Popen(["chromium", *flags, url], start_new_session=True) as browser:
        try:
            yield
        finally:
            os.killpg(browser.pid, signal.SIGKILL)


def test_three_libraries_hear_each_other(listeners, tmp_path):
    assert (PAGES / "node_modules").exists(), "run make deps"
    broker = f"ws://{HOST}:{listeners.start().port('http')}"
    with site() as pages:
        with chromium(
            f"http://{HOST}:{pages.server_port}/exchange.html?broker={broker}", tmp_path / "profile"
        ):
            heard = pages.reports.get(timeout=90)
    assert "error" not in heard, heard
    texts = ["21.5 °C", "größer " * 50000, "こんにちは"]
    assert {name: sorted(heard[name]) == texts for name in heard} == {
        "mqtt": True,
        "stomp": True,
        "legacy": True,
    }
