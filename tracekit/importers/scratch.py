"""What an import must remember, kept in a temporary database so that memory stays flat."""

import pickle
import sqlite3
from collections.abc import Iterator
from typing import Any

_SCHEMA = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE notes (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
    CREATE TABLE pieces (stage INTEGER, key TEXT, rank INTEGER, value BLOB);
    CREATE INDEX pieces_by_key ON pieces (stage, key, rank);
"""


class Scratch:
    """SQLite holds it in memory while it is small, then in a file that has no name."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.executescript(_SCHEMA)

    def get(self, key: object) -> Any:
        row = self._db.execute("SELECT value FROM notes WHERE key = ?", [ascii(key)]).fetchone()
        return row and row[0]

    def __setitem__(self, key: object, value: str | int) -> None:
        self._db.execute("REPLACE INTO notes VALUES (?, ?)", [ascii(key), value])

    def see(self, *key: object) -> int:
        """How often this key has been seen, this time included."""
        times: int = (self.get(key) or 0) + 1
        self[key] = times
        return times

    def put(self, stage: int, key: object, value: Any, *, rank: int = 0) -> None:
        row = [stage, ascii(key), rank, pickle.dumps(value)]
        self._db.execute("INSERT INTO pieces VALUES (?, ?, ?, ?)", row)

    def values(self, stage: int, key: object) -> list[Any]:
        """The values under a key, by rank and then in the order in which they were put."""
        return self._values(stage, ascii(key))

    def groups(self, stage: int) -> Iterator[list[Any]]:
        """The values under each key."""
        keys = "SELECT key FROM pieces WHERE stage = ? GROUP BY key ORDER BY min(rank), min(rowid)"
        for (key,) in self._db.execute(keys, [stage]):
            yield self._values(stage, key)

    def _values(self, stage: int, key: str) -> list[Any]:
        values = "SELECT value FROM pieces WHERE stage = ? AND key = ? ORDER BY rank, rowid"
        return [pickle.loads(value) for (value,) in self._db.execute(values, [stage, key])]

    def close(self) -> None:
        self._db.close()
