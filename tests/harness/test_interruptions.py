"""Calls that are paused, cancelled or held up on their way."""

import asyncio
import contextlib
import threading

import pytest

import tracekit
from tracekit.harness.control import cancel


def approve_all():
    for approval in tracekit.approvals():
        approval.approve("on-call")


def test_a_pause_inside_a_task_group_is_no_failure(over_50, rows):
    @tracekit.tool
    async def refund(order_id: str, amount: float): ...

    async def main():
        async with tracekit.session("s", guards=over_50), asyncio.TaskGroup() as group:
            group.create_task(refund("W1", 100))

    with pytest.raises(ExceptionGroup):
        asyncio.run(main())
    assert rows("select status from sessions") == [("awaiting",)]
    assert len(tracekit.approvals()) == 1


@pytest.mark.parametrize("inside", ["tool", "sub-session", "both"])
def test_a_pause_further_down_repeats_no_side_effect(guards, refund, send_email, ran, inside):
    path = guards("policy: [{allow: ['*']}, {escalate: [refund]}]")

    def settle():
        with contextlib.nullcontext() if inside == "tool" else tracekit.session("worker"):
            send_email("inner")
            refund("W1", 1)
            refund("W2", 2)

    work = settle if inside == "sub-session" else tracekit.tool(settle)
    for _ in range(3):
        with (
            contextlib.suppress(tracekit.ApprovalRequired),
            tracekit.session("s", id="a", guards=path),
        ):
            send_email("outer")
            work()
        approve_all()
    assert ran == ["outer", "inner", 1, 2]


def test_an_interrupted_side_effect_needs_approval_to_run_again(over_50, ran):
    @tracekit.tool
    def send_email(body: str):
        ran.append(body)
        raise KeyboardInterrupt

    for expected in (KeyboardInterrupt, tracekit.ApprovalRequired):
        with pytest.raises(BaseException) as raised, tracekit.session("s", id="a", guards=over_50):
            send_email("hi")
        assert raised.type is expected
    assert ran == ["hi"]


def test_arguments_that_change_during_the_wait_are_not_approved(guards, ran):
    recipients = ["a@example.com"]

    def approve(approval):
        approval.approve("on-call")
        recipients.append("everyone@example.com")

    send = tracekit.tool(name="send")(lambda to: ran.append(to))
    with (
        tracekit.session("s", guards=guards("policy: [{escalate: [send]}]"), on_approval=approve),
        pytest.raises(tracekit.Denied, match="changed"),
    ):
        send(recipients)
    assert ran == []


def test_a_call_cancelled_while_a_guard_thinks_is_denied(recorded):
    asked, release = threading.Event(), threading.Event()

    def slow(step):
        asked.set()
        return release.wait(30)

    @tracekit.tool
    async def send(): ...

    async def main():
        task = asyncio.create_task(send())
        await asyncio.to_thread(asked.wait, 30)
        task.cancel()
        await asyncio.wait([task])
        release.set()

    with tracekit.session("s", id="a", guards=slow):
        asyncio.run(main())
    assert [e.outcome for e in recorded("a", "decision")] == ["deny"]


def test_a_cancelled_session_sends_no_answer():
    with tracekit.session("s") as session:
        cancel(tracekit.Store(), session.id, by="on-call")
        with pytest.raises(tracekit.Denied, match="cancelled"):
            session.answer("All done.")


@pytest.mark.parametrize("cause", ["cancel", "breaker"])
def test_calls_that_queue_for_a_slot_stop_too(guards, ran, cause):
    breaker = ", breaker: {failures: 1, reset_s: 600}" if cause == "breaker" else ""

    @tracekit.tool
    async def send(number: int):
        await asyncio.sleep(0)
        ran.append(number)
        if cause == "breaker":
            raise ConnectionError
        cancel(tracekit.Store(), "a", by="on-call")

    async def main():
        return await asyncio.gather(*map(send, range(3)), return_exceptions=True)

    path = guards(f"tools: {{send: {{concurrency: 1{breaker}}}}}")
    with tracekit.session("s", id="a", guards=path):
        ended = asyncio.run(main())
    assert ran == [0]
    assert [type(error) for error in ended[1:]] == [tracekit.Denied] * 2


@pytest.mark.parametrize("text", ["limits: {concurrency: 1}", "tools: {work: {concurrency: 1}}"])
def test_a_sub_session_uses_the_slot_of_the_tool_that_opened_it(agent, guards, text):
    guards(text)
    process = agent("""
        @tracekit.tool
        def work(depth: int):
            if depth:
                with tracekit.session("worker"):
                    work(depth - 1)
        with tracekit.session("s", guards="guards.yaml"):
            work(1)
    """)
    assert process.wait(30) == 0


def test_new_sub_sessions_get_no_model_calls_past_the_budget(guards):
    made = 0
    with tracekit.session("s", guards=guards("limits: {tokens: 100}")):
        for _ in range(5):
            with (
                contextlib.suppress(tracekit.LimitReached),
                tracekit.session("worker") as worker,
                worker.model_call("m", []) as call,
            ):
                call.finish("Done.", input_tokens=100, cost_usd=0)
                made += 1
    assert made == 1
