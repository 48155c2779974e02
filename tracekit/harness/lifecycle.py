"""Opens, resumes and closes a live session."""

import functools
import os
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from tracekit.errors import GuardsError, TracekitError
from tracekit.events.encoding import as_text, clean_text
from tracekit.events.record import Record
from tracekit.harness import authorship, escalation, family
from tracekit.harness.failures import describe_error, is_pause
from tracekit.harness.live import LiveSession
from tracekit.harness.log import SessionLog
from tracekit.harness.resuming import resume
from tracekit.harness.scope import FORKS, OPEN, SCOPE, fork_refusal, guards_required
from tracekit.harness.stand_in import current_stand_in

if TYPE_CHECKING:
    from tracekit.gate import Gate
    from tracekit.store import Store


def new_session_id() -> str:
    """An id that sorts by the time at which it was made."""
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(6).hex()}"


def syncs(sync: bool | None) -> bool:
    """Whether a session with this setting waits for the disk."""
    if sync is None:
        sync = os.environ.get("TRACEKIT_SYNC", "").lower() not in ("0", "false", "no")
    return sync and current_stand_in() is None


def waits_for_store(sync: bool | None, store: "Store") -> bool:
    """Whether opening or closing such a session takes long enough to hold up an event loop."""
    return syncs(sync) or store.is_remote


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
    keep_status: bool = False,
    metadata: Mapping[str, Any] | None = None,
) -> LiveSession:
    """Start a session, or resume the one with this id. A sub-session inherits what is left out.

    An `external` session belongs to no process: each of a series of hooks opens it in turn.
    """
    gate = gate or (parent.gate if parent else None)
    if gate is None and not ambient:
        _refuse_if_guards_are_needed(name)
    if (stand_in := current_stand_in()) is not None:
        store, on_approval, wait_s = stand_in.store, None, 0
    session_id = clean_text(id or _id_to_resume(name, store, parent) or new_session_id())
    session = _new(store, session_id, gate, parent, own=not external, sync=syncs(sync))
    session.ambient, session.resends = ambient, resends
    session.environment = environment or os.environ.get("TRACEKIT_ENVIRONMENT")
    session.provider = context if callable(context) else None
    session.on_approval, session.wait_s = on_approval, wait_s or 0.0
    given = {"role": role, "context": None if callable(context) else context, "subject": subject}
    if parent is not None:
        _inherit(session, parent, given, wait_s)
    link = _tell_parent(session, name, "running") if parent else None
    log = session.log

    def begin() -> None:
        if not log.events.records:
            inherits = parent is not None and parent.gate is not None
            start = {**given, "inherits_guards": inherits or None, "metadata": metadata}
            origin = "external" if external else None
            log.events.start(name, start, origin=origin, link=link and link.event_id)
        elif not keep_status:
            resume(session, given, external)
        _keep_guards(session)
        if parent is not None and gate is not None:
            authorship.quote_the_user(session, parent)
        if input is not None:
            _add_input(session, as_text(input))

    try:
        session.transact(begin)
    except BaseException:
        log.close()
        raise
    if parent is not None:
        parent.children[session.id] = session
    if not ambient:
        _note_open(session, external)
    return session


def _note_open(session: LiveSession, external: bool) -> None:
    if not external:
        OPEN[session] = None
    FORKS.opened(session)
    FORKS.count(OPEN)


def _refuse_if_guards_are_needed(name: str) -> None:
    if guards_required():
        raise GuardsError(f"TRACEKIT_REQUIRE_GUARDS is set, and session {name!r} has no guards.")
    if reason := fork_refusal():
        raise GuardsError(f"Session {name!r} has no guards. {reason}")


def join_session(
    store: "Store", session_id: str, gate: "Gate | None", parent: LiveSession | None, *, sync: bool
) -> LiveSession:
    """Take part in a session that another process has open. `release_session` leaves it."""
    session = _new(store, session_id, gate, parent, own=False, sync=sync)
    session.log.refreshed()
    if not session.log.events.records:
        session.log.close()
        raise TracekitError(f"There is no session {session_id!r} in {store}.")
    session.closed = session.is_over
    return session


def _new(
    store: "Store",
    session_id: str,
    gate: "Gate | None",
    parent: LiveSession | None,
    *,
    own: bool,
    sync: bool,
) -> LiveSession:
    above = None if parent is None else parent.log
    log = SessionLog(store, session_id, own=own, sync=sync, gated=gate is not None, parent=above)
    session = LiveSession(log, gate, parent)
    log.author_of = functools.partial(authorship.author_in_context, session)
    return session


def close_session(session: LiveSession, error: BaseException | None = None) -> None:
    """End a session, or leave it awaiting if a call still waits. Its sub-sessions stop with it."""
    if session.closed or session.pid != os.getpid():  # a forked child ends no session of its parent
        return
    log = session.log
    try:
        for child in list(session.children.values()):
            close_session(child, error if is_pause(error) else GeneratorExit())
        for end in list(session.model_calls.values()):
            end()
        session.transact(lambda: _write_end(session, error))
        if session.parent is not None:
            _tell_parent(session, log.events.records[0].name, log.events.status)
            if log.state.told is not None:
                session.parent.reports.append(authorship.words_of(log.state.told).strip())
    finally:
        release_session(session)


def release_session(session: LiveSession) -> None:
    """Let go of a session and write nothing, as a hook does between two calls."""
    session.closed = True
    OPEN.pop(session, None)
    FORKS.closed(session)
    FORKS.count(OPEN)
    if session.parent is not None:
        session.parent.children.pop(session.id, None)
    session.log.close()


def _write_end(session: LiveSession, error: BaseException | None) -> None:
    log = session.log
    session.begin_step()
    if session.is_over:
        return
    if isinstance(error, SystemExit) and not error.code:
        error = None
    failed = isinstance(error, Exception | SystemExit) and not is_pause(error)
    for waiting in list(log.state.waiting.values()):
        if (status := waiting.status(log.clock())) in ("rejected", "expired"):
            escalation.close(session, waiting, status)
    if not failed and (log.state.waiting or log.state.waiting_children or session.paused):
        log.change("awaiting")
    elif error is None or is_pause(error):
        session.end("completed")
    else:
        session.end("failed" if failed else "cancelled", describe_error(error))


def _id_to_resume(name: str, store: "Store", parent: LiveSession | None) -> str | None:
    """The session that `tracekit resume` named, or the parent's sub-session that still waits."""
    if parent is not None:
        waiting = list(parent.log.state.waiting_children.items())
        return next((child_id for child_id, record in waiting if record.name == name), None)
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
    session.delegated = authorship.has_an_agent(parent)
    start, fold = parent.log.stored[0], parent.log.fold
    given["role"] = given["role"] or fold.role or start.role
    given["subject"] = given["subject"] or start.subject
    given["context"] = {**(fold.context or start.context), **(given["context"] or {})}


def _tell_parent(session: LiveSession, name: str | None, status: str | None) -> Record | None:
    if session.parent is None:
        return None
    parent, scope = session.parent, SCOPE.get()
    payload: dict[str, Any] = {"counted": True} if parent.gate is not None else {}
    if status != "running":
        payload["spent"] = family.total(session.log)._asdict()

    def note() -> Record:
        events, earlier = parent.log.events, parent.log.state.children.get(session.id)
        inside = scope.call if scope is not None and scope.session is parent else None
        cause = earlier.seq if earlier else events.last_said if inside is None else inside
        return events.add("sub_session", payload, cause, name=name, outcome=status, link=session.id)

    # Many sub-sessions share their parent's lock, so none holds it while the disk syncs.
    noted = parent.transact(note, sync_later=True)
    parent.log.disk.finish()
    return noted


def _keep_guards(session: LiveSession) -> None:
    log = session.log
    for gate in (member.guard for member in session.guarded_lineage):
        if gate.digest not in log.state.guards:
            kept = {"source": gate.source, "files": gate.files}
            log.events.add("guards", kept, 0, guards=gate.digest)
            log.advance()


def _add_input(session: LiveSession, text: str) -> None:
    """Record the input, unless an agent is only being run again with the one it had."""
    log = session.log
    message = {"role": "user", "content": text, "author": authorship.default_author(session, text)}
    unsettled = log.state.waiting or log.state.waiting_children or log.state.in_doubt.keys
    resent = unsettled or len(log.events.conversation()) == 1
    if not (resent and log.events.has_said(message)):
        log.events.message(message)
