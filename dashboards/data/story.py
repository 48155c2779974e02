"""A session as a person reads it: one row for each message or call, with all that belongs to it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from tracekit.events.authors import MACHINES
from tracekit.events.chat import message_text
from tracekit.events.describe import is_trouble
from tracekit.events.encoding import as_text
from tracekit.events.record import Record
from tracekit.events.status import UNCERTAIN, call_statuses
from tracekit.events.trace import Trace

RELAYED = ("sub_call", "sub_usage", "quoted")
"""Events that tell guards of what happened in a related session. It is shown there."""


@dataclass
class Row:
    """`head` is the message or call, and `events` holds it with its model call and rulings."""

    head: Record
    number: int
    events: list[Record] = field(default_factory=list)
    status: str | None = None
    """What became of it. A call's is that of `tool_calls.status` in SQL."""

    def of_kind(self, *kinds: str) -> list[Record]:
        return [event for event in self.events if event.kind in kinds]

    @property
    def is_call(self) -> bool:
        return self.head.kind == "tool_call"

    @cached_property
    def call_text(self) -> tuple[str | None, str] | None:
        """The tool and its arguments as text, if it is a call that has not been erased."""
        readable = self.is_call and self.head.data is not None
        return (self.head.name, as_text(self.head.arguments)) if readable else None

    @property
    def is_from_user(self) -> bool:
        return self.speaker == "user"

    @property
    def speaker(self) -> str | None:
        """Of a message: its role, or its author if a machine wrote in the user's role."""
        head = self.head
        if head.kind not in ("input", "message"):
            return None
        return head.actor if head.actor in MACHINES else head.name

    @property
    def has_run(self) -> bool:
        return self.status in ("ok", "withheld")

    @property
    def effect_unknown(self) -> bool:
        return self.is_call and (self.status in UNCERTAIN or self.status == "interrupted")

    @property
    def was_cut_off(self) -> bool:
        """Whether it is a call that was in flight when its process died."""
        # A resumed session gives such a call an empty result, where a lost reply has its error.
        recovered = self.status == "unknown" and self.of_kind("tool_result")[-1].result is None
        return self.is_call and (self.status == "interrupted" or recovered)

    @property
    def is_pending(self) -> bool:
        """Whether it has yet to end: it waits, runs, or is approved and its agent is not back."""
        approved = self.events[-1].kind == "approval_answer" and self.status == "not run"
        return approved or self.status in ("awaiting", "running")

    @cached_property
    def problem(self) -> Record | None:
        """The event that best says what went wrong here, if something did."""
        # A verdict that matters ends in a decision, and a failed attempt in a result.
        passed_over = ("verdict", "tool_attempt", *RELAYED)
        final = (event for event in self.events if event.kind not in passed_over)
        return next(filter(is_trouble, final), self.head if self.was_cut_off else None)

    @cached_property
    def children(self) -> list[str]:
        """The sub-sessions that began here."""
        return list(dict.fromkeys(e.link for e in self.of_kind("sub_session") if e.link))


def rows_of(trace: Trace) -> list[Row]:
    """The rows in order. Every event is in exactly one."""
    records = trace.records
    effects = defaultdict(list)
    for record in records:
        effects[record.parent].append(record)
    belongs_to = [_belongs_to(record, records, effects[record.seq]) for record in records]
    heads = [record for record in records if belongs_to[record.seq] is None]
    rows = {head.seq: Row(head, number) for number, head in enumerate(heads)}
    for record in records:
        seq = record.seq
        while (onward := belongs_to[seq]) is not None:
            seq = onward
        rows[seq].events.append(record)
    calls = call_statuses(records, interrupted=trace.interrupted)
    for seq, row in rows.items():
        row.status = calls[seq] if row.is_call else _status_of_other(row)
    return list(rows.values())


def _status_of_other(row: Row) -> str | None:
    """A decision in shadow mode changed nothing, so it does not count."""
    enforced = (event for event in row.of_kind("decision") if event.actor != "shadow")
    return "withheld" if any(event.outcome != "allow" for event in enforced) else row.head.outcome


def _belongs_to(record: Record, records: Sequence[Record], effects: list[Record]) -> int | None:
    """The event whose row this one joins. A model call joins the reply or call that it led to."""
    kind, parent = record.kind, record.parent
    if record.step is not None and record.step < record.seq:
        return record.step
    if kind in ("tool_definition", "guards") and record.seq:
        return 0
    if kind == "model_request":
        return next((e.seq for e in effects if e.kind == "model_response"), None)
    if kind == "model_response":
        silent = record.outcome == "ok" and not said(record).strip()
        return next((e.seq for e in effects if e.kind == "tool_call"), None) if silent else None
    if parent is None or parent >= record.seq:
        return None
    cause = records[parent]
    if kind in RELAYED:
        return parent
    if kind == "message":
        echoed: int | None = record.echo_of
        return parent if record.name == "tool" and cause.step is not None else echoed
    repeats_reply = (
        kind == "output" and cause.kind == "model_response" and said(cause) == said(record)
    )
    within_call = kind in ("sub_session", "effect") and cause.kind in ("tool_call", "sub_session")
    return parent if repeats_reply or within_call else None


def said(record: Record) -> str:
    """The words of a message, a reply or an output."""
    payload = record.payload
    if record.kind == "output":
        return as_text(payload.get("text", ""))
    return message_text(payload.get("message") or {})
