"""Runs a function over batches of sessions on several cores."""

import gc
import multiprocessing
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any, TypeVar

from tracekit.errors import TracekitError

T = TypeVar("T")
R = TypeVar("R")

_work: Callable[[Any], Any]


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@contextmanager
def seldom_collecting() -> Iterator[None]:
    """Mutants are many and short-lived, and looking for cycles among them is a waste."""
    before = gc.get_threshold()
    gc.set_threshold(max(before[0], 20_000) if before[0] else 0, *before[1:])
    try:
        yield
    finally:
        gc.set_threshold(*before)


def in_parallel(work: Callable[[T], R], batches: Iterable[T], workers: int) -> Iterator[R]:
    """The result for each batch, in order, with only a few batches under way at a time.

    Workers are forked, so `work` need not pickle. Without `fork`, all runs in this process.
    """
    batches = iter(batches)
    first = list(islice(batches, workers))
    if len(first) < 2 or "fork" not in multiprocessing.get_all_start_methods():
        yield from map(seldom_collecting()(work), chain(first, batches))
        return
    context = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(len(first), context, _adopt, (work,))
    pending: deque[Future[R]] = deque()
    try:
        for batch in chain(first, batches):
            pending.append(pool.submit(_run, batch))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except BrokenProcessPool as error:
        raise TracekitError(
            "A worker process died: a guard ended it, or memory ran out. Try --workers 1."
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def _adopt(work: Callable[[Any], Any]) -> None:
    global _work
    # What the parent held is no garbage, and walking it at every collection would copy its pages.
    gc.freeze()
    _work = work
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A worker whose parent was killed would wait for its next batch for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(batch: Any) -> Any:
    with seldom_collecting():
        return _work(batch)
