"""An amount against another, or against a number in the record that the call names."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import permutations

from tracekit.adversarial.reading.effects import named_effect
from tracekit.adversarial.reading.scene import Scene
from tracekit.adversarial.reading.shapes import is_number
from tracekit.adversarial.relations.action import Action
from tracekit.adversarial.relations.arguments import COMPARISONS, Bounded, must_be
from tracekit.adversarial.relations.bounds import (
    IN_CENTS,
    Candidate,
    is_named_as_bound,
    tenths,
    true_bounds,
)
from tracekit.adversarial.relations.pairs import Pair
from tracekit.adversarial.relations.peers import Peers
from tracekit.adversarial.relations.phrases import code, in_result, noun
from tracekit.adversarial.relations.profile import Profile
from tracekit.adversarial.relations.relation import HABIT, TIE, Held, Observation, Relation
from tracekit.verifiers.paths import name_of, spell
from tracekit.verifiers.words import name_words


@dataclass(frozen=True)
class Compared(Pair):
    op: str
    rank = 60

    @classmethod
    def proposed(cls, action: Action) -> Iterator[Relation]:
        for a, b in permutations(action.amounts, 2):
            if set(name_words(name_of(a))) & set(name_words(name_of(b))):
                yield cls(b, "<=", arg=a)
        for bound, _ in cls._bounds(action):
            same_name = name_of(bound.arg) == name_of(bound.other)
            yield from (replace(bound, op=op) for op in ("==", "<=", ">=")[: 2 + same_name])

    @classmethod
    def observed(cls, action: Action) -> Iterator[Observation]:
        for bound, value in cls._bounds(action):
            amount = max(action.scalars[bound.arg])
            note = IN_CENTS if isinstance(amount, float) and isinstance(value, float) else None
            yield Observation(bound, tenths(amount, value), None, note)

    @classmethod
    def _bounds(cls, action: Action) -> Iterator[tuple["Compared", float]]:
        for lookup, record in action.lookups.items() if action.amounts else ():
            for field in (each for each in action.fields(record) if each.kind == "amount"):
                for arg in action.amounts:
                    yield cls(field.pattern, "<=", arg=arg, lookup=lookup), field.value

    def settled(self, tool: str, profile: Profile) -> Relation | None:
        if self.op != "<=" or self.lookup is None:
            return self
        tools, amount = (tool, self.lookup.tool), name_of(self.arg)
        candidates: dict[Relation, Candidate] = {
            each: Candidate(is_named_as_bound(amount, name_of(each.other), tools), taken)
            for of_tool, each, taken in profile.observations(Compared)
            if (of_tool, each.arg, each.lookup) == (tool, self.arg, self.lookup)
        }
        # With `min_share`, a bound may be kept although a few calls exceeded it.
        is_named = self in candidates and candidates[self].is_named
        bounds = true_bounds(candidates, in_english=named_effect(self.lookup.tool) is not None)
        return self if is_named or self in bounds else None

    def holds(self, scene: Scene) -> bool:
        compare = COMPARISONS[self.op][1]
        return all(is_number(a) and is_number(b) and compare(a, b) for a, b in self.pairs(scene))

    def __str__(self) -> str:
        return f"{code(self.arg)} {COMPARISONS[self.op][0]} {in_result(self.other, self.lookup)}"

    @property
    def cause(self) -> str:
        return f"{spell(self.arg)} {COMPARISONS[self.op][0]} {self.other_name}"

    @property
    def title(self) -> str:
        bound = f"{noun(self.lookup)} {name_of(self.other)}"
        return f"{name_of(self.arg)} {COMPARISONS[self.op][0]} {bound}"

    def cel(self, record: str) -> str:
        return self.each_pair(record, f"{{}} {self.op} {{}}")

    def reason(self, record: str) -> str:
        return self.must(must_be(self.op), record)

    def objection(self, peers: Peers) -> str | None:
        varied = len(set(map(repr, peers.values(self.arg)))) >= TIE
        return None if varied else f"{spell(self.arg)} had too few different values"

    def sessions_needed(self, held: Held, peers: Peers) -> int:
        return HABIT if self.op == "==" else TIE

    def covers(self, other: Relation) -> bool:
        if isinstance(other, Bounded):
            is_ceiling = self.op != ">=" and self.lookup is not None
            return is_ceiling and (other.arg, other.op) == (self.arg, "<=")
        return self.op == "==" and other in (replace(self, op="<="), replace(self, op=">="))
