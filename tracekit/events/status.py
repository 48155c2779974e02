"""The one state machine that says what became of a tool call.

    proposed ─► running ─► ok, error, timeout, cancelled, unknown ─► withheld
       ├──► awaiting ─► approved ─► running
       │       └──► rejected, expired
       └──► denied, not run

The harness, the guards' history and the dashboard run it. A property test holds the SQL view
`tool_calls` to it.
"""

from collections.abc import Sequence

from tracekit.events.record import STATE_KINDS, Record

UNDECIDED = frozenset({"proposed", "awaiting", "approved"})
"""Nothing has let the call start yet, though a call without guards needs nothing to."""
OPEN = UNDECIDED | {"running"}
STOPPED = frozenset({"denied", "rejected", "expired", "not run"})
"""The tool never started."""
UNCERTAIN = frozenset({"timeout", "cancelled", "unknown"})
"""The tool started and gave no result. One may still be reported."""
RAN = UNCERTAIN | {"ok", "error", "withheld"}

_AFTER_DECISION = {"allow": "running", "escalate": "awaiting"}


def next_status(status: str, record: Record) -> str:
    """A call's status after an event about it, or after the end of its session."""
    kind, outcome = record.kind, record.outcome
    if kind == "tool_result":
        return outcome or "ok"
    if kind == "decision":
        if record.actor == "shadow":
            return "running" if status == "proposed" else status
        if status in RAN:
            return status if outcome == "allow" else "withheld"
        if outcome in _AFTER_DECISION:
            return _AFTER_DECISION[outcome]
        return status if status in ("rejected", "expired") else "denied"
    if kind == "approval_answer" and status in ("awaiting", "approved"):
        return outcome if outcome in ("approved", "rejected", "expired") else status
    if kind == "session_end" and status in UNDECIDED:
        # A request stays in the queue until it is answered or denied, or its session is cancelled.
        return "not run" if status == "proposed" or outcome == "cancelled" else status
    return status


class CallStatuses(dict[int, str]):
    """The status of each call of a session by its `seq`, after the events that it was fed."""

    def __init__(self) -> None:
        super().__init__()
        self.open: dict[int, None] = {}
        """The calls that have neither ended nor been stopped, oldest first."""

    def feed(self, record: Record) -> None:
        if record.kind == "tool_call":
            self[record.seq], self.open[record.seq] = "proposed", None
        elif record.step is not None and record.step in self:
            self._move(record.step, record)
        elif record.kind == "session_end":
            for seq in list(self.open):
                self._move(seq, record)

    def _move(self, seq: int, record: Record) -> None:
        status = self[seq] = next_status(self[seq], record)
        if status in OPEN:
            self.open[seq] = None
        else:
            self.open.pop(seq, None)


def call_statuses(records: Sequence[Record], *, interrupted: bool = False) -> dict[int, str]:
    """Each call's status as a reader is shown it, which is that of the SQL view `tool_calls`.

    A call that no event has ended is `running` while its session is, and else `interrupted`, or
    `not run` if nothing shows that it started. `interrupted` says that the session's process died.
    """
    statuses, session = CallStatuses(), None
    for record in records:
        statuses.feed(record)
        session = record.outcome if record.kind in STATE_KINDS else session
    # A session with a process of its own awaits only once no call of it runs.
    is_fed_from_outside = session == "awaiting" and records[0].actor == "external"
    is_live = (session == "running" and not interrupted) or is_fed_from_outside
    for seq in statuses.open:
        status = statuses[seq]
        if status == "approved" or (status == "proposed" and records[0].actor == "imported"):
            statuses[seq] = "not run"
        elif status != "awaiting":
            statuses[seq] = "running" if is_live else "interrupted"
    return dict(statuses)
