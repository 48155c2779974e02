"""Any Python value as JSON, without ever raising into the agent.

What JSON cannot say becomes an object with a `$type` key. Such an object is no number and no
string, so a rule that reads it fails, and the gate denies.
"""

import base64
import contextlib
import dataclasses
import datetime
import enum
import hashlib
import json
import math
import os
import uuid
from collections.abc import Iterator, Mapping
from typing import Any

import orjson

MAX_DEPTH = 200
"""Levels of nesting that a payload always keeps."""

MAX_VALUE_BYTES = 32 * 2**20
"""The size of JSON past which one field of a payload is cut."""

MAX_ITEMS = 5_000_000
"""Items walked in one awkward value, which bounds a value that holds the same parts many times."""

_KEPT_WHEN_CUT = 2**16
_STAND_IN_KEYS = {"$type", "repr", "unreadable", "base64", "hex", "of", "bytes", "sha256", "start"}
_PLAIN_ONLY = orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_PASSTHROUGH_DATETIME


def encode(payload: Mapping[str, Any]) -> bytes:
    """A payload as JSON, as its values are at this moment."""
    data = _dump(payload)
    if len(data) <= MAX_VALUE_BYTES:
        # A copy, as orjson's result holds on to kilobytes of spare room and events are kept.
        return bytes(memoryview(data))
    return orjson.dumps({key: _within_limit(value) for key, value in orjson.loads(data).items()})


def snapshot(value: Any, walk: "JsonWalk | None" = None) -> Any:
    """A copy of a value that is made of JSON's types alone."""
    return orjson.loads(_dump(value, walk))


def as_text(value: Any) -> str:
    """A value as a model reads it: a string as it is, anything else as JSON."""
    return value if isinstance(value, str) else _dump(value).decode()


def parse_result(value: Any) -> Any:
    """The object or array that a text result spells out, or else the result itself."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        try:
            return orjson.loads(value)
        except orjson.JSONDecodeError as error:
            if "surrogate" in error.msg:  # half an emoji, as JavaScript cuts one
                with contextlib.suppress(ValueError, RecursionError):
                    return snapshot(json.loads(value))
    return value


def parse_arguments(arguments: Any) -> Any:
    """A model's arguments as an object if they are one. Anything else is kept as it came."""
    parsed = parse_result(arguments)
    return parsed if isinstance(parsed, dict) else arguments


def clean_text(text: str) -> str:
    """Text that UTF-8 can hold: a lone surrogate is spelt out, as in `\\ud800`."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def is_unreadable(value: Any) -> bool:
    """Whether this is the object that stands for a value which JSON cannot say."""
    return type(value) is dict and "$type" in value and value.keys() <= _STAND_IN_KEYS


def unreadable_in(value: Any) -> Iterator[dict[str, Any]]:
    """Each such object in a JSON value, at any depth."""
    if is_unreadable(value):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from unreadable_in(item)


def is_cut(data: bytes | None) -> bool:
    """Whether a part of a payload was left out for its size or depth."""
    if data is None or data.find(b"$") < 0 or b'"$type":"cut"' not in data:  # one byte is quickest
        return False
    return any(each["$type"] == "cut" for each in unreadable_in(orjson.loads(data)))


def _dump(value: Any, walk: "JsonWalk | None" = None) -> bytes:
    try:
        data = orjson.dumps(value, option=_PLAIN_ONLY)
        # orjson writes NaN and infinity as null, so a null needs the closer look.
        if data.find(b"null") < 0 or orjson.loads(data) == value:
            return data
    except Exception:
        pass
    return orjson.dumps((walk or JsonWalk()).plain(value, 0))


def _within_limit(value: Any) -> Any:
    data = value.encode() if isinstance(value, str) else orjson.dumps(value)
    if len(data) <= MAX_VALUE_BYTES:
        return value
    return {
        "$type": "cut",
        "bytes": len(data),
        "sha256": hashlib.sha256(data).hexdigest(),
        "start": data[:_KEPT_WHEN_CUT].decode(errors="ignore"),
    }


class JsonWalk:
    """Turns one value into JSON's types, item by item."""

    def __init__(self) -> None:
        self._open: set[int] = set()
        self._items = 0

    def plain(self, value: Any, depth: int) -> Any:
        self._items += 1
        if value is None or value is True or value is False:
            return value
        if id(value) in self._open:
            return {"$type": "cycle"}
        self._open.add(id(value))
        try:
            return self._convert(value, depth)
        except Exception as error:
            return {"$type": type(value).__qualname__, "unreadable": type(error).__name__}
        finally:
            self._open.discard(id(value))

    def _convert(self, value: Any, depth: int) -> Any:
        if isinstance(value, enum.Enum):
            return self.plain(value.value, depth)
        if isinstance(value, str):
            return clean_text(str.__str__(value))
        if isinstance(value, int):
            fits = -(2**63) <= value < 2**64
            return int(value) if fits else {"$type": "int", "hex": hex(value)}
        if isinstance(value, float):
            return float(value) if math.isfinite(value) else {"$type": "float", "repr": str(value)}
        if depth >= MAX_DEPTH or self._items > MAX_ITEMS:
            return {"$type": "cut", "of": type(value).__qualname__}
        if isinstance(value, Mapping):
            return self._object(list(value.items()), depth)
        if isinstance(value, list | tuple):
            return [self.plain(item, depth + 1) for item in value]
        if isinstance(value, set | frozenset):
            return sorted((self.plain(item, depth + 1) for item in value), key=repr)
        return self._other(value, depth)

    def _object(self, items: list[tuple[Any, Any]], depth: int) -> dict[str, Any]:
        result: dict[str, Any] = {}
        for key, item in items:
            name = as_text(self.plain(key, depth + 1))
            while name in result:  # 1 and "1" are two keys in Python and one in JSON
                name += "'"
            result[name] = self.plain(item, depth + 1)
        return result

    def _other(self, value: Any, depth: int) -> Any:
        if isinstance(value, bytes | bytearray | memoryview):
            return {"$type": "bytes", "base64": base64.b64encode(value).decode()}
        if isinstance(value, datetime.date | datetime.time):
            return value.isoformat()
        if isinstance(value, os.PathLike):
            return clean_text(os.fsdecode(value))
        if isinstance(value, uuid.UUID):
            return str(value)
        kind = type(value)
        if dataclasses.is_dataclass(kind):
            fields = dataclasses.fields(value)
            return self._object([(f.name, getattr(value, f.name)) for f in fields], depth)
        if hasattr(kind, "model_dump"):
            return self.plain(value.model_dump(by_alias=True), depth + 1)
        if kind.__module__ == "numpy":
            return self.plain(value.tolist(), depth + 1)
        # An amount of money is a number to a rule, so long as a float says the same digits.
        if kind.__module__ == "decimal" and value.is_finite() and kind(str(float(value))) == value:
            return float(value)
        return {"$type": kind.__qualname__, "repr": clean_text(repr(value))}
