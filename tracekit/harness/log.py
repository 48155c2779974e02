"""A session's events while it is being written, and the transaction in which they are added."""

import os
import threading
import warnings
import weakref
from collections.abc import Callable, Hashable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import orjson

from tracekit.errors import Blocked, StoreError, TracekitError
from tracekit.events.authors import Author
from tracekit.events.builder import TraceBuilder, now_us
from tracekit.events.chat import without_blanks
from tracekit.events.encoding import encode
from tracekit.events.fold import Fold
from tracekit.events.history import hashable
from tracekit.events.record import LINKED, Record
from tracekit.events.step import Step
from tracekit.harness.revealing import Revealer
from tracekit.harness.state import SessionState
from tracekit.harness.syncing import SharedSync, on_event_loop

if TYPE_CHECKING:
    from tracekit.store import Store
    from tracekit.store.writer import Writer

T = TypeVar("T")

_LOGS: "weakref.WeakSet[SessionLog]" = weakref.WeakSet()


class SessionLog:
    """One process's copy of a session. `events`, `state` and `fold` change only in `transact`."""

    def __init__(
        self,
        store: "Store",
        session_id: str,
        *,
        own: bool = False,
        sync: bool = True,
        gated: bool = False,
        parent: "SessionLog | None" = None,
        clock: Callable[[], int] = now_us,
    ) -> None:
        self.store = store
        self.session_id = session_id
        self.clock = clock
        self.syncs = sync
        self.closed = False
        self.alone = True
        """Whether no other live process owned the session when it was opened."""
        self.disk = SharedSync()
        self.stored: list[Record] = []
        """The events that the store has taken. Those of this process keep their real values."""
        self.secrets: set[str] = parent.secrets if parent else set()
        """Texts that must not reach the disk, whatever they look like."""
        self.author_of: Callable[[Mapping[str, Any]], Author] = lambda message: "user"
        self._placeholder_key: bytes | None = parent._placeholder_key if parent else None
        self._own = own
        self._gated = gated
        self._mutex: Any = threading.RLock()
        self._writer: Writer | None = None
        self._unfinished = False
        self.fold: Fold
        self._revealer: Revealer
        self._fed: int
        self._between_steps_of_batch = False
        self._reset()
        _LOGS.add(self)

    def transact(self, work: Callable[[], T], *, sync_later: bool = False) -> T:
        """Shut out other threads and processes, catch up with them, and store what `work` adds.

        `work` may raise a refusal, and its events are stored all the same. After any other error
        the next transaction starts again from what the store holds. On an event loop the wait for
        the disk goes to a thread. With `sync_later`, the caller sees to it through `disk`.
        """
        if self._mutex._is_owned():
            if self._between_steps_of_batch:
                return self._step_of_batch(work)
            raise TracekitError(f"Session {self.session_id!r} was used in the middle of a step.")
        # Only a lock that is taken by `with`, in C, is sure to be let go after a Ctrl-C.
        with self._mutex:
            try:
                self._begin()
                try:
                    result = work()
                except (Blocked, TracekitError):
                    self._commit(sync_later)
                    raise
                self._commit(sync_later)
            except BaseException:
                if self._unfinished:
                    self._drop_writer()
                raise
        return result

    def batch(self, work: Callable[[], T]) -> T:
        """Run work whose own transactions become part of the one that this thread is in."""
        self._between_steps_of_batch = True
        try:
            return work()
        finally:
            self._between_steps_of_batch = False

    def refreshed(self) -> SessionState:
        """The state, with what other processes have written."""
        return self.transact(lambda: self.state)

    @property
    def held_here(self) -> bool:
        """Whether this thread is inside a transaction, and so cannot begin another."""
        return bool(self._mutex._is_owned()) and not self._between_steps_of_batch

    def advance(self) -> Step | None:
        """Bring `state` and `fold` up to date, and give the step that the last event is."""
        records, step = self.events.records, None
        new, self._fed = records[self._fed :], len(records)
        self.state.feed_all(new)
        if self._gated and new:
            if self._revealer.is_needed and self._writer is not None:
                new = self._revealed(new, self._writer)
            for record in new:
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
        for waiting in list(self.state.waiting.values()):
            cause = waiting.answer or waiting.request
            self.rule(waiting.call, "deny", "approval", reason, parent=cause.seq)

    def key(self, tool: str | None, arguments: Any) -> Hashable:
        """What is equal for calls of one tool with the same arguments, redacted or not."""
        return tool, hashable(orjson.loads(self.redact(encode({"arguments": arguments}))))

    def is_same(self, call: Record, tool: str, arguments: Any) -> bool:
        """Whether a recorded call is of this tool with exactly these arguments."""
        return call.name == tool and self.key(tool, call.arguments) == self.key(tool, arguments)

    def close(self) -> None:
        """Give the session up. A later transaction opens it for itself alone."""
        with self._mutex:
            self.closed, self._own = True, False
            self._drop_writer()

    def _step_of_batch(self, work: Callable[[], T]) -> T:
        self._between_steps_of_batch = False
        try:
            return work()
        finally:
            self._between_steps_of_batch = True
            self.advance()

    def _begin(self) -> None:
        if self._unfinished:
            self._drop_writer()
        self._unfinished = True
        if self._writer is None:
            self._open()
        elif news := self._writer.lock():
            self.stored += self._with_sub_calls(news)
            self._absorb()

    def _commit(self, sync_later: bool) -> None:
        writer = self._writer
        assert writer is not None
        if new := self.events.records[len(self.stored) :]:
            now = self.syncs and not (sync_later or on_event_loop())
            self._append(writer, new, now)
            self.stored += new
            if self._fed < len(self.stored):
                self.advance()
            if now:
                self.disk.reached = self.disk.wanted
            elif self.syncs and not self.store.is_remote:
                self.disk.want(len(self.stored), writer.sync_unlocked, soon=not sync_later)
        writer.unlock()
        self._unfinished = False
        if self.closed:
            self._drop_writer()

    def _append(self, writer: "Writer", records: list[Record], sync: bool) -> None:
        if self.secrets:
            writer.redactor.hide(self.secrets)
        if self.state.children:
            # Stored with the sub-session alone, its values go when that is erased.
            records = [
                r._replace(data=LINKED) if r.is_relayed and r.actor is None else r for r in records
            ]
        writer.append(records, sync=sync)

    def _open(self) -> None:
        self._reset()
        writer = self._writer = self.store.open(self.session_id, own=self._own)
        self.alone = writer.alone
        if self._placeholder_key is not None:
            writer.share_key(self._placeholder_key)
        found, known = writer.lock(), self.stored
        self._placeholder_key = writer.placeholder_key
        last = min(len(found), len(known)) - 1
        if last >= 0 and found[last][:4] != known[last][:4]:
            raise StoreError(f"The store has another session with the id {self.session_id!r} now.")
        self.stored += self._with_sub_calls(found[len(known) :])
        self._absorb()
        if lost := self.stored[len(found) :]:
            self._append(writer, lost, self.syncs)
            warnings.warn(
                f"The store had lost {len(lost)} events of the open session {self.session_id!r}. "
                "They were written again, since its guards depend on them.",
                stacklevel=1,
            )

    def _with_sub_calls(self, records: list[Record]) -> list[Record]:
        from tracekit.store.reading import Reader

        with Reader(self.store) as reader:
            return reader.with_sub_calls(records)

    def _absorb(self) -> None:
        read_back = self.stored[len(self.events.records) :]
        self._revealer.look_for_placeholders(read_back)
        for record in read_back:
            self.events.absorb(record)
        self.advance()

    def _revealed(self, new: list[Record], writer: "Writer") -> list[Record]:
        """The events to feed to `fold`: all of them, if more of an earlier one can be read."""
        writer.redactor.hide(self.secrets)
        if self._revealer.learn(self.events.records, writer.redactor):
            self.fold, new = Fold(live=True), self.events.records
        return [self._revealer.revealed(record) for record in new]

    def _reset(self) -> None:
        self.events = TraceBuilder(self.session_id, clock=self.clock, redact=self.redact)
        self.events.author_of = lambda message: self.author_of(message)
        self.state = SessionState(self.events.records, self.key)
        self.fold = Fold(live=True)
        self.definitions: dict[object, int] = {}
        self._revealer = Revealer()
        self._fed = 0

    def redact(self, data: bytes) -> bytes:
        if self._writer is None:
            return data
        if self.secrets:
            self._writer.redactor.hide(self.secrets)
        return self._writer.redact(data)

    def _drop_writer(self) -> None:
        writer, self._writer = self._writer, None
        if writer is not None:
            try:
                writer.unlock()
            finally:
                writer.close()

    def _after_fork(self) -> None:
        """A thread that was writing does not exist here. `_unfinished` says if there was one."""
        self._mutex, self.disk = threading.RLock(), SharedSync()
        if self._unfinished:
            self._writer = None


def _after_fork() -> None:
    for log in _LOGS:
        log._after_fork()


os.register_at_fork(after_in_child=_after_fork)
