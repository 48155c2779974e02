"""Folds a call that is made again and again, with what happens in between, into one stretch."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from tracekit.dashboards.data.story import Row

LOOP = 5
"""This many equal calls are a loop, on the overview too."""

_MOST_BETWEEN = 4


class Stretch(NamedTuple):
    """Neighbouring rows that are shown as one. `repeats` are those that make the same call."""

    rows: Sequence[Row]
    repeats: Sequence[Row]

    @property
    def first(self) -> Row:
        return self.rows[0]

    @property
    def is_loop(self) -> bool:
        return len(self.repeats) > 1

    @property
    def other_calls(self) -> dict[str, list[Row]]:
        """The calls between the repeats, by tool."""
        repeated = {row.number for row in self.repeats}
        found: dict[str, list[Row]] = {}
        for row in self.rows:
            if row.is_call and row.number not in repeated:
                found.setdefault(row.head.name or "", []).append(row)
        return found


def loops(rows: Sequence[Row]) -> list[Stretch]:
    """Each call that is made often with the same arguments, whatever happens in between.

    These are the overview's loops. A stretch folds only those repeats that lie close together.
    """
    alike = defaultdict(list)
    for row in rows:
        if row.call_text is not None:
            alike[row.call_text].append(row)
    repeated = (same for same in alike.values() if len(same) >= LOOP)
    return [Stretch(rows[same[0].number : same[-1].number + 1], same) for same in repeated]


def stretches(rows: Sequence[Row]) -> Iterator[Stretch]:
    """Each row in one stretch. A fold never hides a user's message or a problem of its own."""
    shapes = [_shape(row) for row in rows]
    counts = Counter(shapes)
    start = 0
    while start < len(rows):
        repeats = [start]
        for at in range(start + 1, len(rows) if counts[shapes[start]] >= LOOP else 0):
            if shapes[at] == shapes[start]:
                repeats.append(at)
            elif at - repeats[-1] > _MOST_BETWEEN or _stands_out(rows[at], counts[shapes[at]]):
                break
        repeats = repeats if len(repeats) >= LOOP else [start]
        yield Stretch(rows[start : repeats[-1] + 1], [rows[at] for at in repeats])
        start = repeats[-1] + 1


def _shape(row: Row) -> Hashable:
    if row.call_text is None or row.children:
        return row.number
    problem = row.problem and (row.problem.kind, row.problem.rule)
    return row.call_text, row.status, problem


def _stands_out(row: Row, alike: int) -> bool:
    if row.problem or row.status == "awaiting" or row.children:
        return alike < LOOP
    return not row.is_call and row.head.kind != "model_response"
