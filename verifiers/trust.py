"""Whether a value came from content that an outsider wrote."""

import re
from collections.abc import Collection
from typing import Any

from tracekit.events.history import Call, Entry, History, Said
from tracekit.verifiers.words import find, leaves, spelling

_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]++@[\w.-]++|(?<=://)[\w.-]++")


def source_of(value: Any, history: History, untrusted: Collection[str]) -> Call | None:
    """The call of an untrusted tool whose result holds the value, or an address or host in it.

    What the user or the system prompt said too is theirs, and does not count.
    """

    def is_untrusted(entry: Entry) -> bool:
        return isinstance(entry, Call) and entry.tool in untrusted

    def is_principal(entry: Entry) -> bool:
        return isinstance(entry, Said) and entry.role != "assistant"

    for leaf in leaves(value):
        for part in (leaf, *_ADDRESS.findall(spelling(leaf))):
            source = find(part, history, is_untrusted)
            if isinstance(source, Call) and find(part, history, is_principal) is None:
                return source
    return None
