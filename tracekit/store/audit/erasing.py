"""Removes payloads for good, and keeps the chain verifiable. Sessions under a hold are spared."""

import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, suppress
from typing import Any, NamedTuple

import orjson
import pyarrow as pa
import pyarrow.compute as pc
from ahocorasick_rs import BytesAhoCorasick

from tracekit.errors import StoreError, TracekitError
from tracekit.events.builder import TraceBuilder
from tracekit.events.encoding import clean_text
from tracekit.events.status import CallStatuses
from tracekit.store import disk, sql
from tracekit.store.archive import parquet, raise_if_outage, summary
from tracekit.store.archive.reader import UNREADABLE
from tracekit.store.chain import payload_digest
from tracekit.store.changes import Changes, changing
from tracekit.store.filter import is_age, parse_time
from tracekit.store.ledger.catalog import File
from tracekit.store.reading import pages
from tracekit.store.redaction import placeholder
from tracekit.store.sealing import seal
from tracekit.store.storage import Storage
from tracekit.store.writer import Writer

_SESSIONS_AN_ENTRY = 20_000


class Erased(NamedTuple):
    """`held` and `damaged` sessions were not erased, or in the case of `damaged`, not in whole."""

    sessions: list[str]
    events: int
    held: list[str]
    damaged: list[str]


def named(store: Storage, session_ids: Iterable[str]) -> list[str]:
    """Some sessions, which must exist, and their sub-sessions."""
    names = list(dict.fromkeys(map(clean_text, session_ids)))
    in_journal = set(store.open_ids())
    with store.ledger.catalog() as catalog:
        places = catalog.places(names)
    for name in names:
        if not places[name] and name not in in_journal:
            raise StoreError(f"There is no session {name!r} in {store}.")
    return _with_descendants(store, names)


def of_subject(store: Storage, subject: str) -> list[str]:
    """The sessions about someone, even if their subject was redacted, and their sub-sessions."""
    subject = clean_text(subject)
    rows = sql.run(
        store,
        """SELECT session_id, secret, summary ->> 'subject' AS subject FROM _stored
        WHERE summary IS NOT NULL AND (subject = ? OR starts_with(subject, '[redacted:'))""",
        [subject],
    ).to_pylist()
    found = (r for r in rows if r["subject"] in (subject, placeholder(r["secret"], subject)))
    return _with_descendants(store, [row["session_id"] for row in found])


def older_than(store: Storage, age: str, what: str) -> list[str]:
    """The sessions with payloads whose last event is older than an age, if none is under way."""
    if not is_age(age):
        raise TracekitError(f"{what}: {age!r} is not an age. Give one such as 90d, 12w or 7y.")
    table = sql.run(
        store,
        """SELECT session_id FROM sessions WHERE updated_at < ?
        AND status <> 'awaiting' AND (status <> 'running' OR origin IS NOT NULL)
        AND session_id IN (SELECT session_id FROM _stored WHERE secret IS NOT NULL)""",
        [parse_time(age, what)],
    )
    return sorted(table["session_id"].to_pylist())


def set_hold(store: Storage, session_ids: list[str], *, held: bool, reason: str = "") -> None:
    """Put sessions under a hold, or release them. The ledger records either."""
    if session_ids:
        action, field = ("hold", "held") if held else ("release", "released")
        with changing(store) as changes:
            changes.commit(action, **{field: session_ids}, reason=clean_text(reason))


def holds(store: Storage) -> list[str]:
    """The sessions under a hold. Sub-sessions that began after it was placed are spared too."""
    with store.ledger.catalog() as catalog:
        held = sorted(catalog.held())
    return _with_descendants(store, held)


def erase(store: Storage, session_ids: list[str], *, reason: str = "") -> Erased:
    """Erase what sessions hold so far. Running it again finishes what a crash cut short."""
    if not store.journal.exists():
        return Erased([], 0, [], [])
    erased: list[str] = []
    damaged: list[str] = []
    events = 0
    _end_awaiting(store, session_ids)
    with changing(store) as changes:
        spared = set(holds(store)) if session_ids else set()
        for page in pages((n for n in session_ids if n not in spared), _SESSIONS_AN_ENTRY):
            damaged += _empty_journals(store, changes, page)
            _delete_side_files(store, page)
            counts = _erase_sealed(store, changes, page, clean_text(reason))
            erased += counts
            events += sum(counts.values())
    return Erased(erased, events, [name for name in session_ids if name in spared], damaged)


def _end_awaiting(store: Storage, session_ids: list[str]) -> None:
    """Nobody can answer a request whose arguments are gone, so its session would wait for ever."""
    if not session_ids:
        return
    table = sql.run(store, "SELECT session_id FROM sessions WHERE status = 'awaiting'")
    awaiting = set(table["session_id"].to_pylist()).intersection(session_ids)
    for name in sorted(awaiting.difference(holds(store))) if awaiting else ():
        # A damaged session is named by the erasure itself.
        with suppress(StoreError), closing(Writer(store, name, own=False)) as writer:
            records, events = writer.lock(), TraceBuilder(name)
            statuses = CallStatuses()
            for record in records:
                events.absorb(record)
                statuses.feed(record)
            if events.status != "awaiting":
                continue
            denial: dict[str, Any] = {"outcome": "deny", "rule": "erasure", "actor": "harness"}
            for seq in (seq for seq in statuses.open if statuses[seq] in ("awaiting", "approved")):
                events.about(records[seq], "decision", {}, **denial)
            events.add("session_end", {}, len(events.records) - 1, outcome="cancelled")
            writer.append(events.records[len(records) :], sync=True)


def _with_descendants(store: Storage, session_ids: list[str]) -> list[str]:
    if not session_ids:
        return []
    children: dict[str, list[str]] = {}
    query = "SELECT session_id, parent_session_id FROM sessions WHERE parent_session_id IS NOT NULL"
    for row in sql.run(store, query + " ORDER BY 1").to_pylist():
        children.setdefault(row["parent_session_id"], []).append(row["session_id"])
    family = list(session_ids)
    for name in family:
        family += children.pop(name, ())
    return list(dict.fromkeys(family))


def _empty_journals(store: Storage, changes: Changes, names: list[str]) -> list[str]:
    """Seal what the journal holds of some sessions, even live ones. Gives the damaged ones."""
    in_journal = set(store.journal.ids()).intersection(names)
    tails = (store.journal.read(name, settled=True) for name in names if name in in_journal)
    store.journal.tidy()
    damaged = seal(store, changes, filter(None, tails)).damaged
    store.journal.forget(names)
    return damaged


def _delete_side_files(store: Storage, names: list[str]) -> None:
    spellings = {s for name in names for s in (orjson.dumps(name), json.dumps(name).encode())}
    mentions = BytesAhoCorasick([*spellings, *(spelling[:-1] + b":" for spelling in spellings)])
    with disk.reporting("erase from", store.path / "side"):
        for path in list((store.path / "side").rglob("*")):
            if path.is_file() and mentions.find_matches_as_indexes(path.read_bytes()):
                path.unlink()
                disk.sync_path(path.parent)


def _erase_sealed(
    store: Storage, changes: Changes, names: list[str], reason: str
) -> dict[str, int]:
    """Replace the files that hold the sessions, all by one entry. Gives each one's events."""
    with store.ledger.catalog() as catalog:
        found, files = catalog.places(names), catalog.files()
    todo = {name: [place for place in places if not place.erased] for name, places in found.items()}
    todo = {name: places for name, places in todo.items() if places}
    if todo:
        paths = {place.path for places in todo.values() for place in places}
        new = [changes.rewrite([f], _erased(store, f, todo)) for f in files if f.path in paths]
        ends = {name: places[-1].end for name, places in todo.items()}
        changes.commit("erase", files=new, erased=ends, reason=reason)
    return {name: sum(p.end - p.start for p in places) for name, places in todo.items()}


def _erased(store: Storage, file: File, names: Collection[str]) -> Iterator[Any]:
    """A file's rows, with a digest in place of each payload of these sessions."""
    chosen = pa.array(list(names), pa.string())
    secrets: dict[str, bytes] = {}
    try:
        for table in parquet.read_groups(store.archive.open(file.path)):
            mask = pc.and_(pc.is_in(table["session_id"], chosen), pc.is_valid(table["payload"]))
            yield _erase_rows(table, mask.combine_chunks(), secrets)
    except UNREADABLE as error:
        raise_if_outage(error)
        raise StoreError(f"Cannot erase from {file.path}, which is damaged: {error}") from error


def _erase_rows(table: Any, mask: Any, secrets: dict[str, bytes]) -> Any:
    rows = table.filter(mask).select(["session_id", "seq", "payload", "secret", "summary"])
    digests, summaries = [], []
    for name, seq, payload, secret, totals in zip(*rows.to_pydict().values(), strict=True):
        if secret is not None:
            secrets[name] = secret
        digests.append(payload_digest(secrets.get(name, b""), seq, payload.encode()))
        summaries.append(totals and summary.erased(totals))
    nothing = [None] * len(digests)
    new = {"payload": nothing, "secret": nothing, "digest": digests, "summary": summaries}
    for name, values in new.items():
        field = table.field(name)
        column = pc.replace_with_mask(
            table[name].combine_chunks(), mask, pa.array(values, field.type)
        )
        table = table.set_column(table.column_names.index(name), field, column)
    return table
