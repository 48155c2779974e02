"""Reads dates and times of day as people and programs write them."""

import re
from collections.abc import Iterator
from datetime import date, timedelta
from typing import NamedTuple

from tracekit.verifiers.answers.prose import blanked

MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTH_NUMBERS = {name[:3].lower(): number for number, name in enumerate(MONTHS, 1)}

_NAMES = "|".join([*MONTHS, "Sept", *(name[:3] for name in MONTHS)])
_MONTH = rf"\b(?P<month>(?i:{_NAMES}))\b\.?"
_DAY = r"(?P<day>3[01]|[12]\d|0?[1-9])(?:st|nd|rd|th)?(?![\w%]|[.,:]\d)"
_UNTIL = _DAY.replace("<day>", "<until>")
_YEAR = r"(?P<year>[12]\d{3})(?![\d%]|[.,]\d)"
_START = r"(?<![\w$€£.:])"
_DATES = tuple(
    map(
        re.compile,
        (
            r"(?<![\d.])(?P<year>[12]\d{3})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)(?!\d)",
            _START + r"(?P<first>\d\d?)([-/.])(?P<second>\d\d?)\2" + _YEAR,
            _START + r"(?<!/)(?P<first>\d\d?)/(?P<second>\d\d?)/(?P<year>\d\d)(?![\w/])",
            rf"{_START}{_DAY}(?: ?[-\u2013] ?{_UNTIL})?(?: of |[ -]){_MONTH}"
            rf"(?:(?:, | |-){_YEAR}|(?! \d\d?\b(?!:)))",
            rf"{_MONTH} (?:the )?{_DAY}(?: ?[-\u2013] ?{_UNTIL})?(?: ?,? {_YEAR})?",
            rf"{_MONTH}(?:,| of)? {_YEAR}",
            rf"{_START}{_YEAR}, {_MONTH}",
            rf"{_START}(?<!-)(?P<year>(?:19|20)\d\d)-(?P<month>0[1-9]|1[0-2])(?![\w-])",
        ),
    )
)
_YEAR_FIRST = re.compile(rf"{_START}{_YEAR}, {_MONTH} {_DAY}(?!,? \d{{4}})")
_TIME = re.compile(
    r"(?<![\d:.$])(?<![^\WT])(?P<hour>2[0-4]|[01]?\d)"
    r"(?::(?P<minute>[0-5]\d)(?::[0-5]\d(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)?)?(?![\d:]))?"
    r"(?: ?(?P<half>[AaPp])(?:[Mm]\b|\.[Mm]\.)|(?(minute)|(?!)))"
)


class Day(NamedTuple):
    """A date, of which the year or the day may be left out."""

    year: int | None
    month: int
    day: int | None

    def whole(self) -> date | None:
        try:
            return date(self.year or 0, self.month, self.day or 0)
        except ValueError:
            return None


class Date(NamedTuple):
    start: int
    end: int
    readings: tuple[Day, ...]
    """Two for 3/4/2024, and otherwise one."""


class Time(NamedTuple):
    start: int
    end: int
    readings: tuple[int, ...]
    """Minutes since midnight. Two for 5:30, which may be in the afternoon."""


def dates(text: str) -> list[Date]:
    """Each date in a text. "May 20-22" is two, at the same place."""
    found: list[Date] = []
    for pattern in (_YEAR_FIRST, *_DATES) if re.search(r"\d", text) else ():
        new = [each for match in pattern.finditer(text) for each in _read(match)]
        if new:
            found += new
            text = blanked(text, [each[:2] for each in new])
    return sorted(found, key=lambda each: each.start)


def _read(match: re.Match[str]) -> Iterator[Date]:
    parts = match.groupdict()
    year = int(parts["year"].rjust(4, "\0").replace("\0\0", "20")) if parts["year"] else None
    if "first" in parts:
        first, second = int(parts["first"]), int(parts["second"])
        either = dict.fromkeys([Day(year, first, second), Day(year, second, first)])
        if real := tuple(day for day in either if day.whole()):
            yield Date(*match.span(), real)
        return
    name = parts["month"]
    if name in ("may", "march", "mar") and not year and not re.search(r"\d[snrt]", match[0]):
        return  # "5 may fail"
    month = int(name) if name.isdigit() else _MONTH_NUMBERS.get(name[:3].casefold(), 0)
    days: list[int | None] = [int(day) for key in ("day", "until") if (day := parts.get(key))]
    end = match.end() - match[0].endswith(".")
    if 1 <= month <= 12:
        yield from (Date(match.start(), end, (Day(year, month, d),)) for d in days or [None])


def times(text: str) -> list[Time]:
    found = []
    for match in _TIME.finditer(text):
        hour, minute = int(match["hour"]), int(match["minute"] or 0)
        if match["half"]:
            hours = [hour % 12 + 12 * (match["half"] in "Pp" or hour > 12)]
        else:
            either = hour <= 12 and not match["hour"].startswith("0") and match[0].count(":") == 1
            hours = [hour % 24, (hour + 12) % 24] if either else [hour % 24]
        found.append(Time(*match.span(), tuple(60 * each + minute for each in hours)))
    return found


def days_meant(words: str, today: date) -> Iterator[date]:
    """The dates that "tomorrow", "yesterday" or a weekday in these words can mean."""
    said = set(re.findall(r"[a-z]+", words.lower()))
    for offset in range(-7, 15):
        day = today + timedelta(offset)
        name = {-1: "yesterday", 1: "tomorrow"}.get(offset)
        if name in said or _WEEKDAYS[day.weekday()] in said:
            yield day
