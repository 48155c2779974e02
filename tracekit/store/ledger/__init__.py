"""The ledger: a hash chain of what was sealed, merged, erased and held.

An entry is what commits a sealed file, so the archive needs no atomic rename.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Protocol

from tracekit.store.ledger.catalog import Catalog


class Ledger(Protocol):
    def catalog(self) -> AbstractContextManager[Catalog]:
        """What the entries add up to, as of one moment. Others wait for it, so be brief."""

    def lines(self) -> Iterator[bytes]:
        """Every entry, as `ledger.entries` writes them."""

    def exclusive(self, *, wait: bool = True) -> AbstractContextManager[bool]:
        """Keep everyone else from changing the ledger and the archive. False if someone is."""

    def append(self, line: bytes) -> None:
        """Commit an entry, while `exclusive`."""

    def pending(self) -> list[str]:
        """The files that were being written or replaced. Those that are not live are rubbish."""

    def set_pending(self, paths: list[str]) -> None: ...
