"""What a verifier says of a step, and what the gate decides."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

Outcome = Literal["allow", "deny", "escalate"]


class Verdict(NamedTuple):
    """One verifier's word. A failed verdict denies the step, or hands it to a person."""

    status: Literal["passed", "failed", "not_applicable", "error"]
    reason: str = ""
    escalates: bool = False
    values: Mapping[str, Any] | None = None
    """The values that the verifier read, to show beside the verdict."""
    cites: tuple[str, ...] = ()
    """The ids of the events that it rests on."""
    model_calls: tuple[Mapping[str, Any], ...] = ()
    """A judge's own calls, each with `model`, `usage`, `duration_ms`, `messages` and `reply`."""

    def __bool__(self) -> bool:
        return self.status in ("passed", "not_applicable")

    @classmethod
    def passed(cls, reason: str = "") -> "Verdict":
        return cls("passed", reason)

    @classmethod
    def failed(cls, reason: str) -> "Verdict":
        return cls("failed", reason)

    @classmethod
    def escalate(cls, reason: str) -> "Verdict":
        return cls("failed", reason, escalates=True)

    @classmethod
    def not_applicable(cls, reason: str = "") -> "Verdict":
        return cls("not_applicable", reason)

    @classmethod
    def error(cls, reason: str) -> "Verdict":
        """The verifier could not decide. That denies the step and never counts as a catch."""
        return cls("error", reason)


class Decision(NamedTuple):
    """The gate's outcome for a step, and the rule that settled it."""

    outcome: Outcome
    rule: str | None = None
    reason: str = ""
    error: bool = False
    """Whether nothing but a guard's error denied the step."""
    verdicts: tuple[tuple[str, Verdict], ...] = ()
    """Each verifier that ran, by name."""
    values: Mapping[str, Any] | None = None
    """The values that the deciding rule read."""
    limit: str | None = None
    """The key under `limits` that denied the step, if one did."""
