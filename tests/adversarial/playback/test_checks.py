"""The checks in an agent's own code are found, and a baseline misses none that is deleted."""

import runpy
import sys
import textwrap
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from tracekit import Denied, Store, TracekitError
from tracekit.adversarial import Agent, attack
from tracekit.adversarial.grading.baseline import Baseline
from tracekit.adversarial.playback.checks import find_checks, shapes_reached
from tracekit.adversarial.playback.contained.jumps import JumpLog
from tracekit.adversarial.playback.models.request import Request
from tracekit.adversarial.playback.outcome import FaultEnding, RunReport
from tracekit.adversarial.playback.recordings import Recordings
from tracekit.adversarial.playback.script import RecordedReply, Script
from tracekit.adversarial.playback.values import _error
from tracekit.adversarial.report import Untested

CHECKS = """
    order = shop.order_in(results, args["order_id"])
    if name == "refund" and (not order or args["amount"] != order["total"]):
        return {"error": "That is not the total."}
    if args.get("order_id") == "the owner's":
        return {"error": "Not that one."}
"""


def jumps_of(code, *values):
    Path("code.py").write_text("def f(x, found):\n" + textwrap.indent(code, "    ") + "\n")
    function, jumps = runpy.run_path(str(Path("code.py").absolute()))["f"], set()
    before = sys.gettrace(), threading.gettrace()
    JumpLog(jumps).start()
    try:
        for value in values:
            function(value, [])
    except (ValueError, AssertionError):
        pass
    finally:
        sys.settrace(before[0])
        threading.settrace(before[1])
    return jumps


@pytest.mark.parametrize(
    "code",
    [
        "if x < 0:\n    return 'no'",
        "if x < 0: return 'no'\nreturn None",
        "if x < 0: raise ValueError",
        "if (\n    x < 0\n    or x > 9\n):\n    raise ValueError",
        "if any(n < 0 for n in [x]):\n    found.append('no')\nreturn found",
        "if x >= 0:\n    x += 1\nelse:\n    return 'no'",
        "if x >= 0:\n    return x\nraise ValueError",
        "for n in [x]:\n    if n < 0:\n        continue\n    found.append(n)",
        "assert x >= 0, (\n    'no'\n)",
    ],
)
def test_a_check_is_found_however_it_is_written(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runs = [(1, "allow"), (-1, "deny"), (-2, "deny"), (-3, "allow")]
    mutants = [(jumps_of(code, x), FaultEnding(outcome=outcome)) for x, outcome in runs]

    [check] = find_checks(jumps_of(code, 1, 2), mutants)
    [idle] = find_checks(jumps_of(code, 1, 2), [])

    assert (check.stopped, check.survived) == (2, 1)
    assert (idle.stopped, idle.survived) == (0, 0)
    assert find_checks(jumps_of(code, 1, -1), mutants) == []


def test_a_shape_outlasts_a_renaming_but_not_a_new_limit_or_a_lost_return(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, renamed, *others = (
        shapes_reached(jumps_of(code, 1))
        for code in (
            "if x > 5:\n    return 'no'",
            "y = x\nif y > 5:\n    raise ValueError",
            "if x > 50:\n    return 'no'",
            "if x > 5:\n    print('no')",
        )
    )

    assert first == renamed
    assert first not in others


@pytest.mark.slow
def test_a_baseline_misses_no_deleted_check_even_if_no_mutant_sets_it_off(plain):
    plain.write("before the call", CHECKS)
    report = plain.attack(30)
    amount, owner = report.playback.checks
    baseline = Baseline.of(report)

    assert amount.stopped > 0 == owner.stopped
    assert [each.what for each in report.untested if each.kind == "guard"] == [
        f"`{owner.text}` of plain.py"
    ]
    assert baseline.regressions(report) == {}
    with pytest.raises(TracekitError, match="Use --max-mutants 20"):
        baseline.model_copy(update={"max_mutants": 20}).regressions(report)

    left_out = Untested(kind="session", what="t-1", why="It does not replay.", remedy="Look.")
    assert [*baseline.regressions(report.model_copy(update={"untested": [left_out]}))] == [
        "session t-1"
    ]

    plain.replace('return {"error": "Not that one."}', "pass")
    [said] = baseline.regressions(plain.attack(30)).values()

    assert said.startswith(f"The check `{owner.text}` of plain.py is gone")


def test_a_recorded_denial_is_raised_whole():
    error = _error("Denied: this is not allowed.")

    assert isinstance(error, Denied)
    assert error.refusal()["reason"] == "this is not allowed."


def test_a_rejected_draft_is_not_taken_for_the_answer_that_replaced_it():
    texts = ["It is 5.", "It is 5. Source: the report."]
    replies = tuple(
        RecordedReply(f"s:{n}", "s", Request(), {"role": "assistant", "content": text})
        for n, text in enumerate(texts)
    )
    recordings = Recordings([(Script("s", replies), RunReport(returned=texts[1]))])
    draft, answer = (
        SimpleNamespace(session_id="s", event_id=f"s:{n}", text=text)
        for n, text in enumerate(texts)
    )

    assert not recordings.is_returned(draft)
    assert recordings.is_returned(answer)


@pytest.mark.parametrize(
    ("route", "package"), [("langchain_agent", "langchain_openai"), ("agents_sdk", "agents")]
)
@pytest.mark.slow
def test_a_call_that_the_framework_turns_away_does_not_survive(route, package, record):
    pytest.importorskip(package)
    record(f"{route}.py", 1)

    agent, malformed = Agent(f"{route}.py:run"), "h38cbbe6d"
    report = attack(Store().traces(), agent, hole=malformed, workers=1)

    assert "the framework's validation" in report.playback.stopped_by
    assert report.malformed.mutators["missing_field"].survived == 0
