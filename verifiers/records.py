"""Finds records in tool results: at any depth, in lists, in JSON text and in `key: value` lines.

The rules and the attack both read results through this, so they agree on what a result says.
"""

import json
import re
from collections.abc import Hashable, Iterable
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from tracekit.events.encoding import parse_result
from tracekit.events.history import Call, Entry, History
from tracekit.verifiers.lines import records_in
from tracekit.verifiers.paths import VALUES, Path, at, dotted, leaf_places, pattern_of, replaced

_LONGEST_REMEMBERED = 20_000
_MAX_DEPTH = 60
_CURRENCY = "[$€£¥₹]|USD|EUR|GBP|JPY|CHF|CAD|AUD|CNY|INR|MXN|BRL|SEK|NOK|DKK|PLN|円|元"
_NUMBER = re.compile(
    rf"(?P<before>(?:{_CURRENCY}) ?)?"
    r"(?P<whole>-?(?:[1-9]\d{0,2}(?:(?:,\d{3})+|(?:\.\d{3})+(?=,))|0|[1-9]\d{0,14}))"
    r"(?:(?P<point>[.,])(?P<part>\d{1,17}))?"
    rf"(?P<after> ?(?:{_CURRENCY}))?"
)
_MAY_HOLD_MORE = re.compile(rf"[:=\N{{FULLWIDTH COLON}}\[{{]|\d[.,]\d|{_CURRENCY}")
_PLAIN_TYPES = (int, float, bool)
_CONSTANTS = {"true": True, "false": False, "null": None, "none": None}


def structure(value: Any, depth: int = 0) -> Any:
    """A value with the JSON, the `key: value` lines and the sums of money in its texts read."""
    if depth > _MAX_DEPTH:
        return None
    if isinstance(value, dict):
        return {
            key: item if type(item) in _PLAIN_TYPES else structure(item, depth + 1)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [structure(item, depth + 1) for item in value]
    if not isinstance(value, str) or not _MAY_HOLD_MORE.search(value):
        return value
    if (number := _NUMBER.fullmatch(value)) and any(number.group("before", "point", "after")):
        return _number(number)
    if (parsed := parse_result(value)) is not value:
        return structure(parsed, depth + 1)
    has_keys = any(sign in value for sign in ":=\N{FULLWIDTH COLON}")
    found = records_in(value) if has_keys else []
    records = [{key: _typed(it.text, depth) for key, it in each.items()} for each in found]
    return records if records[1:] else records[0] if records else value


def _typed(text: str, depth: int) -> Any:
    if number := _NUMBER.fullmatch(text):
        return _number(number)
    return _CONSTANTS[text.lower()] if text.lower() in _CONSTANTS else structure(text, depth + 1)


def _number(number: re.Match[str]) -> int | float:
    whole = number["whole"].replace(",", "").replace(".", "")
    return float(f"{whole}.{number['part']}") if number["part"] else int(whole)


def rewritten(value: Any, path: Path, new: Any) -> Any:
    """A value in its own form, whose `structure` has `new` at one place."""
    if not isinstance(value, str):
        return replaced(value, path[:1], rewritten(value[path[0]], path[1:], new)) if path else new
    if not path:
        return new if structure(value) is value else _spelt(new, like=value)
    if (parsed := parse_result(value)) is not value:
        return json.dumps(rewritten(parsed, path, new), ensure_ascii=value.isascii())
    records = records_in(value)
    position, key, *rest = path if records[1:] else (0, *path)
    text, start = records[int(position)][str(key)]
    put = rewritten(text, tuple(rest), new) if rest else _spelt(new, like=text)
    return f"{value[:start]}{put}{value[start + len(text) :]}"


def _spelt(new: Any, *, like: str) -> str:
    if isinstance(new, bool) or new is None:
        return str(new) if like.istitle() else json.dumps(new)
    if isinstance(new, int | float) and (old := _NUMBER.fullmatch(like)):
        digits = f"{new:.2f}" if old["part"] or new != int(new) else str(int(new))
        before, point, after = old.group("before", "point", "after")
        return f"{before or ''}{digits.replace('.', point or '.')}{after or ''}"
    return str(new)


def same_key(value: Any) -> Hashable:
    """What an id is compared by. A text does not say whether its 4711 is a number or a name."""
    if type(value) is float and value.is_integer():
        return str(int(value))
    return str(value) if type(value) is int else value


class Contents:
    """What one result holds."""

    def __init__(self, result: Any) -> None:
        self.data = structure(result)

    @cached_property
    def leaves(self) -> list[tuple[Path, Any]]:
        return leaf_places(self.data)

    @cached_property
    def _places(self) -> dict[Hashable, list[Path]]:
        places: dict[Hashable, list[Path]] = {}
        for path, value in self.leaves:
            places.setdefault(same_key(value), []).append(path)
        return places

    def places(self, value: Any) -> list[Path]:
        """Every place that holds a value."""
        if isinstance(value, dict | list):
            return []
        found = self._places.get(same_key(value))
        if found is None and isinstance(value, str) and type(number := structure(value)) is float:
            return self.places(number)
        return found or []

    @cached_property
    def filed(self) -> dict[str, Path]:
        """The objects that stand under an id as their key, as in `{"W1": {"total": 3}}`."""
        fields = (path for path, _ in self.leaves if path[1:] and isinstance(path[-1], str))
        holders = dict.fromkeys(path[:-1] for path in fields)
        return {str(path[-1]): path for path in holders if pattern_of(path)[-1] == VALUES}


def contents(call: Call) -> Contents:
    """What a successful call's result holds. Short ones are remembered by their text."""
    text = call.result_text or ""
    return _remembered(text) if len(text) <= _LONGEST_REMEMBERED else _remembered_long(text)


def _read(text: str) -> Contents:
    return Contents(parse_result(text))


_remembered, _remembered_long = lru_cache(maxsize=256)(_read), lru_cache(maxsize=8)(_read)


class ResultRecord(NamedTuple):
    """An object in a result, with the call that gave it and its place there."""

    call: Call
    path: Path
    fields: dict[str, Any]

    def in_context(self) -> dict[str, Any]:
        """Its fields. One that it lacks comes from an object around it, or the call's arguments."""
        fields, data = dict(self.call.args or {}), contents(self.call).data
        for key in self.path:
            around = data.items() if isinstance(data, dict) else ()
            fields.update(each for each in around if not isinstance(each[1], dict | list))
            data = data[key]
        return fields | self.fields


def records_of(call: Call, field: str, value: Any) -> list[ResultRecord]:
    """The objects in a result whose `field` is `value`, or else whose key it is, outermost last.

    If the result has no such field, and the call asked by that argument, it is all one record.
    """
    found = contents(call)
    paths = [path[:-1] for path in found.places(value) if path[-1] == field]
    if not paths and str(value) in found.filed:
        paths = [found.filed[str(value)]]
    if paths:
        paths.sort(key=len, reverse=True)
        return [ResultRecord(call, path, at(found.data, path)) for path in paths]
    asked = field in (call.args or {}) and same_key((call.args or {})[field]) == same_key(value)
    if not asked or any(path[-1] == field for path, _ in found.leaves):
        return []
    return [ResultRecord(call, (), found.data if isinstance(found.data, dict) else {})]


def lists(call: Call, place: str, value: Any) -> bool:
    """Whether a call's result has a value at a dotted place, such as `items.id`."""
    return call.ok and any(dotted(path) == place for path in contents(call).places(value))


def records(history: History, tools: Iterable[str], field: str, value: Any) -> list[ResultRecord]:
    """Each version of a record in the successful results of some tools, oldest first."""
    if isinstance(value, dict | list) or value is None:
        return []
    names = frozenset(tools)

    def keys(entry: Entry) -> Iterable[Hashable]:
        if not (isinstance(entry, Call) and entry.ok and entry.tool in names):
            return ()
        held = [each for path, each in contents(entry).leaves if path[-1] == field]
        asked = (entry.args or {}).get(field)
        held = held or ([] if isinstance(asked, dict | list) else [asked])
        return {*map(same_key, held), *contents(entry).filed}

    calls = list(history.matching(("records", names, field), keys, same_key(value)))
    found = (call for call in reversed(calls) if isinstance(call, Call))
    return [record for call in found for record in records_of(call, field, value)]
