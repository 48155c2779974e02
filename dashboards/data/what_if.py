"""Replays other guards or other arguments, and lists what would change. No tool runs."""

import time
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from tracekit.errors import TracekitError
from tracekit.events.encoding import parse_arguments
from tracekit.events.trace import Trace
from tracekit.gate import Gate
from tracekit.gate.replay import Checked, check, check_step, watched_steps
from tracekit.store.store import Part
from tracekit.text import one_line

MOST_LISTED = 2000
"""Steps that are kept of each kind of change. The rest are only counted."""


class OutcomeChange(NamedTuple):
    """`before` is None for a step that met no gate, and so went through."""

    kind: str
    tool: str
    before: str | None
    after: str
    rule: str | None


class ChangedStep(NamedTuple):
    event_id: str
    session_name: str
    reason: str


@dataclass
class Impact:
    """What a gate would make of some sessions, against what happened."""

    sessions: int = 0
    steps: Counter[str] = field(default_factory=Counter)
    """Those replayed, by kind."""
    changes: Counter[OutcomeChange] = field(default_factory=Counter)
    listed: dict[OutcomeChange, list[ChangedStep]] = field(default_factory=dict)
    errors: int = 0
    redacted: int = 0

    def changed(self, kind: str) -> int:
        return sum(count for change, count in self.changes.items() if change.kind == kind)

    def stopped_by(self, rule: str) -> int:
        """The steps whose outcome this rule would change, and that no guard before it denies."""
        mine = (c for c in self.changes if c.rule == rule and c.after != "allow")
        return sum(self.changes[change] for change in mine)

    def add(self, trace: Trace, gate: Gate) -> None:
        for checked in check([trace], gate):
            self._add_step(checked, trace.name)
        self.sessions += 1

    def _add_step(self, checked: Checked, session_name: str) -> None:
        step, decision = checked.step, checked.decision
        self.steps[step.kind] += 1
        self.errors += decision.error
        self.redacted += bool(checked.redacted)
        before = checked.recorded.outcome if checked.recorded else None
        if decision.outcome == (before or "allow"):
            return
        rule, reason = decision.rule, decision.reason
        if checked.recorded and decision.outcome == "allow":
            rule, reason = checked.recorded.rule, f"Was: {checked.recorded.reason}"
        change = OutcomeChange(step.kind, step.tool, before, decision.outcome, rule)
        self.changes[change] += 1
        if self.changes[change] <= MOST_LISTED:
            changed = ChangedStep(step.event_id, session_name, one_line(reason, 300))
            self.listed.setdefault(change, []).append(changed)


class Rerun:
    """Replays many sessions a little at a time, so that a page can show how far it has come."""

    def __init__(self, sessions: Part, gate: Gate) -> None:
        self.impact = Impact()
        self.total = len(sessions.session_ids)
        self.is_done = False
        self.error: str | None = None
        """Why it stopped before the end."""
        self.damage = sessions.store.damage
        self._gate = gate
        self._traces = sessions.traces()

    def advance(self, seconds: float) -> None:
        """Replay at least one more session, and go on for about this long."""
        deadline = time.monotonic() + seconds
        try:
            for trace in self._traces:
                self.impact.add(trace, self._gate)
                if time.monotonic() > deadline:
                    return
        except TracekitError as error:
            self.error = str(error)
        self.is_done = True


def with_arguments(trace: Trace, event_id: str, text: str, gate: Gate) -> Checked:
    """One recorded call, had its arguments been this JSON."""
    arguments = parse_arguments(text)
    for step, recorded in watched_steps([trace], gate):
        if step.event_id == event_id and step.kind == "call":
            if isinstance(arguments, dict):
                return check_step(step._replace(args=arguments, unparsed=None), gate, recorded)
            return check_step(step._replace(args={}, unparsed=text), gate, recorded)
    raise TracekitError(f"{event_id} is no call whose arguments are on record.")
