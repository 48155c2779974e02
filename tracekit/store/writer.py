"""The narrow interface through which a session is continued, whatever holds the journal."""

from collections.abc import Sequence
from typing import Protocol

from tracekit.events.record import Record


class Writer(Protocol):
    """One process's handle on one session. Its user keeps threads from calling it at once.

    It keeps working in a forked child. Every failure is a `StoreError`, after which the handle is
    only good for `unlock` and `close`.
    """

    alone: bool
    """Whether no other live process owned the session when this handle was opened."""

    def lock(self) -> list[Record]:
        """Shut other writers out, and give the events that this handle has not seen yet."""

    def append(self, records: Sequence[Record], *, sync: bool) -> None:
        """Write the next events, under the lock. With `sync`, all so far survive a power cut."""

    def unlock(self) -> None: ...

    def redact(self, data: bytes) -> bytes:
        """JSON as it would be stored. Equal values stay equal. A second pass changes nothing."""

    def close(self) -> None:
        """Give the session up. A finished one is sealed in due course."""
