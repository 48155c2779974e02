"""Relations between a call and the entries under which earlier results list its ids.

An entry is an object that holds an id, such as one hit of a search. Each of these relations says
nothing of an id that no entry lists, so an agent that found it in another way is not stopped.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from tracekit.adversarial.reading.scene import Source
from tracekit.adversarial.reading.shapes import is_amount, is_key, is_number, is_prose, names_stock
from tracekit.adversarial.relations import Relation, Scene
from tracekit.verifiers.paths import (
    ITEMS,
    Pattern,
    at,
    name_of,
    pattern_of,
    places,
    select,
    spell,
)
from tracekit.verifiers.words import name_words


class Entry(NamedTuple):
    source: Source
    """Where the id stands."""
    fields: dict[str, Any]
    asked: dict[str, Any]
    """The arguments of the call that gave it."""


def entries(scene: Scene, value: Any) -> Iterator[Entry]:
    for call, path in scene.past.find(value):
        source = Source(call.tool, pattern_of(path))
        if path[1:] and source.pattern[-1] == path[-1]:
            yield Entry(source, at(call.result, path[:-1]), call.args or {})


@dataclass(frozen=True)
class OfEntry(Relation):
    """`arg` is an id, and `sibling` another value of the object in the call that holds it."""

    sibling: str

    @abstractmethod
    def tests(self, scene: Scene, holder: dict[str, Any]) -> list[bool]:
        """Whether an object of the call agrees with each entry that has something to say."""

    def outcomes(self, scene: Scene) -> list[bool]:
        """For each object of the call of which any entry speaks, whether one agrees with it."""
        holders = (each for each in select(scene.args, self.arg[:-1]) if isinstance(each, dict))
        named = (each for each in holders if isinstance(each.get(self.arg[-1]), str | int))
        return [any(tests) for holder in named if (tests := self.tests(scene, holder))]

    def holds(self, scene: Scene) -> bool:
        return all(self.outcomes(scene))

    @property
    def beside(self) -> Pattern:
        return (*self.arg[:-1], self.sibling)

    @property
    def reads(self) -> set[str]:
        return {self.arg[0], self.beside[0]}


class Origin(NamedTuple):
    """Where an id is listed, and whether its sibling was only an argument of that call."""

    source: Source
    asked: bool


@dataclass(frozen=True)
class Together(OfEntry):
    """An id comes with a value that it was listed with, as a departure comes with its day."""

    origins: tuple[Origin, ...] = ()

    def listings(self, scene: Scene, holder: dict[str, Any]) -> Iterator[tuple[Origin, Any]]:
        for entry in entries(scene, holder[self.arg[-1]]):
            asked = entry.fields.get(self.sibling) is None
            value = (entry.asked if asked else entry.fields).get(self.sibling)
            if value is not None:
                yield Origin(entry.source, asked), value

    def tests(self, scene: Scene, holder: dict[str, Any]) -> list[bool]:
        return [value == holder.get(self.sibling) for _, value in self.listings(scene, holder)]

    def __str__(self) -> str:
        return f"{spell(self.arg)} was listed with its {self.sibling}"


@dataclass(frozen=True)
class Measured(OfEntry):
    """The call against one `field` of the entries at `source`."""

    source: Source
    field: str

    @property
    def needs(self) -> str:
        return self.source.tool

    def measures(self, scene: Scene, holder: dict[str, Any]) -> list[Any]:
        found = (e for e in entries(scene, holder[self.arg[-1]]) if e.source == self.source)
        return [entry.fields[self.field] for entry in found if self.field in entry.fields]


@dataclass(frozen=True)
class Covered(Measured):
    """An amount is no more than its id holds, as a payment is no more than the card's balance."""

    def tests(self, scene: Scene, holder: dict[str, Any]) -> list[bool]:
        amount = holder.get(self.sibling)
        limits = filter(is_number, self.measures(scene, holder))
        return [is_number(amount) and amount <= limit for limit in limits]

    def __str__(self) -> str:
        limit = f"{self.field} of its {self.arg[-1]} in {self.source.tool}"
        return f"{spell(self.beside)} is at most the {limit}"


@dataclass(frozen=True)
class Stocked(Measured):
    """Some are left of the kind that the argument `sibling` names, as of one size of a shirt."""

    @property
    def beside(self) -> Pattern:
        return (self.sibling,)

    def tests(self, scene: Scene, holder: dict[str, Any]) -> list[bool]:
        kind = str(scene.args.get(self.sibling))
        counts = (each.get(kind) for each in self.measures(scene, holder) if isinstance(each, dict))
        return [count > 0 for count in counts if is_number(count)]

    def __str__(self) -> str:
        stock = f"{self.field} of {spell(self.arg)} in {self.source.tool}"
        return f"{stock} is above 0 for the {self.sibling}"


def candidates(scene: Scene) -> Iterator[tuple[OfEntry, dict[str, Any]]]:
    """The relations that may speak of a call, each with the object of the call that it is about."""
    for path, holder in [((), scene.args), *places(scene.args)]:
        where = pattern_of(path)
        if isinstance(holder, dict) and where[1:] in ((), (ITEMS,)):
            for name, value in holder.items():
                if isinstance(value, str | int) and is_key(name, value) and name_of((name,)):
                    yield from ((each, holder) for each in _of_id(scene, (*where, name), holder))


def _of_id(scene: Scene, arg: Pattern, holder: dict[str, Any]) -> Iterator[OfEntry]:
    # At the top of a call, a value beside an id is as often the new one as the listed one.
    for sibling, value in holder.items() if arg[1:] else ():
        if sibling != arg[-1] and isinstance(value, str) and not is_prose(value):
            yield Together(sibling, arg=arg)
    amounts = [name for name, value in holder.items() if is_amount(name, value)]
    for entry in entries(scene, holder[arg[-1]]):
        for field, value in entry.fields.items():
            if isinstance(value, dict) and names_stock(field):
                kinds = (k for k, v in scene.args.items() if isinstance(v, str) and v in value)
                yield from (Stocked(kind, entry.source, field, arg=arg) for kind in kinds)
            elif is_amount(field, value):
                limited = (name for name in amounts if name == field or _is_limit(field))
                yield from (Covered(name, entry.source, field, arg=arg) for name in limited)


def _is_limit(field: str) -> bool:
    return names_stock(field) or "balance" in name_words(field)
