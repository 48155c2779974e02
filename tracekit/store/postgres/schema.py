"""The tables, all in the schema `tracekit`."""

from tracekit.store import chain
from tracekit.store.ledger.catalog import TABLES
from tracekit.store.postgres.link import Database, describe, run

_CREATION_LOCK = 0x7472_6163_656B_0001
LEDGER_LOCK = _CREATION_LOCK + 1

_TABLES = {
    "journal": """session_key BYTEA, seq BIGINT, header BYTEA, line BYTEA NOT NULL,
        written TIMESTAMPTZ NOT NULL DEFAULT clock_timestamp(), PRIMARY KEY (session_key, seq)""",
    "ledger": "entry BIGINT PRIMARY KEY, line BYTEA NOT NULL",
    "pending": "path TEXT",
    "format": "version TEXT",
    **TABLES,
}


class Tables:
    def __init__(self, url: str) -> None:
        self._url = url
        self._found = False

    def exists(self) -> bool:
        """Whether a store is there. One in a format that this version cannot read is refused."""
        self._found = self._found or run(self._url, self._check)
        return self._found

    def create(self) -> None:
        if not self.exists():
            run(self._url, self._create)

    def _check(self, link: Database) -> bool:
        listed = "SELECT FROM pg_tables WHERE schemaname = 'tracekit' AND tablename = 'format'"
        if not link.rows(f"SELECT EXISTS ({listed})")[0][0]:
            return False
        versions = link.rows("SELECT version FROM tracekit.format")
        chain.check_format(" ".join(version for (version,) in versions), describe(self._url))
        return True

    def _create(self, link: Database) -> None:
        with link.transaction():
            link.rows(f"SELECT pg_advisory_xact_lock({_CREATION_LOCK})")
            if self._check(link):
                return
            if not link.rows("SELECT 1 FROM pg_namespace WHERE nspname = 'tracekit'"):
                link.rows("CREATE SCHEMA tracekit")
            for name, columns in _TABLES.items():
                link.rows(f"CREATE TABLE tracekit.{name} ({columns})")
            link.rows("CREATE INDEX ON tracekit.journal (session_key) WHERE header IS NOT NULL")
            link.rows("CREATE SEQUENCE tracekit.closed")
            link.rows("INSERT INTO tracekit.format VALUES (?)", [str(chain.FORMAT)])
