"""A store's sessions, worked through on Spark. Each worker reads its share from the archive."""

import heapq
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import cloudpickle

from tracekit.adversarial.batches.spool import lot
from tracekit.errors import TracekitError, require
from tracekit.events.history import History
from tracekit.events.trace import Trace
from tracekit.gate import Gate
from tracekit.gate.judging import judges_of
from tracekit.gate.replay import Checked, check
from tracekit.store import Filter, Store
from tracekit.store.store import Part

if TYPE_CHECKING:
    from pyspark import SparkContext

R = TypeVar("R")

MOST_SESSIONS = 1000
"""In one task."""


class OnSpark:
    """Sessions to hand to `attack`, which then runs on Spark.

    `master` is a Spark master's address, or `active` for the session that is configured already.
    """

    def __init__(self, store: Store, filter: Filter | None = None, master: str = "active") -> None:
        self._store = store
        self._context = _connect(master)
        # The list is fixed once, so both passes see the same sessions while agents add more.
        self.session_ids = tuple(store.ids(filter or Filter()))

    def __iter__(self) -> Iterator[Trace]:
        return Part(self._store, self.session_ids).traces()

    def map(
        self, work: Callable[[Iterable[Trace]], R], seed: int = 0, sample: int | None = None
    ) -> Iterator[R]:
        """The result of `work` for each run of sessions, in the store's order."""
        from py4j.protocol import Py4JJavaError

        ids = self.session_ids
        if sample is not None:
            drawn = set(heapq.nlargest(sample, ids, key=partial(lot, seed)))
            ids = tuple(name for name in ids if name in drawn)
        size = max(min(len(ids) // (2 * self._context.defaultParallelism), MOST_SESSIONS), 1)
        parts = [Part(self._store, ids[at : at + size]) for at in range(0, len(ids), size)]
        shared = self._context.broadcast(cloudpickle.dumps(work))
        tasks = self._context.parallelize(parts, max(len(parts), 1))
        results = tasks.map(lambda part: _run(shared.value, part)).cache()
        try:
            results.count()  # in parallel, whereas the results come back one task at a time
            for result, damage in results.toLocalIterator():
                for problem in damage:
                    self._store.report(problem)
                if isinstance(result, TracekitError):
                    raise result
                yield result
        except Py4JJavaError as error:
            cause = str(error).partition("\n\tat ")[0][-2000:]
            raise TracekitError(f"A Spark task failed: {cause}") from error
        finally:
            results.unpersist()
            shared.unpersist()

    def check(self, gate: Gate) -> Iterator[Checked]:
        """As `replay.check`, except that the steps come back without their history."""
        refuse_judges(gate)
        for rows in self.map(partial(_check, gate)):
            yield from rows


def refuse_judges(gate: Gate) -> None:
    if judges_of(gate):
        raise TracekitError(
            "A judge's cap and cache are not shared on Spark. Run it without Spark."
        )


def _check(gate: Gate, traces: Iterable[Trace]) -> list[Checked]:
    light: dict[str, Any] = {"history": History(), "definition": None, "result": None, "text": ""}
    return [row._replace(step=row.step._replace(**light)) for row in check(traces, gate)]


def _run(work: bytes, part: Part) -> tuple[Any, list[str]]:
    try:
        return cloudpickle.loads(work)(part.traces()), part.store.damage
    except TracekitError as error:
        return error, []


def _connect(master: str) -> "SparkContext":
    require("pyspark", "spark")
    from pyspark import SparkConf, SparkContext

    settings = SparkConf(loadDefaults=True).setIfMissing("spark.app.name", "tracekit")
    if master != "active":
        settings.setMaster(master)
    if master.startswith("local"):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        settings.setAll([("spark.driver.host", "127.0.0.1"), ("spark.ui.enabled", "false")])
    try:
        return SparkContext.getOrCreate(settings.set("spark.ui.showConsoleProgress", "false"))
    except Exception as error:
        raise TracekitError(f"Spark, which needs Java 17, did not start: {error}") from error
