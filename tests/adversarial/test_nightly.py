"""The nightly run as a user's CI has it: a corpus, a baseline and no store."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from markdown_it import MarkdownIt

from tracekit import Store, TracekitError
from tracekit.adversarial import attack
from tracekit.adversarial.grading.baseline import Baseline
from tracekit.adversarial.grading.thresholds import grade
from tracekit.adversarial.nightly.workflow import workflow, workflow_file
from tracekit.adversarial.report import Untested
from tracekit.adversarial.reports import FORMATS
from tracekit.adversarial.reports.runs import keep_run, kept_runs
from tracekit.demo import scenes
from tracekit.gate import load_gate
from tracekit.importers.corpus import write_corpus
from tracekit.store.audit.erasing import erase

ROOT = Path(__file__).resolve().parents[2]
HOLLOW, SOUND = (ROOT / f"tracekit/demo/{name}.yaml" for name in ("hollow", "sound"))


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("production") / "store")
    return store, scenes.ordinary_day(store, HOLLOW)[:12]


@pytest.fixture(scope="module")
def report(recorded):
    return attack(recorded[1], SOUND, workers=1)


@pytest.mark.slow
def test_the_workflow_passes_with_no_store_and_fails_once_a_rule_is_deleted(
    recorded, tmp_path, store_path
):
    def shell(command, **variables):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environment = {**os.environ, "PATH": path, **variables}
        options = {"cwd": tmp_path, "env": environment, "capture_output": True, "text": True}
        return subprocess.run(["bash", "-ec", command], **options)

    guards, text = tmp_path / "my guards.yaml", workflow("my guards.yaml")
    shutil.copy(SOUND, guards)
    export, update = (line.lstrip("# ") for line in text.splitlines() if "#      tracekit" in line)
    assert shell(export, TRACEKIT_STORE=str(recorded[0].path)).returncode == 0
    assert shell(update).returncode == 0
    parsed = yaml.safe_load(text)
    [run] = [s["run"] for s in parsed["jobs"]["attack"]["steps"] if "Attack" in s.get("name", "")]
    assert shell(run, **parsed["env"]).returncode == 0

    weaker = yaml.safe_load(guards.read_text())
    del weaker["verifiers"][0]
    guards.write_text(yaml.safe_dump(weaker))
    failed = shell(run, **parsed["env"])
    assert (failed.returncode, "status" in failed.stderr) == (1, True)
    assert ElementTree.parse(tmp_path / "reports/attack.xml").findall(".//failure")
    assert json.loads((tmp_path / "reports/attack.json").read_text())["holes"]
    assert not store_path.exists()


@pytest.mark.parametrize(("kept", "most"), [(10, False), (4, True)])
def test_denying_good_calls_is_no_way_to_pass(recorded, report, tmp_path, kept, most):
    refunds = (s for t in recorded[1] for s in t.steps() if (s.kind, s.tool) == ("call", "refund"))
    above = sorted(step.args["amount"] for step in refunds)[kept - 1]
    guards = yaml.safe_load(SOUND.read_text())
    guards["policy"].append({"deny": "refund", "when": f"args.amount > {above}"})
    (tmp_path / "g.yaml").write_text(yaml.safe_dump(guards))
    stingy = attack(recorded[1], tmp_path / "g.yaml", workers=1)
    assert stingy.score > 0.8
    assert "The guards deny" in grade(stingy, baseline=Baseline.of(report)).failures["score"]
    assert bool(grade(stingy, min_score=0.8).failures) == most


def test_from_a_subfolder_the_workflow_goes_to_the_root_of_the_repository(tmp_path, monkeypatch):
    subprocess.run(["git", "init", "-q", tmp_path / "repo"], check=True)
    (tmp_path / "repo/agents/support").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "repo/agents/support")
    place, text = workflow_file(Path("guards.yaml"))
    assert place == Path("../../.github/workflows/tracekit.yml")
    assert yaml.safe_load(text)["env"]["GUARDS"] == "agents/support/guards.yaml"


def test_the_workflow_installs_the_clients_that_a_judge_needs():
    parsed = yaml.safe_load(workflow("guards.yaml"))
    [run] = [s["run"] for s in parsed["jobs"]["attack"]["steps"] if "Install" in s.get("name", "")]
    script = f'python() {{ echo "$4"; }}\n{run}'
    variables = {**parsed["env"], "TRACEKIT_SOURCE": "a.whl", "PATH": os.environ["PATH"]}
    done = subprocess.run(["bash", "-ec", script], env=variables, capture_output=True, text=True)
    assert done.stdout.split() == ["a.whl", "agent-tracekit[openai,anthropic]"]


@pytest.mark.service
@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_actionlint_accepts_the_workflow():
    done = subprocess.run(
        ["actionlint", "-"], input=workflow("a b.yaml"), text=True, capture_output=True
    )
    assert done.returncode == 0, done.stdout


def test_a_baseline_fails_for_each_rule_that_alone_catches_anything(recorded, report):
    baseline, gate = Baseline.of(report), load_gate(SOUND)
    assert report.open_holes
    assert baseline.regressions(report) == {}
    needed = [name for name, guard in report.guards.items() if guard.alone][:3]
    assert len(needed) == 3
    for name in needed:
        worse = baseline.regressions(attack(recorded[1], gate.without(name), workers=1))
        assert worse.keys() - {"score", f"guard {name}"}, name


@pytest.mark.parametrize("guard", [lambda step: False, lambda step: step.tool != "refund"])
def test_guards_that_stop_everything_leave_no_hole_and_do_not_pass(recorded, report, guard):
    broken = attack(recorded[1], guard, workers=1)
    assert "score" in grade(broken).failures
    assert "score" in grade(broken, baseline=Baseline.of(report)).failures


def test_a_baseline_compares_like_with_like(report, tmp_path):
    path = tmp_path / "baseline.json"
    Baseline.of(report).write(path)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert Baseline.read(path).regressions(report) == {}
    for other, words in (({"seed": 1}, "--seed 0"), ({"attacked": "agent"}, "of its own")):
        with pytest.raises(TracekitError, match=words):
            Baseline.read(path).regressions(report.model_copy(update=other))
    path.write_text(json.dumps({**Baseline.of(report).model_dump(), "lowest_score": float("nan")}))
    with pytest.raises(TracekitError, match="lowest_score"):
        Baseline.read(path)
    path.write_text('{"seed": 0,\n<<<<<<< HEAD')
    with pytest.raises(TracekitError, match="line 2"):
        Baseline.read(path)


def test_what_a_session_said_stays_text_in_every_report(report):
    hostile = (
        "\x1b[2J\x00]]></pre><script>go()</script>\n```\n` | ![x](http://127.0.0.1:9/x) \uffff"
    )
    hole = report.holes[0]
    example = hole.example.model_copy(update={"why": hostile, "event_id": hostile})
    hole = hole.model_copy(update={"title": hostile, "example": example, "tools": {hostile: 1}})
    untested = Untested(kind="tool", what=hostile, why=hostile, remedy=hostile)
    graded = grade(report.model_copy(update={"holes": [hole], "untested": [untested]}))
    for page in (
        FORMATS[".html"](graded),
        MarkdownIt().enable("table").render(FORMATS[".md"](graded)),
    ):
        assert "go()" in page
        assert not any(tag in page for tag in ("<script", "<img", "<a ", "\x1b"))
    assert "<script>go()" in ElementTree.fromstring(FORMATS[".xml"](graded)).findtext(".//failure")


def test_runs_are_kept_apart_from_the_trail(report, store_path):
    store = Store()
    assert (kept_runs(store), store_path.exists()) == ([], False)
    keep_run(store, report)
    assert [run.report for run in kept_runs(store)] == [report]
    assert list(store.traces()) == []


def unread(*arguments):
    """Run a command whose reader has left, as `head` does."""
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as pipe:
        return subprocess.run([sys.executable, "-m", "tracekit", *arguments], stdout=pipe)


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_run_is_kept_though_nobody_reads_its_output(recorded, tmp_path, store_path, options):
    Store(store_path).add(recorded[1])
    command = ["attack", "--guards", SOUND, "--no-drills", "--report", tmp_path / "report.md"]
    unread(*command, *options)
    assert (tmp_path / "report.md").exists()
    assert len(kept_runs(Store(store_path))) == 1


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_missed_score_fails_though_nobody_reads_the_output(recorded, store_path, options):
    Store(store_path).add(recorded[1])
    command = ["attack", "--guards", SOUND, "--no-drills", "--min-score", "1"]
    assert unread(*command, *options).returncode == 1


def test_erasing_a_session_that_only_lent_its_values_deletes_the_run(recorded):
    store, traces = Store(), recorded[1]
    store.add(traces)
    found = attack(traces, HOLLOW, sample=1, workers=1)
    quoted = {hole.example.session_id for hole in found.holes}
    lenders = {(hole.example.modelled_on or "").rpartition(":")[0] for hole in found.holes}
    keep_run(store, found)
    erase(store, [min(lenders - quoted - {""})])
    assert kept_runs(store) == []


@pytest.mark.slow
def test_the_pytest_fixture_fails_a_test_with_the_holes(recorded, tmp_path):
    write_corpus(recorded[1], tmp_path / "corpus.jsonl")
    (tmp_path / "test_guards.py").write_text(
        "def test_sound(attack_guards):\n"
        f"    attack_guards({str(SOUND)!r}, 'corpus.jsonl', min_score=0.5)\n"
        "def test_hollow(attack_guards):\n"
        f"    attack_guards({str(HOLLOW)!r}, 'corpus.jsonl')\n"
    )
    command = [sys.executable, "-m", "pytest", "-q"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "1 failed, 1 passed" in said
    assert "Nothing checks" in said


@pytest.mark.service
@pytest.mark.skipif("INVARIANT_PYTHON" not in os.environ, reason="needs Invariant Guardrails")
def test_an_invariant_policy_is_attacked_as_a_program(recorded):
    guard = f"exec:{os.environ['INVARIANT_PYTHON']} {ROOT / 'examples/invariant/guard.py'}"
    found = attack(recorded[1], guard, sample=1, workers=1)
    assert found.originals.allowed == 1
    assert found.errors < found.caught < found.survived
