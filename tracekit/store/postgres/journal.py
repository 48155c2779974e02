"""The journal as a table: a row for each line, with the header on a segment's first row."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from tracekit.store import chain
from tracekit.store.chain import Segment
from tracekit.store.journal import SEAL_AFTER_SESSIONS, lines
from tracekit.store.postgres.handle import LOCKS, PostgresHandle, as_lines, select_rows, write_lock
from tracekit.store.postgres.link import Database, describe, run
from tracekit.store.postgres.schema import Tables

_COMMIT_SLACK_S = 5


class PostgresJournal:
    def __init__(self, url: str) -> None:
        self._url = url
        self._schema = Tables(url)

    def __str__(self) -> str:
        return describe(self._url)

    def exists(self) -> bool:
        return self._schema.exists()

    def create(self) -> None:
        self._schema.create()

    def open(self, session_id: str, own: bool) -> PostgresHandle:
        self.create()
        return PostgresHandle(self._url, session_id, own)

    def ids(self) -> list[str]:
        return self.changed(None)[0]

    def changed(self, mark: float | None) -> tuple[list[str], float]:
        now = max(self._rows("SELECT extract(epoch FROM clock_timestamp())::float"), default=[0])[0]
        query = "SELECT header FROM tracekit.journal WHERE header IS NOT NULL"
        if mark is not None:
            recent = (
                f"SELECT session_key FROM tracekit.journal WHERE written > to_timestamp({mark})"
            )
            query += f" AND session_key IN ({recent})"
        headers = (lines.read_header(header) for (header,) in self._rows(query))
        return lines.oldest_first(headers), now - _COMMIT_SLACK_S

    def read(self, session_id: str, *, start: int = 0, settled: bool = False) -> Segment | None:
        return lines.read_segment(session_id, as_lines(self._rows(select_rows(session_id))), start)

    def owned(self, session_id: str | None = None) -> set[str]:
        keys = {key for (key,) in self._rows(f"SELECT key FROM ({LOCKS}) AS l WHERE objsubid = 2")}
        return keys if session_id is None else keys & {chain.owner_key(session_id)}

    def trim(self, ends: dict[str, int]) -> None:
        for session_id, end in ends.items():
            run(self._url, partial(_trim, session_id, end))

    def tidy(self) -> None:
        """A dead process leaves nothing here."""

    def unreadable(self) -> list[str]:
        firsts = self._rows(
            """SELECT DISTINCT ON (session_key) session_key, header FROM tracekit.journal
            ORDER BY session_key, seq"""
        )
        return [
            f"The rows of tracekit.journal with the key {key.hex()} have a damaged header."
            for key, line in firsts
            if not (header := lines.read_header(line or b""))
            or chain.session_key(header.session_id) != key
        ]

    def torn(self) -> list[str]:
        return []

    def forget(self, session_ids: list[str]) -> None:
        """A transaction is never half written."""

    def seal_is_due(self, size: int) -> bool:
        """Never for a role that only appends and reads."""
        [(due,)] = self._rows(
            f"""SELECT CASE WHEN has_table_privilege('tracekit.journal', 'DELETE')
            THEN mod(nextval('tracekit.closed'), {SEAL_AFTER_SESSIONS}) = 0 END"""
        )
        return bool(due)

    def _rows(self, query: str) -> Sequence[Any]:
        return run(self._url, lambda link: link.rows(query)) if self.exists() else []


def _trim(session_id: str, end: int, link: Database) -> None:
    key = chain.session_key(session_id)
    with link.transaction():
        lock = f"SELECT pg_advisory_xact_lock({write_lock(session_id)})"
        found = as_lines(link.rows(f"{lock}; {select_rows(session_id)}"))
        kept = lines.trimmed(session_id, found, end)
        if kept is not None:
            link.rows("DELETE FROM tracekit.journal WHERE session_key = ? AND seq < ?", [key, end])
        if kept:
            move = "UPDATE tracekit.journal SET header = ? WHERE session_key = ? AND seq = ?"
            link.rows(move, [kept[0], key, end])
