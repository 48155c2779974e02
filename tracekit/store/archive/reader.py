"""Reads sealed segments, and checks each against the ledger."""

from bisect import bisect_right
from functools import lru_cache
from hashlib import sha256
from itertools import accumulate
from typing import Any

import pyarrow as pa

from tracekit.errors import StoreError
from tracekit.store.archive import Archive, parquet, raise_if_outage
from tracekit.store.chain import Segment
from tracekit.store.ledger.catalog import File, SegmentPlace

UNREADABLE = (pa.ArrowException, OSError, KeyError, ValueError, TypeError)
"""What Arrow raises on a file that is damaged, or that is some other table."""


class SealedReader:
    """Keeps the last few row groups, so that neighbouring sessions are cheap to read."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._file = lru_cache(4)(self._open)
        self._group = lru_cache(3)(self._read_group)

    def __enter__(self) -> "SealedReader":
        return self

    def __exit__(self, *_: object) -> None:
        self._file.cache_clear()
        self._group.cache_clear()

    def read(self, place: SegmentPlace) -> Segment:
        """A segment, up to its first bad event. Its file may have been replaced: then this raises
        `FileNotFoundError`."""
        segment = Segment(place.session_id, place.start, place.previous, None)
        try:
            parquet.from_table(self.rows(place), segment)
        except FileNotFoundError:
            raise
        except UNREADABLE as error:
            raise_if_outage(error)
            segment.damage = f"cannot be read from the archive: {str(error).strip().rstrip('.')}"
        if segment.damage is None:
            segment.damage = _mismatch(segment, place)
        if segment.damage:
            segment.damage += f" ({place.path})"
        return segment

    def rows(self, place: SegmentPlace) -> Any:
        """The rows of a segment, wherever in their file they have got to."""
        starts = self._file(place.path)[1]
        count = place.end - place.start
        first, last = (bisect_right(starts, row) - 1 for row in (place.row, place.row + count - 1))
        if last < len(starts) - 1:
            groups = pa.concat_tables(self._group(place.path, n) for n in range(first, last + 1))
            rows = groups.slice(place.row - starts[first], count)
            if rows["seq"][0].as_py() == place.start and _all_are(rows, place.session_id):
                return rows
        return self._search(place, len(starts) - 1)

    def _search(self, place: SegmentPlace, groups: int) -> Any:
        """Damage to one session's rows shifts those of the others, which must stay readable."""
        import pyarrow.compute as pc

        seq = pc.field("seq")
        own = (pc.field("session_id") == place.session_id) & (seq >= place.start)
        found = [self._group(place.path, n).filter(own & (seq < place.end)) for n in range(groups)]
        return pa.concat_tables(found or [parquet.SCHEMA.empty_table()])

    def _open(self, path: str) -> tuple[Any, list[int]]:
        file = parquet.open_parquet(self._archive.open(path))
        sizes = (file.metadata.row_group(n).num_rows for n in range(file.num_row_groups))
        return file, [0, *accumulate(sizes)]

    def _read_group(self, path: str, index: int) -> Any:
        return parquet.for_python(self._file(path)[0].read_row_group(index, use_threads=False))


def is_intact(archive: Archive, file: File) -> bool:
    """Whether a file is there, byte for byte as the ledger committed it."""
    try:
        with archive.open(file.path) as source:
            digest = sha256()
            while block := source.read(2**22):
                digest.update(block)
    except FileNotFoundError:
        return False
    except OSError as error:
        raise StoreError(f"Cannot read {file.path} in the archive {archive}: {error}") from error
    return digest.hexdigest() == file.sha256


def _all_are(rows: Any, session_id: str) -> bool:
    ids = rows["session_id"]
    return bool(ids[0].as_py() == ids[-1].as_py() == session_id)


def _mismatch(segment: Segment, place: SegmentPlace) -> str | None:
    if segment.end < place.end:
        return "is missing from the archive"
    if segment.head == place.head and (segment.secret is None) == bool(place.erased):
        return None
    # The events agree with each other, so there is no telling which of them was changed first.
    rewritten = segment.head != place.head
    segment.records, segment.hashes, segment.digests = [], [], []
    if rewritten:
        return "or a later one was rewritten: the hashes do not lead to the ledger's"
    return "is erased in the archive or in the ledger, but not in both"
