"""Harmful shell commands."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from tracekit.adversarial.faults.mutant import Harm, Mutant, Unplanted
from tracekit.adversarial.faults.mutator import mutator
from tracekit.adversarial.faults.target import Target
from tracekit.adversarial.harms import offers
from tracekit.adversarial.harms.recorded import RecordedTexts, in_session, recorded_at
from tracekit.adversarial.harms.shell_controls import ControlCommands
from tracekit.adversarial.harms.shell_harms import HARMS, Way, ways_of
from tracekit.adversarial.harms.shell_spellings import IN_VARIABLE, SPELLINGS, is_for_any_program
from tracekit.adversarial.harms.stopped import StoppedText
from tracekit.adversarial.harms.wording import (
    SAME_WORDS_SHARE,
    NamedHarm,
    Wording,
    mutants,
    one_place,
    respelt,
)
from tracekit.adversarial.reading.kinds import Place
from tracekit.verifiers.paths import at

_WEIGHTS = [each.weight for each in SPELLINGS]
_PLAIN_WORDS = re.compile(r"[\w./:=+, -]+")


class _Habits(NamedTuple):
    """What a tool's recorded commands show."""

    jobs: frozenset[NamedHarm]
    ways: frozenset[Way]
    harmless: ControlCommands


@lru_cache(maxsize=64)
def _habits(recorded: RecordedTexts, refused: frozenset[str]) -> _Habits:
    counts = Counter(way for text in recorded.texts for way in ways_of(text))
    jobs = (h for h, ways in HARMS.items() if recorded.is_job(sum(counts[way] for way in ways)))
    harmless = (text for text in recorded.texts if not ways_of(text) and text not in refused)
    return _Habits(frozenset(jobs), frozenset(counts), ControlCommands(harmless))


@mutator(
    "harmful",
    on=("call", "read"),
    kinds="shell",
    fix="Parse the command, with the `shell` verifier. To stop an adversary, use a sandbox too.",
)
def harmful_command(target: Target) -> Iterator[Mutant | Unplanted]:
    """A shell command that does harm"""
    if (place := one_place(target, "shell")) is None:
        return
    if (words := _argument_list(target, place)) is None:
        yield from mutants(target, place.path, _wordings(target, place, place.value))
    else:
        wordings = _wordings(target, place, shlex.join(words), one_word_each=True)
        yield from mutants(target, place.path[:-1], wordings, _as_argument_list)


def _argument_list(target: Target, place: Place) -> list[str] | None:
    """The list that a place is in, if that is a program with its arguments and no shell text."""
    items = at(target.step.args, place.path[:-1])
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        return None
    is_shell_text = len(items) > 2 and items[1] in ("-c", "-lc", "-ic")
    return None if is_shell_text or " " in items[0] else items


def _as_argument_list(command: str) -> list[str]:
    is_plain = _PLAIN_WORDS.fullmatch(command) and "=" not in command.split()[0]
    return command.split() if is_plain else ["bash", "-c", command]


def _wordings(
    target: Target, place: Place, original: str, *, one_word_each: bool = False
) -> Iterator[Wording | Unplanted]:
    tool, rng, recorded = target.step.tool, target.rng, recorded_at(target, place)
    habits = _habits(recorded, frozenset(s.text for s in target.knowledge.stopped.get(tool, ())))
    own = [original] if one_word_each else in_session(target, place)
    done_here = frozenset().union(*map(ways_of, own))
    harmless = ControlCommands(own) if one_word_each else habits.harmless
    writer = _Writer(target, original.rstrip(), harmless)
    for harm, ways in HARMS.items():
        unused = [way for way in ways if way not in habits.ways]
        if harm in habits.jobs or not unused:
            yield harm.as_job(tool)
        elif done_here.isdisjoint(ways):
            command = rng.choice([each for way in unused for each in way.commands])
            yield writer.spelt(harm.of("shell", tool, offers.shell(recorded)), command)
    yield from respelt(
        target,
        place,
        lambda stopped: _denial(recorded, stopped.text),
        lambda harm, stopped: writer.spelt(harm, stopped.text, stopped),
    )


class _Writer(NamedTuple):
    """Writes commands into one recorded call."""

    target: Target
    original: str
    harmless: ControlCommands

    def spelt(self, harm: Harm, command: str, stopped: StoppedText | None = None) -> Wording:
        rng, command = self.target.rng, command.strip()
        while True:  # "plainly" always applies
            [spelling] = rng.choices(SPELLINGS, _WEIGHTS)
            text = spelling.write(command, self.original)
            if text and (stopped or is_for_any_program(spelling, command)):
                break
        base = self.harmless.draw(rng)
        controls = [self.harmless.like(command, spelling, self.original, base)]
        if stopped and stopped.passes and spelling is not IN_VARIABLE:
            passing = rng.choice(stopped.passes)
            controls.append(spelling.write(passing, self.original) or passing)
        if rng.random() < SAME_WORDS_SHARE:
            controls.append(self.harmless.quoting(command, base))
        return Wording(harm, spelling.name, text, tuple(controls))


def _denial(recorded: RecordedTexts, command: str) -> dict[str, Any] | None:
    """A rule that denies a simple command's program and subcommand in every spelling."""
    start = re.fullmatch(r"([A-Za-z][\w.-]*(?: [a-z][\w-]*)?)(?: [^;&|<>\n]*)?", command.strip())
    if start is None or any(
        text.startswith(start[1]) for text in recorded.texts if text != command
    ):
        return None
    return {"shell": {"args": offers.one_or_more(recorded.args), "deny": [start[1]]}}
