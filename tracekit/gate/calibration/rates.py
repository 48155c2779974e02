"""Rates with 95% intervals that allow for calls coming in sessions."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

_Z = 1.959964


class Rate(NamedTuple):
    """So many stopped of so many. Of none at all, the interval is from 0 to 1."""

    stopped: int
    total: int
    low: float
    high: float

    @property
    def rate(self) -> float:
        return self.stopped / self.total if self.total else 0.0

    def __str__(self) -> str:
        if not self.total:
            return "none labelled"
        return f"{self.stopped} of {self.total}, {self.rate:.0%} ({self.low:.0%}-{self.high:.0%})"

    def as_json(self) -> dict[str, Any]:
        return {**self._asdict(), "rate": self.rate if self.total else None}


def rate_of(calls: Iterable[tuple[str, bool]]) -> Rate:
    """The rate over pairs of a session id and whether the call was stopped, by Wilson's method."""
    totals, stops = Counter[str](), Counter[str]()
    for session_id, stopped in calls:
        totals[session_id] += 1
        stops[session_id] += stopped
    if not totals:
        return Rate(0, 0, 0.0, 1.0)
    share = stops.total() / totals.total()
    size = _effective_size(totals, stops, share)
    centre = (share + _Z**2 / (2 * size)) / (1 + _Z**2 / size)
    margin = _Z * math.sqrt(share * (1 - share) / size + _Z**2 / (4 * size**2)) / (1 + _Z**2 / size)
    return Rate(stops.total(), totals.total(), max(centre - margin, 0.0), min(centre + margin, 1.0))


def _effective_size(totals: Counter[str], stops: Counter[str], share: float) -> float:
    """How many independent calls these are worth: one mistake made ten times is not ten."""
    spread = sum((stops[session] - share * total) ** 2 for session, total in totals.items())
    if spread < 1e-9:
        return len(totals)
    return min(share * (1 - share) * totals.total() ** 2 / spread, totals.total())


def surely_above(upper: Rate, lower: Rate) -> bool:
    """Whether Newcombe's interval for the difference lies wholly above zero."""
    margin = math.hypot(upper.rate - upper.low, lower.high - lower.rate)
    return upper.rate - lower.rate > margin
