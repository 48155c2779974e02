"""Lets guards compare a new value with one that the store has redacted.

Events that were read back hold placeholders, where this process's own hold real values. Equal
values have equal placeholders, so once a value turns up again its placeholder is known, and the
guards are shown the value in its place. That happens in memory alone.
"""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import orjson

from tracekit.events.encoding import as_text, parse_result
from tracekit.events.placeholders import PLACEHOLDER
from tracekit.events.record import Record

if TYPE_CHECKING:
    from tracekit.store.redaction import Redactor

_MARK = b"[redacted:"
_WORDS = re.compile(r"[^\s\"'<>()\[\]{},;]{4,}"), re.compile(r"[\w.+@-]{4,}")
_PROPOSED = ("tool_call", "sub_call", "output")


class Revealer:
    def __init__(self) -> None:
        self.is_needed = False
        self._hidden: set[str] = set()
        self._values: dict[str, Any] = {}
        self._read = 0

    def look_for_placeholders(self, read_back: Sequence[Record]) -> None:
        self.is_needed = self.is_needed or any(_MARK in (r.data or b"") for r in read_back)

    def learn(self, records: Sequence[Record], redactor: "Redactor") -> bool:
        """Take in the newest events. True if they reveal a placeholder that earlier ones hold."""
        unread = [record for record in records[self._read :] if record.data is not None]
        self._read = len(records)
        arrived = {found for r in unread for found in _placeholders(r.data or b"")}
        learnt: dict[str, Any] = {}
        for record in unread:
            learnt |= redactor.replaced(record.data or b"")
        if wanted := (self._hidden | arrived if arrived else self._hidden):
            # A field is redacted by its name, so under another name its value is in the clear.
            for record in (r for r in unread if r.kind in _PROPOSED):
                for guess in _guesses(record.payload, words=record is records[-1]):
                    if (hidden := redactor.placeholder(guess)) in wanted:
                        learnt.setdefault(hidden, guess)
        reveals_earlier = not self._hidden.isdisjoint(learnt)
        self._values |= learnt
        self._hidden.difference_update(learnt)
        self._hidden.update(each for each in arrived if each not in self._values)
        return reveals_earlier

    def revealed(self, record: Record) -> Record:
        if not self._values or record.data is None or _MARK not in record.data:
            return record
        return record._replace(data=orjson.dumps(self._value(record.payload)))

    def _value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {as_text(self._value(key)): self._value(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._value(item) for item in value]
        if not isinstance(value, str) or "[redacted:" not in value:
            return value
        if value in self._values:
            return self._values[value]
        if (parsed := parse_result(value)) is not value:
            return as_text(self._value(parsed))
        return PLACEHOLDER.sub(lambda found: as_text(self._values.get(found[0], found[0])), value)


def _placeholders(data: bytes) -> list[str]:
    return PLACEHOLDER.findall(data.decode()) if _MARK in data else []


def _guesses(value: Any, *, words: bool) -> Iterator[Any]:
    """The strings and numbers in a value. With `words`, also their words and other cases."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _guesses(item, words=words)
    elif isinstance(value, str) and words:
        parts = {value, *(word.rstrip(".") for each in _WORDS for word in each.findall(value))}
        yield from parts.union(
            *(map(case, parts) for case in (str.lower, str.upper, str.capitalize))
        )
    elif value is not None and not isinstance(value, bool):
        yield value
