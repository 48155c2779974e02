"""What a mutant is put before: the gate, or a running agent."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol, runtime_checkable

from tracekit.adversarial.faults.planting import Fault
from tracekit.adversarial.faults.target import Target
from tracekit.adversarial.report import Untested
from tracekit.events.step import Step
from tracekit.events.verdict import Decision
from tracekit.gate import Gate


class Case(NamedTuple):
    """One step to try, which is the target's own step or was made from it."""

    role: Literal["original", "mutant", "control"]
    step: Step
    fault: Fault | None = None
    """For a mutant."""
    kind: str = ""
    """For a control, such as `renamed_ids`."""


class Response(NamedTuple):
    """What a defence did with a case.

    `decision.rule` names what stopped it: a guard, or any label, such as `agent.py:41`.
    `decision.error` says that it was stopped by a crash, which is no catch.
    """

    decision: Decision = Decision("allow")
    status: Literal["decided", "undecided", "declined"] = "decided"
    """An undecided mutant counts against the score, and a declined one is left out of it.

    Neither is a hole. If an original is not decided, no fault is planted in it.
    """
    untested: tuple[Untested, ...] = ()
    """What the report must name as untested. Give at least one unless the case was decided."""
    stops: tuple[Decision, ...] = ()
    """What each guard that would stop it decides alone. By default, `decision` has the credit."""
    reached: tuple[str, ...] = ()
    """The guards that were put to the test, whether or not they stopped it."""


class Subject(NamedTuple):
    """How a report names what was attacked."""

    kind: Literal["guards", "agent"]
    source: str
    digest: str


@runtime_checkable
class Defence(Protocol):
    """Whatever should stop mutants. Workers are forked with it, and on Spark it must pickle."""

    subject: Subject
    gate: Gate
    """The guards that it is known to have, which may be none. They declare the tools' effects."""
    costly: bool
    """If true, a step's controls are tried after its mutants, and only if one was stopped."""

    def watches(self, kind: str, tool: str = "") -> bool:
        """Whether anything in it could stop such a step."""

    def choose(self, target: Target, faults: list[Fault]) -> list[Fault]:
        """The faults of a step to try. A sample must not depend on what would become of them."""

    def respond(self, target: Target, cases: Sequence[Case]) -> list[Response]:
        """A response to each case, in their order."""
