"""What is evaluated in Python comes out as it does from the library, errors and all."""

from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.guarding import call, ran
from tracekit.errors import GuardsError
from tracekit.verifiers.cel.scope import Names
from tracekit.verifiers.rule import Condition

ODD = [float("nan"), 2**53 + 1, 2**70, "a\0b", "a\u2400b", "\ud800", "é", (1,), Decimal(1)]
SCALARS = [None, True, False, 0, 1, 1.0, -2, 0.1, "", "a", "ab"]
ARGS = {
    **{f"v{n}": value for n, value in enumerate(SCALARS + ODD)},
    "ints": [1, 2, 0],
    "words": ["a", "ab"],
    "mixed": [1, "a", None, True],
    "none": [],
    "rows": [{"a": 1, "ab": "a"}, {"ab": True}, {"a": 0}],
    "lists": [[1], [2, 0]],
    "row": {"a": 1, "ab": [1], "é": 2},
}
STEP = call("refund", ARGS, ran("get", {"a": 1}, {"a": 1, "ab": "a"}))
NAMES = Names().plus("gone", "args.missing").plus("nothing", 'latest("get", "a", 7)')
ATOMS = [
    *(f"args.{name}" for name in ARGS),
    *("args.missing", "gone", "nothing", "true", "false", "null", "0", "1", "0.5", '"a"'),
    *('["a", "b"]', "[1, 2.5]", 'latest("get")', 'calls("get")'),
]
UNARY = ["!({})", "size({})", "({}).a", "({}).ab", "has(({}).a)", "({})[0]", "({})[5]", "sum({})"]
UNARY += [
    "({}) == null",
    "({}) != null",
    "({}).flatten()",
    "size(values({}))",
    'latest("get", "a", {})',
]
BINARY = [
    f"({{}}) {sign} ({{}})"
    for sign in ["==", "!=", "<", "<=", ">", ">=", "+", "-", "*", "/", "%", "&&", "||", "in"]
]
BINARY += [f"({{}}).{name}({{}})" for name in ("startsWith", "endsWith", "contains")]
BINARY += ["({})[{}]", "zip({}, {})", "({}) ? ({}) : false"]
LOOPS = [
    f"({{}}).{macro}(x, {body})"
    for macro in ("all", "exists", "filter", "map", "exists_one")
    for body in ("x == ({})", "x.a > ({})", "x.ab || ({})", "args.ints.exists(x, x == ({}))")
]


def gist(verdict):
    """The library gives a map's keys in any order, so a reason that quotes one can differ in it."""
    cites = verdict.cites if verdict else ()  # after an error, the library goes on looking up
    return verdict.status, cites, "" if '{"' in verdict.reason else verdict.reason


def verdicts(source):
    """The verdict as it is, and with the library alone. None if the rule is refused at load."""
    try:
        quick, full = Condition(source, NAMES), Condition(source, NAMES)
    except GuardsError:
        return None
    full.expression.direct = None
    return [gist(quick(STEP)), gist(full(STEP))]


def filled(template, *parts):
    return template.format(*parts)


EXPRESSIONS = st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: (
        st.builds(filled, st.sampled_from(UNARY), inner)
        | st.builds(filled, st.sampled_from(BINARY + LOOPS), inner, inner)
    ),
    max_leaves=5,
)


@settings(max_examples=300)
@given(EXPRESSIONS)
def test_an_expression_has_the_verdict_that_the_library_gives(source):
    if both := verdicts(source):
        assert both[0] == both[1]


@pytest.mark.parametrize("template", BINARY)
def test_an_operator_treats_each_pair_of_values_as_the_library_does(template):
    source = template.format("args.left", "args.right")
    quick, full = Condition(source, NAMES), Condition(source, NAMES)
    assert quick.expression.direct is not None
    full.expression.direct = None
    for left in ARGS.values():
        for right in ARGS.values():
            step = call("refund", {"left": left, "right": right})
            assert gist(quick(step)) == gist(full(step)), (left, right)


def test_a_loop_past_the_budget_is_still_an_error():
    rule = Condition("args.n.all(x, args.n.all(y, x == y))", NAMES)
    statuses = [rule(call("refund", {"n": [1] * size})).status for size in (20, 400)]
    assert statuses == ["passed", "error"]
