"""A large store against a small one and plain Parquet. Usage: [EVENTS], 10 million if none.

Sessions have 50 events and go in through `Store.add`. Every reading starts from a new `Store` and
is the median of several. Opening takes sessions at random from the large store and from one of
100,000 events. The aggregate runs through `Store.sql`, and through a new DuckDB on one file of the
same rows that DuckDB wrote with its own defaults.
"""

import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import duckdb

from tracekit.events.builder import TraceBuilder
from tracekit.events.trace import Trace
from tracekit.events.usage import Usage
from tracekit.store import Store

EVENTS_A_SESSION, SMALL = 50, 100_000

AGGREGATE = """
    SELECT kind, name, count(*), sum(input_tokens), avg(duration_ms) FROM {} GROUP BY ALL
"""


def sessions(count: int) -> Iterator[Trace]:
    chance = random.Random(0)
    shapes = [_session(chance) for _ in range(500)]
    for number in range(count):
        name, shift_us = f"session-{number}", number * 10**6
        records = chance.choice(shapes)
        yield Trace([r._replace(session_id=name, time_us=r.time_us + shift_us) for r in records])


def _session(chance: random.Random) -> list:
    events = TraceBuilder("shape")
    events.start("support", {"role": "support"}, origin="imported")
    while len(events.records) < EVENTS_A_SESSION - 1:
        order = f"W{chance.randrange(10**7)}"
        events.message({"role": "user", "content": f"Where is my order {order}, please?"})
        usage = Usage(chance.randrange(9000), chance.randrange(300))
        reply = {"role": "assistant", "content": f"I will look {order} up."}
        events.response(events.request("model"), reply, usage=usage, duration_ms=chance.random())
        call = events.call(f"tool_{chance.randrange(12)}", {"order_id": order})
        events.about(call, "decision", {}, outcome="allow")
        events.result(call, {"id": order, "code": chance.randbytes(40).hex()}, duration_ms=2.5)
    events.end()
    return events.records


def medians(runs: int, *jobs: Callable[[], object]) -> list[float]:
    """The jobs take turns, so that noise falls on all alike."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(runs):
        for job, taken in zip(jobs, times, strict=True):
            start = time.perf_counter()
            job()
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken) * 1000 for taken in times]


def main(events: int = 10_000_000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        paths = {size: Path(folder, str(size)) for size in (SMALL, events)}
        for size, path in paths.items():
            Store(path).add(sessions(size // EVENTS_A_SESSION))
            Store(path).compact()

        def opening(size: int) -> Callable[[], object]:
            count = size // EVENTS_A_SESSION
            return lambda: Store(paths[size]).load(f"session-{random.randrange(count)}")

        large, small = medians(101, opening(events), opening(SMALL))
        print(
            f"opening a session among {events:,} events: {large / small:.2f} times that among "
            f"{SMALL:,} (target 2), {large:.1f} ms and {small:.1f} ms"
        )

        plain = f"'{folder}/plain.parquet'"
        sealed = f"read_parquet('{paths[events]}/archive/*/*.parquet', hive_partitioning = false)"
        duckdb.connect().execute(f"COPY (FROM {sealed}) TO {plain}")
        ours, theirs, listing = medians(
            9,
            lambda: Store(paths[events]).sql(AGGREGATE.format("events")),
            lambda: duckdb.connect().sql(AGGREGATE.format(plain)).to_arrow_table(),
            lambda: Store(paths[events]).sql("FROM sessions ORDER BY started_at DESC LIMIT 50"),
        )
        print(
            f"an aggregate over {events:,} events: {ours / theirs:.2f} times plain Parquet "
            f"(target 1.5), {ours:.0f} ms and {theirs:.0f} ms"
        )
        print(f"the newest 50 of {events // EVENTS_A_SESSION:,} sessions: {listing:.0f} ms")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
