"""Which figures of an answer follow from the supported figures near them."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, combinations

from tracekit.verifiers.answers.quantities import Quantity
from tracekit.verifiers.answers.units import CURRENCIES

_NEARBY, _MOST_TIMES = 8, 9


def worked_out(
    figures: Sequence[Quantity], given: Sequence[bool], was_given: Callable[[Quantity], bool]
) -> list[bool]:
    """For each figure, whether it was given or follows from those that were."""
    sound = list(given)
    for _ in range(2):  # a total may come before its parts, and rest on a subtotal
        for at, figure in enumerate(figures):
            if not sound[at] and not figure.is_year:
                near = range(max(at - 3 * _NEARBY, 0), min(at + 3 * _NEARBY + 1, len(figures)))
                others = [n for n in near if sound[n] and not figures[n].is_year]
                others.sort(key=lambda n: (_measures(figures[n]) != _measures(figure), abs(n - at)))
                parts = [figures[n] for n in sorted(others[: 2 * _NEARBY])]
                sound[at] = any(map(figure.covers, _results(figure, parts))) or any(
                    map(was_given, _unshown_parts(figure, parts))
                )
    return sound


def _unshown_parts(figure: Quantity, parts: list[Quantity]) -> Iterator[Quantity]:
    """The amounts that would make a figure the difference from one that is shown.

    Only with cents. Among whole amounts, some difference would fit nearly any figure.
    """
    if _has_cents(figure):
        for part in filter(_has_cents, parts):
            for value in (part.value + figure.value, abs(part.value - figure.value)):
                yield figure._replace(value=value, hedge=None)


def _has_cents(figure: Quantity) -> bool:
    return _measures(figure) == "money" and figure.precision == 0.01 and figure.value % 1 > 0


def _measures(figure: Quantity) -> str:
    """An amount with cents is money, with or without a sign."""
    measures = figure.units[0].measures if figure.units else ""
    return (
        "money"
        if measures in CURRENCIES or (not measures and figure.precision == 0.01)
        else measures
    )


def _results(figure: Quantity, parts: list[Quantity]) -> Iterator[float]:
    """Sums and differences of its like. For money also multiples, and for a percentage, ratios."""
    size = figure.units[0].size if figure.units else 1.0
    alike = [
        part.value * (part.units[0].size if part.units else 1.0) / size
        for part in parts
        if _measures(part) == _measures(figure)
    ]
    for first, second in combinations(alike, 2):
        yield from (first + second, abs(first - second))
    for at in range(len(alike)):
        yield from accumulate(alike[at:])
    if _measures(figure) == "money":
        counts = {*range(2, _MOST_TIMES + 1), *(part.value for part in parts if part.is_count)}
        shares = {part.value / 100 for part in parts if part.is_percent}
        yield from (amount * times for amount in alike for times in counts | shares)
    if figure.is_percent:
        yield from (100 - share for share in alike)
        for one, other in combinations([p for p in parts if p.value and not p.is_percent], 2):
            if _measures(one) == _measures(other):
                low, high = sorted((one.value, other.value))
                yield from (100 * low / high, 100 * (high - low) / low, 100 * (high - low) / high)
