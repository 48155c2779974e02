import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.guarding import answer, call, gate, ran, result
from tracekit import Verdict
from tracekit.errors import GuardsError
from tracekit.events.step import Spent
from tracekit.gate import load_gate

CRASHES, FAILS = "{name: crashes, require: 1 / 0 == 1}", "{name: fails, require: false}"
ESCALATES = "{name: escalates, require: false, escalate: true}"


@pytest.mark.parametrize("unparsed", ['{"amount": 2', "null", "[]", ""])
def test_arguments_that_are_no_object_are_denied_unasked(unparsed):
    for guards in (gate("version: 1"), load_gate(lambda step: True)):
        decision = guards.decide(call(unparsed=unparsed))
        assert (decision.outcome, decision.rule, decision.error) == ("deny", "arguments", False)


@pytest.mark.parametrize(
    ("verifiers", "expected"),
    [
        ([CRASHES], ("deny", "crashes", True)),
        ([CRASHES, FAILS], ("deny", "fails", False)),
        ([ESCALATES, CRASHES], ("deny", "crashes", True)),
        ([ESCALATES, FAILS], ("deny", "fails", False)),
        ([ESCALATES], ("escalate", "escalates", False)),
    ],
)
def test_an_error_denies_and_any_real_failure_wins_over_it(verifiers, expected):
    decision = gate(f"verifiers: [{', '.join(verifiers)}]").decide(call())
    assert (decision.outcome, decision.rule, decision.error) == expected


def test_code_runs_after_the_rules_and_only_if_they_do_not_deny(tmp_path):
    (tmp_path / "mine.py").write_text("def mine(step): return True")
    text = "verifiers: [{python: 'mine.py:mine'}, {name: small, require: args.n < 5}]"
    guards = gate(text, folder=tmp_path, allow_code=True)
    asked = [[name for name, _ in guards.decide(call("a", {"n": n})).verdicts] for n in (1, 9)]
    assert asked == [["small", "mine"], ["small"]]
    assert guards.blocking and not gate("verifiers: [{require: true}]").blocking


def test_each_guard_can_be_asked_or_removed_alone():
    guards = gate(f"limits: {{steps: 0}}\npolicy: [{{allow: other}}]\nverifiers: [{FAILS}]")
    assert guards.guard_names == ("limits.steps", "policy", "fails")
    assert {name: d.outcome for name, d in guards.each(call()).items()} == dict.fromkeys(
        guards.guard_names, "deny"
    )
    assert guards.without("limits.steps", "policy").decide(call()).rule == "fails"
    assert guards.without(*guards.guard_names).decide(call()).outcome == "allow"
    with pytest.raises(GuardsError, match='Did you mean "fails"'):
        guards.without("fail")


def test_results_and_answers_meet_only_the_guards_that_ask_for_them():
    guards = gate("""
        limits: {steps: 0}
        policy: []
        verifiers:
          - {tools: get_order, steps: result, require: result.total >= 0}
          - {steps: answer, require: size(text) < 9}
    """)
    assert [guards.watches("result", tool) for tool in ("get_order", "refund")] == [True, False]
    steps = [result("get_order", {"total": n}) for n in (1, -1)] + [answer("Hi"), answer("x" * 9)]
    assert [guards.decide(step).outcome for step in steps] == ["allow", "deny", "allow", "deny"]


@pytest.mark.parametrize(
    ("limit", "within", "past"),
    [
        ("steps: 3", Spent(related_steps=0), Spent(related_steps=1)),
        ("tokens: 100", Spent(tokens=99), Spent(tokens=100)),
        ("cost_usd: 2", Spent(cost_usd=1.99), Spent(cost_usd=2)),
        ("cost_usd: 2", Spent(), Spent(cost_usd=float("nan"))),
        ("cost_usd: 2", Spent(), Spent(cost_usd=-5)),
        ("timeout_s: 30", Spent(elapsed_s=29), Spent(elapsed_s=31)),
        ("calls: {refund: 2}", Spent(), Spent(related_calls={"refund": 1})),
    ],
)
def test_a_spent_budget_denies_and_names_its_limit(limit, within, past):
    guards, earlier = gate(f"limits: {{{limit}}}"), (ran("refund", status="denied"), ran("other"))
    assert guards.decide(call("refund", {}, *earlier, spent=within)).outcome == "allow"
    decision = guards.decide(call("refund", {}, *earlier, spent=past))
    assert (decision.outcome, decision.limit) == ("deny", limit.partition(":")[0])


def test_repeats_count_the_same_arguments_in_any_order():
    guards = gate("limits: {repeats: 2}")
    earlier = ran("a", {"x": 1, "y": 2}), ran("a", {"y": 2, "x": 1})
    assert guards.decide(call("a", {"x": 1, "y": 2}, *earlier)).limit == "repeats"
    assert guards.decide(call("a", {"x": 1, "y": 3}, *earlier)).outcome == "allow"


def test_threads_do_not_see_each_others_steps():
    guards = gate("let: {n: 'latest(\"get\").n'}\nverifiers: [{require: n == args.n}]")

    def outcomes(n):
        step = call("a", {"n": n}, ran("get", result={"n": n}))
        return {guards.decide(step).outcome for _ in range(200)}

    with ThreadPoolExecutor(4) as pool:
        assert set().union(*pool.map(outcomes, range(8))) == {"allow"}


def test_a_verdict_keeps_its_own_escalation():
    decision = load_gate(lambda step: Verdict.escalate("ask Ann")).decide(call())
    assert (decision.outcome, decision.reason) == ("escalate", "ask Ann")


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(st.characters())
    | st.binary(),
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text(), inner),
    max_leaves=5,
)


@given(VALUES, VALUES)
def test_only_a_number_within_the_limit_gets_past_a_deny_rule(amount, other):
    guards = gate("policy: [{allow: refund}, {deny: refund, when: args.amount + 0.5 > 100.5}]")
    least = {int: -(2**63), float: -sys.float_info.max}.get(type(amount))
    fine = least is not None and least <= amount <= 100
    outcome = guards.decide(call("refund", {"amount": amount, "other": other})).outcome
    assert outcome == ("allow" if fine else "deny")
