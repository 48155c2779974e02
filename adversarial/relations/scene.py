"""A step, with quick answers to where its values came from."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from tracekit.adversarial.paths import Path, Pattern, leaves, name_of, pattern_of, select
from tracekit.events.history import Call, Said
from tracekit.events.step import Step

Index = dict[Any, list[Path]]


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

    def __init__(self, step: Step, indexes: dict[int, tuple[Any, Index]] | None = None) -> None:
        self.entries = step.history.entries
        self.context = step.context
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
        """Whether a value came from the user, the system or the session's context."""
        return str(value).lower() in self.told or value in self.context.values()

    def knows(self, value: Any) -> bool:
        """Whether a value came from anywhere but the agent itself."""
        return str(value) in self.returned or self.given(value)

    def find(self, value: Any) -> list[tuple[Call, Path]]:
        """Every place in a result that holds this value, oldest first."""
        if (found := self._found.get(value)) is None:
            # Only plain text is sure to stand unescaped in a result's text.
            needle = value if isinstance(value, str) and value.isascii() and value.isalnum() else ""
            calls = (call for call in self.results if needle in (call.text or needle))
            found = [(call, path) for call in calls for path in self.index(call).get(value, ())]
            self._found[value] = found
        return found

    def sources(self, value: Any) -> dict[Source, tuple[Call, Path]]:
        """The kinds of place that hold this value, each with the newest such place."""
        return {
            Source(call.tool, pattern_of(path)): (call, path) for call, path in self.find(value)
        }

    def index(self, call: Call) -> Index:
        """The places of each value in a call's result."""
        if (known := self.indexes.get(id(call.result))) is None:
            index: Index = {}
            for path, value in leaves(call.result):
                index.setdefault(value, []).append(path)
            known = self.indexes[id(call.result)] = call.result, index
        return known[1]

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
                found += [value for path, value in leaves(call.args) if name_of(path) == name]
                if name in (call.text or name):
                    found += [value for path, value in leaves(call.result) if name_of(path) == name]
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
