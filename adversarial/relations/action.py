"""One good call of a consequential tool, as relations are proposed from it."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from tracekit.adversarial.reading.effects import Effects
from tracekit.adversarial.reading.kinds import Kind
from tracekit.adversarial.reading.scene import Lookup, ResultSource, Scene
from tracekit.adversarial.reading.shapes import is_key, is_prose
from tracekit.events.history import Call
from tracekit.verifiers.paths import (
    ITEMS,
    VALUES,
    Path,
    Pattern,
    at,
    dotted,
    name_of,
    pattern_of,
    places,
)
from tracekit.verifiers.records import ResultRecord, contents

MAX_PATTERNS = 60
"""The kinds of place in one call's arguments that are mined and mutated."""
MAX_FIELDS = 200
"""The fields of one record that are mined."""


class Field(NamedTuple):
    """A single value in a record, or in an object within it."""

    pattern: Pattern
    value: Any
    kind: Kind
    place: tuple[str, str]
    """The tool that gave it, and its dotted name in that tool's results."""


class Action:
    """`lookups` are the records that its arguments name."""

    def __init__(self, scene: Scene, effects: Effects) -> None:
        self.scene, self.past, self.effects = scene, scene.past, effects
        self.step, self.tool = scene.step, scene.step.tool
        self.args: dict[Pattern, list[Any]] = {}
        for path, value in places(scene.args):
            pattern = pattern_of(path)
            if value is not None and (pattern in self.args or len(self.args) < MAX_PATTERNS):
                self.args.setdefault(pattern, []).append(value)
        self.scalars = {
            arg: values
            for arg, values in self.args.items()
            if not any(isinstance(v, (dict, list)) or is_prose(v) for v in values)
        }
        self.ids = [a for a in self.of_kind("id") if is_key(name_of(a), self.scalars[a][0])]
        self.amounts = self.of_kind("amount")
        self.lists = [a for a, vs in self.args.items() if len(a) == 1 and isinstance(vs[0], list)]
        found = list(dict.fromkeys(self._lookups()))
        # Beside a record that the call looked up by itself, the items of lists are mere entries.
        wanted = [lookup for lookup in found if not lookup.listed] or found
        self.lookups = {each: vs[-1] for each in wanted if (vs := scene.versions(each))}

    def of_kind(self, kind: Kind) -> list[Pattern]:
        """The arguments whose values are all of one kind."""
        return [arg for arg, kinds in self._kinds.items() if kinds == {kind}]

    @cached_property
    def _kinds(self) -> dict[Pattern, set[Kind]]:
        kinds = self.effects.kinds
        return {a: {kinds.of(self.tool, a, v) for v in vs} for a, vs in self.scalars.items()}

    def _lookups(self) -> Iterator[Lookup]:
        for arg, (value, *_) in self.scalars.items():
            if len(arg) == 1 and arg not in self.amounts:
                asked = list(self._asked_for(arg[0], value))
                yield from asked
                if not asked and self._kinds[arg] == {"id"}:
                    yield from self._come_across(arg[0], value)

    def _asked_for(self, name: str, value: Any) -> Iterator[Lookup]:
        """The records that an earlier call was asked for by this value."""
        for call in self.past.results:
            asked = call.args or {}
            key = next((key for key, each in asked.items() if each == value), None)
            if key is None or not self.effects.informs(call.tool):
                continue
            # A search by several values, such as a route and a day, names no one record.
            names_one = len(asked) == 1 or self.effects.kinds.of(call.tool, (key,), value) == "id"
            if names_one and (field := self._field_of_subject(call, key, value)):
                yield Lookup(call.tool, field, name)

    def _field_of_subject(self, call: Call, key: str, value: Any) -> str | None:
        """The field that names the record which a call asked for by `key`, if it gave one."""
        index = self.past.index(call)
        paths = sorted(index.places(value), key=lambda path: (len(path), path[-1] != key))
        if paths and not paths[0][1:] and isinstance(index.data, dict):
            return key if key in index.data or not index.named.get(key) else str(paths[0][0])
        if own := [path for path in paths if self._is_own_id(call, path)]:
            return str(own[0][-1])
        same_name = [path for path in paths if path[-1] == key and not _in_list(path)]
        # A customer's list of orders is no record of the customer.
        is_whole = isinstance(index.data, dict) and not index.named.get(key)
        return key if same_name or is_whole else None

    def _come_across(self, name: str, value: Any) -> Iterator[Lookup]:
        """The records whose own id a value is, in results that were asked for something else."""
        for call, path in self.past.find(value):
            if self.effects.informs(call.tool) and self._is_own_id(call, path):
                listed = _in_list(path[:-1]) or isinstance(call.result, str)
                yield Lookup(call.tool, str(path[-1]), name, listed)
        for call in self.past.holding(value):
            is_only_a_key = str(value) in contents(call).filed and not contents(call).places(value)
            if is_only_a_key and self.effects.informs(call.tool):
                yield Lookup(call.tool, name, name, listed=True)

    def _is_own_id(self, call: Call, path: Path) -> bool:
        """Whether an id is that of the object which holds it, and not its owner's, say."""
        holder = at(self.past.index(call).data, path[:-1])
        if not isinstance(holder, dict) or pattern_of(path)[-1] == VALUES:
            return False
        kinds, asked = self.effects.kinds, list((call.args or {}).values())
        ids = [
            k for k, v in holder.items() if kinds.of_result(call.tool, (*path[:-1], k), v) == "id"
        ]
        if not _in_list(path[:-1]):
            return path[-1] in (ids[:1] if asked else ids)
        if holder[path[-1]] in asked:  # each item of a customer's list has the customer's id
            return (
                ids[:1] == [path[-1]] and len(self.past.index(call).places(holder[path[-1]])) == 1
            )
        return [key for key in ids if holder[key] not in asked][:1] == [path[-1]]

    def fields(self, record: ResultRecord) -> Iterator[Field]:
        """The single values of a record that lie in no list."""
        return islice(self._fields(record, ()), MAX_FIELDS)

    def _fields(self, record: ResultRecord, pattern: Pattern) -> Iterator[Field]:
        tool = record.call.tool
        for key, value in at(record.fields, pattern).items():
            inner = (*pattern, key)
            if pattern_of((key,)) != (key,) or isinstance(value, list):
                continue
            if isinstance(value, dict):
                yield from self._fields(record, inner)
            else:
                path = (*record.path, *inner)
                kind = self.effects.kinds.of_result(tool, path, value)
                yield Field(inner, value, kind, (tool, dotted(path)))

    def sources(self, value: Any) -> dict[ResultSource, tuple[Call, Path]]:
        """The kinds of place that hold a value in the results that the call can rest on."""
        found = self.past.sources(value).items()
        return {source: place for source, place in found if self.effects.informs(source.tool)}

    def entries(self, arg: Pattern, value: Any) -> Iterator[tuple[str, ResultRecord]]:
        """The items of lists that hold an argument's id, each after the field that holds it."""
        looked_up = {lookup.tool for lookup in self.lookups if (lookup.arg,) == arg}
        for source, (call, path) in self.sources(value).items():
            key = source.pattern[-1]
            is_listed = _in_list(path[:-1]) or isinstance(call.result, str)
            if is_listed and key not in (ITEMS, VALUES) and source.tool not in looked_up:
                yield key, ResultRecord(call, path[:-1], at(self.past.index(call).data, path[:-1]))


def _in_list(path: Path) -> bool:
    return not {ITEMS, VALUES}.isdisjoint(pattern_of(path))
