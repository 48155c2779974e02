"""What was suggested, as plain data that goes to JSON and back."""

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


class Support(Data):
    """The recorded calls to which a rule applied. It held in each of them."""

    calls: int
    sessions: int


class Suggested(Data):
    """One rule of the written file."""

    name: str
    tools: list[str]
    says: str
    entry: dict[str, Any]
    """As it stands under `verifiers`."""
    support: Support
    held_out: Stopped
    """Its false alarms on good calls, when it was mined without their sessions."""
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
    """The tools whose effect comes from their name."""
    uncovered: list[str]
    """The consequential tools of which the sessions have no successful call."""
    let: dict[str, str]
    rules: list[Suggested]
    left_out: list[LeftOut]
    held_out: Stopped
    """Good calls stopped by rules mined without their sessions, before any was dropped."""
    failed_calls: Stopped
    """Consequential calls that the tool itself refused. No rule is mined from these."""
    caveat: str = CAVEAT
