"""Which sessions a live process owns. The kernel frees a lock when its holder dies."""

import fcntl
import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from tracekit.store import disk
from tracekit.store.disk import Descriptor

T = TypeVar("T")


class Owners:
    """Owners share the lock of an empty file, and a look at it is a try for the sole lock.

    Looks take turns under the folder's lock, or one would take another for an owner.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def claim(self, key: str) -> tuple[Descriptor, bool]:
        """Become an owner. Also says whether there was no other."""

        def share() -> tuple[Descriptor, bool]:
            claim = Descriptor(self.folder / key, os.O_RDONLY | os.O_CREAT)
            alone = claim.try_lock()
            fcntl.flock(claim.fd, fcntl.LOCK_SH)
            return claim, alone

        return self._in_turn(share)

    def release(self, key: str, claim: Descriptor) -> None:
        if claim.fd >= 0:
            fcntl.flock(claim.fd, fcntl.LOCK_UN)
            claim.close()
        self.is_owned(key, tidy=True)

    def is_owned(self, key: str, *, tidy: bool = False) -> bool:
        def look() -> bool:
            with Descriptor(self.folder / key) as file:
                if not file.try_lock():
                    return True
                fcntl.flock(file.fd, fcntl.LOCK_UN)
            if tidy:
                (self.folder / key).unlink()
            return False

        try:
            return self._in_turn(look)
        except FileNotFoundError:
            return False

    def owned(self, *, tidy: bool = False) -> set[str]:
        keys = (path.name for path in disk.listing(self.folder))
        return {key for key in keys if self.is_owned(key, tidy=tidy)}

    def _in_turn(self, work: Callable[[], T]) -> T:
        # Not `disk.locked`: a Ctrl-C can land between a generator's lock and its `with` block.
        with Descriptor(self.folder) as folder:
            try:
                fcntl.flock(folder.fd, fcntl.LOCK_EX)
                return work()
            finally:
                fcntl.flock(folder.fd, fcntl.LOCK_UN)
