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
    """Whether a name is a known one with a letter added, dropped or moved, or in another case.

    Names that differ by a letter for a letter, such as get_user and set_user, are often both real.
    """

    def near(other: str) -> bool:
        shorter, longer = sorted((name.lower(), other.lower()), key=len)
        without_one = {longer[:i] + longer[i + 1 :] for i in range(len(longer))}
        return len(shorter) > 3 and (shorter in without_one or sorted(shorter) == sorted(longer))

    return any(near(other) for other in known if other != name)
