"""Keeps the origins of memories on this host, for agents that do not keep them with the values.

A row has a hash of the memory's key, two bytes of a checksum of its value, and the origin, which
holds no text. So it can outlast the erasure of its session, as the memory itself does.
"""

import hashlib
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import orjson

from tracekit.errors import StoreError
from tracekit.store.ledger.sqlite import IN_USE, Sqlite

_TABLE = """CREATE TABLE IF NOT EXISTS origins (
    key BLOB, checksum INTEGER, origin TEXT, PRIMARY KEY (key, checksum))"""


class MemoryOrigins:
    def __init__(self, store_folder: Path) -> None:
        self._path = store_folder / "memory.sqlite"

    def add(self, key: Any, checksum: int, origin: str) -> None:
        self._rows("REPLACE INTO origins VALUES (?, ?, ?)", _hash(key), checksum, origin)

    def find(self, key: Any, checksum: int) -> list[str]:
        """The origin of this value under a key. If it has none, those of all the key's values."""
        if not self._path.exists():
            return []
        query = "SELECT origin FROM origins WHERE key = ?"
        rows = self._rows(f"{query} AND checksum = ?", _hash(key), checksum)
        return [origin for (origin,) in rows or self._rows(f"{query} ORDER BY rowid", _hash(key))]

    def _rows(self, statement: str, *parameters: Any) -> Sequence[Any]:
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with IN_USE, closing(Sqlite(self._path)) as database:
                database.rows(_TABLE)
                return database.rows(statement, parameters)
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"The origins of memories in {self._path} failed: {error}") from error


def _hash(key: Any) -> bytes:
    return hashlib.sha256(orjson.dumps(key, option=orjson.OPT_SORT_KEYS)).digest()[:16]
