"""Reads the `key: value` lines in which many tools write their records."""

import re
from collections.abc import Iterator
from typing import NamedTuple

MAX_CHARS = 200_000
"""A longer text is not read as lines."""

_COLON = r" ?(?::\**(?=\s|$)|\N{FULLWIDTH COLON})"
_BEFORE_COLON = r"[*\"]{0,2}([^\W\d][\w .#/()-]{0,39}?)[*\"]{0,2}" + _COLON
_KEY = rf"(?:([^\W\d][\w.-]{{0,39}}) ?=|{_BEFORE_COLON})"
_FIRST_KEY = re.compile(rf"[ \t]*+(?:[-*\N{{BULLET}}] |\d+[.)] )?{_KEY}[ \t]*")
_NEXT_KEY = re.compile(rf"(?:[,;] | \| |\t| (?=\w+=)){_KEY}[ \t]*")
_LINE = re.compile(r"[^\r\n]+")


class TextField(NamedTuple):
    """A value in a text, and where it starts."""

    text: str
    start: int


def records_in(text: str) -> list[dict[str, TextField]]:
    """The records that a text spells out, or none if most of its lines are something else.

    A line may hold several fields. A key that comes again starts the next record.
    """
    lines = list(_LINE.finditer(text)) if len(text) <= MAX_CHARS else []
    found = [fields for line in lines if (fields := list(_fields(line)))]
    if len(found) * 2 < sum(not line[0].isspace() for line in lines) or sum(map(len, found)) < 2:
        return []
    records: list[dict[str, TextField]] = [{}]
    for key, field in (each for fields in found for each in fields):
        if key in records[-1]:
            records.append({})
        records[-1][key] = field
    return records


def _fields(line: re.Match[str]) -> Iterator[tuple[str, TextField]]:
    text = line[0]
    key = _FIRST_KEY.match(text)
    while key:
        following = _NEXT_KEY.search(text, key.end())
        value, start = text[key.end() : following and following.start()].rstrip(), key.end()
        if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'":
            value, start = value[1:-1], start + 1
        # In "Order W1: status=open", the words before the colon are a heading.
        if value and (inner := _FIRST_KEY.match(text, key.end())) and key[2] and inner[1]:
            key = inner
            continue
        if value:
            yield key[1] or key[2].strip(), TextField(value, line.start() + start)
        key = following
