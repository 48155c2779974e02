"""What the ledger adds up to, as tables that can be rebuilt from it.

They lead from a session to its rows, so opening one costs the same in a store of any size. The
SQL here runs on both SQLite and PostgreSQL.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from tracekit.store.chain import first_link, session_key
from tracekit.store.ledger.entries import FIRST_LINK, read_entry, stated_hash

TABLES = {
    "state": "entries BIGINT, head TEXT, size BIGINT, last_size BIGINT, damaged BIGINT",
    "files": """path TEXT PRIMARY KEY, row_count BIGINT, size BIGINT, sha256 TEXT, entry BIGINT,
        UNIQUE (entry, path)""",
    "segments": """session_id BYTEA, start BIGINT, stop BIGINT, previous BYTEA, head BYTEA,
        path TEXT, first_row BIGINT, erased BIGINT, entry BIGINT, ordinal BIGINT, session_key BYTEA,
        PRIMARY KEY (session_key, start), UNIQUE (entry, ordinal), UNIQUE (path, first_row)""",
    "holds": "session_key BYTEA PRIMARY KEY, session_id BYTEA",
}

_PLACE = (
    "session_id, start, stop, previous, head, path, first_row, erased, entry, ordinal, session_key"
)
_KEYS_A_QUERY = 500


class Database(Protocol):
    def rows(self, query: str, parameters: Sequence[Any] = ()) -> list[Any]: ...

    def many(self, statement: str, rows: Iterable[Sequence[Any]]) -> None: ...


class LedgerState(NamedTuple):
    """`size` counts the bytes of all entries, and `damaged` those entries that were left out."""

    entries: int = 0
    head: str = FIRST_LINK
    size: int = 0
    last_size: int = 0
    damaged: int = 0


class File(NamedTuple):
    path: str
    rows: int
    size: int
    sha256: str


class SegmentPlace(NamedTuple):
    """Where a segment lies. `erased` is the number of the entry that erased it, or 0."""

    session_id: str
    start: int
    end: int
    previous: bytes
    head: bytes
    path: str
    row: int
    erased: int
    entry: int
    ordinal: int
    key: bytes


def sealed_head(session_id: str, places: Sequence[SegmentPlace]) -> tuple[int, bytes]:
    """How many events of a session are sealed, and the hash of the last."""
    return (places[-1].end, places[-1].head) if places else (0, first_link(session_id))


class Catalog:
    def __init__(self, database: Database) -> None:
        self._db = database

    def state(self) -> LedgerState:
        return next(
            (LedgerState(*row) for row in self._db.rows("SELECT * FROM state")), LedgerState()
        )

    def files(self) -> list[File]:
        query = "SELECT path, row_count, size, sha256 FROM files ORDER BY entry, path"
        return [File(*row) for row in self._db.rows(query)]

    def places(self, session_ids: Iterable[str]) -> dict[str, list[SegmentPlace]]:
        """The sealed segments of each session, in order."""
        found: dict[str, list[SegmentPlace]] = {session_id: [] for session_id in session_ids}
        keys = [session_key(session_id) for session_id in found]
        for index in range(0, len(keys), _KEYS_A_QUERY):
            some = keys[index : index + _KEYS_A_QUERY]
            marks = ",".join("?" * len(some))
            for place in self._places(f"session_key IN ({marks}) ORDER BY start", some):
                found.setdefault(place.session_id, []).append(place)
        return found

    def places_in(self, path: str) -> list[SegmentPlace]:
        return self._places("path = ? ORDER BY first_row", [path])

    def places_after(self, entry: int, ordinal: int, limit: int) -> list[SegmentPlace]:
        """A page of all segments, in the order in which they were sealed."""
        condition = "(entry, ordinal) > (?, ?) ORDER BY entry, ordinal LIMIT ?"
        return self._places(condition, [entry, ordinal, limit])

    def all_places(self) -> Iterator[SegmentPlace]:
        position = 0, 0
        while page := self.places_after(*position, _KEYS_A_QUERY):
            yield from page
            position = page[-1].entry, page[-1].ordinal

    def overview(self) -> tuple[object, ...]:
        """Everything, with the segments only counted, to compare with another catalog."""
        segments = max(self._db.rows("SELECT count(*) FROM segments"), default=[0])[0]
        return self.state(), sorted(self.files()), self.held(), segments

    def homeless(self) -> list[SegmentPlace]:
        """The segments that lie in no live file. Only a forged entry leaves any."""
        return self._places("path NOT IN (SELECT path FROM files) ORDER BY entry, ordinal", [])

    def held(self) -> set[str]:
        return {row[0].decode() for row in self._db.rows("SELECT session_id FROM holds")}

    def apply(self, line: bytes) -> bool:
        """Take in the next entry. A damaged one is only counted, so that it hides no other."""
        state = self.state()
        number, size = state.entries + 1, len(line) + 1
        entry = read_entry(state.head, line)
        if entry is not None:
            self._apply(number, entry)
        damaged = state.damaged + (entry is None)
        self._db.rows("DELETE FROM state")
        self._db.rows(
            "INSERT INTO state VALUES (?, ?, ?, ?, ?)",
            LedgerState(number, stated_hash(line), state.size + size, size, damaged),
        )
        return entry is not None

    def _places(self, condition: str, parameters: Sequence[Any]) -> list[SegmentPlace]:
        rows = self._db.rows(f"SELECT {_PLACE} FROM segments WHERE {condition}", parameters)
        return [SegmentPlace(row[0].decode(), *row[1:]) for row in rows]

    def _apply(self, number: int, entry: dict[str, Any]) -> None:
        for file in entry.get("files", ()):
            row = file["path"], file["rows"], file["size"], file["sha256"], number
            self._db.rows("INSERT INTO files VALUES (?, ?, ?, ?, ?)", row)
            self._add_segments(number, file["path"], file.get("segments", ()))
            self._move_segments(file["path"], file.get("replaces", ()))
        self._db.many(
            "UPDATE segments SET erased = ? WHERE session_key = ? AND stop <= ? AND erased = 0",
            [(number, session_key(name), end) for name, end in entry.get("erased", {}).items()],
        )
        self._db.many(
            "INSERT INTO holds VALUES (?, ?) ON CONFLICT DO NOTHING",
            [(session_key(name), name.encode()) for name in entry.get("held", ())],
        )
        self._db.many(
            "DELETE FROM holds WHERE session_key = ?",
            [(session_key(name),) for name in entry.get("released", ())],
        )

    def _add_segments(self, number: int, path: str, segments: Sequence[Any]) -> None:
        earlier = self.places(name for name, start, _, _ in segments if start)
        rows, row = [], 0
        heads = {name: sealed_head(name, places)[1] for name, places in earlier.items()}
        for ordinal, (name, start, end, head) in enumerate(segments):
            previous = heads[name] if start else first_link(name)
            heads[name] = bytes.fromhex(head)
            where = path, row, 0, number, ordinal, session_key(name)
            rows.append((name.encode(), start, end, previous, heads[name], *where))
            row += end - start
        self._db.many("INSERT INTO segments VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def _move_segments(self, path: str, replaced: Sequence[tuple[str, int]]) -> None:
        """A new file holds the rows of those that it replaces, in order."""
        offset = 0
        for old, rows in replaced:
            move = "UPDATE segments SET path = ?, first_row = first_row + ? WHERE path = ?"
            self._db.rows(move, [path, offset, old])
            self._db.rows("DELETE FROM files WHERE path = ?", [old])
            offset += rows


class _Empty:
    """The tables of a store that has sealed nothing."""

    def rows(self, query: str, parameters: Sequence[Any] = ()) -> list[Any]:
        return []

    def many(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        pass


NOTHING_SEALED = Catalog(_Empty())
