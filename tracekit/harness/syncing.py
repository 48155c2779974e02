"""Waits for the disk outside a session's lock, and off the event loop."""

import functools
import os
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from tracekit.errors import StoreError

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

_THREADS = 32
"""Sessions have a file each, so their syncs share the wait by running side by side."""


class SharedSync:
    """One sync of a session's file serves every call that wrote before it began."""

    def __init__(self) -> None:
        self.wanted = 0
        """How many events have been written that must come to be on the disk."""
        self.reached = 0
        self._sync: Callable[[], None] = lambda: None
        self._lock = threading.Lock()
        self._failed = 0, ""
        self._jobs: deque[Callable[[], None]] = deque()
        self._jobs_lock = threading.Lock()

    def want(self, events: int, sync: Callable[[], None], *, soon: bool) -> None:
        self._sync, self.wanted = sync, events
        if soon:
            self.start()

    def start(self) -> None:
        """Sync on a thread, with nobody waiting. If that fails, the next sync covers these too."""
        wanted = self.wanted

        def wait() -> None:
            with suppress(StoreError):
                self.wait(wanted)

        if wanted > self.reached:
            self.start_in_turn(wait)

    def start_in_turn(self, job: Callable[[], None]) -> None:
        """Run a job on a thread after the session's earlier ones, so that calls stay in order."""
        with self._jobs_lock:
            self._jobs.append(job)
            is_first = len(self._jobs) == 1
        if is_first:
            start_on_disk_thread(self._run_jobs)

    def _run_jobs(self) -> None:
        while True:
            self._jobs[0]()
            with self._jobs_lock:
                self._jobs.popleft()
                if not self._jobs:
                    return

    def finish(self) -> None:
        """Wait for all that is written, or on an event loop leave that to a thread."""
        if on_event_loop():
            self.start()
        else:
            self.wait(self.wanted)

    def wait(self, wanted: int) -> None:
        """Return once so many events would survive a power cut. A failed sync is not retried."""
        with self._lock:
            if wanted <= self.reached:
                return
            if wanted <= self._failed[0]:
                raise StoreError(self._failed[1])
            covered = self.wanted
            try:
                self._sync()
            except StoreError as error:
                self._failed = covered, str(error)
                raise
            self.reached = max(self.reached, covered)


def on_event_loop() -> bool:
    asyncio = sys.modules.get("asyncio.events")
    return asyncio is not None and asyncio._get_running_loop() is not None


def start_on_disk_thread(job: Callable[[], None]) -> None:
    """One thread hands out the jobs, since starting a thread for each would hold the caller up."""
    dispatcher, workers = _executors()
    _submit(dispatcher, lambda: _submit(workers, job))


def _submit(executor: "ThreadPoolExecutor", job: Callable[[], None]) -> None:
    try:
        executor.submit(job)
    except RuntimeError:  # Python is exiting
        job()


@functools.cache
def _executors() -> "tuple[ThreadPoolExecutor, ThreadPoolExecutor]":
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(1, "tracekit-disk"), ThreadPoolExecutor(_THREADS, "tracekit-disk")


os.register_at_fork(after_in_child=_executors.cache_clear)
