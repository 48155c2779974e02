"""Tools that are not plain functions."""

import asyncio
import functools
import json

import pytest

import tracekit
from tests.harness.test_gating import raw


def passing_through(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


def content(harness, tool, **arguments):
    return harness.run(raw(tool, arguments, None))["content"]


def test_the_harness_keeps_a_decorator_that_is_above_the_tool(refund, over_50, ran, rows):
    @functools.wraps(refund)
    def signed_in(order_id, amount):
        ran.append("checked")
        return refund(order_id, amount)

    with tracekit.session("s", guards=over_50):
        content(tracekit.Harness([signed_in]), "refund", order_id="W1", amount=5)
    assert ran == ["checked", 5]
    assert rows("select tool, status from tool_calls") == [("refund", "ok")]


def test_a_model_cannot_choose_an_ignored_parameter(ran):
    @tracekit.tool(ignore="is_admin")
    def read(path: str, is_admin: bool = False):
        ran.append(is_admin)

    harness = tracekit.Harness([read])
    with tracekit.session("s"):
        assert json.loads(content(harness, "read", path="a", is_admin=True))["status"] == "denied"
        content(harness, "read", path="a")
    assert ran == [False]
    assert list(harness.tools[0]["function"]["parameters"]["properties"]) == ["path"]


def test_a_model_cannot_override_what_a_partial_has_bound(refund, ran, rows):
    harness = tracekit.Harness([functools.partial(refund, order_id="mine")])
    with tracekit.session("s"):
        assert "denied" in content(harness, "refund", order_id="theirs", amount=1)
        content(harness, "refund", amount=2)
    assert ran == [2]
    assert rows("select count(*) from tool_calls") == [(2,)]
    assert list(harness.tools[0]["function"]["parameters"]["properties"]) == ["amount"]


def test_an_object_with_an_async_call_is_an_async_tool(recorded):
    class Search:
        async def __call__(self, query: str):
            return [query]

    with tracekit.session("s", id="a"):
        assert asyncio.run(tracekit.tool(Search())("cats")) == ["cats"]
    assert [(e.tool, e.result) for e in recorded("a", "tool_result")] == [("Search", ["cats"])]


def test_a_coroutine_from_a_sync_wrapper_never_runs_unwatched(ran):
    @passing_through
    async def fetch():
        ran.append("fetched")
        return "page"

    with tracekit.session("s"):
        with pytest.raises(tracekit.TracekitError, match="async def"):
            tracekit.tool(fetch)()
        assert ran == []
        reply = asyncio.run(tracekit.Harness([fetch]).arun(raw("fetch", {}, "c1")))
    assert reply["content"] == "page"


def test_a_name_in_place_of_the_function_is_explained():
    with pytest.raises(tracekit.TracekitError, match="name="):
        tracekit.tool("refund")


def test_a_generator_collected_in_mid_transaction_is_no_deadlock(agent, recorded):
    process = agent("""
        import gc
        @tracekit.tool
        def pages():
            yield from (1, 2)
        class Collects:
            def __repr__(self):
                return str(gc.collect())
        gc.disable()
        with tracekit.session("s", id="a"):
            cycle = [pages()]
            cycle.append(cycle)
            next(cycle[0])
            del cycle
            tracekit.tool(name="other")(lambda value: 1)(Collects())
    """)
    assert process.wait(30) == 0
    assert {e.tool for e in recorded("a", "tool_result")} == {"pages", "other"}
