"""Brings files into a store, so that importing again adds only what is new."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import count
from typing import TYPE_CHECKING

from tracekit.events.record import split_event_id
from tracekit.events.trace import Trace
from tracekit.importers.growth import Growth
from tracekit.importers.identity import fingerprint, renamed
from tracekit.importers.reading import Paths, read_families
from tracekit.importers.report import Report
from tracekit.importers.scratch import Scratch

if TYPE_CHECKING:
    from tracekit.store import Store
    from tracekit.store.adding import Added


def import_traces(
    paths: Paths,
    store: "Store",
    report: Report,
    *,
    progress: Callable[[Iterable[Trace]], Iterable[Trace]] = iter,
) -> "Added":
    """Store the sessions in files, folders and `-`, and count the sessions and events gained.

    A session that is stored already gains the events that it lacks. One that only shares its id
    with a stored one is kept as `ID~digest`, and `report.notes` says so.
    """
    from tracekit.store.adding import Added  # it loads Arrow, which reading files does not need

    with closing(Scratch()) as scratch:
        run = _Import(report, scratch)
        total = store.add(progress(run.parents(paths, store)), run.revise)
        # A sub-session points at an event of its parent, whose place is known once that is stored.
        for depth in range(1, run.deepest + 1):
            added = store.add(run.children(depth), run.revise)
            total = Added(*(a + b for a, b in zip(total, added, strict=True)))
        return total


class _Import:
    def __init__(self, report: Report, scratch: Scratch) -> None:
        self.deepest = 0
        self._report = report
        self._scratch = scratch

    def parents(self, paths: Paths, store: "Store") -> Iterator[Trace]:
        order = count()
        for family in read_families(paths, self._report, store):
            depths: dict[str, int] = {}
            for trace in family:
                parent = _parent_id(trace)
                depth = depths[trace.session_id] = (
                    0 if parent is None else depths.get(parent, 0) + 1
                )
                self.deepest = max(self.deepest, depth)
                if depth:
                    self._scratch.put(depth, next(order), trace)
                else:
                    yield trace

    def children(self, depth: int) -> Iterator[Trace]:
        for [trace] in self._scratch.groups(depth):
            start, parent = trace.records[0], _parent_id(trace) or ""
            link = self._scratch.get(("event", start.link)) or start.link
            trace = trace._replace(records=[start._replace(link=link), *trace.records[1:]])
            if moved_to := self._scratch.get(("session", parent)):
                trace = renamed(trace, parent, moved_to)
                self._scratch["session", start.session_id] = trace.session_id
            yield trace

    def revise(self, stored: Trace, offered: Trace) -> Trace | None:
        """What to store in place of a session whose events are not the stored ones, or more."""
        first_new = None
        if offered.records[0].actor == "imported" and stored.records[0].actor is not None:
            growth = Growth(stored, offered)
            if not growth.contradicts:
                for record in offered.records:
                    if record.kind == "sub_session":
                        moved = record._replace(seq=growth.seqs[record.seq])
                        self._scratch["event", record.event_id] = moved.event_id
                return growth.continued()
            first_new = growth.first_new
        return self._set_apart(offered, first_new or len(offered.records))

    def _set_apart(self, trace: Trace, first_new: int) -> Trace:
        # Named by its events up to the first that differs, it keeps its name if it grows.
        old = trace.session_id
        new = f"{old}~{fingerprint(Trace(trace.records[: first_new + 1]))}"
        self._scratch["session", old] = new
        file = trace.records[0].metadata.get("file", "a file")
        cause = f"session {old} differs from the stored one of that id, so it is kept as {new}"
        self._report.note(str(file), None, cause)
        return renamed(trace, old, new)


def _parent_id(trace: Trace) -> str | None:
    link = trace.records[0].link
    return None if link is None else split_event_id(link)[0]
