"""A server of the test's own on loopback, and a browser tab on it."""

import http.client
import json
import re
import subprocess
import sys
import time
from urllib.parse import urlencode

import psutil

COMMAND = (sys.executable, "-c", "from bids_app.gui.main import main; raise SystemExit(main())")
PATIENCE = 240  # seconds; the first run on a machine compiles


class Server:
    def __init__(self, *arguments, command=(*COMMAND, "--no-browser"), **options):
        self.process = subprocess.Popen(
            [*command, *map(str, arguments)], stdout=subprocess.PIPE, text=True, **options
        )
        printed = self.process.stdout.readline()
        found = re.search(r"http://127\.0\.0\.1:(\d+)/\?token=(\w+)", printed)
        assert found, printed
        self.address, self.port, self.token = found[0], int(found[1]), found[2]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.communicate(timeout=30)

    def ask(self, path, /, body=None, headers=None, **query):
        """The status, the text and the headers. `token=None` sends none."""
        query = {k: v for k, v in {"token": self.token, **query}.items() if v is not None}
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        method, data = ("GET", None) if body is None else ("POST", json.dumps(body))
        connection.request(method, f"{path}?{urlencode(query)}", data, headers or {})
        response = connection.getresponse()
        answer = response.status, response.read().decode(), response.headers
        connection.close()
        return answer

    def fill(self, **fields):
        change = {name: [str(value)] for name, value in fields.items()}
        assert self.ask("/act", {"change": change})[0] == 200

    def do(self, action, value=""):
        return self.ask("/act", {"do": action, "value": str(value)})

    def view(self, step):
        """Once it has settled."""
        return until(lambda: 'aria-busy="false"' in (h := self.ask(f"/view/{step}")[1]) and h)

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)


def until(condition, seconds=PATIENCE, pause=0.2):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(pause)
    return result


def gone(processes):
    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return not any(map(alive, processes))


class Tab:
    """It fails on any script error, dialog, broken policy or request to another server."""

    def __init__(self, browser, address):
        self.context = browser.new_context(
            viewport={"width": 1200, "height": 800}, reduced_motion="reduce"
        )
        self.context.set_default_timeout(PATIENCE * 1000)
        self.context.grant_permissions(["clipboard-read", "clipboard-write"])
        self.address, self.faults = address, []
        own = (address.partition("?")[0], "data:", "blob:")
        self.context.on("request", lambda r: r.url.startswith(own) or self.faults.append(r.url))
        self.context.on("weberror", lambda fault: self.faults.append(fault.error))
        self.context.on("console", self._hear)
        self.open()

    def _hear(self, message):
        if "status of 4" not in message.text:  # a refusal, which the page shows
            self.faults.append(message.text)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self.context.close()
        assert failure or not self.faults, self.faults

    def open(self):
        self.page = self.context.new_page()
        self.page.goto(self.address)
        self.page.wait_for_selector("h1")

    def settle(self):
        self.page.wait_for_selector("#view[aria-busy=false]")

    def text(self, selector="main"):
        return " ".join(self.page.inner_text(selector).split())

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def go(self, step):
        with self.page.expect_navigation():
            self.page.locator("nav a", has_text=step).click()
        self.settle()

    def field(self, title):
        return self.page.get_by_label(title, exact=True)

    def type(self, title, text):
        self.field(title).fill(str(text))
        self.field(title).blur()
        self.settle()

    def choose(self, title, value):
        self.field(title).select_option(value)
        self.settle()

    def tick(self, selector):
        self.page.click(selector)
        self.settle()

    def browse(self, field, *names):
        """From the top of the server's first folder, through these, to the last."""
        self.page.click(f"#field-{field} button")
        self.page.locator("dialog .trail button").first.click()
        for name in names:
            self.page.locator(".entries").get_by_role("button", name=name, exact=True).click()
        if field.endswith("_dir"):
            self.page.locator(".trail button").last.get_by_text(names[-1], exact=True).wait_for()
            self.press("Use this folder")
        self.settle()

    def run(self):
        self.press("Run")
        self.page.wait_for_selector("#answer, #problem")
        assert not self.page.locator("#problem").count(), self.text()

    def report(self):
        with self.context.expect_page() as opened:
            self.page.get_by_role("link", name="Open the full report").click()
        opened.value.wait_for_load_state()
        return opened.value
