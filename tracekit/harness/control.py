"""Cancels, resumes and retries a session from outside its process."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from tracekit.errors import TracekitError
from tracekit.harness.lifecycle import new_session_id
from tracekit.harness.trail import Trail

if TYPE_CHECKING:
    from tracekit.store import Store

_OVER = ("completed", "failed", "cancelled")


def cancel(store: "Store", session_id: str, *, by: str, reason: str = "") -> list[str]:
    """Stop a session and its sub-sessions at their next step. Gives the ids that it cancelled."""
    status = store.load(session_id).status
    if status in _OVER:
        raise TracekitError(f"{session_id} is {status} already.")
    cancelled, queue = [], [session_id]
    while queue:
        with _transaction(store, queue.pop()) as trail:
            events = trail.events
            if events.records and events.status not in _OVER:
                trail.drop_waiting(f"The session was cancelled by {by}.")
                cause = len(events.records) - 1
                events.add("session_end", {"error": reason}, cause, outcome="cancelled", actor=by)
                cancelled.append(trail.session_id)
                queue += trail.book.children
    return cancelled


def prepare_resume(store: "Store", session_id: str, *, by: str) -> None:
    """Make a session fit to be resumed, which lifts a cancellation."""
    if store.load(session_id).status == "running":
        raise TracekitError(f"{session_id} is still running.")
    with _transaction(store, session_id) as trail:
        if trail.book.cancelled is not None:
            trail.change("created", actor=by, reason="resumed")


def prepare_retry(store: "Store", session_id: str) -> str:
    """Create a session with the name, input, role and context of one that is over. Gives its id."""
    trace = store.load(session_id)
    if trace.status not in (*_OVER, "interrupted"):
        raise TracekitError(f"{session_id} is {trace.status}. Cancel it before you retry it.")
    start = {**trace.records[0].payload, "metadata": {"retry_of": session_id}}
    first = next((r.payload.get("message") for r in trace.records if r.kind == "input"), None)
    with _transaction(store, new_session_id()) as trail:
        trail.events.add("session_start", start, None, name=trace.name, outcome="created")
        if first is not None:
            trail.events.message(first)
        return trail.session_id


@contextmanager
def _transaction(store: "Store", session_id: str) -> Iterator[Trail]:
    trail = Trail(store, session_id)
    try:
        with trail:
            yield trail
    finally:
        trail.close()
