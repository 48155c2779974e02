"""What the user and the agent said."""

from collections.abc import Sequence

from tracekit.events.history import Entry, Said


def turns(entries: Sequence[Entry], role: str) -> list[tuple[int, Said]]:
    """The messages of one role, each with its position."""
    return [(i, e) for i, e in enumerate(entries) if isinstance(e, Said) and e.role == role]


def last_words(entries: Sequence[Entry]) -> str | None:
    """The user's latest message, if there is one."""
    said = (e.text for e in reversed(entries) if isinstance(e, Said) and e.role == "user")
    return next(said, None)
