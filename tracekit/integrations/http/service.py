"""What the routes of one server share."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeVar

from anyio import CapacityLimiter, to_thread

from tracekit.events.trace import Trace
from tracekit.integrations.http.asked import Asked
from tracekit.integrations.http.refusals import Refusal
from tracekit.integrations.http.sessions import Sessions, load, require_opened_here
from tracekit.integrations.http.tokens import Sender, Tokens
from tracekit.store import Store

if TYPE_CHECKING:
    from tracekit.gate import Gate

T = TypeVar("T")

MAX_LISTENERS = 256
"""Streams of events and waits for an approval, together."""

_POLL_S = 0.5
"""How soon a listener hears of what another process wrote."""
_GATHER_S = 0.02
"""The least time between two reads for one listener, however fast the agent is."""


class Service:
    def __init__(self, store: Store, gate: "Gate", tokens: Tokens) -> None:
        self.store, self.tokens = store, tokens
        self.sessions = Sessions(store, gate)
        self.is_stopping = False
        self._reading_threads = CapacityLimiter(4)
        self._listeners: dict[asyncio.Event, str] = {}

    async def read(self, work: Callable[[], T]) -> T:
        """Readers have threads of their own and take no lock, so none holds up an agent."""
        return await to_thread.run_sync(work, limiter=self._reading_threads)

    async def trace(self, asked: Asked[Any]) -> Trace:
        """The session that a request is about, if its sender may read it."""
        trace = await self.read(lambda: load(self.store, asked.session_id))
        if asked.sender in (Sender.BACKEND, Sender.AGENT):
            require_opened_here(trace)
        return trace

    def require_room_to_listen(self) -> None:
        if len(self._listeners) >= MAX_LISTENERS:
            raise Refusal(503, f"{MAX_LISTENERS} clients are listening, which is the limit.")

    @contextmanager
    def listening(self, session_id: str) -> Iterator[asyncio.Event]:
        """A flag that is set when this server writes to a session."""
        written = asyncio.Event()
        self._listeners[written] = session_id
        try:
            yield written
        finally:
            del self._listeners[written]

    def announce(self, session_id: str) -> None:
        for written, wanted in self._listeners.items():
            if wanted == session_id:
                written.set()


async def next_chance(written: asyncio.Event) -> None:
    """Wait until a session may have new events."""
    await asyncio.sleep(_GATHER_S)
    with suppress(TimeoutError):
        async with asyncio.timeout(_POLL_S):
            await written.wait()
    written.clear()
