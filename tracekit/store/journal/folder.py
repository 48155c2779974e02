"""The default journal: a folder with one append-only file for each open session."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tracekit.store import chain, disk
from tracekit.store.chain import Segment
from tracekit.store.disk import Descriptor
from tracekit.store.journal import SEAL_AFTER_S, SEAL_AFTER_SESSIONS, file, lines
from tracekit.store.journal.owners import Owners

_SUFFIX = ".log"
_CLOCK_SLACK_S = 2
_BYTES_A_NOTE = 2**17
_NOTE_BYTES = 11


def check_folder(root: Path) -> bool:
    """Whether a store is there. One in a format that this version cannot read is refused."""
    with disk.reporting("read the store", root):
        try:
            version = (root / "format").read_text(errors="replace").strip()
        except FileNotFoundError:
            return False
    chain.check_format(version, root)
    return True


class FolderJournal:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._folder = root / "journal"
        self._torn = root / "torn"
        self._owners = Owners(root / "owners")

    def exists(self) -> bool:
        return check_folder(self._root) or self._folder.exists()

    def create(self) -> None:
        with disk.reporting("create the store", self._root):
            if not check_folder(self._root):
                self._lay_out()
            # A copy of a store can lack its empty folders.
            disk.make_folder(self._folder)
            disk.make_folder(self._owners.folder)

    def open(self, session_id: str, own: bool) -> file.FileHandle:
        self.create()
        with disk.reporting("open the journal in", self._root):
            return file.FileHandle(
                self._path(session_id), self._owners, chain.owner_key(session_id), own
            )

    def ids(self) -> list[str]:
        return self.changed(None)[0]

    def changed(self, mark: float | None) -> tuple[list[str], float]:
        now = time.time()
        return lines.oldest_first(header for _, header in self._headers(mark)), now - _CLOCK_SLACK_S

    def read(self, session_id: str, *, start: int = 0, settled: bool = False) -> Segment | None:
        check_folder(self._root)
        path = self._path(session_id)
        with disk.reporting("read the journal", path), suppress(FileNotFoundError):
            if not settled:
                found = file.split(path.read_bytes())[0]
                segment = lines.read_segment(session_id, found, start)
                # A write in progress can look like damage, so that is judged under the lock.
                if segment is None or not segment.damage:
                    return segment
            with file.open_locked(path, os.O_RDONLY) as held:
                found = file.split(disk.read_from(held.fd, 0))[0]
                disk.sync(held.fd)
            return lines.read_segment(session_id, found, start)
        return None

    def owned(self, session_id: str | None = None) -> set[str]:
        with disk.reporting("read", self._owners.folder):
            if session_id is None:
                return self._owners.owned()
            key = chain.owner_key(session_id)
            return {key} if self._owners.is_owned(key) else set()

    def trim(self, ends: dict[str, int]) -> None:
        with disk.reporting("trim the journal in", self._root):
            for session_id, end in ends.items():
                path = self._path(session_id)
                with suppress(FileNotFoundError), file.open_locked(path, os.O_RDONLY) as held:
                    self._trim(session_id, disk.read_from(held.fd, 0), end)
            disk.sync_path(self._folder)

    def tidy(self) -> None:
        with disk.reporting("tidy the journal in", self._root):
            self._owners.owned(tidy=True)
            for path in disk.listing(self._folder, _SUFFIX):
                with suppress(FileNotFoundError), Descriptor(path) as held:
                    if held.try_lock() and os.fstat(held.fd).st_nlink:
                        self._drop_if_empty(path, held)

    def unreadable(self) -> list[str]:
        damaged = (path for path, header in self._headers(None) if header is None)
        return [f"The journal {path} has a damaged header." for path in damaged]

    def torn(self) -> list[str]:
        found = disk.listing(self._torn)
        with disk.reporting("read the journal in", self._root):
            for path in disk.listing(self._folder, _SUFFIX):
                with suppress(FileNotFoundError), file.open_locked(path, os.O_RDONLY) as held:
                    found += [path] if file.split(disk.read_from(held.fd, 0))[2] else []
        return sorted(map(str, found))

    def forget(self, session_ids: list[str]) -> None:
        keys = {self._path(session_id).stem for session_id in session_ids}
        with disk.reporting("delete from", self._root):
            for kept in disk.listing(self._torn) + disk.listing(self._folder, ".draft"):
                if keys.intersection(kept.name.split(".")):
                    kept.unlink()
                    disk.sync_path(kept.parent)

    def seal_is_due(self, size: int) -> bool:
        # Counting the journal's files would make every close cost as much as there are files.
        now = int(time.time())
        with Descriptor(self._root / "backlog", os.O_RDWR | os.O_CREAT | os.O_APPEND) as backlog:
            os.write(backlog.fd, b"%010d\n" % now * (1 + size // _BYTES_A_NOTE))
            oldest = os.pread(backlog.fd, _NOTE_BYTES - 1, 0)
            full = os.fstat(backlog.fd).st_size >= SEAL_AFTER_SESSIONS * _NOTE_BYTES
            due = full or (oldest.isdigit() and now - int(oldest) >= SEAL_AFTER_S)
            if due:
                os.ftruncate(backlog.fd, 0)
        return due

    def _path(self, session_id: str) -> Path:
        return self._folder / (chain.session_key(session_id).hex() + _SUFFIX)

    def _lay_out(self) -> None:
        new = not self._root.exists()
        disk.make_folder(self._folder)
        with disk.locked(self._folder):
            if new:
                disk.write_whole(self._root / ".gitignore", b"*\n")
            if not check_folder(self._root):
                disk.write_whole(self._root / "format", b"%d\n" % chain.FORMAT)

    def _headers(self, mark: float | None) -> Iterator[tuple[Path, lines.Header | None]]:
        check_folder(self._root)
        with disk.reporting("read the journal in", self._root):
            for path in disk.listing(self._folder, _SUFFIX):
                with suppress(FileNotFoundError):
                    if mark is None or path.stat().st_mtime >= mark:
                        yield from self._header(path)

    def _header(self, path: Path) -> Iterator[tuple[Path, lines.Header | None]]:
        with path.open("rb") as opened:
            header = lines.read_header(opened.readline().removesuffix(b"\n"))
        if header is None:
            # It is being written, or it is torn, or it is damaged.
            with file.open_locked(path, os.O_RDONLY) as held:
                found = file.split(disk.read_from(held.fd, 0))[0]
            if not found:
                return
            header = lines.read_header(found[0])
        yield path, header if header and self._path(header.session_id) == path else None

    def _trim(self, session_id: str, content: bytes, end: int) -> None:
        path = self._path(session_id)
        found, _, torn = file.split(content)
        kept = lines.trimmed(session_id, found, end)
        if kept is None:
            return
        if torn:
            file.set_aside(path, torn)
        if kept:
            disk.write_whole(path, b"\n".join(kept) + b"\n")
        else:
            path.unlink()

    def _drop_if_empty(self, path: Path, held: Descriptor) -> None:
        found, _, torn = file.split(disk.read_from(held.fd, 0))
        if not found:
            if torn:
                file.set_aside(path, torn)
            path.unlink()
