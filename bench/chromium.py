"""Headless Chromium, which can reach nothing but loopback. For bench/console and the tests."""

import contextlib
import os
import shutil
from collections.abc import Iterator

from selenium.webdriver.chrome.options import Options
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.chrome.webdriver import WebDriver

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1280,900",
]


def program(name: str) -> str:
    path = shutil.which(name)
    if not path:
        raise RuntimeError(f"{name} is not installed: run make deps")
    return path


@contextlib.contextmanager
def chromium() -> Iterator[WebDriver]:
    options = Options()
    options.binary_location = program("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    with WebDriver(service=Service(program("chromedriver")), options=options) as browser:
        yield browser
