"""What the harness remembers of a session, folded from its events so as to survive a crash."""

from collections.abc import Sequence
from typing import NamedTuple

from tracekit.events.record import Record
from tracekit.events.status import CallStatuses

BUDGETS = ("steps", "tokens", "cost_usd", "timeout_s")
"""The limits that end a session, where the others stop one tool."""


class Waiting(NamedTuple):
    """An escalated call that has neither run nor been denied."""

    call: Record
    request: Record
    answer: Record | None = None

    def status(self, now_us: int) -> str:
        """pending, approved, rejected or expired. An approval that lies unused expires too."""
        status = "pending" if self.answer is None else self.answer.outcome or "rejected"
        lapsed = now_us >= self.request.payload.get("expires_us", 0)
        return "expired" if lapsed and status != "rejected" else status


class Book:
    """Calls are keyed by their `seq`."""

    def __init__(self, records: Sequence[Record]) -> None:
        self._records = records
        self.statuses = CallStatuses()
        self.newest_by_call_id: dict[str, int] = {}
        self.unfinished: dict[int, bool] = {}
        """The calls with no result and no denial, and whether a decision lets each run."""
        self.waiting: dict[int, Waiting] = {}
        self.results: dict[int, Record] = {}
        """Each call's result, or the decision that withheld it."""
        self.by_call_id: dict[str, list[Record]] = {}
        self.in_doubt: list[Record] = []
        """The calls that may or may not have had their effect."""
        self.guards: set[str] = set()
        self.children: dict[str, Record] = {}
        """The newest event about each sub-session."""
        self.openings: dict[str, Record] = {}
        """The first event about each."""
        self.cancelled: Record | None = None
        self.exhausted: Record | None = None
        self.requests = 0
        self.requests_since_exhausted = 0
        self.refusals_since_exhausted = 0

    @classmethod
    def of(cls, records: Sequence[Record]) -> "Book":
        book = cls(records)
        for record in records:
            book.feed(record)
        return book

    @property
    def waiting_children(self) -> list[str]:
        return [child for child, record in self.children.items() if record.outcome == "awaiting"]

    def feed(self, record: Record) -> None:
        self.statuses.feed(record)
        if (handler := _HANDLERS.get(record.kind)) is not None:
            handler(self, record)

    def _call(self, record: Record) -> None:
        self.unfinished[record.seq] = False
        if record.call_id is not None:
            self.newest_by_call_id[record.call_id] = record.seq
            self.by_call_id.setdefault(record.call_id, []).append(record)

    def _decision(self, record: Record) -> None:
        step, allowed = record.step or 0, record.outcome == "allow" or record.actor == "shadow"
        if record.call_id is not None and record.rule == "approval":
            self.newest_by_call_id[record.call_id] = step
        if step in self.results:
            if not allowed:
                self.results[step] = record
        elif step in self.unfinished:
            self.unfinished[step] = allowed
            self.waiting.pop(step, None)
            if not allowed and record.outcome == "deny":
                del self.unfinished[step]

    def _result(self, record: Record) -> None:
        call = self._records[record.step or 0]
        self.unfinished.pop(call.seq, None)
        self.waiting.pop(call.seq, None)
        self.results[call.seq] = record
        cut_short = record.outcome == "cancelled" and record.payload.get("cut_short")
        if cut_short or record.outcome in ("unknown", "timeout"):
            self.in_doubt.append(call)
        elif self.in_doubt and record.outcome == "ok":
            self.in_doubt = [c for c in self.in_doubt if not _is_same(c, call)]

    def _request(self, record: Record) -> None:
        call = self._records[record.step or 0]
        self.waiting[call.seq] = Waiting(call, record)

    def _answer(self, record: Record) -> None:
        if (waiting := self.waiting.get(record.step or 0)) is not None:
            self.waiting[waiting.call.seq] = waiting._replace(answer=record)

    def _limit(self, record: Record) -> None:
        if record.name not in BUDGETS or record.actor == "shadow":
            return
        if self.exhausted is None or self.exhausted.guards != record.guards:
            self.exhausted = record
            self.requests_since_exhausted = self.refusals_since_exhausted = 0
        else:
            self.refusals_since_exhausted += 1

    def _model_request(self, record: Record) -> None:
        self.requests += 1
        self.requests_since_exhausted += 1

    def _guards(self, record: Record) -> None:
        self.guards.add(record.guards or "")

    def _child(self, record: Record) -> None:
        self.children[record.link or ""] = record
        self.openings.setdefault(record.link or "", record)

    def _state(self, record: Record) -> None:
        if record.outcome == "cancelled" and record.actor is not None:
            self.cancelled = record
        elif record.outcome == "created":
            self.cancelled = None
        if record.kind == "session_end":
            self.unfinished = {seq: True for seq, allowed in self.unfinished.items() if allowed}


def _is_same(a: Record, b: Record) -> bool:
    return a.name == b.name and a.payload.get("arguments") == b.payload.get("arguments")


_HANDLERS = {
    "tool_call": Book._call,
    "decision": Book._decision,
    "tool_result": Book._result,
    "approval_request": Book._request,
    "approval_answer": Book._answer,
    "limit": Book._limit,
    "model_request": Book._model_request,
    "guards": Book._guards,
    "sub_session": Book._child,
    "state_change": Book._state,
    "session_end": Book._state,
}
