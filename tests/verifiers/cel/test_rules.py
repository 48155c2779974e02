import json
from decimal import Decimal

import pytest

from tests.guarding import agent, call, gate, ran, result, user

ORDER = ran("get_order", {"order_id": "W1"}, {"order_id": "W1", "total": 400, "note": None})


def decide(require, args=None, *earlier, step=None, **entry):
    guards = gate(json.dumps({"verifiers": [{"require": require, **entry}]}))
    return guards.decide(step or call("refund", args, *earlier))


def denies(when, args):
    guards = gate(json.dumps({"policy": [{"allow": "refund"}, {"deny": "refund", "when": when}]}))
    return guards.decide(call("refund", args)).outcome == "deny"


@pytest.mark.parametrize(
    "when", ["args.n > 100", "args.n == 0", "0 == args.n", "args.n != 5", "args.n in [0, 1.5]"]
)
@pytest.mark.parametrize("bad", [None, float("nan"), float("inf"), "5", [5], True, 2**70])
def test_a_deny_rule_denies_a_field_that_is_missing_or_no_number(when, bad):
    assert not denies(when, {"n": 5}) and not denies(when, {"n": 5.0})
    assert denies(when, {"n": bad}) and denies(when, {})


@pytest.mark.parametrize("when", ["args.flag", "args.flag == true"])
@pytest.mark.parametrize("bad", [None, "false", 0])
def test_a_flag_must_be_true_or_false(when, bad):
    assert denies(when, {"flag": bad}) and not denies(when, {"flag": False})


@pytest.mark.parametrize(
    "plain", ["args.n", "args.n > 200", "args.n <= -0.5", 'args["n"] >= 0', "args.n < 1e300"]
)
def test_a_plain_threshold_says_what_cel_does(plain):
    edges = [0, -0.0, 200, 200.0, 200.01, -0.5, -1, 2**53 + 1, 2**63, 1e308, float("nan")]
    for value in [*edges, True, False, None, "7", [1], {}, Decimal("200.5")]:
        quick, full = (decide(rule, {"n": value}) for rule in (plain, f"{{1: {plain}}}[1]"))
        assert (quick.outcome, quick.error) == (full.outcome, full.error), value


@pytest.mark.parametrize("when", ["args.rows[0].n == 0", "args.rows[size(args.rows) - 1].n != 5"])
@pytest.mark.parametrize("bad", [None, "0", [0]])
def test_a_field_within_a_list_is_held_to_its_kind_too(when, bad):
    assert not denies(when, {"rows": [{"n": 5}]})
    assert denies(when, {"rows": [{"n": bad}]})


@pytest.mark.parametrize("text", ["nan", "-inf", "101"])
def test_text_does_not_become_nan_on_its_way_to_a_number(text):
    assert not denies("double(args.n) > 100", {"n": "99.5"})
    assert denies("double(args.n) > 100", {"n": text})


def test_an_optional_field_can_be_asked_about():
    assert not denies("has(args.n) && args.n == 0", {})
    assert not denies("args.?n.orValue(1) == 0", {})
    assert not denies("args.n != null && args.n == 0", {"n": None})


def test_a_string_is_not_cut_at_nul():
    tricked = {"to": "a@example.com\0@other.test", "all": {"k\0ey": 1}}
    assert decide('args.to.endsWith("@example.com")', tricked).outcome == "deny"
    assert decide('"k" in args.all', tricked).outcome == "deny"
    looked_up = decide('latest("get").to.endsWith(".com")', {}, ran("get", result=tricked))
    assert looked_up.outcome == "deny"
    assert decide(r'args.to.contains("\u0000")', tricked).outcome == "allow"


@pytest.mark.parametrize("value", ["\ud800", (1, 2), Decimal("1.5"), 2**70, b"x", {1: 2}])
def test_an_awkward_value_does_not_disturb_a_rule(value):
    assert decide("size(args) == 2 && args.n == 1", {"n": 1, "x": value}).outcome == "allow"


@pytest.mark.parametrize(
    "fact",
    [
        "30 + 49.5 == 79.5",
        "args.n / 2 == 3.5 && args.n % 2 == 1",
        "0.1 + 0.2 == 0.3",
        "size(args.items) * 2.5 > 4",
        "args.items.map(i, i.price * i.count) == [59.97, 5]",
        "sum(args.items.map(i, i.price)) == 24.99 && sum([]) == 0",
        "args.big - 1 == 9007199254740992",
        '"W" + "1" == "W1" && [1] + [2] == [1, 2]',
        "zip([1, 2], [2, 3]).all(pair, pair[0] + 1 == pair[1])",
        'values({"a": 1}) == [1]',
        'date("2024-05-15") - date("2024-05-14T02:00:00+02:00") == duration("24h")',
        'now < date("1971-01-01")',
        'within("a/../b/c", "b") && !within("../b", ".")',
        'tool == "refund" && role == "" && spent.steps == 4',
        'latest("get_order").total == 400 && latest("other") == null',
        'calls(["refund", "get_order"]).map(c, c.tool) == ["get_order", "refund"]',
        'given("hello") && !given("Done") && !given("W1") && !given(null)',
        'last_message("user") == "Please" && last_message("system") == ""',
    ],
)
def test_numbers_mix_and_helpers_work(fact):
    items = [{"price": 19.99, "count": 3}, {"price": 5, "count": 1.0}]
    tried = [ran("refund", status=status) for status in ("denied", "error", "ok")]
    earlier = user("Hello"), ORDER, *tried, user("Please"), agent("Done")
    args = {"n": 7, "items": items, "big": 2**53 + 1}
    assert decide(fact, args, *earlier)[::2][:2] == ("allow", "")
    assert decide(f"!({fact})", args, *earlier)[::3][:2] == ("deny", False)


@pytest.mark.parametrize(
    ("require", "error", "reason"),
    [
        ("other.total > 1", False, 'there is no earlier result of get_order for order_id "W2"'),
        ("order.totl > 1", False, 'order has no "totl". Did you mean "total"?'),
        ("order.note > 1", False, "order.note is null"),
        ("twice > 1", False, 'there is no earlier result of get_order for order_id "W2"'),
        ("zip([1], []) == []", False, "lists of 1 and 0 items do not pair up"),
        ("[1][args.amount] == 1", False, "looks for an item that is not there"),
        ("args.amont > 1", True, 'args has no "amont". Did you mean "amount"?'),
        ("args.order_id > 1", True, 'args.order_id is "W1"'),
        ("args.order_id", True, 'is "W1", not true or false'),
        ("args.amount / 0 > 1", True, "division by zero"),
        ("lists.range(30000).all(n, n >= 0)", True, "Iteration budget exceeded"),
    ],
)
def test_missing_evidence_fails_and_a_rule_that_does_not_fit_is_an_error(require, error, reason):
    let = {
        "order": 'latest("get_order", "order_id", args.order_id)',
        "other": 'latest("get_order", "order_id", "W" + "2")',
        "twice": "other.total * 2",
    }
    decision = decide(require, {"order_id": "W1", "amount": 5}, ORDER, let=let)
    assert (decision.outcome, decision.error) == ("deny", error)
    assert reason in decision.reason


def test_a_result_of_the_wrong_shape_is_a_failure():
    for value in (None, "", {}, {"total": "400"}):
        decision = decide("result.total > 0", step=result("get", value), steps="result")
        assert (decision.outcome, decision.error) == ("deny", False)


def test_a_named_value_that_is_not_needed_cannot_deny():
    assert decide("args.n == 1 || broken", {"n": 1}, let={"broken": "args.no"}).outcome == "allow"


def test_a_failure_quotes_its_values_and_cites_its_lookup():
    rule = "args.amount <= order.total", {"order_id": "W1", "amount": 450}, ORDER
    let = {"order": 'latest("get_order", "order_id", args.order_id)'}
    reason = "{{{args.order_id}}}: refund {args.amount:.2f} exceeds the total {order.total:.2f}"
    decision = decide(*rule, let=let, reason=reason)
    assert decision.reason == "{W1}: refund 450.00 exceeds the total 400.00"
    assert decision.values == {"args.amount": 450, "order.total": 400}
    assert decision.verdicts[0][1].cites == (ORDER.event_id,)
    assert decide(*rule, let=let).reason.endswith("args.amount is 450, order.total is 400")


def test_when_makes_a_verifier_not_applicable():
    decision = decide("false", {"n": 1}, when="args.n > 1")
    assert (decision.outcome, decision.verdicts[0][1].status) == ("allow", "not_applicable")
    assert decide("true", {}, when="args.n > 1").outcome == "deny"
