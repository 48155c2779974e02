"""Which session the running code belongs to."""

import os
import threading
from contextvars import ContextVar
from dataclasses import dataclass

from tracekit.harness.forks import ForkNotices, is_left_behind
from tracekit.harness.live import LiveSession
from tracekit.harness.proposal import Proposal

_BIND_FOR_PROCESS = "Give the pool or process `session.bind(function)`."


@dataclass(slots=True)
class Scope:
    session: LiveSession
    call: int | None = None
    """The `seq` of the tool call that is running here."""
    unclaimed: Proposal | None = None
    """That call, if a framework sent it and a decorated function may yet turn out to be it."""
    held: tuple[threading.Semaphore, ...] = ()
    """The concurrency slots that the calls around this code have taken."""


SCOPE: ContextVar[Scope | None] = ContextVar("tracekit_scope", default=None)
OPEN: dict[LiveSession, None] = {}
"""The sessions that are open in this process, the ambient one aside."""
FORKS = ForkNotices()

EXPECTED = threading.Event()
"""Set once the process has a tool or a client that records itself, even outside a session."""


def current_session() -> LiveSession | None:
    """The session whose `with` block this code runs in, if there is one."""
    scope = SCOPE.get()
    return None if scope is None or is_left_behind(scope.session) else scope.session.nearest_open()


def guards_required() -> bool:
    return os.environ.get("TRACEKIT_REQUIRE_GUARDS", "").lower() not in ("", "0", "false", "no")


def fork_refusal() -> str | None:
    """Why this process may do nothing unguarded: it was forked in a guarded session, now left."""
    session = FORKS.inherited
    if session is None or session.gate is None or not is_left_behind(session):
        return None
    return (
        f"This process was forked in the guarded session {session.id!r}, which has ended or is not "
        f"the only one that it may be working for. {_BIND_FOR_PROCESS}"
    )


def stray_refusal() -> str | None:
    """Why a tool may not run in the ambient session, if it may not."""
    if reason := fork_refusal():
        return reason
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
    if FORKS.parent_is_guarded:
        return f"This process is outside the guarded session of its parent. {_BIND_FOR_PROCESS}"
    return None


def _forking_session() -> LiveSession | None:
    scope = SCOPE.get()
    return None if scope is None or scope.session.ambient else scope.session


def _in_forked_child() -> None:
    session = _forking_session()
    FORKS.in_child(session)
    for other in [each for each in OPEN if session is None or each not in session.lineage]:
        del OPEN[other]


os.register_at_fork(
    before=lambda: FORKS.before_fork(_forking_session(), list(OPEN)),
    after_in_child=_in_forked_child,
)
