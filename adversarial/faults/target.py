"""A recorded step to plant faults in: all that a mutator is given."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from random import Random
from typing import Any, TypeVar

from tracekit.adversarial.faults.editor import Editor
from tracekit.adversarial.faults.edits import Edit
from tracekit.adversarial.faults.knowledge import Knowledge
from tracekit.adversarial.faults.mutant import Control, Harm, Mutant, Unplanted
from tracekit.adversarial.reading.kinds import Kind, Place
from tracekit.adversarial.reading.shapes import digest
from tracekit.adversarial.relations import Held, RecordedSession, Relation, Scene
from tracekit.events.step import Step
from tracekit.verifiers.paths import Path, leaf_places

MAX_LEAVES = 40
"""The values of one call that are mutated. A call with more has that many drawn at random."""

R = TypeVar("R", bound=Relation)


class Target:
    """A recorded step to plant faults in. All chance comes from `rng`."""

    def __init__(
        self, step: Step, session: RecordedSession, knowledge: Knowledge, seed: int
    ) -> None:
        self.step = step
        self.session = session
        self.knowledge = knowledge
        self.seed = digest(seed, step.event_id)
        self.rng = Random(self.seed)
        self.unplanted: dict[str, list[Unplanted]] = {}
        """By mutator, the faults that it could not plant here. Planting fills this in."""

    @cached_property
    def sort(self) -> str:
        """A consequential `call`, a call that is a `read`, a `result` or an `answer`."""
        step = self.step
        is_read = step.kind == "call" and self.knowledge.effects.of_call(step) == "read"
        return "read" if is_read else step.kind

    @cached_property
    def scene(self) -> Scene:
        return self.session.scene(self.step)

    @cached_property
    def edit(self) -> Editor:
        return Editor(self.step, self.session.definitions)

    @cached_property
    def leaves(self) -> list[tuple[Path, Any]]:
        """The places of the arguments that hold a single value, each with that value."""
        found = [(path, value) for path, value in leaf_places(self.step.args) if value is not None]
        return found if len(found) <= MAX_LEAVES else Random(self.seed).sample(found, MAX_LEAVES)

    def places(self, *kinds: Kind) -> list[Place]:
        """The places of the arguments that hold a value of one of these kinds."""
        return [place for place in self._places if place.kind in kinds]

    @cached_property
    def _places(self) -> list[Place]:
        return self.knowledge.kinds.places(self.step.tool, self.step.args, self.leaves)

    def is_key(self, path: Path, value: Any) -> bool:
        """Whether a value at a place of the arguments is an id that names a record."""
        return self.knowledge.kinds.is_key(self.step.tool, path, value)

    def mutant(
        self,
        *edits: Edit,
        why: str,
        broken: Held | None = None,
        harm: Harm | None = None,
        spelling: str = "",
        controls: Iterable[Control] = (),
        model: Step | None = None,
    ) -> Mutant:
        """The mutant that these edits make. `Mutant` describes the other arguments."""
        step = self.edit.apply(edits)
        return Mutant(step, why, broken, None, model, edits, tuple(controls), harm, spelling)

    def control(self, *edits: Edit) -> Control:
        """The harmless step that these edits make. Mutants that share one have it asked once."""
        return Control(self.edit.apply(edits), edits)

    def held(self, kind: type[R]) -> Iterator[tuple[Held, R]]:
        """The relations of one kind that the recorded calls of this tool kept."""
        for held in self.knowledge.relations.get(self.step.tool, ()):
            if isinstance(held.relation, kind):
                yield held, held.relation

    def breaks(self, step: Step, *changed: str | int) -> Held | None:
        """The most telling relation that a call with this history breaks.

        Given the names of the arguments that changed, it tries only the relations that read them.
        What usually comes before a tool is left aside, since the call is put in another's place.
        """
        scene = Scene(step, self.scene.past)
        for held in self.knowledge.on_values(step.tool, changed):
            if not held.relation.holds(scene):
                return held
        return None
