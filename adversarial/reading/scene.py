"""A step, with quick answers to where its values came from."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from tracekit.events.history import Call, Said
from tracekit.events.step import Step
from tracekit.verifiers.paths import Path, Pattern, leaf_places, name_of, pattern_of, select

_PLAIN = re.compile(r"[A-Za-z0-9_#. -]+")


class Index:
    """The values in one result, by value and by the name of their field."""

    def __init__(self, result: Any) -> None:
        self.result = result
        self.leaves = leaf_places(result)
        self.places: dict[Any, list[Path]] = {}
        for path, value in self.leaves:
            self.places.setdefault(value, []).append(path)

    @cached_property
    def named(self) -> dict[str, list[Any]]:
        named: dict[str, list[Any]] = {}
        for path, value in self.leaves:
            named.setdefault(name_of(path), []).append(value)
        return named


class Lookup(NamedTuple):
    """The record that an argument names: the result of `tool` whose `field` equals `arg`."""

    tool: str
    field: str
    arg: str

    def __str__(self) -> str:
        return f"{self.tool}({self.arg})"


class Source(NamedTuple):
    """All places of one kind in the results of one tool."""

    tool: str
    pattern: Pattern


class Past:
    """The results and words before a step. Mutants that keep the history share one."""

    def __init__(self, step: Step, indexes: dict[int, Index] | None = None) -> None:
        self.entries = step.history.entries
        self.results = [call for call in step.calls if call.ok]
        self.tools = {call.tool for call in self.results}
        self.indexes = {} if indexes is None else indexes
        self._found: dict[Any, list[tuple[Call, Path]]] = {}
        self._values: dict[Source, list[Any]] = {}
        self._named: dict[str, list[Any]] = {}
        self._records: dict[tuple[str, str, Any], list[Call]] = {}

    @cached_property
    def told(self) -> str:
        """All that the user and the system said, in lower case."""
        said = (e.text for e in self.entries if isinstance(e, Said) and e.role != "assistant")
        return "\n".join(said).lower()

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

    def given(self, value: Any) -> bool:
        """Whether a value came from the user or the system."""
        return str(value).lower().lstrip("#") in self.told  # people leave the sign out of "#W123"

    def knows(self, value: Any) -> bool:
        """Whether a value came from anywhere but the agent itself."""
        return str(value) in self.returned or self.given(value)

    def find(self, value: Any) -> list[tuple[Call, Path]]:
        """Every place in a result that holds this value, oldest first."""
        if (found := self._found.get(value)) is None:
            # Only plain text is sure to stand unescaped in a result's text.
            needle = value if isinstance(value, str) and _PLAIN.fullmatch(value) else ""
            calls = (call for call in self.results if needle in (call.text or needle))
            found = [
                (call, path) for call in calls for path in self.index(call).places.get(value, ())
            ]
            self._found[value] = found
        return found

    def sources(self, value: Any) -> dict[Source, tuple[Call, Path]]:
        """The kinds of place that hold this value, each with the newest such place."""
        return {
            Source(call.tool, pattern_of(path)): (call, path) for call, path in self.find(value)
        }

    def index(self, call: Call) -> Index:
        key = id(call.result)  # the index holds on to the result, so no other takes this key
        return self.indexes.get(key) or self.indexes.setdefault(key, Index(call.result))

    def values(self, source: Source) -> list[Any]:
        if (found := self._values.get(source)) is None:
            calls = (call for call in self.results if call.tool == source.tool)
            found = [value for call in calls for value in select(call.result, source.pattern)]
            self._values[source] = found
        return found

    def namesakes(self, name: str) -> list[Any]:
        """The values that earlier calls and their results had under a name, oldest first."""
        if (found := self._named.get(name)) is None:
            found = self._named[name] = []
            for call in self.results:
                if isinstance(asked := (call.args or {}).get(name), str | int | float):
                    found.append(asked)
                if name in (call.text or name):
                    found += self.index(call).named.get(name, ())
        return found

    def versions(self, tool: str, field: str, value: Any) -> list[Call]:
        """The calls that gave a record: its lookups, and later calls that gave it back whole."""
        if isinstance(value, (dict, list)) or value is None:
            return []
        if (found := self._records.get((tool, field, value))) is None:
            found = self._records[tool, field, value] = list(self._versions(tool, field, value))
        return found

    def _versions(self, tool: str, field: str, value: Any) -> Iterator[Call]:
        fields = None
        for call in self.results:
            record = call.result
            if (
                isinstance(record, dict)
                and record.get(field, (call.args or {}).get(field)) == value
            ):
                if call.tool == tool:
                    fields = record.keys()
                if fields is not None and record.keys() >= fields:
                    yield call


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
        return [value for value in self.values(arg) if not isinstance(value, (dict, list))]

    def versions(self, lookup: Lookup) -> list[Call]:
        return self.past.versions(lookup.tool, lookup.field, self.args.get(lookup.arg))

    def record(self, lookup: Lookup) -> dict[str, Any] | None:
        """The newest version of the record, or None if it was never looked up."""
        versions = self.versions(lookup)
        return versions[-1].result if versions else None
