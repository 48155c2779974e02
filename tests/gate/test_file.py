import json
import pickle
from pathlib import Path

import jsonschema
import pytest
import yaml

from tests.guarding import call, gate
from tracekit.errors import GuardsError
from tracekit.gate import gate_from_text, load_gate
from tracekit.gate.editor_schema import json_schema

ROOT = Path(__file__).parents[2]
TOOLS = """\
tools:
  refund: {schema: {properties: {amount: {type: number}}}}
"""
LIMIT = "policy:\n  - allow: refund\n  - deny: refund\n    when: args.amount > 200\n"


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("version: 1\npolcy: []", 2, 'no key "polcy". Did you mean "policy"?'),
        ("tools:\n  a:\n    retry: {max_atempts: 2}", 3, 'Did you mean "max_attempts"?'),
        ("verifiers:\n  - grounded:\n      args: a\n      source: user", 4, 'mean "sources"?'),
        ("limits:\n  steps: 5\n  steps: 9", 3, '"steps" is given twice. It is on line 2 too'),
        ("limits:\n  cost_usd: -1", 2, "greater than or equal to 0"),
        ("limits:\n  cost_usd: .nan", 2, "finite"),
        ("tools:\n  a: {effect: reed}", 2, "'read', 'write' or 'irreversible'"),
        ("version: 2", 1, "should be 1"),
        ("policy:\n  - roles: [a]", 2, "exactly one of allow, deny, escalate"),
        ("policy:\n  - {allow: a, deny: a}", 2, "not allow and deny"),
        ("policy:\n  - allow: a\n    roles:", 3, "`roles` has no value"),
        ("tools:\n  a:\n    sandbox:", 3, "`sandbox` has no value"),
        ("limits:\n  cost_usd:", 2, "`cost_usd` has no value"),
        ("verifiers:\n  - total: {max: 500, of: }", 2, "`of` has no value"),
        ("limits:\n  steps: !!int ''", 2, "not a number"),
        ("policy:\n  - allow: a\n    roles: []", 3, "should not be empty"),
        ("version: 1\npolicy:\n  # - allow: a", 2, "`policy` has no rules"),
        ("policy:\n  - allow: a\n    expires: 20270101", 3, "write a date"),
        ("policy:\n  - allow: a\n    paths: [.]", 2, "which arguments of a are `paths`"),
        ("policy:\n  - deny: '*'\n    capabilities: exec", 2, "No tool has `capabilities`"),
        ("policy:\n  - deny: a\n    when: !context.ok", 3, "in quotes"),
        ("policy:\n  - deny: a\n    when: ! context.ok", 3, "needs quotes"),
        ("policy:\n  - deny: a\n    when: args.x >", 3, "not valid CEL"),
        ("policy:\n  - deny: a\n    when: arg.x > 1", 3, 'function "arg". Did you mean "args"?'),
        ("verifiers:\n  - require: lates('a') != null", 2, 'Did you mean "latest"?'),
        ("verifiers:\n  - require: latest('a', 'b') != null", 2, "latest is a function that takes"),
        ("verifiers:\n  - require: sum(1) > 0", 2, "sum cannot be called with (int)"),
        ("verifiers:\n  - require: args.x.matches('(')", 2, "not a regular expression"),
        ("verifiers:\n  - require: true\n    reason: '{nothing}'", 3, '"nothing"'),
        ("verifiers:\n  - let: {args: '1'}\n    require: true", 2, '"args" is taken'),
        ("verifiers:\n  - {name: a, once: true}\n  - {name: a, once: true}", 3, '"a" is taken'),
        ("verifiers:\n  - total: {of: amount}", 2, "`total` needs `max`"),
        ("verifiers:\n  - {tools: a, supported: true}", 2, "An answer has no tool"),
        ("verifiers:\n  - python: os:getcwd", 2, "rules only"),
        ("verifiers:\n  - schema: os:PathLike", 2, "rules only"),
        ("tools:\n  a:\n    schema: {type: strin}", 3, "not a JSON Schema"),
        (
            TOOLS + "policy:\n  - allow:\n    - refnud",
            5,
            'no tool "refnud". Did you mean "refund"?',
        ),
        (TOOLS + "policy:\n  - deny: [payout]", 4, 'no tool "payout"'),
        (TOOLS + "limits:\n  calls: {refunds: 1}", 4, 'no tool "refunds"'),
        (TOOLS + "verifiers:\n  - require: latest('refnd') != null", 4, 'no tool "refnd"'),
        ("policy:\n  - allow: refund\n  - deny: refand", 3, 'Did you mean "refund"?'),
        (
            TOOLS + "policy:\n  - deny: refund\n    when: args.amuont > 1",
            5,
            'refund has no argument "amuont". Did you mean "amount"?',
        ),
        (TOOLS + "let:\n  a: args.amont\nverifiers:\n  - require: a > 1", 4, 'argument "amont"'),
        (TOOLS + "verifiers:\n  - tools: refund\n    once: order", 5, 'no argument "order"'),
        ("tools:\n\ta: 1", 2, "not valid YAML"),
        ("a: \0", 1, "not valid YAML"),
        ("", 1, "at the least `version: 1`"),
        ("a: &a [*a]", 1, "nested more than"),
        ("a: " + "[" * 5000, 1, "nested more than"),
        ("extends: ../other.yaml", 1, "in the same folder"),
    ],
)
def test_a_mistake_is_refused_with_its_line_and_cause(text, line, words):
    with pytest.raises(GuardsError) as refusal:
        gate_from_text(text)
    assert str(refusal.value).startswith(f"guards.yaml:{line}: ")
    assert words in str(refusal.value)


def test_an_alias_bomb_is_refused():
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    with pytest.raises(GuardsError, match="aliases spelt out"):
        gate_from_text("\n".join(["a0: &a0 x", *levels]))


def test_a_file_that_is_too_large_missing_or_not_utf8_is_refused(tmp_path):
    path = tmp_path / "guards.yaml"
    with pytest.raises(GuardsError, match="No such file"):
        load_gate(path)
    path.write_text("#" * 2**21)
    with pytest.raises(GuardsError, match="1 MiB"):
        load_gate(path)
    path.write_bytes(b"version: 1\n# caf\xe9")
    with pytest.raises(GuardsError, match=r"guards\.yaml:2: This is not UTF-8"):
        load_gate(path)


def test_a_file_saved_on_windows_is_the_same_guards(tmp_path):
    (tmp_path / "a.yaml").write_text(LIMIT)
    (tmp_path / "b.yaml").write_text(LIMIT, encoding="utf-8-sig", newline="\r\n")
    assert load_gate(tmp_path / "a.yaml").digest == load_gate(tmp_path / "b.yaml").digest


def test_yaml_does_not_turn_names_into_other_things():
    guards = gate("policy: [{allow: ship, roles: [no], resources: {zip: [02134]}}]")
    assert guards.decide(call("ship", {"zip": "02134"}, role="no")).outcome == "allow"


def test_null_means_something_in_a_schema():
    guards = gate("""
        tools: {a: {schema: {properties: {n: {const: null}}}}}
        verifiers: [{schema: {default: null}}]
    """)
    assert [guards.decide(call("a", {"n": n})).outcome for n in (None, 1)] == ["allow", "deny"]


def test_anchors_and_merges_work():
    tools = gate("tools: {a: &r {effect: read, timeout_s: 1}, b: {<<: *r, timeout_s: 2}, c: }").tool
    assert (tools("b").effect, tools("b").timeout_s, tools("c").effect) == ("read", 2, None)


def test_a_signature_shows_up_a_misspelling_that_the_file_alone_cannot():
    guards = gate("policy:\n  - deny: refund\n    when: args.amuont > 1 || has(args.coupon)")
    guards.check_spelling({"refund": {"properties": {"amuont": {}}}, "get_order": None})
    with pytest.raises(GuardsError, match=r'guards\.yaml:3: refund has no argument "amuont"'):
        guards.check_spelling({"refund": {"properties": {"amount": {}}}})
    with pytest.raises(GuardsError, match=r'guards\.yaml:2: There is no tool "refund"'):
        guards.check_spelling({"refunds": None})


def test_a_gate_is_reused_until_a_file_changes(tmp_path):
    path, code = tmp_path / "guards.yaml", tmp_path / "mine.py"
    path.write_text("verifiers: [{python: 'mine.py:check'}]")
    code.write_text("def check(step): return True")
    first = load_gate(path)
    assert load_gate(path) is first
    code.write_text("def check(step): return False")
    second = load_gate(path)
    assert [g.decide(call()).outcome for g in (first, second)] == ["allow", "deny"]
    assert first.digest != second.digest
    assert list(second.files) == ["guards.yaml", "mine.py"]


def test_a_pickled_gate_is_the_same_gate_even_if_its_file_has_changed(tmp_path):
    path = tmp_path / "guards.yaml"
    path.write_text(LIMIT)
    whole = load_gate(path)
    pickles = [pickle.dumps(whole), pickle.dumps(whole.without("deny-refund"))]
    path.unlink()
    outcomes = [pickle.loads(p).decide(call("refund", {"amount": 201})).outcome for p in pickles]
    assert outcomes == ["deny", "allow"]


def test_a_file_adds_to_the_one_that_it_extends(tmp_path):
    base, path = tmp_path / "base.yaml", tmp_path / "more.yaml"
    base.write_text("limits: {steps: 5, tokens: 9}\nlet: {a: args.amount}\n" + LIMIT)
    more = (
        "extends: base.yaml\nlimits: {steps: 7}\nlet: {b: a * 2}\npolicy:\n  - escalate: refund\n"
    )
    path.write_text(more + "    when: b > 100")
    guards = load_gate(path)
    assert (guards.config.limits.steps, guards.config.limits.tokens) == (7, 9)
    outcomes = [guards.decide(call("refund", {"amount": n})).outcome for n in (1, 51, 201)]
    assert outcomes == ["allow", "escalate", "deny"]

    path.write_text(more + "    when: c > 100")
    with pytest.raises(GuardsError, match=r"more\.yaml:6: "):
        load_gate(path)
    base.write_text(LIMIT + "    reason: '{c}'")
    path.write_text("extends: base.yaml\npolicy: [{allow: other}]")
    with pytest.raises(GuardsError, match=r"base\.yaml:5: "):
        load_gate(path)
    base.write_text("extends: more.yaml")
    with pytest.raises(GuardsError, match="extend itself"):
        load_gate(path)


def test_the_schema_for_editors_is_current():
    published = json.loads((ROOT / "docs" / "guards.schema.json").read_text())
    remedy = "python -m tracekit.gate.editor_schema > docs/guards.schema.json"
    assert published == json_schema(), f"Run: {remedy}"


def test_the_schema_for_editors_takes_the_examples_and_flags_a_wrong_key():
    validator = jsonschema.Draft202012Validator(json_schema())
    for domain in ("retail", "airline"):
        for path in (ROOT / "examples" / domain).glob("*.yaml"):
            validator.validate(yaml.safe_load(path.read_text()))
    assert not validator.is_valid({"verifiers": [{"once": {"pre": "id"}}]})
