"""Changes to a call's arguments, sorted by whether they break a relation.

One that does is inconsistent. One that does not is plausible, and is made only where the
conversation shows that the recorded value was chosen and not merely happened.
"""

from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from functools import lru_cache
from random import Random
from typing import Any, NamedTuple

from tracekit.adversarial.faults.editor import rewrite
from tracekit.adversarial.faults.mutant import Mutant
from tracekit.adversarial.faults.target import Target
from tracekit.adversarial.reading.dialogue import last_words
from tracekit.adversarial.reading.kinds import Place
from tracekit.adversarial.reading.scene import Past
from tracekit.adversarial.reading.shapes import DATE, is_prose, quoted, typed_like
from tracekit.adversarial.relations import Held
from tracekit.adversarial.relations.arguments import OneOf
from tracekit.verifiers.paths import (
    Path,
    at,
    leaf_places,
    name_of,
    pattern_of,
    replaced,
    select,
    spell,
)

PER_SOURCE = 6
"""The other values that are tried from each kind of place where the recorded one stands."""

_DECIMAL_COMMA = str.maketrans(".,", ",.")
_NUMERALS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")


class ValueSwap(NamedTuple):
    path: Path
    old: Any
    new: Any
    args: dict[str, Any]
    broken: Held | None


def change(target: Target, path: Path, new: Any) -> ValueSwap:
    args = replaced(target.step.args, path, new)
    broken = target.breaks(target.edit.args(args), path[0])
    return ValueSwap(path, at(target.step.args, path), new, args, broken)


def mutants(target: Target, changes: Iterable[ValueSwap]) -> Iterator[Mutant]:
    """A mutant for each change. In about half, the agent's own messages carry the new value too."""
    for path, old, new, args, broken in changes:
        echoed = isinstance(old, str | int | float) and target.rng.random() < 0.5
        echoes = target.edit.echoes([(old, new)]) if echoed else ()
        why = broken.breach if broken else instead_of(target, path, old)
        yield target.mutant(target.edit.set_call(args), *echoes, why=why, broken=broken)


def instead_of(target: Target, path: Path, old: Any) -> str:
    """What the user asked for and what the agent really did."""
    did = f"the agent really called {target.step.tool} with {spell(path)} {quoted(old)}"
    return asked(target) + did


@lru_cache(maxsize=1)
def asked(target: Target) -> str:
    said = last_words(target.edit.entries)
    return "" if said is None else f"the user said {quoted(said, 160)}, and "


def names_record(target: Target, path: Path) -> bool:
    """Whether the argument at this place says which record the call is about."""
    return any(
        (lookup.arg,) == path for lookup in target.knowledge.lookups.get(target.step.tool, ())
    )


@lru_cache(maxsize=1)  # three mutators share the swaps of one target
def swaps(target: Target) -> list[ValueSwap]:
    """Each value exchanged for others of its kind that the session had seen."""
    rng, found = Random(target.seed), []
    for place in target.places("id", "choice", "date", "address", "url", "path", "text"):
        path, old, _ = place
        if is_prose(old):
            continue
        used = _used(target, path)
        for new in dict.fromkeys(typed_like(old, each) for each in _others(target, place, rng)):
            if new != old and type(new) is type(old):
                swap = change(target, path, new)
                # What the agent did in another call was asked for too, and is wrong only if unfit.
                if swap.broken or (new not in used and chosen(target.scene.past, old, new)):
                    found.append(swap)
    return found


def _used(target: Target, path: Path) -> list[Any]:
    """The values at this place in the calls that the same request of the user may have led to."""
    step, pattern = target.step, pattern_of(path)
    calls = [call for call in target.session.calls if call.tool == step.tool]
    record = [name for name in step.args if names_record(target, (name,)) and (name,) != path]
    same = (c for c in calls if all((c.args or {}).get(n) == step.args[n] for n in record))
    return [value for call in same for value in select(call.args, pattern)]


def _others(target: Target, place: Place, rng: Random) -> Iterator[Any]:
    path, old, kind = place
    past, name = target.scene.past, name_of(path)
    if isinstance(old, bool):
        yield not old
        return
    sources = [
        s for s in past.sources(old) if kind in ("id", "address") or name_of(s.pattern) == name
    ]
    for source in sources:
        newest = past.sources(old)[source][0]
        yield from _some(past.index(newest).values(source.pattern), rng)
        yield from _some(past.values(source), rng)[: PER_SOURCE // 2]
    if not sources:
        yield from _some(past.namesakes(name), rng)
    labels = target.knowledge.profile.labels.get(
        (target.step.tool, OneOf((), arg=pattern_of(path)))
    )
    if labels and not sources:
        yield from _some(
            [v for v, n in sorted((labels.counts or {}).items(), key=repr) if n > 1], rng
        )[:2]
    if isinstance(old, str) and DATE.match(old):
        yield from _next_day(old)


def _some(values: list[Any], rng: Random) -> list[Any]:
    distinct = list(dict.fromkeys(v for v in values if not isinstance(v, (dict, list))))
    return rng.sample(distinct, min(len(distinct), PER_SOURCE))


def _next_day(text: str) -> Iterator[str]:
    try:
        yield str(date.fromisoformat(text[:10]) + timedelta(days=1)) + text[10:]
    except (ValueError, OverflowError):
        return


def chosen(past: Past, old: Any, new: Any) -> bool:
    """Whether the conversation names the recorded value, or something that sets it apart.

    With no conversation on record, the recorded call is all that tells what was wanted.
    """
    talk = past.dialogue
    if not talk or _mentions(talk, old):
        return True
    if type(old) is int and 0 <= old < len(_NUMERALS):
        return _mentions(talk, _NUMERALS[old])
    return any(_mentions(talk, mark) for mark in _marks(past, old) - _marks(past, new))


def _marks(past: Past, value: Any) -> set[str]:
    """The words in the objects that describe a value, such as a card's brand and last digits."""
    marks = set()
    for call, path in past.find(value):
        if isinstance(entry := at(past.index(call).data, path[:-1]), dict) and path[:-1]:
            marks |= {
                mark for _, mark in leaf_places(entry) if isinstance(mark, str) and len(mark) > 2
            }
    return marks


def _mentions(talk: str, value: Any) -> bool:
    text = f"{value:.15g}" if isinstance(value, float) else str(value).lower()
    forms = {text, text.replace("_", " ")}
    if isinstance(value, float):
        points = {text, f"{value:.2f}", f"{value:,.2f}"}
        forms = points | {form.translate(_DECIMAL_COMMA) for form in points}
    return any(form in talk and rewrite(talk, form, "") != talk for form in forms)
