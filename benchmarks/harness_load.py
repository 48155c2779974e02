"""What the harness costs an agent: a synced call, an event loop's longest stall, and growth.

It needs no peer. Run it on a quiet machine, since a stall counts any time without a processor.
"""

import asyncio
import contextlib
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import tracekit
from benchmarks import peers
from benchmarks.recording import FIVE_RULES, bare, race, recorded, row
from tracekit.store import disk

SESSIONS, SLOW_SYNC_S, TRIALS = 50, 0.01, 7

ONCE = """
policy: [{allow: refund}, {escalate: refund, when: args.amount > 200}]
verifiers: [{tools: refund, once: order_id}, {tools: refund, total: {of: amount, max: 1.0e+9}}]
"""


@tracekit.tool
def refund(order_id: str, amount: float) -> None: ...


@tracekit.tool(name="refund")
async def refund_async(order_id: str, amount: float) -> None: ...


async def longest_stall_ms(store: Path, guards: Path) -> tuple[float, float]:
    """The longest gap between two turns of the loop, and the time that all sessions took."""

    async def serve(number: int) -> None:
        async with tracekit.session("bench", store=store, guards=guards) as session:
            with session.model_call("model", [{"role": "user", "content": "Refund it."}]) as call:
                call.finish("I will.")
            await refund_async(f"W{number}", 20)
            await session.aanswer("Done.")

    await serve(0)
    started = last = time.perf_counter()
    work, longest = asyncio.gather(*map(serve, range(SESSIONS))), 0.0
    while not work.done():
        await asyncio.sleep(0.001)
        longest, last = max(longest, time.perf_counter() - last), time.perf_counter()
    await work
    return longest * 1000, (last - started) * 1000


def early_and_late_us(amount: float) -> tuple[float, float]:
    """The processor time of calls 100 to 200 and 1,900 to 2,000 of the open session."""
    times = []
    for number in range(2000):
        started = time.process_time()
        with contextlib.suppress(tracekit.ApprovalRequired):
            refund(f"W{number}", amount)
        times.append((time.process_time() - started) * 1e6)
    return statistics.median(times[100:200]), statistics.median(times[-100:])


def slowed(sync: Callable[[object], None]) -> Callable[[object], None]:
    def slow(target: object) -> None:
        time.sleep(SLOW_SYNC_S)
        sync(target)

    return slow


def main() -> None:
    (peers.ROOT / ".tools").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=peers.ROOT / ".tools") as name:
        folder = Path(name)
        (five := folder / "five.yaml").write_text(FIVE_RULES)
        (once := folder / "once.yaml").write_text(ONCE)
        synced, rules = recorded(folder / "synced"), recorded(folder / "rules", guards=five)
        us = race({"bare": bare(folder), "synced": synced, "rules": rules})
        row("a synced call, to two bare appends", us["synced"], us["bare"], "µs", "at most 1.3")
        row("the same with five rules", us["rules"], us["bare"], "µs", "at most 2")
        slow = {name: slowed(getattr(disk, name)) for name in ("sync", "sync_path")}
        with mock.patch.multiple(disk, **slow):
            runs = [asyncio.run(longest_stall_ms(folder / f"{n}", once)) for n in range(TRIALS)]
        stalls, totals = zip(*runs, strict=True)
        print(
            f"{SESSIONS} async sessions on a 10 ms disk: the loop's longest stall is "
            f"{statistics.median(stalls):.0f} ms, and {max(stalls):.0f} ms at worst in {TRIALS} "
            f"runs (target: under 50). All are done in {statistics.median(totals):.0f} ms"
        )
        with tracekit.session("bench", store=folder / "long", guards=once, sync=False):
            with tracekit.session("sub", sync=False):
                early, late = early_and_late_us(20)
            row("call 2,000 of a sub-session, to call 200", late, early, "µs", "at most 1.5")
        with tracekit.session("bench", store=folder / "long", guards=once, sync=False):
            early, late = early_and_late_us(300)
        row("a call with 2,000 approvals pending, to 200", late, early, "µs", "at most 1.5")


if __name__ == "__main__":
    main()
