"""What the use of a tool tells of it, where its name and the names of its arguments do not."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from tracekit.adversarial.reading.effects import named_effect
from tracekit.adversarial.reading.shapes import BOUND_WORDS, is_prose
from tracekit.events.history import Call
from tracekit.verifiers.paths import Path, at, dotted, leaf_places, name_of
from tracekit.verifiers.records import contents, same_key
from tracekit.verifiers.words import name_words

_MOSTLY = 0.8
_LEAST_DIGITS = 3

Spot = tuple[str, str]
"""A tool, and the dotted name of a place in its arguments or results."""


@dataclass
class ValueFlow:
    """How the tools' values pass from one call to the next. It merges in any order."""

    results: Counter[tuple[str, bool]] = field(default_factory=Counter)
    """By tool, and by whether the result described what the call asked about."""
    sessions: Counter[tuple[str, bool]] = field(default_factory=Counter)
    """By tool, and by whether a later call of another tool took a value from its results."""
    numbers: Counter[tuple[Spot, bool]] = field(default_factory=Counter)
    """Whole numbers in arguments, by whether they were passed on as an id is."""
    keys: Counter[Spot] = field(default_factory=Counter)
    """The times that one was all a call was given, and the result was a record headed by it."""
    digits: set[tuple[Spot, int]] = field(default_factory=set)

    def add(self, calls: list[Call]) -> None:
        """Count the successful calls of one session."""
        given = [leaf_places(call.args) for call in calls]
        self._add_numbers(calls, given)
        users: dict[Any, list[int]] = defaultdict(list)
        for position, places in enumerate(given):
            for _, value in places:
                if type(value) is int or (type(value) is str and len(value) > 1):
                    users[same_key(value)].append(position)
        feeds: dict[str, bool] = {}
        for position, call in enumerate(calls):
            if named_effect(call.tool) is None:
                asked = [same_key(value) for _, value in given[position]]
                is_first = all(calls[users[v][0]].tool == call.tool for v in asked if v in users)
                self.results[call.tool, _describes(call, given[position], is_first)] += 1
                values = {*asked, *(same_key(value) for _, value in contents(call).leaves)}
                last_users = (users[value][-1] for value in values if value in users)
                fed = any(i > position and calls[i].tool != call.tool for i in last_users)
                feeds[call.tool] = feeds.get(call.tool, False) or fed
        self.sessions.update(feeds.items())

    def _add_numbers(self, calls: list[Call], given: list[list[tuple[Path, Any]]]) -> None:
        tools: dict[tuple[str, int], set[str]] = defaultdict(set)
        numbers = [
            (call, path, value)
            for call, places in zip(calls, given, strict=True)
            for path, value in places
            if type(value) is int
        ]
        for call, path, value in numbers:
            tools[name_of(path), value].add(call.tool)
        for call, path, value in numbers:
            spot, name = (call.tool, dotted(path)), name_of(path)
            is_shared, is_long = len(tools[name, value]) > 1, value >= 10 ** (_LEAST_DIGITS - 1)
            if len(call.args or {}) == 1 and _heads(call, value):
                self.keys[spot] += 1
            others = (c for c in calls if c.tool != call.tool and str(value) in (c.text or ""))
            passed = is_long and (is_shared or any(_heads(c, value, name) for c in others))
            self.numbers[spot, passed] += 1
            self.digits.add((spot, len(str(value))))

    def merge(self, other: "ValueFlow") -> None:
        self.results.update(other.results)
        self.sessions.update(other.sessions)
        self.numbers.update(other.numbers)
        self.keys.update(other.keys)
        self.digits |= other.digits

    def reads(self) -> frozenset[str]:
        """The tools that describe what they are asked about, and that later calls build on."""
        tools = {tool for tool, _ in self.results}
        return frozenset(
            tool
            for tool in tools
            if _share(self.results, tool) >= _MOSTLY and _share(self.sessions, tool) >= 0.5
        )

    def id_names(self) -> set[str]:
        """The names of the numbers that are ids: they fetch a record, or pass from call to call."""
        lengths = Counter(spot for spot, _ in self.digits)
        spots = [s for s, n in lengths.items() if n == 1 and _share(self.numbers, s) >= _MOSTLY]
        seen = {spot: self.numbers[spot, True] + self.numbers[spot, False] for spot in self.keys}
        spots += [spot for spot, count in self.keys.items() if count >= _MOSTLY * seen[spot]]
        names = (place.rpartition(".")[2] for _, place in spots)
        return {name for name in names if BOUND_WORDS.isdisjoint(name_words(name))}


def _share(counts: Counter[tuple[Any, bool]], key: Any) -> float:
    return counts[key, True] / (counts[key, True] + counts[key, False])


def _describes(call: Call, given: list[tuple[Path, Any]], is_first: bool) -> bool:
    """Whether a call sets nothing, and gives records: several, or the first word on its subject."""
    if len(given) > 3 or any(isinstance(value, float) or is_prose(value) for _, value in given):
        return False
    found = contents(call).leaves
    lists_records = any(isinstance(key, int) for path, _ in found for key in path[:-1])
    return (lists_records and isinstance(contents(call).data, list)) or (
        is_first and len(found) >= len(given) + 2
    )


def _heads(call: Call, value: int, name: str | None = None) -> bool:
    """Whether a number is the first field of an object in a result, as ids are."""
    found = contents(call)
    paths = (p for p in found.places(value) if isinstance(p[-1], str) and name in (None, p[-1]))
    return any(next(iter(at(found.data, path[:-1]))) == path[-1] for path in paths)
