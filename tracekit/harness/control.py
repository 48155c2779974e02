"""Cancels, resumes and retries a session from outside its process."""

from collections.abc import Callable
from contextlib import closing
from typing import TYPE_CHECKING

from tracekit.errors import TracekitError
from tracekit.harness.lifecycle import new_session_id
from tracekit.harness.log import SessionLog

if TYPE_CHECKING:
    from tracekit.store import Store

_OVER = ("completed", "failed", "cancelled")


def cancel(store: "Store", session_id: str, *, by: str, reason: str = "") -> list[str]:
    """Stop a session and its sub-sessions at their next step. Gives the ids that it cancelled."""
    status = store.load(session_id).status
    if status in _OVER:
        raise TracekitError(f"{session_id} is {status} already.")
    cancelled: list[str] = []
    queue = [session_id]

    def end(log: SessionLog) -> None:
        events = log.events
        if events.records and events.status not in _OVER:
            log.drop_waiting(f"The session was cancelled by {by}.")
            cause = len(events.records) - 1
            events.add("session_end", {"error": reason}, cause, outcome="cancelled", actor=by)
            cancelled.append(log.session_id)
            queue.extend(log.state.children)

    while queue:
        _change(store, queue.pop(), end)
    return cancelled


def prepare_resume(store: "Store", session_id: str, *, by: str) -> None:
    """Make a session fit to be resumed, which lifts a cancellation."""
    if store.load(session_id).status == "running":
        raise TracekitError(f"{session_id} is still running.")

    def lift(log: SessionLog) -> None:
        if log.state.cancelled is not None:
            log.change("created", actor=by, reason="resumed")

    _change(store, session_id, lift)


def prepare_retry(store: "Store", session_id: str) -> str:
    """Create a session with the name, input, role and context of one that is over. Gives its id."""
    trace = store.load(session_id)
    if trace.status not in (*_OVER, "interrupted"):
        raise TracekitError(f"{session_id} is {trace.status}. Cancel it before you retry it.")
    start = {**trace.records[0].payload, "metadata": {"retry_of": session_id}}
    first = next((record for record in trace.records if record.kind == "input"), None)

    def create(log: SessionLog) -> None:
        log.events.add("session_start", start, None, name=trace.name, outcome="created")
        if first is not None and first.message is not None:
            log.events.message({**first.message, "author": first.actor or "user"})

    _change(store, retry_id := new_session_id(), create)
    return retry_id


def _change(store: "Store", session_id: str, work: Callable[[SessionLog], None]) -> None:
    with closing(SessionLog(store, session_id)) as log:
        log.transact(lambda: work(log))
        log.disk.wait(log.disk.wanted)
