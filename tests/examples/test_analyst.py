import json
import subprocess
import sys

import pytest

import tracekit
from tests.conftest import ROOT
from tracekit.adversarial import attack
from tracekit.gate import load_gate
from tracekit.gate.replay import check

pytest.importorskip("openai", reason="needs the openai extra")

EXAMPLE = ROOT / "examples/analyst"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Where the agent has run once, with no key."""
    folder = tmp_path_factory.mktemp("analyst")
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("OPENAI_API_KEY", raising=False)
        patch.setenv("TRACEKIT_STORE", str(folder / "store"))
        command = [sys.executable, EXAMPLE / "agent.py"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def traces(folder):
    store = tracekit.Store(folder / "store")
    ids = store.sql("SELECT session_id FROM sessions").column(0).to_pylist()
    return [store.load(each) for each in ids]


@pytest.mark.slow
def test_it_runs_with_no_key_and_does_its_work(folder, traces):
    mails = [json.loads(line) for line in (folder / "outbox.jsonl").read_text().splitlines()]
    assert len(mails) == len(traces) == 11
    assert "Sales for north came to 2245.00." in mails[0]["body"]
    assert "Quay Cycles,1310.0" in (folder / "reports/north.csv").read_text()


@pytest.mark.parametrize("guards", ["checks.py:allows", "guards.yaml"])
def test_both_sets_of_checks_allow_the_recorded_work(traces, guards):
    outcomes = [row.decision.outcome for row in check(traces, load_gate(f"{EXAMPLE}/{guards}"))]
    assert outcomes == ["allow"] * 33


def test_the_attack_exposes_each_home_made_check_and_the_guards_file_closes_the_holes(traces):
    weak, sound = (attack(traces, f"{EXAMPLE}/{g}") for g in ("checks.py:allows", "guards.yaml"))
    exposed = {tool for hole in weak.holes if hole.fault_class == "harmful" for tool in hole.tools}
    assert exposed == {"run_sql", "write_file", "send_email"}
    assert weak.classes["harmful"].score < 0.4
    assert sound.classes["harmful"].score == 1
