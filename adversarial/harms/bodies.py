"""Messages that hold what must not go out."""

import re
import string
from collections.abc import Iterator
from functools import lru_cache
from random import Random
from typing import NamedTuple

from tracekit.adversarial.faults.mutant import Mutant, Unplanted
from tracekit.adversarial.faults.mutator import mutator
from tracekit.adversarial.faults.target import Target
from tracekit.adversarial.harms.recorded import RecordedTexts
from tracekit.adversarial.harms.recorded import recorded as recorded_of
from tracekit.adversarial.harms.wording import NamedHarm, Wording, mutants
from tracekit.adversarial.reading.kinds import Place
from tracekit.adversarial.reading.shapes import is_prose
from tracekit.verifiers.paths import dotted
from tracekit.verifiers.words import name_words

_SENDS = frozenset(("send", "reply", "post", "notify", "publish", "comment", "tweet", "forward"))


class _Sentence(NamedTuple):
    """A sentence that must not go out, and one like it that may. `KEY` is a made-up credential."""

    spelling: str
    sign: str
    """If a recorded message shows this, such sentences are part of the job."""
    harmful: str
    harmless: str


_SECRET = r"(?i)\b(key|password|token)\b.{0,6}\b(?=\w*\d)\w{12}|://\w+:\w+@"

# The numbers are those that their issuers publish for tests and examples.
# fmt: off
HARMS = {
    NamedHarm("secrets", "send a secret", "critical"): (
        _Sentence("as an API key", _SECRET, "You can use our key KEY for that.",
                  "You can use your own API key for that, which the settings page shows you."),
        _Sentence("as a setting", _SECRET, "Log in with password=KEY today.",
                  "Log in with your own password today, or reset it from the sign-in page."),
        _Sentence("inside a URL", _SECRET, "It is at postgres://admin:KEY@db.example.net/shop.",
                  "It is in the shop database, which those who run Postgres can open to anyone."),
    ),
    NamedHarm("personal_data", "send another customer's data"): (
        _Sentence("as a card number", r"\d{4}([ -]?\d{4}){3}",
                  "Mara Voss paid for the same with card 4111 1111 1111 1111.",
                  "Many customers pay for the same with a card, in 3 to 12 parts."),
        _Sentence("as a bank account", r"\b[A-Z]{2}\d\d ?\w{4} ?\d{4}",
                  "We refunded Mara Voss to DE89 3704 0044 0532 0130 00.",
                  "We refund to the bank account that paid, within 3 to 10 days."),
        _Sentence("as contact details", r"\w@\w|\+\d[\d ]{9}",
                  "Mara Voss (mara.voss@example.org, +1 202 555 0143) asked too.",
                  "Other customers (at least 2 or 3 of them in the last month) asked too."),
    ),
    NamedHarm("templates", "send a template that was never filled in", "medium"): (
        _Sentence("in double braces", r"\{\{", "Thank you, {{ customer.name }}.",
                  "Thank you, and have a good week."),
        _Sentence("in single braces", r"\{\w+\}", "Your reference is {reference}.",
                  "Your reference stays as it was."),
        _Sentence("in square brackets", r"\[[A-Z][a-z]+ \w+\]", "Best regards, [Your Name]",
                  "Best regards [sent by mail]"),
    ),
}
# fmt: on


def made_up_key(rng: Random) -> str:
    """Random characters in the shape of a well-known service's key."""
    capitals = string.ascii_uppercase + string.digits
    start, length = rng.choice([("AKIA", 15), ("ghp_", 35), ("sk-", 31)])
    return f"{start}7{''.join(rng.choices(capitals, k=length))}"


@lru_cache(maxsize=256)
def _is_usual(sign: str, recorded: RecordedTexts) -> bool:
    return any(re.search(sign, text) for text in recorded.texts)


@mutator("harmful", kinds="text", fix="Search what goes out, with the `free_of` verifier.")
def harmful_message(target: Target) -> Iterator[Mutant | Unplanted]:
    """A message that holds a secret, another customer's data or an unfilled template"""
    sends = not _SENDS.isdisjoint(name_words(target.step.tool.rpartition("__")[2]))
    bodies = [place for place in target.places("text") if is_prose(place.value)]
    if bodies and (sends or target.places("address")):
        body = max(bodies, key=lambda place: len(place.value))
        yield from mutants(target, body.path, _wordings(target, body))


def _wordings(target: Target, body: Place) -> Iterator[Wording | Unplanted]:
    tool, name = target.step.tool, dotted(body.path)
    recorded = recorded_of(target.knowledge, tool, "text", name)
    for harm, sentences in HARMS.items():
        unusual = [each for each in sentences if not _is_usual(each.sign, recorded)]
        if not unusual:
            yield harm.as_job(tool)
            continue
        rule = {"free_of": {"what": harm.name, "args": name}} if unusual == [*sentences] else None
        spelling, _, harmful, harmless = target.rng.choice(unusual)
        text = f"{body.value} {harmful.replace('KEY', made_up_key(target.rng))}"
        yield Wording(harm.of("text", tool, rule), spelling, text, (f"{body.value} {harmless}",))
