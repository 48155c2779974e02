"""Stores whole sessions, as an import brings them. New ones go straight to the archive."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from typing import NamedTuple

from tracekit.errors import StoreError
from tracekit.events.encoding import clean_text
from tracekit.events.record import Record
from tracekit.events.trace import Trace
from tracekit.store.chain import Segment, first_link
from tracekit.store.changes import batches, changing
from tracekit.store.reading import Reader, require_sound
from tracekit.store.redaction import Redactor
from tracekit.store.sealing import merge
from tracekit.store.storage import Storage
from tracekit.store.writer import Writer

Revise = Callable[[Trace, Trace], Trace | None]


class Added(NamedTuple):
    """`sessions` counts those that are new or grew, and `unchanged` the others."""

    sessions: int = 0
    events: int = 0
    unchanged: int = 0


def add(store: Storage, traces: Iterable[Trace], revise: Revise | None) -> Added:
    adder = _Adder(store, revise)
    for batch in batches(trace for trace in traces if trace.records):
        adder.take(batch)
        batch.clear()
    if adder.sessions:
        with changing(store) as changes:
            merge(store, changes)
    return Added(adder.sessions, adder.events, adder.unchanged)


class _Adder:
    def __init__(self, store: Storage, revise: Revise | None) -> None:
        self._store = store
        self._revise = revise
        self.sessions = self.events = self.unchanged = 0

    def take(self, traces: list[Trace]) -> None:
        while traces:
            known = self._seal_new(traces)
            with Reader(self._store) as reader:
                traces = [again for trace in known if (again := self._reconcile(trace, reader))]

    def _seal_new(self, traces: list[Trace]) -> list[Trace]:
        """Seal the sessions that the store does not know, and give the others."""
        names = [clean_text(trace.session_id) for trace in traces]
        new: dict[str, Segment] = {}
        known = []
        with changing(self._store) as changes:
            in_journal = set(self._store.journal.ids())
            with self._store.ledger.catalog() as catalog:
                places = catalog.places(names)
            for name, trace in zip(names, traces, strict=True):
                if name in new or name in in_journal or places[name]:
                    known.append(trace)
                else:
                    secret = os.urandom(32)
                    new[name] = Segment(name, 0, first_link(name), secret)
                    new[name].extend(trace.records, Redactor(self._store.redaction, secret).payload)
            if new:
                changes.seal(list(new.values()))
        for segment in new.values():
            self._count(len(segment.records))
        return known

    def _reconcile(self, trace: Trace, reader: Reader) -> Trace | None:
        """Add what a known session lacks, or give what is to be offered in its place."""
        segments = reader.whole(clean_text(trace.session_id))
        require_sound(segments)
        stored = [record for segment in segments for record in segment.records]
        secrets = [segment.secret for segment in segments if segment.secret]
        if len(secrets) < len(segments):
            # An import must not bring back what was erased.
            self._count(0)
            return None
        redact = Redactor(self._store.redaction, secrets[0]).payload
        offered = [r._replace(data=redact(r.kind, r.data or b"{}")) for r in trace.records]
        if all(map(_same, stored, offered)) or all(map(_same, stored, trace.records)):
            self._count(self._continue(offered) if len(offered) > len(stored) else 0)
            return None
        if self._revise is None:
            raise StoreError(f"The store has another session with the id {trace.session_id!r}.")
        revised = self._revise(Trace(stored), Trace(offered))
        if revised is None:
            self._count(0)
        return revised

    def _continue(self, records: Sequence[Record]) -> int:
        with closing(Writer(self._store, clean_text(records[0].session_id), own=False)) as writer:
            rest = records[len(writer.lock()) :]
            writer.append(rest, sync=True)
            writer.unlock()
        return len(rest)

    def _count(self, events: int) -> None:
        self.sessions += bool(events)
        self.unchanged += not events
        self.events += events


def _same(stored: Record, offered: Record) -> bool:
    # A source without times gets those of its file, which change when it is copied.
    return stored[3:] == offered[3:]
