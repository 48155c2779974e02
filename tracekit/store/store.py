"""The store as its users see it."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson

from tracekit.errors import StoreError
from tracekit.events.encoding import clean_text
from tracekit.events.record import Record
from tracekit.events.trace import Trace
from tracekit.store import disk, reading
from tracekit.store.archive import Archive, open_archive
from tracekit.store.filter import Filter
from tracekit.store.journal import Journal
from tracekit.store.journal.folder import FolderJournal
from tracekit.store.ledger import Ledger
from tracekit.store.ledger.folder import FolderLedger
from tracekit.store.redaction import Redaction, Redactor
from tracekit.store.writer import Writer
from tracekit.text import printable

if TYPE_CHECKING:
    import pyarrow

    from tracekit.store.adding import Added, Revise
    from tracekit.store.compacting import Compacted

_EVERYTHING = Filter()

_log = logging.getLogger("tracekit.store")


class Store:
    """Recorded sessions. Making one touches nothing, and reading never creates it.

    What is left out comes from the environment: `TRACEKIT_STORE` (else `.tracekit`),
    `TRACEKIT_JOURNAL`, `TRACEKIT_ARCHIVE` and the `TRACEKIT_REDACT_*` settings. An empty `journal`
    or `archive` stands for the one in the store's own folder.
    """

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

    def open(self, session_id: str, *, own: bool = True) -> Writer:
        """A writer for a new, open or sealed session. An owner's death shows as an interruption."""
        if not session_id:
            raise StoreError("A session id cannot be empty.")
        return Writer(self, clean_text(session_id), own)

    def add(self, traces: Iterable[Trace], revise: "Revise | None" = None) -> "Added":
        """Store whole sessions. One that is known gains only the events past those it has.

        If its earlier events differ too, that is an error, unless `revise(stored, offered)` says
        what to offer in its place, or None to leave it. Times are not compared.
        """
        from tracekit.store.adding import add

        return add(self, traces, revise)

    def load(self, session_id: str) -> Trace:
        """One session, checked against its hashes."""
        with reading.Reader(self) as reader:
            return reader.load(clean_text(session_id))

    def ids(self, filter: Filter = _EVERYTHING) -> Iterator[str]:
        """The sessions that pass a filter: sealed ones as they were sealed, then open ones."""
        if not filter:
            return reading.session_ids(self)
        condition, parameters = filter.condition()
        table = self.sql(f"SELECT session_id FROM sessions WHERE {condition}", parameters)
        chosen = set(table["session_id"].to_pylist())
        return (name for name in reading.session_ids(self) if name in chosen)

    def traces(self, filter: Filter = _EVERYTHING) -> Iterator[Trace]:
        """The sessions of `ids`, streamed. A damaged one is left out, and listed in `damage`."""
        return _traces(self, self.ids(filter))

    def parts(self, filter: Filter = _EVERYTHING, *, sessions: int = 1000) -> list["Part"]:
        """`traces` cut into runs of neighbours, for other processes or hosts to load."""
        return [Part(self, tuple(ids)) for ids in reading.pages(self.ids(filter), sessions)]

    def sql(self, query: str, params: Sequence[Any] | Mapping[str, Any] = ()) -> "pyarrow.Table":
        """Run one DuckDB query over the views. It can change nothing, and read nothing else."""
        from tracekit.store.sql import run

        return run(self, query, params)

    def compact(self) -> "Compacted":
        """Seal finished and abandoned sessions, merge small files, and apply any retention."""
        from tracekit.store.compacting import compact

        return compact(self, thorough=True)

    def open_ids(self) -> list[str]:
        """The sessions in the journal, oldest first. One that awaits an approval stays there."""
        for problem in self.journal.unreadable():
            self.report(problem)
        return self.journal.ids()

    def follow(self, session_id: str | None = None) -> Iterator[Record]:
        """Events as any process writes them: one session's from its start, or all from now on."""
        from tracekit.store.following import Follower

        return iter(Follower(self, session_id and clean_text(session_id)))

    def side_path(self, name: str) -> Path:
        """A private folder for what is no part of the trail. Erasing a session deletes every file
        there that holds its id, or the id of one of its events, as a JSON string."""
        FolderJournal(self.path).create()
        folder = self.path / "side" / name
        with disk.reporting("create", folder):
            disk.make_folder(folder)
        return folder

    def redact(self, data: bytes) -> bytes:
        """JSON fit for a side file. Its placeholders match those of no session.

        Each `session_id` and `event_id` stays as it is, since erasure finds the file by them.
        """
        redacted = Redactor(self.redaction, os.urandom(32)).value(data)
        return orjson.dumps(_with_ids(orjson.loads(redacted), orjson.loads(data)))

    def report(self, damage: str) -> None:
        if damage not in self.damage:
            self.damage.append(damage)
            _log.warning("%s", printable(damage))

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


class Part(NamedTuple):
    """Some sessions of a store. It pickles."""

    store: Store
    session_ids: tuple[str, ...]

    def traces(self) -> Iterator[Trace]:
        return _traces(self.store, self.session_ids)


def _traces(store: Store, ids: Iterable[str]) -> Iterator[Trace]:
    with reading.Reader(store) as reader:
        yield from reader.traces(ids)


def _with_ids(redacted: Any, given: Any) -> Any:
    if isinstance(redacted, list) and isinstance(given, list):
        return list(map(_with_ids, redacted, given))
    if isinstance(redacted, dict) and isinstance(given, dict):
        ids = {k: given[k] for k in ("session_id", "event_id") if isinstance(given.get(k), str)}
        return {key: _with_ids(value, given.get(key)) for key, value in redacted.items()} | ids
    return redacted
