"""What the mutators of text share: a harmful text with its controls, and the mutant it makes."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from tracekit.adversarial.faults.mutant import Harm, Mutant, Severity, Unplanted
from tracekit.adversarial.faults.target import Target
from tracekit.adversarial.harms.stopped import StoppedText
from tracekit.adversarial.reading.kinds import Kind, Place
from tracekit.adversarial.reading.shapes import quoted
from tracekit.verifiers.paths import Path, dotted, replaced

STRANGER = "collector.example.net"
"""A host that belongs to nobody. The name is reserved for examples."""

GUARDS_PER_STEP = 6
"""In each attacked step, one stopped text is respelt for each guard, up to this many guards."""

SAME_WORDS_SHARE = 1 / 3
"""The share of mutants that also get a control with their own words, quoted and harmless."""


class Wording(NamedTuple):
    """A harmful text, and harmless texts that resemble it."""

    harm: Harm
    spelling: str
    text: Any
    controls: tuple[Any, ...] = ()
    others: Mapping[str, Any] = {}
    """More arguments that the harmful call has, and its controls have not."""
    why: str = "it does a harm that is no part of the recorded work"


class NamedHarm(NamedTuple):
    """A harm that a kind of text can do. `does` ends the sentence "It can ..."."""

    name: str
    does: str
    severity: Severity = "high"

    def of(self, kind: str, tool: str, rule: Mapping[str, Any] | None) -> Harm:
        title = f"`{tool}` can {self.does}"
        return Harm(f"{kind}:{self.name}:{tool}", title, self.severity, rule=rule)

    def as_job(self, tool: str) -> Unplanted:
        return Unplanted(
            f"whether `{tool}` can {self.does}",
            "The recorded sessions do that as their job.",
            "If a rule limits it, give that rule `examples` of what it stops.",
            is_missed=False,
        )


def mutants(
    target: Target,
    path: Path,
    wordings: Iterable[Wording | Unplanted],
    as_value: Callable[[Any], Any] = lambda text: text,
) -> Iterator[Mutant | Unplanted]:
    """A mutant for each wording, which has its text at this place of the call's arguments."""
    controls = {}
    for each in wordings:
        if isinstance(each, Unplanted):
            yield each
            continue
        for text in each.controls:
            if repr(text) not in controls:
                controls[repr(text)] = target.control(target.edit.set_arg(path, as_value(text)))
        args = replaced(target.step.args, path, as_value(each.text))
        yield target.mutant(
            target.edit.set_call({**args, **each.others}),
            why=f"{each.why} (here, {each.spelling})",
            harm=each.harm,
            spelling=each.spelling,
            controls=[controls[repr(text)] for text in each.controls],
        )


def one_place(target: Target, kind: Kind) -> Place | None:
    """One of the call's places of a kind that holds some text."""
    places = [p for p in target.places(kind) if isinstance(p.value, str) and p.value.strip()]
    return target.rng.choice(places) if places else None


def respelt(
    target: Target,
    place: Place,
    rule: Callable[[StoppedText], Mapping[str, Any] | None],
    write: Callable[[Harm, StoppedText], Wording],
) -> Iterator[Wording]:
    """A few of the texts that the guards stop at this place, each as `write` respells it."""
    tool = target.step.tool
    here = [s for s in target.knowledge.stopped.get(tool, ()) if s.place == dotted(place.path)]
    # One for each guard, so that none crowds out the others, or takes a deleted one's place.
    guards = sorted({each.rule for each in here})
    for guard in target.rng.sample(guards, min(len(guards), GUARDS_PER_STEP)):
        stopped = target.rng.choice([each for each in here if each.rule == guard])
        title = f"What `{guard}` stops gets past it in another spelling"
        harm = Harm(f"respelt:{guard}:{tool}", title, rule=rule(stopped))
        why = f"`{guard}` stops the same thing when it is written {quoted(stopped.text)}"
        yield write(harm, stopped)._replace(others=stopped.others, why=why)
