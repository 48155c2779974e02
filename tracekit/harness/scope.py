"""Which session the running code belongs to."""

import atexit
import os
import threading
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tracekit.harness.stand_in import current_stand_in

if TYPE_CHECKING:
    from tracekit.harness.live import LiveSession
    from tracekit.harness.proposal import Proposal

AMBIENT_EVENTS = 10_000
"""The length at which the session of calls made outside any other is closed and begun afresh."""


@dataclass(slots=True)
class Scope:
    session: "LiveSession"
    call: int | None = None
    """The `seq` of the tool call that is running here."""
    unclaimed: "Proposal | None" = None
    """That call, if a framework sent it and a decorated function may yet turn out to be it."""
    held: tuple[threading.Semaphore, ...] = ()
    """The concurrency slots that the calls around this code have taken."""


SCOPE: ContextVar[Scope | None] = ContextVar("tracekit_scope", default=None)
OPEN: "dict[LiveSession, None]" = {}
"""The sessions that are open in this process, the ambient one aside."""

EXPECTED = threading.Event()
"""Set once the process has a tool or a client that records itself, even outside a session."""

_ambient: "dict[tuple[int, str], LiveSession]" = {}
_ambient_lock = threading.RLock()


def current_session() -> "LiveSession | None":
    """The session whose `with` block this code runs in, if there is one."""
    scope = SCOPE.get()
    return None if scope is None else scope.session.nearest_open()


def guards_required() -> bool:
    return os.environ.get("TRACEKIT_REQUIRE_GUARDS", "").lower() not in ("", "0", "false", "no")


def find_scope() -> Scope:
    """Where a call made from here is recorded, even if it is made outside any session."""
    scope = SCOPE.get()
    if scope is not None:
        # Work that outlives a guarded session stays in it, to be refused there.
        if not scope.session.closed or scope.session.gate is not None:
            return scope
        if (outer := scope.session.nearest_open()) is not None:
            return Scope(outer)
    sessions = list(OPEN)
    if len(sessions) == 1 and sessions[0].gate is None:
        return Scope(sessions[0])
    return Scope(_ambient_session())


def session_in_use() -> "LiveSession | None":
    """Where `find_scope` would record a call, if that session is open already."""
    if (session := current_session()) is not None:
        return session
    sessions = list(OPEN)
    if len(sessions) == 1 and sessions[0].gate is None:
        return sessions[0]
    from tracekit.store import Store

    ambient = _ambient.get((os.getpid(), str(Store().path))) if _ambient else None
    return None if ambient is None or ambient.closed else ambient


def stray_refusal() -> str | None:
    """Why a tool may not run in the ambient session, if it may not."""
    if guards_required():
        return (
            "TRACEKIT_REQUIRE_GUARDS is set, and this tool was called outside a session. "
            "Call it inside `with tracekit.session(..., guards=...)`."
        )
    if any(session.gate is not None for session in list(OPEN)):
        return (
            "A guarded session is open, but this tool was called outside it. A new thread does not "
            "inherit the session: submit `session.bind(function)`, or use `asyncio.to_thread`."
        )
    return None


def _ambient_session() -> "LiveSession":
    from tracekit.harness.lifecycle import close_session, open_session
    from tracekit.store import Store

    stand_in = current_stand_in()
    store = Store() if stand_in is None else stand_in.store
    key = (os.getpid(), str(store.path))
    with _ambient_lock:
        session = _ambient.get(key)
        if session is not None and len(session.trail.events.records) >= AMBIENT_EVENTS:
            close_session(session)
        if session is None or session.closed or session.trail.book.cancelled:
            session = _ambient[key] = open_session("default", store=store, ambient=True)
        return session


@atexit.register
def _close_ambient() -> None:
    from tracekit.harness.lifecycle import close_session

    for session in _ambient.values():
        close_session(session)
