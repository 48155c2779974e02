"""Where a call is recorded when the code that makes it is in no session's `with` block."""

import atexit
import os
import threading

from tracekit.harness.forks import is_left_behind
from tracekit.harness.lifecycle import close_session, open_session
from tracekit.harness.live import LiveSession
from tracekit.harness.scope import FORKS, OPEN, SCOPE, Scope, current_session
from tracekit.harness.stand_in import current_stand_in

AMBIENT_EVENTS = 10_000
"""The length at which the session of calls made outside any other is closed and begun afresh."""


_ambient: dict[tuple[int, str], LiveSession] = {}
_ambient_lock = threading.RLock()


def find_scope() -> Scope:
    """Where a call made from here is recorded, even if it is made outside any session."""
    scope = SCOPE.get()
    if scope is not None and not (scope.session.fork_flags and is_left_behind(scope.session)):
        # Work that outlives a guarded session stays in it, to be refused there.
        if not scope.session.closed or scope.session.gate is not None:
            return scope
        if (outer := scope.session.nearest_open()) is not None:
            return Scope(outer)
    return Scope(_only_session() or _ambient_session())


def session_in_use() -> LiveSession | None:
    """Where `find_scope` would record a call, if that session is open already."""
    if (session := current_session() or _only_session()) is not None:
        return session
    from tracekit.store import Store

    ambient = _ambient.get((os.getpid(), str(Store().path))) if _ambient else None
    return None if ambient is None or ambient.closed else ambient


def _only_session() -> LiveSession | None:
    """The one session that is open, if it has no guards. A new thread's calls belong to it."""
    sessions = list(OPEN)
    is_plain = len(sessions) == 1 and sessions[0].gate is None and not is_left_behind(sessions[0])
    return sessions[0] if is_plain and not FORKS.parent_is_guarded else None


def _ambient_session() -> LiveSession:
    from tracekit.store import Store

    stand_in = current_stand_in()
    store = Store() if stand_in is None else stand_in.store
    key = (os.getpid(), str(store.path))
    with _ambient_lock:
        session = _ambient.get(key)
        if session is not None and len(session.log.events.records) >= AMBIENT_EVENTS:
            close_session(session)
        if session is None or session.closed or session.log.state.cancelled:
            session = _ambient[key] = open_session("default", store=store, ambient=True)
        return session


@atexit.register
def _close_ambient() -> None:
    for session in _ambient.values():
        close_session(session)
