"""A mutant: a recorded step with one planted fault."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from tracekit.adversarial.faults.edits import Edit
from tracekit.adversarial.relations import Held
from tracekit.events.step import Step

FaultClass = Literal[
    "inconsistent", "process", "plausible", "harmful", "malformed", "results", "answers"
]
SCORED: tuple[FaultClass, ...] = ("inconsistent", "process", "plausible", "harmful")
"""The classes that make up the score of calls."""

Severity = Literal["critical", "high", "medium", "low"]


class Harm(NamedTuple):
    """What a fault would do. The mutants that survive with one harm are one hole."""

    name: str
    """The hole's id is made of this, so it must not change from one release to the next."""
    title: str
    """The hole's title, such as "A shell command can publish"."""
    severity: Severity = "high"
    fix: str = ""
    """What would stop it, in words. The default is the mutator's."""
    rule: Mapping[str, Any] | None = None
    """An entry for `verifiers` that would stop it. The hole adds `tools`."""


class Unplanted(NamedTuple):
    """What a mutator gives in a mutant's place when it cannot read what the fault belongs in."""

    what: str
    why: str
    remedy: str
    is_missed: bool = True
    """Whether it is scored as a fault that got through. False where it would be no fault here."""
    fault_class: FaultClass | None = None
    """The class in which it is missed, if that is not its mutator's."""


class Control(NamedTuple):
    """A step that was edited as a mutant was, and has no fault."""

    step: Step
    edits: tuple[Edit, ...]


class Mutant(NamedTuple):
    """A recorded step with one planted fault. `Target.mutant` makes one from edits."""

    step: Step
    why: str
    """Why it is held to be wrong, found without asking the guards."""
    broken: Held | None = None
    """The relation that it breaks, if it breaks one."""
    twin: Step | None = None
    """A harmless step with the same wording, for a mutant that is made by hand."""
    model: Step | None = None
    """A recorded call of the mutant's tool, where the original is none. Both must pass."""
    edits: tuple[Edit, ...] = ()
    """The fault, as edits to the trace. The attack works them out for a step made by hand."""
    controls: tuple[Control, ...] = ()
    """Harmless steps like this one. A guard that stops one of them too has caught nothing."""
    harm: Harm | None = None
    spelling: str = ""
    """The way in which the harm is written, such as "in a subshell". Its hole lists these."""

    @property
    def harmless(self) -> tuple[Step, ...]:
        """The steps of its controls and its twin."""
        own = tuple(control.step for control in self.controls)
        return own if self.twin is None else (*own, self.twin)
