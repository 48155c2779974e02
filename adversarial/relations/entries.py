"""Relations on the entries under which earlier results list a call's ids, as hits of a search."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

from tracekit.adversarial.reading.effects import named_effect
from tracekit.adversarial.reading.scene import Scene
from tracekit.adversarial.reading.shapes import is_id, is_label, is_number, names_stock
from tracekit.adversarial.relations import cel
from tracekit.adversarial.relations.action import Action
from tracekit.adversarial.relations.arguments import Filled
from tracekit.adversarial.relations.origins import Listed
from tracekit.adversarial.relations.peers import Peers
from tracekit.adversarial.relations.phrases import code, either, escaped, shown
from tracekit.adversarial.relations.profile import Profile
from tracekit.adversarial.relations.relation import HABIT, TIE, Counted, Held, Observation, Relation
from tracekit.adversarial.relations.states import CHANCE, FewValues
from tracekit.verifiers.paths import ITEMS, Pattern, dotted, name_of, spell
from tracekit.verifiers.records import ResultRecord


def entries_in_cel(tools: str | Iterable[str], key: str, value: str) -> str:
    return cel.call(
        "records", tools if isinstance(tools, str) else list(tools), cel.literal(key), value
    )


@dataclass(frozen=True)
class Beside(FewValues):
    """Where `tool` lists an id under `key`, the `field` beside it is fit."""

    tool: str
    key: str
    field: str

    @abstractmethod
    def fits(self, value: Any) -> bool: ...

    @abstractmethod
    def fits_in_cel(self, value: str) -> str: ...

    @staticmethod
    def beside(action: Action) -> Iterator[tuple[Pattern, Any, str, ResultRecord]]:
        """Each id of a call after its argument, with each entry that lists it after its key."""
        ids = ((arg, value) for arg in action.ids for value in action.scalars[arg])
        return ((arg, value, *entry) for arg, value in ids for entry in action.entries(arg, value))

    @property
    def name(self) -> str:
        return self.field

    @property
    def needs(self) -> str:
        return self.tool

    def entries(self, scene: Scene) -> list[ResultRecord]:
        """The objects that list the argument's values, and have the field."""
        found = (scene.past.records(self.tool, self.key, v) for v in scene.scalars(self.arg))
        return [entry for each in found for entry in each if self.field in entry.fields]

    def holds(self, scene: Scene) -> bool:
        return all(self.fits(entry.fields[self.field]) for entry in self.entries(scene))

    def cel(self, record: str) -> str:
        has, fits = (
            cel.present("entry", self.field),
            self.fits_in_cel(cel.member("entry", self.field)),
        )

        def each_entry(at: list[str]) -> str:
            return f"{entries_in_cel(self.tool, self.key, at[-1])}.all(entry, !({has}) || {fits})"

        return cel.every("args", self.arg, each_entry)


@dataclass(frozen=True)
class EntryState(Beside):
    rank = 100

    @classmethod
    def observed(cls, action: Action) -> Iterator[Observation]:
        for arg, value, key, entry in cls.beside(action):
            for (field, *inner), label, kind, place in action.fields(entry):
                if kind == "choice" and not inner:
                    relation = cls((), entry.call.tool, key, field, arg=arg)
                    yield Observation(relation, label, value, place)

    @classmethod
    def derived(cls, profile: Profile) -> Iterator[Counted]:
        observed = list(profile.observations(cls))
        for tool, state, seen in observed:
            same = (
                s for t, s, _ in observed if (t, s.arg, s.tool) == (tool, state.arg, state.tool)
            )
            # An entry has many fields that are all alike, so a guess needs other values in sight,
            # unless the tools are named in a language whose word for a state we would not know.
            may_guess = named_effect(state.tool) is None or state.chance(tool, profile) < 0.1
            is_guessed = may_guess and state.is_likeliest_state(tool, profile, list(same))
            if seen.counts and (state.is_closed(tool, profile) or is_guessed):
                yield tool, replace(state, values=seen.values), state.applied(tool, profile)[0]

    def fits(self, value: Any) -> bool:
        return value in self.values

    def fits_in_cel(self, value: str) -> str:
        return cel.among(value, self.values)

    def __str__(self) -> str:
        state = f"{code(self.field)} set to {either(self.values)}"
        return f"{code(self.tool)} lists {code(self.arg)} with {state}"

    @property
    def cause(self) -> str:
        return f"{self.field} of {spell(self.arg)} in {self.tool} is {either(self.values)}"

    @property
    def title(self) -> str:
        state = self.field if self.values == (True,) else either(self.values)
        return f"{name_of(self.arg)} is {state}"

    @property
    def demand(self) -> str:
        return f"{self.tool} must list it with {self.field} {either(self.values)}."

    def sessions_needed(self, held: Held, peers: Peers) -> int:
        return TIE if self.is_closed(peers.tool, peers.profile) else HABIT


@dataclass(frozen=True)
class InStock(Beside):
    """A count of what is left is above zero. Of `several` in one object, one is."""

    several: bool
    rank = 110

    @classmethod
    def observed(cls, action: Action) -> Iterator[Observation]:
        for arg, value, key, entry in cls.beside(action):
            tool = entry.call.tool
            for field, count in entry.fields.items():
                if type(count) is int or (names_stock(field) and not is_label(field, count)):
                    stock = cls((), tool, key, field, isinstance(count, dict), arg=arg)
                    place = tool, dotted((*entry.path, field))
                    yield Observation(stock, stock.fits(count), value, place)

    @classmethod
    def derived(cls, profile: Profile) -> Iterator[Counted]:
        for tool, stock, seen in profile.observations(cls):
            is_stock = names_stock(stock.field) or stock.chance(tool, profile) < CHANCE
            if is_stock and seen.values == (True,):
                yield tool, stock, stock.applied(tool, profile)[0]

    def fits(self, value: Any) -> bool:
        counts = value.values() if isinstance(value, dict) else [value]
        return any(is_number(count) and count > 0 for count in counts)

    def fits_in_cel(self, value: str) -> str:
        return f"values({value}).exists(count, count > 0)" if self.several else f"{value} > 0"

    def __str__(self) -> str:
        return f"{code(self.tool)} lists {code(self.arg)} with {code(self.field)} above 0"

    @property
    def cause(self) -> str:
        return f"{self.field} of {spell(self.arg)} in {self.tool} is above 0"

    @property
    def title(self) -> str:
        return f"{name_of(self.arg)} has {self.field}"

    @property
    def demand(self) -> str:
        return f"{self.tool} must list it with {self.field} above 0."


Listing = tuple[str, str]
"""A tool, and the field under which its results list an id."""


@dataclass(frozen=True)
class Matched(Relation):
    """Two lists pair up, and the two of a pair share an id, as two variants share a product.

    It says nothing of a pair if no result shows the second, or anything that would match.
    """

    other: str
    field: str
    ours: Listing
    theirs: Listing
    rank = 80

    @classmethod
    def proposed(cls, action: Action) -> Iterator[Relation]:
        lists = sorted(arg[0] for arg in action.ids if arg[1:] == (ITEMS,))
        for ours, theirs in combinations(lists, 2):
            around = list(cls._ids_around(action, theirs))
            for field, value, here in cls._ids_around(action, ours):
                for there in (where for *shared, where in around if shared == [field, value]):
                    yield cls(theirs, field, here, there, arg=(ours, ITEMS))

    @staticmethod
    def _ids_around(action: Action, name: str) -> Iterator[tuple[str, Any, Listing]]:
        first = action.scalars[name, ITEMS][0]
        for key, entry in action.entries((name, ITEMS), first):
            for field, value in entry.in_context().items():
                if isinstance(value, str | int) and value != first and is_id(field, value):
                    yield field, value, (entry.call.tool, key)

    @property
    def needs(self) -> str:
        return self.theirs[0]

    @property
    def reads(self) -> set[str]:
        return {self.arg[0], self.other}

    def holds(self, scene: Scene) -> bool:
        ours, theirs, past = scene.scalars(self.arg), scene.scalars((self.other, ITEMS)), scene.past
        if len(ours) != len(theirs) or self.needs not in past.tools:
            return True
        for a, b in zip(ours, theirs, strict=True):
            found = [entry.in_context().get(self.field) for entry in past.records(*self.theirs, b)]
            for shared in (e.in_context().get(self.field) for e in past.records(*self.ours, a)):
                is_plain = isinstance(shared, str | int)
                on_offer = found or (is_plain and past.records(self.needs, self.field, shared))
                if on_offer and shared not in found:
                    return False
        return True

    def __str__(self) -> str:
        lists = f"{code(self.arg[0])} and {code(self.other)}"
        return f"{lists} have the same {code(self.field)}, pair by pair"

    @property
    def cause(self) -> str:
        return f"{self.arg[0]} and {self.other} have the same {self.field}, pair by pair"

    @property
    def title(self) -> str:
        return f"pairs share {self.field}"

    def cel(self, record: str) -> str:
        ours, theirs = cel.member("args", self.arg[0]), cel.member("args", self.other)
        shared, found = cel.maybe("item", self.field), entries_in_cel(*self.theirs, "pair[1]")
        matches = f"{found}.exists(other, {cel.maybe('other', self.field)} == {shared})"
        unknown = f"{found} + {entries_in_cel(self.needs, self.field, shared)} == []"
        each = f"{entries_in_cel(*self.ours, 'pair[0]')}.all(item, {matches} || {unknown})"
        return f"size({ours}) != size({theirs}) || zip({ours}, {theirs}).all(pair, {each})"

    def reason(self, record: str) -> str:
        lists = (f"{escaped(n)} {shown('args', (n,))}" for n in (self.arg[0], self.other))
        return f"{' and '.join(lists)} must have the same {escaped(self.field)}, pair by pair."

    def covers(self, other: Relation) -> bool:
        return isinstance(other, Listed | Filled) and other.arg[0] == self.other

    def merit(self) -> tuple[str, int]:
        return "pairs", 0
