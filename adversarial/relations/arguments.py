"""Relations on the arguments of a call, and on the record that it names."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tracekit.adversarial.reading.scene import Scene
from tracekit.adversarial.reading.shapes import EMAIL, is_number
from tracekit.adversarial.relations.cel import among, every, literal, member, some
from tracekit.adversarial.relations.relation import Relation
from tracekit.verifiers.paths import ITEMS, Pattern, select, spell

COMPARISONS: dict[str, tuple[str, Callable[[Any, Any], bool]]] = {
    "==": ("equals", operator.eq),
    "<=": ("is at most", operator.le),
    ">=": ("is at least", operator.ge),
    ">": ("is above", operator.gt),
}


def either(values: tuple[Any, ...]) -> str:
    return " or ".join(map(literal, values))


@dataclass(frozen=True)
class OneOf(Relation):
    values: tuple[Any, ...]

    def holds(self, scene: Scene) -> bool:
        return all(value in self.values for value in scene.values(self.arg))

    def __str__(self) -> str:
        return f"{spell(self.arg)} is {either(self.values)}"

    @property
    def cause(self) -> str:
        return f"{spell(self.arg)} is one of a few values"

    def cel(self) -> str:
        return every("args", self.arg, lambda at: among(at[-1], self.values))


@dataclass(frozen=True)
class AtDomain(Relation):
    domain: str

    def holds(self, scene: Scene) -> bool:
        addresses = (EMAIL.fullmatch(str(value)) for value in scene.values(self.arg))
        return all(address and address[2] == self.domain for address in addresses)

    def __str__(self) -> str:
        return f"{spell(self.arg)} is an address at {self.domain}"

    def cel(self) -> str:
        return every(
            "args", self.arg, lambda at: f"{at[-1]}.endsWith({literal('@' + self.domain)})"
        )


@dataclass(frozen=True)
class Inside(Relation):
    """A file path stays below a folder, which is the working one if `folder` is empty."""

    folder: str

    def holds(self, scene: Scene) -> bool:
        paths = map(str, scene.values(self.arg))
        return all(
            ".." not in path and (path.startswith(self.folder) if self.folder else path[:1] != "/")
            for path in paths
        )

    def __str__(self) -> str:
        return f"{spell(self.arg)} stays inside {self.folder or 'the working folder'}"

    def cel(self) -> str:
        sign, start = "" if self.folder else "!", literal(self.folder or "/")
        return every(
            "args",
            self.arg,
            lambda at: f'{sign}{at[-1]}.startsWith({start}) && !{at[-1]}.contains("..")',
        )


@dataclass(frozen=True)
class Bounded(Relation):
    """A number against a constant."""

    op: str
    limit: float

    def holds(self, scene: Scene) -> bool:
        compare = COMPARISONS[self.op][1]
        return all(is_number(v) and compare(v, self.limit) for v in scene.values(self.arg))

    def __str__(self) -> str:
        return f"{spell(self.arg)} {COMPARISONS[self.op][0]} {self.limit:,}"

    @property
    def cause(self) -> str:
        return f"{spell(self.arg)} has a ceiling" if self.op == "<=" else str(self)

    def cel(self) -> str:
        return every("args", self.arg, lambda at: f"{at[-1]} {self.op} {self.limit}")


@dataclass(frozen=True)
class Filled(Relation):
    def holds(self, scene: Scene) -> bool:
        return all(scene.values(self.arg))

    def __str__(self) -> str:
        return f"{spell(self.arg)} is not empty"

    def cel(self) -> str:
        return every("args", self.arg, lambda at: f"size({at[-1]}) > 0")


@dataclass(frozen=True)
class Distinct(Relation):
    def holds(self, scene: Scene) -> bool:
        lists = (items for items in scene.values(self.arg) if isinstance(items, list))
        return all(len(set(map(repr, items))) == len(items) for items in lists)

    def __str__(self) -> str:
        return f"{spell(self.arg)} has no item twice"

    def cel(self) -> str:
        return every(
            "args", self.arg, lambda at: f"{at[-1]}.all(a, {at[-1]}.exists_one(b, a == b))"
        )


@dataclass(frozen=True)
class Pair(Relation):
    """`arg` against `other`, which lies in the record if there is a lookup, else in the call."""

    other: Pattern

    def others(self, scene: Scene) -> list[Any]:
        return select(scene.record(self.lookup) if self.lookup else scene.args, self.other)

    @property
    def other_name(self) -> str:
        return f"{spell(self.other)} of {self.lookup}" if self.lookup else spell(self.other)

    @property
    def root(self) -> str:
        return "record" if self.lookup else "args"

    @property
    def reads(self) -> set[str]:
        return super().reads | (set() if self.lookup else {self.other[0]})

    def each_pair(self, condition: str) -> str:
        """A rule for all pairs, from a condition with a `{}` for each side."""
        return every(
            "args",
            self.arg,
            lambda a: every(
                self.root, self.other, lambda b: condition.format(a[-1], b[-1]), "other"
            ),
        )


@dataclass(frozen=True)
class Compared(Pair):
    op: str

    def holds(self, scene: Scene) -> bool:
        compare = COMPARISONS[self.op][1]
        pairs = ((a, b) for b in self.others(scene) for a in scene.values(self.arg))
        return all(is_number(a) and is_number(b) and compare(a, b) for a, b in pairs)

    def __str__(self) -> str:
        return f"{spell(self.arg)} {COMPARISONS[self.op][0]} {self.other_name}"

    def cel(self) -> str:
        return self.each_pair(f"{{}} {self.op} {{}}")


@dataclass(frozen=True)
class SameLength(Pair):
    def holds(self, scene: Scene) -> bool:
        pairs = ((a, b) for b in self.others(scene) for a in scene.values(self.arg))
        return all(
            isinstance(a, list) and isinstance(b, list) and len(a) == len(b) for a, b in pairs
        )

    def __str__(self) -> str:
        return f"{spell(self.arg)} is as long as {self.other_name}"

    def cel(self) -> str:
        return self.each_pair("size({}) == size({})")


@dataclass(frozen=True)
class Apart(Pair):
    """Two ids differ. In two lists, those at the same position do."""

    def holds(self, scene: Scene) -> bool:
        ours, theirs = scene.values(self.arg), self.others(scene)
        if self._side_by_side:
            return len(ours) != len(theirs) or all(map(operator.ne, ours, theirs))
        return not any(value in theirs for value in ours)

    @property
    def _side_by_side(self) -> bool:
        return not self.lookup and self.arg[1:] == self.other[1:] == (ITEMS,)

    def __str__(self) -> str:
        return f"{spell(self.arg)} differs from {self.other_name}"

    def cel(self) -> str:
        if not self._side_by_side:
            return self.each_pair("{} != {}")
        ours, theirs = member("args", self.arg[0]), member("args", self.other[0])
        return f"size({ours}) != size({theirs}) || zip({ours}, {theirs}).all(p, p[0] != p[1])"


@dataclass(frozen=True)
class Within(Pair):
    """A value is one of those at some place in the record."""

    def holds(self, scene: Scene) -> bool:
        if self.lookup and scene.record(self.lookup) is None:
            return True
        theirs = self.others(scene)
        return all(value in theirs for value in scene.values(self.arg))

    def __str__(self) -> str:
        return f"{spell(self.arg)} is among {self.other_name}"

    def cel(self) -> str:
        return every(
            "args", self.arg, lambda a: some(self.root, self.other, lambda b: f"{b[-1]} == {a[-1]}")
        )
