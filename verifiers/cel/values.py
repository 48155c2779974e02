"""Values in the forms that the library reads whole and without raising."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any

import orjson
from google.protobuf.duration_pb2 import Duration
from google.protobuf.timestamp_pb2 import Timestamp

from tracekit.events.encoding import clean_text, snapshot
from tracekit.verifiers.cel.syntax import Path

Wanted = dict[str, "Wanted"] | None
"""The fields to take of a value. None takes all of it."""

_INFINITY = float("inf")
_JSON_ONLY = orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_PASSTHROUGH_DATETIME


def plain_text(text: str) -> str:
    """Text that the library does not cut short: NUL becomes its visible symbol."""
    return clean_text(text).replace("\0", "\N{SYMBOL FOR NULL}")


def to_cel(value: Any, wanted: Wanted = None) -> Any:
    """The wanted fields of a value. NaN and the like become objects, which no number equals."""
    kind = type(value)
    if wanted is not None and (kind is dict or isinstance(value, Mapping)):
        return {key: to_cel(value[key], below) for key, below in wanted.items() if key in value}
    if kind is str:
        return value if value.isascii() and "\0" not in value else plain_text(value)
    if kind is int:
        return value if -(2**63) <= value < 2**64 else {"$type": "int", "hex": hex(value)}
    if value is None or kind is bool or (kind is float and -_INFINITY < value < _INFINITY):
        return value
    try:
        data = orjson.dumps(value, option=_JSON_ONLY)
    except TypeError:
        return _awkward(value)
    # A trip through JSON is many times quicker than a walk, but it turns NaN into null.
    copy = orjson.loads(data)
    return _awkward(value) if b"\\u0000" in data or (b"null" in data and copy != value) else copy


def _awkward(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {to_cel(key): to_cel(item) for key, item in value.items()}
    if isinstance(value, list):
        return [to_cel(item) for item in value]
    if isinstance(value, datetime):
        moment = Timestamp()
        moment.FromDatetime(value)
        return moment
    if isinstance(value, timedelta):
        span = Duration()
        span.FromTimedelta(value)
        return span
    return to_cel(snapshot(value))


def wanted_by(paths: Iterable[Path]) -> dict[str, Wanted]:
    """The least that holds all these paths, so that a rule pays only for what it reads."""
    below: dict[str, list[Path]] = {}
    for path in paths:
        below.setdefault(path[0], []).append(path[1:])
    return {name: None if () in rest else wanted_by(rest) for name, rest in below.items()}
