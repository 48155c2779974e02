"""Copies a store from its folder to another journal or archive, hash for hash."""

import time
from contextlib import ExitStack, closing
from itertools import islice, zip_longest
from typing import NamedTuple

from tracekit.errors import StoreError
from tracekit.store.archive.reader import is_intact
from tracekit.store.journal import lines
from tracekit.store.reading import require_sound
from tracekit.store.store import Store


class Moved(NamedTuple):
    files: int
    ledger_entries: int
    open_sessions: int


def move(source: Store, target: Store) -> Moved:
    """The source is left as it is, and its checkpoints hold for the target.

    A move that was cut short is finished by running it again.
    """
    source.require_existing()
    new_journal = str(source) != str(target)
    if not new_journal and str(source.archive) == str(target.archive):
        raise StoreError("Set TRACEKIT_JOURNAL, TRACEKIT_ARCHIVE or both to say where to move to.")
    if new_journal and source.journal.owned():
        raise StoreError(f"Sessions are running in {source}. Stop them before the move.")
    target.journal.create()
    with ExitStack() as locks:
        for store in (source, target) if new_journal else (source,):
            locks.enter_context(store.ledger.exclusive())
        pairs = zip_longest(source.ledger.lines(), target.ledger.lines())
        if any(theirs is not None and theirs != ours for ours, theirs in pairs):
            raise StoreError(f"{target} has a ledger of its own. A store moves into an empty one.")
        files = _copy_files(source, target)
        if not new_journal:
            return Moved(files, 0, 0)
        return Moved(files, _copy_ledger(source, target), _copy_journal(source, target))


def _copy_files(source: Store, target: Store) -> int:
    with source.ledger.catalog() as catalog:
        files = catalog.files()
    if files:
        target.require_archive()
    missing = [file for file in files if not is_intact(target.archive, file)]
    for file in missing:
        if not is_intact(source.archive, file):
            raise StoreError(f"{file.path} is damaged or missing. Run `tracekit audit verify`.")
        with source.archive.open(file.path) as opened:
            target.archive.put(file.path, opened.read())
    return len(missing)


def _copy_ledger(source: Store, target: Store) -> int:
    with target.ledger.catalog() as catalog:
        present = catalog.state().entries
    copied = 0
    for line in islice(source.ledger.lines(), present, None):
        target.ledger.append(line)
        copied += 1
    return copied


def _copy_journal(source: Store, target: Store) -> int:
    copied = 0
    if problems := source.journal.unreadable():
        raise StoreError(problems[0])
    for session_id in source.journal.ids():
        segment = source.journal.read(session_id, settled=True)
        if segment is None or not (segment.records or segment.damage):
            continue
        require_sound([segment])
        with closing(target.journal.open(session_id, own=False)) as handle:
            there = lines.read_segment(session_id, handle.lock()[1])
            if there is None:
                header = lines.header_line(segment, time.time_ns() // 1000)
                handle.append(header, segment.start, lines.to_lines(segment), sync=True)
                copied += 1
            elif there.hash_before(segment.end) != segment.head:
                raise StoreError(f"{target} has other events for session {session_id!r}.")
    return copied
