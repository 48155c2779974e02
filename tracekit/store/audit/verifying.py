"""Checks all that a store serves against its hashes, its ledger and any checkpoints."""

import json
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import zip_longest

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from tracekit.errors import StoreError
from tracekit.store.archive import parquet, raise_if_outage
from tracekit.store.archive.reader import UNREADABLE, SealedReader, is_intact
from tracekit.store.archive.statistics import misdescribed
from tracekit.store.archive.summary import summarise
from tracekit.store.audit.anchors import Anchors
from tracekit.store.audit.checkpoint import Checkpoint
from tracekit.store.audit.findings import Findings, Problem
from tracekit.store.chain import Segment
from tracekit.store.ledger.catalog import Catalog, File, SegmentPlace
from tracekit.store.ledger.entries import FIRST_LINK
from tracekit.store.ledger.sqlite import Sqlite
from tracekit.store.reading import all_places, unsealed
from tracekit.store.storage import Storage

_ENDED = ("completed", "failed", "cancelled")


def verify(
    store: Storage,
    checkpoints: Sequence[Checkpoint] = (),
    public_key: Ed25519PublicKey | None = None,
    *,
    progress: Callable[[list[File]], Iterator[File]] = iter,
) -> Findings:
    """Agents keep writing meanwhile, and sealers wait."""
    if not checkpoints:
        store.require_existing()
    with store.ledger.exclusive(), closing(Sqlite()) as database:
        # The store's own catalog is among the things to check, so another is made from the ledger.
        database.rows("BEGIN")
        database.start_afresh()
        check = _Check(store, Catalog(database), {each.entries for each in checkpoints})
        check.checkpoints(checkpoints, public_key)
        check.catalog()
        check.archive(progress)
        check.journal()
    return check.findings(bool(checkpoints))


class _Check:
    def __init__(self, store: Storage, catalog: Catalog, lengths: set[int]) -> None:
        self._store, self._catalog = store, catalog
        self._found = Findings()
        self._report = self._found.problems.append
        self._statuses: dict[str, tuple[int, str]] = {}
        self._erased: dict[str, int] = {}
        self._anchors = Anchors(store, catalog, self._read_ledger(lengths))

    def checkpoints(self, checkpoints: Sequence[Checkpoint], key: Ed25519PublicKey | None) -> None:
        signed = [each for each in checkpoints if key is None or each.is_signed_by(key)]
        self._found.signature_checked = key is not None and bool(signed)
        for checkpoint in checkpoints:
            if checkpoint in signed:
                self._found.problems += self._anchors.add(checkpoint)
            else:
                self._report(
                    Problem(f"The checkpoint of {checkpoint.time} is not signed by that key.")
                )

    def catalog(self) -> None:
        """Queries find their files through the catalog, so a change to it would hide sessions."""
        try:
            with self._store.ledger.catalog() as theirs:
                same = theirs.overview() == self._catalog.overview()
            pairs = zip_longest(all_places(self._store), self._catalog.all_places())
            same = same and all(theirs == ours for theirs, ours in pairs)
        except (StoreError, *_MALFORMED) as error:
            self._report(Problem(f"The index cannot be read. {error}"))
            return
        if not same:
            self._report(Problem("The index does not agree with the ledger."))

    def archive(self, progress: Callable[[list[File]], Iterator[File]]) -> None:
        files = self._catalog.files()
        archive = self._store.archive
        expected = {file.path for file in files}.union(self._store.ledger.pending())
        for path in sorted(archive.sizes().keys() - expected):
            self._report(Problem(f"The archive has a file that the ledger does not list: {path}."))
        for place in self._catalog.homeless():
            self._report(Problem.at(place.session_id, place.start, "is in no file of the ledger"))
        for file in progress(files):
            places = self._catalog.places_in(file.path)
            self._found.sessions += sum(place.start == 0 for place in places)
            try:
                with SealedReader(archive) as reader:
                    self._file(file, places, reader)
            except FileNotFoundError:
                if not places:
                    self._report(Problem(f"{file.path} is missing, and the ledger lists it."))
                for place in places:
                    self._report(
                        Problem.at(place.session_id, place.start, f"is gone with {file.path}")
                    )

    def journal(self) -> None:
        journal = self._store.journal
        self._found.problems += map(Problem, journal.unreadable())
        self._found.torn = journal.torn()
        for session_id in journal.ids():
            if (segment := journal.read(session_id, settled=True)) is not None:
                segment = unsealed(segment, self._catalog.places([session_id])[session_id])
                self._found.sessions += segment.start == 0 and bool(segment.records)
                self._segment(segment, None)

    def findings(self, anchored: bool) -> Findings:
        found = self._found
        found.unfinished = [name for name, (_, s) in self._statuses.items() if s not in _ENDED]
        found.erased = list(self._erased)
        if anchored:
            pinned = self._anchors.entries
            found.erased_since_checkpoint = [n for n, e in self._erased.items() if e > pinned]
        return found

    def _read_ledger(self, lengths: set[int]) -> dict[int, str]:
        heads = {0: FIRST_LINK}
        for number, line in enumerate(self._store.ledger.lines(), 1):
            try:
                sound = self._catalog.apply(line)
            except _MALFORMED:
                sound = False
            if not sound:
                self._report(
                    Problem(f"Entry {number} of the ledger was changed or is out of place.")
                )
            if number in lengths:
                # A hash pins the entries before it only if each of them checks out.
                heads[number] = "" if self._found.problems else self._catalog.state().head
        return heads

    def _file(self, file: File, places: list[SegmentPlace], reader: SealedReader) -> None:
        before = len(self._found.problems)
        for place in places:
            segment = reader.read(place)
            self._segment(segment, place.entry)
            if place.erased:
                self._erased[place.session_id] = max(
                    place.erased, self._erased.get(place.session_id, 0)
                )
            if not segment.damage and (damage := self._beyond_hashes(segment, place, reader)):
                self._report(Problem.at(place.session_id, place.start, f"{damage} ({file.path})"))
        try:
            self._found.problems += self._strangers(file, places)
            if len(self._found.problems) == before:
                self._found.problems += self._beyond_rows(file)
        except FileNotFoundError:
            raise
        except UNREADABLE as error:
            raise_if_outage(error)
            self._report(Problem(f"{file.path} cannot be read: {error}"))

    def _segment(self, segment: Segment, entry: int | None) -> None:
        name, found = segment.session_id, self._found
        found.events += len(segment.records)
        found.anchored_events += self._anchors.count(name, segment.start, segment.end, entry)
        if segment.damage:
            self._report(Problem.of(segment))
        elif (status := segment.status) and (segment.start or status not in _ENDED):
            self._statuses[name] = max((segment.start, status), self._statuses.get(name, (0, "")))

    def _beyond_hashes(
        self, segment: Segment, place: SegmentPlace, reader: SealedReader
    ) -> str | None:
        """Check what a view serves of a segment that its own hashes do not cover."""
        if place.start:
            others = self._catalog.places([place.session_id])[place.session_id]
            if [other.end for other in others if other.start < place.start][-1:] != [place.start]:
                return "does not follow on from the session's earlier events"
        summary = reader.rows(place)["summary"][0].as_py()
        with suppress(ValueError, TypeError, RecursionError):
            # As pairs: of a key that is there twice, DuckDB takes the first, and Python the last.
            pairs = json.loads(summary, object_pairs_hook=tuple)
            if isinstance(pairs, tuple) and sorted(pairs) == sorted(summarise(segment).items()):
                return None
        return "has a summary that its session's events do not add up to"

    def _strangers(self, file: File, places: list[SegmentPlace]) -> Iterator[Problem]:
        """Rows that belong to no segment, and columns that are not the format's."""
        with parquet.open_parquet(self._store.archive.open(file.path)) as opened:
            if not opened.schema_arrow.equals(parquet.SCHEMA):
                yield Problem(f"{file.path} does not have the columns of the format.")
            if opened.metadata.num_rows <= sum(place.end - place.start for place in places):
                return
            expected = {(p.session_id, seq) for p in places for seq in range(p.start, p.end)}
            rows = opened.read(["session_id", "seq"]).to_pydict()
        for row in zip(rows["session_id"], rows["seq"], strict=True):
            if row not in expected:
                yield Problem.at(*row, f"was added to {file.path} after sealing")
                return
            expected.remove(row)

    def _beyond_rows(self, file: File) -> Iterator[Problem]:
        if not is_intact(self._store.archive, file):
            yield Problem(f"{file.path} is not the file that the ledger committed.")
            return
        with parquet.open_parquet(self._store.archive.open(file.path)) as opened:
            if column := misdescribed(opened):
                yield Problem(f"{file.path} has statistics that make queries misread {column}.")


_MALFORMED = (sqlite3.Error, LookupError, TypeError, ValueError, AttributeError)
"""What an entry raises if it has the right hash but was never written by a store."""
