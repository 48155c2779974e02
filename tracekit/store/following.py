"""Events as they are written, found by polling."""

import time
from collections.abc import Iterator

from tracekit.events.record import Record
from tracekit.store.reading import Reader, all_places
from tracekit.store.storage import Storage

_POLL_S = 0.1


class Follower:
    """Follows one session from its event `start`, or every session from the moment it is made."""

    def __init__(self, store: Storage, session_id: str | None, *, start: int = 0) -> None:
        self._store = store
        self._only, self._start = session_id, start
        self._seen: dict[str, int] = {}
        self._mark: float | None = None
        if session_id is None:
            with store.ledger.catalog() as catalog:
                self._entry = catalog.state().entries
            ids, self._mark = store.journal.changed(None)
            for name in ids:
                if (tail := store.journal.read(name, start=2**62)) is not None:
                    self._seen[name] = tail.end

    def __iter__(self) -> Iterator[Record]:
        while True:
            yield from self.poll()
            time.sleep(_POLL_S)

    def poll(self) -> Iterator[Record]:
        """The events that have come since the last poll."""
        if self._only is not None:
            yield from self._news(self._only, self._start)
            return
        ids, self._mark = self._store.journal.changed(self._mark)
        # Journals are read first: one that has gone by then shows among the ledger's new entries.
        tails = [(name, self._store.journal.read(name, start=self._from(name))) for name in ids]
        starts: dict[str, int] = {}
        for place in all_places(self._store, self._entry):
            self._entry = place.entry
            starts.setdefault(place.session_id, place.start)
        for name, tail in tails:
            if tail is not None and (tail.records or tail.start > self._from(name)):
                starts.setdefault(name, tail.start)
        for name, start in starts.items():
            yield from self._news(name, start)

    def _from(self, session_id: str) -> int:
        return self._seen.get(session_id, 0)

    def _news(self, session_id: str, first: int) -> Iterator[Record]:
        start = self._seen.get(session_id, first)
        tail = self._store.journal.read(session_id, start=start)
        if tail is not None and tail.start == start:
            segments = [tail]
        else:
            with Reader(self._store) as reader:
                segments = reader.segments(session_id, tail, reader.places(session_id), start)
        for segment in segments:
            if segment.damage:
                self._store.report(segment.problem)
            yield from segment.records[max(start - segment.start, 0) :]
            self._seen[session_id] = max(segment.end, start)
