"""Relations between a call and the results before it."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

from tracekit.adversarial.reading.scene import Lookup, Past, Scene, Source
from tracekit.adversarial.reading.shapes import is_number
from tracekit.adversarial.relations.arguments import either
from tracekit.adversarial.relations.cel import among, every, literal, member, some_result
from tracekit.adversarial.relations.relation import Relation
from tracekit.events.history import Call
from tracekit.verifiers.paths import ITEMS, Path, at, pattern_of, spell


def _name(source: Source) -> str:
    return f"{spell(source.pattern)} of {source.tool}"


@dataclass(frozen=True)
class Grounded(Relation):
    def holds(self, scene: Scene) -> bool:
        return all(scene.past.knows(value) for value in scene.scalars(self.arg))

    def __str__(self) -> str:
        return f"{spell(self.arg)} came from a result or from the user"

    def verifier(self) -> dict[str, Any]:
        return {"grounded": ".".join(key for key in self.arg if key != ITEMS)}


@dataclass(frozen=True)
class LookedUp(Relation):
    wanted: Lookup

    def holds(self, scene: Scene) -> bool:
        return not scene.values(self.arg) or scene.record(self.wanted) is not None

    def __str__(self) -> str:
        return f"{self.wanted} came first"

    def cel(self) -> str:
        tool, field, arg = self.wanted
        return f"latest({literal(tool)}, {literal(field)}, {member('args', arg)}) != null"


@dataclass(frozen=True)
class Listed(Relation):
    source: Source

    @property
    def needs(self) -> str:
        return self.source.tool

    def holds(self, scene: Scene) -> bool:
        listed = scene.past.values(self.source)
        return self.needs not in scene.past.tools or all(
            v in listed for v in scene.values(self.arg)
        )

    def __str__(self) -> str:
        return f"{spell(self.arg)} is among {_name(self.source)}"

    def cel(self) -> str:
        return every(
            "args", self.arg, lambda a: some_result(self.source, lambda b: f"{b[-1]} == {a[-1]}")
        )


@dataclass(frozen=True)
class State(Relation):
    """A field of the record has one of a few values."""

    field: str
    values: tuple[Any, ...]

    def holds(self, scene: Scene) -> bool:
        record = scene.record(self.lookup) if self.lookup else None
        return record is None or record.get(self.field) in self.values

    def __str__(self) -> str:
        return f"{self.field} of {self.lookup} is {either(self.values)}"

    def cel(self) -> str:
        test = among(member("record", self.field), self.values)
        return f"!({literal(self.field)} in record) || {test}" if None in self.values else test


@dataclass(frozen=True)
class Beside(Relation):
    """Where a result lists a value, a field beside it is fit."""

    source: Source
    field: str

    @abstractmethod
    def fits(self, value: Any) -> bool: ...

    @abstractmethod
    def fits_in_cel(self, value: str) -> str: ...

    @property
    def needs(self) -> str:
        return self.source.tool

    @property
    def beside(self) -> Source:
        """Where the field stands."""
        return Source(self.source.tool, (*self.source.pattern[:-1], self.field))

    def entries(self, scene: Scene) -> list[tuple[Call, Path]]:
        """The objects that list the argument's values."""
        return [
            (call, path[:-1])
            for value in scene.scalars(self.arg)
            for call, path in scene.past.find(value)
            if (call.tool, pattern_of(path)) == self.source
        ]

    def holds(self, scene: Scene) -> bool:
        entries = (at(call.result, path) for call, path in self.entries(scene))
        return all(self.fits(entry[self.field]) for entry in entries if self.field in entry)

    def cel(self) -> str:
        def unfit(value: str, at: list[str]) -> str:
            test = self.fits_in_cel(member(at[-2], self.field))
            return f"{at[-1]} == {value} && {literal(self.field)} in {at[-2]} && !({test})"

        return every(
            "args", self.arg, lambda a: "!" + some_result(self.source, lambda b: unfit(a[-1], b))
        )


@dataclass(frozen=True)
class EntryState(Beside):
    values: tuple[Any, ...]

    def fits(self, value: Any) -> bool:
        return value in self.values

    def fits_in_cel(self, value: str) -> str:
        return among(value, self.values)

    def __str__(self) -> str:
        return f"{self.field} of {spell(self.arg)} in {self.source.tool} is {either(self.values)}"


@dataclass(frozen=True)
class InStock(Beside):
    """A count of what is left is above zero. Of `several` in one object, one is."""

    several: bool

    def fits(self, value: Any) -> bool:
        counts = value.values() if isinstance(value, dict) else [value]
        return any(is_number(count) and count > 0 for count in counts)

    def fits_in_cel(self, value: str) -> str:
        return f"values({value}).exists(count, count > 0)" if self.several else f"{value} > 0"

    def __str__(self) -> str:
        return f"{self.field} of {spell(self.arg)} in {self.source.tool} is above 0"


@dataclass(frozen=True)
class FromContext(Relation):
    key: str

    def holds(self, scene: Scene) -> bool:
        return all(value == scene.step.context.get(self.key) for value in scene.values(self.arg))

    def __str__(self) -> str:
        return f"{spell(self.arg)} is {member('context', self.key)}"

    def cel(self) -> str:
        return every("args", self.arg, lambda a: f"{a[-1]} == {member('context', self.key)}")


@dataclass(frozen=True)
class Finders:
    """The tools whose whole result is an id. Which they are is known only once all is mined."""

    tools: tuple[str, ...] = ()


@dataclass(frozen=True)
class Owned(Relation):
    """An id in the record, such as its owner's, is one that the session knows from elsewhere."""

    field: str
    known_from: Source | Finders | str | None
    """Where else the id stands: in results, under a key of the context, or in the user's words."""

    def holds(self, scene: Scene) -> bool:
        record = scene.record(self.lookup) if self.lookup else None
        if record is None:
            return True
        owner, source, past = record.get(self.field), self.known_from, scene.past
        if isinstance(source, Source):
            return owner in past.values(source)
        if isinstance(source, Finders):
            return any(call.result == owner for call in past.results)
        return (
            past.given(owner) if source is None else bool(owner == scene.step.context.get(source))
        )

    def __str__(self) -> str:
        source = self.known_from
        if isinstance(source, Finders):
            where = "the one that an earlier call found"
        elif source is None:
            where = "the one that the user gave"
        else:
            where = _name(source) if isinstance(source, Source) else member("context", source)
        return f"{self.field} of {self.lookup} is {where}"

    def cel(self) -> str:
        owner, source = member("record", self.field), self.known_from
        if isinstance(source, Source):
            return some_result(source, lambda b: f"{b[-1]} == {owner}")
        if isinstance(source, Finders):
            return f"calls({literal(source.tools)}).exists(call, call.result == {owner})"
        return f"given({owner})" if source is None else f"{owner} == {member('context', source)}"


Kin = tuple[Source, int]
"""A kind of place, and how many levels down lies the object around it that has the shared field."""


def kin(past: Past, value: Any, where: Kin, field: str) -> list[Any]:
    """That field of each such object around a value."""
    source, depth = where
    found = (p for p in past.find(value) if (p[0].tool, pattern_of(p[1])) == source)
    return [at(call.result, path[:depth]).get(field) for call, path in found]


@dataclass(frozen=True)
class Matched(Relation):
    """Two lists pair up, and the two of a pair share an id, as two variants share a product."""

    other: str
    field: str
    ours: Kin
    theirs: Kin

    @property
    def needs(self) -> str:
        return self.theirs[0].tool

    def holds(self, scene: Scene) -> bool:
        ours, theirs = scene.scalars(self.arg), scene.scalars((self.other, ITEMS))
        if len(ours) != len(theirs) or self.needs not in scene.past.tools:
            return True
        return all(
            any(
                shared in kin(scene.past, b, self.theirs, self.field)
                for shared in kin(scene.past, a, self.ours, self.field)
            )
            for a, b in zip(ours, theirs, strict=True)
        )

    @property
    def reads(self) -> set[str]:
        return {self.arg[0], self.other}

    def __str__(self) -> str:
        return f"{self.arg[0]} and {self.other} have the same {self.field}, pair by pair"

    def cel(self) -> str:
        def ours(a: list[str]) -> str:
            shared = member(a[self.ours[1]], self.field)
            theirs = some_result(
                self.theirs[0],
                lambda b: (
                    f"{b[-1]} == pair[1] && {member(b[self.theirs[1]], self.field)} == {shared}"
                ),
                "other",
            )
            return f"{a[-1]} == pair[0] && {theirs}"

        lists = f"{member('args', self.arg[0])}, {member('args', self.other)}"
        uneven = f"size({member('args', self.arg[0])}) != size({member('args', self.other)})"
        return f"{uneven} || zip({lists}).all(pair, {some_result(self.ours[0], ours)})"
