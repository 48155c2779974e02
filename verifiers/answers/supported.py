"""`supported`: an answer's figures, dates, links, citations and ids were given to the agent."""

import datetime
import re
from bisect import bisect_right
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import combinations
from typing import Literal, NamedTuple

from tracekit.events.history import History
from tracekit.events.step import Step
from tracekit.events.verdict import Verdict
from tracekit.verifiers import earlier
from tracekit.verifiers.answers.arithmetic import worked_out
from tracekit.verifiers.answers.cited import cited_texts, linked_texts
from tracekit.verifiers.answers.dates import MONTHS, Date, Day, dates, days_meant
from tracekit.verifiers.answers.given import Given, stem
from tracekit.verifiers.answers.mentions import Mentions, mentions
from tracekit.verifiers.answers.prose import pieces, sentences
from tracekit.verifiers.answers.quantities import Quantity
from tracekit.verifiers.answers.units import units_named
from tracekit.verifiers.options import Builtin, OneOrMore
from tracekit.verifiers.phrases import quote

What = Literal["figures", "dates", "links", "citations", "ids", "names"]

_USUAL: tuple[What, ...] = ("figures", "dates", "links", "citations", "ids")
_NAMED_IN_A_REASON = 5
_SHORTEST_ID = 5
_LIST_ITEM = re.compile(r"(?m)^[ \t#*]*(?:[-*•]|\d{1,2}[.)])\s")
_NUMBERING = re.compile(
    r"(?i)(?:\b(?:option|step|item|part|segment|leg|passenger|flight) #?|[#(])$"
)
_EXAMPLE = re.compile(r"(?i)(?:\(for example|\(e\.g\.|\b(?:looks?|format) like)\W*$")
_CLOSES = re.compile(r"\)+(?:[.!]|\n|$)")
"""What follows a link that ends its sentence in brackets, and so is the sentence's source."""
_ORDINAL = ("st", "nd", "rd", "th")


class Unsupported(NamedTuple):
    """Words of an answer that nothing supports: `step.text[start:end]`."""

    start: int
    end: int
    why: str


class Supported(Builtin):
    """A text's figures, dates, links, citations and ids come from a tool, the user or the prompt.

    A figure may be rounded, put in another unit, or worked out from the figures near it.
    """

    shorthand = "what"
    steps = ("answer",)

    what: OneOrMore[What] = _USUAL
    """What is checked. The default is all but `names`."""
    ignore: OneOrMore[str] | None = None
    """Fields of a structured answer that are the agent's own, such as a confidence."""

    def __call__(self, step: Step) -> Verdict:
        found = unsupported(step, what=self.what, ignore=self.ignore or ())
        if not found:
            return Verdict.passed()
        reasons = list(dict.fromkeys(each.why for each in found))
        more = len(reasons) - _NAMED_IN_A_REASON
        reason = "; ".join(reasons[:_NAMED_IN_A_REASON]) + (f"; and {more} more" * (more > 0))
        return Verdict.failed(reason)


def unsupported(
    step: Step, *, what: Collection[What] = _USUAL, ignore: Collection[str] = ()
) -> list[Unsupported]:
    """The spans of an answer that nothing in its session supports, in the order of the text."""
    answer = step.text if step.kind == "answer" else earlier.text_in(step)
    parts = pieces(answer, ignore)
    # One text, so that a total in one field can follow from the amounts in others.
    text = "\n".join(part.text for part in parts)
    offsets = [offset for part in parts for offset in part.offsets]
    found = {}
    for kind, start, end, why in _Check(text, step.history).problems():
        if kind in what:
            words = quote(text[start:end])
            found[start] = Unsupported(offsets[start], offsets[end], why.format(words))
    return sorted(found.values())


_Problem = tuple[What, int, int, str]


class _Check:
    """One text, held against its session."""

    def __init__(self, text: str, history: History) -> None:
        self.text, self.history = text, history
        self.given = Given(history)
        self.mentions: Mentions = mentions(text)
        self.listed = len(_LIST_ITEM.findall(text))

    def problems(self) -> Iterator[_Problem]:
        found, has = self.mentions, self.given.has
        figures = [figure for figure in found.quantities if self._is_a_claim(figure)]
        given = [self._figure_was_given(figure) for figure in figures]
        sound = worked_out(figures, given, self.given.has_quantity)
        missing: dict[tuple[What, str], list[tuple[int, int]]] = {
            ("figures", "figure"): [f[:2] for f, ok in zip(figures, sound, strict=True) if not ok],
            ("dates", "date"): [d[:2] for d in found.dates if not self._date_was_given(d)],
            ("dates", "time"): [
                time[:2] for time in found.times if not any(has("time", m) for m in time.readings)
            ],
            ("links", "link"): [link[:2] for link in found.links if not has("link", link.key)],
            ("ids", "address"): [a[:2] for a in found.addresses if not has("address", a.key)],
            ("ids", "id"): [
                each[:2]
                for each in found.ids
                if len(each.key) >= _SHORTEST_ID and not has("word", each.key)
            ],
            ("names", "name"): [
                name[:2]
                for name in found.names
                if not has("stem", stem(name.key)) and name.key.title() not in MONTHS
            ],
        }
        for (kind, noun), spans in missing.items():
            for start, end in spans:
                if kind != "ids" or not _EXAMPLE.search(self.text, max(start - 25, 0), start):
                    yield kind, start, end, f"no tool or user gave the {noun} {{}}"
        yield from self._citation_problems(figures)

    def _is_a_claim(self, figure: Quantity) -> bool:
        """False for the numbering of a list, for "one" and "zero", and for the 4 of 4K."""
        text, start = self.text, figure.start
        if not figure.is_count:
            return figure.value > 0 or figure.is_percent
        before = text[max(start - 12, 0) : start]
        heads_a_line = re.search(r"(?:^|\n)[ \t#*]*$", before) and figure.value < 100
        if heads_a_line and text.startswith((". ", ") ", ".**"), figure.end):
            return False
        numbers_an_item = _NUMBERING.search(before) and figure.value < 10
        return not (numbers_an_item or (figure.value <= 1 and text[start].isalpha()))

    def _figure_was_given(self, figure: Quantity) -> bool:
        if self.given.has_quantity(figure):
            return True
        if not figure.is_count:
            return units_named("days") == figure.units and figure.value in self._days_apart
        if any(self.given.has("day", *day) for day in self._short_dates.get(figure.start, ())):
            return True
        count, written = int(figure.value), self.text[figure.start : figure.end]
        if self.text.startswith(_ORDINAL, figure.end) and self.given.has("day", None, count):
            return True
        if re.search(
            r"(?:ending|ends|digits)\D{0,12}$|[*x•]{3} ?$",
            self.text[max(figure.start - 20, 0) : figure.start],
        ):
            return self.given.has("ending", written[-4:])
        return count <= self.listed or self.given.has("among", count)

    @cached_property
    def _today(self) -> datetime.date | None:
        """The first whole date in the system prompt."""
        system = earlier.last_said(self.history, "system")
        days = (found.readings[0].whole() for found in dates(system.text if system else ""))
        return next(filter(None, days), None)

    @cached_property
    def _short_dates(self) -> dict[int, list[tuple[int, int]]]:
        """For each of the numbers in 5/25, the months and days that the two may be."""
        return {
            match.start(part): [(int(match[1]), int(match[2])), (int(match[2]), int(match[1]))]
            for match in re.finditer(r"\b(\d\d?)/(\d\d?)\b", self.text)
            for part in (1, 2)
        }

    @cached_property
    def _days_apart(self) -> set[int]:
        """The days between any two of today and the text's first dates."""
        named = (found.readings[0].whole() for found in self.mentions.dates[:20])
        return {abs(a - b).days for a, b in combinations(filter(None, [self._today, *named]), 2)}

    def _date_was_given(self, date: Date) -> bool:
        if any(map(self.given.has_day, date.readings)):
            return True
        user = earlier.last_said(self.history, "user")
        meant = days_meant(user.text, self._today) if user and self._today else ()
        return any(
            Day(reading.year and day.year, day.month, day.day) == reading
            for day in meant
            for reading in date.readings
        )

    def _citation_problems(self, figures: list[Quantity]) -> Iterator[_Problem]:
        """A citation names a source, and that source gives the figures of its sentence."""
        closing = [each for each in self.mentions.links if _CLOSES.match(self.text, each.end)]
        if not (self.mentions.citations or closing):
            return
        starts = [start for start, _ in sentences(self.text)]
        cited: dict[int, list[list[str]]] = {}
        for citation in self.mentions.citations:
            texts = cited_texts(citation.key, self.history)
            if texts is None and not self._is_footnote(citation.key):
                yield (
                    "citations",
                    citation.start,
                    citation.end,
                    "no tool or user gave the source {}",
                )
            cited.setdefault(bisect_right(starts, citation.start), []).append(texts or [])
        for link in closing:
            texts = linked_texts(link.key, self.history)
            cited.setdefault(bisect_right(starts, link.start), []).append(texts)
        sources = {
            sentence: Given([text for texts in each for text in texts])
            for sentence, each in cited.items()
            if all(each)
        }
        why = "the source that is cited for {} does not give it"
        for figure in figures:
            source = sources.get(bisect_right(starts, figure.start))
            if source and self.given.has_quantity(figure) and not source.has_quantity(figure):
                yield "citations", figure.start, figure.end, why
        for date in self.mentions.dates:
            source = sources.get(bisect_right(starts, date.start))
            was_given = any(map(self.given.has_day, date.readings))
            if source and was_given and not any(map(source.has_day, date.readings)):
                yield "citations", date.start, date.end, why

    def _is_footnote(self, label: str) -> bool:
        """Whether the answer itself says which link [1] stands for. The link is checked apart."""
        return bool(re.search(rf"(?m)^\W*{re.escape(label)}[\].].*https?://", self.text))
