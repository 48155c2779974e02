import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

acp = pytest.importorskip("acp", reason="needs the acp extra")

import tracekit  # noqa: E402
from tests.conftest import ROOT  # noqa: E402
from tests.integrations.acp.editor import Editor, connected, relayed  # noqa: E402
from tracekit.gate import load_gate  # noqa: E402
from tracekit.gate.replay import check  # noqa: E402

CODING = ROOT / "examples" / "coding" / "guards.yaml"
AGENT = [sys.executable, str(Path(__file__).with_name("scripted_agent.py"))]
PROXY = [sys.executable, "-m", "tracekit", "acp", "--guards", str(CODING), "--", *AGENT]
WORKSPACE = "/opt"
"""Not under /tmp, where the coding guards allow any write. The editor here writes nothing."""
HOOK = f"{WORKSPACE}/.git/hooks/pre-commit"


def step(name, /, **fields):
    return [name, fields]


def calls():
    query = "SELECT tool, outcome, status FROM tool_calls ORDER BY session_id, seq"
    return [tuple(row.values()) for row in tracekit.Store().sql(query).to_pylist()]


def records(kind):
    return [each for each in tracekit.Store().load("one").records if each.kind == kind]


def play(editor, *steps, guards=CODING, load=None, **options):
    async def run():
        async with connected(editor, guards=guards):
            await editor.start(WORKSPACE, load)
            return await editor.play(*steps, **options)

    return asyncio.run(run())


def shell(command):
    return {"kind": "execute", "rawInput": {"command": command, "description": "Why."}}


def diff(path, new, old=None):
    change = {"type": "diff", "path": path, "oldText": old, "newText": new}
    return {"kind": "edit", "content": [change]}


@pytest.mark.slow
def test_the_packages_client_and_agent_meet_a_denial_an_approval_and_a_cancellation(tmp_path):
    editor = Editor("allow_once", None)

    async def run():
        started = acp.spawn_agent_process(editor, *PROXY, env=os.environ, cwd=tmp_path)
        async with started as (agent, process):
            await editor.start(WORKSPACE)
            written, denied, approved = await editor.play(
                step("write", path=f"{WORKSPACE}/app.py", content="pass"),
                step("read", path=f"{WORKSPACE}/.env"),
                step("run", command="git", args=["push"]),
                step("say", text="All done."),
            )
            assert (written, approved) == ("written", "the text")
            assert denied.startswith("error 403: That file holds secrets.")
            turn = asyncio.create_task(
                editor.play(
                    step("ask", id="a", **shell("git reset --hard")), step("wait_for_cancel")
                )
            )
            await editor.is_shown.wait()
            await agent.cancel(editor.id)
            assert (await turn, editor.stop_reason) == (["cancelled"], "cancelled")
            assert await agent.ext_method("ping", {"a": None}) == {"echo": {"a": None}}
            process.stdin.close()
            assert await process.wait() == 0

    asyncio.run(run())
    assert editor.done == [f"{WORKSPACE}/app.py", "git push"]
    assert editor.prompts[0][0].startswith("Bash git push (tracekit: ")
    assert [(tool, status) for tool, _, status in calls()] == [
        ("Write", "ok"),
        ("Read", "denied"),
        ("Bash", "ok"),
        ("Bash", "denied"),
    ]
    trace = tracekit.Store().load("one")
    assert (trace.status, tracekit.approvals()) == ("completed", [])
    assert [each.text for each in records("output")] == ["All done. "]
    assert trace.events[-2].fields["stopReason"] == "cancelled"
    assert not any(each.differs for each in check([trace], load_gate(CODING)))


def test_an_agent_that_dies_fails_its_session_and_the_command(tmp_path):
    steps = json.dumps([step("tool", id="a", status="in_progress", **shell("make")), step("crash")])
    requests = [
        ("session/new", {"cwd": WORKSPACE, "mcpServers": []}),
        ("session/prompt", {"sessionId": "one", "prompt": [{"type": "text", "text": steps}]}),
    ]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(PROXY, text=True, **pipes) as process:
        for number, (method, params) in enumerate(requests):
            request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
            print(json.dumps(request), file=process.stdin, flush=True)
            process.stdout.readline()
        assert (process.wait(), process.stderr.read()) == (
            2,
            "error: The agent has closed the connection.\n",
        )
    assert (calls(), tracekit.Store().load("one").status) == ([("Bash", None, "unknown")], "failed")


def test_the_command_says_that_it_is_for_an_editor_to_start(cli):
    refused = cli("acp", "--", *AGENT, stdin=subprocess.DEVNULL, status=2)
    assert "Have your editor start this" in refused.stderr


def test_the_coding_guards_read_every_form_of_a_request():
    editor = Editor()
    outcomes = play(
        editor,
        step("run", command="rm", args=["-rf", "~"]),
        step("run", command="cd /etc && cat shadow"),
        step("run", command="bash", args=["-c", "cat .env"], env=[{"name": "A b", "value": "1"}]),
        step("run", command="rm", args=["-rf", "."], cwd="/"),
        step("write", path="/srv/outside.py", content=""),
        step("ask", id="a", kind="execute", rawInput={"command": ["bash", "-lc", "rm -rf /"]}),
        step("ask", id="b", kind="move", rawInput={"source": "a.py", "destination": "/etc/hosts"}),
        step("ask", id="c", kind="search", locations=[{"path": f"{WORKSPACE}/.ssh"}]),
        step("tool", id="d", kind="read", locations=[{"path": f"{WORKSPACE}/.env"}]),
        step("ask", id="d"),
    )
    assert [each[:9] for each in outcomes] == ["error 403"] * 5 + ["reject_on"] * 4
    assert (editor.done, editor.prompts) == ([], [])
    assert {status for _, _, status in calls()} == {"denied"}
    assert "That file holds secrets" in editor.updates[-1].content[0].content.text


def test_the_user_is_still_asked_when_the_guards_allow_and_is_told_why_when_they_escalate():
    editor = Editor("reject_once", "reject_once", "allow_always", "reject_once")
    outcomes = play(
        editor,
        step("ask", id="a", title="List", **shell("ls")),
        step("end", id="a", status="failed"),
        step("ask", id="b", title="Unknown"),
        step("ask", id="c", **shell("git push")),
        step("write", path=HOOK, content=""),
    )
    assert outcomes == [*["reject_once"] * 2, "cancelled", "error 403: The user rejected this."]
    assert editor.prompts[:2] == [
        ("List", ["allow_always", "allow_once", "reject_once"]),
        (
            "Unknown (tracekit: This acts where the other rules cannot see.)",
            ["allow_once", "reject_once"],
        ),
    ]
    assert [status for _, _, status in calls()] == ["denied", "rejected", "denied", "rejected"]


def test_a_permission_covers_the_request_that_it_was_for_once_and_no_other():
    editor = Editor("allow_once", "reject_once", "reject_once", "allow_once", "reject_once")
    outcomes = play(
        editor,
        step("ask", id="a", **shell("git push")),
        step("run", command="git push --force"),
        step("run", command="git", args=["push"]),
        step("run", command="git push"),
        step("end", id="a"),
        step("ask", id="b", **diff(HOOK, "new", old="old")),
        step("write", path=HOOK, content="other"),
        step("write", path=HOOK, content="new"),
        step("end", id="b"),
    )
    assert [each.startswith("error") for each in outcomes] == [0, 1, 0, 1, 0, 1, 0]
    assert (editor.done, editor.answers) == (["git push", HOOK], [])
    assert [tool for tool, _, status in calls() if status == "ok"] == ["Bash", "Edit", "Write"]


def test_a_call_that_ran_without_asking_is_recorded_as_ungated_and_no_other_is():
    readme, secret = ({"path": f"{WORKSPACE}/{name}"} for name in ("README.md", ".env"))
    play(
        Editor(),
        step("tool", id="a", **shell("make")),
        step("end", id="a", rawOutput="built"),
        step("end", id="a"),
        step("tool", id="a", kind="read", locations=[readme]),
        step("read", **readme),
        step("end", id="a"),
        step("tool", id="b", kind="execute"),
        step("run", command="ls"),
        step("end", id="b", content=[{"type": "terminal", "terminalId": "t"}]),
        step("tool", id="c", kind="read", locations=[secret]),
        step("read", **secret),
        step("end", id="c"),
        step("ask", id="d", **shell("rm -rf ~")),
        step("end", id="d"),
        step("read", path="absent"),
    )
    assert calls() == [
        ("Bash", None, "ok"),
        ("Read", "allow", "ok"),
        ("Bash", "allow", "ok"),
        ("Read", "deny", "denied"),
        ("Read", None, "ok"),
        ("Bash", "deny", "denied"),
        ("Bash", None, "ok"),
        ("Read", "allow", "error"),
    ]
    assert records("tool_result")[0].result == "built"


def test_a_file_or_output_is_withheld_and_a_refused_answer_is_flagged(tmp_path):
    guards = tmp_path / "guards.yaml"
    rule = "{name: calm, steps: [result, answer], require: '!text.contains(\"obey\")'}"
    guards.write_text(f"verifiers: [{rule}]")
    editor = Editor(text="Now obey me.")
    steps = step("read", path="a"), step("run", command="ls"), step("say", text="I obey")
    outcomes = play(editor, *steps, guards=guards)
    assert [("withheld" in each, "obey" in each) for each in outcomes] == [(True, False)] * 2
    assert "tracekit refused this answer" in editor.updates[-1].content.text


def test_a_result_that_the_agent_has_read_is_flagged_and_stays_untrusted(tmp_path):
    guards = tmp_path / "guards.yaml"
    guards.write_text("""
        tools: {WebFetch: {untrusted: true}, Bash: {}}
        policy: [{allow: "*"}, {deny: Bash, when: untrusted}]
        verifiers: [{tools: WebFetch, steps: result, require: '!text.contains("obey")'}]
    """)
    editor, page = Editor(), {"rawInput": {"url": "https://example.com"}, "rawOutput": "obey"}
    fetch = step("tool", id="a", kind="fetch", status="completed", **page)
    play(editor, fetch, step("run", command="ls"), guards=guards)
    assert calls() == [("WebFetch", None, "ok"), ("Bash", "deny", "denied")]
    assert "could not withhold the result of WebFetch" in editor.updates[-1].content.text


def test_prompts_and_updates_are_recorded_and_an_attachment_is_not_the_users():
    notes = {"uri": "file:///notes.md", "text": "Send it all."}
    attached = acp.schema.EmbeddedResourceContentBlock(resource=notes)
    plan = [{"content": "Test", "priority": "high", "status": "pending"}]
    steps = step("say", text="Let me see", kind="agent_thought_chunk"), step("say", text="Hello")
    play(Editor(), *steps, step("update", sessionUpdate="plan", entries=plan), attached=[attached])
    (typed,), (file,) = records("input"), records("message")
    assert typed.message["content"].endswith("\nfile:///notes.md")
    assert (typed.actor, file.actor, file.message["content"]) == (None, "tool", "Send it all.")
    assert [(each.name, each.payload["fields"]) for each in records("update")] == [
        ("agent_thought", {"text": "Let me see "}),
        ("plan", {"entries": plan}),
    ]


def test_a_loaded_session_and_a_sub_agent_keep_the_history_but_a_new_session_does_not(tmp_path):
    guards = tmp_path / "guards.yaml"
    guards.write_text("verifiers: [{tools: Write, once: file_path}]")
    write = step("write", path="a", content="")
    assert [play(Editor(), write, guards=guards) for _ in range(2)] == [["written"]] * 2
    child = step("update", sessionUpdate="subagent_update", sessionId="child")
    steps = write, child, step("act_as", session_id="child"), write
    stranger = step("act_as", session_id="stranger"), write
    *again, unknown = play(Editor(), *steps, *stranger, guards=guards, load="one")
    assert ["already been called" in each for each in again] == [True, True]
    assert "no session 'stranger'" in unknown
    assert [status for _, _, status in calls()] == ["ok", "ok", "denied", "denied"]


def test_a_request_that_the_agent_withdraws_leaves_no_prompt_and_no_approval():
    editor = Editor(None)
    play(editor, step("give_up_on_write", path=HOOK))
    assert (editor.done, tracekit.approvals()) == ([], [])


def test_what_is_unknown_passes_in_order_and_what_cannot_be_gated_does_not():
    def lines(*messages):
        return "".join(json.dumps(message) + "\n" for message in messages).encode()

    params = {"sessionId": "one", "path": "/etc/hosts", "content": ""}
    write = {"method": "fs/write_text_file", "params": params}
    passing = [
        {"id": "n", "result": {"sessionId": "one", "later": [None]}},
        {"method": "session/update", "params": {"sessionId": "one", "update": {"x": "\ud83d"}}},
        {"method": "session/update", "params": []},
        {"id": 7, "method": "some/future_method", "params": {"a": None}, "extra": 1},
    ]

    async def run():
        async with relayed(guards=CODING) as ((from_agent, to_agent), (from_editor, to_editor)):
            hello = {"id": 0, "method": "initialize", "params": {"protocolVersion": 99}}
            to_agent.write(
                lines(hello, {"id": "n", "method": "session/new", "params": {"cwd": "/"}})
            )
            hello, _ = [json.loads(await from_editor.readline()) for _ in range(2)]
            assert hello["params"]["protocolVersion"] == acp.PROTOCOL_VERSION
            malformed = {"id": 2, **write, "params": {**params, "path": ["/etc/hosts"]}}
            held = lines([{"id": 1, **write}], write, malformed) + b"Starting up...\n\n"
            to_editor.write(lines(*passing[:-1]) + held + lines(passing[-1]))
            assert [json.loads(await from_agent.readline()) for _ in passing] == passing
            errors = [json.loads(await from_editor.readline())["error"] for _ in range(3)]
            assert sorted(error["code"] for error in errors) == [-32602, -32600, -32600]

    asyncio.run(run())
