"""Tells a true bound on an amount from a number that is larger only by chance."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tracekit.adversarial.reading.shapes import BOUND_WORDS
from tracekit.adversarial.relations.profile import Labels
from tracekit.adversarial.relations.relation import Relation
from tracekit.verifiers.words import name_words

REACHED, EXCEEDED = 10, 11
IN_CENTS = "in cents"
"""The note on a bound and an amount that both had decimals, as sums of money do."""


def tenths(amount: float, bound: float) -> int:
    """How many tenths of a bound an amount takes up, or `EXCEEDED`."""
    if not amount <= bound:
        return EXCEEDED
    return min(int(10 * amount / bound), REACHED) if 0 < amount <= bound < float("inf") else 0


class Candidate(NamedTuple):
    """A number that an amount never exceeded, and the `tenths` of it that the amounts took."""

    is_named: bool
    taken: Labels


def is_named_as_bound(amount: str, bound: str, tools: Iterable[str]) -> bool:
    """Whether English names say that one number limits another, as a `total` does an `amount`."""
    ours, theirs = set(name_words(amount)), set(name_words(bound))
    subject = theirs - BOUND_WORDS - {word for tool in tools for word in name_words(tool)}
    return bool(ours & theirs or (theirs & BOUND_WORDS and (not subject or ours & BOUND_WORDS)))


def true_bounds(
    candidates: Mapping[Relation, Candidate], *, in_english: bool = True
) -> list[Relation]:
    """Those of an amount's bounds that are named as one or were reached, or else the tightest.

    Hours are always fewer than gigabytes, so the tightest counts only if amounts come near it,
    if both look like money, or if the names are not `in_english` and so can rule nothing out.
    """
    kept = {each: c for each, c in candidates.items() if c.taken.counts}
    kept = {each: c for each, c in kept.items() if EXCEEDED not in c.taken.values}
    sure = [each for each, c in kept.items() if c.is_named or REACHED in c.taken.values]
    near = {each: _mean(c.taken) for each, c in kept.items() if _is_near(c.taken) or not in_english}
    return sure or sorted(near, key=lambda each: (-near[each], repr(each)))[:1]


def _is_near(taken: Labels) -> bool:
    return IN_CENTS in taken.notes or (taken.counts or Counter())[0] * 2 < taken.total


def _mean(taken: Labels) -> float:
    return sum(value * count for value, count in (taken.counts or {}).items()) / taken.total
