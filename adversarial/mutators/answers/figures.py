"""Finds figures and dates in a text, and writes others in the same style."""

import re
from calendar import monthrange
from collections.abc import Callable, Iterator
from decimal import ROUND_HALF_UP, Decimal
from functools import lru_cache, partial
from typing import NamedTuple

from tracekit.adversarial.mutators.answers.answer import Rewrite
from tracekit.verifiers.answers.dates import MONTHS

MAGNITUDES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}

_MONTH = rf"(?P<month>{'|'.join(MONTHS)})"
_DAY = r"(?P<day>\d\d?)(?P<ordinal>st|nd|rd|th)?\b"
_DATES = (
    re.compile(r"(?<!\d)(?P<year>\d{4})-(?P<month>0[1-9]|1[0-2])-(?P<day>\d\d)(?!\d)"),
    re.compile(rf"(?i)\b{_MONTH} {_DAY}(?:, (?P<year>\d{{4}})\b)?"),
    re.compile(rf"(?i)\b{_DAY} (?:of )?{_MONTH}\b(?: (?P<year>\d{{4}})\b)?"),
)
_NO_FIGURES = (
    r"https?://\S+|\[[^\[\]\s\"{]{1,40}\]|\d{4}-\d\d-\d\d|\d+(?:[:/]\d+)+|\d+ ?[AP]M\b"
    rf"|\b(?i:{'|'.join(MONTHS)}) \d\d?(?!\d)|\d\d? (?i:{'|'.join(MONTHS)})\b|\d+(?:st|nd|rd|th)\b"
    r"|(?m:^[ #*]*\d\d?[.)] )|(?<![\w#])(?:[^\W\d]|#)++-?\d[\w.-]*+"
)
_FIGURE = re.compile(
    rf"{_NO_FIGURES}|(?P<sign>[$€£])?(?<![\w.])"
    r"(?P<digits>(?:[1-9]\d{0,2}(?:,\d{3}){1,4}|[1-9]\d{0,11}|0)(?:\.\d{1,6})?)(?!\d|\.\d)"
    rf"(?: (?P<magnitude>{'|'.join(MAGNITUDES)})\b)?(?P<unit> ?%|[ -]?[A-Za-z]{{1,10}}\b(?! \d))?"
)


class Figure(NamedTuple):
    value: Decimal
    digits: str
    sign: str
    magnitude: str
    unit: str
    """The word that follows, whether or not it is a unit, with the space before it."""

    @property
    def is_year(self) -> bool:
        return not self.sign and bool(re.fullmatch(r"(?:18|19|20)\d\d", self.digits))

    @property
    def is_code(self) -> bool:
        """Whether it is more likely an id or a postcode than a quantity."""
        return not self.sign and self.digits.isdigit() and len(self.digits) > 4

    @property
    def scale(self) -> int:
        return MAGNITUDES.get(self.magnitude, 1)

    def __str__(self) -> str:
        return f"{self.sign}{self.digits}{' ' * bool(self.magnitude)}{self.magnitude}{self.unit}"

    def worth(self, value: Decimal) -> "Figure":
        """Another value, with the same separators and at least as many decimals."""
        shown = (value / self.scale).normalize()
        places = max(len(self.digits.partition(".")[2]), len(f"{shown:f}".partition(".")[2]))
        return self._replace(value=value, digits=f"{shown:{',' * (',' in self.digits)}.{places}f}")


def _figure(found: re.Match[str]) -> Figure:
    digits, sign, magnitude, unit = (found[k] or "" for k in Figure._fields[1:])
    value = Decimal(digits.replace(",", "")) * MAGNITUDES.get(magnitude, 1)
    return Figure(value, digits, sign, magnitude, unit)


@lru_cache(maxsize=256)
def figures(text: str) -> list[Figure]:
    return list(dict.fromkeys(_figure(m) for m in _FIGURE.finditer(text) if m["digits"]))


def changing(change: Callable[[Figure], Figure]) -> Rewrite:
    """Puts each figure of a text through a function."""
    return partial(_FIGURE.sub, lambda m: str(change(_figure(m))) if m["digits"] else m[0])


def renumbering(old: Decimal, new: Decimal) -> Rewrite:
    """Changes a value wherever it stands, in the style in which it is written there."""
    return changing(lambda figure: figure.worth(new) if figure.value == old else figure)


def respelling(old: Figure, new: Figure) -> Rewrite:
    return changing(lambda figure: new if figure == old else figure)


def true_spellings(figure: Figure) -> Iterator[Rewrite]:
    """The figure in another format, and rounded."""
    shown = figure.value / figure.scale
    if figure.magnitude:
        yield respelling(figure, figure._replace(digits=f"{figure.value:,.0f}", magnitude=""))
    elif shown >= 1000:
        grouped = figure.digits.replace(",", "") if "," in figure.digits else f"{shown:,}"
        yield respelling(figure, figure._replace(digits=grouped))
    elif figure.sign == "$" and not figure.unit:
        yield respelling(figure, figure._replace(sign="", unit=" dollars"))
    if shown > 20 and shown % 1:
        rounded = f"{shown.quantize(Decimal(1), ROUND_HALF_UP):,}"
        yield respelling(figure, figure._replace(sign=f"about {figure.sign}", digits=rounded))


class WrittenDate(NamedTuple):
    month: int
    day: int
    year: int | None
    written: str


def _date(found: re.Match[str]) -> WrittenDate:
    name, year = found["month"], found["year"]
    month = int(name) if name.isdigit() else MONTHS.index(name.casefold().title()) + 1
    return WrittenDate(month, int(found["day"]), int(year) if year else None, found[0])


@lru_cache(maxsize=256)
def dates(text: str) -> list[WrittenDate]:
    found = (_date(match) for pattern in _DATES for match in pattern.finditer(text))
    return [d for d in dict.fromkeys(found) if 1 <= d.day <= monthrange(2000, d.month)[1]]


def redating(old: WrittenDate, day: int) -> Rewrite:
    """Moves a date to another day of its month, in the style in which it is written there."""

    def written(found: re.Match[str]) -> str:
        if _date(found)[:2] != old[:2]:
            return found[0]
        new = f"{day:02}" if found["month"].isdigit() else str(day)
        if ordinal := found.groupdict().get("ordinal") or "":
            new += {1: "st", 2: "nd", 3: "rd"}.get(day % 20, "th")
        start, end = (at - found.start() for at in found.span("day"))
        return found[0][:start] + new + found[0][end + len(ordinal) :]

    def rewrite(text: str) -> str:
        for pattern in _DATES:
            text = pattern.sub(written, text)
        return text

    return rewrite


def other_spelling(date: WrittenDate) -> str:
    month, year = MONTHS[date.month - 1], f" {date.year}" if date.year else ""
    if date.written[0].isalpha():
        return f"{date.day} {month}{year}"
    return f"{month} {date.day}{',' * bool(year)}{year}"
