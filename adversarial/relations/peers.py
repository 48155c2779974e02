"""The relations of one tool, among which each is weighed as a rule."""

from dataclasses import dataclass, field
from typing import Any

from tracekit.adversarial.reading.effects import Effects
from tracekit.adversarial.relations.profile import Profile
from tracekit.adversarial.relations.relation import Held, Relation
from tracekit.verifiers.paths import Pattern, select


@dataclass
class Peers:
    tool: str
    profile: Profile
    effects: Effects
    found: list[Held] = field(default_factory=list)
    """Those to which there is no objection."""
    strong: list[Held] = field(default_factory=list)
    """Those of them that have the sessions they need, so far."""

    def values(self, arg: Pattern) -> list[Any]:
        """Some of the values that an argument had."""
        steps = self.profile.exemplars[self.tool].values()
        return [value for step in steps for value in select(step.args, arg)]

    def like(self, kind: type[Relation], arg: Pattern | None = None) -> list[Held]:
        """Those found of one class, on one argument or on any."""
        same = (held for held in self.found if isinstance(held.relation, kind))
        return [held for held in same if arg in (None, held.relation.arg)]
