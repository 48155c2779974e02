"""Stores the spans of OTLP requests, so that a retry adds nothing, even after a crash."""

import sqlite3
import threading
import time
from pathlib import Path

from tracekit.errors import StoreError
from tracekit.importers.fields import MISSHAPEN, cause_of
from tracekit.importers.source import Json
from tracekit.importers.spans.span import Span
from tracekit.importers.spans.wire import pieces, spans_of
from tracekit.integrations.otel.intake import Intake
from tracekit.store import Store

_ROUTE_LIFETIME_S = 7 * 24 * 3600


class Receiver:
    def __init__(self, store: Store) -> None:
        self._routes = _StoredRoutes(store.side_path("otel") / "routes.sqlite")
        self._intake = Intake(store, self._routes)
        self._lock = threading.Lock()

    def receive(self, request: Json) -> list[str]:
        """Put a request's spans on disk, and give the cause for each that had to be refused."""
        refused: list[str] = []
        traces: dict[str, list[Span]] = {}
        for span in spans_of(pieces(request, refused.append), refused.append):
            traces.setdefault(span.trace_id, []).append(span)
        in_order = sorted(traces.values(), key=lambda spans: min(s.start_us for s in spans))
        with self._lock:
            sessions = [self._intake.route(spans) for spans in in_order]
            # First the routes: a retry must go to the session that has its spans.
            self._routes.commit()
            for session_id, spans in zip(sessions, in_order, strict=True):
                try:
                    if session_id is not None:
                        self._intake.record(session_id, spans)
                except MISSHAPEN as error:
                    refused += [cause_of(error)] * len(spans)
            self._routes.commit()
        return refused

    def close(self) -> None:
        with self._lock:
            self._intake.close()
            self._routes.close()


class _StoredRoutes:
    """Holds only ids and digests, and forgets them after a week."""

    def __init__(self, path: Path) -> None:
        path.touch(0o600)
        self._path = path
        self._changes: dict[str, str] = {}
        self._db = sqlite3.connect(path, timeout=30, check_same_thread=False)
        self._run(
            "CREATE TABLE IF NOT EXISTS routes (key TEXT PRIMARY KEY, session TEXT, time REAL)"
        )
        self._run("CREATE INDEX IF NOT EXISTS routes_by_time ON routes (time)")

    def get(self, key: str, /) -> str | None:
        if key in self._changes:
            return self._changes[key]
        rows = self._run("SELECT session FROM routes WHERE key = ?", key)
        return rows[0][0] if rows else None

    def __setitem__(self, key: str, session_id: str, /) -> None:
        if self.get(key) != session_id:
            self._changes[key] = session_id

    def commit(self) -> None:
        if self._changes:
            self._run("BEGIN IMMEDIATE")
            for key, session_id in self._changes.items():
                self._run("REPLACE INTO routes VALUES (?, ?, ?)", key, session_id, time.time())
            self._run("DELETE FROM routes WHERE time < ?", time.time() - _ROUTE_LIFETIME_S)
            self._run("COMMIT")
            self._changes.clear()

    def close(self) -> None:
        self._db.close()

    def _run(self, statement: str, *values: object) -> list[tuple[str]]:
        try:
            return self._db.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            self._db.rollback()
            raise StoreError(f"{self._path}: {error}") from error
