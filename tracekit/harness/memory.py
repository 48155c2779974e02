"""Writes to an agent's memory, which keep their origin, and the reads that bring it back."""

import threading
import weakref
from typing import Any

import orjson

from tracekit.errors import TracekitError
from tracekit.events.chat import without_blanks
from tracekit.events.encoding import encode, snapshot
from tracekit.events.fold import Fold
from tracekit.events.memory import MemorySource, source_json, unknown_source
from tracekit.events.record import Record
from tracekit.harness.answers import pass_gate
from tracekit.harness.live import LiveSession
from tracekit.harness.log import SessionLog
from tracekit.harness.memory_origin import MemoryTerms, Share, by_tool
from tracekit.harness.runtime import BLOCKING, complete
from tracekit.harness.scope import Scope
from tracekit.store.memory_origins import MemoryOrigins
from tracekit.verifiers.recalled import sources_of, terms

_UNGUARDED: "weakref.WeakKeyDictionary[SessionLog, tuple[Fold, int]]" = weakref.WeakKeyDictionary()
"""A session without guards keeps no history, so one is folded for it once it writes a memory."""
_folding = threading.Lock()


def write(scope: Scope, key: Any, value: Any, *, keep_origin: bool) -> str:
    """Record a write and give its origin. Raises `Denied` if a guard refuses it."""
    session, key, value = scope.session, snapshot(key), snapshot(value)
    shares = by_tool(_shares(scope, value))
    sources = [
        {"tool": s.tool, "event_id": s.event_id, "untrusted": s.untrusted} for s, _ in shares
    ]
    payload = {"key": key, "value": value, "sources": sources or None}

    def add(details: dict[str, Any]) -> Record:
        return _add(scope, "write", {**payload, **details})

    if session.watches("memory", ""):
        record = complete(pass_gate(session, BLOCKING, "memory", add, "The write to memory"))
    else:
        record = session.transact(lambda: add({}))
    found = MemoryTerms(value)
    origin = found.origin(record.event_id, shares)
    if keep_origin:
        MemoryOrigins(session.log.store.path).add(key, found.checksum, origin)
    return origin


def read(scope: Scope, operation: str, key: Any, value: Any, origins: list[Any] | None) -> None:
    """Record a read with the sources that its origins name, or else those kept for its key."""
    log, key, value = scope.session.log, snapshot(key), snapshot(value)
    found = MemoryTerms(value)
    if origins is None:
        kept = MemoryOrigins(log.store.path)
        origins = [] if value is None else [*kept.find(key, found.checksum)]

    def add() -> None:
        written: str | None = None
        sources: dict[tuple[str, bool], MemorySource] = {}
        if origins:
            stored = terms(orjson.loads(log.redact(encode({"value": value}))).get("value"))
            for origin in origins:
                written, named = found.read(origin, stored)
                sources |= {(source.tool, source.untrusted): source for source in named}
        listed = list(map(source_json, sources.values())) or None
        _add(scope, operation, {"key": key, "value": value, "sources": listed}, link=written)

    scope.session.transact(add)


def _add(scope: Scope, operation: str, payload: dict[str, Any], link: str | None = None) -> Record:
    events = scope.session.log.events
    cause = events.last_said if scope.call is None else scope.call
    return events.add("memory", without_blanks(payload), cause, name=operation, link=link)


def _shares(scope: Scope, value: Any) -> list[Share]:
    """What the session has read, and what its ancestors have, who may have passed it on."""
    session = scope.session
    tools = (each for m in session.guarded_lineage for each in m.guard.config.tools.items())
    untrusted = {name for name, settings in tools if settings.untrusted}
    shares: list[Share] = []
    for member in session.lineage:
        fold = _fold_of(member)
        try:
            shares += sources_of(value, fold.history(), fold.recalled, untrusted)
        except TracekitError:  # a part of its history was erased, and may have held anything
            shares.append((unknown_source(), terms(value)))
    if scope.call is not None:  # a tool can save what it has read and not yet returned
        call = session.log.events.records[scope.call]
        tool = call.name or ""
        if own := terms(value) - terms(call.arguments):
            shares.append((MemorySource(tool, call.event_id, "", tool in untrusted), own))
    return shares


def _fold_of(session: LiveSession) -> Fold:
    log = session.log
    log.refreshed()
    if session.gate is not None:
        return log.fold
    with _folding:
        fold, fed = _UNGUARDED.get(log) or (Fold(live=True), 0)
        new = log.stored[fed:]
        for record in new:
            fold.feed(record)
        _UNGUARDED[log] = fold, fed + len(new)
    return fold
