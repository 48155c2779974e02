"""What the user and the agent said, as far as plain word matching can tell."""

import re
from collections.abc import Sequence

from tracekit.events.history import Entry, Said

ASSENT = (
    r"(?i)\b(yes|yep|yeah|yup|confirm|confirmed|proceed|go ahead|do it|approve|approved|correct"
    r"|ok|okay|sure|agree|agreed|sounds good|please do)\b"
)
"""Words of agreement. Python and CEL read this pattern alike."""

_ASSENT = re.compile(ASSENT)


def assents(text: str) -> bool:
    return _ASSENT.search(text) is not None


def turns(entries: Sequence[Entry], role: str) -> list[tuple[int, Said]]:
    """The messages of one role, each with its position."""
    return [(i, e) for i, e in enumerate(entries) if isinstance(e, Said) and e.role == role]


def last_words(entries: Sequence[Entry]) -> str | None:
    """The user's latest message, if there is one."""
    said = (e.text for e in reversed(entries) if isinstance(e, Said) and e.role == "user")
    return next(said, None)
