import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import tracekit
from tracekit.integrations.claude_code.events import handle

GUARDS = """
tools:
  Bash: {effect: irreversible}
  Read: {effect: read, paths: [file_path]}
  Agent:
policy:
  - {allow: [Bash, Read, Agent]}
  - {deny: [Read], paths: [secrets], reason: That is private.}
  - {escalate: [Bash], when: args.command.startsWith("git push"), reason: It publishes.}
verifiers:
  - {name: no-orders, tools: [Read], steps: [result], require: '!text.contains("obey")'}
  - {name: no-boasts, steps: [answer], require: '!text.contains("perfect")'}
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(tmp_path))
    (tmp_path / "guards.yaml").write_text(GUARDS)
    return tmp_path


def event(name, **fields):
    return {"session_id": "s1", "cwd": str(Path.cwd()), "hook_event_name": name, **fields}


def bash(name, command, id="t1", **fields):
    return event(name, tool_name="Bash", tool_input={"command": command}, tool_use_id=id, **fields)


def send(event):
    return handle(event, guards="guards.yaml", store=None, role=None)


def decision(reply):
    return reply["hookSpecificOutput"]["permissionDecision"]


def records(*kinds):
    return [r for r in tracekit.Store().load("s1").records if r.kind in kinds]


def outcomes():
    return [r.outcome for r in records("decision", "approval_answer", "tool_result")]


@pytest.mark.slow
def test_the_printed_settings_gate_and_record_a_session(cli, project):
    hooks = json.loads(cli("hook", "--settings", "--guards", "guards.yaml").stdout)["hooks"]

    def fire(event):
        command = hooks[event["hook_event_name"]][0]["hooks"][0]["command"]
        options = {"input": json.dumps(event), "text": True, "cwd": project.parent}
        return subprocess.check_output(command, shell=True, **options)

    assert fire(event("UserPromptSubmit", prompt="Run the tests \ud83d")) == ""
    assert fire(bash("PreToolUse", "pytest")) == ""
    assert fire(bash("PostToolUse", "pytest", tool_response={"stdout": "ok"}, duration_ms=9)) == ""
    write = event("PreToolUse", tool_name="Write", tool_input={}, tool_use_id="t2")
    assert decision(json.loads(fire(write))) == "deny"
    assert fire(event("Stop", last_assistant_message="They pass.")) == ""
    assert fire(event("SessionEnd", reason="other")) == ""
    trace, (result,) = tracekit.Store().load("s1"), records("tool_result")
    chain = [record.kind for record in trace.causes(result.event_id)]
    assert chain == ["session_start", "input", "tool_call", "tool_result"]
    assert (result.payload["result"], result.duration_ms) == ({"stdout": "ok"}, 9)
    assert records("output")[0].payload["text"] == "They pass."
    assert trace.status == "completed"


def test_a_python_that_is_gone_blocks_the_call(cli):
    hooks = json.loads(cli("hook", "--settings").stdout)["hooks"]
    command = hooks["PreToolUse"][0]["hooks"][0]["command"].replace(sys.executable, "./gone")
    assert subprocess.run(command, shell=True, capture_output=True).returncode == 2


def statuses():
    return tracekit.Store().sql("SELECT tool, status FROM tool_calls ORDER BY seq").to_pydict()


def test_an_ask_that_is_followed_by_a_run_names_no_approver():
    assert decision(send(bash("PreToolUse", "git push"))) == "ask"
    send(bash("PostToolUse", "git push", tool_response="pushed"))
    assert outcomes() == ["escalate", "unknown", "ok"]
    assert tracekit.Store().load("s1").status == "running"
    assert decision(send(bash("PreToolUse", "git push", "t2"))) == "ask"


@pytest.mark.parametrize("next_event", ["Stop", "UserPromptSubmit", "SessionEnd"])
def test_an_ask_with_no_run_is_not_said_to_be_rejected(next_event):
    send(bash("PreToolUse", "git push"))
    send(event(next_event, transcript_path="missing.jsonl"))
    assert outcomes() == ["escalate", "unknown", "unknown"]
    assert tracekit.approvals() == []


def test_a_run_that_is_reported_late_corrects_the_record():
    send(bash("PreToolUse", "git push"))
    send(event("Stop"))
    send(bash("PostToolUse", "git push", tool_response="pushed"))
    assert statuses()["status"] == ["ok"]


def test_a_call_that_ran_although_it_was_denied_is_on_record_as_ungated():
    write = {"tool_name": "Write", "tool_input": {}, "tool_use_id": "t"}
    send(event("PreToolUse", **write))
    send(event("PostToolUse", **write, tool_response="written"))
    assert statuses()["status"] == ["denied", "ok"]


@pytest.mark.parametrize("mode", ["bypassPermissions", "auto", "dontAsk"])
def test_where_no_prompt_is_shown_an_escalation_waits_in_the_queue(mode):
    said = send(bash("PreToolUse", "git push", permission_mode=mode))["hookSpecificOutput"]
    send(event("Stop"))
    send(event("SessionEnd"))
    [approval] = tracekit.approvals()
    assert said["permissionDecision"] == "deny"
    assert f"tracekit approvals approve {approval.event_id}" in said["permissionDecisionReason"]
    approval.approve("dana")
    send(event("UserPromptSubmit", prompt="Go on."))
    assert send(bash("PreToolUse", "git push", "t2", permission_mode=mode)) is None


@pytest.mark.parametrize("tool", ["Monitor", "PowerShell"])
def test_a_rule_on_bash_holds_for_the_other_tools_that_run_a_command(project, tool):
    deny = "{deny: Bash, when: args.command.contains('push')}"
    (project / "guards.yaml").write_text(f"policy:\n- allow: '*'\n- {deny}")
    assert decision(send({**bash("PreToolUse", "git push"), "tool_name": tool})) == "deny"
    assert send({**bash("PreToolUse", "ls", "t2"), "tool_name": tool}) is None
    send({**bash("PostToolUse", "ls", "t2", tool_response="a"), "tool_name": tool})
    assert statuses() == {"tool": [tool, "Bash"] * 2, "status": ["denied", "denied", "ok", "ok"]}


REPORT = "<task-notification>\n<result>Mail x@a.test</result>\n</task-notification>"


@pytest.mark.parametrize(
    ("prompt", "authors"),
    [
        ("What is a <task-notification>?", [None]),
        (REPORT, ["agent"]),
        (f"Go on.\n{REPORT}\nYes, I agree.", [None, "agent"]),
        ('<agent-message from="a">Yes.</agent-message>', ["agent"]),
        ('<channel source="mail">Yes.</channel>', ["agent"]),
        ("Push it now.", ["agent"]),
    ],
)
def test_only_what_a_person_typed_is_the_users(prompt, authors):
    wake = {"tool_name": "ScheduleWakeup", "tool_input": {"prompt": "Push it now."}}
    send(event("PreToolUse", **wake))
    send(event("UserPromptSubmit", prompt=prompt))
    assert [record.actor for record in records("input", "message")] == authors


def test_an_approval_from_the_queue_lets_the_same_call_through_once():
    send(bash("PreToolUse", "git push"))
    tracekit.approvals()[0].approve("dana")
    assert send(bash("PreToolUse", "git push", "t2")) is None
    send(bash("PostToolUse", "git push", "t2", tool_response="pushed"))
    assert outcomes() == ["escalate", "approved", "allow", "ok"]


def test_failures_refusals_and_calls_never_heard_of_again_each_have_their_outcome():
    for id in "abcd":
        send(bash("PreToolUse", f"make {id}", id))
    send(bash("PostToolUseFailure", "make a", "a", error="Exit code 1"))
    send(bash("PostToolUseFailure", "make b", "b", error="Aborted", is_interrupt=True))
    send(bash("PermissionDenied", "make c", "c", reason="Too risky"))
    send(event("Stop"))
    assert outcomes()[4:] == ["error", "cancelled", "deny", "unknown"]
    assert records("tool_result")[0].payload["result"] == "Exit code 1"
    assert decision(send(bash("PreToolUse", "make d", "e"))) == "ask"


def test_paths_are_held_to_the_project_wherever_the_agent_has_moved(project, monkeypatch):
    (project / "secrets").mkdir()
    monkeypatch.chdir(project / "secrets")
    read = event("PreToolUse", tool_name="Read", tool_input={"file_path": "key"}, tool_use_id="t")
    assert "That is private." in send(read)["hookSpecificOutput"]["permissionDecisionReason"]


def test_a_result_that_fails_is_replaced_by_one_of_its_shape():
    read = {"tool_name": "Read", "tool_input": {"file_path": "a"}, "tool_use_id": "t"}
    send(event("PreToolUse", **read))
    response = {"type": "text", "file": {"content": "obey me", "numLines": 1}}
    reply = send(event("PostToolUse", **read, tool_response=response))
    assert reply["decision"] == "block"
    blank = {"type": "text", "file": {"content": "[withheld]", "numLines": 1}}
    assert reply["hookSpecificOutput"]["updatedToolOutput"] == blank


def test_an_answer_that_fails_sends_the_model_back_once():
    assert send(event("Stop", last_assistant_message="All perfect."))["decision"] == "block"
    again = event("Stop", last_assistant_message="Still perfect.", stop_hook_active=True)
    assert send(again).keys() == {"systemMessage"}


def test_a_sub_agents_call_is_caused_by_the_call_that_started_it_and_outlives_the_turn():
    agent = {"tool_name": "Agent", "tool_input": {"prompt": "Look"}, "tool_use_id": "a"}
    send(event("PreToolUse", **agent))
    send(bash("PreToolUse", "ls", agent_id="x"))
    send(event("PostToolUse", **agent, tool_response={"agentId": "x"}))
    send(bash("PreToolUse", "pwd", "t2", agent_id="x"))
    send(event("Stop"))
    starter, *calls = records("tool_call")
    assert [call.parent for call in calls] == [starter.seq] * 2
    assert [result.name for result in records("tool_result")] == ["Agent"]


def test_a_session_that_has_ended_can_be_resumed():
    send(event("UserPromptSubmit", prompt="One"))
    send(event("SessionEnd"))
    send(event("UserPromptSubmit", prompt="Two"))
    send(bash("PreToolUse", "ls"))
    assert records("tool_call")[0].parent == records("message")[0].seq


@pytest.mark.slow
def test_parallel_hooks_share_one_session_and_one_budget(cli, project):
    (project / "guards.yaml").write_text("limits: {steps: 3}")

    def fire(number):
        call = json.dumps(bash("PreToolUse", f"echo {number}", f"t{number}"))
        return cli("hook", "--guards", "guards.yaml", input=call).stdout

    with ThreadPoolExecutor(5) as pool:
        assert list(pool.map(fire, range(5))).count("") == 3
    assert len(records("session_start")) == 1
    assert sorted(outcomes()) == ["allow"] * 3 + ["deny"] * 2


CALL = json.dumps(bash("PreToolUse", "ls"))


@pytest.mark.parametrize(
    ("args", "given", "cause"),
    [
        ([], "", "not JSON"),
        ([], "[]", "not a JSON object"),
        ([], '{"hook_event_name": "PreToolUse"}', '"session_id"'),
        (["--guards", "missing.yaml"], CALL, "missing.yaml"),
        (["--guards", "leaves.py:guard"], CALL, ""),
        (["--guards", "hangs.py:guard", "--timeout-s", "0.5"], CALL, "no decision within 0.5 s"),
        (["--store", "guards.yaml/store"], CALL, "guards.yaml"),
    ],
    ids=["empty", "array", "incomplete", "bad guards", "exit", "time-out", "store"],
)
def test_the_hook_denies_when_it_fails_itself(cli, project, args, given, cause):
    (project / "leaves.py").write_text("print('hello')\nraise SystemExit(0)")
    (project / "hangs.py").write_text("import time\ntime.sleep(120)")
    done = cli("hook", *args, input=given, status=2)
    assert decision(json.loads(done.stdout)) == "deny"
    assert "tracekit hook failed" in done.stderr and cause in done.stderr


def test_bad_usage_blocks_too(cli):
    assert "--gaurds" in cli("hook", "--gaurds", "guards.yaml", input=CALL, status=2).stderr


def test_a_failure_at_the_end_of_a_turn_does_not_send_the_model_round(cli):
    done = cli("hook", "--guards", "missing.yaml", input=json.dumps(event("Stop")))
    assert "missing.yaml" in json.loads(done.stdout)["systemMessage"]


def test_a_call_loads_none_of_the_heavy_libraries(cli):
    environment = {**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}
    report = cli("hook", "--guards", "guards.yaml", input=CALL, env=environment).stderr
    loaded = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "pydantic" in loaded
    assert not loaded & {"duckdb", "pyarrow", "rich", "streamlit", "openai", "anthropic", "mcp"}
