"""Streams the records of a JSON or JSON Lines text, each with its line.

A record is a top-level object, or an item of a top-level array. Only one is in memory at a time.
"""

import json
import re
from collections.abc import Callable, Iterator
from io import TextIOWrapper
from typing import Any, NamedTuple

from tracekit.events.encoding import MAX_DEPTH
from tracekit.importers.unpacking import UnreadableFile

MAX_RECORD_CHARS = 64 * 2**20
MAX_RECORD_VALUES = 5_000_000
"""Counted as commas and opening brackets: `[],` takes twenty times its size once parsed."""

MAX_RECORD_KEYS = 10_000

_CHUNK = 2**20
_BLANK = re.compile(r"[ \t\r\n\ufeff]*")
_NEXT_RECORD = re.compile(r"\n(?=[^\s\]}])")
_NEXT_LINE = re.compile(r"\n")
_UNDECODED = re.compile("[\udc80-\udcff]")
_TOO_DEEP = f"the record is nested deeper than the limit of {MAX_DEPTH} levels"
_decode = json.JSONDecoder().raw_decode

_ENVELOPES = ("resourceSpans", "resourceLogs", "batches", "data", "runs")
_HEADER_OF = {"simulations": "info", "samples": "eval"}
"""The lists of tau2-bench and Inspect, each with the key that comes before it."""


class Document(NamedTuple):
    value: Any
    line: int
    array: int | None = None
    """Tells apart the top-level arrays of a file, if the value is an item of one."""


class _Refused(Exception):
    def __init__(self, cause: str, line: int) -> None:
        super().__init__(cause)
        self.line = line


def documents(file: TextIOWrapper, refuse: Callable[[int, str], None]) -> Iterator[Document]:
    """The records that can be read. The others go to `refuse`, with their line and the cause."""
    cursor = _Cursor(file)
    one_a_line = False
    try:
        while cursor.peek():
            line = cursor.line
            try:
                yield from _top_level(cursor)
                one_a_line = cursor.line == line
            except _Refused as refusal:
                # A line that was cut short only fails on the next one, which may well be sound.
                whole_line = one_a_line or cursor.is_last_line_of_record()
                refuse(cursor.line if whole_line else refusal.line, str(refusal))
                cursor.skip(_NEXT_LINE if one_a_line else _NEXT_RECORD)
    except UnreadableFile as error:
        refuse(cursor.line, str(error))


def _top_level(cursor: "_Cursor") -> Iterator[Document]:
    line, start = cursor.line, cursor.offset
    if cursor.peek() == "[":
        for _ in cursor.members("]"):
            yield Document(line=cursor.line, value=cursor.record(), array=start)
    elif (value := cursor.record(patient=cursor.peek() != "{")) is not ...:
        yield Document(value, line)
    else:
        yield from _large_object(cursor)


def _large_object(cursor: "_Cursor") -> Iterator[Document]:
    """The object, or if it is the envelope of a whole export, one copy of it around each item."""
    line = cursor.line
    fields: dict[str, Any] = {}
    streamed = False
    for keys, _ in enumerate(cursor.members("}")):
        if keys == MAX_RECORD_KEYS:
            raise _Refused(f"the record has more keys than the limit of {keys:,}", line)
        key = str(cursor.value())
        cursor.expect(":")
        envelope = _HEADER_OF.get(key) in fields or (key in _ENVELOPES and not fields)
        if envelope and cursor.peek() == "[":
            streamed = True
            for _ in cursor.members("]"):
                yield Document(line=cursor.line, value={**fields, key: [cursor.record()]})
        else:
            fields[key] = cursor.value()
    if not streamed:
        yield Document(fields, line)


class _Cursor:
    """A position in a text of which only the part ahead is kept."""

    def __init__(self, file: TextIOWrapper) -> None:
        self.line = 1
        self.offset = 0
        self._file = file
        self._text = ""
        self._at = 0
        self._chars = self._values = 0
        self._failure: UnreadableFile | None = None

    def peek(self) -> str:
        """The next character that is not blank, or "" at the end."""
        while True:
            blank = _BLANK.match(self._text, self._at)
            self._move(blank.end() if blank else self._at)
            if self._at < len(self._text) or not self._read(_CHUNK):
                return self._text[self._at : self._at + 1]

    def expect(self, wanted: str) -> str:
        found = self.peek()
        if not found or found not in wanted:
            choices = " or ".join(map(repr, wanted))
            seen = repr(found) if found else "the end of the file"
            raise _Refused(f"not valid JSON: expected {choices} and found {seen}", self.line)
        self._move(self._at + 1)
        return found

    def members(self, closer: str) -> Iterator[None]:
        """Stops at each member of the array or object that starts here, for the caller to read."""
        self.expect("[{")
        more = self.peek() != closer or not self.expect(closer)
        while more:
            self.peek()
            yield
            more = self.expect("," + closer) == ","

    def record(self, *, patient: bool = True) -> Any:
        """The value that starts here, from which the limits count afresh."""
        self._chars = self._values = 0
        return self.value(patient=patient)

    def value(self, *, patient: bool = True) -> Any:
        """The value that starts here. Unless `patient`, one over a chunk long gives `...`."""
        self.peek()
        while True:
            ahead = len(self._text) - self._at
            try:
                value, end = _decode(self._text, self._at)
                if end < len(self._text) or not self._read(_CHUNK):
                    return self._accept(value, end)
            except json.JSONDecodeError as error:
                cut = error.msg.startswith("Unterminated") or error.pos > len(self._text) - 12
                if cut and not patient and ahead > _CHUNK:
                    return ...
                if not cut or not self._read_more(ahead):
                    line = self.line + self._text.count("\n", self._at, error.pos)
                    cause = error.msg.removesuffix(" at").removesuffix(" starting").lower()
                    raise _Refused(f"not valid JSON: {cause}", line) from None
            except RecursionError:
                raise _Refused(_TOO_DEEP, self.line) from None
            except ValueError:
                raise _Refused("a number has thousands of digits", self.line) from None

    def is_last_line_of_record(self) -> bool:
        """Whether the next line starts another record, or there is none."""
        found = _NEXT_RECORD.search(self._text, self._at)
        end = len(self._text.rstrip()) + 1 if found is None else found.end()
        return self._text.count("\n", self._at, end) == 1

    def skip(self, until: re.Pattern[str]) -> None:
        while (found := until.search(self._text, self._at)) is None:
            self._move(max(len(self._text) - 1, self._at))
            if not self._read(_CHUNK):
                return self._move(len(self._text))
        return self._move(found.end())

    def _accept(self, value: Any, end: int) -> Any:
        self._chars, self._values = self._measure(end)
        if not self._text.isascii() and _UNDECODED.search(self._text, self._at, end):
            raise _Refused("the text is not valid UTF-8. Save the file as UTF-8", self.line)
        if _too_deep(value):
            raise _Refused(_TOO_DEEP, self.line)
        self._move(end)
        return value

    def _read_more(self, ahead: int) -> bool:
        room = MAX_RECORD_CHARS - self._measure(len(self._text))[0]
        return self._read(min(max(ahead, _CHUNK), room + 1))

    def _measure(self, end: int) -> tuple[int, int]:
        """The record's characters and values up to `end`, if they are within the limits."""
        chars = self._chars + end - self._at
        values = self._values + 1 + sum(self._text.count(mark, self._at, end) for mark in ",[{")
        if chars > MAX_RECORD_CHARS:
            limit = MAX_RECORD_CHARS // 2**20
            raise _Refused(f"the record is larger than the limit of {limit} MiB", self.line)
        if values > MAX_RECORD_VALUES:
            cause = f"the record has more values than the limit of {MAX_RECORD_VALUES:,}"
            raise _Refused(cause, self.line)
        return chars, values

    def _read(self, size: int) -> bool:
        # Small pieces, so that what comes before damage in a gzip file is still read.
        pieces: list[str] = []
        try:
            while size > 0 and not self._failure and (piece := self._file.read(2048)):
                pieces.append(piece)
                size -= len(piece)
        except UnreadableFile as error:
            self._failure = error
        except (OSError, UnicodeError) as error:
            self._failure = UnreadableFile(str(error))
        if pieces:
            self._text, self._at = "".join([self._text[self._at :], *pieces]), 0
        elif self._failure:
            raise self._failure
        return bool(pieces)

    def _move(self, to: int) -> None:
        self.line += self._text.count("\n", self._at, to)
        self.offset += to - self._at
        self._at = to


def _too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        if not level:
            break
        level = [
            item
            for holder in level
            for item in (holder.values() if type(holder) is dict else holder)
            if type(item) in (dict, list)
        ]
    return bool(level)
