"""Relations between an argument and another, or a field of the record that the call names."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from tracekit.adversarial.reading.scene import Scene
from tracekit.adversarial.relations import cel
from tracekit.adversarial.relations.action import Action
from tracekit.adversarial.relations.entries import Beside
from tracekit.adversarial.relations.origins import Grounded, Listed
from tracekit.adversarial.relations.peers import Peers
from tracekit.adversarial.relations.phrases import (
    code,
    field_name,
    in_result,
    noun,
    shown,
    the_record,
)
from tracekit.adversarial.relations.relation import HABIT, LIMIT, TIE, Held, Relation
from tracekit.verifiers.paths import ITEMS, Pattern, leaf_places, name_of, pattern_of, select, spell
from tracekit.verifiers.words import name_words


@dataclass(frozen=True)
class Pair(Relation):
    """`arg` against `other`, which lies in the record if there is a lookup, else in the call."""

    other: Pattern

    def others(self, scene: Scene) -> list[Any]:
        return select(scene.record(self.lookup) if self.lookup else scene.args, self.other)

    def pairs(self, scene: Scene) -> Iterator[tuple[Any, Any]]:
        return ((a, b) for b in self.others(scene) for a in scene.values(self.arg))

    @property
    def other_name(self) -> str:
        return f"{spell(self.other)} of {self.lookup}" if self.lookup else spell(self.other)

    @property
    def reads(self) -> set[str]:
        return super().reads | (set() if self.lookup else {self.other[0]})

    def each_pair(self, record: str, condition: str) -> str:
        """A rule for all pairs, from a condition with a `{}` for each side."""

        def each_other(ours: list[str]) -> str:
            root = record if self.lookup else "args"
            return cel.every(root, self.other, lambda b: condition.format(ours[-1], b[-1]), "other")

        return cel.every("args", self.arg, each_other)

    def must(self, verb: str, record: str) -> str:
        other = field_name(self.other) + (f" of {the_record(self.lookup)}" if self.lookup else "")
        ours, theirs = shown("args", self.arg), shown(record if self.lookup else "args", self.other)
        return f"{field_name(self.arg)} is {ours}. It must {verb} {other}: {theirs}."


@dataclass(frozen=True)
class SameLength(Pair):
    rank = 30

    @classmethod
    def proposed(cls, action: Action) -> Iterator[Relation]:
        for a, b in combinations(sorted(action.lists), 2):
            # Lists of records are often equally long by chance. Lists of ids pair up.
            if (*a, ITEMS) in action.scalars and (*b, ITEMS) in action.scalars:
                yield cls(b, arg=a)
        for lookup, record in action.lookups.items():
            same = (arg for arg in action.lists if isinstance(record.fields.get(arg[0]), list))
            yield from (cls(arg, arg=arg, lookup=lookup) for arg in same)

    def holds(self, scene: Scene) -> bool:
        pairs = self.pairs(scene)
        return all(type(a) is type(b) is list and len(a) == len(b) for a, b in pairs)

    def __str__(self) -> str:
        return f"{code(self.arg)} has as many items as {in_result(self.other, self.lookup)}"

    @property
    def cause(self) -> str:
        return f"{spell(self.arg)} is as long as {self.other_name}"

    @property
    def title(self) -> str:
        return f"as many {name_of(self.arg)} as {noun(self.lookup)} {name_of(self.other)}"

    def cel(self, record: str) -> str:
        return self.each_pair(record, "size({}) == size({})")

    def reason(self, record: str) -> str:
        return self.must("be as long as", record)


@dataclass(frozen=True)
class Apart(Pair):
    """Two ids differ. In two lists, those at the same position do."""

    rank = 120

    @classmethod
    def proposed(cls, action: Action) -> Iterator[Relation]:
        for a, b in combinations(sorted(action.ids), 2):
            if _shape(action.scalars[a][0]) == _shape(action.scalars[b][0]):
                yield cls(b, arg=a)
        for lookup, record in action.lookups.items():
            inner = {pattern_of(path) for path, _ in leaf_places(record.fields)}
            for arg in action.ids:
                namesakes = (other for other in inner if name_of(other) == name_of(arg))
                yield from (cls(other, arg=arg, lookup=lookup) for other in namesakes)

    def holds(self, scene: Scene) -> bool:
        ours, theirs = scene.values(self.arg), self.others(scene)
        if self._side_by_side:
            return len(ours) != len(theirs) or all(map(operator.ne, ours, theirs))
        return set(map(str, ours)).isdisjoint(map(str, theirs))

    @property
    def _side_by_side(self) -> bool:
        return not self.lookup and self.arg[1:] == self.other[1:] == (ITEMS,)

    def __str__(self) -> str:
        return f"{code(self.arg)} differs from {in_result(self.other, self.lookup)}"

    @property
    def cause(self) -> str:
        return f"{spell(self.arg)} differs from {self.other_name}"

    @property
    def title(self) -> str:
        return f"{name_of(self.arg)} not {noun(self.lookup)} {self.other[0]}"

    def cel(self, record: str) -> str:
        if not self._side_by_side:
            return self.each_pair(record, "{} != {}")
        ours, theirs = cel.member("args", self.arg[0]), cel.member("args", self.other[0])
        return f"size({ours}) != size({theirs}) || zip({ours}, {theirs}).all(p, p[0] != p[1])"

    def reason(self, record: str) -> str:
        return self.must("differ from", record)

    def sessions_needed(self, held: Held, peers: Peers) -> int:
        return LIMIT


def _shape(value: Any) -> tuple[int, tuple[str, ...]]:
    return len(str(value)), name_words(str(value))


@dataclass(frozen=True)
class Within(Pair):
    """A value is one of those at some place in the record."""

    rank = 50

    @classmethod
    def proposed(cls, action: Action) -> Iterator[Relation]:
        for lookup, record in action.lookups.items():
            index, depth = action.past.index(record.call), len(record.path)
            for arg in (arg for arg in action.ids if arg != (lookup.arg,)):
                paths = (
                    p for p in index.places(action.scalars[arg][0]) if p[:depth] == record.path
                )
                yield from (cls(pattern_of(p[depth:]), arg=arg, lookup=lookup) for p in paths)

    def holds(self, scene: Scene) -> bool:
        if self.lookup and scene.record(self.lookup) is None:
            return True
        theirs = self.others(scene)
        return all(value in theirs for value in scene.values(self.arg))

    def __str__(self) -> str:
        return f"{code(self.arg)} is among {in_result(self.other, self.lookup)}"

    @property
    def cause(self) -> str:
        return f"{spell(self.arg)} is among {self.other_name}"

    @property
    def title(self) -> str:
        return f"{name_of(self.arg)} in {noun(self.lookup)} {self.other[0]}"

    def cel(self, record: str) -> str:
        def among(ours: list[str]) -> str:
            return cel.some(record, self.other, lambda theirs: f"{theirs[-1]} == {ours[-1]}")

        return cel.every("args", self.arg, among)

    def reason(self, record: str) -> str:
        return self.must("be among", record)

    def sessions_needed(self, held: Held, peers: Peers) -> int:
        wider = peers.like(Listed, self.arg)
        return HABIT if any(each.pooled_sessions > held.pooled_sessions for each in wider) else TIE

    def covers(self, other: Relation) -> bool:
        # What the record holds already need not still be on offer elsewhere.
        elsewhere = isinstance(other, Beside) and self.lookup and other.tool != self.lookup.tool
        return other.arg == self.arg and (isinstance(other, Grounded) or bool(elsewhere))

    def merit(self) -> tuple[str, int]:
        return "among", 1
