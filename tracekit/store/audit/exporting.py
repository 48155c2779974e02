"""Hands an auditor some sessions, their guards and a report, verifiable on another machine.

An export is a store of its own, so every command reads it.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import orjson
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tracekit.errors import TracekitError
from tracekit.events.encoding import as_text
from tracekit.store import disk, sql
from tracekit.store.audit import checkpoint
from tracekit.store.chain import SALT_BYTES, Segment
from tracekit.store.changes import batches, changing
from tracekit.store.filter import Filter
from tracekit.store.reading import Reader
from tracekit.store.storage import Storage
from tracekit.text import printable

MANIFEST = "manifest.json"


class Exported(NamedTuple):
    sessions: int
    events: int
    calls: int
    guards: int


def export(
    store: Storage,
    out: Path,
    sessions: Filter,
    *,
    calls: str | None = None,
    key: Ed25519PrivateKey | None = None,
) -> Exported:
    """Export the sessions that pass a filter and have a call that meets the SQL in `calls`.

    Of a damaged store the sound sessions are exported. `store.damage` and the report list the rest.
    """
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise TracekitError(f"{out} is in use. Give a new or empty folder.")
    condition = f"({calls}\n)" if calls else "true"
    ids = list(sql.matching_ids(store, *sessions.condition()))
    if calls:
        table = sql.run(store, f"SELECT DISTINCT session_id FROM tool_calls WHERE {condition}")
        having = set(table["session_id"].to_pylist())
        ids = [name for name in ids if name in having]
    erased = sql.run(store, "SELECT count(*) FROM sessions WHERE erased")[0][0].as_py()
    with disk.reporting("write to", out):
        disk.make_folder(out)
        target = Storage(out, journal="", archive="")
        events = _copy(store, target, ids)
        rows = _calls(target, condition)
        documents, guards = _guards(target)
        exported = sql.run(target, "FROM sessions ORDER BY started_at, session_id").to_pylist()
        source = checkpoint.take(store)
        documents["report.html"] = _report(
            damage=store.damage,
            question={**sessions._asdict(), "calls": calls},
            sessions=exported,
            calls=rows,
            guards=guards,
            erased=erased if calls else 0,
            source=source,
        )
        for path, content in documents.items():
            disk.write_whole(out / path, content)
    digests = {path: sha256(content).hexdigest() for path, content in documents.items()}
    checkpoint.take(target, digests).signed(key).write(out / MANIFEST)
    return Exported(len(exported), events, len(rows), len(guards))


def _copy(source: Storage, target: Storage, ids: list[str]) -> int:
    erased: dict[str, int] = {}
    events = 0
    with changing(target) as changes:
        for batch in batches(_segments(source, ids)):
            changes.seal(batch)
            erased |= {each.session_id: each.end for each in batch if each.secret is None}
            events += sum(len(each.records) for each in batch)
        if erased:
            changes.commit("erase", erased=erased, reason="erased before the export")
    return events


def _segments(store: Storage, ids: list[str]) -> Iterator[Segment]:
    with Reader(store) as reader:
        for name in ids:
            segments = reader.whole(name, settled=True)
            if segments and segments[-1].damage:
                store.report(f"{segments[-1].problem} The session is left out.")
                continue
            for segment in segments:
                # The salt is enough to verify. The rest would let guesses at placeholders be tried.
                salt = segment.secret and segment.secret[:SALT_BYTES].ljust(32, b"\0")
                yield replace(segment, secret=salt)


def _calls(store: Storage, condition: str) -> list[dict[str, Any]]:
    query = f"""
        SELECT calls.*, answer.authenticated, answer.automatic, answer.answered_at
        FROM (FROM tool_calls WHERE {condition}) AS calls
        LEFT JOIN (SELECT DISTINCT ON (step_id) * FROM approvals ORDER BY step_id, seq DESC)
            AS answer ON answer.step_id = calls.event_id
        ORDER BY calls.time, calls.session_id, calls.seq"""
    rows: list[dict[str, Any]] = sql.run(store, query).to_pylist()
    return rows


def _guards(store: Storage) -> tuple[dict[str, bytes], dict[str, list[str]]]:
    """The text of each guards file by its path in the export, and those paths by digest."""
    query = """SELECT guards, max(payload::VARCHAR) AS payload FROM events WHERE kind = 'guards'
        GROUP BY guards ORDER BY guards"""
    documents: dict[str, bytes] = {}
    paths: dict[str, list[str]] = {}
    for number, row in enumerate(sql.run(store, query).to_pylist(), 1):
        texts = orjson.loads(row["payload"] or "{}").get("files", {})
        kept = paths[row["guards"]] = []
        for name, text in texts.items():
            # The names come from a trace, so none of them may steer where a file goes.
            plain = re.sub(r"[^A-Za-z0-9_.-]", "_", Path(name).name)[-80:]
            kept.append(f"guards/{number}/{len(kept) + 1}-{plain}")
            documents[kept[-1]] = as_text(text).encode()
    return documents, paths


def _report(**values: Any) -> bytes:
    environment = jinja2.Environment(
        autoescape=True, finalize=lambda value: "" if value is None else printable(str(value))
    )
    template = (files(__package__) / "report.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(values).encode()
