"""Starts the real dashboard and a real browser. The benchmark uses these too."""

import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple

CHROMIUM = shutil.which("chromium")

_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    # No name resolves, except one that stands for a site whose DNS was pointed at loopback.
    "--host-resolver-rules=MAP rebound.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]

MOVE = """address => {
    history.pushState(null, "", address);
    dispatchEvent(new PopStateEvent("popstate"));
}"""


class Site(NamedTuple):
    """A tab that shows a dashboard."""

    page: Any
    address: str
    path: Path

    def open(self, target):
        """Move as a link does, which costs far less than loading the application again."""
        self.page.evaluate(MOVE, f"{self.address}/{target}")

    def wait_until_empty(self):
        self.open("attack?empty")
        self.page.get_by_text("There is no store at").wait_for()
        self.wait_until_drawn()

    def wait_until_drawn(self):
        self.page.locator("[data-test-script-state=notRunning]").wait_for(state="attached")


@contextmanager
def dashboard(store, *options, port=0, cwd=None):
    """The address of `tracekit dashboard` on a store."""
    command = ["tracekit", "dashboard", "--store", store, "--port", port, *options]
    arguments = [sys.executable, "-m", *map(str, command)]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True, cwd=cwd) as server:
        try:
            yield "http://127.0.0.1:" + server.stdout.readline().strip().rpartition(":")[2]
        finally:
            server.terminate()


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=_FLAGS)


@contextmanager
def serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
