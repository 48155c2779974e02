"""The catalog's tables in SQLite."""

import os
import sqlite3
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from tracekit.store.ledger.catalog import TABLES

IN_USE = threading.RLock()
"""Held around every use of an index. A child forked during one would find it locked for ever."""

os.register_at_fork(
    before=IN_USE.acquire, after_in_parent=IN_USE.release, after_in_child=IN_USE.release
)


class Sqlite:
    """A database at a path, or without one, a private database that is gone once closed."""

    def __init__(self, path: Path | None = None) -> None:
        if path is not None and not path.exists():
            path.touch(0o600)
        self._connection = sqlite3.connect(path or "", timeout=60, isolation_level=None)

    def rows(self, query: str, parameters: Sequence[Any] = ()) -> list[Any]:
        return self._connection.execute(query, parameters).fetchall()

    def many(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        self._connection.executemany(statement, rows)

    def has_tables(self) -> bool:
        return bool(self.rows("SELECT 1 FROM sqlite_master LIMIT 1"))

    def start_afresh(self) -> None:
        for name, columns in TABLES.items():
            self.rows(f"DROP TABLE IF EXISTS {name}")
            self.rows(f"CREATE TABLE {name} ({columns})")

    def close(self) -> None:
        self._connection.close()
