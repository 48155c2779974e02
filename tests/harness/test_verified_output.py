"""Results and answers on their way out, and tools in their sandbox."""

import shutil

import pytest

import tracekit
from tests.harness.test_gating import raw

needs_sandbox = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")


def test_an_answer_that_fails_is_withheld(guards, recorded):
    path = guards("verifiers: [{name: finished, free_of: templates}]")
    with tracekit.session("s", id="a", guards=path) as session:
        with pytest.raises(tracekit.Denied) as denied:
            session.answer("Dear {{customer_name}},", final=False)
        assert session.answer("Dear Ada,") == "Dear Ada,"
    assert denied.value.event_id == recorded("a", "output")[0].event_id
    assert [decision.outcome for decision in recorded("a", "decision")] == ["deny", "allow"]


def test_a_result_that_fails_is_withheld_also_from_a_resumed_agent(guards, rows):
    @tracekit.verifier(steps=["result"])
    def no_card(step):
        return "4111" not in step.text

    @tracekit.tool
    def lines():
        yield "card 4111"

    harness = tracekit.Harness({"read": lambda: "card 4111"})
    with tracekit.session("s", id="a", guards=no_card):
        assert all("4111" not in harness.run(raw("read", {}))["content"] for _ in range(2))
        with pytest.raises(tracekit.Denied, match="withheld"):
            next(lines())
    assert rows("select status from tool_calls") == [("withheld",)] * 2


def test_guards_that_misspell_an_argument_are_refused_with_their_line(guards, refund, ran):
    path = guards("policy:\n  - {allow: [refund]}\n  - {deny: [refund], when: args.amuont > 5}")
    with (
        tracekit.session("s", guards=path),
        pytest.raises(tracekit.TracekitError, match=r'guards\.yaml:3: .*Did you mean "amount"'),
    ):
        refund("W1", 9)
    assert ran == []


@needs_sandbox
def test_a_sandboxed_function_reads_only_what_its_profile_names(guards, tmp_path, recorded):
    @tracekit.tool
    def read(path: str):
        print("reading")
        with open(path) as file:  # noqa: PTH123
            return file.read()

    for name in ("open.txt", "private.txt"):
        (tmp_path / name).write_text(name)
    path = guards("tools: {read: {sandbox: {read: [open.txt]}}}")
    with tracekit.session("s", id="a", guards=path):
        assert read(str(tmp_path / "open.txt")) == "open.txt"
        # A sub-session cannot shed the profile by bringing guards of its own.
        with tracekit.session("child", guards=lambda step: True), pytest.raises(FileNotFoundError):
            read(str(tmp_path / "private.txt"))
    assert recorded("a", "tool_result")[0].stdout == "reading\n"


@needs_sandbox
def test_a_command_runs_in_its_sandbox_or_not_at_all(guards):
    shell = tracekit.command_tool("shell")
    with tracekit.session("s", guards=guards("tools: {shell: {sandbox: {}}}")):
        assert shell(["sh", "-c", "echo hi; exit 3"]) == {
            "exit_status": 3,
            "stdout": "hi\n",
            "stderr": "",
        }
    with tracekit.session("s"), pytest.raises(tracekit.TracekitError, match="only in a sandbox"):
        shell(["true"])


def test_without_bubblewrap_a_sandboxed_tool_is_refused_with_the_remedy(agent, guards):
    guards("tools: {hello: {sandbox: {}}}")
    process = agent("""
        os.environ["PATH"] = ""
        try:
            with tracekit.session("s", guards="guards.yaml"):
                tracekit.tool(name="hello")(lambda: print("ran"))()
        except tracekit.Denied as denied:
            print(denied)
    """)
    assert "bubblewrap" in process.communicate()[0]
