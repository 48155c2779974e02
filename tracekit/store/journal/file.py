"""One session's journal file, and the handle that appends to it."""

import fcntl
import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tracekit.store import disk
from tracekit.store.disk import Descriptor
from tracekit.store.journal.owners import Owners

SYNCED = b"\n"
"""An empty line says that all before it had been synced when it was written."""

_LEAST_ROOM, _MOST_ROOM = 2**15, 2**20

_log = logging.getLogger("tracekit.store")


def split(content: bytes) -> tuple[list[bytes], int, bytes]:
    """The whole lines of a journal, the bytes that they take, and the torn rest.

    Zeros are room made ahead of time, or pages that a power cut lost. But zeros that come before
    a sign of syncing are damage, so they stay among the lines and fail there.
    """
    hole = content.find(b"\0")
    if hole < 0 or content.find(b"\n" + SYNCED, hole) >= 0:
        hole = len(content)
    size = content.rfind(b"\n", 0, hole) + 1
    rest = content[size:]
    torn = b"" if rest == bytes(len(rest)) else rest.rstrip(b"\0")
    return [line for line in content[:size].split(b"\n") if line], size, torn


def set_aside(path: Path, torn: bytes) -> None:
    kept = path.parent.parent / "torn" / f"{path.stem}.{os.urandom(4).hex()}"
    disk.write_whole(kept, torn)
    _log.warning("A crash left a half-written record in %s. It was set aside as %s.", path, kept)


def open_locked(path: Path, flags: int) -> Descriptor:
    """Lock the file that is at `path` once the lock is had: a sealer may take it away meanwhile."""
    while True:
        file = Descriptor(path, flags)
        try:
            fcntl.flock(file.fd, fcntl.LOCK_EX)
            if os.fstat(file.fd).st_nlink:
                return file
        except BaseException:  # or the traceback of a Ctrl-C would keep the lock
            file.close()
            raise
        file.close()


class FileHandle:
    lapsed = False

    def __init__(self, path: Path, owners: Owners, key: str, own: bool) -> None:
        self._path = path
        self._key = key
        self._owners = owners
        self._file = Descriptor()
        self._status = disk.Status()
        self._end = self._size = 0
        self._named = False
        self._synced: tuple[Descriptor, int] | None = None
        """The file and the place in it up to which all is known to be on the disk."""
        self._claim: Descriptor | None = None
        if own:
            self._claim, self.alone = owners.claim(key)
        else:
            self.alone = not owners.is_owned(key)

    def lock(self) -> tuple[bool, Sequence[bytes]]:
        try:
            if (fd := self._file.fd) >= 0:
                fcntl.flock(fd, fcntl.LOCK_EX)
                links, self._size = self._status.of(fd)
                if links and 0 < self._end <= self._size:
                    if self._size == self._end or os.pread(fd, 1, self._end) == b"\0":
                        return False, ()
                    return False, self._catch_up()
            self._reopen()
            return True, self._catch_up()
        except OSError as error:
            self._file.close()
            raise disk.failure("open the journal", self._path, error) from error

    def append(self, header: bytes | None, seq: int, lines: list[bytes], sync: bool) -> None:
        all_synced = self._synced == (self._file, self._end)
        opening = header + b"\n" if header else SYNCED if all_synced else b""
        data = opening + b"\n".join([*lines, b""])
        fd, end = self._file.fd, self._end + len(data)
        if sync and end > self._size:
            # A sync that need not record a new size takes about half the time.
            data += bytes(min(max(end, _LEAST_ROOM), _MOST_ROOM))
            self._size = self._end + len(data)
        try:
            disk.write_at(fd, data, self._end)
            if sync:
                self._sync()
        except OSError as error:
            # After a failed sync the pages look clean, so later events must not rest on them.
            with suppress(OSError):
                os.ftruncate(fd, self._end)
            raise disk.failure("write to the journal", self._path, error) from error
        self._end = end
        if sync:
            self._synced = self._file, end

    def sync(self) -> None:
        with disk.reporting("write to the journal", self._path):
            self._sync()

    def sync_unlocked(self) -> None:
        reached = self._file, self._end
        # A file that has gone was sealed, and the archive is synced.
        with disk.reporting("write to the journal", self._path), suppress(FileNotFoundError):
            try:
                with Descriptor(self._path, os.O_RDWR) as file:
                    disk.sync(file.fd)
            except OSError:
                # The pages look clean now. Written again, they are part of the next sync.
                with suppress(OSError), open_locked(self._path, os.O_RDWR) as file:
                    disk.write_at(file.fd, disk.read_from(file.fd, 0), 0)
                raise
            self._sync_name()
            self._synced = reached

    def rewind(self) -> None:
        self.unlock()
        self._end = 0

    def unlock(self) -> None:
        if self._file.fd >= 0:
            fcntl.flock(self._file.fd, fcntl.LOCK_UN)

    def close(self) -> None:
        with suppress(OSError), self._file as file:
            if file.fd >= 0 and file.try_lock():
                self._give_room_back()
                self.unlock()
        if self._claim is not None:
            with suppress(OSError):
                self._owners.release(self._key, self._claim)
            self._claim = None

    def _sync(self) -> None:
        disk.sync(self._file.fd)
        self._sync_name()

    def _sync_name(self) -> None:
        if not self._named:
            disk.sync_path(self._path.parent)
            self._named = True

    def _reopen(self) -> None:
        self.unlock()
        self._file.close()
        if self._claim is not None and self._claim.fd < 0:
            self._claim, _ = self._owners.claim(self._key)
        self._file = open_locked(self._path, os.O_RDWR | os.O_CREAT)
        self._end, self._named = 0, False

    def _catch_up(self) -> list[bytes]:
        content = disk.read_from(self._file.fd, self._end)
        lines, size, torn = split(content)
        self._size = self._end + len(content)
        self._end += size
        if torn:
            set_aside(self._path, torn)
            os.ftruncate(self._file.fd, self._end)
            disk.sync(self._file.fd)
            self._size = self._end
        return lines

    def _give_room_back(self) -> None:
        fd = self._file.fd
        status = os.fstat(fd)
        if status.st_nlink and not status.st_size:
            self._path.unlink()
        elif self._end and os.pread(fd, 1, self._end) == b"\0":
            os.ftruncate(fd, self._end)
