"""The pieces that reasons and errors are made of."""

import difflib
from collections.abc import Iterable
from typing import Any

from tracekit.events.encoding import as_text, clean_text
from tracekit.text import one_line


def quote(value: Any, width: int = 80) -> str:
    """A value as JSON, on one short line."""
    if isinstance(value, str):
        return f'"{one_line(clean_text(value), width)}"'
    return one_line(as_text(value), width)


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, with a space before it, or nothing."""
    nearest = difflib.get_close_matches(name, list(known), n=1)
    return f' Did you mean "{nearest[0]}"?' if nearest else ""


def is_slip(name: str, known: Iterable[str]) -> bool:
    """Whether a name is a known one with a letter added, dropped, changed or moved.

    Names that differ in their first letter or in a digit, as get_v1 and set_v2 do, are both real.
    """

    def near(other: str) -> bool:
        shorter, longer = sorted((name.lower(), other.lower()), key=len)
        start = next((at for at, sign in enumerate(shorter) if sign != longer[at]), len(shorter))
        left, right = shorter[start:], longer[start:]
        swapped = left[:2] == right[1::-1] and left[2:] == right[2:]
        changed = start > 0 and left[1:] == right[1:]
        slip = left == right[1:] or swapped or changed
        return slip and len(shorter) > 3 and not right[:1].isdigit()

    return any(near(other) for other in known if other != name)
