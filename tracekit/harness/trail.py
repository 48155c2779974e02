"""A session's events while it is being written."""

import os
import threading
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import orjson

from tracekit.events.builder import TraceBuilder, now_us
from tracekit.events.chat import without_blanks
from tracekit.events.encoding import encode
from tracekit.events.fold import Fold
from tracekit.events.record import Record
from tracekit.events.step import Step
from tracekit.harness.book import Book

if TYPE_CHECKING:
    from tracekit.store import Store
    from tracekit.store.writer import Writer

T = TypeVar("T")

_TRAILS: "weakref.WeakSet[Trail]" = weakref.WeakSet()


class Trail:
    """`with trail as events:` is a transaction on one session.

    On entry it shuts out other threads and processes and catches up with what they wrote. On exit
    what was added to `events` is in the store. If that fails, the next transaction starts again
    from what the store holds.
    """

    def __init__(
        self,
        store: "Store",
        session_id: str,
        *,
        own: bool = False,
        sync: bool = True,
        gated: bool = False,
        clock: Callable[[], int] = now_us,
    ) -> None:
        self.store = store
        self.session_id = session_id
        self.clock = clock
        self.alone = True
        self._own = own
        self._sync = sync
        self._gated = gated
        self._closed = False
        self._mutex = threading.Lock()
        self._holder: int | None = None
        self._writer: Writer | None = None
        self._forget()
        _TRAILS.add(self)

    def __enter__(self) -> TraceBuilder:
        self._mutex.acquire()
        self._holder = threading.get_ident()
        try:
            writer = self._writer or self._open()
            if news := writer.lock():
                for record in news:
                    self.events.absorb(record)
                self._written = len(self.events.records)
                self.advance()
        except BaseException:
            self._release(drop=True)
            raise
        self.sync_now = self._sync
        return self.events

    def __exit__(self, *exception: object) -> None:
        drop = True
        try:
            new = self.events.records[self._written :]
            if new and self._writer is not None:
                self._writer.append(new, sync=self.sync_now)
                self._written += len(new)
                if self._fed < self._written:
                    self.advance()
            drop = self._closed
        finally:
            self._release(drop=drop)

    def transact(self, work: Callable[[], T]) -> T:
        with self:
            return work()

    def refreshed(self) -> Book:
        """The book, with what other processes have written."""
        return self.transact(lambda: self.book)

    async def flush(self) -> None:
        """Every transaction has synced already."""

    @property
    def held_here(self) -> bool:
        """Whether this thread is inside a transaction, and so cannot begin another."""
        return self._holder == threading.get_ident()

    def advance(self) -> Step | None:
        """Bring `book` and `fold` up to date, and give the step that the last event is."""
        step = None
        for record in self.events.records[self._fed :]:
            self._fed += 1
            self.book.feed(record)
            if self._gated:
                step = self.fold.feed(record)
        return step

    def rule(self, step: Record, outcome: str, rule: str, reason: str, **envelope: Any) -> Record:
        """Record a decision of the harness's own, one that rests on live state."""
        fields: dict[str, Any] = {"outcome": outcome, "rule": rule, "actor": "harness", **envelope}
        record = self.events.about(step, "decision", {"reason": reason}, **fields)
        self.advance()
        return record

    def answer(
        self, request: Record, outcome: str, *, actor: str | None = None, **payload: Any
    ) -> Record:
        """Record the answer to a request for approval."""
        call = self.events.records[request.step or 0]
        return self.events.about(
            call, "approval_answer", payload, parent=request.seq, outcome=outcome, actor=actor
        )

    def change(self, status: str, *, actor: str | None = None, **payload: Any) -> Record:
        cause = len(self.events.records) - 1
        return self.events.add(
            "state_change", without_blanks(payload), cause, outcome=status, actor=actor
        )

    def drop_waiting(self, reason: str) -> None:
        """Deny every call that waits, so that none is left dangling."""
        for waiting in list(self.book.waiting.values()):
            cause = waiting.answer or waiting.request
            self.rule(waiting.call, "deny", "approval", reason, parent=cause.seq)

    def is_same(self, call: Record, tool: str, arguments: Any) -> bool:
        """Whether a recorded call is of this tool with exactly these arguments."""
        if call.name != tool or call.data is None:
            return False
        both = (call.data, encode({"arguments": arguments}))
        recorded, given = (orjson.loads(self._redact(data))["arguments"] for data in both)
        return _equal(recorded, given)

    def close(self) -> None:
        """Give the session up. A later transaction opens it for itself alone."""
        with self._mutex:
            self._closed, self._own = True, False
            writer, self._writer = self._writer, None
            if writer is not None:
                writer.close()

    def _open(self) -> "Writer":
        self._forget()
        self._writer = self.store.open(self.session_id, own=self._own)
        self.alone = self._writer.alone
        return self._writer

    def _forget(self) -> None:
        self.events = TraceBuilder(self.session_id, clock=self.clock, redact=self._redact)
        self.book = Book(self.events.records)
        self.fold = Fold()
        self.definitions: dict[object, int] = {}
        self.sync_now = self._sync
        """Cleared by a transaction whose events a later one will sync."""
        self._written = self._fed = 0

    def _redact(self, data: bytes) -> bytes:
        return data if self._writer is None else self._writer.redact(data)

    def _release(self, *, drop: bool) -> None:
        writer = self._writer
        try:
            if drop:
                self._writer = None
            if writer is not None:
                writer.unlock()
                if drop:
                    writer.close()
        finally:
            self._holder = None
            self._mutex.release()

    def _after_fork(self) -> None:
        if self._mutex.locked():
            # The thread that was writing does not exist here, and it left its work half done.
            self._mutex, self._holder, self._writer = threading.Lock(), None, None


def _equal(a: Any, b: Any) -> bool:
    """JSON equality, in which 100 is 100.0 but 1 is not true."""
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_equal(a[key], b[key]) for key in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(_equal, a, b))
    return bool(a == b) and isinstance(a, bool) == isinstance(b, bool)


def _after_fork() -> None:
    for trail in _TRAILS:
        trail._after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
