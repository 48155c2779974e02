"""Moves sessions from the journal to the archive, and keeps the archive's files few."""

import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tracekit.store.archive import parquet
from tracekit.store.archive.reader import is_intact
from tracekit.store.chain import Segment, owner_key
from tracekit.store.changes import Changes, batches
from tracekit.store.ledger.catalog import File
from tracekit.store.reading import pages, unsealed
from tracekit.store.storage import Storage

_IDLE_S = 3600
"""How long a session that no process owns by nature, such as one fed by hooks, may stay quiet."""

_FILE_ROWS, _FILE_BYTES = 2**20, 2**26
_FILES_WORTH_MERGING = 8


class Sealed(NamedTuple):
    sessions: int
    events: int
    damaged: list[str]


def seal(store: Storage, changes: Changes, segments: Iterable[Segment]) -> Sealed:
    """Seal segments of the journal.

    No session is locked meanwhile. What its writer adds stays in the journal for the next time.
    """
    sessions = events = 0
    damaged = []
    for batch in batches(segments):
        with store.ledger.catalog() as catalog:
            places = catalog.places(segment.session_id for segment in batch)
        sound = []
        for segment in batch:
            rest = unsealed(segment, places[segment.session_id])
            if rest.damage:
                store.report(f"{rest.problem} The session stays in the journal.")
                damaged.append(rest.session_id)
            else:
                sound.append(rest)
        if new := [segment for segment in sound if segment.records]:
            changes.seal(new)
        store.journal.trim({segment.session_id: segment.end for segment in sound})
        sessions += len(new)
        events += sum(len(segment.records) for segment in new)
    return Sealed(sessions, events, damaged)


def merge(store: Storage, changes: Changes, at_least: int = _FILES_WORTH_MERGING) -> int:
    """Join the small files of each day, and count those that were replaced."""
    with store.ledger.catalog() as catalog:
        files = catalog.files()
    merged = 0
    for group in _mergeable(files, at_least):
        # A damaged file stays as it is, since it is evidence.
        intact = [file for file in group if is_intact(store.archive, file)]
        if len(intact) > 1:
            sources = (store.archive.open(file.path) for file in intact)
            tables = (table for source in sources for table in parquet.read_groups(source))
            changes.commit("merge", files=[changes.rewrite(intact, tables)])
            merged += len(intact)
    return merged


def _mergeable(files: list[File], at_least: int) -> Iterator[list[File]]:
    days: dict[str, list[File]] = {}
    for file in files:
        if file.rows < _FILE_ROWS // 2 and file.size < _FILE_BYTES // 2:
            days.setdefault(file.path.partition("/")[0], []).append(file)
    for small in days.values():
        group: list[File] = []
        rows = size = 0
        for file in small:
            if rows + file.rows > _FILE_ROWS or size + file.size > _FILE_BYTES:
                yield group
                group, rows, size = [], 0, 0
            group.append(file)
            rows, size = rows + file.rows, size + file.size
        if len(group) >= at_least:
            yield group


def finished(store: Storage) -> Iterator[Segment]:
    """What the journal holds of the sessions that are over or abandoned."""
    for page in pages(store.open_ids()):
        owned = store.journal.owned()
        for session_id in page:
            if owner_key(session_id) not in owned:
                segment = store.journal.read(session_id, settled=True)
                if segment is not None and _is_finished(segment):
                    yield segment


def _is_finished(segment: Segment) -> bool:
    """Whether a session that has no owner is over, or abandoned."""
    status = segment.status
    if segment.damage or not segment.records:
        return True
    if status in (None, "created") or (status == "running" and segment.records[0].actor):
        return time.time() - segment.records[-1].time_us / 1e6 > _IDLE_S
    return status != "awaiting"
