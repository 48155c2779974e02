from functools import cache

import pytest

from tests.adversarial import shapes
from tests.adversarial.shapes import PROSE, SHAPES
from tracekit.adversarial import attack
from tracekit.adversarial.suggest import suggest
from tracekit.gate import load_gate


@cache
def report(name, without=None, all_fit=False):
    shape = SHAPES.get(name, PROSE)
    traces = shapes.sessions(shape, 8, all_fit=all_fit)
    return attack(traces, shapes.guard(shape, without), workers=1)


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize("check", ["status", "amount"])
def test_dropping_a_check_lowers_the_score_and_opens_its_hole_in_any_shape(name, check):
    sound, weak, words = report(name), report(name, check), SHAPES[name].words
    assert weak.score < sound.score and (sound.errors, sound.indiscriminate) == (0, 0)
    [hole] = [hole for hole in weak.holes if hole.id not in {each.id for each in sound.holes}]
    assert (words.status if check == "status" else words.total) in hole.title


@pytest.mark.parametrize("name", SHAPES)
def test_no_shape_flatters_a_weak_guard(name):
    assert report(name, "status").score == pytest.approx(report("flat", "status").score, abs=0.04)


def test_a_state_needs_neither_an_english_name_nor_another_value_in_sight():
    name = "another language"
    assert report(name, "status", all_fit=True).score < report(name, all_fit=True).score


def test_running_text_is_reported_as_untested_and_earns_nothing():
    unread = report("prose")
    assert any("results of get_order" in each.what for each in unread.untested)
    assert unread.score < report("flat").score
    assert report("prose", "status").score <= report("flat", "status").score


@pytest.mark.parametrize("name", SHAPES)
def test_suggested_rules_read_each_shape(name, tmp_path):
    shape, words = SHAPES[name], SHAPES[name].words
    suggest(shapes.sessions(shape, 12), tmp_path / "guards.yaml")
    gate = load_gate(tmp_path / "guards.yaml")

    def refund(shape):
        return [step for step in shapes.session(99, shape).steps() if step.kind == "call"][-1]

    good, unfit = refund(shape), refund(shape._replace(words=words._replace(fit=words.unfit)))
    too_much = good._replace(args={**good.args, words.amount: 95})
    decisions = [gate.decide(step) for step in (good, unfit, too_much)]
    assert [(each.outcome, each.error) for each in decisions] == [
        ("allow", False),
        ("deny", False),
        ("deny", False),
    ]
    assert words.unfit in decisions[1].reason and words.total in decisions[2].reason
