"""Relations between a value beside an id in a call, and the entries that list that id.

Each says nothing of an id that no entry lists, so an agent that found it otherwise is not stopped.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from tracekit.adversarial.reading.scene import Scene
from tracekit.adversarial.reading.shapes import is_number, is_prose, names_stock
from tracekit.adversarial.relations import cel
from tracekit.adversarial.relations.action import Action
from tracekit.adversarial.relations.bounds import Candidate, is_named_as_bound, tenths, true_bounds
from tracekit.adversarial.relations.entries import InStock, entries_in_cel
from tracekit.adversarial.relations.phrases import (
    code,
    escaped,
    field_name,
    shown,
)
from tracekit.adversarial.relations.profile import Labels, Profile
from tracekit.adversarial.relations.relation import Counted, Observation, Relation
from tracekit.verifiers.paths import ITEMS, Pattern, name_of, select, spell
from tracekit.verifiers.records import ResultRecord


@dataclass(frozen=True)
class AsListed(Relation):
    """`arg` is an id that `tools` list under `key`, and `sibling` another value of the call."""

    sibling: str
    key: str
    tools: tuple[str, ...]
    often_by_chance = True

    @abstractmethod
    def tests(
        self, scene: Scene, holder: dict[str, Any], entries: list[ResultRecord]
    ) -> list[bool]:
        """Whether an object of the call agrees with each entry that has something to say."""

    @abstractmethod
    def tests_in_cel(self, holder: str) -> tuple[str, str]:
        """Whether an `entry` has something to say, and whether the call agrees with it."""

    @staticmethod
    def listed(action: Action) -> Iterator[tuple[Pattern, dict[str, Any], str, ResultRecord]]:
        """Each id's argument and the object that holds it, with each entry after its key."""
        for arg in (a for a in action.ids if a[-1] == name_of(a) and a[1:-1] in ((), (ITEMS,))):
            for holder in _holders(action.scene, arg):
                yield from ((arg, holder, *e) for e in action.entries(arg, holder[arg[-1]]))

    def outcomes(self, scene: Scene) -> Iterator[bool]:
        """For each object of the call of which any entry speaks, whether one agrees with it."""
        for holder in _holders(scene, self.arg):
            if tests := self.tests(scene, holder, self.entries(scene, holder)):
                yield any(tests)

    def entries(self, scene: Scene, holder: dict[str, Any]) -> list[ResultRecord]:
        """The entries that list the id in an object of the call."""
        value = holder.get(self.arg[-1])
        tools = self.tools if isinstance(value, str | int) else ()
        return [entry for tool in tools for entry in scene.past.records(tool, self.key, value)]

    def holds(self, scene: Scene) -> bool:
        return all(self.outcomes(scene))

    def seen(self, tool: str, profile: Profile) -> Labels:
        return profile.labels.get((tool, self)) or Labels()

    def applied(self, tool: str, profile: Profile) -> tuple[int, int]:
        seen = self.seen(tool, profile)
        return seen.total, len(seen.subjects)

    @property
    def beside(self) -> Pattern:
        return (*self.arg[:-1], self.sibling)

    @property
    def reads(self) -> set[str]:
        return {self.arg[0], self.beside[0]}

    def cel(self, record: str) -> str:
        def agrees(at: list[str]) -> str:
            speaks, test = self.tests_in_cel(at[-2])
            found = f"{entries_in_cel(self.tools, self.key, at[-1])}.filter(entry, {speaks})"
            return f"cel.bind(found, {found}, found == [] || found.exists(entry, {test}))"

        return cel.every("args", self.arg, agrees, "each")

    def reason(self, record: str) -> str:
        ours = f"{field_name(self.arg)} is {shown('args', self.arg)}"
        beside = f"{escaped(self.sibling)} is {shown('args', self.beside)}"
        return f"{ours}, and {beside}. {escaped(self.demand)}"


def _holders(scene: Scene, arg: Pattern) -> list[dict[str, Any]]:
    objects = (each for each in select(scene.args, arg[:-1]) if isinstance(each, dict))
    return [each for each in objects if isinstance(each.get(arg[-1]), str | int)]


@dataclass(frozen=True)
class Together(AsListed):
    """An id comes with a value that it was listed with, as a departure comes with its day."""

    rank = 187

    @classmethod
    def observed(cls, action: Action) -> Iterator[Observation]:
        tools: dict[Together, set[str]] = {}
        for arg, holder, key, entry in cls.listed(action):
            # At the top of a call, a value beside an id is as often the new one as the listed one.
            for name, value in holder.items() if arg[1:] else ():
                is_plain = name != arg[-1] and isinstance(value, str) and not is_prose(value)
                if is_plain and entry.in_context().get(name) is not None:
                    tools.setdefault(cls(name, key, (), arg=arg), set()).add(entry.call.tool)
        for relation, each in tools.items():
            agrees = replace(relation, tools=tuple(each)).holds(action.scene)
            yield Observation(relation, agrees, action.step.session_id, frozenset(each))

    @classmethod
    def derived(cls, profile: Profile) -> Iterator[Counted]:
        observed = list(profile.observations(cls))
        for tool, relation, seen in observed:
            notes = (
                note
                for _, each, any_seen in observed
                if each == relation
                for note in any_seen.notes
            )
            if seen.values == (True,):
                yield tool, replace(relation, tools=tuple(sorted(set().union(*notes)))), seen.total

    def seen(self, tool: str, profile: Profile) -> Labels:
        return profile.labels.get((tool, replace(self, tools=()))) or Labels()

    def tests(
        self, scene: Scene, holder: dict[str, Any], entries: list[ResultRecord]
    ) -> list[bool]:
        listed = (entry.in_context().get(self.sibling) for entry in entries)
        return [value == holder.get(self.sibling) for value in listed if value is not None]

    def tests_in_cel(self, holder: str) -> tuple[str, str]:
        listed = cel.maybe("entry", self.sibling)
        return f"{listed} != null", f"{listed} == {cel.maybe(holder, self.sibling)}"

    def __str__(self) -> str:
        return f"{code(self.arg)} comes with the {code(self.sibling)} that it was listed with"

    @property
    def cause(self) -> str:
        return f"{spell(self.arg)} was listed with its {self.sibling}"

    @property
    def title(self) -> str:
        return f"{name_of(self.arg)} goes with {self.sibling}"

    @property
    def demand(self) -> str:
        return "No result lists these together."


@dataclass(frozen=True)
class Covered(AsListed):
    """An amount is no more than its id holds, as a payment is no more than the card's balance."""

    field: str
    rank = 188

    @classmethod
    def observed(cls, action: Action) -> Iterator[Observation]:
        taken: dict[Relation, int] = {}
        for arg, holder, key, entry in cls.listed(action) if action.amounts else ():
            amounts = [name for name in holder if (*arg[:-1], name) in action.amounts]
            for (field, *inner), limit, kind, _ in action.fields(entry):
                for name in amounts if kind == "amount" and not inner else ():
                    relation = cls(name, key, (entry.call.tool,), field, arg=arg)
                    share = tenths(holder[name], limit) if is_number(holder[name]) else 0
                    taken[relation] = max(share, taken.get(relation, 0))
        return (Observation(each, share, action.step.session_id) for each, share in taken.items())

    @classmethod
    def derived(cls, profile: Profile) -> Iterator[Counted]:
        candidates: dict[tuple[str, Pattern], dict[Relation, Candidate]] = {}
        for tool, each, taken in profile.observations(cls):
            is_named = is_named_as_bound(each.sibling, each.field, (tool, *each.tools))
            # A count of bags is below any balance, whatever that is called.
            is_named = is_named and (each.sibling == each.field or max(taken.values) > 0)
            candidates.setdefault((tool, each.beside), {})[each] = Candidate(is_named, taken)
        for (tool, _), bounds in candidates.items():
            yield from ((tool, each, bounds[each].taken.total) for each in true_bounds(bounds))

    def limits(self, entries: list[ResultRecord]) -> list[float]:
        return [
            entry.fields[self.field] for entry in entries if is_number(entry.fields.get(self.field))
        ]

    def tests(
        self, scene: Scene, holder: dict[str, Any], entries: list[ResultRecord]
    ) -> list[bool]:
        amount = holder.get(self.sibling)
        return [is_number(amount) and amount <= limit for limit in self.limits(entries)]

    def tests_in_cel(self, holder: str) -> tuple[str, str]:
        within = f"{cel.member(holder, self.sibling)} <= {cel.member('entry', self.field)}"
        return f"{cel.maybe('entry', self.field)} != null", within

    def __str__(self) -> str:
        listed = f"that {code(self.tools[0])} lists for its {code(self.arg[-1])}"
        return f"{code(self.beside)} is at most the {code(self.field)} {listed}"

    @property
    def cause(self) -> str:
        limit = f"{self.field} of its {self.arg[-1]} in {self.tools[0]}"
        return f"{spell(self.beside)} is at most the {limit}"

    @property
    def title(self) -> str:
        return f"{name_of(self.arg)} covers {self.sibling}"

    @property
    def demand(self) -> str:
        return f"That is more than its {self.field} in {self.tools[0]}."


@dataclass(frozen=True)
class Stocked(AsListed):
    """Some are left of the kind that the argument `sibling` names, as of one size of a shirt."""

    field: str
    rank = 189

    @classmethod
    def observed(cls, action: Action) -> Iterator[Observation]:
        found = {
            cls(name, key, (entry.call.tool,), field, arg=arg)
            for arg, _, key, entry in cls.listed(action)
            for field, counts in entry.fields.items()
            for name, kind in (action.step.args.items() if isinstance(counts, dict) else ())
            if isinstance(kind, str) and type(counts.get(kind)) is int and names_stock(field)
        }
        return (Observation(e, e.holds(action.scene), action.step.session_id) for e in found)

    @classmethod
    def derived(cls, profile: Profile) -> Iterator[Counted]:
        observed = profile.observations(cls)
        return ((tool, each, seen.total) for tool, each, seen in observed if seen.values == (True,))

    @property
    def beside(self) -> Pattern:
        return (self.sibling,)

    def tests(
        self, scene: Scene, holder: dict[str, Any], entries: list[ResultRecord]
    ) -> list[bool]:
        stocks = (entry.fields.get(self.field) for entry in entries)
        counts = (s.get(str(scene.args.get(self.sibling))) for s in stocks if isinstance(s, dict))
        return [count > 0 for count in counts if is_number(count)]

    def tests_in_cel(self, holder: str) -> tuple[str, str]:
        stock, kind = cel.member("entry", self.field), cel.member("args", self.sibling)
        return f"{cel.present('entry', self.field)} && {kind} in {stock}", f"{stock}[{kind}] > 0"

    def __str__(self) -> str:
        stock = f"{code(self.field)} above 0 for the chosen {code(self.sibling)}"
        return f"{code(self.tools[0])} lists {code(self.arg)} with {stock}"

    @property
    def cause(self) -> str:
        stock = f"{self.field} of {spell(self.arg)} in {self.tools[0]}"
        return f"{stock} is above 0 for the {self.sibling}"

    @property
    def title(self) -> str:
        return f"{self.field} for {self.sibling} in {self.tools[0]}"

    @property
    def demand(self) -> str:
        return f"{self.tools[0]} shows no {self.field} for that."

    def covers(self, other: Relation) -> bool:
        same = self.arg, self.tools[0], self.field
        return isinstance(other, InStock) and (other.arg, other.tool, other.field) == same
