"""One guard as the gate holds it: a limit, a policy rule or a verifier."""

import enum
from typing import NamedTuple

from tracekit.events.step import Step
from tracekit.events.verdict import Verdict
from tracekit.verifiers.cel.scope import StepValues
from tracekit.verifiers.earlier import among
from tracekit.verifiers.function import Check, StepKind
from tracekit.verifiers.rule import Condition, Reason

_NOT_APPLICABLE = Verdict.not_applicable()


class Stage(enum.IntEnum):
    """The order in which guards are asked: may this be done, and then the cheapest check."""

    LIMIT = 0
    POLICY = 1
    GRANT = 2
    """The allow rules, as one guard. When it passes, its reason is the rule that matched."""
    SCHEMA = 3
    RULE = 4
    CODE = 5
    """The user's own code, which can take long."""
    MODEL = 6
    """Costs money, so it is asked only if nothing before it denies, not even by an error."""


class Guard(NamedTuple):
    name: str
    check: Check
    stage: Stage
    tools: tuple[str, ...] | None = None
    """Names or glob patterns. None is every tool."""
    steps: tuple[StepKind, ...] = ("call",)
    when: Condition | None = None
    reason: Reason | None = None
    """What to say of a failure, in place of the check's own words."""
    escalates: bool = False

    def ask(self, step: Step) -> Verdict:
        """The guard's word. Whatever goes wrong in it is an error verdict."""
        try:
            applies = self.when is None or self.when.holds(step)
            if applies is False:
                return _NOT_APPLICABLE
            verdict = self.check(step) if applies is True else applies
            if verdict.status != "failed":
                return verdict
            if self.reason and applies is True:
                verdict = verdict._replace(
                    reason=self.reason.fill(StepValues(step, self.reason.names))
                )
            return verdict._replace(escalates=True) if self.escalates else verdict
        except Exception as error:
            return Verdict.error(f"{self.name} raised {type(error).__name__}: {error}")

    def covers(self, kind: str, tool: str) -> bool:
        if kind not in self.steps:
            return False
        return self.tools is None or kind in ("answer", "memory") or among(tool, self.tools)


def is_pattern(name: str) -> bool:
    return any(sign in name for sign in "*?[")
