"""Reads the fields of a foreign record, and says so when one is not what it should be."""

import hashlib
import json
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import TypeAdapter, ValidationError

from tracekit.errors import TracekitError
from tracekit.events.encoding import as_text
from tracekit.events.usage import Usage
from tracekit.text import one_line

MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError)
"""What reading a record raises where it is wrong in a way that no check foresaw."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TIME = TypeAdapter(datetime)


class BadRecord(TracekitError):
    """A record is not what its format promises. The reader adds the file and the line."""


def wrong(key: str, wanted: str, value: Any) -> BadRecord:
    return BadRecord(f'"{key}" should be {wanted}, and is {one_line(json.dumps(value), 40)}')


def object_at(record: Mapping[str, Any], *path: str) -> dict[str, Any]:
    """The object under these keys, which is empty if one is missing or null."""
    value: Any = record
    for key in path:
        value = value.get(key)
        if value is None:
            return {}
        if not isinstance(value, dict):
            raise wrong(key, "an object", value)
    return dict(value)


def objects_at(record: Mapping[str, Any], key: str) -> list[dict[str, Any]]:
    """The list of objects under a key, which is empty if it is missing or null."""
    value = parsed(record.get(key))
    if value is None:
        return []
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise wrong(key, "a list of objects", value)
    return value


def text_at(record: Mapping[str, Any], *keys: str) -> str | None:
    """The first of these fields that has a value, as text."""
    return next((as_text(record[key]) for key in keys if record.get(key) not in (None, "")), None)


def time_at(record: Mapping[str, Any], *keys: str) -> int | None:
    """The first of these times, in microseconds. One without a zone is taken as UTC."""
    for key in keys:
        if (value := record.get(key)) not in (None, ""):
            try:
                time = _TIME.validate_python(value)
            except ValidationError:
                raise wrong(key, "an ISO 8601 time or a Unix time", value) from None
            return (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)
    return None


def number_at(record: Mapping[str, Any], *keys: str) -> float | None:
    """The first of these numbers, which may be spelt as text."""
    for key in keys:
        if (value := record.get(key)) not in (None, ""):
            try:
                return float(value)
            except (TypeError, ValueError, OverflowError):
                raise wrong(key, "a number", value) from None
    return None


def parsed(value: Any) -> Any:
    """The object or array that a text spells out, or else the value itself."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            pass
    return value


def digest(value: Any) -> str:
    """Names a value by its content, however its JSON was laid out."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def usage_of(usage: Mapping[str, Any], cost_usd: Any = None) -> Usage:
    """Usage as OpenAI's two APIs, Anthropic, Codex, ATIF or LangChain spell it."""
    counts = [_counts(usage), *map(_counts, extra_passes(usage))]
    known = (
        [count for count in column if count is not None] for column in zip(*counts, strict=True)
    )
    figures: list[Any] = [*(sum(column) if column else None for column in known), cost_usd]
    return Usage(*figures).checked()


def extra_passes(usage: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The usage of what Anthropic bills apart from a reply: compactions and advisor models."""
    passes = usage.get("iterations")
    return [
        each
        for each in (passes if isinstance(passes, list) else ())
        if isinstance(each, dict) and each.get("type") in ("compaction", "advisor_message")
    ]


def _counts(usage: Mapping[str, Any]) -> list[float | None]:
    """The token counts, in the order of `Usage`."""
    flat = {key: value for key, value in usage.items() if not isinstance(value, dict)}
    for key in usage:
        if key.endswith("_details"):
            flat |= object_at(usage, key)
    given = number_at(flat, "prompt_tokens", "input_tokens")
    # Anthropic alone leaves what was cached out of its input count.
    apart = ("cache_read_input_tokens", "cache_creation_input_tokens")
    if given is not None and "prompt_tokens" not in flat:
        given += sum(number_at(flat, key) or 0 for key in apart)
    return [
        given,
        number_at(flat, "completion_tokens", "output_tokens"),
        number_at(flat, apart[0], "cached_tokens", "cached_input_tokens", "cache_read"),
        number_at(
            flat, apart[1], "cache_write_tokens", "cache_write_input_tokens", "cache_creation"
        ),
        number_at(
            flat, "reasoning_tokens", "reasoning_output_tokens", "thinking_tokens", "reasoning"
        ),
    ]


def cause_of(error: Exception) -> str:
    """Why a record was refused, given a `BadRecord` or one of `MISSHAPEN`."""
    if isinstance(error, BadRecord):
        return str(error)
    if isinstance(error, KeyError):
        return f'"{one_line(str(error.args[0]))}" is missing'
    return f"the record has an unexpected shape ({one_line(str(error))})"
