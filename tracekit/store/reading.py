"""Puts a session together from the archive and the journal, while others write and seal.

The journal is always read before the catalog. Events only move from the one to the other, so none
is missed, and those that show in both are dropped from the journal's part.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from tracekit.errors import StoreError, UnknownSession
from tracekit.events.record import LINKED, Record, split_event_id
from tracekit.events.trace import Trace
from tracekit.store.chain import Segment, owner_key
from tracekit.store.ledger.catalog import Catalog, LedgerState, SegmentPlace, sealed_head
from tracekit.store.storage import Storage

if TYPE_CHECKING:
    from tracekit.store.archive.reader import SealedReader

T = TypeVar("T")

_PAGE = 500


def pages(items: Iterable[T], size: int = _PAGE) -> Iterator[list[T]]:
    remaining = iter(items)
    while page := list(islice(remaining, size)):
        yield page


def all_places(store: Storage, after_entry: int = 0) -> Iterator[SegmentPlace]:
    """The segments that later entries have sealed by now, in that order."""
    with store.ledger.catalog() as catalog:
        state = catalog.state()
    report_ledger(store, state)
    last_entry = state.entries
    position = after_entry + 1, -1
    while True:
        with store.ledger.catalog() as catalog:
            page = [p for p in catalog.places_after(*position, _PAGE) if p.entry <= last_entry]
        yield from page
        if len(page) < _PAGE:
            return
        position = page[-1].entry, page[-1].ordinal


def report_ledger(store: Storage, state: LedgerState) -> None:
    if state.damaged:
        store.report(f"The ledger of {store} is damaged, so sealed sessions may be left out.")


def session_ids(store: Storage) -> Iterator[str]:
    """Every session once: the sealed ones in the order of sealing, then the others by age."""
    unsealed = dict.fromkeys(store.open_ids())
    for place in all_places(store):
        if place.start == 0:
            unsealed.pop(place.session_id, None)
            yield place.session_id
    yield from unsealed


def unsealed(segment: Segment, places: Sequence[SegmentPlace]) -> Segment:
    return segment.after(*sealed_head(segment.session_id, places))


class Reader(ExitStack):
    """Reads through the store's own catalog, unless it is given another."""

    def __init__(self, store: Storage, catalog: Catalog | None = None) -> None:
        super().__init__()
        self._catalog = catalog
        self._store = store
        self._sealed: SealedReader | None = None

    def places(self, session_id: str) -> list[SegmentPlace]:
        if self._catalog is not None:
            return self._catalog.places([session_id])[session_id]
        with self._store.ledger.catalog() as catalog:
            return catalog.places([session_id])[session_id]

    def segments(
        self, session_id: str, tail: Segment | None, places: list[SegmentPlace], start: int = 0
    ) -> list[Segment]:
        """The segments that reach past `start`. A damaged one comes last."""
        found: list[Segment] = []
        for place in places:
            if place.start != (found[-1].end if found else min(place.start, start)):
                return [*found, _missing(place, found[-1].end if found else start, "is missing")]
            if place.end <= start:
                continue
            try:
                found.append(self._sealed_reader().read(place))
            except FileNotFoundError:
                if (moved := self.places(session_id)) != places:
                    return self.segments(session_id, tail, moved, start)
                damage = f"is in {place.path}, which the archive {self._store.archive} lacks"
                found.append(_missing(place, place.start, damage))
            if found[-1].damage:
                return found
        rest = tail and unsealed(tail, places)
        return [*found, rest] if rest and (rest.records or rest.damage) else found

    def whole(self, session_id: str, *, settled: bool = False) -> list[Segment]:
        tail = self._store.journal.read(session_id, settled=settled)
        return self.segments(session_id, tail, self.places(session_id))

    def since(self, session_id: str, start: int) -> list[Segment]:
        """At least the events from `start` on. It is quick if the journal holds them all."""
        tail = self._store.journal.read(session_id, start=start)
        if tail is not None and tail.start == start and tail.records:
            return [tail]
        return self.segments(session_id, tail, self.places(session_id), start)

    def with_sub_calls(self, records: list[Record]) -> list[Record]:
        """The records, where each `sub_call` has the payload of the event that it links to.

        If that event is erased or lost, so is the payload.
        """
        links = {
            index: split_event_id(record.link or "")
            for index, record in enumerate(records)
            if record.data == LINKED and record.is_relayed
        }
        if not links:
            return records
        starts = dict(sorted(links.values(), reverse=True))
        segments = (each for name, start in starts.items() for each in self.since(name, start))
        sources = {record[:2]: record for segment in segments for record in segment.records}
        filled = list(records)
        for index, link in links.items():
            source = sources.get(link)
            is_about_the_call = source is not None and source.name == records[index].name
            data = source.data if source is not None and is_about_the_call else None
            filled[index] = records[index]._replace(data=data)
        return filled

    def load(self, session_id: str) -> Trace:
        owned = self._store.journal.owned(session_id)
        segments = self.whole(session_id)
        if not segments:
            raise UnknownSession(f"There is no session {session_id!r} in {self._store}.")
        require_sound(segments)
        return self._trace(segments, owned)

    def traces(self, ids: Iterable[str]) -> Iterator[Trace]:
        """A damaged session is reported and left out."""
        journal = self._store.journal
        in_journal = set(journal.ids())
        for page in pages(ids):
            owned = journal.owned()
            with self._store.ledger.catalog() as catalog:
                places = catalog.places(page)
            for name in page:
                if name in in_journal or not places[name]:
                    segments = self.whole(name)
                else:
                    segments = self.segments(name, None, places[name])
                if segments and segments[-1].damage:
                    self._store.report(f"{segments[-1].problem} The session is left out.")
                elif segments:
                    yield self._trace(segments, owned)

    def _trace(self, segments: list[Segment], owned: set[str]) -> Trace:
        trace = Trace(self.with_sub_calls([r for segment in segments for r in segment.records]))
        name = trace.session_id
        status = next((status for s in reversed(segments) if (status := s.status)), None)
        if status != "running" or trace.records[0].actor or owner_key(name) in owned:
            return trace
        # It is dead only if it has no owner now and has written nothing since it was read.
        if self._store.journal.owned(name):
            return trace
        tail = self._store.journal.read(name, start=segments[-1].end)
        length = max(tail.end if tail else 0, sealed_head(name, self.places(name))[0])
        return trace._replace(interrupted=length <= segments[-1].end)

    def _sealed_reader(self) -> "SealedReader":
        if self._sealed is None:
            from tracekit.store.archive.reader import SealedReader

            self._sealed = self.enter_context(SealedReader(self._store.archive))
        return self._sealed


def require_sound(segments: Sequence[Segment]) -> None:
    if segments and segments[-1].damage:
        raise StoreError(f"{segments[-1].problem} `tracekit audit verify` lists all damage.")


def _missing(place: SegmentPlace, seq: int, damage: str) -> Segment:
    return Segment(place.session_id, seq, place.previous, None, damage=damage)
