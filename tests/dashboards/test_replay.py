import pytest

import tracekit
from tracekit.dashboards.data.guards import limits_at
from tracekit.dashboards.data.origins import origins
from tracekit.dashboards.data.problems import Surveys
from tracekit.dashboards.data.replay import Stories, Story, StoryRow
from tracekit.dashboards.view import steps
from tracekit.dashboards.view.conversation import conversation
from tracekit.dashboards.view.details import details, raw_events
from tracekit.dashboards.view.nodes import Node, el
from tracekit.events.builder import TraceBuilder
from tracekit.events.trace import Trace
from tracekit.importers import Report, read_traces
from tracekit.store import Store
from tracekit.store.audit.erasing import erase


def story_of(script):
    """`u` is the user. Any other letter is a call of that tool, which fails if it is a capital."""
    events = TraceBuilder("s")
    events.start("test")
    for letter in script:
        if letter == "u":
            events.message({"role": "user", "content": "go on"})
        else:
            call = events.call(letter.lower(), {})
            events.result(call, "", outcome="error" if letter.isupper() else "ok")
    return Story(Trace(events.records))


def words(*children):
    parts = el("", children).children
    return " ".join(words(part.children) if isinstance(part, Node) else part for part in parts)


def opening(story):
    return Surveys(Stories(Store().load)).of(story).opening


def everything_about(place, stories):
    lineage = stories.lineage(place)
    listed = steps.step_list(lineage, Surveys(stories), None)
    around = listed, steps.chain(lineage), conversation(place, 1)
    return words(details(lineage), raw_events(place.row), around)


@pytest.mark.parametrize(
    ("script", "folded"),
    [
        ("RRRR", "r r r r"),
        ("aRRRRRa", "a r5 a"),
        ("RRReRRReR", "r7"),
        ("RRRRRuRRRRR", "r5 user r5"),
        ("RRRRRXRRRRR", "r5 x r5"),
        ("RRRRRr", "r5 r"),
        ("RRRRRabcdefRRRRR", "r5 a b c d e f r5"),
        ("AB" * 6, "a6 b"),
    ],
)
def test_repeats_fold_but_hide_no_user_and_no_lone_problem(script, folded):
    shown = [
        s.first.head.name + (str(len(s.repeats)) if s.is_loop else "")
        for s in story_of(script).stretches[1:]
    ]
    assert " ".join(shown) == folded


def test_a_loop_of_calls_that_succeed_is_a_problem_too():
    assert opening(story_of("uab" + "e" * 9)).row.head.name == "e"
    assert opening(story_of("uabe")).row.head.kind == "input"


def test_each_value_is_traced_to_the_newest_message_or_result_before_the_call():
    events = TraceBuilder("s")
    events.start("test")
    events.message({"role": "user", "content": "I am ada@example.com"})
    events.result(events.call("find", {}), {"order": "W1", "other": "W22"})
    events.message({"role": "assistant", "content": "I will say late"})
    call = events.call("act", {"to": "ada@example.com", "ids": ["W1", "W2"], "why": "late"})
    events.result(call, "W2")
    story = Story(Trace(events.records))
    found = origins([StoryRow(story, story.row(call.event_id))])
    assert {o.path: o.source and o.source.event_id for o in found} == {
        "to": "s:1",
        "ids[0]": "s:2",
        "ids[1]": None,
        "why": None,
    }


@tracekit.tool
def pay(amount: int):
    return "paid"


@pytest.mark.parametrize(("mode", "status"), [("enforce", "denied"), ("shadow", "ok")])
def test_a_denial_shows_its_rule_values_and_budget(tmp_path, mode, status):
    guards = tmp_path / "guards.yaml"
    rule = "verifiers: [{name: small, tools: [pay], require: args.amount < 10}]"
    guards.write_text(f"mode: {mode}\nlimits: {{steps: 7}}\n{rule}")
    with tracekit.session("test", id="s", guards=guards):
        for amount in (1, 55):
            tracekit.Harness([pay]).run(
                {"function": {"name": "pay", "arguments": {"amount": amount}}}
            )
    story = Story(Store().load("s"))
    place = opening(story)
    shown = words(details([place]))
    assert place.row.status == status
    assert "deny small" in shown and "args.amount 55" in shown
    assert ("not enforced" in shown) == (mode == "shadow")
    assert (place.history.count(), limits_at(story.trace, place.row.head)) == (1, {"steps": 7})


def test_a_sub_session_opens_within_its_parent_and_survives_erasure():
    @tracekit.tool
    def delegate():
        with tracekit.session("inner", id="child", input="the small task"):
            pay(3)

    with tracekit.session("outer", id="parent", input="the big task"):
        delegate()
    stories = Stories(Store().load)
    child = stories.session("child")
    place = StoryRow(child, next(row for row in child.rows if row.is_call))
    lineage = stories.lineage(place)
    listed = steps.step_list(lineage, Surveys(stories), None)
    for shown in (words(listed), words(steps.chain(lineage))):
        order = [shown.index(each) for each in ("big task", "delegate", "small task", "amount")]
        assert order == sorted(order)

    erase(Store(), ["parent", "child"])
    stories = Stories(Store().load)
    shown = everything_about(stories.at(place.event_id), stories)
    assert "erased" in shown and "task" not in shown


def test_real_sessions_lose_no_event_and_can_be_drawn(shared_data):
    folders = ("claude-code", "codex", "atif", "langfuse", "langsmith", "otlp", "anthropic")
    files = [file for name in folders for file in (shared_data / "formats" / name).iterdir()]
    traces = {trace.session_id: trace for trace in read_traces(files, Report())}
    stories = Stories(lambda name: traces.get(name) or Store().load(name))
    assert len(traces) > 20
    for name, trace in traces.items():
        story = stories.session(name)
        shown = [e.seq for stretch in story.stretches for row in stretch.rows for e in row.events]
        assert sorted(shown) == list(range(len(trace.records)))
        for row in story.rows[:: len(story.rows) // 8 + 1]:
            assert f"#{row.head.seq}" in everything_about(StoryRow(story, row), stories)


def test_a_fold_does_not_hide_a_denial_by_another_rule(tmp_path):
    guards = tmp_path / "g.yaml"
    guards.write_text("{limits: {steps: 6}, policy: [{allow: other}]}")
    with tracekit.session("s", id="s", guards=guards):
        for _ in range(7):
            with pytest.raises(tracekit.Denied):
                tracekit.tool(lambda: None, name="send")()
    calls = [s for s in Story(Store().load("s")).stretches if s.first.is_call]
    assert [len(stretch.repeats) for stretch in calls] == [6, 1]
