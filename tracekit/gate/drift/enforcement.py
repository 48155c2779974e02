"""What the trail shows of the live gate: calls that missed it, and approvals in name only."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from tracekit.events.trace import Trace
from tracekit.gate.drift.finding import Finding, Kind
from tracekit.text import counted

INSTANT_S = 2
"""Less time than it takes to read a request."""

ENOUGH_ANSWERS = 10
"""Answers after which it means something that none was a refusal."""


class _Answer(NamedTuple):
    event_id: str
    approved: bool
    automatic: bool
    waited_s: float


class Enforcement:
    """Imported sessions are left out, since no gate of ours could have seen them."""

    def __init__(self) -> None:
        self._ran = Counter[str]()
        self._ungated = Counter[tuple[str, str]]()
        self._examples: dict[tuple[str, str], str] = {}
        self._answers: dict[str, list[_Answer]] = defaultdict(list)

    def add(self, trace: Trace) -> None:
        records = trace.records
        if records[0].actor == "imported":
            return
        how: dict[int | None, str | None] = {}
        for record in records:
            tool = record.name or ""
            if record.kind == "tool_call":
                how[record.seq] = "with no decision"
            elif record.kind == "decision" and record.step in how:
                how[record.step] = "in shadow mode" if record.actor == "shadow" else None
            elif record.kind == "tool_result" and record.step is not None and record.step in how:
                self._ran[tool] += 1
                if manner := how.pop(record.step):
                    self._ungated[tool, manner] += 1
                    self._examples.setdefault((tool, manner), records[record.step].event_id)
            elif record.kind == "approval_answer" and record.outcome != "expired":
                waited_s = (record.time_us - records[record.parent or 0].time_us) / 1e6
                approved, automatic = record.outcome == "approved", record.automatic
                answer = _Answer(record.event_id, approved, bool(automatic), waited_s)
                self._answers[tool].append(answer)

    def findings(self) -> Iterator[Finding]:
        for (tool, manner), count in self._ungated.items():
            detail = f"{count:,} of {counted(self._ran[tool], 'call')} ran {manner}."
            yield Finding("ungated", tool, detail, self._examples[tool, manner])
        for tool, answers in self._answers.items():
            yield from _hollow(tool, answers)


def _hollow(tool: str, answers: list[_Answer]) -> Iterator[Finding]:
    approvals = [answer for answer in answers if answer.approved]
    automatic = [answer for answer in approvals if answer.automatic]
    instant = [a for a in approvals if not a.automatic and a.waited_s < INSTANT_S]
    suspects: list[tuple[Kind, list[_Answer], str]] = [
        ("approvals-automatic", automatic, "from inside the callback that announced the request"),
        ("approvals-instant", instant, f"within {INSTANT_S} s of the request"),
    ]
    for kind, some, manner in suspects:
        if some:
            detail = f"{len(some):,} of {counted(len(approvals), 'approval')} came {manner}."
            yield Finding(kind, tool, detail, some[0].event_id)
    if len(approvals) == len(answers) >= ENOUGH_ANSWERS:
        detail = f"All {len(answers):,} answers were approvals."
        yield Finding("approvals-never-refused", tool, detail, answers[-1].event_id)
