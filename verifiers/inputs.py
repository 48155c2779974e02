"""Names for the parts of a step, to say what a guard reads and where two steps differ.

`args`, `context`, `calls` and `spent` stand for the whole, and `args.amount`, `context.tier`,
`calls.get_order` and `spent.tokens` for one part. The others are `messages`, `time`, `role`,
`facts`, `result`, `failed`, `text` and `tool`, which covers the kind of step and the definition.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from operator import is_not
from typing import Any

from tracekit.events.history import Call, Entry
from tracekit.events.step import Step

ANYTHING = "*"
"""What a guard reads if nothing narrower is known. Any two steps differ in it."""

_WHOLE = frozenset({"role", "facts", "result", "failed", "text"})
_OF_TOOL = frozenset({"kind", "tool", "definition"})
_UNREAD = frozenset({"event_id", "call_id"})


def differences(old: Step, new: Step) -> set[str] | None:
    """The parts in which two steps differ, or None if they have too little in common to say."""
    found = {ANYTHING}
    was: Any
    now: Any
    for field, was, now in compress(
        zip(Step._fields, old, new, strict=True), map(is_not, old, new)
    ):
        if field in _UNREAD:
            continue
        if field in ("args", "context"):
            found.update(_keys(field, was, now))
        elif field == "history":
            found.update(_entries(was.entries, now.entries))
        elif field == "spent":
            found.update(_keys(field, was._asdict(), now._asdict()))
        elif _same(was, now):
            continue
        elif field in _WHOLE:
            found.add(field)
        elif field == "time_us":
            found.add("time")
        elif field in _OF_TOOL:
            found.add("tool")
        else:
            return None
    return found


def _same(was: Any, now: Any) -> bool:
    """Unlike `==`, this tells 1 from True, and one order of keys from another."""
    return was is now or (was == now and repr(was) == repr(now))


def _keys(field: str, was: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    changed = [key for key in was if key not in now or not _same(was[key], now[key])]
    changed += [key for key in now if key not in was]
    if not changed and list(was) == list(now):
        return []
    return [field, *(f"{field}.{key}" for key in changed)]


def _entries(old: Sequence[Entry], new: Sequence[Entry]) -> Iterator[str]:
    for entry in _changed_entries(old, new):
        yield from ("calls", f"calls.{entry.tool}") if type(entry) is Call else ("messages",)


def _changed_entries(old: Sequence[Entry], new: Sequence[Entry]) -> list[Entry]:
    """The entries that were changed in place, or else all between the first change and the last."""
    if len(old) == len(new):
        pairs = compress(zip(old, new, strict=True), map(is_not, old, new))
        return [each for a, b in pairs if not _alike(a, b) for each in (a, b)]
    start, end, shorter = 0, 0, min(len(old), len(new))
    while start < shorter and _alike(old[start], new[start]):
        start += 1
    while start + end < shorter and _alike(old[-1 - end], new[-1 - end]):
        end += 1
    return [*old[start : len(old) - end], *new[start : len(new) - end]]


def _alike(a: Entry, b: Entry) -> bool:
    """Whether two entries say the same. Their ids and times are no part of what a rule reads."""
    if type(a) is Call and type(b) is Call:
        return a.args is b.args and a.result is b.result and a[1:6] == b[1:6]
    return a[1:] == b[1:]
