import json
import time

import pytest

import tracekit
from tests.harness.test_gating import raw


def large(amount, id="c1"):
    return raw("refund", {"order_id": "W1", "amount": amount}, id)


def status(harness, call):
    try:
        content = harness.run(call)["content"]
    except tracekit.ApprovalRequired:
        return "waits"
    return json.loads(content).get("status", "ran") if content.startswith("{") else "ran"


@pytest.mark.slow
def test_a_pause_is_resumed_in_a_new_process_as_one_session(agent, over_50, cli, rows, tmp_path):
    script = """
        @tracekit.tool
        def send_email(body: str):
            print("email", flush=True)
        @tracekit.tool
        def refund(order_id: str, amount: float):
            print("refund", flush=True)
        try:
            with tracekit.session("s", guards="guards.yaml", input="Refund W1"):
                send_email("On its way")
                refund("W1", 100)
        except tracekit.ApprovalRequired:
            print("paused")
    """
    process = agent(script)
    assert process.communicate()[0] == "email\npaused\n"
    assert rows("select status from sessions") == [("awaiting",)]
    [request] = cli("approvals", "list", "--json").json
    assert "A large refund." in cli("approvals", "show", request["event_id"]).stdout
    cli("approvals", "approve", request["event_id"], "--by", "on-call")
    assert "already" in cli("approvals", "reject", request["event_id"], status=2).stderr
    assert cli("resume", request["session_id"], "--", *process.args).stdout == "refund\n"
    assert rows("select status from sessions") == [("completed",)]
    assert rows("select status from tool_calls") == [("ok",), ("ok",)]
    assert rows("select count(*) from events where kind = 'input'") == [(1,)]
    assert "approved by on-call (name as typed)" in cli("why", request["event_id"]).stdout


def test_a_waiting_agent_goes_on_once_another_process_approves(agent, over_50):
    process = agent("""
        with tracekit.session("s", guards="guards.yaml", wait_s=120):
            print(tracekit.tool(name="refund")(lambda amount: amount)(100))
    """)
    while not tracekit.approvals():
        time.sleep(0.02)
    tracekit.approvals()[0].approve("on-call")
    assert process.communicate()[0] == "100\n"


@pytest.mark.parametrize("order", [1, -1])
def test_an_unknown_call_does_not_carry_its_sibling_past_approval(refund, over_50, ran, order):
    harness = tracekit.Harness([refund])
    with tracekit.session("s", guards=over_50):
        found = [status(harness, call) for call in [raw("nope", {}, "c0"), large(100)][::order]]
    assert (found[::order], ran) == (["denied", "waits"], [])


@pytest.mark.parametrize("second", [200, 100])
def test_of_two_pending_calls_only_the_approved_one_runs(refund, over_50, ran, second):
    harness, calls = tracekit.Harness([refund]), [large(100, "a"), large(second, "b")]
    with tracekit.session("s", guards=over_50):
        assert [status(harness, call) for call in calls] == ["waits", "waits"]
        first, other = tracekit.approvals()
        first.approve("on-call"), other.reject("on-call", "Twice is too much.")
        assert "Twice is too much." in harness.run(calls[1])["content"]
        assert status(harness, calls[0]) == "ran"
    assert ran == [100]


def test_an_approval_binds_to_its_arguments_and_is_used_once(refund, over_50, ran):
    harness = tracekit.Harness([refund])
    with tracekit.session("s", guards=over_50):
        status(harness, large(100))
        tracekit.approvals()[0].approve("on-call")
        found = [status(harness, large(amount)) for amount in (999, 100, 100)]
        assert found[:2] == ["waits", "ran"]
        assert status(harness, large(100, "another id")) == "waits"
    assert ran == [100]


def test_a_sibling_that_sent_an_email_does_not_send_it_again(refund, send_email, over_50, ran):
    harness = tracekit.Harness([send_email, refund])
    batch = [raw("send_email", {"body": "hi"}, "a"), large(100, "b")]
    with tracekit.session("s", id="x", guards=over_50):
        assert [status(harness, call) for call in batch] == ["ran", "waits"]
    tracekit.approvals()[0].approve("on-call")
    with tracekit.session("s", id="x", guards=over_50):
        assert [harness.run(call)["content"] for call in batch] == ["sent", '{"refunded":100.0}']
        assert [status(harness, batch[0]) for _ in range(3)][-1] == "denied"
    assert ran == ["hi", 100]


def test_a_model_that_asks_again_after_an_approval_makes_no_second_call(refund, over_50, rows):
    harness = tracekit.Harness([refund])
    with tracekit.session("s", guards=over_50) as session:
        for id in ("a", "b"):
            with session.model_call("m", []) as call:
                call.finish({"tool_calls": [large(100, id)]})
            if status(harness, large(100, id)) == "waits":
                tracekit.approvals()[0].approve("on-call")
    assert rows("select call_id, status from tool_calls") == [("a", "ok")]


def test_the_deny_rules_run_again_before_an_approved_call(refund, over_50, ran):
    world = {"fraud": False}

    def approve_late(approval):
        world["fraud"] = True
        approval.approve("bot")

    with (
        tracekit.session("s", guards=over_50, context=lambda: world, on_approval=approve_late),
        pytest.raises(tracekit.Denied, match="Fraud review"),
    ):
        refund("W1", 100)
    assert ran == []


def test_an_approved_call_is_not_its_own_repeat(guards, refund, recorded, ran):
    path = guards("{limits: {repeats: 1, steps: 1}, policy: [{escalate: [refund]}]}")
    with tracekit.session("s", id="a", guards=path, on_approval=lambda a: a.approve("bot")):
        refund("W1", 100)
    [answer] = recorded("a", "approval_answer")
    assert (answer.automatic, answer.authenticated, ran) == (True, False, [100])


@pytest.mark.parametrize("approved", [False, True])
def test_a_request_expires_into_a_denial(guards, refund, ran, approved):
    path = guards("{approvals: {expires_s: 600}, policy: [{escalate: [refund]}]}")
    with tracekit.session("s", guards=path) as session:
        with pytest.raises(tracekit.ApprovalRequired):
            refund("W1", 100)
        if approved:
            tracekit.approvals()[0].approve("on-call")
        session._live.log.clock = lambda: time.time_ns() // 1000 + 601 * 10**6
        with pytest.raises(tracekit.Denied, match="expired"):
            refund("W1", 100)
    assert (ran, tracekit.approvals()) == ([], [])


def test_a_channel_that_fails_leaves_the_request_in_the_queue(refund, over_50):
    with (
        tracekit.session("s", guards=over_50, on_approval=lambda approval: 1 / 0),
        pytest.warns(UserWarning, match="on_approval failed"),
        pytest.raises(tracekit.ApprovalRequired),
    ):
        refund("W1", 100)
    assert [approval.arguments["amount"] for approval in tracekit.approvals()] == [100]


def test_a_side_effect_of_unknown_outcome_needs_approval_to_run_again(agent, over_50, refund, ran):
    agent("""
        with tracekit.session("s", id="a", guards="guards.yaml"):
            tracekit.tool(name="refund")(lambda order_id, amount: os.kill(os.getpid(), 9))("W1", 5)
    """).wait()
    with tracekit.session("s", id="a", guards=over_50):
        refund("W1", 6)
        with pytest.raises(tracekit.ApprovalRequired, match="nobody knows"):
            refund("W1", 5)
        tracekit.approvals()[0].approve("on-call", "The bank has no record of it.")
        refund("W1", 5)
    assert ran == [6, 5]
