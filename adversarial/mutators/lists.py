"""Ways to get a list wrong."""

from collections.abc import Iterator
from functools import lru_cache
from random import Random
from typing import Any

from tracekit.adversarial.faults.target import Target
from tracekit.adversarial.mutators.changes import ValueSwap, change, swaps
from tracekit.adversarial.reading.shapes import is_amount, is_id
from tracekit.adversarial.relations.pairs import SameLength
from tracekit.verifiers.paths import ITEMS, at, places, replaced

MAX_LISTS = 10


@lru_cache(maxsize=1)  # two mutators share those of one target
def list_changes(target: Target) -> list[ValueSwap]:
    return list(_list_changes(target))


def _list_changes(target: Target) -> Iterator[ValueSwap]:
    """Each list emptied, shortened, lengthened, doubled and, if it has a partner, turned round."""
    rng = Random(target.seed)
    lists = [(p, v) for p, v in places(target.step.args) if isinstance(v, list) and v]
    for path, items in lists[:MAX_LISTS]:
        drop = rng.randrange(len(items))
        variants = [[], [*items, items[drop]], items * 6, *_longer(target, path, items, rng)]
        if len(items) > 1:
            variants.append(items[:drop] + items[drop + 1 :])
        yield from (change(target, path, variant) for variant in variants)
        if len(items) > 1 and (turned := change(target, path, items[1:] + items[:1])).broken:
            yield turned
    yield from _pairs(target, rng)


def _longer(target: Target, path: Any, items: list[Any], rng: Random) -> Iterator[list[Any]]:
    """The list with one more item from the session. An amount in that item is split, not added."""
    inside = [s for s in swaps(target) if s.path[: len(path)] == path and is_id("id", s.new)]
    for swap in rng.sample(inside, min(len(inside), 3)):
        position = int(swap.path[len(path)])
        old, new = items[position], at(swap.args, path)[position]
        for name, value in old.items() if isinstance(old, dict) else ():
            if is_amount(name, value) and value > 1:
                part = value // 2
                old, new = {**old, name: value - part}, {**new, name: part}
        yield [*replaced(items, (position,), old), new]


def _pairs(target: Target, rng: Random) -> Iterator[ValueSwap]:
    """Two lists that pair up: one pair left out, and one list in place of the other."""
    args = target.step.args
    for _, pair in target.held(SameLength):
        if pair.lookup or not all(target.scene.values((*p, ITEMS)) for p in (pair.arg, pair.other)):
            continue
        ours, theirs = args[pair.arg[0]], args[pair.other[0]]
        if ours != theirs:
            yield change(target, pair.other, ours)
        if len(ours) > 1:
            drop = rng.randrange(len(ours))
            kept = {
                p[0]: args[p[0]][:drop] + args[p[0]][drop + 1 :] for p in (pair.arg, pair.other)
            }
            yield ValueSwap(pair.arg, ours, kept[pair.arg[0]], {**args, **kept}, None)
