"""Finds a value in what was said and returned earlier, through an index of words."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any

from tracekit.events.history import Call, Entry, History, Said

_WORD = re.compile(r"(?<![\w.])\d{1,3}(?:,\d{3})+(?:\.\d+)?(?!\w)|(?<!\w)\d+\.\d+(?!\w)|\w+")


def words(text: str) -> list[str]:
    """A text's words in one spelling each, so that 1,200.50 is 1200.5 and W1 is not in W10."""
    found = _WORD.findall(text.casefold())
    return [_plain_number(word) if "." in word or "," in word else word for word in found]


def _plain_number(word: str) -> str:
    whole, _, part = word.replace(",", "").partition(".")
    return f"{whole}.{part.rstrip('0')}".rstrip(".")


def spelling(value: Any) -> str:
    return format(Decimal(repr(value)), "f") if isinstance(value, float) else str(value)


def leaves(value: Any, *, keys: bool = False) -> Iterator[Any]:
    """The strings and numbers in a value, at any depth."""
    if isinstance(value, Mapping):
        yield from value if keys else ()
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from leaves(item, keys=keys)
    elif value is not None and not isinstance(value, bool):
        yield value


def values_at(value: Any, path: str) -> list[Any]:
    """What lies at a dotted path. A list on the way stands for each of its items."""
    found = [value]
    for key in path.split("."):
        records = [each for item in found for each in (item if isinstance(item, list) else [item])]
        found = [record[key] for record in records if isinstance(record, Mapping) and key in record]
    return found


def text_of(entry: Entry) -> str:
    """What the model could read of an entry. JSON's escapes are undone."""
    if isinstance(entry, Said):
        return entry.text
    if entry.status not in ("ok", "error"):
        return ""
    if entry.result is None:
        return entry.text or ""
    return "\n".join(map(spelling, leaves(entry.result, keys=True)))


def _keys(entry: Entry) -> Iterable[Hashable]:
    return set(words(text_of(entry)))


def holding(word: str, history: History) -> Iterator[Entry]:
    """The messages and results that hold a word, newest first."""
    return history.matching("words", _keys, word)


def find(value: Any, history: History, among: Callable[[Entry], bool]) -> Entry | None:
    """The newest of some entries that holds a string or a number, word for word."""
    wanted = words(spelling(value))
    if not wanted:
        return None
    entries = (entry for entry in holding(max(wanted, key=len), history) if among(entry))
    if len(wanted) == 1:
        return next(entries, None)
    phrase = f" {' '.join(wanted)} "
    return next((e for e in entries if phrase in f" {' '.join(words(text_of(e)))} "), None)


def is_evidence(entry: Entry) -> bool:
    """Whether an entry is something other than the agent's own words or a call that failed."""
    return entry.ok if isinstance(entry, Call) else entry.role != "assistant"
