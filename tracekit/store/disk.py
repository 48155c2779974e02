"""File operations that are private, durable and safe across a fork."""

import ctypes
import fcntl
import os
import struct
import sys
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tracekit.errors import StoreError


class Descriptor:
    """An open file that a forked child does not inherit: there, `fd` is -1.

    A child that kept it would share its lock, and hold that lock after the parent's death.
    """

    fd = -1

    def __init__(self, path: Path | None = None, flags: int = os.O_RDONLY) -> None:
        if path is not None:
            self.fd = os.open(path, flags, 0o600)
            _descriptors.add(self)

    def try_lock(self) -> bool:
        try:
            fcntl.flock(self.fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def close(self) -> None:
        fd, self.fd = self.fd, -1
        if fd >= 0:
            os.close(fd)

    __del__ = close

    def __enter__(self) -> "Descriptor":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


_descriptors: weakref.WeakSet[Descriptor] = weakref.WeakSet()


def _close_inherited() -> None:
    for descriptor in list(_descriptors):
        descriptor.close()


os.register_at_fork(after_in_child=_close_inherited)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the lock of a file or folder, which takes no right to write to it."""
    with Descriptor(path) as file:
        fcntl.flock(file.fd, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.flock(file.fd, fcntl.LOCK_UN)


def failure(action: str, place: object, error: OSError) -> StoreError:
    return StoreError(f"Cannot {action} {place}: {error.strerror or error}.")


@contextmanager
def reporting(action: str, place: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise failure(action, place, error) from error


def sync(fd: int) -> None:
    if sys.platform == "darwin":
        # There, fsync stops at the drive's cache.
        fcntl.fcntl(fd, fcntl.F_FULLFSYNC)
    else:
        os.fdatasync(fd)


def sync_path(path: Path) -> None:
    """Make a file's content, or the names in a folder, survive a power cut."""
    with Descriptor(path) as file:
        os.fsync(file.fd)


_statx = getattr(ctypes.PyDLL(None), "statx", None)


class Status:
    """Tells whether an open file still has a name, and how long it is.

    Asking for a file's times, as `fstat` does, makes Linux stamp the next write exactly, and that
    makes a sync a third slower. `statx` can leave them out.
    """

    _LINKS_AND_SIZE, _OF_DESCRIPTOR = 0x204, 0x1000
    _read = struct.Struct("16xI20xQ").unpack_from

    def __init__(self) -> None:
        self._buffer = ctypes.create_string_buffer(256)

    def of(self, fd: int) -> tuple[int, ...]:
        if _statx and not _statx(fd, b"", self._OF_DESCRIPTOR, self._LINKS_AND_SIZE, self._buffer):
            return self._read(self._buffer)
        status = os.fstat(fd)
        return status.st_nlink, status.st_size


def write_at(fd: int, data: bytes, offset: int) -> None:
    written = os.pwrite(fd, data, offset)
    while written < len(data):
        written += os.pwrite(fd, memoryview(data)[written:], offset + written)


def read_from(fd: int, offset: int) -> bytes:
    with open(fd, "rb", buffering=0, closefd=False) as file:
        file.seek(offset)
        return file.readall()


def make_folder(path: Path) -> None:
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(0o700, exist_ok=True)
        sync_path(path.parent)


def draft_of(path: Path) -> Path:
    """Where `write_whole` prepares a file."""
    return path.with_name(f".{path.name}.draft")


def write_whole(path: Path, data: bytes) -> None:
    """Put a file in place, whole or not at all. Its writers must take turns."""
    make_folder(path.parent)
    draft = draft_of(path)
    try:
        with Descriptor(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC) as file:
            write_at(file.fd, data, 0)
            sync(file.fd)
        draft.replace(path)
    except OSError:
        with suppress(OSError):
            draft.unlink()
        raise
    sync_path(path.parent)


def listing(folder: Path, suffix: str = "") -> list[Path]:
    """The files of a folder that may not exist."""
    try:
        return [path for path in folder.iterdir() if path.name.endswith(suffix)]
    except FileNotFoundError:
        return []
