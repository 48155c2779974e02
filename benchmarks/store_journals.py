"""Events a second into each journal, and out of it to Parquet. Usage: [SESSIONS], 200 if none.

A session has 25 tool calls of 2 KB, as two synced appends each: the call with its decision, then
the result. Opening and closing it count. PostgreSQL is started on loopback with its default
settings, so it shares the processors and the disk with the writers.
"""

import multiprocessing
import os
import sys
import tempfile
import time
from contextlib import closing

from benchmarks.store_size import prose
from tests.servers import Postgres
from tracekit.events.builder import TraceBuilder
from tracekit.store import Store

CALLS = 25
TEXTS = list(prose(1024))


def record(store: Store, name: str) -> int:
    events, written = TraceBuilder(name), 0
    with closing(store.open(name)) as writer:

        def append() -> None:
            nonlocal written
            writer.lock()
            writer.append(events.records[written:], sync=True)
            writer.unlock()
            written = len(events.records)

        events.start("agent")
        for number in range(CALLS):
            call = events.call("search", {"text": TEXTS[number]})
            events.about(call, "decision", {}, outcome="allow")
            append()
            events.result(call, TEXTS[-number - 1])
            append()
        events.end()
        append()
    return written


def measure(label: str, store: Store, sessions: int) -> None:
    store.journal.create()
    rates = []
    for writers in (1, 8):
        jobs = [(store, f"{writers}-{number}") for number in range(sessions)]
        with multiprocessing.get_context("spawn").Pool(writers) as pool:
            pool.starmap(record, [(store, f"warm-{writers}-{n}") for n in range(writers * 2)], 1)
            start = time.perf_counter()
            rates.append(sum(pool.starmap(record, jobs, 1)) / (time.perf_counter() - start))
    start = time.perf_counter()
    sealing = store.compact().events / (time.perf_counter() - start)
    print(
        f"{label} journal, events a second: {rates[0]:,.0f} from 1 writer, {rates[1]:,.0f} from 8, "
        f"{sealing:,.0f} sealed"
    )


def main(sessions: int = 200) -> None:
    os.environ["TRACEKIT_AUTO_SEAL"] = "0"
    with tempfile.TemporaryDirectory() as folder:
        measure("folder", Store(f"{folder}/local", journal="", archive=""), sessions)
        if (programs := Postgres.find()) is None:
            print("PostgreSQL is not installed")
            return
        server = Postgres(programs)
        try:
            store = Store(journal=server.new_database(), archive=f"{folder}/shared")
            measure("PostgreSQL", store, sessions)
        finally:
            server.remove()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
