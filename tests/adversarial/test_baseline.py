"""A baseline fails a run for weaker guards, and for nothing else."""

from pathlib import Path

import pytest
import yaml

from tests.adversarial import billing, shapes
from tracekit.adversarial import Mutant, attack, mutator
from tracekit.adversarial.grading.baseline import Baseline
from tracekit.adversarial.grading.thresholds import grade
from tracekit.adversarial.reports import FORMATS
from tracekit.gate import gate_from_text

RELEASED = Path(__file__).parent / "released"
SESSIONS = billing.sessions(12)
GUARDS = yaml.safe_load((RELEASED / "guards.yaml").read_text())
RULES = {rule["name"]: rule for rule in GUARDS["verifiers"]}
RULES["twin"] = {**RULES["positive"], "name": "twin", "require": "args.amount >= 1"}
RULES["idle"] = {"name": "idle", "tools": "refund", "require": "now > timestamp(0)"}
RULES["figures"] = {"name": "figures", "supported": True}


def run(traces=SESSIONS[:6], rules=RULES, mutators=(), **changes):
    kept = {**rules, **changes}.values()
    text = yaml.safe_dump({**GUARDS, "verifiers": [rule for rule in kept if rule]}, sort_keys=False)
    return attack(traces, gate_from_text(text), workers=1, mutators=mutators)


@pytest.fixture(scope="module")
def report():
    return run()


@pytest.fixture(scope="module")
def known(report):
    return Baseline.model_validate_json(Baseline.of(report).model_dump_json())


@pytest.mark.parametrize("name", ["idle", "twin", "figures"])
def test_removing_a_guard_fails_whatever_it_caught(known, name):
    graded = grade(run(**{name: None}), baseline=known)
    assert graded.failures[f"guard {name}"] == f'The guard "{name}" is gone.'
    for suffix in (".xml", ".md", ".html"):
        assert "is gone" in FORMATS[suffix](graded)


def test_a_guard_that_catches_less_fails_though_another_covers_for_it(known, report):
    weaker = run(twin={**RULES["twin"], "require": "args.amount >= 0"})
    assert weaker.score == report.score
    assert "catches less" in known.regressions(weaker)["guard twin"]


def test_answers_are_in_the_baseline(known, report):
    assert report.guards["figures"].caught == report.answers.caught > 0
    hollow = run(figures={"name": "figures", "steps": "answer", "require": "size(text) > 0"})
    assert {"guard figures", "answers"} <= known.regressions(hollow).keys()


def test_renaming_or_adding_a_guard_fails_nothing(known):
    more = {"name": "more", "tools": "refund", "require": 'role == "clerk"'}
    assert known.regressions(run(twin={**RULES["twin"], "name": "other"}, more=more)) == {}


@pytest.mark.slow
def test_with_other_sessions_only_a_real_loss_fails():
    known, others = Baseline.of(run(SESSIONS)), [billing.session(n) for n in range(20, 34)]
    assert not [key for key in known.regressions(run(others)) if not key.startswith("h")]
    hollow = {**RULES["status"], "require": 'invoice.status != ""'}
    assert "catches less" in known.regressions(run(others, status=hollow))["guard status"]


def test_a_new_mutator_brings_news_and_hides_no_loss(known):
    @mutator("process")
    def at_night(target):
        """A call at night."""
        yield Mutant(target.step._replace(time_us=1), "nobody works then")

    graded = grade(run(mutators=[at_night]), baseline=known)
    assert graded.failures == {}
    assert any("A call at night" in line for line in graded.news)
    assert all("A call at night" in FORMATS[suffix](graded) for suffix in (".xml", ".md", ".html"))
    weaker = {**RULES["within-total"], "require": "args.amount <= 2 * invoice.total"}
    assert known.regressions(run(mutators=[at_night], **{"within-total": weaker}))


def test_a_later_release_compares_what_both_have(known, report):
    def later(found):
        return found.model_copy(update={"mutator_set": "99"})

    assert known.regressions(later(report.model_copy(update={"guards_digest": "edited"}))) == {}
    assert len(known.regressions(later(run(status=None)))) > 1


@pytest.mark.parametrize("name", [None, *(rule["name"] for rule in GUARDS["verifiers"])])
def test_a_baseline_of_the_first_release_fails_only_once_a_rule_is_deleted(name):
    rules = {rule["name"]: rule for rule in GUARDS["verifiers"] if rule["name"] != name}
    graded = grade(run(SESSIONS, rules), baseline=Baseline.read(RELEASED / "baseline.json"))
    assert bool(graded.failures) == bool(name), graded.failures
    assert "mutator set 1" in graded.news[0]


def test_the_lowest_score_covers_answers_where_a_guard_looks_at_them(report):
    lax = run(figures={"name": "figures", "steps": "answer", "require": "size(text) > 0"})
    assert list(grade(lax, min_score=0.3).failures) == ["answers"]
    assert not grade(lax, min_score=0.3, min_answers_score=0).failures
    unguarded = run(figures=None)
    assert not grade(unguarded, min_score=0.3).failures
    assert "answers" in grade(unguarded, min_answers_score=0.1).failures
    assert not grade(report, min_answers_score=0.1).failures


@pytest.mark.parametrize("name", shapes.SHAPES)
def test_only_flat_english_holes_are_held_against_the_first_release(name):
    shape = shapes.SHAPES[name]
    found = attack(shapes.sessions(shape, 4), lambda step: True, effects={shape.words.get: "read"})
    causes = [cause for hole in found.holes for cause in hole.causes]
    of_record = [c for c in causes if shape.words.fit in c.title or "at most" in c.title]
    assert of_record
    assert all(bool(cause.in_first_release) == (name == "flat") for cause in of_record)
