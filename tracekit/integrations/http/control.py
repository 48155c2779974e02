"""Opens, lists, ends and resumes sessions."""

from collections.abc import Callable
from typing import Any

from tracekit.events.encoding import as_text
from tracekit.events.status import call_statuses
from tracekit.harness.door import Door, ToolFailed, cancel, new_session_id, prepare_resume
from tracekit.integrations.http import bodies, replies
from tracekit.integrations.http.asked import Asked
from tracekit.integrations.http.replies import OpenedSession, SessionState
from tracekit.integrations.http.service import Service
from tracekit.integrations.http.sessions import ServedSession
from tracekit.store import Filter


async def open_session(service: Service, asked: Asked[bodies.NewSession]) -> OpenedSession:
    """Start a session, or resume the one with this id."""
    given = asked.fields
    # A retry must find the session that its first attempt made.
    asked.session_id = given.id or (f"http-{asked.key}" if asked.key else new_session_id())

    def add_input(door: Door) -> SessionState:
        if given.input is not None and (text := as_text(given.input)) != door.input:
            door.message(text)
        return _state(door)

    def work(session: ServedSession) -> SessionState:
        if session.exists() and (earlier := session.earlier_reply(asked, SessionState)):
            return earlier
        session.open(given)
        return session.once(asked, SessionState, add_input)

    state = await service.sessions.run(asked.session_id, work)
    return OpenedSession(**state.model_dump(), token=service.tokens.of_session(state.session_id))


async def finish_session(service: Service, asked: Asked[bodies.Finish]) -> SessionState:
    """End a session. One with a call that waits for approval is left `awaiting`."""
    error = asked.fields.error

    def finish(session: ServedSession) -> None:
        try:
            session.door.close(None if error is None else ToolFailed(error))
        finally:
            session.release()

    return await _change(service, asked, finish)


async def cancel_session(service: Service, asked: Asked[bodies.Steering]) -> SessionState:
    """Deny the calls that wait, and every later one."""

    def stop(session: ServedSession) -> None:
        if _status(session) != "cancelled":
            cancel(service.store, session.id, by=asked.fields.by, reason=asked.fields.reason)

    return await _change(service, asked, stop)


async def resume_session(service: Service, asked: Asked[bodies.Steering]) -> SessionState:
    """Let a finished or cancelled session go on. Its guards keep their history."""

    def resume(session: ServedSession) -> None:
        if _status(session) != "running":
            prepare_resume(service.store, session.id, by=asked.fields.by)
            session.open(bodies.NewSession(name="resumed"))

    return await _change(service, asked, resume)


async def get_session(service: Service, asked: Asked[bodies.Query]) -> replies.SessionDetails:
    """A session's status, and what became of each of its calls."""
    trace = await service.trace(asked)
    records = trace.records
    calls = [
        {"event_id": call.event_id, "call_id": call.call_id, "tool": call.name, "status": status}
        for seq, status in call_statuses(records, interrupted=trace.interrupted).items()
        for call in [records[seq]]
    ]
    times = {"started_at": records[0].time, "updated_at": records[-1].time}
    named = {"session_id": trace.session_id, "name": trace.name, "status": trace.status}
    return replies.SessionDetails.model_validate({**named, **times, "calls": calls})


async def list_sessions(
    service: Service, asked: Asked[bodies.SessionsQuery]
) -> replies.SessionList:
    """The sessions of the store, newest first."""
    given = asked.fields
    condition, values = Filter(name=given.name, status=given.status).condition()
    query = (
        f"SELECT {', '.join(replies.ListedSession.model_fields)} FROM sessions WHERE {condition} "
        f"ORDER BY started_at DESC, session_id LIMIT {given.limit} OFFSET {given.offset}"
    )
    rows = await service.read(lambda: service.store.sql(query, values).to_pylist())
    return replies.SessionList(sessions=rows)


async def _change(
    service: Service, asked: Asked[Any], change: Callable[[ServedSession], None]
) -> SessionState:
    """A change of status does no harm twice in a row, so its reply can be stored after it."""

    def work(session: ServedSession) -> SessionState:
        if earlier := session.earlier_reply(asked, SessionState):
            return earlier
        change(session)
        return session.once(asked, SessionState, _state)

    return await service.sessions.run(asked.session_id, work)


def _status(session: ServedSession) -> str | None:
    return session.door.batch(lambda: session.door.status)


def _state(door: Door) -> SessionState:
    return SessionState.model_validate({"session_id": door.id, "status": door.status})
