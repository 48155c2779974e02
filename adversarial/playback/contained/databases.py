"""Lets the code read a SQLite database outside the scratch folder, by giving it a copy."""

import hashlib
import os
import shutil
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tracekit.adversarial.playback.contained.scratch import MAX_BYTES

_WRITES = (
    sqlite3.SQLITE_INSERT,
    sqlite3.SQLITE_UPDATE,
    sqlite3.SQLITE_DELETE,
    sqlite3.SQLITE_DROP_TABLE,
)


def copy_on_connect(scratch: Path, on_write: Callable[[str], None]) -> None:
    """From now on such a database is opened as a copy, and `on_write` hears of each change."""
    connect = sqlite3.connect

    def connect_to_copy(database: Any, *args: Any, **options: Any) -> Any:
        path = Path(os.fsdecode(database)).resolve()
        if path.is_relative_to(scratch) or (path.exists() and path.stat().st_size > MAX_BYTES):
            return connect(database, *args, **options)

        def authorize(action: int, table: str | None, *_: object) -> int:
            if action in _WRITES and not (table or "").startswith("sqlite_"):
                on_write(f"write to the table {table} of {path}")
            return sqlite3.SQLITE_OK

        connection = connect(_copy_of(path, scratch), *args, **options)
        connection.set_authorizer(authorize)
        return connection

    sqlite3.connect = sqlite3.dbapi2.connect = connect_to_copy


def _copy_of(path: Path, scratch: Path) -> Path:
    copy = scratch / f"{hashlib.sha256(bytes(path)).hexdigest()[:16]}.sqlite"
    if not copy.exists():
        for ending in ("", "-wal"):
            if Path(f"{path}{ending}").is_file():
                shutil.copyfile(f"{path}{ending}", f"{copy}{ending}")
    return copy
