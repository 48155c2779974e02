"""Tells a forked process whether the session that it was forked in is still the right one.

A pool's worker outlives its first job, and nothing says for whom a later one is. So the parent
keeps a few bytes of shared memory up to date, and the worker leaves the session on any doubt.
"""

import mmap
import sys
from collections.abc import Hashable, Iterable
from contextvars import ContextVar

from tracekit.harness.live import LiveSession

_ENDED, _ANOTHER_OPENED, _OTHER_RIGHTS = range(3)
_POOLS = ("concurrent.futures.process", "multiprocessing.pool")

NAMED: ContextVar[LiveSession | None] = ContextVar("tracekit_named", default=None)
"""The session that `bind` has named for the running code, which leaves no doubt."""


class ForkNotices:
    """What this process tells its forked children, and what it is told by its parents."""

    def __init__(self) -> None:
        self._told: dict[LiveSession, list[mmap.mmap]] = {}
        self._guarded_here: mmap.mmap | None = None
        self._guarded_above: list[mmap.mmap] = []
        self.inherited: LiveSession | None = None
        """The session in which this process was forked."""

    def before_fork(self, session: LiveSession | None, open_here: list[LiveSession]) -> None:
        self._guarded_here = self._guarded_here or mmap.mmap(-1, 1)
        self.count(open_here)
        if session is not None:
            flags = bytearray(3)
            for other in open_here:
                _note(flags, session, other)
            pages = self._told.setdefault(session, [])
            if not pages or pages[-1][:] != flags:
                pages.append(mmap.mmap(-1, 3))
                pages[-1][:] = flags

    def in_child(self, session: LiveSession | None) -> None:
        if session is not None:
            session.fork_flags += self._told.get(session, [])[-1:]
        self._guarded_above += filter(None, [self._guarded_here])
        self._told, self._guarded_here, self.inherited = {}, None, session

    def opened(self, other: LiveSession) -> None:
        for session, pages in list(self._told.items()):
            for page in pages:
                _note(page, session, other)

    def closed(self, session: LiveSession) -> None:
        for page in self._told.pop(session, ()):
            page[_ENDED] = 1

    def count(self, open_here: Iterable[LiveSession]) -> None:
        if self._guarded_here is not None:
            self._guarded_here[0] = any(each.gate is not None for each in list(open_here))

    @property
    def parent_is_guarded(self) -> bool:
        """Whether a process that this one was forked from has a guarded session open now."""
        return any(page[0] for page in self._guarded_above)


def is_left_behind(session: LiveSession) -> bool:
    """Whether this process was forked in a session for which it may no longer act."""
    if not session.fork_flags or any(page[_ENDED] for page in session.fork_flags):
        return bool(session.fork_flags)
    doubt = _ANOTHER_OPENED if _is_pool_worker() else _OTHER_RIGHTS
    return NAMED.get() is not session and any(page[doubt] for page in session.fork_flags)


def _note(flags: bytearray | mmap.mmap, session: LiveSession, other: LiveSession) -> None:
    if other in session.lineage:  # its guards hold for the session too
        return
    if _rights(other) != _rights(session):
        flags[_ANOTHER_OPENED] = flags[_OTHER_RIGHTS] = 1
    elif session not in other.lineage:
        flags[_ANOTHER_OPENED] = 1


def _rights(session: LiveSession) -> Hashable:
    if (gate := session.gate) is None:
        return None
    fold = session.log.fold
    return gate.digest, fold.role, repr(fold.context), session.provider, session.environment


def _is_pool_worker() -> bool:
    processes = sys.modules.get("multiprocessing.process")
    target = processes and getattr(processes.current_process(), "_target", None)
    return getattr(target, "__module__", None) in _POOLS
