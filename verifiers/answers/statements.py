"""Turns a result or an answer into sentences that a language model can compare."""

import re
from collections.abc import Iterator
from typing import Any

from tracekit.events.encoding import parse_result
from tracekit.verifiers.answers.dates import MONTHS
from tracekit.verifiers.answers.prose import key_words, sentences

_LONGEST_CHARS = 500
_NAMING_KEYS = ("name", "title", "label", "category", "key")
_FIELD_LINE = re.compile(r"[ *•-]*([^\W\d][\w '()/-]{0,60}): +(\S.*)")
_ISO_DATE = re.compile(r"(\d{4})-(0[1-9]|1[0-2])-(\d\d)(?:[T ](\d\d:\d\d)[\d:.]*Z?)?")


class FromData(str):
    """A sentence that was made from a field and its value, and that nobody wrote."""

    __slots__ = ()


def statements(text: str) -> list[str]:
    """The sentences of a text. JSON and `key: value` lines give one for each value."""
    found: list[str] = []
    pending: list[tuple[Any, str, str]] = [(parse_result(text), "", "")]
    while pending:
        value, field, owner = pending.pop()
        if isinstance(value, dict):
            pending += reversed(list(_fields(value, field, owner)))
        elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
            pending += [(item, field, owner) for item in reversed(value)]
        elif isinstance(value, list) and all(len(str(item)) < 40 for item in value):
            found.append(statement(field, owner, ", ".join(map(str, value)) or "none"))
        elif isinstance(value, list):
            pending += [(item, field, owner) for item in reversed(value)]
        elif isinstance(value, str) and not isinstance(inner := parse_result(value), str):
            pending.append((inner, field, owner))
        elif isinstance(value, str) and (not field or is_prose(value)):
            found += _prose(value)
        elif value is not None and value != "":
            found.append(statement(field, owner, value))
    return [type(each)(part) for each in found for part in in_parts(each)]


def _fields(record: dict[str, Any], field: str, owner: str) -> Iterator[tuple[Any, str, str]]:
    """A record's values, each with its name and with what it belongs to."""
    naming = next((key for key in _NAMING_KEYS if isinstance(record.get(key), str)), None)
    kind = f"the {field}" + (f" of {owner}" if owner else "") if field else owner
    if naming is None or len(record[naming]) > 80:
        yield from ((item, key_words(key), kind) for key, item in record.items())
    elif "value" in record and len(record) <= 3:  # {"name": "weight", "value": 5, "unit": "kg"}
        rest = [item for key, item in record.items() if key != naming]
        yield (" ".join(map(str, rest)) if rest[1:] else rest[0]), record[naming].strip(), owner
    else:
        yield record[naming], field or naming, ""
        subject = f"the {field} {record[naming]}" if field[-1:] not in "s" else record[naming]
        for key, item in record.items():
            if key != naming:
                yield item, key_words(key), subject


def statement(field: str, owner: str, value: Any) -> FromData:
    written = {"true": "yes", "false": "no"}.get(
        str(value).lower(), " ".join(str(value).split()).rstrip(".")
    )
    if day := _ISO_DATE.fullmatch(written):
        written = f"{MONTHS[int(day[2]) - 1]} {int(day[3])}, {day[1]}"
        written += f" at {day[4]}" if day[4] else ""
    if field.endswith((" of", " by", " in", " to", " after", " from", " for", " on", " at")):
        return FromData(f"{owner or 'It'} is {field} {written}.")
    return FromData(f"The {field or 'value'}{' of ' * bool(owner)}{owner} is {written}.")


def is_prose(text: str) -> bool:
    """Whether a value is sentences or lines of fields, and so can be read without its name."""
    return len(text.split()) > 3 and bool(re.search(r"[.!?]\s*$|[a-z]{3}[.!?]\s|\n.*: ", text))


def _prose(text: str) -> Iterator[str]:
    """A short line that is no sentence is taken as the subject of the fields below it."""
    heading = ""
    for line in text.splitlines():
        field = _FIELD_LINE.fullmatch(line)
        if field and len(field[1].split()) <= 8 and not is_prose(field[2]):
            yield statement(field[1], heading, field[2])
        elif parts := [line[start:end] for start, end in sentences(line)]:
            heading = line.strip("# :") if len(line) <= 100 and not is_prose(line) else ""
            yield from parts


def in_parts(sentence: str) -> list[str]:
    """A sentence cut between words into parts that a model reads whole."""
    parts = re.findall(
        rf"\S.{{0,{_LONGEST_CHARS}}}(?!\S)|\S{{1,{_LONGEST_CHARS}}}", sentence, re.DOTALL
    )
    return [part.strip() for part in parts]
