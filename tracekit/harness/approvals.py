"""The queue of calls that wait for a person. It is a view of the log, so it is as durable."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from os import PathLike
from typing import TYPE_CHECKING, Any

from tracekit.errors import TracekitError
from tracekit.events.builder import now_us
from tracekit.events.record import Record, split_event_id
from tracekit.harness.log import SessionLog
from tracekit.harness.stand_in import current_stand_in
from tracekit.harness.state import SessionState, Waiting

if TYPE_CHECKING:
    from tracekit.store import Store


@dataclass(frozen=True)
class Approval:
    """A request to let one call run, once, with exactly these arguments."""

    event_id: str
    """The id of the call."""
    session_id: str
    session_name: str
    tool: str
    arguments: Any
    rule: str | None
    reason: str
    requested: datetime
    expires: datetime
    _store: "Store" = field(repr=False, compare=False)
    _in_callback: bool = field(default=False, repr=False, compare=False)

    def approve(self, approver: str, reason: str = "", *, authenticated: bool = False) -> None:
        """Let the call run. Say `authenticated` only if your own sign-in vouches for the name."""
        self._answer("approved", approver, reason, authenticated)

    def reject(self, approver: str, reason: str = "", *, authenticated: bool = False) -> None:
        """Deny the call. The agent is told the reason."""
        self._answer("rejected", approver, reason, authenticated)

    def _answer(self, outcome: str, approver: str, reason: str, authenticated: bool) -> None:
        if not approver.strip():
            raise TracekitError("An answer needs the name of the person who gives it.")
        payload = {"reason": reason, "authenticated": authenticated, "automatic": self._in_callback}
        log = SessionLog(self._store, self.session_id)

        def answer() -> None:
            waiting = _still_pending(log.state, self.event_id)
            log.answer(waiting.request, outcome, actor=approver.strip(), **payload)

        try:
            log.transact(answer)
            log.disk.wait(log.disk.wanted)
        finally:
            log.close()


def approvals(store: "Store | str | PathLike[str] | None" = None) -> list[Approval]:
    """The requests that wait for an answer, oldest first. A damaged session is left out."""
    from tracekit.store.store import Part

    opened, now = as_store(store), now_us()
    found = []
    for trace in Part(opened, tuple(opened.open_ids())).traces():
        start, state = trace.records[0], SessionState.of(trace.records)
        pending = (w for w in state.waiting.values() if w.status(now) == "pending")
        found += [describe(opened, start, waiting) for waiting in pending]
    return sorted(found, key=lambda approval: approval.requested)


def find_approval(store: "Store", event_id: str) -> Approval:
    """The request for this call, or an error that says why it cannot be answered."""
    start, state = read_state(store, split_event_id(event_id)[0])
    return describe(store, start, _still_pending(state, event_id))


def describe(store: "Store", start: Record, waiting: Waiting, callback: bool = False) -> Approval:
    call, asked = waiting.call, waiting.request
    return Approval(
        event_id=call.event_id,
        session_id=call.session_id,
        session_name=start.name or "",
        tool=call.name or "",
        arguments=call.arguments,
        rule=waiting.request.rule,
        reason=asked.reason,
        requested=waiting.request.time,
        expires=datetime.fromtimestamp(asked.expires_us / 1e6, UTC),
        _store=store,
        _in_callback=callback,
    )


def as_store(store: "Store | str | PathLike[str] | None") -> "Store":
    from tracekit.store import Store

    if (stand_in := current_stand_in()) is not None:
        return stand_in.store
    return store if isinstance(store, Store) else Store(store)


def read_state(store: "Store", session_id: str) -> tuple[Record, SessionState]:
    records = store.load(session_id).records
    return records[0], SessionState.of(records)


def _still_pending(state: SessionState, event_id: str) -> Waiting:
    seq = split_event_id(event_id)[1]
    waiting = next((w for w in state.waiting.values() if seq in (w.call.seq, w.request.seq)), None)
    if waiting is None:
        raise TracekitError(f"{event_id} waits for no approval. See `tracekit approvals list`.")
    status = waiting.status(now_us())
    if status == "expired":
        raise TracekitError(f"The request for {event_id} has expired, so the call is denied.")
    if waiting.answer is not None:
        raise TracekitError(f"{event_id} was {status} by {waiting.answer.actor} already.")
    return waiting
