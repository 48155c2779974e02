"""The store as its users see it."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson

from tracekit.errors import StoreError
from tracekit.events.encoding import clean_text
from tracekit.events.record import Record
from tracekit.events.trace import Trace
from tracekit.store import disk, reading
from tracekit.store.filter import Filter
from tracekit.store.journal.folder import FolderJournal
from tracekit.store.redaction import Redactor
from tracekit.store.storage import Storage
from tracekit.store.writer import Writer

if TYPE_CHECKING:
    import pyarrow

    from tracekit.store.adding import Added, Revise
    from tracekit.store.compacting import Compacted

_EVERYTHING = Filter()


class Store(Storage):
    """Recorded sessions. Making one touches nothing, and reading never creates it.

    What is left out comes from the environment: `TRACEKIT_STORE` (else `.tracekit`),
    `TRACEKIT_JOURNAL`, `TRACEKIT_ARCHIVE` and the `TRACEKIT_REDACT_*` settings. An empty `journal`
    or `archive` stands for the one in the store's own folder.
    """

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
        from tracekit.store.sql import matching_ids

        return matching_ids(self, *filter.condition())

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
