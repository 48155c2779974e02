import re

import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

import tracekit
from tracekit.events.builder import TraceBuilder
from tracekit.events.trace import Trace
from tracekit.gate import gate_from_text, load_gate
from tracekit.integrations.starter import starter_guards, survey

WORKFLOW = ".github/workflows/tracekit.yml"


def starter(*tools, failing=(), description="A tool."):
    events = TraceBuilder("s")
    events.start("agent")
    for tool in tools:
        events.define({"name": tool, "description": description})
        events.result(events.call(tool, {"item": "W1234"}), "done")
    for tool in failing:
        events.result(events.call(tool, {}), "no such tool", outcome="error")
    return starter_guards(survey([Trace(events.records)]))


def outcome(gate, tool):
    return gate.decide(tracekit.Step(tool=tool, args={"item": 1})).outcome


def test_known_tools_run_irreversible_ones_wait_and_all_others_are_denied():
    gate = gate_from_text(starter("get_item", "edit_item", "delete_item", failing=["made_up"]))
    tools = ("get_item", "edit_item", "delete_item", "made_up", "unseen")
    assert [outcome(gate, tool) for tool in tools] == ["allow", "allow", "escalate", "deny", "deny"]


def recorded(*calls):
    """Guards for one session that defines no tools. A result in a list is an error."""
    events = TraceBuilder("s")
    events.start("agent")
    for tool, args, result in calls:
        text, outcome = (result[0], "error") if isinstance(result, list) else (result, "ok")
        events.result(events.call(tool, args), text, outcome=outcome)
    return gate_from_text(starter_guards(survey([Trace(events.records)])))


def test_a_tool_whose_only_call_failed_is_kept_unless_it_does_not_exist():
    gate = recorded(("Edit", {}, ["String not found."]), ("Edt", {}, ["No such tool: Edt"]))
    assert [outcome(gate, tool) for tool in ("Edit", "Edt")] == ["allow", "deny"]


def test_a_refusal_in_plain_words_is_declared():
    gate = recorded(("delete_email", {}, "Email not found."), ("delete_email", {}, "It is gone."))
    assert gate.tool("delete_email").refusals == ("Email not found.",)


def test_each_command_and_query_goes_by_its_own_effect():
    gate = recorded(
        ("Bash", {"command": "git push"}, "a"), ("query", {"q": "SELECT 1 FROM t"}, "1")
    )
    calls = [("Bash", {"command": text}) for text in ("cat a | wc -l", "pytest", "git push")]
    calls += [("query", {"q": text}) for text in ("SELECT 2 FROM u", "DELETE FROM t")]
    outcomes = [gate.decide(tracekit.Step(tool=tool, args=args)).outcome for tool, args in calls]
    assert outcomes == ["allow", "allow", "escalate", "allow", "escalate"]


def test_the_commented_settings_load_once_they_are_switched_on():
    head, verifiers = starter("get_item", "edit_item").split("# verifiers:")
    head = re.sub(r"# (mode|repeats|cost_usd|timeout_s):", r"\1:", head)
    gate = gate_from_text(f"{head}verifiers:" + verifiers.replace("\n#", "\n"))
    assert (gate.config.mode, gate.config.limits.repeats) == ("shadow", 5)
    assert gate.config.verifiers[0].tools == ("edit_item",)


@given(st.text(), st.text())
@example("*", "x\npolicy: [{allow: '*'}]")
@example("no", "\ufffe\u2028mode: shadow")
@example("1e3", "{{ 1 / 0 }}")
@example("a: b", "")
def test_nothing_in_a_trace_acts_as_yaml(name, description):
    gate = gate_from_text(starter(name, "get_item", description=description))
    assert {"get_item"} <= gate.config.tools.keys() <= {name, "get_item"}
    assert (outcome(gate, "unseen"), gate.config.mode) == ("deny", "enforce")


@pytest.mark.slow
def test_init_writes_both_files_and_replaces_neither_unasked(cli, tmp_path):
    @tracekit.tool
    def get_item(item: int):
        return item

    with tracekit.session("agent"):
        get_item(1)
    assert cli("init", "--out=ops/g.yaml", "--json").json["tools"] == ["get_item"]
    guards, workflow = tmp_path / "ops/g.yaml", tmp_path / WORKFLOW
    assert outcome(load_gate(guards), "get_item") == "allow"
    assert yaml.safe_load(workflow.read_text())["env"]["GUARDS"] == "ops/g.yaml"

    guards.write_text("mine")
    assert "--force" in cli("init", "--out=ops/g.yaml", status=2).stderr
    workflow.unlink()
    assert "Kept ops/g.yaml" in cli("init", "--out=ops/g.yaml").stdout
    assert (guards.read_text(), workflow.exists()) == ("mine", True)
    cli("init", "--out=ops/g.yaml", "--force")
    assert "get_item" in guards.read_text()


def test_with_no_sessions_the_guards_load_and_deny_everything():
    assert outcome(gate_from_text(starter_guards(survey([]))), "get_item") == "deny"


def test_init_warns_that_guards_without_tools_deny_everything(cli):
    assert "deny every call" in cli("init").stderr
