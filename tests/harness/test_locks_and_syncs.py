"""The harness holds up neither a Ctrl-C nor an event loop."""

import asyncio
import errno
import itertools
import sys
import threading

import pytest

import tracekit
from tests.harness.conftest import outcome
from tracekit.harness.decisions import is_deciding
from tracekit.harness.scope import SCOPE
from tracekit.store import disk


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
def test_a_ctrl_c_at_any_point_of_a_call_leaves_the_session_usable(guards, refund, ran):
    path = guards("verifiers: [{tools: refund, once: order_id}]")

    def interrupt_at(point):
        """Python raises a signal's error when a function starts, and when one in C returns."""
        count = itertools.count()

        def profile(frame, event, argument):
            in_the_core = "/harness/" in (name := frame.f_code.co_filename) or "/store/" in name
            if in_the_core and event in ("call", "c_return") and next(count) == point:
                raise KeyboardInterrupt

        sys.setprofile(profile)

    for point in itertools.count():
        ran.clear()
        with tracekit.session("s", guards=path, sync=False) as session:
            refund("W0", 0)
            scope = SCOPE.get()
            try:
                interrupt_at(point)
                refund("W1", 1)
                break
            except KeyboardInterrupt:
                pass
            finally:
                sys.setprofile(None)
            # Either would last, and model calls would go unrecorded or get a false cause.
            assert not is_deciding() and SCOPE.get() is scope
            other = threading.Thread(
                target=session.bind(outcome), args=[refund, "W1", 1], daemon=True
            )
            other.start()
            other.join(30)
            assert not other.is_alive() and ran.count(1) <= 1
        assert tracekit.Store().load(session.id).status == "completed"
    assert point > 100


@pytest.fixture
def syncs(monkeypatch):
    """The thread of each sync."""
    tracekit.Store().journal.create()
    found, real = [], disk.sync
    monkeypatch.setattr(
        disk, "sync", lambda fd: (found.append(threading.current_thread()), real(fd))
    )
    return found


def test_an_async_call_is_synced_before_it_runs_and_never_on_the_loop(guards, syncs):
    path = guards("verifiers: [{steps: [answer], free_of: secrets}]")

    @tracekit.tool
    async def look():
        return len(syncs)

    async def main():
        async with tracekit.session("s", guards=path) as session, tracekit.session("child"):
            before = len(syncs)
            assert before < await look() < len(syncs)
            with session.model_call("m", []) as call:
                call.finish("Done.")
            await session.aanswer("Done.")

    asyncio.run(main())
    assert threading.main_thread() not in syncs


def test_calls_of_one_session_share_a_sync_and_keep_their_order(syncs, ran, monkeypatch):
    written, counted = threading.Event(), disk.sync

    @tracekit.tool
    async def note(number: int):
        ran.append((number, len(syncs)))

    async def main():
        async with tracekit.session("s"):
            syncs.clear()
            monkeypatch.setattr(disk, "sync", lambda fd: (written.wait(30), counted(fd)))
            calls = asyncio.gather(*map(note, range(30)))
            await asyncio.sleep(0)
            written.set()
            await calls

    asyncio.run(main())
    assert [number for number, _ in ran] == list(range(30))
    assert len(syncs) < 40


def test_an_async_tool_does_not_run_if_its_sync_fails(monkeypatch, rows, ran):
    def fail(fd):
        raise OSError(errno.EIO, "Input/output error")

    @tracekit.tool
    async def send():
        ran.append(1)

    async def main():
        async with tracekit.session("s", guards=lambda step: True):
            with (
                monkeypatch.context() as patch,
                pytest.raises(tracekit.TracekitError, match="Input"),
            ):
                patch.setattr(disk, "sync", fail)
                await send()
            await send()

    asyncio.run(main())
    assert (ran, rows("select status from tool_calls order by seq")) == (
        [1],
        [("denied",), ("ok",)],
    )


@pytest.mark.parametrize("journal", ["folder", pytest.param("postgres", marks=pytest.mark.service)])
def test_of_eight_async_sub_agents_one_refunds(guards, request, ran, journal):
    store = tracekit.Store(
        journal=request.getfixturevalue("postgres_url") if journal == "postgres" else ""
    )
    path = guards("verifiers: [{once: order_id}]")

    @tracekit.tool
    async def refund(order_id: str):
        ran.append(order_id)

    async def worker():
        async with tracekit.session("worker"):
            await refund("W1")

    async def main():
        async with tracekit.session("s", id="a", guards=path, store=store):
            return await asyncio.gather(*(worker() for _ in range(4)), return_exceptions=True)

    ended = [type(each) for _ in range(2) for each in asyncio.run(main())]
    assert (ran, ended.count(tracekit.Denied)) == (["W1"], 7)


def test_a_call_that_is_cancelled_during_its_sync_does_not_count(guards, ran):
    @tracekit.tool
    async def refund(order_id: str):
        ran.append(order_id)

    async def main():
        async with tracekit.session("s", guards=guards("verifiers: [{once: order_id}]")):
            task = asyncio.create_task(refund("W1"))
            await asyncio.sleep(0)
            task.cancel()
            await asyncio.wait([task])
            assert ran == []
            await refund("W1")

    asyncio.run(main())
    assert ran == ["W1"]
