"""Where a store keeps things: its journal, its ledger and its archive."""

import logging
import os
from functools import cached_property
from pathlib import Path
from typing import Any

from tracekit.errors import StoreError
from tracekit.store.archive import Archive, open_archive
from tracekit.store.journal import Journal
from tracekit.store.journal.folder import FolderJournal
from tracekit.store.ledger import Ledger
from tracekit.store.ledger.folder import FolderLedger
from tracekit.store.redaction import Redaction
from tracekit.text import printable

_log = logging.getLogger("tracekit.store")


class Storage:
    """What reading, writing and sealing work on. `Store` adds the operations that users call."""

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        journal: str | None = None,
        archive: str | os.PathLike[str] | None = None,
        redaction: Redaction | None = None,
    ) -> None:
        setting = os.environ.get
        self.path = Path(path or setting("TRACEKIT_STORE") or ".tracekit").expanduser().absolute()
        self.redaction = Redaction.from_environment() if redaction is None else redaction
        self.damage: list[str] = []
        """What reads through this object had to leave out. Each is also logged as a warning."""
        self._journal_url = setting("TRACEKIT_JOURNAL", "") if journal is None else journal
        location = setting("TRACEKIT_ARCHIVE", "") if archive is None else os.fspath(archive)
        is_folder = location and "://" not in location
        self._archive_location = (
            str(Path(location).expanduser().absolute()) if is_folder else location
        )
        if self._journal_url and not self._journal_url.startswith(("postgresql://", "postgres://")):
            raise StoreError("TRACEKIT_JOURNAL takes an address that starts with postgresql://.")

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k not in ("journal", "ledger", "archive")}

    def __str__(self) -> str:
        return str(self.journal if self._journal_url else self.path)

    def __repr__(self) -> str:
        return f"Store({str(self)!r})"

    def open_ids(self) -> list[str]:
        """The sessions in the journal, oldest first. One that awaits an approval stays there."""
        for problem in self.journal.unreadable():
            self.report(problem)
        return self.journal.ids()

    def report(self, damage: str) -> None:
        if damage not in self.damage:
            self.damage.append(damage)
            _log.warning("%s", printable(damage))

    @property
    def is_remote(self) -> bool:
        """Whether a write to the journal waits for the network."""
        return bool(self._journal_url)

    @property
    def can_seal(self) -> bool:
        """Sealing a shared journal into one host's own folder would hide it from all others."""
        return bool(self._archive_location or not self._journal_url)

    def require_existing(self) -> None:
        if not self.journal.exists():
            raise StoreError(f"There is no store at {self}.")

    def require_archive(self) -> None:
        if not self.can_seal:
            raise StoreError(
                "With a PostgreSQL journal, sealed sessions must go where every host can read "
                "them. Set TRACEKIT_ARCHIVE to an s3:// address or a shared folder."
            )

    @cached_property
    def journal(self) -> Journal:
        if not self._journal_url:
            return FolderJournal(self.path)
        from tracekit.store.postgres.journal import PostgresJournal

        return PostgresJournal(self._journal_url)

    @cached_property
    def ledger(self) -> Ledger:
        if not self._journal_url:
            return FolderLedger(self.path)
        from tracekit.store.postgres.ledger import PostgresLedger

        return PostgresLedger(self._journal_url)

    @cached_property
    def archive(self) -> Archive:
        return open_archive(self._archive_location or str(self.path / "archive"))
