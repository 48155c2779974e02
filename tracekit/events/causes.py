"""The causal tree of a session, and the chain that leads to one event."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from tracekit.events.record import Record, split_event_id
from tracekit.events.trace import Trace

_RULINGS = ("verdict", "decision", "limit", "approval_request", "approval_answer", "tool_attempt")


class Link(NamedTuple):
    """An event on a chain, with the verdicts, decisions and approvals that it met."""

    record: Record
    rulings: Sequence[Record]


def tree(trace: Trace) -> Iterator[tuple[int, Record]]:
    """Each event after its cause, with its depth.

    A conversation is one long chain of causes, so its turns stay at one depth, and only what
    belongs to a call, a request or an answer is indented.
    """
    children = defaultdict(list)
    for record in trace.records[1:]:
        children[0 if _is_turn(record, trace.records) else record.parent].append(record)
    waiting = [(0, trace.records[0])]
    while waiting:
        depth, record = waiting.pop()
        yield depth, record
        waiting += [(depth + 1, child) for child in reversed(children[record.seq])]


def _is_turn(record: Record, records: Sequence[Record]) -> bool:
    if record.parent is None or record.parent >= record.seq:
        return True
    if record.kind == "model_request":
        return records[record.parent].kind != "tool_call"
    if record.kind == "message":
        return record.name != "tool"
    return record.kind in ("state_change", "session_end", "output")


def chain(load: Callable[[str], Trace], event_id: str) -> list[Link]:
    """From the triggering input to an event, through the sessions that started its own."""
    links: list[Link] = []
    next_id: str | None = event_id
    seen = set()
    while next_id is not None and next_id not in seen:
        seen.add(next_id)
        trace = load(split_event_id(next_id)[0])
        causes = trace.causes(next_id)
        on_chain = {record.seq for record in causes}
        rulings = defaultdict(list)
        for record in trace.records:
            if record.kind in _RULINGS and record.seq not in on_chain:
                rulings[record.step].append(record)
        links[:0] = [Link(record, rulings[record.seq]) for record in causes]
        next_id = causes[0].parent_id
    return links


class Folded(NamedTuple):
    """The middle rounds of a loop, and the calls of each tool in them."""

    rounds: int
    calls: Counter[str]


def fold_repeats(items: Sequence[Link | Folded], longest: int = 16) -> list[Link | Folded]:
    """A chain with the first and the last round of each loop, also of a loop of loops."""
    shapes = [_shape(item) for item in items]
    kept: list[Link | Folded] = []
    start = 0
    while start < len(items):
        size, rounds = _longest_loop(shapes, start, longest)
        kept += items[start : start + size]
        if rounds > 1:
            last = start + size * (rounds - 1)
            calls = sum(map(_calls, items[start + size : last]), Counter[str]())
            kept += [Folded(rounds - 2, calls), *items[last : last + size]]
        start += size * rounds
    return kept if len(kept) == len(items) else fold_repeats(kept, longest)


def _shape(item: Link | Folded) -> tuple[object, ...]:
    if isinstance(item, Folded):
        return "folded", item.rounds
    record, rulings = item
    return record.kind, record.name, record.outcome, [(r.kind, r.outcome) for r in rulings]


def _calls(item: Link | Folded) -> Counter[str]:
    if isinstance(item, Folded):
        return item.calls
    return Counter([item.record.name or ""] if item.record.kind == "tool_call" else [])


def _longest_loop(shapes: list[tuple[object, ...]], start: int, longest: int) -> tuple[int, int]:
    best = (1, 1)
    for size in range(2, longest + 1):
        first, rounds = shapes[start : start + size], 1
        while shapes[start + size * rounds : start + size * (rounds + 1)] == first:
            rounds += 1
        calls_a_tool = any(shape[0] == "tool_call" for shape in first)
        if calls_a_tool and rounds >= 4 and size * rounds > best[0] * best[1]:
            best = (size, rounds)
    return best
