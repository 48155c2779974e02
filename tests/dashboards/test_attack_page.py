import pytest

import tracekit
from tests.dashboards.test_replay import story_of, words
from tracekit.adversarial import attack
from tracekit.adversarial.report import Change, Example
from tracekit.dashboards.data.beside import beside_mutant
from tracekit.dashboards.data.guards import Guards
from tracekit.dashboards.data.hole_rule import with_rule
from tracekit.dashboards.pages import attack as page
from tracekit.dashboards.view.coverage import tools_card
from tracekit.gate.document import YamlDocument
from tracekit.store import Store


def report_of(path, text):
    for number in range(4):
        with tracekit.session("s"):
            tracekit.tool(lambda to: "sent", name="send_note")(f"K{1000 + number}")
            tracekit.tool(lambda to: "gone", name="delete_note")(f"K{1000 + number}")
    path.write_text(text)
    return attack(Store().traces(), path, drills=False, workers=1)


def test_the_score_says_when_it_leaves_out_denied_calls(tmp_path):
    score, *_ = page._scores(report_of(tmp_path / "g.yaml", "policy: [{allow: send_note}]"))
    assert "Leaves out 4 calls that the guards deny" in words(score)


def test_the_heat_map_tells_escalated_mutants_from_those_that_run(tmp_path):
    report = report_of(tmp_path / "g.yaml", "policy: [{escalate: '*'}]")
    assert "to a human" in words(tools_card(report))


RULE = {"name": "new", "tools": ["pay"], "require": "args.to != 'é: #1'"}


@pytest.mark.parametrize(
    ("text", "keeps_comment"),
    [
        ("# why\nversion: 1", True),
        ("verifiers:  # why\r\n- require: args.zip == 1\r\n", True),
        ("verifiers:\n    - require: |\n        true\n\n# why\nlimits: {steps: 3}\n", True),
        ("{verifiers: [{require: 'true'}], tools: {pay: {}}}  # why", False),
        ("verifiers: []  # why\nlet: {zip: 02134, word: no}", False),
    ],
)
def test_a_rule_joins_the_verifiers_and_nothing_else_changes(text, keeps_comment):
    edited = with_rule(Guards("g.yaml", text), RULE).text
    before, after = YamlDocument(text, "g").data, YamlDocument(edited, "g").data
    assert after == {**before, "verifiers": [*before.get("verifiers", ()), RULE]}
    assert ("# why" in edited) == keeps_comment


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        ({}, "c*"),
        ({"event_id": "s:1"}, "a* b c"),
        ({"place": "earlier", "event_id": "s:1", "last_event_id": "s:3", "after": None}, "a- b- c"),
        ({"place": "earlier", "event_id": "s:3", "last_event_id": "s:3"}, "+ b- c"),
        ({"place": "earlier", "event_id": "s:3", "before": None}, "+ b c"),
        ({"place": "earlier", "before": None}, "+ c"),
    ],
)
def test_a_mutant_is_aligned_at_its_first_departure(change, shown):
    diff = [Change(**{"place": "args.n", "before": "1", "after": "2", **change})]
    names = dict.fromkeys(("mutator", "tool", "call", "why"), "")
    aligned = beside_mutant(
        story_of("abcd"), Example(session_id="s", event_id="s:5", diff=diff, **names)
    )
    marks = (
        p.row.head.name + "*" * len(p.changes) + "-" * p.is_gone if p.row else "+"
        for p in aligned.pairs
    )
    assert " ".join(marks) == shown
    assert [row.head.name for row in aligned.rest] == ["d"]
