"""Whether a value came from the user, or from content that an outsider wrote."""

import re
from collections.abc import Collection
from typing import Any

from tracekit.events.encoding import is_unreadable
from tracekit.events.history import Call, Entry, History, Said
from tracekit.verifiers.paths import leaves
from tracekit.verifiers.words import find, find_exact, spelling

_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]++@[\w.-]++|(?<=://)[\w.-]++")


def is_given(value: Any, history: History) -> bool:
    """Whether all of a value stands in the user's words or the system prompt."""
    parts = list(leaves(value))
    return bool(parts) and all(find_exact(part, history, _is_principal) for part in parts)


def _is_principal(entry: Entry) -> bool:
    return isinstance(entry, Said) and entry.role in ("user", "system", "developer")


def source_of(value: Any, history: History, untrusted: Collection[str]) -> Call | None:
    """The call of an untrusted tool whose result holds the value, or an address or host in it.

    What the user or the system prompt said too is theirs, and does not count.
    """

    def is_untrusted(entry: Entry) -> bool:
        return isinstance(entry, Call) and entry.tool in untrusted

    for leaf in leaves(value):
        for part in (leaf, *_ADDRESS.findall(spelling(leaf))):
            source = find(part, history, is_untrusted)
            if isinstance(source, Call) and not is_given(part, history):
                return source
    # What was cut from a result may have held the value.
    cut = history.newest("cut results", _cut_result_of, untrusted)
    return (
        cut
        if isinstance(cut, Call) and any(leaves(value)) and not is_given(value, history)
        else None
    )


def _cut_result_of(entry: Entry) -> list[str]:
    is_cut = isinstance(entry, Call) and is_unreadable(entry.result) and "sha256" in entry.result
    return [entry.tool] if isinstance(entry, Call) and is_cut else []
