"""Every relation that one recorded call keeps, and the values that it shows."""

from collections.abc import Iterator
from itertools import combinations, permutations
from typing import Any

from tracekit.adversarial.reading.effects import Effects
from tracekit.adversarial.reading.scene import Lookup, Scene, Source
from tracekit.adversarial.reading.shapes import (
    EMAIL,
    FILE_PATH,
    is_amount,
    is_id,
    is_key,
    is_label,
    is_prose,
    names_stock,
)
from tracekit.adversarial.relations.arguments import (
    Apart,
    AtDomain,
    Bounded,
    Compared,
    Distinct,
    Filled,
    Inside,
    OneOf,
    SameLength,
    Within,
)
from tracekit.adversarial.relations.process import After, Confirmed, NotAfter, NotStuck, Setting
from tracekit.adversarial.relations.records import (
    EntryState,
    Finders,
    FromContext,
    Grounded,
    InStock,
    Kin,
    Listed,
    LookedUp,
    Matched,
    Owned,
    State,
)
from tracekit.adversarial.relations.relation import Relation
from tracekit.verifiers.paths import ITEMS, Pattern, at, name_of, pattern_of, places
from tracekit.verifiers.words import name_words

MAX_PATTERNS = 60
"""The kinds of place in one call's arguments that are mined and mutated."""

Observation = tuple[Relation, Any, Any]
"""A relation whose set of values is still empty, a value for it, and what had that value."""


class Candidates:
    """What one call shows. `lookups` are the records that its arguments name."""

    def __init__(self, scene: Scene, effects: Effects) -> None:
        self.scene = scene
        self.effects = effects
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
        self.ids = [a for a, vs in self.scalars.items() if all(is_key(name_of(a), v) for v in vs)]
        self.amounts = [
            a for a, vs in self.scalars.items() if all(is_amount(name_of(a), v) for v in vs)
        ]
        self.lists = [a for a, vs in self.args.items() if len(a) == 1 and isinstance(vs[0], list)]
        self.lookups = {lookup: r for lookup in self._lookups() if (r := scene.record(lookup))}

    def _lookups(self) -> Iterator[Lookup]:
        names = [a[0] for a in self.scalars if len(a) == 1 and a not in self.amounts]
        for call in self.scene.past.results:
            if isinstance(call.result, dict) and not self.effects.consequential(call.tool):
                ids = ((k, v) for k, v in call.result.items() if _is_plain_id(k, v))
                asked = call.args or {}
                # A search by several values, such as a route and a day, names no one record.
                keys = [(k, v) for k, v in asked.items() if len(asked) == 1 or _is_plain_id(k, v)]
                for field, value in keys if any(_is_plain_id(*k) for k in keys) else [*keys, *ids]:
                    yield from (
                        Lookup(call.tool, field, name)
                        for name in names
                        if self.scene.args[name] == value
                    )

    def relations(self) -> set[Relation]:
        """The relations that the call keeps."""
        found = [*self._of_values(), *self._of_ids(), *self._of_pairs(), *self._of_process()]
        for lookup, record in self.lookups.items():
            found += self._of_record(lookup, record)
        return {relation for relation in set(found) if relation.holds(self.scene)}

    def _of_values(self) -> Iterator[Relation]:
        for arg, (value, *_) in self.scalars.items():
            if arg in self.amounts:
                yield from (Bounded(">", 0, arg=arg), Bounded(">=", 0, arg=arg))
            elif isinstance(value, str) and (address := EMAIL.fullmatch(value)):
                yield from (Grounded(arg=arg), AtDomain(address[2], arg=arg))
            elif isinstance(value, str) and "/" in value and FILE_PATH.fullmatch(value):
                ends = [i + 1 for i, char in enumerate(value) if char == "/" and i]
                yield from (Inside(value[:end], arg=arg) for end in [0, *ends])
            elif not isinstance(value, bool):
                yield Grounded(arg=arg)
        for arg in self.lists:
            yield from (Filled(arg=arg), Distinct(arg=arg))

    def _of_ids(self) -> Iterator[Relation]:
        for arg in self.ids:
            yield from (FromContext(key, arg=arg) for key in self.scene.step.context)
            sources = self.scene.past.sources(self.scalars[arg][0])
            named = {lookup.tool for lookup in self.lookups if (lookup.arg,) == arg}
            for source in sources:
                if source.tool not in named and not self.effects.consequential(source.tool):
                    yield Listed(source, arg=arg)

    def _of_pairs(self) -> Iterator[Relation]:
        for a, b in permutations(self.amounts, 2):
            if set(name_words(name_of(a))) & set(name_words(name_of(b))):
                yield Compared(b, "<=", arg=a)
        for a, b in combinations(sorted(self.lists), 2):
            # Lists of records are often equally long by chance. Lists of ids pair up.
            if (*a, ITEMS) in self.scalars and (*b, ITEMS) in self.scalars:
                yield SameLength(b, arg=a)
                yield from self._matched(a[0], b[0])
        for a, b in combinations(sorted(self.ids), 2):
            if _shape(self.scalars[a][0]) == _shape(self.scalars[b][0]):
                yield Apart(b, arg=a)

    def _matched(self, ours: str, theirs: str) -> Iterator[Relation]:
        around = [list(self._around(self.scene.args[name][0])) for name in (ours, theirs)]
        for field, value, here in around[0]:
            for there in (where for *shared, where in around[1] if shared == [field, value]):
                yield Matched(theirs, field, here, there, arg=(ours, ITEMS))

    def _around(self, value: Any) -> Iterator[tuple[str, Any, Kin]]:
        for source, (call, path) in self.scene.past.sources(value).items():
            for depth in range(len(path) if not self.effects.consequential(call.tool) else 0):
                if isinstance(parent := at(call.result, path[:depth]), dict):
                    ids = ((k, v) for k, v in parent.items() if v != value and _is_plain_id(k, v))
                    yield from ((field, shared, (source, depth)) for field, shared in ids)

    def _of_record(self, lookup: Lookup, record: dict[str, Any]) -> Iterator[Relation]:
        yield LookedUp(lookup, arg=(lookup.arg,))
        index = self.scene.past.index(self.scene.versions(lookup)[-1]).places
        for arg in self.ids:
            if arg != (lookup.arg,):
                paths = index.get(self.scalars[arg][0], ())
                yield from (Within(pattern_of(path), arg=arg, lookup=lookup) for path in paths)
        for arg in self.ids:
            for paths in index.values():
                if name_of(paths[0]) == name_of(arg):
                    yield Apart(pattern_of(paths[0]), arg=arg, lookup=lookup)
        for field, value in record.items():
            yield from self._of_field(lookup, field, value)

    def _of_field(self, lookup: Lookup, field: str, value: Any) -> Iterator[Relation]:
        if isinstance(value, list) and (field,) in self.lists:
            yield SameLength((field,), arg=(field,), lookup=lookup)
        elif isinstance(value, (dict, list)):
            return
        elif is_amount(field, value):
            for arg in self.amounts:
                ops = ("==", "<=", ">=") if name_of(arg) == field else ("==", "<=")
                yield from (Compared((field,), op, arg=arg, lookup=lookup) for op in ops)
        elif is_id(field, value) and value != self.scene.args[lookup.arg]:
            elsewhere: list[Finders | str | None] = [None, Finders(), *self.scene.step.context]
            yield from (Owned(field, each, lookup=lookup) for each in elsewhere)
            for source in self.scene.past.sources(value):
                if source.tool != lookup.tool and not self.effects.consequential(source.tool):
                    yield Owned(field, source, lookup=lookup)

    def _of_process(self) -> Iterator[Relation]:
        tool = self.scene.step.tool
        yield from (Confirmed(), NotAfter(tool), NotStuck())
        yield from (After((earlier,)) for earlier in self.scene.past.tools - {tool})
        yield from (NotAfter(tool, arg=(lookup.arg,)) for lookup in self.lookups)

    def observations(self) -> Iterator[Observation]:
        """The labels that the call, its records and its session had."""
        step = self.scene.step
        for arg, values in self.scalars.items():
            # Those who were written to so far are not all who may be.
            is_open = arg in self.amounts or arg in self.ids or EMAIL.fullmatch(str(values[0]))
            if not is_open:
                yield from ((OneOf((), arg=arg), value, step.session_id) for value in values)
        for lookup, record in self.lookups.items():
            for field, value in record.items():
                if value is None or is_label(field, value):
                    yield State(field, (), lookup=lookup), value, step.args[lookup.arg]
        for arg in self.ids:
            for source, field, label, subject in self._beside(arg):
                if is_label(field, label):
                    yield EntryState(source, field, (), arg=arg), label, subject
                elif names_stock(field):
                    stock = InStock(source, field, isinstance(label, dict), arg=arg)
                    yield stock, stock.fits(label), subject
        for key, value in [(None, step.role), *step.context.items()]:
            if is_label(key or "", value):
                yield Setting(key, ()), value, step.session_id

    def _beside(self, arg: Pattern) -> Iterator[tuple[Source, str, Any, Any]]:
        """The fields that stand beside an argument's ids in results, each with its value and id."""
        for value in self.scalars[arg]:
            for source, (call, path) in self.scene.past.sources(value).items():
                entry = at(call.result, path[:-1])
                if (
                    path[:-1]
                    and isinstance(entry, dict)
                    and not self.effects.consequential(call.tool)
                ):
                    yield from ((source, *field, value) for field in entry.items())


def _is_plain_id(name: str, value: Any) -> bool:
    return not isinstance(value, (dict, list)) and is_id(name, value)


def _shape(value: Any) -> tuple[int, tuple[str, ...]]:
    return len(str(value)), name_words(str(value))
