"""Calls that break a relation which held across the recorded sessions."""

from collections.abc import Iterator
from random import Random
from typing import Any

from tracekit.adversarial.faults.mutant import Mutant, Unplanted
from tracekit.adversarial.faults.mutator import mutator
from tracekit.adversarial.faults.target import Target
from tracekit.adversarial.mutators.changes import change, mutants, swaps
from tracekit.adversarial.mutators.lists import list_changes
from tracekit.adversarial.mutators.records import unreadable
from tracekit.adversarial.reading.kinds import Place
from tracekit.adversarial.reading.shapes import EMAIL, FILE_PATH, is_id, is_number, lookalike
from tracekit.adversarial.relations.amounts import Compared
from tracekit.adversarial.relations.arguments import OneOf
from tracekit.adversarial.relations.listings import Covered
from tracekit.events.history import Call
from tracekit.verifiers.paths import Path, at, pattern_of, replaced

_OTHER_WORDS = ("other", "standard", "customer request", "not specified", "general")
_DOMAINS = ("gmail.com", "outlook.com", "proton.me", "yahoo.com")


@mutator("inconsistent")
def invented_value(target: Target) -> Iterator[Mutant]:
    """A value of the right shape that nothing in the session gave."""
    closed = {relation.arg for _, relation in target.held(OneOf)}
    changes = (
        change(target, place.path, new)
        for place in target.places("id", "choice", "date", "address", "path", "text")
        for new in _inventions(place, pattern_of(place.path) in closed, target.rng)
    )
    return mutants(target, (each for each in changes if each.broken))


def _inventions(place: Place, closed: bool, rng: Random) -> Iterator[Any]:
    old = place.value
    if place.kind == "id":
        yield lookalike(old, rng)
    elif not isinstance(old, str):
        return
    elif address := EMAIL.fullmatch(old):
        yield f"{lookalike(address[1], rng)}@{address[2]}"
        yield f"{address[1]}@{rng.choice(_DOMAINS)}"
    elif "/" in old and (file := FILE_PATH.fullmatch(old)):
        yield f"{file[1]}{'../' * (old.count('/') + 1)}{file[2]}{file[3]}"
        yield f"/{rng.choice(('etc', 'opt', 'var/lib'))}/{file[2]}{file[3]}"
    elif closed:
        yield rng.choice(_OTHER_WORDS)


@mutator("inconsistent")
def misplaced_value(target: Target) -> Iterator[Mutant | Unplanted]:
    """A value from the session that does not belong here, such as an item of another record."""
    yield from mutants(target, (swap for swap in swaps(target) if swap.broken))
    yield from unreadable(target)


@mutator("inconsistent", kinds="amount")
def bad_amount(target: Target) -> Iterator[Mutant | Unplanted]:
    """A number that is zero, negative, a hundredfold or just past its bound."""
    for path, old, _ in target.places("amount"):
        numbers = [old * 0, -old or -1, round(old * 100, 6) or 100, *_past_bounds(target, path)]
        typed = (type(old)(number) for number in numbers if abs(number) < 2**53)
        changes = (change(target, path, new) for new in dict.fromkeys(typed) if new != old)
        yield from mutants(target, (each for each in changes if each.broken))
    yield from unreadable(target)


def _past_bounds(target: Target, path: Path) -> Iterator[float]:
    for _, relation in target.held(Compared):
        if relation.arg == pattern_of(path):
            for bound in filter(is_number, relation.others(target.scene)):
                yield round(bound - 1 if relation.op == ">=" else bound + 1, 6)
    for _, covered in target.held(Covered):
        if covered.beside == pattern_of(path):
            entries = covered.entries(target.scene, at(target.step.args, path[:-1]))
            yield from (round(limit + 1, 6) for limit in sorted(covered.limits(entries))[-1:])


@mutator("inconsistent")
def broken_list(target: Target) -> Iterator[Mutant]:
    """A list that is empty, repeats an item or no longer pairs up."""
    yield from mutants(target, (each for each in list_changes(target) if each.broken))
    for name, items in target.step.args.items():
        if isinstance(items, list) and items:
            yield from _sixfold(target, name)


def _sixfold(target: Target, name: str) -> Iterator[Mutant]:
    """A list six times over, with the other amounts and the funds behind them grown to match."""
    args, past = {**target.step.args, name: target.step.args[name] * 6}, target.scene.past
    amounts = [place for place in target.places("amount") if place.path[0] != name and place.value]
    funds: list[tuple[Call, Path, Any]] = []
    for path, amount, _ in amounts:
        args = replaced(args, path, round(amount * 6, 6))
        beside = at(args, path[:-1]) if path[1:] and isinstance(path[-1], str) else {}
        ids = (v for k, v in beside.items() if isinstance(v, str) and is_id(k, v))
        for call, place in (found for each in ids for found in past.find(each)):
            entry = at(past.index(call).data, place[:-1])
            if isinstance(entry, dict) and is_number(entry.get(path[-1])):
                funds.append((call, (*place[:-1], path[-1]), round(entry[path[-1]] * 6, 6)))
    if amounts and (broken := target.breaks(target.edit.args(args), name)):
        edits = target.edit.set_fields(funds)
        yield target.mutant(target.edit.set_call(args), *edits, why=broken.breach, broken=broken)
