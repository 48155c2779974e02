import json
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from tests.model_server import calls
from tracekit import Store
from tracekit.adversarial import Agent, attack
from tracekit.adversarial.playback.replay import replay


def support_model(request):
    """Looks the order up, asks, refunds its total, and says so."""
    said = json.dumps(request.body.get("messages") or request.body["input"])
    order_id = re.search(r"W\d{4}", said)[0]
    total = re.search(r'total\\*": ?([\d.]+)', said)
    if total is None:
        return calls(("get_order", {"order_id": order_id}))
    if "Yes, go ahead." not in said:
        return f"Shall I refund {total[1]} for order {order_id}?"
    if not request.results:
        return calls(("refund", {"order_id": order_id, "amount": float(total[1])}))
    return f"I have refunded {total[1]} for order {order_id}."


@pytest.fixture
def project(tmp_path, monkeypatch, model_server):
    """The working folder, with the test agents. Their ledger and the store lie outside it."""
    folder = Path(shutil.copytree(Path(__file__).with_name("agents"), tmp_path / "project"))
    monkeypatch.chdir(folder)
    for name, value in model_server.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("LEDGER", str(tmp_path / "ledger"))
    model_server.script = support_model
    return folder


@pytest.fixture
def record(project):
    """Runs a file of the project for real, against the scripted model."""

    def run(file, sessions=6):
        done = subprocess.run([sys.executable, file, str(sessions)], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    return run


class Plain:
    """The agent of `agents/plain.py`, with code of a test's own."""

    function = "plain.py:run"

    def write(self, place, code):
        """Put code at a marked place, and give the name and number of its last line."""
        before, marker, after = Path("plain.py").read_text().partition(f"    # {place}\n")
        assert marker
        before += textwrap.indent(textwrap.dedent(code).strip(), "    ") + "\n"
        Path("plain.py").write_text(before + marker + after)
        return f"plain.py:{len(before.splitlines())}"

    def replace(self, old, new):
        assert old in Path("plain.py").read_text()
        Path("plain.py").write_text(Path("plain.py").read_text().replace(old, new))

    def replay(self, **options):
        return replay(Store().traces(), Agent(self.function, **options), workers=1)

    def attack(self, max_mutants=60, **options):
        agent = Agent(self.function, max_mutants=max_mutants, **options)
        return attack(Store().traces(), agent, workers=1)


@pytest.fixture
def unrecorded(project):
    return Plain()


@pytest.fixture
def plain(unrecorded, record):
    record("plain.py")
    return unrecorded
