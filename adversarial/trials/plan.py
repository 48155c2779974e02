"""What is settled between the attack's two passes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from tracekit.adversarial.faults.knowledge import Knowledge
from tracekit.adversarial.faults.mutator import Mutator
from tracekit.adversarial.reading.shapes import digest
from tracekit.adversarial.trials.defence import Defence
from tracekit.events.step import Step
from tracekit.gate import Gate
from tracekit.gate.guard import Stage


class Standing(NamedTuple):
    """How a defence treats a recorded call and its controls."""

    outcome: str
    false_alarm: bool


@dataclass(frozen=True)
class Plan:
    """All that attacking a session needs. It pickles if the defence and the mutators do."""

    defence: Defence
    knowledge: Knowledge
    mutators: tuple[Mutator, ...]
    seed: int = 0
    only_hole: str | None = None
    standings: Mapping[str, Standing] = field(default_factory=dict)
    """By event id, those of the recorded calls that mutants of other steps are modelled on."""
    unguarded_one_in: int = 1
    """Results and answers that no guard looks at are attacked in one session of so many."""

    def leaves_out(self, step: Step) -> bool:
        """Whether the step is a result or an answer whose own faults are not planted."""
        if self.unguarded_one_in == 1 or self.defence.watches(step.kind, step.tool):
            return False
        return digest("unguarded", self.seed, step.session_id) % self.unguarded_one_in > 0

    def mutators_for(self, step: Step) -> tuple[Mutator, ...]:
        return self._of_calls if step.kind != "call" and self.leaves_out(step) else self.mutators

    @cached_property
    def _of_calls(self) -> tuple[Mutator, ...]:
        return tuple(m for m in self.mutators if m.fault_class not in ("answers", "results"))

    @property
    def gate(self) -> Gate:
        return self.defence.gate

    @cached_property
    def order(self) -> dict[str, int]:
        """The position of each mutator in the table, by its name."""
        return {mutator.name: i for i, mutator in enumerate(self.mutators)}

    @cached_property
    def free_guards(self) -> Gate:
        """The gate without its judges, which costs nothing to ask."""
        return self.gate.without(*(g.name for g in self.gate.guards if g.stage is Stage.MODEL))
