import pytest

from tracekit import Step
from tracekit.gate import gate_from_text


def decide(condition, value, tools="{}"):
    gate = gate_from_text(f"tools: {tools}\nverifiers:\n  - require: >-\n      {condition}")
    return gate.decide(Step(tool="run", args={"x": value}))


@pytest.mark.parametrize(
    ("condition", "good", "bad", "unreadable"),
    [
        ('shell(args.x).all(c, c.program != "rm")', "echo rm", "ls | xargs rm", "$TOOL"),
        ('shell(args.x).all(c, !("-r" in c.options))', ["rm", "a"], ["rm", "-fr", "a"], [1]),
        ('sql(args.x).all(s, !("pay" in s.tables))', "SELECT pay FROM a", "SELECT * FROM Pay", "("),
        ('sql(args.x, "sqlite")[0].type == "select"', "SELECT 1", "DELETE FROM a", "SELECT '"),
        ('url(args.x).path.startsWith("/api")', "https://a.example/api", "http://a.example", "x"),
        (
            'address(args.x).all(a, a.domain == "a.example")',
            "B <b@A.example>",
            ["b@c.example"],
            "@",
        ),
    ],
)
def test_a_rule_reads_the_parsed_form_and_denies_what_has_none(condition, good, bad, unreadable):
    assert decide(condition, good).outcome == "allow"
    assert decide(condition, bad).outcome == "deny" and not decide(condition, bad).error
    assert decide(condition, unreadable).outcome == "deny"


@pytest.mark.parametrize(
    ("tool", "value", "effect"),
    [
        ("{effect: irreversible, kinds: {x: shell}}", "ls -l", "read"),
        ("{effect: read, kinds: {x: shell}}", "ls; rm a", "irreversible"),
        ("{kinds: {x: sql}}", "SELECT 1", "read"),
        ("{kinds: {x: sql}}", "UPDATE a SET b = 1", "write"),
        ("{kinds: {x: sql}}", "SELECT 1; DROP TABLE a", "irreversible"),
        ("{effect: read, kinds: {x: sql}}", "SELECT '", "irreversible"),
        ("{effect: write}", "SELECT 1", "write"),
        ("{}", "anything", "irreversible"),
    ],
)
def test_a_rule_reads_the_effect_of_the_call(tool, value, effect):
    assert decide(f'effect() == "{effect}"', value, f"{{run: {tool}}}").outcome == "allow"


def test_a_named_value_may_still_be_called_as_one_of_these_functions_is():
    gate = gate_from_text("let: {url: args.x, effect: '1'}\nverifiers: [{require: url == effect}]")
    assert gate.decide(Step(args={"x": 1})).outcome == "allow"
