"""How one guard, or the whole gate, did on labelled calls and answers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from tracekit.events.encoding import clean_text
from tracekit.events.step import Step
from tracekit.events.verdict import Decision
from tracekit.gate.calibration.labels import BAD, RIGHT
from tracekit.gate.calibration.rates import Rate, rate_of, surely_above


class LabelledStep(NamedTuple):
    step: Step
    label: str
    decision: Decision

    @property
    def stopped(self) -> bool:
        """An error never counts as a catch, but it does stop a right call."""
        return self.decision.outcome != "allow" and (self.label == RIGHT or not self.decision.error)

    @property
    def disagrees(self) -> bool:
        return self.stopped == (self.label == RIGHT)

    def as_json(self) -> dict[str, Any]:
        step, decision = self.step, self.decision
        return {
            "session_id": step.session_id,
            "event_id": step.event_id,
            "call_id": step.call_id,
            "tool": step.tool or None,
            "label": self.label,
            "outcome": decision.outcome,
            "rule": decision.rule,
            "reason": clean_text(decision.reason),
            "error": decision.error,
        }


class Score(NamedTuple):
    """The shares of bad and of right steps that were denied or escalated."""

    bad: Rate
    right: Rate
    bad_by_label: dict[str, Rate]
    escalated: int
    errors: int

    @property
    def finding(self) -> str:
        if not (self.bad.total and self.right.total):
            return "needs both bad and right labels"
        if surely_above(self.bad, self.right):
            return "better than chance"
        if surely_above(self.right, self.bad):
            return "worse than chance"
        hopeful = self.bad.rate > 2 * self.right.rate
        return "too few labels to tell" if hopeful else "no better than chance"

    def as_json(self) -> dict[str, Any]:
        return {
            "bad": self.bad.as_json(),
            "right": self.right.as_json(),
            "bad_by_label": {label: rate.as_json() for label, rate in self.bad_by_label.items()},
            "escalated": self.escalated,
            "errors": self.errors,
            "finding": self.finding,
        }


def score(cases: Sequence[LabelledStep]) -> Score:
    def rate(*labels: str) -> Rate:
        return rate_of((c.step.session_id, c.stopped) for c in cases if c.label in labels)

    return Score(
        bad=rate(*BAD),
        right=rate(RIGHT),
        bad_by_label={label: found for label in BAD if (found := rate(label)).total},
        escalated=sum(case.decision.outcome == "escalate" for case in cases),
        errors=sum(case.decision.error for case in cases),
    )
