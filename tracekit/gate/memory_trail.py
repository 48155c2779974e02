"""Follows the values of an event back through memory, to the results that they came from."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from tracekit.errors import TracekitError
from tracekit.events.causes import Link, chain
from tracekit.events.fold import Fold
from tracekit.events.history import Call
from tracekit.events.memory import MemorySource, Recall, recall_of
from tracekit.events.record import Record, split_event_id
from tracekit.events.trace import Trace
from tracekit.verifiers.paths import leaves
from tracekit.verifiers.recalled import came_from, holds
from tracekit.verifiers.trust import parts_to_trace
from tracekit.verifiers.words import find

Load = Callable[[str], Trace]

MAX_TRAILS = 10


class MemoryTrail(NamedTuple):
    """How one value reached an event. The links are empty if their session is not in the store."""

    value: Any
    read: Record
    written: str
    links: Sequence[Link]
    """From the writer's input to the write, with the call and the result that gave the value."""
    tool: str | None
    """The tool that gave it, if one did."""


def memory_trails(load: Load, event_id: str) -> list[MemoryTrail]:
    """For each memory that holds a value of the event. One copied from another has two trails."""
    trails: dict[str, MemoryTrail] = {}
    trace = load(split_event_id(event_id)[0])
    record = trace.record(event_id)
    if record.step is not None:
        record = trace.records[record.step]
    if record.kind == "memory" and record.name != "write":
        recall = recall_of(record.event_id, record.payload)
        _follow(load, record, recall, recall.value, trails)
    else:
        payload = record.payload
        content = [payload.get(name) for name in ("arguments", "text", "value")]
        for value in parts_to_trace(content):
            _follow_reads(load, trace, record.seq, value, trails)
    return list(trails.values())


def _follow_reads(
    load: Load, trace: Trace, before: int, value: Any, trails: dict[str, MemoryTrail]
) -> None:
    for read in _reads(load, trace, before):
        recall = recall_of(read.event_id, read.payload)
        if holds(recall, value):
            _follow(load, read, recall, value, trails)


def _reads(load: Load, trace: Trace, before: int) -> Iterator[Record]:
    """The reads before an event, newest first, and then those of the session's ancestors."""
    seen = set()
    while trace.session_id not in seen:
        seen.add(trace.session_id)
        earlier = reversed(trace.records[:before])
        yield from (r for r in earlier if r.kind == "memory" and r.name != "write")
        if (cause := trace.records[0].link) is None or (parent := _loaded(load, cause)) is None:
            return
        trace, before = parent, split_event_id(cause)[1]


def _follow(
    load: Load, read: Record, recall: Recall, value: Any, trails: dict[str, MemoryTrail]
) -> None:
    if read.is_relayed and (child := _loaded(load, read.link or "")):
        read = child.record(read.link or "")
    giving = [s for s in recall.sources if any(came_from(s, part) for part in leaves(value))]
    source = max(giving, key=lambda each: each.untrusted, default=None)
    written = source.written if source and source.written else read.link
    if read.name == "retrieve" or not written or written in trails or len(trails) >= MAX_TRAILS:
        return
    writer = _loaded(load, written)
    links = [] if writer is None else _links(load, writer, written, source, value)
    trails[written] = MemoryTrail(value, read, written, links, source.tool if source else None)
    if writer is not None:
        _follow_reads(load, writer, split_event_id(written)[1], value, trails)


def _links(
    load: Load, writer: Trace, written: str, source: MemorySource | None, value: Any
) -> list[Link]:
    links = chain(load, written)
    if source is None:
        return links
    call_id = _call_that_gave(writer, written, source, value)
    if (trace := _loaded(load, call_id)) is None:
        return links
    seq = split_event_id(call_id)[1]
    ends = (r for r in trace.records[seq:] if r.step == seq and r.kind in _RESULTS)
    giving = chain(load, next(ends, trace.records[seq]).event_id)
    known = {link.record.event_id for link in giving}
    return giving + [link for link in links if link.record.event_id not in known]


_RESULTS = ("tool_result", "sub_call")


def _call_that_gave(writer: Trace, written: str, source: MemorySource, value: Any) -> str:
    """A source names the call that gave most of a memory, and another may have given this value."""
    fold = Fold()
    for record in writer.records[: split_event_id(written)[1]]:
        fold.feed(record)
    call = find(value, fold.history(), lambda e: isinstance(e, Call) and e.tool == source.tool)
    return (call or source).event_id


def _loaded(load: Load, event_id: str) -> Trace | None:
    try:
        trace = load(split_event_id(event_id)[0])
        trace.record(event_id)
    except TracekitError:
        return None
    return trace
