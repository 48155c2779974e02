"""What was suggested, as plain data that goes to JSON and back."""

import math
from typing import Any

from tracekit.adversarial.report import Data

CAVEAT = (
    "These rules say what the sessions did, not what your policy allows. They catch the faults "
    "that `tracekit attack` mines from the same sessions by construction, so a higher score there "
    "is no proof that they stop real mistakes."
)


class Stopped(Data):
    """How many of some recorded calls the rules stop."""

    stopped: int = 0
    calls: int = 0

    def __str__(self) -> str:
        share = f" ({self.stopped / self.calls:.1%})" if self.calls else ""
        return f"{self.stopped:,} of {self.calls:,}{share}"


class FalseAlarms(Stopped):
    """The good calls that rules stopped, in sessions that they were not mined from."""

    tasks: int = 0
    """The sessions that had those calls. Those that repeat a task count as one."""
    interval: tuple[float, float] = (0.0, 1.0)
    """A 95% interval for the share. Calls of one task are alike, so tasks are what it counts."""

    @classmethod
    def of(cls, stopped: int, calls: int, tasks: int) -> "FalseAlarms":
        if not calls:
            return cls()
        share, z2 = stopped / calls, 1.96**2 / tasks  # Wilson's score interval
        middle, reach = share + z2 / 2, math.sqrt(z2 * share * (1 - share) + z2 * z2 / 4)
        low, high = max(middle - reach, 0) / (1 + z2), (middle + reach) / (1 + z2)
        return cls(
            stopped=stopped, calls=calls, tasks=tasks, interval=(round(low, 4), round(high, 4))
        )

    @property
    def bounds(self) -> str:
        return f"95% interval {self.interval[0]:.1%} to {self.interval[1]:.1%}"


class Support(Data):
    """The recorded calls to which a rule applied."""

    calls: int
    sessions: int
    stopped: int = 0
    """Those that it stops. That is none, but for a rule on the harms of a command or query."""


class Suggested(Data):
    """One rule of the written file."""

    name: str
    tools: list[str]
    says: str
    entry: dict[str, Any]
    """As it stands under `verifiers`."""
    support: Support
    held_out: FalseAlarms
    """Its false alarms on good calls, when it was mined without their sessions."""
    extended_to: list[str]
    """Those of its tools in which no good call tried it. It held for like arguments of others."""
    closes: list[str]
    """The ids of the holes in the existing guards of which it stops a survivor."""


class LeftOut(Data):
    """A relation that held, and why it is no rule."""

    says: str
    tools: list[str]
    why: str


class Suggestion(Data):
    out: str
    sessions: int
    guards: str | None
    """The existing guards, if any were given."""
    includes_guards: bool
    """Whether the file holds those too, so that it can take their place."""
    effects: dict[str, str]
    guessed: list[str]
    """The tools whose effect comes from their name or their use."""
    refusals: dict[str, list[str]]
    """By tool, the results that were taken to mean that the call failed, though not declared."""
    uncovered: list[str]
    """The consequential tools that have no successful call, and no rule."""
    let: dict[str, str]
    rules: list[Suggested]
    left_out: list[LeftOut]
    held_out: FalseAlarms
    """Good calls stopped by rules mined without their sessions, before any was dropped."""
    failed_calls: Stopped
    """Consequential calls that the tool itself refused. No rule is mined from these."""
    caveat: str = CAVEAT
