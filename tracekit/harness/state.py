"""What the harness remembers of a session, folded from its events so as to survive a crash."""

import re
import threading
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from tracekit.events.history import hashable
from tracekit.events.record import Record, split_event_id
from tracekit.events.status import CallStatuses
from tracekit.harness.call_index import CallsByArguments, Key

BUDGETS = ("steps", "tokens", "cost_usd", "timeout_s")
"""The limits that end a session, where the others stop one tool."""

_POSITION = re.compile(r"(?<![^\W_]{6})\d{1,3}$")


class Waiting(NamedTuple):
    """An escalated call that has neither run nor been denied."""

    call: Record
    request: Record
    answer: Record | None = None

    def status(self, now_us: int) -> str:
        """pending, approved, rejected or expired. An approval that lies unused expires too."""
        status = "pending" if self.answer is None else self.answer.outcome or "rejected"
        lapsed = now_us >= self.request.expires_us
        return "expired" if lapsed and status != "rejected" else status


class SubCallEvents(NamedTuple):
    """A sub-session's call: its first `sub_call` event here, and its newest."""

    first: Record
    newest: Record

    @property
    def source_seq(self) -> int:
        return split_event_id(self.newest.link or "")[1]


class SessionState:
    """Calls are keyed by their `seq`."""

    def __init__(self, records: Sequence[Record], key: Key) -> None:
        self._records = records
        self._statuses, self._statuses_fed, self._fed = CallStatuses(), 0, 0
        self._statuses_lock = threading.RLock()
        self.newest_by_call_id: dict[str, int] = {}
        self.unfinished: dict[int, bool] = {}
        """The calls with no result and no denial, and whether a decision lets each run."""
        self.waiting: dict[int, Waiting] = {}
        self.escalated = CallsByArguments(key)
        """The calls of `waiting`."""
        self.results: dict[int, Record] = {}
        """Each call's result, or the decision that withheld it."""
        self.finished_by_call_id: dict[str, Record] = {}
        """The newest call with each id that has a result."""
        self.round = 0
        """Some models number each reply's calls afresh. A number that recurs starts a round."""
        self.rounds: dict[int, int] = {}
        self._positions: set[str] = set()
        self.in_doubt = CallsByArguments(key)
        """The calls that may or may not have had their effect, those of sub-sessions included."""
        self.paused = CallsByArguments(key)
        """The calls whose tool stopped to wait for a person, and has not been called again."""
        self.guards: set[str] = set()
        self.children: dict[str, Record] = {}
        """The newest event about each sub-session."""
        self.waiting_children: dict[str, Record] = {}
        self.openings: dict[str, Record] = {}
        """The first event about each."""
        self.sub_calls: dict[str, SubCallEvents] = {}
        """By their event ids in their own sessions."""
        self.linked: set[str | None] = set()
        """The events of other sessions whose usage or words are on record here."""
        self.user_messages: list[Record] = []
        self.told_before_user: Record | None = None
        """What the agent had said last when the user last spoke."""
        self.told: Record | None = None
        self.summary: Record | None = None
        self.unread_results: deque[Record] = deque(maxlen=100)
        """The tool results since the last model request."""
        self.cancelled: Record | None = None
        self.exhausted: Record | None = None
        self.requests = 0
        self.requests_since_exhausted = 0
        self.refusals_since_exhausted = 0

    @classmethod
    def of(cls, records: Sequence[Record]) -> "SessionState":
        state = cls(records, lambda tool, arguments: (tool, hashable(arguments)))
        state.feed_all(records)
        return state

    @property
    def statuses(self) -> CallStatuses:
        """Brought up to date when it is read, since a plain call's path never reads it."""
        with self._statuses_lock:
            while self._statuses_fed < self._fed:
                self._statuses.feed(self._records[self._statuses_fed])
                self._statuses_fed += 1
        return self._statuses

    def feed_all(self, records: Sequence[Record]) -> None:
        for record in records:
            if record.kind in _HANDLERS:
                _HANDLERS[record.kind](self, record)
        self._fed += len(records)

    def _call(self, record: Record) -> None:
        self.unfinished[record.seq] = False
        if self.paused.keys:
            self.paused.discard(record.continues or -1)
        if (call_id := record.call_id) is not None:
            self.newest_by_call_id[call_id] = record.seq
            position = found[0] if (found := _POSITION.search(call_id)) else call_id
            if position in self._positions:
                self.round, self._positions = self.round + 1, set()
            self._positions.add(position)
            self.rounds[record.seq] = self.round

    def _decision(self, record: Record) -> None:
        step, allowed = record.step or 0, record.outcome == "allow" or record.actor == "shadow"
        if record.call_id is not None and record.rule == "approval":
            self.newest_by_call_id[record.call_id] = step
        if step in self.results:
            if not allowed:
                self.results[step] = record
        elif step in self.unfinished:
            self.unfinished[step] = allowed
            if self.waiting.pop(step, None):
                self.escalated.discard(step)
            if not allowed and record.outcome == "deny":
                del self.unfinished[step]

    def _result(self, record: Record) -> None:
        call = self._records[record.step or 0]
        self.unfinished.pop(call.seq, None)
        if self.waiting.pop(call.seq, None):
            self.escalated.discard(call.seq)
        self.results[call.seq] = record
        self.unread_results.append(record)
        if call.call_id is not None:
            self.finished_by_call_id[call.call_id] = call
        if record.outcome != "ok" or self.in_doubt.keys:
            self._note_doubt(call, record)
            if record.paused:
                self.paused.add(call)

    def _note_doubt(self, call: Record, result: Record) -> None:
        self.in_doubt.discard(call.seq)
        if result.outcome in ("unknown", "timeout") or result.cut_short:
            self.in_doubt.add(call)
        elif result.outcome == "ok" and self.in_doubt.keys:
            for same in self.in_doubt.like(call.name, call.arguments):
                self.in_doubt.discard(same.seq)

    def _sub_call(self, record: Record) -> None:
        first = record if record.step is None else self._records[record.step]
        self.sub_calls[first.link or ""] = SubCallEvents(first, record)
        if first is not record:
            self._note_doubt(first, record)

    def _link(self, record: Record) -> None:
        self.linked.add(record.link)
        if record.kind == "quoted":
            self._message(record)

    def _message(self, record: Record) -> None:
        if record.name == "user" and record.actor is None:
            self.user_messages.append(record)
            self.told_before_user = self.told
        elif record.name == "assistant" or record.kind in ("output", "model_response"):
            self.told = record

    def _compaction(self, record: Record) -> None:
        self.summary = record

    def _request(self, record: Record) -> None:
        call = self._records[record.step or 0]
        self.waiting[call.seq] = Waiting(call, record)
        self.escalated.add(call)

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
        self.unread_results.clear()

    def _guards(self, record: Record) -> None:
        self.guards.add(record.guards or "")

    def _child(self, record: Record) -> None:
        child_id = record.link or ""
        self.children[child_id] = record
        self.openings.setdefault(child_id, record)
        if record.outcome == "awaiting":
            self.waiting_children[child_id] = record
        else:
            self.waiting_children.pop(child_id, None)

    def _state(self, record: Record) -> None:
        if record.outcome == "cancelled" and record.actor is not None:
            self.cancelled = record
        elif record.outcome == "created":
            self.cancelled = None
        if record.kind == "session_end":
            self.unfinished = {seq: True for seq, allowed in self.unfinished.items() if allowed}


_HANDLERS = {
    "tool_call": SessionState._call,
    "decision": SessionState._decision,
    "tool_result": SessionState._result,
    "approval_request": SessionState._request,
    "approval_answer": SessionState._answer,
    "limit": SessionState._limit,
    "model_request": SessionState._model_request,
    "guards": SessionState._guards,
    "compaction": SessionState._compaction,
    "sub_session": SessionState._child,
    "sub_call": SessionState._sub_call,
    **dict.fromkeys(("sub_usage", "quoted", "memory"), SessionState._link),
    **dict.fromkeys(("input", "message", "model_response", "output"), SessionState._message),
    **dict.fromkeys(("state_change", "session_end"), SessionState._state),
}
