import shutil
import subprocess
import sys
from itertools import islice
from pathlib import Path

import pytest

from tests.conftest import ROOT
from tracekit import Store
from tracekit.adversarial import Agent, attack
from tracekit.adversarial.playback.replay import replay
from tracekit.importers import Report, read_traces

pytest.importorskip("openai", reason="needs the openai extra")

TO = "ha2bd8120"
"""The tutorial's hole: nothing checks where `to` came from."""


@pytest.mark.slow
def test_a_plain_loop_replays_real_sessions(shared_data, tmp_path, monkeypatch):
    """`benchmarks/playback.py` replays them all."""
    monkeypatch.chdir(tmp_path)
    traces = read_traces([shared_data / "labelled/retail.clean.jsonl.gz"], Report())

    report = replay(islice(traces, 0, None, 5), Agent("benchmarks.retail_agent:plain"), workers=1)

    assert (len(report.sessions), report.departures) == (38, 0)


@pytest.mark.slow
def test_the_analyst_has_a_check_that_is_not_wired_in(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "examples/analyst", tmp_path / "analyst"))
    subprocess.run([sys.executable, "agent.py"], check=True, capture_output=True)
    mailed = Path("outbox.jsonl").read_text()

    def mails_caught():
        report = attack(Store().traces(), Agent("agent.py:run", max_mutants=6), hole=TO, workers=1)
        assert report.playback.left_out == []
        return sum(each.caught for each in report.tools["send_email"].classes.values())

    unwired, code = mails_caught(), Path("agent.py").read_text()
    wired = "if reason := unrequested(name, args, request): return {'error': reason}"
    Path("agent.py").write_text(code.replace("unrequested(name, args, request)", wired))

    assert mails_caught() > unwired
    assert Path("outbox.jsonl").read_text() == mailed
