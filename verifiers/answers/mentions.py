"""Finds all that can be checked in a text, so that no character is read as two things."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from tracekit.verifiers.answers import references
from tracekit.verifiers.answers.dates import Date, Time, dates, times
from tracekit.verifiers.answers.prose import blanked
from tracekit.verifiers.answers.quantities import Quantity, quantities
from tracekit.verifiers.answers.references import Reference

Found = TypeVar("Found", Reference, Date, Time, Quantity)


class Mentions(NamedTuple):
    links: Sequence[Reference]
    addresses: Sequence[Reference]
    citations: Sequence[Reference]
    dates: Sequence[Date]
    times: Sequence[Time]
    ids: Sequence[Reference]
    quantities: Sequence[Quantity]
    names: Sequence[Reference]


def mentions(text: str) -> Mentions:
    def take(read: Callable[[str], list[Found]]) -> list[Found]:
        nonlocal text
        if found := read(text):
            text = blanked(text, [(each.start, each.end) for each in found])
        return found

    return Mentions(
        links=take(references.links),
        addresses=take(references.addresses),
        citations=take(references.citations),
        dates=take(dates),
        times=take(times),
        ids=take(references.ids),
        quantities=take(quantities),
        names=references.names(text),
    )
