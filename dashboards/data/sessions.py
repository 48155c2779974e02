"""Finds sessions: a page of those that pass a filter and a search, or the newest to replay."""

import time
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import chain
from typing import NamedTuple

import orjson

from tracekit.dashboards.data.search import quick_patterns, search_patterns, searched_text
from tracekit.events.chat import message_text
from tracekit.events.trace import Trace
from tracekit.store import Filter, Store
from tracekit.store.store import Part

PAGE_SIZE = 25

ORDERS = {
    "Newest": "started_at DESC",
    "Oldest": "started_at",
    "Highest cost": "cost_usd DESC NULLS LAST",
    "Most calls": "tool_calls DESC",
    "Most denials": "denials DESC",
    "Longest": "duration_ms DESC",
}
HAVING = {
    "Denials": "denials > 0",
    "Failed verdicts": "failed_verdicts > 0",
    "Limits hit": "limits_hit > 0",
    "Approvals": "approvals > 0",
}

_SEARCHED = "concat_ws(' ', session_id, name, rule, call_id, payload::VARCHAR)"


class SessionRow(NamedTuple):
    session_id: str
    name: str
    status: str
    started_at: datetime
    duration_ms: float
    tool_calls: int
    denials: int
    tokens: float | None
    cost_usd: float | None
    parent_session_id: str | None
    hit: int | None
    """The `seq` of the first event that holds the first word searched for."""
    text: str
    """The words of that event, or with no search those of the input."""


class Page(NamedTuple):
    sessions: list[SessionRow]
    total: int


def names(store: Store) -> list[str]:
    """The commonest names."""
    query = "SELECT name FROM events WHERE kind = 'session_start' AND name IS NOT NULL"
    table = store.sql(f"{query} GROUP BY name ORDER BY count(*) DESC, name LIMIT 500")
    return list(table["name"].to_pylist())


def newest(store: Store, *, name: str | None = None, but: str | None = None) -> Part:
    """The sessions of one name or of all, newest first."""
    given = {"name = ?": name, "session_id <> ?": but}
    tests = {test: value for test, value in given.items() if value is not None}
    query = f"""
        SELECT session_id FROM events WHERE {" AND ".join(["kind = 'session_start'", *tests])}
        ORDER BY time DESC, session_id
    """
    return Part(store, tuple(store.sql(query, list(tests.values()))["session_id"].to_pylist()))


def for_a_while(part: Part, seconds: float = 3) -> Iterator[Trace]:
    """Its traces, until the caller has spent this long on them."""
    deadline = time.monotonic() + seconds
    for trace in part.traces():
        yield trace
        if time.monotonic() > deadline:
            return


def page(
    store: Store, sessions: Filter, *, search: str = "", order: str = "Newest", number: int = 1
) -> Page:
    """A session matches a search if it holds every word and phrase, in any of its events."""
    condition, values = sessions.condition()
    words = search_patterns(search)
    query = f"""
        SELECT session_id, name, status, started_at, duration_ms, tool_calls, denials,
            input_tokens::DOUBLE + coalesce(output_tokens, 0) AS tokens, cost_usd,
            parent_session_id, hit, count(*) OVER () AS total
        FROM sessions {_matching(words)} WHERE {condition}
        ORDER BY {ORDERS[order]}, session_id LIMIT {PAGE_SIZE} OFFSET {(number - 1) * PAGE_SIZE}
    """
    rows = store.sql(
        query, [*chain(*zip(quick_patterns(search), words, strict=True)), *values]
    ).to_pylist()
    total = max([row.pop("total") for row in rows], default=0)
    texts = _texts(store, {row["session_id"]: row["hit"] for row in rows}) if rows else {}
    return Page([SessionRow(**row, text=texts.get(row["session_id"], "")) for row in rows], total)


def _matching(words: Sequence[str]) -> str:
    if not words:
        return ", (SELECT NULL::BIGINT AS hit)"
    test = "CASE WHEN regexp_matches(text, ?) THEN regexp_matches(text, ?) ELSE false END"
    tests = ", ".join(f"{test} AS has_{at}" for at in range(len(words)))
    flags = [f"has_{at}" for at in range(len(words))]
    # Guards and tool definitions are the same in every session, so they would match them all.
    return f"""JOIN (
        SELECT session_id, min(seq) FILTER (has_0) AS hit FROM (
            SELECT session_id, seq, {tests} FROM (
                SELECT session_id, seq, {_SEARCHED} AS text FROM events
                WHERE kind NOT IN ('guards', 'tool_definition')
            )
        ) WHERE {" OR ".join(flags)}
        GROUP BY session_id HAVING {" AND ".join(f"bool_or({flag})" for flag in flags)}
    ) USING (session_id)"""


def _texts(store: Store, hits: dict[str, int | None]) -> dict[str, str]:
    wanted = [f"{session_id}:{seq}" for session_id, seq in hits.items() if seq]
    query = f"""
        SELECT session_id, payload FROM events
        WHERE session_id IN ({", ".join("?" * len(hits))}) AND payload IS NOT NULL
            AND (kind = 'input' OR list_contains(?::VARCHAR[], event_id))
        ORDER BY list_contains(?::VARCHAR[], event_id)
    """
    rows = store.sql(query, [*hits, wanted, wanted]).to_pylist()
    return {row["session_id"]: _words(row["payload"]) for row in rows}


def _words(json: str) -> str:
    payload = orjson.loads(json)
    message = payload.get("message") or {}
    spoken = "" if message.get("tool_calls") else message_text(message)
    return spoken or searched_text(payload)
