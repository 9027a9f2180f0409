"""Uses the console as a person does: by what its buttons, links and fields say."""

import re
import time
from urllib.parse import quote

from selenium.common import exceptions
from selenium.webdriver.support.select import Select

from http_support import Http
from server import HOST, PATIENCE

# The page is redrawn all the while, and a toast may be in the way.
PASSING = (
    exceptions.StaleElementReferenceException,
    exceptions.ElementClickInterceptedException,
    exceptions.ElementNotInteractableException,
)

# While a dialog is open, nothing else can be used.
FIND = """
const [selector, wanted, near] = arguments;
const scope = document.querySelector("dialog[open]") ?? document;
const label = (element) =>
  element.ariaLabel ?? (element.labels?.[0]?.querySelector("span") ?? element).textContent;
return [...scope.querySelectorAll(selector)].find((element) =>
  label(element).trim() === wanted && element.checkVisibility() &&
  (!near || element.closest("tr, li, form, section")?.textContent.includes(near)));
"""


def path(*names):
    return "/".join(quote(name, safe="") for name in names)


class Console:
    def __init__(self, browser, server):
        self.browser, self.server, self.http = browser, server, Http(server)
        self.url = f"http://{HOST}:{self.http.port}/"

    def api(self, method, *names, **body):
        """As guest, and not through the console."""
        answer = self.http.request(method, "/api/" + path(*names), None, json=body or None)
        assert answer.ok, answer.text
        return answer.json() if answer.content else None

    def run(self, script, *arguments):
        return self.browser.execute_script(script, *arguments)

    def text(self, selector="body"):
        script = (
            "return [...document.querySelectorAll(arguments[0])].map((e) => e.innerText ?? e.textContent)"
        )
        return " ".join(" ".join(self.run(script, selector)).split())

    def until(self, probe, what):
        deadline = time.monotonic() + PATIENCE
        while True:
            try:
                if value := probe():
                    return value
            except PASSING:
                pass
            assert time.monotonic() < deadline, f"no {what} in: {self.text()}\n{self.complaints()}"
            time.sleep(0.05)

    def see(self, *texts, within="body"):
        for text in texts:
            self.until(lambda: text in self.text(within), repr(text))

    def match(self, pattern, within="body"):
        return self.until(lambda: re.search(pattern, self.text(within)), repr(pattern))

    def miss(self, text, within="body"):
        self.until(lambda: text not in self.text(within), f"end of {text!r}")

    def find(self, selector, label, near=None):
        return self.until(lambda: self.run(FIND, selector, label, near), repr(label))

    def click(self, label, near=None):
        """`near` is some text of the row, form or card that it is in."""
        self.until(lambda: self.find("button, a, input", label, near).click() or True, f"click on {label!r}")

    def unfold(self, text):
        """Opens the first message in a list whose line has this text."""
        script = """return [...document.querySelectorAll('summary')]
            .find((e) => e.textContent.includes(arguments[0]))"""
        self.until(lambda: (line := self.run(script, text)) and not line.click(), f"message {text!r}")

    def fill(self, values):
        for label, value in values.items():
            field = self.find("input, textarea, select", label)
            if field.tag_name == "select":
                Select(field).select_by_value(value)
            else:
                field.clear()
                field.send_keys(value)

    def answer(self, verb, values=None):
        """Fills in the open dialog, goes ahead, and waits until it has closed."""
        self.until(lambda: self.text("dialog[open]"), "dialog")
        self.fill(values or {})
        self.click(verb)
        self.until(lambda: not self.text("dialog[open]"), "closing of the dialog")

    def open(self, *names, query=""):
        """Returns once the page has all that it asked for."""
        self.run("document.querySelector('h1')?.remove()")
        place = f"#/{path(*names)}{query}"
        if self.run("return location.hash") == place:
            self.browser.refresh()
        else:
            self.browser.get(self.url + place)
        self.until(lambda: self.text("h1") and not self.text(".loading"), "page")

    def log_in(self, user="guest", password="guest"):
        self.browser.get(self.url)
        self.fill({"User": user, "Password": password})
        self.click("Log in")
        self.see("Overview", within="h1")

    def complaints(self):
        """The errors and warnings in the browser's own console since the last call."""
        return [entry["message"] for entry in self.browser.get_log("browser")]

    def excuse(self, pattern):
        """The browser logs each request that fails. All that it has logged must be such."""
        assert [line for line in self.complaints() if not re.search(pattern, line)] == []

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
