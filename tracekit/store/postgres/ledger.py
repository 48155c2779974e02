"""The ledger as a table. An entry and its effect on the catalog are one transaction."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from tracekit.errors import StoreError
from tracekit.store.ledger.catalog import NOTHING_SEALED, Catalog
from tracekit.store.postgres.link import Database, connect, patiently, run
from tracekit.store.postgres.schema import LEDGER_LOCK, Tables

_ENTRIES_A_QUERY = 16
_IN_SCHEMA = "SET LOCAL search_path = tracekit"


class PostgresLedger:
    """All that needs the ledger's lock travels on the connection that holds it, and is not tried
    again. So a sealer that has lost the lock can neither commit nor delete another's file."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._schema = Tables(url)
        self._held = threading.local()

    @contextmanager
    def catalog(self) -> Iterator[Catalog]:
        if not self._schema.exists():
            yield NOTHING_SEALED
            return
        begin = f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_IN_SCHEMA}"
        link, _ = patiently(lambda: self._begin(begin))
        try:
            yield Catalog(link)
            link.rows("COMMIT")
        except BaseException:
            link.close()
            raise
        link.release()

    def lines(self) -> Iterator[bytes]:
        query = "SELECT entry, line FROM tracekit.ledger WHERE entry > ? ORDER BY entry LIMIT ?"
        page = [0, _ENTRIES_A_QUERY]
        while self._schema.exists() and (rows := run(self._url, lambda db: db.rows(query, page))):
            yield from (line for _, line in rows)
            page[0] = rows[-1][0]

    @contextmanager
    def exclusive(self, *, wait: bool = True) -> Iterator[bool]:
        query = f"SELECT pg_{'' if wait else 'try_'}advisory_lock({LEDGER_LOCK})"
        link, rows = patiently(lambda: self._begin(query))
        with closing(link):
            self._held.link = link
            yield wait or rows[0][0]
            # Closing frees the lock too, but a moment later.
            with suppress(StoreError):
                link.rows("SELECT pg_advisory_unlock_all()")

    def append(self, line: bytes) -> None:
        link: Database = self._held.link
        with link.transaction():
            link.rows(_IN_SCHEMA)
            catalog = Catalog(link)
            link.rows("INSERT INTO ledger VALUES (?, ?)", [catalog.state().entries + 1, line])
            if not catalog.apply(line):
                raise StoreError("The entry does not follow from the ledger's last one.")

    def pending(self) -> list[str]:
        if not self._schema.exists():
            return []
        return [path for (path,) in self._held.link.rows("SELECT path FROM tracekit.pending")]

    def set_pending(self, paths: list[str]) -> None:
        link: Database = self._held.link
        with link.transaction():
            link.rows("DELETE FROM tracekit.pending")
            link.many("INSERT INTO tracekit.pending VALUES (?)", [[path] for path in paths])

    def _begin(self, query: str) -> tuple[Database, list[Any]]:
        link = connect(self._url)
        try:
            return link, link.rows(query)
        except BaseException:
            link.close()
            raise
