"""Where open sessions are written: a folder by default, PostgreSQL for many hosts."""

from collections.abc import Sequence
from typing import Protocol

from tracekit.store.chain import Segment

SEAL_AFTER_SESSIONS = 256
SEAL_AFTER_S = 3600
"""A seal is due once this many sessions have closed, or the oldest did this long ago."""


class Interrupted(Exception):
    """The lock was lost during an append, which may or may not have been stored."""


class Handle(Protocol):
    """One process's hold on one session. It deals in the lines of `journal.lines`."""

    alone: bool
    lapsed: bool
    """Whether ownership was lost for a time. Whoever reads it as true clears it."""

    def lock(self) -> tuple[bool, Sequence[bytes]]:
        """Shut other writers out. Gives False and the lines since the last call, or else True and
        every line, header included, if this is the first call or a sealer has taken lines away."""

    def append(self, header: bytes | None, seq: int, lines: list[bytes], sync: bool) -> None:
        """Write the lines of the events from `seq` on. Those that open a segment have a header."""

    def sync(self) -> None: ...

    def sync_unlocked(self) -> None:
        """As `sync`, from any thread, while others go on writing."""

    def unlock(self) -> None: ...

    def rewind(self) -> None:
        """Unlock, and give every line again at the next lock."""

    def close(self) -> None: ...


class Journal(Protocol):
    def exists(self) -> bool: ...

    def create(self) -> None:
        """Get ready for writing."""

    def open(self, session_id: str, own: bool) -> Handle: ...

    def ids(self) -> list[str]:
        """The sessions that have events here, oldest first."""

    def changed(self, mark: float | None) -> tuple[list[str], float]:
        """At least the sessions that were written since an earlier call gave `mark`."""

    def read(self, session_id: str, *, start: int = 0, settled: bool = False) -> Segment | None:
        """A session's events from `start` on. With `settled`, only those that are there to stay,
        which can mean waiting for a writer."""

    def owned(self, session_id: str | None = None) -> set[str]:
        """The `owner_key` of each session that a live process owns."""

    def trim(self, ends: dict[str, int]) -> None:
        """Drop for good each session's events before its end, which the archive now holds."""

    def tidy(self) -> None:
        """Clear away what dead processes left."""

    def unreadable(self) -> list[str]:
        """What is wrong with each journal that is too damaged to name its session."""

    def torn(self) -> list[str]:
        """The files that hold records which a crash left half written."""

    def forget(self, session_ids: list[str]) -> None:
        """Delete whatever a crash left half written of some sessions."""

    def seal_is_due(self, size: int) -> bool:
        """Note that a session of so many bytes has closed. Whoever is told yes starts the seal."""
