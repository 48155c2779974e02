"""A store's upkeep: sealing, merging and retention."""

import os
import pickle
import sys
from typing import NamedTuple

from tracekit.errors import TracekitError
from tracekit.store.audit import erasing
from tracekit.store.changes import changing
from tracekit.store.sealing import finished, merge, seal
from tracekit.store.storage import Storage


class Compacted(NamedTuple):
    sessions: int = 0
    events: int = 0
    merged_files: int = 0
    erased_sessions: int = 0
    open_sessions: int = 0


def compact(store: Storage, *, thorough: bool) -> Compacted:
    """Unless `thorough`, this gives way to another sealer and merges only what is worth it."""
    if not store.journal.exists():
        return Compacted()
    if not thorough:
        with store.ledger.exclusive(wait=False) as free:
            if not free:
                return Compacted()
    with changing(store) as changes:
        store.journal.tidy()
        sessions, events, _ = seal(store, changes, finished(store))
        merged = merge(store, changes, at_least=2) if thorough else merge(store, changes)
    erased = 0
    if age := os.environ.get("TRACEKIT_RETENTION"):
        expired = erasing.older_than(store, age, "TRACEKIT_RETENTION")
        erased = len(erasing.erase(store, expired, reason=f"older than {age}").sessions)
    return Compacted(sessions, events, merged, erased, len(store.journal.ids()))


def main() -> None:
    """The background sealer, which is given its store on standard input."""
    try:
        compact(pickle.load(sys.stdin.buffer), thorough=False)
    except TracekitError as error:
        sys.exit(f"tracekit could not seal, so sessions stay in the journal. {error}")
    except KeyboardInterrupt:
        sys.exit(130)
