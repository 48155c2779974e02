"""Changes the archive so that a crash at any point leaves it whole.

A file's name is noted as pending, the file is written, a ledger entry commits it, and only then
are the files that it replaces deleted. Whoever comes next deletes pending files that are not live.
No other file is ever deleted, so a lost ledger or a shared bucket costs no data.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any

from tracekit.store.archive import parquet
from tracekit.store.chain import Segment
from tracekit.store.ledger.catalog import File
from tracekit.store.ledger.entries import entry_line
from tracekit.store.storage import Storage

BATCH_EVENTS, BATCH_BYTES = 2**16, 2**24
"""How much is held in memory for one new file."""


class Changes:
    def __init__(self, store: Storage) -> None:
        self._store = store

    def seal(self, segments: Sequence[Segment]) -> None:
        file = self._write([parquet.to_table(segments)], f"date={datetime.now(UTC):%Y-%m-%d}", [])
        file["rows"] = sum(len(segment.records) for segment in segments)
        file["segments"] = [[s.session_id, s.start, s.end, s.head.hex()] for s in segments]
        self.commit("seal", files=[file])

    def rewrite(self, old: Sequence[File], tables: Iterable[Any]) -> dict[str, Any]:
        """Write a file to take the place of others, and describe it for `commit`."""
        file = self._write(tables, old[0].path.partition("/")[0], [each.path for each in old])
        file["rows"] = sum(each.rows for each in old)
        file["replaces"] = [[each.path, each.rows] for each in old]
        return file

    def commit(self, action: str, **fields: Any) -> None:
        with self._store.ledger.catalog() as catalog:
            head = catalog.state().head
        self._store.ledger.append(entry_line(head, action, fields))
        self.sweep()

    def sweep(self) -> None:
        ledger = self._store.ledger
        if pending := ledger.pending():
            with ledger.catalog() as catalog:
                live = {file.path for file in catalog.files()}
            for path in pending:
                if path not in live:
                    self._store.archive.delete(path)
            ledger.set_pending([])

    def _write(self, tables: Iterable[Any], day: str, replaced: list[str]) -> dict[str, Any]:
        self._store.require_archive()
        data = parquet.to_parquet(tables)
        path = f"{day}/{os.urandom(12).hex()}.parquet"
        self._store.ledger.set_pending([*self._store.ledger.pending(), path, *replaced])
        self._store.archive.put(path, data)
        return {"path": path, "size": len(data), "sha256": sha256(data).hexdigest()}


@contextmanager
def changing(store: Storage) -> Iterator[Changes]:
    """Wait for the sole right to change the archive."""
    store.journal.create()
    with store.ledger.exclusive():
        changes = Changes(store)
        changes.sweep()
        yield changes


def batches(items: Iterable[Any]) -> Iterator[list[Any]]:
    """Segments or traces, in lists that fit in memory."""
    batch: list[Any] = []
    events = size = 0
    for item in items:
        batch.append(item)
        events += len(item.records)
        size += sum(len(record.data or b"") for record in item.records)
        if events >= BATCH_EVENTS or size >= BATCH_BYTES:
            yield batch
            batch, events, size = [], 0, 0
    if batch:
        yield batch
