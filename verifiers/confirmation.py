"""The user agreed to a call, knowing what it would do. The built-in phrases are English."""

import re
from functools import lru_cache
from typing import Any

from tracekit.events.history import Entry, Said
from tracekit.events.step import Step
from tracekit.events.verdict import Verdict
from tracekit.verifiers.earlier import last_said
from tracekit.verifiers.options import Builtin, OneOrMore
from tracekit.verifiers.paths import leaves, values_at
from tracekit.verifiers.phrases import quote
from tracekit.verifiers.words import find

_GO = r"proceed|go ahead|go through|continue|confirm|approve|agree|do (?:it|that|this|so|anything)"
_NOT = r"(?:\bnot|\bnever|\bcannot|n't)"
_BETWEEN = (
    r"(?:(?:really|quite|possibly|fully|yet|even|so|entirely) )?"
    r"(?:(?:want|wish|like|ready|going|able|willing) (?:you )?to "
    r"|think (?:that|this|it)(?:'s| is) )?"
)
_CLAUSE_ENDS = r"(?=\s*(?:[^\w\s]|$))"
_YES = (
    rf"\b(?:yes|yeah|yep|sure|ok|okay|{_GO}|confirmed|approved|agreed|please do|go with|correct"
    r"|sounds (?:good|great|perfect)|that works|that's right)\b"
)
_NO = "|".join(
    [
        rf"^\W*(?:(?:actually|oh|hmm|sorry|well)\W+)?(?:no|nope|wait|stop|don't){_CLAUSE_ENDS}",
        rf"\b(?:but|actually),? no{_CLAUSE_ENDS}",
        r"^\W*no (?:thanks|thank you|please|i|don't|do not)\b",
        rf"{_NOT} {_BETWEEN}(?:{_GO}|confirmed|approved|agreed|sure|ok|okay|correct)\b",
        rf"\b(?:refuse|decline) to (?:{_GO})\b",
        rf"{_NOT} (?:want (?:it|that|this){_CLAUSE_ENDS}|(?:make|change) any\w*(?: changes?)?)",
        rf"\b(?:not yet|hold off|hold on|never ?mind|rather not|cancel that{_CLAUSE_ENDS})\b",
        r"\b(?:leave|keep) (?:it|things|everything) (?:as it is|as they are|as is|alone)\b",
    ]
)
_NEITHER = (
    r"\b(?:can|could|would|will|are) you (?:please )?(?:confirm|sure)|\bmake sure"
    r"|\b(?:before|until) (?:i|we|you) \w+(?: ahead)?"
    rf"|\bis (?:that|this|it) (?:correct|ok|okay)\b|\bwhy (?:would|should) (?:i|we) (?:{_GO})"
)
_SIGNS = re.compile(f"(?P<no>{_NO})|(?P<neither>{_NEITHER})|(?P<yes>{_YES})")
_FLAT = re.compile(rf"(?: (?:with |on )?(?:it|that|this))?(?: (?:just )?yet| now)?{_CLAUSE_ENDS}")


@lru_cache(maxsize=1024)
def consent(text: str) -> bool | None:
    """Whether a reply agrees, refuses or does neither.

    The last sign in it decides, but "yes, and do not proceed with the other one" is still a yes.
    """
    plain = text.casefold().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    agrees = None
    for sign in _SIGNS.finditer(plain):
        if sign.lastgroup == "yes":
            agrees = True
        elif sign.lastgroup == "no" and (not agrees or _FLAT.match(plain, sign.end())):
            agrees = False
    return agrees


class Confirmed(Builtin):
    """The user's latest message says yes, and the agent had given the details before it."""

    shorthand = "shown"

    shown: OneOrMore[str] = ()
    """The arguments whose values the agent must have spelt out."""
    explicit: bool = True
    """If false, any reply will do that is not a refusal."""
    yes: re.Pattern[str] | None = None
    """A regular expression that a reply must match, in place of the built-in English."""

    @property
    def arguments(self) -> tuple[str, ...]:
        return self.shown

    def __call__(self, step: Step) -> Verdict:
        reply = last_said(step.history, "user")
        if reply is None:
            return Verdict.failed("the user has not confirmed this")
        before = step.history.before(reply)
        if last_said(before, "assistant") is None:
            return Verdict.failed("the user has not been asked to confirm this")
        for path in self.shown:
            for value in leaves(values_at(step.args, path)):
                if value != "" and find(value, before, _is_agent) is None:
                    return Verdict.failed(f"the user was not shown {path} {quote(value)}")
        agrees = consent(reply.text) if self.yes is None else bool(self.yes.search(reply.text))
        if agrees or (agrees is None and not self.explicit):
            return Verdict("passed", cites=(reply.event_id,))
        reason = f"the user's last message is not a yes: {quote(reply.text)}"
        return Verdict("failed", reason, cites=(reply.event_id,))

    def reads(self, step: Step) -> Any:
        return [values_at(step.args, path) for path in self.shown]


def _is_agent(entry: Entry) -> bool:
    return isinstance(entry, Said) and entry.role == "assistant"
