"""Replays other guards or other arguments, and counts what would change. No tool runs."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from tracekit.errors import TracekitError
from tracekit.events.encoding import parse_arguments
from tracekit.events.trace import Trace
from tracekit.gate import Gate
from tracekit.gate.replay import Checked, Tally, check, check_step, watched_steps


class Change(NamedTuple):
    """`before` is None for a step that met no gate, and so went through."""

    kind: str
    tool: str
    before: str | None
    after: str
    rule: str | None


@dataclass
class Impact:
    """What a gate would make of some sessions, against what happened."""

    sessions: int = 0
    steps: Counter[str] = field(default_factory=Counter)
    """Those replayed, by kind."""
    changes: dict[Change, Tally] = field(default_factory=dict)
    errors: int = 0
    redacted: int = 0

    def changed(self, kind: str) -> int:
        return sum(tally.count for change, tally in self.changes.items() if change.kind == kind)

    def add(self, checked: Checked) -> None:
        step, decision = checked.step, checked.decision
        self.steps[step.kind] += 1
        self.errors += decision.error
        self.redacted += bool(checked.redacted)
        before = checked.recorded.outcome if checked.recorded else None
        if decision.outcome != (before or "allow"):
            change = Change(step.kind, step.tool, before, decision.outcome, decision.rule)
            self.changes.setdefault(change, Tally()).add(checked)


def impact(traces: Iterable[Trace], gate: Gate) -> Impact:
    found = Impact()
    for trace in traces:
        found.sessions += 1
        for checked in check([trace], gate):
            found.add(checked)
    return found


def with_arguments(trace: Trace, event_id: str, text: str, gate: Gate) -> Checked:
    """One recorded call, had its arguments been this JSON."""
    arguments = parse_arguments(text)
    for step, recorded in watched_steps([trace], gate):
        if step.event_id == event_id and step.kind == "call":
            if isinstance(arguments, dict):
                return check_step(step._replace(args=arguments, unparsed=None), gate, recorded)
            return check_step(step._replace(args={}, unparsed=text), gate, recorded)
    raise TracekitError(f"{event_id} is no call whose arguments are on record.")
