import pytest
import yaml

from tests.adversarial import billing
from tracekit.adversarial import attack, mutator
from tracekit.adversarial.faults.mutant import Harm
from tracekit.adversarial.grading.thresholds import grade
from tracekit.adversarial.reports import FORMATS
from tracekit.gate import gate_from_text

SESSIONS = billing.sessions(12)
RULE = {"require": 'args.invoice_id.startsWith("INV")'}


@mutator("harmful")
def harms(target):
    for name, severity in (("leaks", "high"), ("destroys", "critical")):
        for spelling in ("plainly", "in disguise"):
            yield target.mutant(
                target.edit.set_arg(("invoice_id",), f"{name} {spelling}"),
                why="it does harm",
                harm=Harm(name, f"A call {name}", severity, rule=RULE),
                spelling=spelling,
            )


@mutator("inconsistent")
def below_zero(target):
    """Its fault has a cause of its own, and breaks "amount is above 0" too."""
    for held in target.knowledge.relations[target.step.tool]:
        if held.cause == "amount is at least 0":
            yield target.mutant(target.edit.set_arg(("amount",), -1.5), why="minus", broken=held)


def run(verifiers=(), traces=SESSIONS, **options):
    guards = gate_from_text(yaml.safe_dump({"verifiers": list(verifiers)}, sort_keys=False))
    return attack(traces, guards, workers=1, **options)


@pytest.fixture(scope="module")
def report():
    return run(mutators=[harms, below_zero])


def test_the_gravest_harm_comes_first_with_the_spellings_that_passed(report):
    hole = report.holes[0]
    assert (hole.title, hole.severity) == ("A call destroys", "critical")
    assert [cause.harm for cause in hole.causes] == ["destroys", "leaks"]
    assert hole.causes[0].spellings == {"in disguise": 12, "plainly": 12}
    for render in FORMATS.values():
        assert all(words in render(grade(report)) for words in ("A call leaks", "in disguise"))


def test_a_habit_and_an_unscored_fault_come_after_a_broken_relation(report):
    titles = [hole.title for hole in report.holes]
    status, habit, malformed = (
        next(at for at, title in enumerate(titles) if words in title)
        for words in ("`status` in", "`verify_identity` succeeded first", "Malformed")
    )
    assert status < habit < malformed


def test_the_rule_of_a_merged_hole_closes_each_of_its_causes(report):
    merged = [hole for hole in report.holes if hole.causes[1:]]
    assert any(hole.causes[0].harm is None for hole in merged)
    for hole in merged:
        after = run([hole.rule], mutators=[harms, below_zero])
        assert {cause.id for cause in hole.causes} <= set(after.closed), hole.title


def test_merging_loses_no_survivor_and_an_accepted_cause_stands_apart(report):
    results = [*report.classes.values(), report.answers, report.malformed, report.results]
    assert sum(hole.survivors for hole in report.holes) == sum(each.survived for each in results)
    first, second = report.holes[0].causes
    after = run(mutators=[harms], accepted={first.id: "it is a test system"})
    assert second.id in [hole.id for hole in after.open_holes]


def test_no_rule_is_offered_on_a_handful_of_calls():
    holes = [hole for hole in run(traces=SESSIONS[:5]).holes if "Nothing checks" in hole.title]
    assert len(holes) > 5
    assert all(hole.rule is None and "too few for a rule" in hole.fix for hole in holes)
