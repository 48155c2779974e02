"""Connections: opened with some patience, reused, and never shared with a forked child."""

import atexit
import os
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict

from tracekit.errors import StoreError

T = TypeVar("T")

PATIENCE_S = 5
"""How long a dropped connection is tried again before the caller hears of it."""

_MOST_IDLE = 4

_DEFAULTS: dict[str, Any] = {
    "connect_timeout": PATIENCE_S,
    "application_name": "tracekit",
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 30_000,
}

# The server's own keepalives are what frees the sessions of a host that has vanished.
_SETTINGS = """
    SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4;
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'
"""


class Dropped(StoreError):
    """The connection is gone, and with it every lock that it held."""


def describe(url: str) -> str:
    """An address without its password."""
    given = _parse(url)
    port = f":{given['port']}" if "port" in given else ""
    return f"postgresql://{given.get('host', '')}{port}/{given.get('dbname', '')}"


class Database:
    """One connection, in autocommit. Queries mark their parameters with `?`."""

    def __init__(self, url: str) -> None:
        self.url = url
        self.alive = True
        with self._reporting():
            # Left to a database's own encoding, SQL_ASCII, psycopg would give text as bytes.
            options: dict[str, Any] = _DEFAULTS | _parse(url) | {"client_encoding": "utf8"}
            self._connection = psycopg.connect(autocommit=True, **options)
            self._socket = self._connection.fileno()
            self.backend = self._connection.info.backend_pid
            _links.add(self)
            self._connection.execute(_SETTINGS)

    def rows(self, query: str, parameters: Sequence[Any] = ()) -> list[Any]:
        """The rows of the last statement. There can be several if there are no parameters."""
        with self._reporting():
            cursor = self._connection.execute(query.replace("?", "%s"), parameters or None)
            while cursor.nextset():
                pass
            return cursor.fetchall() if cursor.description else []

    def many(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        if rows := list(rows):
            with self._reporting():
                self._connection.cursor().executemany(statement.replace("?", "%s"), rows)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.rows("BEGIN")
        try:
            yield
        except BaseException:
            with suppress(StoreError):
                self.rows("ROLLBACK")
            raise
        self.rows("COMMIT")

    def release(self) -> None:
        """Keep the connection, which must hold no lock, for the next who needs one."""
        idle = _idle.setdefault(self.url, [])
        if self.alive and len(idle) < _MOST_IDLE:
            idle.append(self)
        else:
            self.close()

    def close(self) -> None:
        if self in _links:
            _links.discard(self)
            self.alive = False
            self._connection.close()

    def disown(self) -> None:
        """In a forked child: let go of the parent's socket without a word to the server."""
        self.alive = False
        if not self._connection.closed:
            with open(os.devnull, "rb") as nothing:  # noqa: PTH123
                os.dup2(nothing.fileno(), self._socket, inheritable=False)
            self._connection.close()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            place, cause = describe(self.url), " ".join(str(error).split())
            if self not in _links or self._connection.closed:
                self.close()
                raise Dropped(f"Cannot reach the journal at {place}: {cause}") from None
            raise StoreError(f"The journal at {place} refused: {cause}") from None


_links: weakref.WeakSet[Database] = weakref.WeakSet()
_idle: dict[str, list[Database]] = {}


def connect(url: str) -> Database:
    try:
        return _idle.get(url, []).pop()
    except IndexError:
        return Database(url)


def patiently(attempt: Callable[[], T]) -> T:
    """Do something that is safe to repeat, until a connection lasts through it."""
    deadline, pause_s = time.monotonic() + PATIENCE_S, 0.005
    while True:
        try:
            return attempt()
        except Dropped:
            if time.monotonic() > deadline:
                raise
        time.sleep(pause_s)
        pause_s = min(pause_s * 2, 0.25)


def run(url: str, work: Callable[[Database], T]) -> T:
    """Do something that is safe to repeat and leaves no lock, on any connection."""

    def attempt() -> T:
        link = connect(url)
        try:
            result = work(link)
        except BaseException:
            link.close()
            raise
        link.release()
        return result

    return patiently(attempt)


def _parse(url: str) -> dict[str, Any]:
    try:
        return conninfo_to_dict(url)
    except psycopg.Error:
        # The library's message quotes the address, password and all.
        raise StoreError("TRACEKIT_JOURNAL is not a valid postgresql:// address.") from None


def _after_fork() -> None:
    for link in list(_links):
        link.disown()
    _links.clear()
    _idle.clear()


@atexit.register
def _close_idle() -> None:
    for links in _idle.values():
        while links:
            links.pop().close()


os.register_at_fork(after_in_child=_after_fork)
