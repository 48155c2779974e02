"""What an import must remember, kept in a temporary database so that memory stays flat."""

import marshal
import sqlite3
from collections.abc import Iterator
from typing import Any

_SCHEMA = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE seen (key BLOB PRIMARY KEY, times INTEGER) WITHOUT ROWID;
    CREATE TABLE pieces (key BLOB, value BLOB);
    CREATE INDEX pieces_by_key ON pieces (key);
"""


class Scratch:
    """SQLite holds it in memory while it is small, then in a file that has no name."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.executescript(_SCHEMA)

    def see(self, *key: object) -> int:
        """How often this key has been seen, this time included."""
        upsert = "INSERT INTO seen VALUES (?, 1) ON CONFLICT (key) DO UPDATE SET times = times + 1"
        times: int = self._db.execute(f"{upsert} RETURNING times", [ascii(key)]).fetchone()[0]
        return times

    def put(self, key: object, value: Any) -> None:
        self._db.execute("INSERT INTO pieces VALUES (?, ?)", [ascii(key), marshal.dumps(value)])

    def groups(self) -> Iterator[list[Any]]:
        """The values that share a key, in the order in which they were put."""
        for (key,) in self._db.execute("SELECT key FROM pieces GROUP BY key ORDER BY min(rowid)"):
            rows = self._db.execute("SELECT value FROM pieces WHERE key = ? ORDER BY rowid", [key])
            yield [marshal.loads(value) for (value,) in rows]

    def close(self) -> None:
        self._db.close()
