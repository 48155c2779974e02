"""Counts over recorded sessions, which merge in any order to the same result."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from tracekit.adversarial.reading.scene import Lookup
from tracekit.adversarial.relations import cel
from tracekit.adversarial.relations.relation import Relation
from tracekit.events.step import Step
from tracekit.verifiers.paths import Pattern

MAX_LABELS = 12
"""The values past which a field counts as open, not as a small set."""
MAX_SUBJECTS = 64
EXEMPLARS = 8

Scope = tuple[str, Pattern, Lookup | str | None]
"""The calls of a tool that have an argument, and came after a lookup or another tool."""

R = TypeVar("R", bound=Relation)


class Labels:
    """How often a field had each value, so long as there are few."""

    def __init__(self) -> None:
        self.counts: Counter[Any] | None = Counter()
        self.subjects: set[Any] = set()
        """The distinct records or sessions that were seen, up to `MAX_SUBJECTS`."""
        self.notes: set[Any] = set()

    def add(self, counts: Mapping[Any, int] | None, subjects: Iterable[Any] = ()) -> None:
        if self.counts is None or counts is None:
            self.counts = None
            return
        for value, count in counts.items():
            self.counts[value] += count
        for subject in subjects:
            if len(self.subjects) < MAX_SUBJECTS:
                self.subjects.add(subject)
        if len(self.counts) > MAX_LABELS:
            self.counts = None

    def merge(self, other: "Labels") -> None:
        self.add(other.counts, other.subjects)
        self.notes |= other.notes

    @property
    def values(self) -> tuple[Any, ...]:
        return tuple(sorted(self.counts or (), key=repr))

    @property
    def total(self) -> int:
        return self.counts.total() if self.counts else 0


class LabelTable(dict[Any, Labels]):
    def at(self, key: Hashable) -> Labels:
        """The labels under a key, which are added if they are not there."""
        return self.get(key) or self.setdefault(key, Labels())


@dataclass
class Profile:
    """What the recorded sessions have in common. Its size does not grow with their number."""

    sessions: int = 0
    longest: int = 0
    """The most calls in one session."""
    calls: Counter[str] = field(default_factory=Counter)
    offered: set[str] = field(default_factory=set)
    kept: Counter[tuple[str, Relation]] = field(default_factory=Counter)
    scope_calls: Counter[Scope] = field(default_factory=Counter)
    scope_sessions: Counter[Scope] = field(default_factory=Counter)
    before: Counter[tuple[str, frozenset[str]]] = field(default_factory=Counter)
    """For each tool, how many of its calls came after both of two others."""
    labels: LabelTable = field(default_factory=LabelTable)
    """By tool and relation, what its consequential calls were observed to have."""
    in_results: LabelTable = field(default_factory=LabelTable)
    """By tool and dotted place, the choices in any result, and whether its counts were above 0.

    The role and the context of the sessions are here too, with no tool.
    """
    largest: dict[tuple[str, Pattern], float] = field(default_factory=dict)
    refreshers: set[tuple[Lookup, str]] = field(default_factory=set)
    """Each lookup, with the other tools that give its whole record, and so a newer state of it."""
    indirect: set[Lookup] = field(default_factory=set)
    """The lookups whose record is not simply the result: it is wrapped, listed or text."""
    finders: set[str] = field(default_factory=set)
    """The tools whose whole result was an id."""
    exemplars: dict[str, dict[int, Step]] = field(default_factory=dict)
    """A few recorded calls of each consequential tool, by a digest of their event ids."""

    def merge(self, other: "Profile") -> "Profile":
        """Add another profile's counts to this one."""
        self.sessions += other.sessions
        self.longest = max(self.longest, other.longest)
        counters = "calls", "kept", "scope_calls", "scope_sessions", "before"
        for name in (*counters, "offered", "refreshers", "indirect", "finders"):
            getattr(self, name).update(getattr(other, name))
        for ours, theirs in (self.labels, other.labels), (self.in_results, other.in_results):
            for key, labels in theirs.items():
                ours.at(key).merge(labels)
        for place, number in other.largest.items():
            self.largest[place] = max(number, self.largest.get(place, number))
        for tool, steps in other.exemplars.items():
            self.keep(tool, steps)
        return self

    def keep(self, tool: str, steps: dict[int, Step]) -> None:
        both = {**self.exemplars.get(tool, {}), **steps}
        self.exemplars[tool] = {rank: both[rank] for rank in sorted(both)[:EXEMPLARS]}

    def observations(self, kind: type[R]) -> Iterator[tuple[str, R, Labels]]:
        """Each relation of a class that was observed, between its tool and its values."""
        found = self.labels.items()
        return ((tool, each, labels) for (tool, each), labels in found if type(each) is kind)

    def seen_at(self, places: Iterable[tuple[str, str]]) -> Labels:
        """The values at some places in any result, whatever was called next."""
        found = Labels()
        for place in places:
            found.merge(self.in_results.get(place) or Labels())
        return found

    def calls_with(self, tool: str, arg: Pattern = ()) -> int:
        """The good calls of a tool that had an argument, or by default all of them."""
        return self.scope_calls[tool, arg, None]

    def record(self, lookup: Lookup | None) -> str:
        """The expression that finds the newest state of a record."""
        if lookup is None:
            return ""
        tools = [lookup.tool, *sorted(tool for each, tool in self.refreshers if each == lookup)]
        function = "latest_record" if lookup in self.indirect else "latest"
        return cel.call(function, tools, cel.literal(lookup.field), cel.member("args", lookup.arg))
