"""The default ledger: an append-only file, with its catalog in a SQLite index beside it."""

import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from tracekit.errors import StoreError
from tracekit.store import disk
from tracekit.store.disk import Descriptor
from tracekit.store.journal.folder import check_folder
from tracekit.store.ledger.catalog import NOTHING_SEALED, Catalog, LedgerState
from tracekit.store.ledger.entries import stated_hash
from tracekit.store.ledger.sqlite import IN_USE, Sqlite


class FolderLedger:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._path = root / "ledger.log"
        self._index = root / "index.sqlite"
        self._pending = root / "pending"

    @contextmanager
    def catalog(self) -> Iterator[Catalog]:
        check_folder(self._root)
        if not self._path.exists():
            yield NOTHING_SEALED
            return
        try:
            with IN_USE, disk.reporting("read", self._path), closing(self._open_index()) as index:
                yield Catalog(index)
        except sqlite3.Error as error:
            remedy = "It is rebuilt from the ledger if you delete it."
            raise StoreError(f"Cannot use {self._index}: {error}. {remedy}") from error

    def lines(self, offset: int = 0) -> Iterator[bytes]:
        with disk.reporting("read", self._path), suppress(FileNotFoundError):  # noqa: SIM117
            with self._path.open("rb") as file:
                file.seek(offset)
                for line in file:
                    # A last line that a crash tore was never committed.
                    if line.endswith(b"\n") and (b"\0" not in line or file.peek(1)):
                        yield line[:-1]

    @contextmanager
    def exclusive(self, *, wait: bool = True) -> Iterator[bool]:
        if not self._root.is_dir():
            yield True
            return
        with disk.reporting("lock", self._root), Descriptor(self._root) as root:
            if wait:
                fcntl.flock(root.fd, fcntl.LOCK_EX)
            had = wait or root.try_lock()
            if had and self._path.exists():
                # Its last writer may have died before syncing, and we are about to rely on it.
                disk.sync_path(self._path)
                os.fsync(root.fd)
            yield had

    def append(self, line: bytes) -> None:
        with self.catalog() as catalog:
            size = catalog.state().size
        flags = os.O_WRONLY | os.O_CREAT
        with disk.reporting("write to", self._path), Descriptor(self._path, flags) as file:
            os.ftruncate(file.fd, size)
            try:
                disk.write_at(file.fd, line + b"\n", size)
                disk.sync(file.fd)
                disk.sync_path(self._root)
            except OSError:
                os.ftruncate(file.fd, size)
                raise
        with self.catalog():
            pass

    def pending(self) -> list[str]:
        with disk.reporting("read", self._pending):
            return self._pending.read_text().split() if self._pending.exists() else []

    def set_pending(self, paths: list[str]) -> None:
        with disk.reporting("write to", self._pending):
            if paths:
                disk.write_whole(self._pending, "\n".join(paths).encode())
            else:
                self._pending.unlink(missing_ok=True)

    def _open_index(self) -> Sqlite:
        """The index, up to date and in a transaction. One that cannot be written is built aside."""
        try:
            return self._updated(Sqlite(self._index))
        except (OSError, sqlite3.OperationalError):
            pass
        except sqlite3.DatabaseError:
            with suppress(OSError):
                self._index.unlink()
        return self._updated(Sqlite())

    def _updated(self, index: Sqlite) -> Sqlite:
        catalog = Catalog(index)
        try:
            index.rows("BEGIN")
            state = self._state(index)
            if state is not None and next(self.lines(state.size), None) is None:
                return index
            index.rows("COMMIT")
            index.rows("BEGIN IMMEDIATE")
            if self._state(index) is None:
                index.start_afresh()
            for line in self.lines(catalog.state().size):
                catalog.apply(line)
            index.rows("COMMIT")
            index.rows("BEGIN")
        except BaseException:
            index.close()
            raise
        return index

    def _state(self, index: Sqlite) -> LedgerState | None:
        """How far the index has got, unless it was made from another ledger than this."""
        if not index.has_tables():
            return None
        state = Catalog(index).state()
        with Descriptor(self._path) as file:
            last = os.pread(file.fd, 64, state.size - state.last_size)
            ending = os.pread(file.fd, 1, max(state.size - 1, 0))
        matches = stated_hash(last) == state.head and ending == b"\n"
        return state if matches or not state.entries else None
