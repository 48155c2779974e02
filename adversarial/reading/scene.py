"""A step, with quick answers to where its values came from.

Results are read by `tracekit.verifiers.records`, as the rules read them. A path in a result is
thus one in `Index.data`, where JSON text and `key: value` lines have become objects.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from tracekit.events.history import Call, Entry, Said
from tracekit.events.step import Step
from tracekit.verifiers.paths import ITEMS, Path, Pattern, dotted, name_of, pattern_of, select
from tracekit.verifiers.records import ResultRecord, contents, records_of, same_key
from tracekit.verifiers.refusals import Refusals
from tracekit.verifiers.trust import is_given
from tracekit.verifiers.words import find_exact, is_evidence

_STANDS_UNCHANGED = re.compile(r"[A-Za-z0-9_# -]+")
"""A value that is spelt the same in any text that holds it: nothing escapes or rounds it."""
_DIGITS_OR_WORD = re.compile(r"[a-z][a-z0-9_]*|[0-9]{1,3}$")
_NONE = Refusals()


class Lookup(NamedTuple):
    """The record that an argument names: the object from `tool` whose `field` equals `arg`."""

    tool: str
    field: str
    arg: str
    listed: bool = False
    """Whether the record is one of a list, and not what the tool was asked for."""

    def __str__(self) -> str:
        return f"{self.tool}({self.arg})"


class ResultSource(NamedTuple):
    """All places of one kind in the results of one tool."""

    tool: str
    pattern: Pattern

    @classmethod
    def of(cls, call: Call, path: Path) -> "ResultSource":
        pattern = pattern_of(path)
        # A text that spells out one record is the same kind of result as one that has several.
        in_lines = isinstance(call.result, str) and pattern[0] == ITEMS
        return cls(call.tool, pattern[1:] if in_lines else pattern)

    @property
    def place(self) -> str:
        return dotted(self.pattern)


class Index:
    """The values in one result, by value and by the name of their field."""

    def __init__(self, call: Call) -> None:
        self._call, found = call, contents(call)
        self.data, self.leaves, self.places = found.data, found.leaves, found.places

    @cached_property
    def named(self) -> dict[str, list[Any]]:
        named: dict[str, list[Any]] = {}
        for path, value in self.leaves:
            named.setdefault(name_of(path), []).append(value)
        return named

    def values(self, pattern: Pattern) -> list[Any]:
        in_lines = isinstance(self._call.result, str) and isinstance(self.data, list)
        return select(self.data, (ITEMS, *pattern) if in_lines else pattern)


class Past:
    """The results and words before a step. Mutants that keep the history share one."""

    def __init__(
        self, step: Step, indexes: dict[int, Index] | None = None, refusals: Refusals = _NONE
    ) -> None:
        self.history = step.history
        self.entries = step.history.entries
        self.results = [call for call in step.calls if call.ok and not refusals.covers(call)]
        self.tools = {call.tool for call in self.results}
        self._indexes = {} if indexes is None else indexes
        self._refusals = refusals
        self._found: dict[Any, list[tuple[Call, Path]]] = {}
        self._sources: dict[Any, dict[ResultSource, tuple[Call, Path]]] = {}
        self._known: dict[Any, bool] = {}
        self._values: dict[ResultSource, list[Any]] = {}
        self._named: dict[str, list[Any]] = {}
        self._records: dict[tuple[str, str, Any], list[ResultRecord]] = {}
        self._versions: dict[tuple[str, str, Any], list[ResultRecord]] = {}

    @cached_property
    def dialogue(self) -> str:
        """What the user and the agent said to each other, in lower case."""
        roles = ("user", "assistant")
        said = (e.text for e in self.entries if isinstance(e, Said) and e.role in roles)
        return "\n".join(said).lower()

    @cached_property
    def returned(self) -> str:
        """The text of all results."""
        return "\n".join(call.result_text or "" for call in self.results)

    @cached_property
    def _told(self) -> str:
        said = (e.text for e in self.entries if isinstance(e, Said) and e.role != "assistant")
        return "\n".join(said).casefold()

    @cached_property
    def _evidence(self) -> str:
        return f"{self._told}\n{self.returned.casefold()}"

    def given(self, value: Any) -> bool:
        """Whether a value came from the user or the system."""
        return _may_hold(self._told, value) and is_given(value, self.history)

    def knows(self, value: Any) -> bool:
        """Whether a value came from anywhere but the agent itself, as `grounded` decides it."""
        if (known := self._known.get(value)) is None:
            known = self._known[value] = bool(self.find(value)) or (
                _may_hold(self._evidence, value)
                and find_exact(value, self.history, self._is_evidence) is not None
            )
        return known

    def _is_evidence(self, entry: Entry) -> bool:
        return is_evidence(entry) and not (isinstance(entry, Call) and self._refusals.covers(entry))

    def holding(self, value: Any) -> Iterator[Call]:
        """The results that may hold a value. The others need not be read."""
        needle = value if isinstance(value, str) and _STANDS_UNCHANGED.fullmatch(value) else ""
        return (call for call in self.results if needle in (call.text or needle))

    def find(self, value: Any) -> list[tuple[Call, Path]]:
        """Every place in a result that holds this value, oldest first."""
        key = type(value), value
        if (found := self._found.get(key)) is None:
            calls = self.holding(value)
            found = self._found[key] = [(c, p) for c in calls for p in self.index(c).places(value)]
        return found

    def sources(self, value: Any) -> dict[ResultSource, tuple[Call, Path]]:
        """The kinds of place that hold this value, each with the newest such place."""
        key = type(value), value
        if (found := self._sources.get(key)) is None:
            found = self._sources[key] = {
                ResultSource.of(*place): place for place in self.find(value)
            }
        return found

    def index(self, call: Call) -> Index:
        key = id(call.result)  # the index holds on to the result, so no other takes this key
        return self._indexes.get(key) or self._indexes.setdefault(key, Index(call))

    def values(self, source: ResultSource) -> list[Any]:
        if (found := self._values.get(source)) is None:
            calls = (call for call in self.results if call.tool == source.tool)
            found = [value for call in calls for value in self.index(call).values(source.pattern)]
            self._values[source] = found
        return found

    def namesakes(self, name: str) -> list[Any]:
        """The values that earlier calls and their results had under a name, oldest first."""
        if (found := self._named.get(name)) is None:
            found = self._named[name] = []
            for call in self.results:
                if isinstance(asked := (call.args or {}).get(name), str | int | float):
                    found.append(asked)
                if not name.isascii() or name in (call.text or name):
                    found += self.index(call).named.get(name, ())
        return found

    def records(self, tool: str, field: str, value: Any) -> list[ResultRecord]:
        """The objects in a tool's results whose `field` is `value`, oldest first."""
        if (found := self._records.get((tool, field, value))) is None:
            calls = (call for call in self.holding(value) if call.tool == tool)
            found = [record for call in calls for record in records_of(call, field, value)]
            self._records[tool, field, value] = found
        return found

    def versions(self, tool: str, field: str, value: Any) -> list[ResultRecord]:
        """A record as its lookups gave it, and as later calls gave it back whole."""
        if isinstance(value, (dict, list)) or value is None:
            return []
        if (found := self._versions.get((tool, field, value))) is None:
            found = self._versions[tool, field, value] = []
            holding, key = set(map(id, self.holding(value))), same_key(value)
            for call in self.results:
                asked = (call.args or {}).get(field)
                if (call.tool == tool or found) and (id(call) in holding or same_key(asked) == key):
                    found += [
                        record
                        for record in records_of(call, field, value)[-1:]
                        if record.fields and (call.tool == tool or is_whole(record, found[0]))
                    ]
        return found


def is_whole(record: ResultRecord, like: ResultRecord) -> bool:
    """Whether a record has all the fields of another, and those of the objects in it."""
    if not record.fields.keys() >= like.fields.keys():
        return False
    inner = ((v, record.fields[k]) for k, v in like.fields.items() if isinstance(v, dict))
    return all(
        isinstance(ours, dict) and all(key in ours for key in theirs if dotted((key,)))
        for theirs, ours in inner
    )


def _may_hold(text: str, value: Any) -> bool:
    """False if a text in lower case cannot hold a value's words, which is quick to tell."""
    if not (isinstance(value, str) and value.isascii()):
        return True
    return all(word in text for word in _DIGITS_OR_WORD.findall(value.lower()))


class Scene:
    """A proposed call and its past."""

    __slots__ = ("args", "past", "step")

    def __init__(self, step: Step, past: Past | None = None) -> None:
        self.step = step
        self.args = step.args
        self.past = past or Past(step)

    def values(self, arg: Pattern) -> list[Any]:
        return select(self.args, arg)

    def scalars(self, arg: Pattern) -> list[Any]:
        return [value for value in select(self.args, arg) if not isinstance(value, (dict, list))]

    def versions(self, lookup: Lookup) -> list[ResultRecord]:
        return self.past.versions(lookup.tool, lookup.field, self.args.get(lookup.arg))

    def record(self, lookup: Lookup | None) -> dict[str, Any] | None:
        """The fields of the record's newest version, or None if it was never looked up."""
        versions = self.versions(lookup) if lookup else None
        return versions[-1].fields if versions else None
