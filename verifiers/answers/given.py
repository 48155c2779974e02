"""What the tools, the user and the system prompt gave, indexed so that a lookup needs no scan."""

import math
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from datetime import UTC, datetime
from functools import lru_cache
from itertools import pairwise
from typing import Any

from tracekit.events.encoding import as_text, parse_result
from tracekit.events.history import Call, Entry, History
from tracekit.verifiers.answers import references
from tracekit.verifiers.answers.dates import Day, dates, times
from tracekit.verifiers.answers.prose import blanked, key_words
from tracekit.verifiers.answers.quantities import Quantity, quantities
from tracekit.verifiers.answers.references import squashed
from tracekit.verifiers.answers.units import MAGNITUDES, Unit, units_named

Key = tuple[Hashable, ...]

_BUCKETS_PER_DECADE = 100
_EPOCH_S = range(10**9, 22 * 10**8)
_LAST_DIGITS = 4
_TABLE_SCALE = re.compile(r"(?i)\bin (?:[$€£] ?|[A-Z]{3} )?(thousand|million|billion)s\b")
_KEY_MAGNITUDES = {"m": 1e6, "mm": 1e6, "musd": 1e6, "b": 1e9, "busd": 1e9} | MAGNITUDES
_LINE_KEY = re.compile(r"[ *-]*([A-Za-z][\w ()]{0,40}): ")


class Facts:
    """What one text gives. `keys` holds ("word", "oslo"), ("link", "a.org/b") and their like."""

    def __init__(self, text: str) -> None:
        self.keys: set[Key] = set()
        self.quantities: dict[Key, list[Quantity]] = defaultdict(list)
        scale = _TABLE_SCALE.search(text)
        self._scales = [MAGNITUDES[scale[1].lower()]] if scale else []
        pending: list[tuple[str, Any]] = [("", parse_result(text))]
        while pending:
            key, value = pending.pop()
            if isinstance(value, dict):
                self._add_size(sum(isinstance(item, dict) for item in value.values()))
                beside = value.get("unit") or value.get("units") or ""
                pending += [(f"{name} {beside}", item) for name, item in value.items()]
                pending += [("", name) for name in value]
            elif isinstance(value, list):
                self._add_size(len(value))
                self._add_totals([item for item in value if isinstance(item, dict)])
                pending += [(key, item) for item in value]
            elif isinstance(value, str) and not isinstance(inner := parse_result(value), str):
                pending.append((key, inner))
            elif value is not None and not isinstance(value, bool):
                self._add_size(len(re.findall(r"(?m)^\s*(?:[-*•]|\d+[.)]|\[\w+\])\s", str(value))))
                for line in str(value).splitlines():
                    label = _LINE_KEY.match(line)
                    self._add_line(line, f"{key} {label[1]}" if label else key)
        self.keys.update(self.quantities)

    def _add_size(self, size: int) -> None:
        self.keys.update(("among", count) for count in range(1, min(size, 20) + 1))
        self.keys.add(("among", size))

    def _add_totals(self, records: list[dict[str, Any]]) -> None:
        """A field's sum over a list of records is as good as given: the price of all the items."""
        for name in records[0] if len(records) > 1 else ():
            column = [record.get(name) for record in records]
            numbers = [n for n in column if isinstance(n, int | float) and not isinstance(n, bool)]
            if len(numbers) == len(column) and math.isfinite(total := abs(sum(numbers))):
                self._index(Quantity(0, 0, total))

    def _add_line(self, line: str, key: str) -> None:
        self._add_words(line)
        if "." in line or "/" in line:
            self.keys.update(("word", version) for version in references.VERSION.findall(line))
            for link in references.links(line):
                self.keys |= {("link", link.key), ("link", re.split("[/?]", link.key)[0])}
                self.keys.add(("link", link.key.partition("?")[0]))
            for address in references.addresses(line):
                self.keys |= {("address", address.key), ("link", address.key.partition("@")[2])}
        days, clock = dates(line), times(line)
        for day in (day for found in days for day in found.readings):
            self._add_day(day)
        self.keys.update(("time", minute) for found in clock for minute in found.readings)
        plain = blanked(line, [found[:2] for found in (*days, *clock)])
        found = quantities(plain)
        if re.search(r"[^\W\d],\S", plain):  # a row of CSV, in which 5,120 may be two cells
            found += quantities(plain.replace(",", ";"))
        for quantity in found:
            self._add_quantity(quantity, key)

    def _add_words(self, line: str) -> None:
        for token in re.findall(r"[^\W_]+(?:[_-][^\W_]+)+", line):
            self.keys.add(("word", squashed(token)))
        words = [squashed(word) for word in re.findall(r"[^\W_]+", line)]
        self.keys.update(("word", word) for word in words)
        self.keys.update(("word", a + b) for a, b in pairwise(words))
        self.keys.update(("ending", word[-_LAST_DIGITS:]) for word in words if word[-1:].isdigit())
        self.keys.update(("stem", stem(word)) for word in words)

    def _add_day(self, day: Day) -> None:
        self.keys |= {("date", *day), ("date", day.year, day.month, None)}
        self.keys |= {("day", day.month, day.day), ("day", None, day.day)}
        if day.year:
            self._index(Quantity(0, 0, day.year))

    def _add_quantity(self, quantity: Quantity, key: str) -> None:
        self._index(quantity)
        seconds = int(quantity.value / 1000 if quantity.value > 1e12 else quantity.value)
        if seconds in _EPOCH_S:
            moment = datetime.fromtimestamp(seconds, UTC)
            self._add_day(Day(moment.year, moment.month, moment.day))
            self.keys.add(("time", 60 * moment.hour + moment.minute))
        if quantity.magnitude == 1:
            scales, units = _hints(key)
            for scale in (*scales, *self._scales):
                self._index(quantity._replace(value=quantity.value * scale))
            if units and not quantity.units:
                self._index(quantity._replace(units=units))

    def _index(self, quantity: Quantity) -> None:
        for size in {1.0, *(unit.size for unit in quantity.units)}:
            self.quantities["number", _bucket(quantity.value * size)].append(quantity)


@lru_cache(maxsize=4096)
def _hints(key: str) -> tuple[tuple[float, ...], tuple[Unit, ...]]:
    """The magnitude and the unit that a field's name gives, as in `revenue_millions`."""
    words = re.findall(r"\w+", key_words(key))
    scales = tuple(_KEY_MAGNITUDES[word] for word in words if word in _KEY_MAGNITUDES)
    units = tuple(unit for word in words for unit in units_named(word))
    return scales, units or (units_named("minutes") + units_named("seconds")) * (
        "duration" in words
    )


def stem(word: str) -> str:
    """The start that a name shares with its adjective, as Italy does with Italian."""
    return word[:4]


def _bucket(value: float) -> int | None:
    return math.floor(math.log10(value) * _BUCKETS_PER_DECADE) if value > 0 else None


def _buckets(quantity: Quantity) -> Iterator[Key]:
    """Where a given quantity lies if `quantity` states it."""
    factors = {1.0, *(unit.size for unit in quantity.units), 0.01 if quantity.is_percent else 100.0}
    for factor in factors:
        low, high = (_bucket(bound * factor) for bound in quantity.bounds)
        for bucket in [None] if low is None or high is None else range(low, high + 1):
            yield "number", bucket


facts_in = lru_cache(maxsize=512)(Facts)


def source_text(entry: Entry) -> str:
    """What an entry gives. The agent's own words give nothing, and nor does a call that failed."""
    if isinstance(entry, Call):
        return (entry.result_text or "") if entry.ok else ""
    return "" if entry.role == "assistant" else entry.text


def _keys(entry: Entry) -> Iterable[Hashable]:
    """A call that worked also gives the dates and times that it asked for, and its link."""
    yield from facts_in(source_text(entry)).keys
    if isinstance(entry, Call) and entry.ok and entry.args:
        asked = facts_in(as_text(entry.args)).keys
        yield from (key for key in asked if key[0] in ("date", "day", "time"))
        yield from (("link", key) for key in map(whole_link, entry.args.values()) if key)


def whole_link(value: Any) -> str | None:
    """The key of a value that is one link and nothing else."""
    found = references.links(value) if isinstance(value, str) and " " not in value else []
    return found[0].key if found and found[0].start == 0 else None


class Given:
    """The facts of a whole session, or of the texts that a sentence cites."""

    def __init__(self, source: History | list[str]) -> None:
        self._source = source

    def holding(self, key: Key) -> Iterator[str]:
        """The texts that give a key, newest first."""
        if isinstance(self._source, History):
            return map(source_text, self._source.matching("given", _keys, key))
        return (text for text in self._source if key in facts_in(text).keys)

    def has(self, *key: Hashable) -> bool:
        return next(self.holding(key), None) is not None

    def has_quantity(self, quantity: Quantity) -> bool:
        """A bare 2 supports "2 TB", but not in a session that gives "2 GB"."""
        stated = (given for given in self._near(quantity) if quantity.states(given))
        first = next(stated, None)
        if (
            first is None
            or first.units
            or not quantity.units
            or any(given.units for given in stated)
        ):
            return first is not None
        # Sessions give too many small spans of time for a second one to tell anything.
        measures = {unit.measures for unit in quantity.units} - {"time"}
        return not measures or not any(
            given.value == quantity.value and unit.measures in measures
            for given in self._near(quantity)
            for unit in given.units
        )

    def _near(self, quantity: Quantity) -> Iterator[Quantity]:
        return (
            given
            for bucket in _buckets(quantity)
            for text in self.holding(bucket)
            for given in facts_in(text).quantities[bucket]
        )

    def has_day(self, day: Day) -> bool:
        """A year that the source's date leaves out may come from anywhere else."""
        if day.year is None:
            return self.has("day", day.month, day.day)
        if self.has("date", *day):
            return True
        without_year = self.has("date", None, day.month, day.day)
        return without_year and self.has_quantity(Quantity(0, 0, day.year))
