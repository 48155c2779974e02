"""Holds a store against its checkpoints."""

from collections.abc import Iterator
from hashlib import file_digest

from tracekit.store.audit.checkpoint import Checkpoint
from tracekit.store.audit.findings import Problem
from tracekit.store.ledger.catalog import Catalog
from tracekit.store.reading import Reader
from tracekit.store.storage import Storage


class Anchors:
    """How far the checkpoints that hold reach: into the ledger, and into each open session."""

    def __init__(self, store: Storage, catalog: Catalog, heads: dict[int, str]) -> None:
        """`heads` has the ledger's hash at the length of each checkpoint."""
        self.entries = 0
        self._events: dict[str, int] = {}
        self._store, self._catalog, self._heads = store, catalog, heads

    def count(self, session_id: str, start: int, end: int, entry: int | None) -> int:
        """How many of a segment's events are anchored. `entry` sealed it."""
        if entry is not None and entry <= self.entries:
            return end - start
        return max(min(end, self._events.get(session_id, 0)) - start, 0)

    def add(self, checkpoint: Checkpoint) -> Iterator[Problem]:
        name = f"the checkpoint of {checkpoint.time}"
        head = self._heads.get(checkpoint.entries)
        if head is None:
            length = self._catalog.state().entries
            yield Problem(
                f"The ledger has {length} entries, and {name} has {checkpoint.entries}. The store "
                "was rolled back or deleted, or it is another store."
            )
        elif head != checkpoint.head:
            yield Problem(
                f"The ledger's first {checkpoint.entries} entries are not those of {name}. Sealed "
                "sessions were rewritten or deleted, or it is another store."
            )
        else:
            self.entries = max(self.entries, checkpoint.entries)
        yield from self._open_sessions(checkpoint, name)
        yield from self._files(checkpoint, name)
        # Only an export's checkpoint has files. A store grows, but an export is finished.
        grown = self._catalog.state().entries > checkpoint.entries
        if checkpoint.files and (grown or self._store.journal.ids()):
            yield Problem(f"The export was added to or erased from after {name}.")

    def _open_sessions(self, checkpoint: Checkpoint, name: str) -> Iterator[Problem]:
        with Reader(self._store, self._catalog) as reader:
            for session_id, (count, head) in checkpoint.open.items():
                segments = reader.whole(session_id, settled=True)
                length = segments[-1].end if segments else 0
                hashes = (segment.hash_before(count) for segment in segments)
                if head in (found.hex() for found in hashes if found):
                    self._events[session_id] = max(count, self._events.get(session_id, 0))
                elif length >= count:
                    damage = f"or one before it was rewritten after {name}"
                    yield Problem.at(session_id, count - 1, damage)
                elif not (segments and segments[-1].damage):
                    yield Problem.at(session_id, length, f"is missing: {name} has {count} events")

    def _files(self, checkpoint: Checkpoint, name: str) -> Iterator[Problem]:
        root = self._store.path.resolve()
        for path, expected in checkpoint.files.items():
            file = (root / path).resolve()
            if not (file.is_relative_to(root) and file.is_file()):
                yield Problem(f"{path} is missing, and {name} has it.")
                continue
            with file.open("rb") as opened:
                if file_digest(opened, "sha256").hexdigest() != expected:
                    yield Problem(f"{path} was changed after {name}.")
