import asyncio
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import tracekit
from tests.harness.test_gating import raw
from tracekit.gate.settings import Breaker, Retry
from tracekit.harness.breakers import CircuitBreaker
from tracekit.harness.supervision import backoff_s


@pytest.fixture
def flaky(ran):
    @tracekit.tool
    def flaky(failures: int = 99):
        ran.append("attempt")
        if len(ran) <= failures:
            raise ConnectionError("503")
        return "ok"

    return flaky


def test_a_read_is_retried_and_each_attempt_recorded(guards, flaky, recorded):
    path = guards("tools: {flaky: {effect: read, retry: {initial_delay_ms: 1}}}")
    with tracekit.session("s", id="a", guards=path):
        assert flaky(2) == "ok"
    assert [attempt.error for attempt in recorded("a", "tool_attempt")] == [
        "ConnectionError: 503"
    ] * 2
    assert recorded("a", "tool_result")[0].attempts == 3


@pytest.mark.parametrize(
    ("settings", "attempts"),
    [("{effect: write}", 1), ("{effect: write, idempotent: true, retry: {max_delay_ms: 1}}", 3)],
)
def test_a_side_effect_is_retried_only_if_idempotent(guards, flaky, ran, settings, attempts):
    path = guards(f"tools: {{flaky: {settings}}}")
    with tracekit.session("s", guards=path), pytest.raises(ConnectionError):
        flaky()
    assert len(ran) == attempts


def test_the_backoff_doubles_with_jitter_up_to_its_cap():
    for attempts, most in [(1, 0.5), (2, 1), (3, 2), (9, 10), (5000, 10)]:
        delays = {backoff_s(Retry(), attempts) for _ in range(20)}
        assert len(delays) > 1
        assert most / 2 <= min(delays) <= max(delays) <= most


def test_an_open_breaker_stops_the_tool_in_every_session(guards, flaky, ran):
    path = guards("tools: {flaky: {breaker: {failures: 2, reset_s: 600}}}")
    for error in (ConnectionError, ConnectionError, tracekit.Denied):
        with tracekit.session("s", guards=path), pytest.raises(error):
            flaky()
    assert len(ran) == 2


def test_a_half_open_breaker_lets_one_trial_through():
    now = [0]
    breaker = CircuitBreaker(Breaker(failures=1, reset_s=30), clock=lambda: now[0])
    breaker.note(failed=True)
    for failed in (True, False):
        assert breaker.refusal()
        now[0] += 31
        assert [bool(breaker.refusal()) for _ in range(2)] == [False, True]
        breaker.note(failed=failed)
    assert [breaker.refusal(), breaker.refusal()] == [None, None]


def test_a_write_that_timed_out_is_not_silently_run_again(guards, recorded):
    release = threading.Event()
    hang = tracekit.tool(name="hang")(lambda: release.wait(60))
    with tracekit.session("s", id="a", guards=guards("tools: {hang: {timeout_s: 0.05}}")):
        with pytest.raises(TimeoutError):
            hang()
        with pytest.raises(tracekit.ApprovalRequired):
            hang()
    release.set()
    assert recorded("a", "tool_result")[0].status == "timeout"


def test_an_async_tool_is_cancelled_at_its_timeout(guards, ran):
    @tracekit.tool
    async def hang():
        try:
            await asyncio.Event().wait()
        finally:
            ran.append("stopped")

    with (
        tracekit.session("s", guards=guards("limits: {step_timeout_s: 0.05}")),
        pytest.raises(TimeoutError, match="no result after"),
    ):
        asyncio.run(hang())
    assert ran == ["stopped"]


@pytest.mark.parametrize("text", ["limits: {concurrency: 2}", "tools: {work: {concurrency: 2}}"])
def test_no_more_tools_run_at_once_than_the_limit(guards, text):
    running, seen, pair = [], [], threading.Barrier(2)

    @tracekit.tool
    def work(n):
        running.append(n)
        pair.wait(60)
        time.sleep(0.01)
        seen.append(len(running))
        running.remove(n)

    with tracekit.session("s", guards=guards(text)) as session, ThreadPoolExecutor(8) as pool:
        list(pool.map(session.bind(work), range(8)))
    assert max(seen) == 2


def test_at_exhaustion_the_agent_gets_one_chance_to_wrap_up(guards, send_email, rows, ran):
    harness, notices = tracekit.Harness([send_email]), []
    path = guards("limits: {steps: 2}")
    with pytest.raises(tracekit.LimitReached), tracekit.session("s", guards=path) as session:
        for turn in range(100):
            asked = [raw("send_email", {"body": "hi"}, f"{turn}-{n}") for n in range(2)]
            with session.model_call("m", []) as call:
                call.finish({"tool_calls": asked})
            notices.append(call.wrap_up is not None)
            replies = [harness.run(one)["content"] for one in asked]
    assert (ran, notices) == (["hi", "hi"], [False, False, True])
    assert [json.loads(reply)["status"] for reply in replies] == ["limit_reached"] * 2
    assert rows("select status from sessions") == [("failed",)]
    assert rows("select count(*) from tool_calls where status in ('running', 'interrupted')") == [
        (0,)
    ]


def test_a_loop_with_no_recorded_model_calls_still_ends(guards, send_email):
    harness = tracekit.Harness([send_email])
    with (
        pytest.raises(tracekit.LimitReached),
        tracekit.session("s", guards=guards("limits: {steps: 1}")),
    ):
        for turn in range(100):
            harness.run(raw("send_email", {"body": "hi"}, f"{turn}"))


@pytest.mark.parametrize("reported", [-100.0, float("nan"), None])
def test_a_cost_that_cannot_be_true_leaves_the_budget_in_force(guards, reported):
    path = guards("{limits: {cost_usd: 2.5}, prices: {m: {input: 1, output: 1}}}")
    calls = 0
    with pytest.raises(tracekit.LimitReached), tracekit.session("s", guards=path) as session:
        for _ in range(100):
            with session.model_call("m", []) as call:
                call.finish("hm", input_tokens=10**6, cost_usd=reported)
            calls += 1
    assert calls == 4


def test_a_model_with_no_price_is_not_silently_free(guards):
    with (
        tracekit.session("s", guards=guards("limits: {cost_usd: 1}")) as session,
        pytest.warns(UserWarning, match="No price is known for homemade"),
        session.model_call("homemade", []) as call,
    ):
        call.finish("hm", input_tokens=5)
