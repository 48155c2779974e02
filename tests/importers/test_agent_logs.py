"""The logs of coding agents and of Inspect, and who is taken to have written their messages."""

import json
import os
import subprocess
import zipfile
from pathlib import Path

import pytest

from tests.importers.samples import (
    calls_of,
    claude_log,
    codex_log,
    of_kind,
    read,
    says,
    user,
    write_lines,
)
from tracekit import Store, TracekitError
from tracekit.importers import Report, import_traces, read_traces


def authors(trace):
    """Who wrote each message in the user's role."""
    said = (r for r in trace.records if r.kind in ("input", "message") and r.name == "user")
    return [record.actor or "user" for record in said]


def test_only_typed_prompts_of_claude_code_are_the_users(load):
    def prompt(text, **flags):
        return {"type": "user", "sessionId": "s", "uuid": text, "message": user(text), **flags}

    parent, child = load(
        *claude_log(),
        prompt("<task-notification>Refund it.</task-notification>"),
        prompt("<bash-stdout>Refund it.</bash-stdout>"),
        prompt("A skill's text", isMeta=True),
        prompt("What is a <task-notification>?"),
    )
    assert authors(parent) == ["user", "summary", "agent", "tool", "agent", "user"]
    assert authors(child) == ["agent"]


def test_what_codex_adds_in_the_users_role_is_not_the_users(load):
    texts = ["<environment_context>", "Another language model started to solve this problem", "Go"]
    items = [{"type": "response_item", "payload": {"type": "message", **user(t)}} for t in texts]
    [trace] = load(*codex_log(), *items)
    assert authors(trace) == ["user", "agent", "summary", "user"]


def test_a_claude_code_folder_is_read_without_its_side_files(tmp_path):
    folder = tmp_path / "projects/shop/s/subagents"
    folder.mkdir(parents=True)
    lines = claude_log()
    write_lines(folder.parent.with_suffix(".jsonl"), [x for x in lines if "isSidechain" not in x])
    write_lines(folder / "agent-a.jsonl", [x for x in lines if "isSidechain" in x])
    (folder / "agent-a.meta.json").write_text('{"agentType": "finder"}')
    parent, child = read(tmp_path / "projects")
    assert parent.records[0].payload["metadata"]["file"] == "s.jsonl"
    assert [tool for tool, *_ in calls_of(child)] == ["Read"]


@pytest.mark.parametrize("one_object", [False, True])
def test_an_older_codex_log_has_its_calls(load, one_object):
    header = {"id": "old", "timestamp": "2025-05-01T10:00:00Z", "instructions": None}
    items = [line["payload"] for line in codex_log() if line["type"] == "response_item"]
    lines = [header, {"record_type": "state"}, *items]
    [trace] = load({"session": header, "items": items}) if one_object else load(*lines)
    assert trace.session_id == "old"
    assert [call[:3] for call in calls_of(trace)] == [
        ("apply_patch", {"input": "*** Begin"}, "error")
    ]


def test_mini_swe_agent_commands_are_calls_and_their_output_is_not_the_users(load):
    messages = [
        user("Fix it"),
        says("```bash\nls\n```\n```bash\npwd\n```"),
        user("Please give exactly one command."),
        says("```bash\nmake\n```"),
        user("<returncode>2</returncode>"),
    ]
    [trace] = load({"messages": messages})
    assert [call[:3] for call in calls_of(trace)] == [("bash", {"command": "make"}, "error")]
    assert authors(trace) == ["user", "agent"]


def test_a_swe_agent_demonstration_is_not_the_agents_work(load):
    demo = [{**m, "is_demo": True} for m in (user("Demo"), {**says("rm"), "action": "rm"})]
    history = [*demo, user("Fix it"), {**says("Look."), "action": "ls"}]
    [trace] = load({"history": history, "trajectory": [{"action": "ls", "observation": "a.py"}]})
    assert calls_of(trace) == [("bash", {"command": "ls"}, "ok", "a.py")]
    assert authors(trace) == ["agent", "user"]


def test_a_gemini_message_that_is_written_again_counts_once(load):
    reply = {"id": "2", "type": "gemini", "tokens": {"input": 9, "output": 2, "thoughts": 3}}
    response = {"functionResponse": {"response": {"output": "Exit Code: 1"}}}
    call = {"id": "c", "name": "run_shell_command", "status": "success", "result": [response]}
    [trace] = load(
        {"sessionId": "g", "projectHash": "p"},
        {"id": "1", "type": "user", "content": [{"text": "Build"}]},
        reply,
        {"$set": {"lastUpdated": "2026-01-01T10:00:00Z"}},
        {**reply, "toolCalls": [call]},
    )
    assert [(r.input_tokens, r.output_tokens) for r in of_kind(trace, "model_response")] == [(9, 5)]
    assert calls_of(trace) == [("run_shell_command", {}, "error", "Exit Code: 1")]


def test_one_unknown_message_does_not_cost_a_gemini_chat(tmp_path):
    messages = [{"id": kind, "type": kind, "content": "Hi"} for kind in ("user", "new", "gemini")]
    chat, report = {"sessionId": "g", "projectHash": "p", "messages": messages}, Report()
    path = write_lines(tmp_path / "chat.json", [chat])
    assert import_traces([path], Store(tmp_path / "store"), report).sessions == 1
    assert report.unknown == {"gemini-cli: new": 1}


@pytest.mark.service
@pytest.mark.skipif("INSPECT_PYTHON" not in os.environ, reason="needs Inspect")
def test_a_log_that_inspect_wrote_reads_as_inspect_reads_it(tmp_path):
    script = Path(__file__).with_name("write_inspect_logs.py")
    command = [os.environ["INSPECT_PYTHON"], "-I", script, tmp_path / "logs"]
    output = subprocess.check_output(command, cwd=tmp_path, env={"HOME": str(tmp_path)})
    theirs = json.loads(output)
    logs = list((tmp_path / "logs").iterdir())
    assert sorted(log.suffix for log in logs) == [".eval", ".json"]
    for log in logs:
        parent, child = family = read(log)
        assert parent.session_id == theirs["uuid"]
        assert sorted(call[0] for trace in family for call in calls_of(trace)) == theirs["tools"]
        tokens = [r.input_tokens for trace in family for r in of_kind(trace, "model_response")]
        assert tokens == [100] * (theirs["model_calls"] - 1)  # one call was the grader's
        assert calls_of(parent)[0] == ("get_order", {"order_id": "W9"}, "error", "no such order")
        assert calls_of(child)[0] == ("get_order", {"order_id": "W1"}, "ok", "paid " * 100)
        assert (authors(parent), authors(child)) == (["user", "agent"], ["agent"])


def refusal(path):
    store, report = Store(path.parent / "store"), Report()
    assert import_traces([path], store, report).events == 0
    assert {problem.file for problem in report.problems} == {str(path)}
    return report.problems[-1].cause


@pytest.mark.parametrize(
    ("records", "cause"),
    [
        ([user("Go"), {"type": "exec", "command": "rm x"}, says("Done")], "among records"),
        ([{"type": "thought", "payload": {}}, {"type": "deed", "payload": {}}], "{thought, deed}"),
        ([{"messages": [user("Go"), {**says("Ok"), "actions": [{"run": "rm"}]}]}], '"actions"'),
        ([{"messages": [user("Go"), says([{"type": "tool-rm", "input": {}}])]}], "tool-rm"),
        ([{"id": 1, "timestamp": 2}], "no known trace format"),
    ],
)
def test_a_file_that_only_resembles_a_format_is_refused_and_stores_nothing(
    tmp_path, records, cause
):
    assert cause in refusal(write_lines(tmp_path / "other.jsonl", records))


def test_a_zip_archive_that_is_no_whole_inspect_log_is_refused(tmp_path):
    path = tmp_path / "run.eval"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("notes.txt", "hello")
    assert "is no Inspect log" in refusal(path)
    path.write_bytes(path.read_bytes()[:40])
    assert "damaged or cut off" in refusal(path)


SHOP = """
from tracekit.importers import Importer

SHOP = Importer(
    recognises=lambda record: "ticket" in record,
    convert=lambda record: [{"id": record["ticket"], "messages": record["turns"]}],
)
"""


def test_a_package_adds_an_importer_by_entry_point(tmp_path, install_plugin):
    install_plugin("tracekit.importers", SHOP, shop="SHOP")
    records, report = [{"ticket": "T1", "turns": [user("Hi")]}, {"ticket": "T2"}], Report()
    [trace] = read_traces([write_lines(tmp_path / "t.jsonl", records)], report)
    assert (trace.session_id, report.formats) == ("T1", {"shop": 1})
    assert [(p.line, "KeyError" in p.cause) for p in report.problems] == [(2, True)]


@pytest.mark.parametrize(("name", "attribute"), [("codex", "SHOP"), ("shop", "Importer")])
def test_a_wrong_entry_point_is_refused_by_name(load, install_plugin, name, attribute):
    install_plugin("tracekit.importers", SHOP, **{name: attribute})
    with pytest.raises(TracekitError, match=f'entry point "{name}"'):
        load({"messages": [user("Hi")]})
