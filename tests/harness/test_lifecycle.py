import json
import sys

import pytest

import tracekit


def test_a_sub_session_holds_no_more_permission_than_its_parent(guards, refund, send_email, ran):
    path = guards("policy: [{allow: [send_email]}, {allow: [refund], roles: [admin]}]")
    with tracekit.session("parent", guards=path, role="support"):
        for child in ({}, {"role": "admin"}, {"guards": lambda step: True}):
            with tracekit.session("child", **child):
                send_email("hi")
                with pytest.raises(tracekit.Denied):
                    refund("W1", 5)
    assert ran == ["hi"] * 3


@pytest.mark.parametrize("limit", ["steps: 3", "calls: {send_email: 3}", "tokens: 25"])
def test_sub_sessions_draw_on_their_parents_budget(guards, send_email, ran, limit):
    def work(session):
        send_email("hi")
        with session.model_call("m", []) as call:
            call.finish("ok", input_tokens=10)

    path = guards(f"limits: {{{limit}}}")
    with tracekit.session("parent", id="p", guards=path) as parent:
        work(parent)
        for _ in range(2):
            with tracekit.session("child") as child:
                work(child)
    with tracekit.session("parent", id="p", guards=path):
        with tracekit.session("child"), pytest.raises(tracekit.Denied):
            send_email("hi")
        with pytest.raises(tracekit.Denied):
            send_email("hi")
    assert len(ran) == 3


def test_a_sub_session_is_cancelled_with_its_parent(cli, refund, over_50, rows, ran):
    with tracekit.session("parent", id="p", guards=over_50), tracekit.session("child", id="c"):
        with pytest.raises(tracekit.ApprovalRequired):
            refund("W1", 100)
        assert cli("cancel", "p", "--reason", "Incident", "--json").json == {
            "cancelled": ["p", "c"]
        }
        with pytest.raises(tracekit.Denied, match="Incident"):
            refund("W1", 5)
    assert (ran, tracekit.approvals()) == ([], [])
    assert rows("select status from sessions") == [("cancelled",)] * 2
    with pytest.raises(tracekit.TracekitError, match="tracekit resume p"):
        tracekit.session("parent", id="p").__enter__()
    cli("resume", "p")
    with tracekit.session("parent", id="p", guards=over_50):
        refund("W1", 5)
    assert ran == [5]


def test_a_waiting_sub_session_resumes_only_inside_its_parent(cli, refund, over_50, rows, ran):
    @tracekit.tool
    def send_email(body: str):
        with tracekit.session("child"):
            refund("W1", 100)

    with pytest.raises(tracekit.ApprovalRequired), tracekit.session("top", id="p", guards=over_50):
        send_email("delegate")
    assert rows("select status from sessions") == [("awaiting",)] * 2
    [approval] = tracekit.approvals()
    assert "delegate" in cli("why", approval.event_id).stdout
    approval.approve("on-call")
    with pytest.raises(tracekit.TracekitError, match="Resume it inside"):
        tracekit.session("child", id=approval.session_id).__enter__()
    with tracekit.session("top", id="p", guards=over_50):
        send_email("delegate")
    assert (ran, rows("select status from sessions")) == ([100], [("completed",)] * 2)


def test_a_retry_is_a_new_session_with_the_same_input(cli, rows):
    with pytest.raises(ZeroDivisionError), tracekit.session("s", id="a", input="Hello"):
        1 / 0  # noqa: B018
    assert tracekit.Store().load(cli("retry", "a", "--json").json["session_id"]).status == "created"
    code = "import tracekit\nwith tracekit.session('s') as s: print(s.input)"
    assert cli("retry", "a", "--", sys.executable, "-c", code).stdout == "Hello\n"
    assert rows("select status from sessions order by 1") == [
        ("completed",),
        ("created",),
        ("failed",),
    ]


def test_a_resumed_agent_gets_its_conversation_back():
    chat = [{"role": "user", "content": "hi"}]
    with tracekit.session("s", id="a") as session, session.model_call("m", chat) as call:
        call.finish("hello")
    tracekit.Store().compact()
    with tracekit.session("s", id="a") as session:
        assert session.messages == [*chat, {"role": "assistant", "content": "hello"}]


def test_tail_follows_a_live_session(agent, refund):
    with tracekit.session("s", id="a"):
        tail = agent(
            "os.execv(sys.executable, [sys.executable, '-m', 'tracekit', *sys.argv[1:]])",
            "tail",
            "a",
            "--json",
        )
        assert json.loads(tail.stdout.readline())["kind"] == "session_start"
        refund("W1", 5)
        kinds = [json.loads(tail.stdout.readline())["kind"] for _ in range(3)]
    assert kinds == ["tool_definition", "tool_call", "tool_result"]


@pytest.mark.parametrize("context", [{"fraud": True}, lambda: {"fraud": True}])
@pytest.mark.parametrize("own", [{"fraud": False}, lambda: {"fraud": False}])
def test_a_sub_session_cannot_replace_its_parents_context(over_50, refund, context, own):
    with (
        tracekit.session("parent", guards=over_50, context=context),
        tracekit.session("child", context=own),
        pytest.raises(tracekit.Denied, match="Fraud review"),
    ):
        refund("W1", 5)
