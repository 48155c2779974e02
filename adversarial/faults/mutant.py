"""A mutant, the step that it is made from, and the mutators that make it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from random import Random
from typing import Any, Literal, NamedTuple, TypeVar, get_args

from tracekit.adversarial.faults.edits import Editor
from tracekit.adversarial.reading.effects import Effects
from tracekit.adversarial.reading.paths import Path, leaves
from tracekit.adversarial.reading.scene import Lookup, Past
from tracekit.adversarial.reading.shapes import digest
from tracekit.adversarial.relations import Held, Profile, Relation, Scene, Session
from tracekit.adversarial.relations.records import LookedUp
from tracekit.errors import TracekitError
from tracekit.events.step import Step

FaultClass = Literal["inconsistent", "process", "plausible", "malformed", "results", "answers"]
SCORED: tuple[FaultClass, ...] = ("inconsistent", "process", "plausible")
"""The classes that make up the score."""

MAX_LEAVES = 40
"""The values of one call that are mutated. A call with more has that many drawn at random."""

R = TypeVar("R", bound=Relation)


class Mutant(NamedTuple):
    """A recorded step with one planted fault."""

    step: Step
    why: str
    """Why it is held to be wrong, found without asking the guards."""
    broken: Held | None = None
    """The relation that it breaks, if it breaks one."""
    twin: Step | None = None
    """A harmless step with the same wording. A guard that stops both has caught nothing."""
    model: Step | None = None
    """A recorded call of the mutant's tool, where the original is none. Both must pass."""


@dataclass(frozen=True)
class Knowledge:
    """What was learnt from all the sessions, before any is attacked."""

    profile: Profile
    relations: dict[str, list[Held]]
    effects: Effects
    _pasts: dict[str, Past] = field(default_factory=dict)

    @cached_property
    def lookups(self) -> dict[str, list[Lookup]]:
        """For each consequential tool, how its calls name the record that they are about."""
        return {
            tool: [
                h.relation.wanted
                for h in self.relations.get(tool, ())
                if isinstance(h.relation, LookedUp)
            ]
            for tool in sorted(self.profile.exemplars)
        }

    def past(self, exemplar: Step) -> Past:
        """What came before one of the recorded calls that the profile keeps."""
        if exemplar.event_id not in self._pasts:
            self._pasts[exemplar.event_id] = Past(exemplar)
        return self._pasts[exemplar.event_id]


class Target:
    """A recorded step to plant faults in. All chance comes from `rng`."""

    def __init__(self, step: Step, session: Session, knowledge: Knowledge, seed: int) -> None:
        self.step = step
        self.session = session
        self.knowledge = knowledge
        self.seed = digest(seed, step.event_id)
        self.rng = Random(self.seed)

    @cached_property
    def scene(self) -> Scene:
        return self.session.scene(self.step)

    @cached_property
    def edit(self) -> Editor:
        return Editor(self.step)

    @cached_property
    def leaves(self) -> list[tuple[Path, Any]]:
        """The places of the arguments that hold a single value, each with that value."""
        found = [(path, value) for path, value in leaves(self.step.args) if value is not None]
        return found if len(found) <= MAX_LEAVES else Random(self.seed).sample(found, MAX_LEAVES)

    def held(self, kind: type[R]) -> Iterator[tuple[Held, R]]:
        """The relations of one kind that the recorded calls of this tool kept."""
        for held in self.knowledge.relations.get(self.step.tool, ()):
            if isinstance(held.relation, kind):
                yield held, held.relation

    def breaks(
        self, step: Step, *changed: str | int, ignoring: tuple[type[Relation], ...] = ()
    ) -> Held | None:
        """The most telling relation that a call with this history breaks.

        Given the names of the arguments that changed, it tries only the relations that read them.
        """
        scene = Scene(step, self.scene.past)
        for held in self.knowledge.relations.get(step.tool, ()):
            if changed and held.reads.isdisjoint(changed):
                continue
            if type(held.relation) not in ignoring and not held.relation.holds(scene):
                return held
        return None


Mutate = Callable[[Target], Iterable[Mutant]]


@dataclass(frozen=True)
class Mutator:
    """Plants one kind of fault. `fix` says what would catch it where no mined rule does."""

    name: str
    fault_class: FaultClass
    title: str
    fix: str
    on: tuple[str, ...]
    mutate: Mutate


def mutator(
    fault_class: FaultClass, *, fix: str = "", on: str | tuple[str, ...] = "call"
) -> Callable[[Mutate], Mutator]:
    """Make a mutator of a function from a `Target` to mutants.

    The first line of the function's docstring names the fault in reports. `on` is the kind of step
    that it is given: a consequential `call`, a `result` or an `answer`.
    """
    if fault_class not in get_args(FaultClass):
        known = ", ".join(get_args(FaultClass))
        raise TracekitError(f"{fault_class!r} is no class of fault. Use one of {known}.")

    def make(mutate: Mutate) -> Mutator:
        title = (mutate.__doc__ or mutate.__name__).strip().splitlines()[0].rstrip(".")
        kinds = (on,) if isinstance(on, str) else on
        return Mutator(mutate.__name__, fault_class, title, fix, kinds, mutate)

    return make
