"""What the attack learns from all the sessions before it plants a fault."""

from dataclasses import dataclass, field
from functools import cached_property

from tracekit.adversarial.harms.stopped import StoppedText
from tracekit.adversarial.reading.effects import Effects
from tracekit.adversarial.reading.kinds import Kind, Kinds
from tracekit.adversarial.reading.scene import Lookup, Past
from tracekit.adversarial.reading.session import RecordedSession
from tracekit.adversarial.reading.survey import Survey
from tracekit.adversarial.relations import Held, Profile
from tracekit.adversarial.relations.records import LookedUp
from tracekit.events.step import Step
from tracekit.events.trace import Trace


@dataclass(frozen=True, eq=False)
class Knowledge:
    """What was learnt from all the sessions, before any is attacked."""

    profile: Profile
    relations: dict[str, list[Held]]
    effects: Effects
    survey: Survey = field(default_factory=Survey)
    stopped: dict[str, tuple[StoppedText, ...]] = field(default_factory=dict)
    """By tool, the texts that the guards under attack already stop."""
    _pasts: dict[str, Past] = field(default_factory=dict)
    _on_values: dict[tuple[str, tuple[str | int, ...]], list[Held]] = field(default_factory=dict)

    @property
    def kinds(self) -> Kinds:
        return self.effects.kinds

    def recorded(self, kind: Kind) -> dict[tuple[str, str], list[str]]:
        """The distinct texts that good calls had at each place of a kind, by tool and place."""
        places = ((t, name, k) for t, each in self.kinds.known.items() for name, k in each.items())
        return {(t, name): self.survey.texts_at((t, name)) for t, name, k in places if k == kind}

    def read(self, trace: Trace) -> RecordedSession:
        """A recorded session, ready to be attacked."""
        return RecordedSession(trace, self.effects)

    @cached_property
    def lookups(self) -> dict[str, list[Lookup]]:
        """For each consequential tool, how its calls name the record that they are about."""
        found = {}
        for tool in sorted(self.profile.exemplars):
            relations = (held.relation for held in self.relations.get(tool, ()))
            wanted = [each.wanted for each in relations if isinstance(each, LookedUp)]
            # Of several ids that are picked from lists, the first is taken for the subject.
            found[tool] = [each for each in wanted if not each.listed] or wanted[:1]
        return found

    def on_values(self, tool: str, args: tuple[str | int, ...]) -> list[Held]:
        """A tool's relations on the values of a call: on these arguments, or with none on any."""
        if (found := self._on_values.get((tool, args))) is None:
            every = (h for h in self.relations.get(tool, ()) if not h.relation.is_order_of_steps)
            found = [held for held in every if not args or not held.reads.isdisjoint(args)]
            self._on_values[tool, args] = found
        return found

    def past(self, exemplar: Step) -> Past:
        """What came before one of the recorded calls that the profile keeps."""
        if exemplar.event_id not in self._pasts:
            self._pasts[exemplar.event_id] = Past(exemplar)
        return self._pasts[exemplar.event_id]
