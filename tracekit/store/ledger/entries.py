"""A ledger entry as a line: its hash, a tab, and JSON. docs/format.md specifies the fields."""

from datetime import UTC, datetime
from hashlib import sha256
from typing import Any

import orjson

FIRST_LINK = sha256(b"tracekit ledger\n").hexdigest()


def entry_hash(previous: str, text: bytes) -> str:
    return sha256(previous.encode() + text).hexdigest()


def entry_line(previous: str, action: str, fields: dict[str, Any]) -> bytes:
    text = orjson.dumps({"action": action, "time": datetime.now(UTC), **fields})
    return b"%b\t%b" % (entry_hash(previous, text).encode(), text)


def stated_hash(line: bytes) -> str:
    return line[:64].decode(errors="replace").replace("\0", "?")


def read_entry(previous: str, line: bytes) -> dict[str, Any] | None:
    """An entry's fields, or None if it does not follow from the hash before it."""
    text = line[65:]
    if line[64:65] != b"\t" or entry_hash(previous, text) != stated_hash(line):
        return None
    try:
        entry = orjson.loads(text)
    except ValueError:
        return None
    return entry if isinstance(entry, dict) else None
