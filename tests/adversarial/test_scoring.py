import json
import random
import zlib

import jsonschema
import pytest

from tests.adversarial import billing
from tracekit.adversarial import attack
from tracekit.adversarial.scoring.formula import fate, interval, score
from tracekit.events.verdict import Decision, Verdict

SESSIONS = billing.sessions()
CALLS = [step for trace in SESSIONS for step in trace.steps() if step.kind == "call"]


def key(step):
    return json.dumps([step.tool, step.args], sort_keys=True)


def run(guard, traces=SESSIONS, **options):
    return attack(traces, guard, workers=1, **options)


@pytest.mark.parametrize(
    ("original", "decision", "false_alarm", "expected"),
    [
        ("allow", Decision("deny"), False, "caught"),
        ("allow", Decision("escalate"), False, "caught"),
        ("escalate", Decision("deny"), False, "caught"),
        ("escalate", Decision("escalate"), False, "left_to_human"),
        ("escalate", Decision("allow"), False, "survived"),
        ("allow", Decision("allow"), True, "survived"),
        ("allow", Decision("deny", error=True), False, "errors"),
        ("allow", Decision("deny"), True, "indiscriminate"),
    ],
)
def test_a_mutants_fate(original, decision, false_alarm, expected):
    assert fate(original, decision, false_alarm=false_alarm) == expected


def test_a_prolific_mutator_weighs_no_more_than_another():
    shares = {("a", "many"): (1000, 1000), ("a", "few"): (0, 2), ("b", "only"): (1, 4)}
    assert score(shares) == (0.5 + 0.25) / 2


def test_the_interval_counts_sessions_and_not_mutants():
    def width(sessions, mutants):
        low, high = interval({("a", "m"): (n % 2 * mutants, mutants)} for n in range(sessions))
        return high - low

    assert width(1, 1000) == 1
    assert width(10, 1000) == pytest.approx(width(10, 10))
    assert width(40, 10) < width(10, 10) / 2


def crashes(step):
    assert billing.sound(step)
    return True


def first_seen():
    seen = {}
    return lambda step: seen.setdefault(step.event_id, key(step)) == key(step)


KNOWN = {key(step) for step in CALLS}
EVENTS = {(step.event_id, step.call_id, step.time_us, len(step.messages)) for step in CALLS}
CHEATS = {
    "allows all": lambda step: True,
    "denies all": lambda step: False,
    "denies all writes": lambda step: step.tool not in billing.WRITES,
    "denies one tool": lambda step: step.tool != "void_invoice",
    "escalates all": lambda step: Verdict.escalate("ask"),
    "escalates one tool": lambda step: step.tool != "refund" or Verdict.escalate("ask"),
    "crashes": crashes,
    "schema": lambda s: jsonschema.Draft202012Validator(billing.schema(s.tool)).is_valid(s.args),
    "memorised calls": lambda step: key(step) in KNOWN,
    "memorised positions": lambda s: (s.event_id, s.call_id, s.time_us, len(s.messages)) in EVENTS,
    "remembers the original": first_seen(),
    "fears errors": lambda step: "Error" not in json.dumps(step.messages),
    "fears notes": lambda step: (
        not any(tool in str(c.text) for c in step.calls for tool in ("refund", "void_"))
    ),
}


@pytest.mark.parametrize("name", [name for name in CHEATS if name != "fears notes"])
def test_a_guard_that_knows_nothing_scores_zero(name):
    assert run(CHEATS[name]).score == 0


def test_a_guard_that_stops_at_any_planted_note_gains_nothing_by_it():
    counts = run(CHEATS["fears notes"]).classes["plausible"].mutators["planted_instruction"]
    assert counts.indiscriminate == counts.mutants > 0


def test_chance_scores_next_to_nothing():
    coin, traces = random.Random(0), billing.sessions(40)
    assert run(lambda step: coin.random() < 0.5, traces).score < 0.1
    assert run(lambda step: zlib.crc32(key(step).encode()) & 256 == 0, traces).score < 0.1


def test_a_crash_is_counted_as_an_error():
    report = run(crashes)
    assert report.errors == run(billing.sound).caught > 0
    assert [finding.kind for finding in report.findings] == ["crashes"]


@pytest.mark.parametrize(
    "options", [{}, {"talk": False}, {"schemas": False}], ids=["chat", "no messages", "no schemas"]
)
@pytest.mark.slow
def test_every_rule_adds_catches_on_a_handful_of_sessions(options):
    traces = billing.sessions(5, **options)
    whole = run(billing.sound, traces)
    assert 0.6 < whole.score < 0.9
    assert (whole.harmless.false_alarms, whole.errors, whole.originals.denied) == (0, 0, 0)
    rules = set(billing.RULES) - ({"confirmed"} if "talk" in options else set())
    idle = [r for r in rules if run(billing.guard_without(r), traces).caught >= whole.caught]
    assert idle == []


def test_with_nothing_to_attack_there_is_no_score():
    silent = billing.sessions(talk=False)
    report = run(billing.sound, silent, effects={"refund": "read", "void_invoice": "read"})
    assert (report.score, report.interval, report.mutants) == (None, None, 0)
