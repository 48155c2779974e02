"""The sessions that a server has open. All that they know is in the store, so any server can go on
with any of them."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from anyio import CapacityLimiter, to_thread

from tracekit.errors import UnknownSession
from tracekit.events.record import Record
from tracekit.events.trace import Trace
from tracekit.harness.door import Door, open_session
from tracekit.integrations.http.asked import Asked
from tracekit.integrations.http.bodies import NewSession
from tracekit.integrations.http.refusals import Refusal
from tracekit.integrations.http.replies import Reply
from tracekit.store import Store

if TYPE_CHECKING:
    from tracekit.gate import Gate

T = TypeVar("T")
R = TypeVar("R", bound=Reply)

OPENED_HERE = {"opened_by": "http"}
"""The metadata of a session that was opened over HTTP. No other is written to."""

_MOST_FILES, _MOST_CONNECTIONS = 256, 32
"""Each open session holds one or the other. Past these, the least recently used is let go."""
_THREADS = 64


def load(store: Store, session_id: str) -> Trace:
    try:
        return store.load(session_id)
    except UnknownSession:
        raise Refusal(404, f"There is no session {session_id!r}.") from None


def require_opened_here(trace: Trace) -> None:
    if trace.records[0].metadata != OPENED_HERE:
        raise Refusal(403, f"Session {trace.session_id!r} was not opened over HTTP, or was erased.")


class ServedSession:
    """One session. Its methods block, and one request at a time calls them."""

    def __init__(self, session_id: str, store: Store, gate: "Gate") -> None:
        self.id = session_id
        self.turn = asyncio.Lock()
        self.requests = 0
        """How many have their turn or wait for it."""
        self._store, self._gate = store, gate
        self._door: Door | None = None
        self._replies: dict[str | None, Record] = {}
        self._searched = 0

    @property
    def door(self) -> Door:
        if self._door is None:
            require_opened_here(trace := load(self._store, self.id))
            self._door = self._opened(trace.name, keep_status=True)
        return self._door

    def exists(self) -> bool:
        try:
            return bool(self.door)
        except Refusal as refusal:
            if refusal.status != 404:
                raise
            return False

    def open(self, given: NewSession) -> None:
        """Start it, or set it running again."""
        self.release()
        settings = given.model_dump(include={"role", "context", "subject"})
        self._door = self._opened(given.name, metadata=OPENED_HERE, **settings)

    def release(self) -> None:
        door, self._door = self._door, None
        if door is not None:
            door.release()

    def once(self, asked: Asked[Any], kind: type[R], work: Callable[[Door], R]) -> R:
        """Do a request's work, unless its key has a reply. The events and the reply reach the disk
        in one append, so a crash leaves both or neither."""
        door, key = self.door, asked.key

        def answer() -> R:
            if key is None:
                return work(door)
            if (earlier := self._earlier(asked, kind)) is not None:
                return earlier
            reply = work(door)
            door.note("reply", {"digest": asked.digest, "body": reply.model_dump()}, name=key)
            return reply

        return door.batch(answer)

    def earlier_reply(self, asked: Asked[Any], kind: type[R]) -> R | None:
        return self.door.batch(lambda: self._earlier(asked, kind)) if asked.key else None

    def _opened(self, name: str, **settings: Any) -> Door:
        settings.update(guards=self._gate, store=self._store, sync=True)
        return open_session(name, id=self.id, external=True, **settings)

    def _earlier(self, asked: Asked[Any], kind: type[R]) -> R | None:
        records = self.door.records
        self._replies |= {r.name: r for r in records[self._searched :] if r.kind == "reply"}
        self._searched = len(records)
        if (found := self._replies.get(asked.key)) is None:
            return None
        if found.payload.get("digest") != asked.digest:
            raise Refusal(422, "It was used for another request.", "Idempotency-Key")
        asked.is_repeat = True
        return kind.model_validate(found.payload["body"])


class Sessions:
    def __init__(self, store: Store, gate: "Gate") -> None:
        self.store, self._gate = store, gate
        self._open: OrderedDict[str, ServedSession] = OrderedDict()
        self._most = _MOST_CONNECTIONS if store.is_remote else _MOST_FILES
        self._threads = CapacityLimiter(min(_THREADS, self._most))

    async def run(self, session_id: str, work: Callable[[ServedSession], T]) -> T:
        """Run blocking work in a session's turn. One that waits for its turn holds no thread."""
        if (session := self._open.get(session_id)) is None:
            session = self._open[session_id] = ServedSession(session_id, self.store, self._gate)
        self._open.move_to_end(session_id)
        session.requests += 1
        try:
            async with session.turn:
                return await to_thread.run_sync(work, session, limiter=self._threads)
        finally:
            session.requests -= 1
            if len(self._open) > self._most:
                await self._release_oldest()

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].release()

    async def _release_oldest(self) -> None:
        if idle := next((each for each in self._open.values() if not each.requests), None):
            del self._open[idle.id]
            await to_thread.run_sync(idle.release, limiter=self._threads)
