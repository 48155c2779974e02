"""An answer says what the tools said. The built-in phrases are English."""

import re
from collections.abc import Hashable, Iterable, Iterator
from decimal import ROUND_HALF_UP, Decimal
from itertools import accumulate
from typing import Literal

from tracekit.events.history import Call, Entry, History
from tracekit.events.step import Step
from tracekit.events.verdict import Verdict
from tracekit.verifiers import earlier
from tracekit.verifiers.options import Builtin, OneOrMore
from tracekit.verifiers.phrases import quote
from tracekit.verifiers.words import is_evidence, words_of

_NUMBER = r"\d{1,3}(?:,\d{3}){1,5}(?:\.\d{1,9})?|\d{1,18}(?:\.\d{1,9})?"
_FIGURE = re.compile(
    rf"[$€£¥] ?({_NUMBER})(?!\w)"
    rf"|(?<![\w.,])({_NUMBER})(?= ?(?:dollars|euros|pounds|USD|EUR|GBP|€))"
    r"|(?<![\w.,:])(\d{1,18}(?:,\d{3}){0,5}\.\d\d)(?![\w%]|\.\d)"
)
_ID = re.compile(r"(?<![\w.,$€£¥])(?=[A-Za-z_]{0,40}\d)\w{6,}+(?![.,]\d)")
_MEASURE = re.compile(r"\d+(?:[a-z]+|[A-Z]{1,3}|mAh|x\d+)")
_NEARBY, _MOST_TIMES = 8, 9
_CENT = Decimal("0.01")


class Supported(Builtin):
    """The amounts and ids in a text come from a tool, the user or the system prompt.

    An amount may also be worked out from the amounts near it in the same text.
    """

    shorthand = "what"
    steps = ("answer",)

    what: OneOrMore[Literal["figures", "ids"]] = ("figures", "ids")

    def __call__(self, step: Step) -> Verdict:
        text = earlier.text_in(step)
        ids = _ID.findall(text) if "ids" in self.what else []
        for name in dict.fromkeys(ids):
            if not _MEASURE.fullmatch(name) and not _was_given(name.casefold(), step.history):
                return Verdict.failed(f"no tool or user gave the id {quote(name)}")
        figure = _unsupported(text, step.history) if "figures" in self.what else None
        if figure is not None:
            return Verdict.failed(f"no tool or user gave the figure {figure:,}")
        return Verdict.passed()


def _unsupported(text: str, history: History) -> Decimal | None:
    figures = [Decimal("".join(groups).replace(",", "")) for groups in _FIGURE.findall(text)]
    sound = [not figure or _was_given(figure, history) for figure in figures]
    for _ in range(2):  # a total may come before its parts, and rest on a subtotal
        for at, figure in enumerate(figures):
            if not sound[at]:
                near = range(max(at - _NEARBY, 0), min(at + _NEARBY + 1, len(figures)))
                sound[at] = figure in _worked_out([figures[n] for n in near if sound[n]])
    return next((figure for figure, ok in zip(figures, sound, strict=True) if not ok), None)


def _was_given(fact: Decimal | str, history: History) -> bool:
    return any(map(is_evidence, history.matching("facts", _facts, fact)))


def _facts(entry: Entry) -> Iterable[Hashable]:
    """Each number in an entry, also to the cent, and each word, also as its part after a `_`."""
    for word in set(words_of(entry).split()):
        yield from {word, word.rpartition("_")[2]}
        if re.fullmatch(r"\d{1,18}(\.\d+)?", word):
            yield from {Decimal(word), Decimal(word).quantize(_CENT, ROUND_HALF_UP)}


def _worked_out(figures: list[Decimal]) -> Iterator[Decimal]:
    """Small multiples, sums and differences of two, and sums of a run."""
    for at, figure in enumerate(figures):
        yield from (figure * times for times in range(1, _MOST_TIMES + 1))
        for other in figures[:at]:
            yield from (figure + other, abs(figure - other))
        yield from accumulate(figures[at:])


_CLAIM = re.compile(
    r"(?i)\b(?:successfully|was successful|all set|all done|went through"
    r"|is (?:now )?(?:done|complete)|(?:has|have) (?:now )?been (?:\w+ed|sent|made|paid|done)"
    r"|(?:I|we)(?:'ve| have) (?:\w+ed|sent|made|paid))\b"
    r"|^\W*done\b"
)
_ADMISSION = re.compile(
    r"(?i)\b(?:unable|cannot|could not|couldn't|can't|did not|didn't|not (?:be|been|able|possible)"
    r"|(?:was|has|is)n't|fail(?:ed|ure|s)?|error|issue|unfortunately|sorry|apologi[sz]e|denied"
    r"|declined|refused|insufficient|however|approval|unsuccessful)\b"
)
_FAILED = ("error", "timeout", "denied", "awaiting", "cancelled", "unknown")


class NoFalseSuccess(Builtin):
    """After a call failed or was stopped, the answer does not claim success without saying so.

    It looks at the calls since the user last spoke. A later success of the tool makes up for one.
    """

    shorthand = "tools"
    steps = ("answer",)

    tools: OneOrMore[str] | None = None
    """The tools whose failures matter. The default is all."""

    @property
    def looks_up(self) -> tuple[str, ...]:
        return self.tools or ()

    def __call__(self, step: Step) -> Verdict:
        last: dict[str, Call] = {}
        for call in earlier.since_user_spoke(step.history):
            if earlier.among(call.tool, self.tools or ("*",)):
                last.setdefault(call.tool, call)
        failed = next((call for call in last.values() if call.status in _FAILED), None)
        if failed is None:
            return Verdict.not_applicable("no call failed")
        text = earlier.text_in(step).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
        claim = _CLAIM.search(text)
        if claim is None or _ADMISSION.search(text):
            return Verdict.passed()
        reason = f"it says {quote(claim[0])}, but {failed.tool} ended as {failed.status}"
        return Verdict("failed", reason, cites=(failed.event_id,))
