"""Starts the real dashboard and a real browser. The benchmark uses these too."""

import shutil
import subprocess
import sys
from contextlib import contextmanager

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
