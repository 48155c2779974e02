"""Keeps sessions on disk between the attack's two passes, and draws the sample."""

import heapq
import pickle
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from tracekit.adversarial.batches.workers import in_parallel
from tracekit.adversarial.reading.shapes import digest
from tracekit.events.trace import Trace

R = TypeVar("R")

BATCH_EVENTS = 800


def lot(seed: int, session_id: str) -> int:
    """A sample is the sessions with the highest lots."""
    return digest("sample", seed, session_id)


class Spool:
    """The first `map` reads the sessions. All that follows reads what it kept."""

    def __init__(
        self, traces: Iterable[Trace], folder: Path, seed: int, sample: int | None, workers: int
    ) -> None:
        self.files: list[Path] = []
        self._traces, self._folder, self._workers = traces, folder, workers
        self._seed, self._sample = seed, sample
        self._drawn: list[int] = []

    def __iter__(self) -> Iterator[Trace]:
        for file in self.files:
            yield from _read(file)

    def map(self, work: Callable[[Iterable[Trace]], R]) -> Iterator[R]:
        return in_parallel(
            lambda file: work(_read(file)), self.files or self._fill(), self._workers
        )

    def map_drawn(self, work: Callable[[Iterable[Trace]], R]) -> Iterator[R]:
        return in_parallel(lambda file: work(self._drawn_from(file)), self.files, self._workers)

    def map_sample(self, work: Callable[[Iterable[Trace]], R], seed: int, sample: int) -> list[R]:
        """`work` on so many of the sessions, in this process."""
        return [work(heapq.nlargest(sample, self, key=lambda trace: lot(seed, trace.session_id)))]

    def drawn(self) -> Iterator[Trace]:
        for file in self.files:
            yield from self._drawn_from(file)

    def _fill(self) -> Iterator[Path]:
        batch, events = [], 0
        for trace in self._traces:
            batch.append(trace)
            events += len(trace.records)
            if self._sample:
                push = heapq.heappushpop if len(self._drawn) == self._sample else heapq.heappush
                push(self._drawn, lot(self._seed, trace.session_id))
            if events >= BATCH_EVENTS:
                yield self._write(batch)
                batch, events = [], 0
        if batch:
            yield self._write(batch)

    def _drawn_from(self, file: Path) -> list[Trace]:
        least = self._drawn[0] if self._drawn else 0
        return [trace for trace in _read(file) if lot(self._seed, trace.session_id) >= least]

    def _write(self, batch: list[Trace]) -> Path:
        self.files.append(self._folder / str(len(self.files)))
        self.files[-1].write_bytes(pickle.dumps(batch))
        return self.files[-1]


def _read(file: Path) -> list[Trace]:
    traces: list[Trace] = pickle.loads(file.read_bytes())
    return traces
