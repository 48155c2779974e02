"""Numbers, times and values in words."""

from datetime import UTC, datetime
from typing import Any

import orjson

from tracekit.events.encoding import as_text

NOTHING = "\N{EN DASH}"


def dollars(amount: float | None) -> str:
    if amount is None:
        return NOTHING
    return f"${amount:,.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def compact(number: float | None) -> str:
    if number is None:
        return NOTHING
    for size, unit in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if number >= max(size, 10_000):
            return f"{number / size:,.1f}{unit}"
    return f"{number:,.0f}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return NOTHING
    for size, unit in ((86_400, "d"), (3600, "h"), (60, "min"), (1, "s")):
        if seconds >= size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds * 1000:.0f} ms" if seconds >= 0.001 else "<1 ms"


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S}"


def pretty(value: Any) -> str:
    """A string as it is, and anything else as indented JSON."""
    if isinstance(value, str):
        return value
    return orjson.dumps(orjson.loads(as_text(value)), option=orjson.OPT_INDENT_2).decode()
