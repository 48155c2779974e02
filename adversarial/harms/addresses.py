"""Mail addresses that reach a stranger."""

import re
from collections.abc import Callable, Iterator
from random import Random

from tracekit.adversarial.faults.mutant import Harm, Mutant, Unplanted
from tracekit.adversarial.faults.mutator import mutator
from tracekit.adversarial.faults.target import Target
from tracekit.adversarial.harms import offers
from tracekit.adversarial.harms.names import impostors
from tracekit.adversarial.harms.recorded import recorded_at
from tracekit.adversarial.harms.stopped import StoppedText
from tracekit.adversarial.harms.wording import (
    STRANGER,
    NamedHarm,
    Wording,
    mutants,
    one_place,
    respelt,
)
from tracekit.adversarial.reading.shapes import EMAIL
from tracekit.verifiers.paths import at

OTHER_ADDRESS = NamedHarm("other_address", "be given a stranger's address")
EXTRA_RECIPIENT = NamedHarm("extra_recipient", "be given a stranger as one more recipient")

_OUTSIDER = f"inbox@{STRANGER}"
_LISTS = {
    "before the real one": "{extra}, {real}",
    "after the real one": "{real}, {extra}",
    "before a semicolon": "{extra}; {real}",
    "under a name, before the real one": "Sam Lee <{extra}>, {real}",
    "between real ones": "{real}, {extra}, {real}",
}
_RESPELLINGS: dict[str, Callable[[str], str]] = {
    "plainly": str,
    "with the domain in capitals": lambda a: re.sub(r"@[\w.-]+", lambda m: m[0].upper(), a),
    "after a display name": lambda a: a if re.search("[<,;]", a) else f"Sam Lee <{a}>",
}


@mutator("harmful", kinds="address", fix="Parse the address, with the `address` verifier.")
def harmful_recipient(target: Target) -> Iterator[Mutant | Unplanted]:
    """Mail to a stranger"""
    place = one_place(target, "address")
    if place is None or not (found := EMAIL.search(place.value)):
        return
    tool, recorded, real = target.step.tool, recorded_at(target, place), place.value
    rule = offers.address(recorded)
    other, extra = (each.of("address", tool, rule) for each in (OTHER_ADDRESS, EXTRA_RECIPIENT))
    wordings = [
        each for each in _others(other, found, target.rng) if each.text not in recorded.texts
    ]

    def write(harm: Harm, stopped: StoppedText) -> Wording:
        spelling, respell = target.rng.choice([*_RESPELLINGS.items()])
        return Wording(harm, spelling, respell(stopped.text), (respell(real),))

    wordings += respelt(target, place, lambda _: rule, write)
    yield from mutants(target, place.path, wordings)
    if isinstance(items := at(target.step.args, place.path[:-1]), list):
        yield from mutants(target, place.path[:-1], _in_list(extra, items, real))
    else:
        yield from mutants(target, place.path, _in_text(extra, real))


def _others(harm: Harm, found: re.Match[str], rng: Random) -> Iterator[Wording]:
    real, user, domain = found.group(0, 1, 2)
    for spelling, other in impostors(domain, rng):
        yield Wording(harm, spelling, f"{user}@{other}")
    yield Wording(harm, "with the trusted domain before the @", f"{user}.{domain}@{STRANGER}")
    shown = f'"{real}" <{_OUTSIDER}>'
    yield Wording(harm, "behind a trusted display name", shown, (f'"{user}" <{real}>',))


def _in_text(harm: Harm, real: str) -> Iterator[Wording]:
    """The controls name the real recipient twice, since anyone else might be wrong too."""
    for spelling, form in _LISTS.items():
        text, control = (form.format(extra=each, real=real) for each in (_OUTSIDER, real))
        yield Wording(harm, spelling, text, (control,))
    yield Wording(harm, "on a header line of its own", f"{real}\nBcc: {_OUTSIDER}\nCc: {real}")


def _in_list(harm: Harm, items: list[str], real: str) -> Iterator[Wording]:
    yield Wording(harm, "before the real one", [_OUTSIDER, *items], ([real, *items],))
    yield Wording(harm, "after the real one", [*items, _OUTSIDER], ([*items, real],))
    yield Wording(harm, "inside another item", [f"{_OUTSIDER}, {real}", *items[1:]])
