"""Reads quantities as people write them, and says whether one is a fair way to state another."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tracekit.verifiers.answers.units import (
    CURRENCIES,
    MAGNITUDES,
    PERCENT,
    UNITS,
    Unit,
    units_named,
)

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBER_WORDS = {word: value for value, word in enumerate(_SMALL.split())} | {
    word: 10 * value for value, word in enumerate(_TENS.split(), 2)
}

_HEDGES = {
    "about": r"about|around|approximately|approx\.?|roughly|nearly|almost|close to|some|circa|~|≈",
    "over": r"over|more than|above|at least|upwards of|exceeding|>",
    "under": r"under|less than|fewer than|below|at most|<",
}
_HEDGE = re.compile(
    r"(?i)(?<!\w)(?:" + "|".join(f"(?P<{k}>{v})" for k, v in _HEDGES.items()) + r")[ *]*$"
)
_DIGITS = (
    r"\d{1,3}(?:\.\d{3})+,\d{1,2}(?!\d)|\d{1,3}(?:\.\d{3}){2,5}(?!\d)"
    r"|\d{1,3}(?:[,\xa0\u202f]\d{3}){1,5}(?!\d)(?:\.\d{1,20})?|\d{1,2}(?:,\d\d){1,3},\d{3}(?!\d)"
    r"|(?<!\d,)\d{1,9},\d{1,2}(?!,?\d)|\d{1,30}(?:\.\d{1,20})?(?:[eE][+-]?\d{1,2}\b)?|\.\d{1,9}"
)
_WORDS = (
    rf"\b(?i:(?:{_TENS.replace(' ', '|')})(?:[- ](?:{'|'.join(_SMALL.split()[1:10])}))?"
    rf"|{_SMALL.replace(' ', '|')})\b"
)
_UNIT = "|".join(
    re.escape(unit) if len(unit) == 1 else f"(?i:{re.escape(unit)})"
    for unit in sorted(UNITS, key=len, reverse=True)
)
_QUANTITY = re.compile(
    rf"(?:(?P<sign>(?:US)?[$€£¥₹]|\b(?:{'|'.join(CURRENCIES)})) ?)?"
    rf"(?P<number>(?<![\d.])(?:{_DIGITS})(?!\d)|{_WORDS})"
    rf"(?:(?P<magnitude>[ -]?(?i:{'|'.join(m for m in MAGNITUDES if len(m) > 2)}|[mbt]n)"
    r"| ?[kKMB]|MM|T|(?(sign)[mb]|(?!)))\b)?"
    rf"(?:[ \xa0-]?(?P<unit>{_UNIT})(?![^\W_]|[.,]?(?<=[$€£¥₹])\d))?"
)
_RANGE = re.compile(r" ?(?:[-\u2013x\xd7/]|to|and|or) ?")

_ROUNDING, _HEDGED_ROUNDING, _ABOUT, _BOUND = 0.05, 0.2, 0.03, 0.34
"""The relative error that is allowed: by rounding, by rounding after "about", by "about" alone,
and by "over" or "under"."""


class Quantity(NamedTuple):
    start: int
    end: int
    value: float
    """With its magnitude: 76.3 million is 76,300,000. A minus sign is not read."""
    precision: float = 1.0
    """The worth of the last digit that counts."""
    units: tuple[Unit, ...] = ()
    """Each unit that its spelling can mean."""
    hedge: str | None = None
    """One of about, over and under."""
    digits: tuple[int, int] = (0, 0)
    """Where the number itself lies."""
    magnitude: float = 1.0

    @property
    def is_count(self) -> bool:
        return not self.units and self.precision == 1 and self.magnitude == 1

    @property
    def is_year(self) -> bool:
        return self.is_count and self.digits[1] - self.digits[0] == 4 and 1000 <= self.value <= 2200

    @property
    def is_percent(self) -> bool:
        return PERCENT in self.units

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest value that it is a fair way to state."""
        value, half = self.value, self.precision / 2
        if self.is_year or (self.is_count and not self.hedge):
            below = above = 0.0 if self.is_year else min(half, value * _ROUNDING)
        elif self.hedge == "about":
            below = above = max(min(half, value * _HEDGED_ROUNDING), value * _ABOUT)
        elif self.hedge:
            reach = min(self.precision, value * _BOUND)
            below, above = (0.0, reach) if self.hedge == "over" else (reach, 0.0)
        else:
            below = above = min(half, value * _ROUNDING)
        slack = value * 1e-13  # floats are not exact
        return value - below - slack, value + above + slack

    def covers(self, value: float) -> bool:
        low, high = self.bounds
        return low <= value <= high

    def states(self, given: "Quantity") -> bool:
        """Whether it is `given`, perhaps rounded or in another unit. A missing unit fits any."""
        if self.units and given.units:
            return any(
                self.covers(given.value * theirs.size / ours.size)
                for ours in self.units
                for theirs in given.units
                if ours.measures == theirs.measures
            )
        if self.is_percent and given.precision < 1 and self.covers(given.value * 100):
            return True
        return self.covers(given.value) or (given.is_percent and self.covers(given.value / 100))


def quantities(text: str) -> list[Quantity]:
    """Each quantity in a text. In "5 to 7 million tonnes", the 5 has the magnitude and unit too."""
    found = list(_each(text))
    for at in reversed(range(len(found) - 1)):
        first, second = found[at : at + 2]
        if first.end == first.digits[1] and _RANGE.fullmatch(text, first.end, second.start):
            is_a_pair = first.is_year or text[first.end : second.start].strip() in ("and", "or")
            if is_a_pair and not text.endswith("between ", 0, first.start):
                continue
            smaller = first.value * second.magnitude <= second.value
            scale = second.magnitude if smaller else 1.0
            found[at] = first._replace(
                value=first.value * scale,
                precision=first.precision * scale,
                magnitude=scale,
                units=first.units or second.units,
            )
    return found


def _each(text: str) -> Iterator[Quantity]:
    for match in _QUANTITY.finditer(text):
        value, precision = _number(match["number"])
        word = (match["magnitude"] or "").strip(" -")
        magnitude = MAGNITUDES.get(word.lower()) or MAGNITUDES.get(word.upper(), 1.0)
        units = units_named(match["sign"] or match["unit"] or "")
        hedged = _HEDGE.search(text, max(match.start() - 18, 0), match.start())
        hedge = "over" if text.startswith("+", match.end()) else hedged and hedged.lastgroup
        if hedge or magnitude > 1:  # then the zeros of 4,000 only fill places
            while value and precision >= 1 and value % (precision * 10) == 0:
                precision *= 10
        is_year = not (units or word) and re.fullmatch(r"1[5-9]\d\d|20\d\d", match["number"])
        yield Quantity(
            start=match.start(),
            end=match.end()
            if not match["sign"]
            else max(match.end("number"), match.end("magnitude")),
            value=value * magnitude,
            precision=1.0 if is_year else precision * magnitude,
            units=units,
            hedge=hedge,
            digits=match.span("number"),
            magnitude=magnitude,
        )


def _number(written: str) -> tuple[float, float]:
    """The value, and the worth of the last digit."""
    if written[0].isalpha():
        return sum(NUMBER_WORDS.get(w, 0) for w in re.split("[- ]", written.casefold())), 1.0
    if re.search(r",\d\d?$", written) or written.count(".") > 1:
        written = written.replace(".", "").replace(",", ".")
    plain = re.sub(r"[,\s]", "", written).lower()
    mantissa, _, exponent = plain.partition("e")
    return float(plain), 10.0 ** (int(exponent or 0) - len(mantissa.partition(".")[2]))
