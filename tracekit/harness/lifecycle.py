"""Opens, resumes and closes a live session."""

import os
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from tracekit.errors import GuardsError, TracekitError
from tracekit.events.chat import without_blanks
from tracekit.events.encoding import as_text, clean_text
from tracekit.events.record import Record
from tracekit.harness import escalation, family, repeats
from tracekit.harness.failures import describe_error, is_pause
from tracekit.harness.live import LiveSession
from tracekit.harness.scope import OPEN, SCOPE, guards_required
from tracekit.harness.stand_in import current_stand_in
from tracekit.harness.trail import Trail

if TYPE_CHECKING:
    from tracekit.gate import Gate
    from tracekit.store import Store


def new_session_id() -> str:
    """An id that sorts by the time at which it was made."""
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(6).hex()}"


def open_session(
    name: str,
    *,
    store: "Store",
    gate: "Gate | None" = None,
    id: str | None = None,
    parent: LiveSession | None = None,
    input: Any = None,
    role: str | None = None,
    context: Mapping[str, Any] | Callable[[], Any] | None = None,
    subject: str | None = None,
    environment: str | None = None,
    on_approval: Callable[..., Any] | None = None,
    wait_s: float | None = None,
    sync: bool | None = None,
    ambient: bool = False,
    external: bool = False,
    resends: bool = True,
) -> LiveSession:
    """Start a session, or resume the one with this id. A sub-session inherits what is left out.

    An `external` session belongs to no process: each of a series of hooks opens it in turn.
    """
    gate = gate or (parent.gate if parent else None)
    if gate is None and not ambient and guards_required():
        raise GuardsError(f"TRACEKIT_REQUIRE_GUARDS is set, and session {name!r} has no guards.")
    if (stand_in := current_stand_in()) is not None:
        store, sync, on_approval, wait_s = stand_in.store, False, None, 0
    if sync is None:
        sync = os.environ.get("TRACEKIT_SYNC", "").lower() not in ("0", "false", "no")
    session_id = clean_text(id or _id_to_resume(name, store, parent) or new_session_id())
    trail = Trail(store, session_id, own=not external, sync=sync, gated=gate is not None)
    session = LiveSession(trail, gate, parent)
    session.ambient = ambient
    session.environment = environment or os.environ.get("TRACEKIT_ENVIRONMENT")
    session.provider = context if callable(context) else None
    session.on_approval, session.wait_s = on_approval, wait_s or 0.0
    given = {"role": role, "context": None if callable(context) else context, "subject": subject}
    if parent is not None:
        _inherit(session, parent, given, wait_s)
    link = _tell_parent(session, name, "running") if parent else None
    try:
        with trail as events:
            if events.records:
                _resume(session, given, external)
                session.siblings = session.siblings if resends else []
            else:
                origin = "external" if external else None
                inherits = parent is not None and parent.gate is not None
                start = {**given, "inherits_guards": inherits or None}
                events.start(name, start, origin=origin, link=link and link.event_id)
            _keep_guards(session)
            if input is not None:
                _add_input(trail, as_text(input))
    except BaseException:
        trail.close()
        raise
    if parent is not None:
        parent.children[session.id] = session
    if not ambient and not external:
        OPEN[session] = None
    return session


def close_session(session: LiveSession, error: BaseException | None = None) -> None:
    """End a session, or leave it awaiting if a call still waits. Its sub-sessions stop with it."""
    if session.closed or session.pid != os.getpid():  # a forked child ends no session of its parent
        return
    trail = session.trail
    try:
        for child in list(session.children.values()):
            close_session(child, error if is_pause(error) else GeneratorExit())
        for call in list(session.model_calls):
            call.end("cancelled")
        with trail:
            session.wake()
            _write_end(session, error)
        if session.parent is not None:
            _tell_parent(session, trail.events.records[0].name, trail.events.status)
    finally:
        release_session(session)


def release_session(session: LiveSession) -> None:
    """Let go of a session and write nothing, as a hook does between two calls."""
    session.closed = True
    OPEN.pop(session, None)
    if session.parent is not None:
        session.parent.children.pop(session.id, None)
    session.trail.close()


def _write_end(session: LiveSession, error: BaseException | None) -> None:
    trail = session.trail
    if session.is_over:
        return
    if isinstance(error, SystemExit) and not error.code:
        error = None
    failed = isinstance(error, Exception | SystemExit) and not is_pause(error)
    for waiting in list(trail.book.waiting.values()):
        if (status := waiting.status(trail.clock())) in ("rejected", "expired"):
            escalation.close(session, waiting, status)
    if not failed and (trail.book.waiting or trail.book.waiting_children or session.paused):
        trail.change("awaiting")
    elif error is None or is_pause(error):
        session.end("completed")
    else:
        session.end("failed" if failed else "cancelled", describe_error(error))


def _id_to_resume(name: str, store: "Store", parent: LiveSession | None) -> str | None:
    """The session that `tracekit resume` named, or the parent's sub-session that still waits."""
    if parent is not None:
        children = list(parent.trail.book.children.items())
        return next((i for i, r in children if (r.name, r.outcome) == (name, "awaiting")), None)
    named = os.environ.get("TRACEKIT_SESSION")
    if named and current_stand_in() is None and store.load(named).name == name:
        return os.environ.pop("TRACEKIT_SESSION")
    return None


def _inherit(
    session: LiveSession, parent: LiveSession, given: dict[str, Any], wait_s: float | None
) -> None:
    session.environment = parent.environment or session.environment
    session.provider = session.provider or parent.provider
    session.on_approval = session.on_approval or parent.on_approval
    session.wait_s = parent.wait_s if wait_s is None else wait_s
    start, fold = parent.trail.events.records[0].payload, parent.trail.fold
    given["role"] = given["role"] or fold.role or start.get("role")
    given["subject"] = given["subject"] or start.get("subject")
    given["context"] = {**(fold.context or start.get("context", {})), **(given["context"] or {})}


def _tell_parent(session: LiveSession, name: str | None, status: str | None) -> Record | None:
    if session.parent is None:
        return None
    spent = {} if status == "running" else {"spent": family.total(session)._asdict()}
    scope, trail = SCOPE.get(), session.parent.trail
    with trail as events:
        earlier = trail.book.children.get(session.id)
        inside = scope.call if scope is not None and scope.session is session.parent else None
        cause = earlier.seq if earlier else events.last_said if inside is None else inside
        return events.add("sub_session", spent, cause, name=name, outcome=status, link=session.id)


def _resume(session: LiveSession, given: dict[str, Any], external: bool) -> None:
    trail, book, events = session.trail, session.trail.book, session.trail.events
    start = events.records[0]
    if book.cancelled is not None:
        remedy = f"`tracekit resume {session.id}` lets it go on."
        raise TracekitError(f"{session.stop_reason()}. {remedy}")
    if start.payload.get("inherits_guards") and len(session.guarded_line) < 2:
        raise GuardsError(
            f"{session.id} is a sub-session under its parent's guards. Resume it inside the "
            f"session of {start.link}."
        )
    if trail.alone and not external:
        _recover(session)
    changed = without_blanks({key: given[key] for key in ("role", "context")})
    known = {"role": trail.fold.role, "context": trail.fold.context}
    if events.status != "running" or not changed.items() <= known.items():
        trail.change("running", **changed)
    session.siblings = repeats.siblings(trail)


def _recover(session: LiveSession) -> None:
    """Account for the calls that were in flight when the session's last process died."""
    trail, book, events = session.trail, session.trail.book, session.trail.events
    if events.status == "running":
        trail.change("interrupted")
    for seq, allowed in list(book.unfinished.items()):
        if seq in book.waiting:
            continue
        if allowed or not book.guards:
            events.result(events.records[seq], None, outcome="unknown")
        else:
            trail.rule(events.records[seq], "deny", "session", "The session was interrupted.")
    trail.advance()


def _keep_guards(session: LiveSession) -> None:
    trail = session.trail
    for gate in (member.guard for member in session.guarded_line):
        if gate.digest not in trail.book.guards:
            kept = {"source": gate.source, "files": gate.files}
            trail.events.add("guards", kept, 0, guards=gate.digest)
            trail.advance()


def _add_input(trail: Trail, text: str) -> None:
    """Record the input, unless an agent is only being run again with the one it had."""
    message = {"role": "user", "content": text}
    unsettled = trail.book.waiting or trail.book.waiting_children or trail.book.in_doubt
    resent = unsettled or len(trail.events.conversation()) == 1
    if not (resent and trail.events.has_said(message)):
        trail.events.message(message)
