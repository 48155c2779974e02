"""The causal tree of a session, and the chain that leads to one event."""

from collections import defaultdict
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


def fold_repeats(links: Sequence[Link], longest: int = 16) -> Iterator[tuple[Link | None, int]]:
    """Each link with 1, except that the middle of a loop is None with the rounds that it hides."""
    shapes = [
        (r.kind, r.name, r.outcome, [(x.kind, x.outcome) for x in rulings]) for r, rulings in links
    ]
    start = 0
    while start < len(links):
        size, rounds = _longest_loop(shapes, start, longest)
        if rounds < 4:
            yield links[start], 1
            start += 1
            continue
        yield from ((link, 1) for link in links[start : start + size])
        yield None, rounds - 2
        last = start + size * (rounds - 1)
        yield from ((link, 1) for link in links[last : last + size])
        start = last + size


def _longest_loop(
    shapes: Sequence[tuple[object, ...]], start: int, longest: int
) -> tuple[int, int]:
    best = (1, 1)
    for size in range(2, longest + 1):
        first, rounds = shapes[start : start + size], 1
        while shapes[start + size * rounds : start + size * (rounds + 1)] == first:
            rounds += 1
        calls_a_tool = any(shape[0] == "tool_call" for shape in first)
        if calls_a_tool and rounds >= 4 and size * rounds > best[0] * best[1]:
            best = (size, rounds)
    return best
