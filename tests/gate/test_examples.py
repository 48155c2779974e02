import pytest

from tracekit import Step
from tracekit.errors import GuardsError
from tracekit.gate import gate_from_text

RULE = """
policy:
  - {allow: Bash}
  - name: no-purge
    deny: Bash
    when: args.command.contains("purge")
    examples:
"""


def test_examples_that_hold_load_and_go_with_their_rule():
    gate = gate_from_text(RULE + "      {stops: [acme purge], passes: [{command: acme list}]}")
    found = [(each.is_stopped, each.step.args["command"]) for each in gate.examples]
    assert found == [(True, "acme purge"), (False, "acme list")]
    assert gate.without("no-purge").examples == ()


@pytest.mark.parametrize(
    ("examples", "complaint"),
    [
        ("stops: [acme PURGE]", 'guards.yaml:8: .*no-purge lets "acme PURGE" through'),
        (
            "passes: [grep purge notes]",
            "guards.yaml:8: .*listed under `passes`, but no-purge stops",
        ),
        ("stops: [{cmd: acme purge}]", "guards.yaml:8: This example cannot be judged"),
    ],
)
def test_an_example_that_its_rule_gets_wrong_stops_the_load(examples, complaint):
    with pytest.raises(GuardsError, match=complaint):
        gate_from_text(f"{RULE}      {examples}")


def test_a_live_patch_is_judged_by_where_its_files_lead(tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "out").symlink_to(tmp_path)
    text = "workspace: work\ntools: {patch: {paths: [text]}}\npolicy: [{allow: patch, paths: [.]}]"
    gate = gate_from_text(text, folder=tmp_path)

    def outcome(file):
        args = {"text": f"*** Begin Patch\n*** Add File: {file}\n+x\n*** End Patch"}
        return gate.decide(Step(tool="patch", args=args, facts=gate.observe("patch", args))).outcome

    assert (outcome("a.py"), outcome("out/a.py")) == ("allow", "deny")


def test_a_rule_on_answers_is_told_that_examples_are_calls():
    rule = "{name: calm, steps: [answer], require: text != 'buy', examples: {stops: [buy]}}"
    with pytest.raises(GuardsError, match="Examples are tool calls, and calm looks at no call"):
        gate_from_text(f"verifiers: [{rule}]")
