"""One process's hold on one session: a connection of its own, and advisory locks on it.

The server frees the locks when the connection ends. An append travels on the connection that holds
the write lock, so a writer that has lost the lock cannot write.
"""

import os
import secrets
import time
from collections.abc import Sequence
from typing import Any

from tracekit.errors import StoreError
from tracekit.store import chain
from tracekit.store.journal import Interrupted
from tracekit.store.postgres.link import Database, Dropped, connect, patiently

LOCKS = """
    SELECT pid, objsubid,
        lpad(to_hex(classid::bigint), 8, '0') || lpad(to_hex(objid::bigint), 8, '0') AS key
    FROM pg_locks WHERE locktype = 'advisory' AND granted
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""
"""Owners' locks have `objsubid` 2, and all others 1."""

_FAMILY = secrets.randbits(63)
"""A lock that a process shares with its forks, who may own a session together."""

_TAKEOVER_S = 2
"""How long the server may take to notice that an owner was killed."""

_INSERT = """
    INSERT INTO tracekit.journal (session_key, seq, header, line)
    SELECT ?, ? + n - 1, CASE WHEN n = 1 THEN ?::bytea END, line
    FROM unnest(%b::bytea[]) WITH ORDINALITY AS lines (line, n)
"""


def write_lock(session_id: str) -> int:
    return int.from_bytes(chain.session_key(session_id)[:8], signed=True)


def select_rows(session_id: str, first: int = 0) -> str:
    return f"""SELECT seq, header, line FROM tracekit.journal
        WHERE session_key = decode('{chain.session_key(session_id).hex()}', 'hex')
        AND seq >= {first} ORDER BY seq"""


def as_lines(rows: Sequence[Any]) -> list[bytes]:
    return [rows[0][1] or b"", *(line for _, _, line in rows)] if rows else []


class PostgresHandle:
    def __init__(self, url: str, session_id: str, own: bool) -> None:
        self._url = url
        self._session_id = session_id
        self._own = own
        self._write_lock = write_lock(session_id)
        self._last: int | None = None
        self._locked = self.lapsed = False
        self._pid = os.getpid()
        self._link, self.alone = patiently(self._connect)

    def lock(self) -> tuple[bool, Sequence[bytes]]:
        return patiently(self._lock)

    def append(self, header: bytes | None, seq: int, lines: list[bytes], sync: bool) -> None:
        """Every commit is synced, since the server can crash while the writer lives on."""
        try:
            self._link.rows(_INSERT, [chain.session_key(self._session_id), seq, header, lines])
        except Dropped as error:
            raise Interrupted(f"{error}.") from None
        self._last = seq + len(lines) - 1

    def sync(self) -> None:
        pass

    def sync_unlocked(self) -> None:
        pass

    def unlock(self) -> None:
        if self._locked and self._link.alive:
            try:
                self._link.rows(f"SELECT pg_advisory_unlock({self._write_lock})")
            except StoreError:
                self._link.close()
        self._locked = False

    def rewind(self) -> None:
        self.unlock()
        self._last = None

    def close(self) -> None:
        if self._link.alive:
            try:
                self._link.rows("SELECT pg_advisory_unlock_all()")
            except StoreError:
                self._link.close()
            self._link.release()

    def _lock(self) -> tuple[bool, Sequence[bytes]]:
        if not self._link.alive:
            dropped = self._link.backend if self._pid == os.getpid() else None
            self.lapsed |= self._own and dropped is not None
            self._link, self._pid = self._connect(dropped)[0], os.getpid()
        try:
            # The last known row comes too: if it has gone, a sealer has been here.
            query = select_rows(self._session_id, self._last or 0)
            rows = self._link.rows(f"SELECT pg_advisory_lock({self._write_lock}); {query}")
            self._locked = True
            known = bool(rows) and rows[0][0] == self._last
            if not known and self._last:
                rows = self._link.rows(select_rows(self._session_id))
        except BaseException:
            self._link.close()
            raise
        self._last = rows[-1][0] if rows else None
        return (False, as_lines(rows)[2:]) if known else (True, as_lines(rows))

    def _connect(self, dropped: int | None = None) -> tuple[Database, bool]:
        """A connection that owns the session if it should, and whether nobody else does."""
        link = connect(self._url)
        try:
            link.rows(f"SELECT pg_advisory_lock_shared({_FAMILY})")
            if dropped not in (None, link.backend):
                self._end_backend(link, dropped)
            return link, self._claim(link) if self._own else not self._other_owners(link)
        except BaseException:
            link.close()
            raise

    def _end_backend(self, link: Database, backend: int | None) -> None:
        """After a network fault, the server can still hold our old connection and its locks."""
        keys = [chain.owner_key(self._session_id), f"{_FAMILY:016x}"]
        link.rows(
            f"""SELECT pg_terminate_backend(pid) FROM ({LOCKS}) AS locks
            WHERE pid = ? AND key = ANY(?) GROUP BY pid HAVING count(DISTINCT key) = 2""",
            [backend, keys],
        )

    def _claim(self, link: Database) -> bool:
        key = chain.session_key(self._session_id)
        halves = ", ".join(f"({int.from_bytes(h, signed=True)})::int" for h in (key[:4], key[4:8]))
        deadline = time.monotonic() + _TAKEOVER_S
        while True:
            link.rows(f"SELECT pg_advisory_lock_shared({halves})")
            others = self._other_owners(link)
            if all(others):
                return not others
            link.rows(f"SELECT pg_advisory_unlock_shared({halves})")
            if time.monotonic() > deadline:
                raise StoreError(
                    f"Session {self._session_id!r} is running in another process. It can be "
                    "continued once that one has ended, paused or died."
                )
            time.sleep(0.02 + secrets.randbelow(100) / 1000)

    def _other_owners(self, link: Database) -> list[bool]:
        """For each, whether it is of this process's family."""
        rows = link.rows(
            f"""SELECT bool_or(key = ?) FROM ({LOCKS}) AS locks WHERE pid <> pg_backend_pid()
            GROUP BY pid HAVING bool_or(objsubid = 2 AND key = ?)""",
            [f"{_FAMILY:016x}", chain.owner_key(self._session_id)],
        )
        return [related for (related,) in rows]
