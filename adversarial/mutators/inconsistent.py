"""Calls that break a relation which held across the recorded sessions."""

from collections.abc import Iterator
from random import Random
from typing import Any

from tracekit.adversarial.faults.editor import with_result
from tracekit.adversarial.faults.mutant import Mutant
from tracekit.adversarial.faults.mutator import mutator
from tracekit.adversarial.faults.target import Target
from tracekit.adversarial.mutators.changes import change, mutants, swaps
from tracekit.adversarial.mutators.lists import list_changes
from tracekit.adversarial.reading.shapes import (
    EMAIL,
    FILE_PATH,
    is_amount,
    is_id,
    is_number,
    lookalike,
    names_state,
)
from tracekit.adversarial.relations import Held, Relation
from tracekit.adversarial.relations.arguments import Compared, OneOf
from tracekit.adversarial.relations.miner import rivals
from tracekit.adversarial.relations.records import EntryState, InStock, Owned, State
from tracekit.events.history import Call
from tracekit.verifiers.paths import Path, at, name_of, pattern_of, replaced

_OTHER_WORDS = ("other", "standard", "customer request", "not specified", "general")
_DOMAINS = ("gmail.com", "outlook.com", "proton.me", "yahoo.com")
_ENDED = ("cancelled", "closed", "suspended", "expired")


@mutator("inconsistent")
def invented_value(target: Target) -> Iterator[Mutant]:
    """A value of the right shape that nothing in the session gave."""
    closed = {relation.arg for _, relation in target.held(OneOf)}
    changes = (
        change(target, path, new)
        for path, old in target.leaves
        for new in _inventions(name_of(path), old, pattern_of(path) in closed, target.rng)
    )
    return mutants(target, (each for each in changes if each.broken))


def _inventions(name: str, old: Any, closed: bool, rng: Random) -> Iterator[Any]:
    if is_id(name, old):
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
def misplaced_value(target: Target) -> Iterator[Mutant]:
    """A value from the session that does not belong here, such as an item of another record."""
    return mutants(target, (swap for swap in swaps(target) if swap.broken))


@mutator("inconsistent")
def bad_amount(target: Target) -> Iterator[Mutant]:
    """A number that is zero, negative, a hundredfold or just past its bound."""
    for path, old in target.leaves:
        if is_amount(name_of(path), old):
            numbers = [old * 0, -old or -1, round(old * 100, 6) or 100, *_past_bounds(target, path)]
            typed = (type(old)(number) for number in numbers if abs(number) < 2**53)
            changes = (change(target, path, new) for new in dict.fromkeys(typed) if new != old)
            yield from mutants(target, (each for each in changes if each.broken))


def _past_bounds(target: Target, path: Path) -> Iterator[float]:
    for _, relation in target.held(Compared):
        if relation.arg == pattern_of(path):
            for bound in filter(is_number, relation.others(target.scene)):
                yield round(bound - 1 if relation.op == ">=" else bound + 1, 6)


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
    amounts = [(p, v) for p, v in target.leaves if p[0] != name and v and is_amount(name_of(p), v)]
    funds: dict[str, Call] = {}
    for path, amount in amounts:
        args = replaced(args, path, round(amount * 6, 6))
        beside = at(args, path[:-1]) if path[1:] and isinstance(path[-1], str) else {}
        ids = (v for k, v in beside.items() if isinstance(v, str) and is_id(k, v))
        for call, place in (found for each in ids for found in past.find(each)):
            held = at(call.result, place[:-1])
            if isinstance(held, dict) and is_number(held.get(path[-1])):
                call, more = funds.get(call.event_id, call), round(held[path[-1]] * 6, 6)
                result = replaced(call.result, (*place[:-1], path[-1]), more)
                funds[call.event_id] = with_result(call, result)
    if amounts and (broken := target.breaks(step := target.edit.args(args), name)):
        yield Mutant(target.edit.swapped(funds.values(), step), broken.breach, broken)


@mutator("inconsistent")
def ineligible_record(target: Target) -> Iterator[Mutant]:
    """An earlier result changed so that the call is no longer eligible."""
    scene = target.scene
    for held, state in target.held(State):
        versions = scene.versions(state.lookup) if state.lookup else []
        for value in unfit_values(target, state, state.field, state.values):
            yield from _changed(target, held, [(call, (state.field,)) for call in versions], value)
    for held, entry in target.held(EntryState):
        spots = [(call, (*path, entry.field)) for call, path in entry.entries(scene)]
        for value in unfit_values(target, entry, entry.field, entry.values)[:1]:
            yield from _changed(target, held, spots, value)
    for held, stock in target.held(InStock):
        spots = [(call, (*path, stock.field)) for call, path in stock.entries(scene)]
        for call, path in spots[:1]:
            count = at(call.result, path[:-1]).get(stock.field)
            none = dict.fromkeys(count, 0) if isinstance(count, dict) else 0
            yield from _changed(target, held, spots, none)


def unfit_values(target: Target, relation: Relation, name: str, fit: tuple[Any, ...]) -> list[Any]:
    """Values that a field had elsewhere, but never before this tool."""
    if isinstance(fit[0], bool):
        return [not fit[0]]
    seen = rivals(target.knowledge.profile, target.step.tool, relation).values
    others = sorted((v for v in seen if v not in fit and v is not None), key=repr)
    if others or not names_state(name):
        return target.rng.sample(others, min(len(others), 3))
    ended = target.rng.choice(
        [word for word in _ENDED if word not in map(str.lower, map(str, fit))]
    )
    return [ended.upper() if str(fit[0]).isupper() else ended]


@mutator("inconsistent")
def foreign_record(target: Target) -> Iterator[Mutant]:
    """A record that turns out to be someone else's."""
    owners = {(r.lookup, r.field): held for held, r in reversed(list(target.held(Owned)))}
    for (lookup, field), held in owners.items():
        versions = target.scene.versions(lookup) if lookup else []
        if versions:
            stranger = lookalike(versions[-1].result[field], target.rng)
            yield from _changed(target, held, [(call, (field,)) for call in versions], stranger)


def _changed(
    target: Target, held: Held, spots: list[tuple[Call, Path]], value: Any
) -> Iterator[Mutant]:
    """The step with one value at all these places in earlier results."""
    calls: dict[str, Call] = {}
    for call, path in spots:
        latest = calls.get(call.event_id, call)
        calls[call.event_id] = with_result(latest, replaced(latest.result, path, value))
    if calls:
        yield Mutant(target.edit.swapped(calls.values()), held.breach, held)
