"""A disk that fails at a chosen file operation, and knows what a power cut would leave."""

import errno
import os
import shutil
import stat

OPERATIONS = ("open", "mkdir", "pwrite", "ftruncate", "fsync", "fdatasync", "replace", "unlink")
REAL = {name: getattr(os, name) for name in OPERATIONS}


class Killed(BaseException):
    pass


class FaultyDisk:
    """Operation number `at` fails with `fault`: an errno, or `Killed`, after which none succeeds.

    A write that fails gets half of its bytes out first.
    """

    def __init__(self, root, at=None, fault=None):
        self.root, self.at, self.fault = root, at, fault
        self.count = self.syncs = 0
        self._synced = {}
        self._pins = []

    def __enter__(self):
        for path in [self.root, *self.root.rglob("*")]:
            self._note_synced(self._pin(path))
        for name in OPERATIONS:
            setattr(os, name, lambda *args, name=name, **kw: self._operate(name, *args, **kw))
        return self

    def __exit__(self, *_):
        for name, real in REAL.items():
            setattr(os, name, real)
        for fd in self._pins:
            os.close(fd)

    @property
    def struck(self):
        return self.at is not None and self.count > self.at

    def after_power_cut(self, target, *, names_survive):
        """Copy what was synced. Some file systems also keep the names of unsynced files."""
        if names_survive:
            for path in [self.root, *sorted(self.root.rglob("*"))]:
                copy = target / path.relative_to(self.root)
                if path.is_dir():
                    copy.mkdir()
                else:
                    copy.write_bytes(self._synced.get(path.stat().st_ino, b""))
        else:
            self._restore(self.root.stat().st_ino, target, is_folder=True)
        # SQLite syncs by itself, so the index can be ahead of the ledger.
        for index in self.root.rglob("index.sqlite"):
            if (copy := target / index.relative_to(self.root)).parent.exists():
                shutil.copy(index, copy)

    def _restore(self, inode, target, is_folder):
        if not is_folder:
            target.write_bytes(self._synced.get(inode, b""))
            return
        target.mkdir()
        for name, (child, is_folder) in self._synced.get(inode, {}).items():
            self._restore(child, target / name, is_folder)

    def _operate(self, name, *args, **options):
        creates = name == "mkdir" or (name == "open" and args[1] & os.O_CREAT)
        if name == "open" and not creates:
            return REAL[name](*args, **options)
        if self.struck and self.fault is Killed:
            raise Killed
        self.count += 1
        if self.count - 1 == self.at:
            if name == "pwrite":
                content = bytes(args[1]).rstrip(b"\0")
                REAL[name](args[0], content[: len(content) // 2], args[2])
            raise Killed if self.fault is Killed else OSError(self.fault, os.strerror(self.fault))
        if name in ("fsync", "fdatasync"):
            self.syncs += 1
            return self._note_synced(args[0])
        if name == "pwrite" and self.fault == errno.EINTR:
            return REAL[name](args[0], args[1][:100], args[2])
        result = REAL[name](*args, **options)
        if creates:
            self._pin(args[0])
        return result

    def _pin(self, path):
        """An open file's inode number is not given to another."""
        self._pins.append(REAL["open"](path, os.O_RDONLY))
        return self._pins[-1]

    def _note_synced(self, fd):
        status = os.fstat(fd)
        if stat.S_ISDIR(status.st_mode):
            self._synced[status.st_ino] = {e.name: (e.inode(), e.is_dir()) for e in os.scandir(fd)}
        else:
            readable = next(
                (pin for pin in self._pins if os.fstat(pin).st_ino == status.st_ino), fd
            )
            self._synced[status.st_ino] = os.pread(readable, status.st_size, 0)
