import json
import os
import pickle
from collections import Counter

import pytest
import yaml

from tests.adversarial import billing
from tests.conftest import ROOT
from tracekit.adversarial import AttackReport, Mutant, attack, mutator
from tracekit.adversarial.batches import spool
from tracekit.adversarial.reports.wording import score_line
from tracekit.adversarial.scoring.holes import read_accepted
from tracekit.errors import TracekitError
from tracekit.store import Store

SESSIONS = billing.sessions(6)
UNBOUNDED = billing.guard_without("within_total")


def run(guard, traces=SESSIONS, **options):
    return attack(traces, guard, **{"workers": 1, **options})


def hole_about(report, words):
    (hole,) = [hole for hole in report.holes if words in hole.title]
    return hole


def test_the_report_depends_on_neither_order_nor_processes(monkeypatch):
    alone = run(UNBOUNDED)
    monkeypatch.setattr(spool, "BATCH_EVENTS", 1)
    assert run(UNBOUNDED, iter(SESSIONS[::-1]), workers=2) == alone
    assert run(UNBOUNDED, seed=1) != alone
    assert AttackReport.model_validate_json(alone.model_dump_json()) == alone


def test_a_hole_shows_its_cause_and_its_rule_closes_it(tmp_path):
    def report(verifiers):
        (tmp_path / "guards.yaml").write_text(yaml.safe_dump({"verifiers": verifiers}))
        return run(tmp_path / "guards.yaml", billing.sessions(12))

    hole = hole_about(report([]), "`amount` is at most `total`")
    assert [change.place for change in hole.example.diff][:1] == ["args.amount"]
    assert "held in 8 of 8 recorded calls" in hole.example.why
    assert hole.id not in [each.id for each in report([hole.rule]).holes]


def test_rules_get_no_credit_for_reading_the_users_wish():
    classes = run(billing.guard_without("confirmed")).classes
    assert classes["inconsistent"].mutators["unasked_action"].caught > 0
    assert classes["plausible"].mutators["unasked_action"].caught == 0


def test_a_holes_id_reproduces_it_alone():
    hole = hole_about(run(UNBOUNDED), "`amount` is at most `total`")
    assert run(UNBOUNDED, hole=hole.id).holes == [hole]


def test_an_accepted_hole_is_no_longer_open_and_still_costs_score():
    before = run(UNBOUNDED)
    after = run(UNBOUNDED, accepted={before.holes[0].id: "the bank checks it"})
    assert after.open_holes == before.open_holes[1:]
    assert after.score == before.score


def test_a_hole_is_not_accepted_without_a_reason(tmp_path):
    (tmp_path / "ok.yaml").write_bytes(b"\xef\xbb\xbfh1: a person\r\n\r\nh2: 'no'\r\n")
    assert read_accepted(tmp_path / "ok.yaml") == {"h1": "a person", "h2": "no"}
    (tmp_path / "bad.yaml").write_text("h1:\n")
    with pytest.raises(TracekitError, match="h1 is accepted with no reason"):
        read_accepted(tmp_path / "bad.yaml")


def test_a_sample_is_attacked_with_what_all_sessions_showed():
    report = run(UNBOUNDED, sample=3)
    assert (report.sessions, report.sessions_read, report.originals.calls) == (3, 6, 3)
    assert "4 of 4" in hole_about(report, "`amount` is at most `total`").example.why


def test_a_users_mutator_is_scored_and_named_in_the_version():
    @mutator("process", fix="Keep office hours.")
    def at_night(target):
        """A call at night."""
        yield Mutant(target.step._replace(time_us=0), "nobody works then")

    report = run(billing.sound, mutators=[at_night])
    assert report.classes["process"].mutators["at_night"].survived == 6
    assert hole_about(report, "A call at night").fix == "Keep office hours."
    assert report.mutator_set.endswith("+at_night")


def test_findings_name_guards_that_do_nothing_and_the_most_extreme_call(tmp_path):
    guards = {
        "tools": {"refund": {"schema": {"type": "object"}}},
        "verifiers": [
            {"name": "positive", "tools": ["refund"], "require": "args.amount > 0"},
            {"name": "not-negative", "tools": ["refund"], "require": "args.amount >= 0"},
            {"name": "hollow", "tools": ["refund"], "require": "true"},
        ],
    }
    (tmp_path / "guards.yaml").write_text(yaml.safe_dump(guards))
    report = run(tmp_path / "guards.yaml")
    found = {(finding.kind, finding.subject): finding.text for finding in report.findings}
    assert found.keys() >= {("never_fires", "hollow"), ("redundant", "not-negative")}
    assert "amount = 1e308 is allowed" in found["extreme", "refund"]
    assert report.guards["positive"].alone == 4
    assert report.unexercised == ["export_ledger"]


def test_a_class_without_mutants_is_named_beside_the_score():
    report = run(UNBOUNDED)
    only = run(UNBOUNDED, hole=hole_about(report, "`amount` is at most `total`").id)
    assert "leaves out" not in score_line(report)
    assert "leaves out process and plausible" in score_line(only)


def test_mutants_carry_no_mark_of_their_making():
    before, seen = pickle.dumps(SESSIONS), []
    run(lambda step: seen.append(step) or True)
    assert pickle.dumps(SESSIONS) == before
    for step in seen:
        numbers = [int(call.call_id[-3:]) for call in step.calls]
        assert numbers == list(range(len(numbers)))
        assert max(Counter(entry.event_id for entry in step.history.entries).values()) == 1
        times = [call.time_us for call in step.calls]
        assert [*times, step.time_us] == sorted([*times, step.time_us])
        for call in step.calls:
            assert not isinstance(call.result, dict) or call.text == json.dumps(call.result)


@pytest.fixture
def command(cli, store_path):
    Store(store_path).add(SESSIONS)
    guards = f"{ROOT}/tests/adversarial/billing.py:sound"
    return lambda *args, **kw: cli("attack", "--guards", guards, "--no-drills", *args, **kw)


@pytest.mark.slow
def test_the_command_gives_the_same_json_under_any_hash_seed(command):
    first, second = (
        command("--json", status=1, env={**os.environ, "PYTHONHASHSEED": seed}).json
        for seed in "12"
    )
    assert first == second
    assert first["caught"] == run(billing.sound).caught


def test_the_command_prints_holes_and_guessed_effects_and_leaves_no_folder(command, tmp_path):
    text = command("--min-score", "0.5").stdout
    assert [path.name for path in tmp_path.iterdir()] == ["store"]
    assert "A valid value, but not the one that the user chose" in text
    assert "irreversible: refund" in text


def test_with_nothing_to_attack_the_command_exits_with_2(cli, store_path):
    Store(store_path).add(billing.sessions(2, talk=False))
    guards = f"--guards={ROOT}/tests/adversarial/billing.py:sound"
    reads = ("--effect=refund=read", "--effect=void_invoice=read")
    done = cli("attack", guards, "--no-drills", "--json", *reads, status=2)
    assert (done.json["score"], done.json["scores"]) == (None, {"calls": None, "answers": None})
    assert "nothing to attack" in done.stderr
