import asyncio
import dataclasses
import os
import random
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import tracekit


@tracekit.tool
def echo(value=None):
    return value


@tracekit.tool
async def slow_echo(value):
    await asyncio.sleep(0.001)
    return echo(value)


def test_a_call_is_caused_by_the_reply_that_asked_for_it(refund):
    function = {"name": "refund", "arguments": '{"order_id": "W1", "amount": 5}'}
    with tracekit.session("support", input="Refund W1") as session:
        with session.model_call("m", [{"role": "user", "content": "Refund W1"}]) as call:
            call.finish({"tool_calls": [{"id": "c1", "function": function}]})
        refund("W1", 5)
        session.memory("write", "last_order", "W1")
        session.compaction("Refunded W1.", tokens_before=900, tokens_after=10)
        session.answer("Done.")
    trace = tracekit.Store().load(session.id)
    result = next(event for event in trace.events if event.kind == "tool_result")
    kinds = [
        "session_start",
        "input",
        "model_request",
        "model_response",
        "tool_call",
        "tool_result",
    ]
    assert [record.kind for record in trace.causes(result.event_id)] == kinds
    assert (result.call_id, result.result, trace.status) == ("c1", {"refunded": 5}, "completed")
    assert [e.kind for e in trace.events[-4:]] == ["memory", "compaction", "output", "session_end"]


def test_a_failure_reaches_the_agent_and_the_record(recorded):
    @tracekit.tool
    def broken():
        raise StopIteration("no more")

    with pytest.raises(StopIteration), tracekit.session("s", id="a"):
        broken()
    [result] = recorded("a", "tool_result")
    assert (result.status, result.result) == ("error", "StopIteration: no more")
    assert tracekit.Store().load("a").status == "failed"


def test_the_record_holds_the_value_as_it_was_at_the_call(recorded):
    @dataclasses.dataclass
    class Cart:
        items: list

    @tracekit.tool
    def empty(cart):
        cart.items.clear()
        cart.items.append(cart)
        return cart, b"\x00", float("nan"), "\udc00"

    with tracekit.session("s", id="a"):
        empty(Cart(["state"]))
    assert recorded("a", "tool_call")[0].arguments == {"cart": {"items": ["state"]}}
    assert recorded("a", "tool_result")[0].result[0] == {"items": [{"$type": "cycle"}]}


def test_a_method_is_recorded_without_self_and_with_its_defaults(recorded):
    class Shop:
        @tracekit.tool(name="shop_refund", ignore=["db"])
        def refund(self, db, amount: float = 500.0, **notes):
            return amount

    with tracekit.session("s", id="a"):
        assert Shop().refund(object(), why="late") == 500
    [call] = recorded("a", "tool_call")
    assert (call.tool, call.arguments) == ("shop_refund", {"amount": 500, "why": "late"})


@pytest.mark.slow
def test_a_20_mb_result_and_70_messages_are_kept_whole(recorded):
    chat = [{"role": "user", "content": f"message {n}"} for n in range(70)]
    with tracekit.session("s", id="a") as session:
        tracekit.tool(lambda: "x" * 20_000_000)()
        with session.model_call("m", chat, temperature=0) as call:
            call.finish("ok")
    assert len(recorded("a", "tool_result")[0].result) == 20_000_000
    sent = tracekit.Store().load("a").model_input(recorded("a", "model_response")[0].event_id)
    assert sent == {"model": "m", "messages": chat, "tools": [], "temperature": 0}


def test_cached_tokens_are_kept_and_cost_the_cached_rate(rows):
    with tracekit.session("s") as session, session.model_call("gpt-4o", []) as call:
        call.finish("ok", input_tokens=10_500, cached_tokens=10_000, output_tokens=0)
    [(sent, cached, cost)] = rows("select input_tokens, cached_tokens, cost_usd from llm_calls")
    assert (sent, cached) == (10_500, 10_000)
    assert cost == pytest.approx((500 * 2.5 + 10_000 * 1.25) / 1e6)


def test_a_broken_off_stream_keeps_its_partial_output(recorded):
    async def talk(session):
        with session.model_call("m", []) as call:
            call.stream("Hel")
            call.stream("lo")
            await asyncio.Event().wait()

    async def main():
        async with tracekit.session("s", id="a") as session:
            with session.model_call("m", []) as call:
                call.stream("Bye")
            task = asyncio.create_task(talk(session))
            await asyncio.sleep(0)
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)

    asyncio.run(main())
    replies = [(e.status, e.message["content"]) for e in recorded("a", "model_response")]
    assert replies == [("cancelled", "Bye"), ("cancelled", "Hello")]


def test_gathered_tools_keep_their_own_parents(recorded):
    async def main():
        async with tracekit.session("s", id="a"):
            await asyncio.gather(*(slow_echo(n) for n in range(8)))

    asyncio.run(main())
    calls = {call.event_id: call for call in recorded("a", "tool_call")}
    inner = [call for call in calls.values() if call.tool == "echo"]
    assert len(inner) == 8
    assert all(calls[call.parent_id].arguments == call.arguments for call in inner)


def test_nested_async_generators_closed_from_another_task_make_one_tree(recorded):
    @tracekit.tool
    async def lines():
        for n in range(5):
            yield echo(n)

    @tracekit.tool
    async def pages():
        async for line in lines():
            yield line

    async def run():
        async with tracekit.session("s", id="a"):
            async for page in pages():
                yield page

    async def main():
        stream = run()
        assert [await anext(stream), await anext(stream)] == [0, 1]
        await asyncio.create_task(stream.aclose())

    asyncio.run(main())
    outer, inner, *echoes = recorded("a", "tool_call")
    assert inner.parent_id == outer.event_id
    assert [call.parent_id for call in echoes] == [inner.event_id] * 2
    ended = {e.tool: (e.status, e.result) for e in recorded("a", "tool_result")}
    assert ended["pages"] == ended["lines"] == ("cancelled", [0, 1])


def test_a_generator_records_what_it_yielded(recorded):
    @tracekit.tool
    def count(n):
        yield from range(n)

    with tracekit.session("s", id="a"):
        assert list(count(3)) == [0, 1, 2]
    assert [(e.status, e.result) for e in recorded("a", "tool_result")] == [("ok", [0, 1, 2])]


def test_a_thread_pool_records_into_the_only_open_session(rows):
    with tracekit.session("s", id="a"), ThreadPoolExecutor(4) as pool:
        list(pool.map(echo, range(40)))
    assert rows("select session_id, count(result) from tool_calls group by 1") == [("a", 40)]


def test_a_thread_cannot_go_around_a_guarded_session(refund, ran, rows):
    with (
        tracekit.session("s", id="a", guards=lambda step: step.args["amount"] < 10) as session,
        ThreadPoolExecutor(2) as pool,
    ):
        with pytest.raises(tracekit.Denied, match=r"session\.bind"):
            pool.submit(refund, "W1", 99).result()
        with pytest.raises(tracekit.Denied):
            pool.submit(session.bind(refund), "W1", 99).result()
        pool.submit(session.bind(refund), "W1", 5).result()
        late = session.bind(refund)
    with pytest.raises(tracekit.Denied, match="has ended"):
        late("W1", 6)
    assert ran == [5]
    assert rows("select count(*) from tool_calls") == [(4,)]


def test_a_call_outside_any_session_is_recorded(agent, rows):
    assert agent("print(tracekit.tool(lambda: 7)())").communicate()[0] == "7\n"
    assert rows("select name, status from sessions") == [("default", "completed")]
    assert rows("select result from tool_calls") == [("7",)]


def test_guards_can_be_compulsory_and_none_is_an_error(monkeypatch, refund, ran):
    with pytest.raises(tracekit.TracekitError, match="guards=None"):
        tracekit.session("s", guards=None)
    monkeypatch.setenv("TRACEKIT_REQUIRE_GUARDS", "1")
    with pytest.raises(tracekit.TracekitError, match="has no guards"), tracekit.session("s"):
        pass
    with pytest.raises(tracekit.Denied, match="TRACEKIT_REQUIRE_GUARDS"):
        refund("W1", 5)
    assert ran == []


def test_forked_workers_store_each_step_once(agent, rows):
    process = agent("""
        work = tracekit.tool(lambda n: n)
        with tracekit.session("s", id="a"):
            work(0)
            for n in (1, 2):
                if os.fork() == 0:
                    for _ in range(30):
                        work(n)
                    os._exit(0)
            os.wait(), os.wait()
            work(3)
    """)
    assert process.wait() == 0
    counts = rows("select result, count(*) from tool_calls group by 1 order by 1")
    assert counts == [("0", 1), ("1", 30), ("2", 30), ("3", 1)]


@pytest.mark.parametrize("sync", [True, False])
def test_a_kill_inside_a_tool_leaves_the_call_on_record(agent, rows, sync):
    process = agent(f"""
        @tracekit.tool
        def step(hang):
            if hang:
                print("in", flush=True)
                time.sleep(600)
        with tracekit.session("s", sync={sync}):
            step(False), step(True)
    """)
    process.stdout.readline()
    assert rows("select status from sessions") == [("running",)]
    process.kill(), process.wait()
    assert rows("select status from sessions") == [("interrupted",)]
    assert rows("select status from tool_calls order by seq") == [("ok",), ("interrupted",)]


@pytest.mark.slow
def test_100_kills_at_random_moments_lose_no_step(tmp_path):
    def run(id, log):
        @tracekit.tool
        def step(n):
            os.write(log, b"s")
            return n

        with tracekit.session("s", id=id):
            for n in range(10**6):
                step(n)
                os.write(log, b"c")

    moments = random.Random(7)
    with tracekit.session("warm"):
        echo()
    for number in range(100):
        path = tmp_path / f"{number}.log"
        log = os.open(path, os.O_WRONLY | os.O_CREAT)
        if (pid := os.fork()) == 0:
            try:
                run(f"k{number}", log)
            finally:
                os._exit(1)
        while not path.stat().st_size:
            time.sleep(0.001)
        time.sleep(moments.uniform(0, 0.01))
        os.kill(pid, signal.SIGKILL), os.waitpid(pid, 0), os.close(log)
        trace = tracekit.Store().load(f"k{number}")
        kinds, seen = [record.kind for record in trace.records], path.read_bytes()
        assert kinds.count("tool_call") - seen.count(b"s") in (0, 1)
        assert kinds.count("tool_result") - seen.count(b"c") in (0, 1)
        assert trace.status == "interrupted"


def test_importing_tracekit_loads_nothing_heavy():
    heavy = "duckdb", "pyarrow", "cel_expr_python", "streamlit", "pydantic"
    code = f"import sys, tracekit; print([name for name in {heavy} if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
