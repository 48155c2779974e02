"""Whether a value came from the user, or from content that an outsider wrote."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from tracekit.events.encoding import is_unreadable
from tracekit.events.history import Call, Entry, History, Said
from tracekit.events.memory import Recall
from tracekit.verifiers import recalled
from tracekit.verifiers.paths import leaves
from tracekit.verifiers.words import find, find_exact, spelling

_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]++@[\w.-]++|(?<=://)[\w.-]++")


def is_given(value: Any, history: History) -> bool:
    """Whether all of a value stands in the user's words or the system prompt."""
    parts = list(leaves(value))
    return bool(parts) and all(find_exact(part, history, _is_principal) for part in parts)


def _is_principal(entry: Entry) -> bool:
    return isinstance(entry, Said) and entry.role in recalled.PRINCIPALS


def source_of(value: Any, history: History, untrusted: Collection[str]) -> Call | None:
    """The call of an untrusted tool whose result holds the value, or an address or host in it.

    What the user or the system prompt said too is theirs, and does not count.
    """

    def is_untrusted(entry: Entry) -> bool:
        return isinstance(entry, Call) and entry.tool in untrusted

    for part in parts_to_trace(value):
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


def recall_behind(
    value: Any, history: History, recalls: Sequence[Recall], untrusted: Collection[str]
) -> Recall | None:
    """As `source_of`, for the memory in which an untrusted tool's text was recalled."""
    for recall in recalls[::-1]:
        sources = list(recalled.untrusted_sources(recall, untrusted))
        for part in parts_to_trace(value) if sources else ():
            is_theirs = any(recalled.came_from(source, part) for source in sources)
            if (
                is_theirs
                and recalled.holds(recall, part)
                and not recalled.user_gave(part, history, recalls)
            ):
                return recall
    return None


def parts_to_trace(value: Any) -> Iterator[Any]:
    """The strings and numbers in a value, and the addresses and hosts in those."""
    for leaf in leaves(value):
        yield from (leaf, *_ADDRESS.findall(spelling(leaf)))


def _cut_result_of(entry: Entry) -> list[str]:
    is_cut = isinstance(entry, Call) and is_unreadable(entry.result) and "sha256" in entry.result
    return [entry.tool] if isinstance(entry, Call) and is_cut else []
