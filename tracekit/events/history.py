"""Everything that came before a step: what was said and what was called."""

import threading
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from decimal import MAX_PREC, Decimal, localcontext
from functools import cached_property
from typing import Any, NamedTuple

from tracekit.events.authors import MACHINES
from tracekit.events.encoding import as_text


class Said(NamedTuple):
    """A message. `role` is `user` only if a person wrote it.

    Else it is `system`, `developer`, `assistant`, or the author of machine text that a model was
    sent in the user's place: `agent`, `tool` or `summary`.
    """

    event_id: str
    role: str
    text: str
    withheld: bool = False


class Call(NamedTuple):
    """An earlier tool call, as far as it had come.

    `args` is None if the arguments were no JSON object. `result` is parsed where the tool gave JSON
    as text, and `text` is that text, or the refusal of a call that was stopped. `status` is one of
    proposed, denied, awaiting, running, ok, error, timeout, cancelled, withheld and unknown, or
    `continued` for a paused call that a later one has taken up.
    """

    event_id: str
    tool: str
    args: dict[str, Any] | None
    status: str = "proposed"
    result: Any = None
    text: str | None = None
    call_id: str | None = None
    asked_by: str | None = None
    time_us: int = 0

    def now(self, status: str, result: Any, text: str | None) -> "Call":
        """The same call, further on."""
        return tuple.__new__(Call, (*self[:3], status, result, text, *self[6:]))

    @property
    def ok(self) -> bool:
        return self.status == "ok"

    @property
    def may_have_run(self) -> bool:
        """Whether its effect has happened or still can. A call that failed cleanly had none."""
        return self.status not in ("denied", "error", "continued")

    @property
    def result_text(self) -> str | None:
        """What the model was told, or None if nothing yet."""
        return as_text(self.result) if self.text is None and self.ok else self.text


Entry = Said | Call
Keys = Callable[[Entry], Iterable[Hashable]]
Share = Callable[[Entry], tuple[Hashable, Decimal] | None]


class Timeline:
    """An append-only list of entries, where one with a known `event_id` is a newer version."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.entries: list[Entry] = list(entries)
        self.withheld: dict[str, int] = {}
        """For each result or answer that the gate took back, the position at which it did."""
        self._indexes: dict[Hashable, _Index] = {}
        self._totals: dict[Hashable, _Totals] = {}
        self.conversions: dict[Hashable, _Conversion] = {}

    def withhold(self, entry: Entry) -> None:
        self.withheld[entry.event_id] = len(self.entries)
        self.entries.append(entry)

    def positions(self, name: Hashable, keys: Keys, key: Hashable, once: bool) -> list[int]:
        index = self._indexes.get(name) or self._indexes.setdefault(name, _Index(keys, once))
        return index.find(self.entries, key)

    def total(self, name: Hashable, share: Share, key: Hashable, size: int) -> Decimal:
        totals = self._totals.get(name) or self._totals.setdefault(name, _Totals(share))
        found = bisect_left(totals.find(self.entries, key), size)
        return totals.sums[key][found]


class _Index:
    def __init__(self, keys: Keys, once: bool) -> None:
        self._keys = keys
        self._once = once
        self._size = 0
        self._seen: set[str] = set()
        self._positions: dict[Hashable, list[int]] = {}
        self._lock = threading.Lock()

    def find(self, entries: list[Entry], key: Hashable) -> list[int]:
        if self._size < len(entries):
            with self._lock:  # parallel calls are gated on several threads
                self._catch_up(entries)
        return self._positions.get(key, [])

    def _catch_up(self, entries: list[Entry]) -> None:
        keys, once, seen, positions = self._keys, self._once, self._seen, self._positions
        for entry in entries[self._size :]:
            if not once or entry.event_id not in seen:
                for key in keys(entry):
                    positions.setdefault(key, []).append(self._size)
                if once:
                    seen.add(entry.event_id)
            self._size += 1


class _Conversion(_Index):
    """A second timeline that keeps up with the first. It indexes the entries that differ."""

    def __init__(self, source: Timeline, convert: Callable[[Entry], Entry]) -> None:
        super().__init__(self._copy, once=False)
        self._convert = convert
        self.timeline = Timeline()
        self.timeline.withheld = source.withheld

    def _copy(self, entry: Entry) -> Iterable[Hashable]:
        self.timeline.entries.append(converted := self._convert(entry))
        return () if converted is entry else ("differs",)


class _Totals(_Index):
    """Running sums: `sums[key][n]` is the sum after the first `n` positions of that key."""

    def __init__(self, share: Share) -> None:
        super().__init__(self._count, once=False)
        self._share = share
        self._counted: dict[str, Decimal] = {}
        self.sums: dict[Hashable, list[Decimal]] = defaultdict(lambda: [Decimal(0)])

    def _count(self, entry: Entry) -> Iterable[Hashable]:
        if (share := self._share(entry)) is None:
            return ()
        key, amount = share
        # Exact, or a denied call for 1e300 would round the sum away as it came and went.
        with localcontext(prec=MAX_PREC):
            change = amount - self._counted.get(entry.event_id, 0)
            self.sums[key].append(self.sums[key][-1] + change)
        self._counted[entry.event_id] = amount
        return (key,)


class History:
    """A timeline as it stood at one moment. Taking one costs the same however long the session."""

    def __init__(
        self, timeline: Timeline | None = None, size: int | None = None, left_out: str | None = None
    ) -> None:
        self._left_out = left_out
        self._timeline = timeline or Timeline()
        self._size = len(self._timeline.entries) if size is None else size

    @classmethod
    def of(cls, entries: Iterable[Entry]) -> "History":
        """A history of these entries, which need distinct event ids."""
        return cls(Timeline(entries))

    def __reduce__(self) -> tuple[Any, ...]:
        return History.of, (self.entries,)

    @cached_property
    def entries(self) -> tuple[Entry, ...]:
        """Messages and calls in the order in which they began."""
        newest = {entry.event_id: entry for entry in self._timeline.entries[: self._size]}
        newest.pop(self._left_out or "", None)
        return tuple([e for e in newest.values() if isinstance(e, Call) or not e.withheld])

    @cached_property
    def calls(self) -> tuple[Call, ...]:
        return tuple(entry for entry in self.entries if isinstance(entry, Call))

    @cached_property
    def messages(self) -> list[dict[str, Any]]:
        """The conversation as OpenAI chat dicts, with tool results as text."""
        messages: list[dict[str, Any]] = []
        asker: dict[str, Any] = {}
        asker_id: str | None = None
        for entry in self.entries:
            if isinstance(entry, Said):
                asker, asker_id = {"role": entry.role, "content": entry.text}, entry.event_id
                if entry.role in MACHINES:
                    asker |= {"role": "user", "author": entry.role}
                messages.append(asker)
                continue
            if asker.get("role") != "assistant" or not asker_id or entry.asked_by != asker_id:
                asker, asker_id = {"role": "assistant", "content": None}, entry.asked_by
                messages.append(asker)
            call_id = entry.call_id or entry.event_id
            function = {"name": entry.tool, "arguments": as_text(entry.args)}
            asked = {"id": call_id, "type": "function", "function": function}
            asker.setdefault("tool_calls", []).append(asked)
            if (text := entry.result_text) is not None:
                messages.append(
                    {"role": "tool", "tool_call_id": call_id, "name": entry.tool, "content": text}
                )
        return messages

    def newest(self, name: Hashable, keys: Keys, wanted: Iterable[Hashable]) -> Entry | None:
        """The newest entry for which `keys` gives one of `wanted`, without a scan.

        `keys` runs once on each version of each entry, and its index is kept under `name`.
        """
        timeline, best = self._timeline, -1
        for key in wanted:
            positions = timeline.positions(name, keys, key, once=False)
            found = bisect_left(positions, self._size)
            while found and self._is_withheld(timeline.entries[positions[found - 1]]):
                found -= 1
            if found:
                best = max(best, positions[found - 1])
        return timeline.entries[best] if best >= 0 else None

    def matching(self, name: Hashable, keys: Keys, key: Hashable) -> Iterator[Entry]:
        """As `newest`, but every such entry, newest first, each in its newest such version."""
        timeline, seen = self._timeline, {self._left_out}
        positions = timeline.positions(name, keys, key, once=False)
        for found in reversed(range(bisect_left(positions, self._size))):
            entry = timeline.entries[positions[found]]
            still_ran = isinstance(entry, Call) and entry.status == "withheld"
            if entry.event_id not in seen and (still_ran or not self._is_withheld(entry)):
                seen.add(entry.event_id)
                yield entry

    def total(self, name: Hashable, share: Share, key: Hashable) -> Decimal:
        """The sum that `share` puts under a key, over the newest version of each entry."""
        total = self._timeline.total(name, share, key, self._size)
        if self._left_out is None or not (versions := self._versions_left_out()):
            return total
        own = share(self._timeline.entries[versions[-1]])
        with localcontext(prec=MAX_PREC):
            return total - own[1] if own is not None and own[0] == key else total

    def without(self, event_id: str) -> "History":
        """The history less one call, so that a call which is judged again does not meet itself."""
        return type(self)(self._timeline, self._size, event_id)

    def before(self, entry: Entry) -> "History":
        """The history as it stood before one of its entries."""
        positions = self._timeline.positions("ids", _id_keys, entry.event_id, once=True)
        return History(self._timeline, positions[0], self._left_out)

    def converted(self, name: Hashable, convert: Callable[[Entry], Entry]) -> "History":
        """The history with `convert` applied to each entry, or itself if that changes none.

        `convert` runs once on each version of each entry, and its results are kept under `name`.
        """
        source = self._timeline
        copy = source.conversions.setdefault(name, _Conversion(source, convert))
        differing = copy.find(source.entries, "differs")
        if not bisect_left(differing, self._size):
            return self
        return History(copy.timeline, self._size, self._left_out)

    def _versions_left_out(self) -> list[int]:
        positions = self._timeline.positions("versions", _id_keys, self._left_out, once=False)
        return positions[: bisect_left(positions, self._size)]

    def _how_many(self, positions: list[int]) -> int:
        found = bisect_left(positions, self._size)
        if self._left_out is None:
            return found
        spans = ((p, p + 1) for p in self._versions_left_out())
        return found - sum(bisect_left(positions, b) - bisect_left(positions, a) for a, b in spans)

    def _is_withheld(self, entry: Entry) -> bool:
        withheld_at = self._timeline.withheld.get(entry.event_id, self._size)
        return withheld_at < self._size or entry.event_id == self._left_out

    def latest(self, tools: str | Iterable[str], field: str, value: Any) -> Call | None:
        """The newest successful call of these tools about the record whose `field` is `value`.

        The result's own field decides. Where the result has none, the argument of that name does.
        """

        def keys(entry: Entry) -> Iterable[Hashable]:
            if isinstance(entry, Call) and entry.status == "ok":
                for record in (entry.result, entry.args):
                    if isinstance(record, dict) and field in record:
                        return [(entry.tool, hashable(record[field]))]
            return ()

        names = [tools] if isinstance(tools, str) else tools
        found = self.newest(("latest", field), keys, [(name, hashable(value)) for name in names])
        return found if isinstance(found, Call) else None

    def count(self, tool: str | None = None, args: dict[str, Any] | None = None) -> int:
        """How many calls were proposed: in all, of one tool, or of it with these arguments."""
        if args is None:
            positions = self._timeline.positions("tools", _tool_keys, tool, once=True)
        else:
            key = (tool, hashable(args))
            positions = self._timeline.positions("repeats", _repeat_keys, key, once=True)
        return self._how_many(positions)

    def failures(self, tool: str, args: dict[str, Any]) -> int:
        """How many calls of a tool with these arguments ended in an error or a timeout."""
        key = (tool, hashable(args))
        positions = self._timeline.positions("failures", _failure_keys, key, once=False)
        return self._how_many(positions)


def _id_keys(entry: Entry) -> Iterable[Hashable]:
    return (entry.event_id,)


def _tool_keys(entry: Entry) -> Iterable[Hashable]:
    return (None, entry.tool) if isinstance(entry, Call) else ()


def _repeat_keys(entry: Entry) -> Iterable[Hashable]:
    return [(entry.tool, hashable(entry.args))] if isinstance(entry, Call) else ()


def _failure_keys(entry: Entry) -> Iterable[Hashable]:
    failed = isinstance(entry, Call) and entry.status in ("error", "timeout")
    return _repeat_keys(entry) if failed else ()


def hashable(value: Any) -> Hashable:
    """A JSON value as a key. 100 equals 100.0, but 1 does not equal true."""
    if type(value) is str:
        return value
    if isinstance(value, dict):
        return frozenset((key, hashable(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(hashable(item) for item in value)
    return (bool, value) if isinstance(value, bool) else value
