"""Names for the parts of a step, to say what a guard reads and where two steps differ.

`args`, `context`, `calls` and `spent` stand for the whole, and `args.amount`, `context.tier`,
`calls.get_order` and `spent.tokens` for one part. The others are `messages`, `time`, `role`,
`facts`, `result`, `failed`, `text`, `recalled` and `tool`, which covers the kind of step and the
definition.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import compress
from operator import is_not
from typing import Any

from tracekit.events.history import Call, Entry
from tracekit.events.step import Step

ANYTHING = "*"
"""What a guard reads if nothing narrower is known. Any two steps differ in it."""

Gist = tuple[Any, ...]

_WHOLE = frozenset({"role", "facts", "result", "failed", "text", "recalled"})
_OF_TOOL = frozenset({"kind", "tool", "definition"})
_UNREAD = frozenset({"event_id", "call_id"})


def differences(old: Step, new: Step) -> frozenset[str] | None:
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
    return frozenset(found)


def _same(was: Any, now: Any) -> bool:
    """Unlike `==`, this tells 1 from True, and one order of keys from another."""
    return was is now or (was == now and repr(was) == repr(now))


def _keys(field: str, was: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    changed = [key for key in was if key not in now or not _same(was[key], now[key])]
    changed += [key for key in now if key not in was]
    if not changed and list(was) == list(now):
        return []
    return [field, *(f"{field}.{key}" for key in changed)]


def _entries(old: Sequence[Entry], new: Sequence[Entry]) -> set[str]:
    """The parts of a history that differ: the messages, and the calls of each tool."""
    if len(old) == len(new):
        moved = compress(zip(old, new, strict=True), map(is_not, old, new))
        parts = {_part(each) for a, b in moved if _gist(a) != _gist(b) for each in (a, b)}
    else:
        parts = _parts_with_other_entries(list(map(_gist, old)), list(map(_gist, new)))
    changed = {f"calls.{tool}" for tool in parts if tool is not None}
    return changed | ({"calls"} if changed else set()) | ({"messages"} if None in parts else set())


def _parts_with_other_entries(old: list[Gist], new: list[Gist]) -> set[str | None]:
    """Those that gained or lost an entry, provided that all the rest is in the same order."""
    parts = {gist[0] for gist in set(old).symmetric_difference(new)}
    if [gist for gist in old if gist[0] not in parts] != [g for g in new if g[0] not in parts]:
        counts = Counter(old).items() ^ Counter(new).items()  # an entry is there twice
        parts = {gist[0] for gist, _ in counts}
        if [g for g in old if g[0] not in parts] != [g for g in new if g[0] not in parts]:
            return {gist[0] for gist in (*old, *new)}
    return parts


def _part(entry: Entry) -> str | None:
    return entry.tool if type(entry) is Call else None


def _gist(entry: Entry) -> Gist:
    """What a rule can read of an entry, after its part. Ids and times are not among that."""
    if type(entry) is Call:
        return entry.tool, id(entry.args), id(entry.result), entry.status, entry.text
    return None, *entry[1:]
