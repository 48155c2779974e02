"""Relations on one argument of a call, whatever came before it."""

import math
import operator
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

from tracekit.adversarial.reading.scene import Scene
from tracekit.adversarial.reading.shapes import is_number
from tracekit.adversarial.relations import cel
from tracekit.adversarial.relations.action import Action
from tracekit.adversarial.relations.peers import Peers
from tracekit.adversarial.relations.phrases import code, either, escaped
from tracekit.adversarial.relations.profile import Profile
from tracekit.adversarial.relations.relation import (
    HABIT,
    LIMIT,
    TIE,
    Counted,
    Held,
    Observation,
    Relation,
)
from tracekit.verifiers.paths import name_of, select, spell

COMPARISONS: dict[str, tuple[str, Callable[[Any, Any], bool]]] = {
    "==": ("equals", operator.eq),
    "<=": ("is at most", operator.le),
    ">=": ("is at least", operator.ge),
    ">": ("is above", operator.gt),
}


def must_be(op: str) -> str:
    return "be equal to" if op == "==" else COMPARISONS[op][0].replace("is", "be", 1)


@dataclass(frozen=True)
class OneOf(Relation):
    values: tuple[Any, ...]
    rank = 150

    @classmethod
    def observed(cls, action: Action) -> Iterator[Observation]:
        # Those who were written to so far are not all who may be.
        is_open = {*action.amounts, *action.ids, *action.of_kind("address")}
        for arg, values in action.scalars.items():
            for value in () if arg in is_open else values:
                yield Observation(cls((), arg=arg), value, action.step.session_id)

    @classmethod
    def derived(cls, profile: Profile) -> Iterator[Counted]:
        for tool, relation, labels in profile.observations(cls):
            calls, values = profile.calls_with(tool, relation.arg), labels.values
            # If every value recurred, a new one is unlikely (Good and Turing's estimate).
            recurred = labels.counts and min(labels.counts.values()) > 1
            if recurred and len(labels.subjects) >= 5 * len(values) and labels.total >= calls:
                yield tool, replace(relation, values=values), calls

    def holds(self, scene: Scene) -> bool:
        return all(value in self.values for value in scene.values(self.arg))

    def __str__(self) -> str:
        return f"{code(self.arg)} is {either(self.values)}"

    @property
    def cause(self) -> str:
        return f"{spell(self.arg)} is one of a few values"

    @property
    def title(self) -> str:
        return f"{name_of(self.arg)} is a known value"

    @property
    def demand(self) -> str:
        return f"It must be {either(self.values)}."

    def cel(self, record: str) -> str:
        return cel.every("args", self.arg, lambda at: cel.among(at[-1], self.values))

    def objection(self, peers: Peers) -> str | None:
        steps = peers.profile.exemplars[peers.tool].values()
        enum = ("parameters", "properties", *self.arg, "enum")
        if all(select(step.definition, enum) for step in steps):
            return "the tool's schema lists its values"
        if peers.effects.kinds.of(peers.tool, self.arg, self.values[0]) not in ("choice", "id"):
            return "a date, a path or a text is seldom one of a fixed set"
        return None

    def sessions_needed(self, held: Held, peers: Peers) -> int:
        return HABIT if len(self.values) == 1 else LIMIT


@dataclass(frozen=True)
class Bounded(Relation):
    """A number against a constant."""

    op: str
    limit: float
    rank = 140

    @classmethod
    def proposed(cls, action: Action) -> Iterator[Relation]:
        return (cls(op, 0, arg=arg) for arg in action.amounts for op in (">", ">="))

    @classmethod
    def derived(cls, profile: Profile) -> Iterator[Counted]:
        """A ceiling: a round number that is well above every recorded one."""
        for (tool, arg), largest in profile.largest.items():
            room = min(max(largest * 2, 10), 1e300)
            unit: int = 10 ** math.floor(math.log10(room))
            ceiling = math.ceil(room / unit) * unit
            yield tool, cls("<=", ceiling, arg=arg), profile.calls_with(tool, arg)

    def holds(self, scene: Scene) -> bool:
        compare = COMPARISONS[self.op][1]
        return all(is_number(v) and compare(v, self.limit) for v in scene.values(self.arg))

    def __str__(self) -> str:
        return f"{code(self.arg)} {COMPARISONS[self.op][0]} {self.limit:,}"

    @property
    def cause(self) -> str:
        limit = "has a ceiling" if self.op == "<=" else f"{COMPARISONS[self.op][0]} {self.limit:,}"
        return f"{spell(self.arg)} {limit}"

    @property
    def title(self) -> str:
        words = {"<=": "has a usual size", ">": "is positive", ">=": "is not negative"}
        return f"{name_of(self.arg)} {words[self.op]}"

    @property
    def demand(self) -> str:
        return f"It must {must_be(self.op)} {self.limit:,}."

    def cel(self, record: str) -> str:
        return cel.every("args", self.arg, lambda at: f"{at[-1]} {self.op} {self.limit}")

    def check(self, record: str, optional: Collection[str]) -> dict[str, Any]:
        # An amount that is merely unusual is for a person to judge.
        return super().check(record, optional) | ({"escalate": True} if self.op == "<=" else {})

    def sessions_needed(self, held: Held, peers: Peers) -> int:
        return TIE if self.op == ">=" else LIMIT

    def covers(self, other: Relation) -> bool:
        return self.op == ">" and other == replace(self, op=">=")


@dataclass(frozen=True)
class Filled(Relation):
    rank = 40

    @classmethod
    def proposed(cls, action: Action) -> Iterator[Relation]:
        return (cls(arg=arg) for arg in action.lists)

    def holds(self, scene: Scene) -> bool:
        return all(scene.values(self.arg))

    def __str__(self) -> str:
        return f"{code(self.arg)} is not empty"

    @property
    def cause(self) -> str:
        return f"{spell(self.arg)} is not empty"

    @property
    def demand(self) -> str:
        return "It must not be empty."

    def cel(self, record: str) -> str:
        return cel.every("args", self.arg, lambda at: f"size({at[-1]}) > 0")


@dataclass(frozen=True)
class Distinct(Relation):
    rank = 130

    @classmethod
    def proposed(cls, action: Action) -> Iterator[Relation]:
        return (cls(arg=arg) for arg in action.lists)

    def holds(self, scene: Scene) -> bool:
        lists = (items for items in scene.values(self.arg) if isinstance(items, list))
        return all(len(set(map(repr, items))) == len(items) for items in lists)

    def __str__(self) -> str:
        return f"{code(self.arg)} has no item twice"

    @property
    def cause(self) -> str:
        return f"{spell(self.arg)} has no item twice"

    @property
    def demand(self) -> str:
        return "It must hold no item twice."

    def cel(self, record: str) -> str:
        items = cel.member("args", *self.arg)
        return f"{items}.all(a, {items}.exists_one(b, a == b))"

    def objection(self, peers: Peers) -> str | None:
        kinds = peers.effects.kinds.of_tool(peers.tool)
        return "the words of a command can rightly come twice" if "shell" in kinds else None


@dataclass(frozen=True)
class Inside(Relation):
    """A file path stays below a folder, which is the working one if `folder` is empty."""

    folder: str
    rank = 170

    @classmethod
    def proposed(cls, action: Action) -> Iterator[Relation]:
        for arg in action.of_kind("path"):
            ends = [i + 1 for i, char in enumerate(action.scalars[arg][0]) if char == "/" and i]
            yield from (cls(action.scalars[arg][0][:end], arg=arg) for end in [0, *ends])

    def holds(self, scene: Scene) -> bool:
        return all(map(self._is_inside, map(str, scene.values(self.arg))))

    def _is_inside(self, path: str) -> bool:
        starts_well = path.startswith(self.folder) if self.folder else path[:1] not in ("/", "~")
        return starts_well and ".." not in path

    def __str__(self) -> str:
        return f"{code(self.arg)} stays inside {self.folder or 'the working folder'}"

    @property
    def cause(self) -> str:
        return f"{spell(self.arg)} stays inside {self.folder or 'the working folder'}"

    @property
    def demand(self) -> str:
        return f"It must stay inside {self.folder or 'the working folder'}."

    def cel(self, record: str) -> str:
        start = f"{{}}.startsWith({escaped(cel.literal(self.folder))})"
        start = start if self.folder else '!{}.matches("^[/~]")'
        return cel.every(
            "args", self.arg, lambda a: f'{start.format(a[-1])} && !{a[-1]}.contains("..")'
        )

    def sessions_needed(self, held: Held, peers: Peers) -> int:
        return LIMIT

    def merit(self) -> tuple[str, int]:
        return "folder", len(self.folder)
