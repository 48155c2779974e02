"""An event in a line of words, for the terminal and the dashboard. The words are untrusted text."""

from collections.abc import Callable
from typing import Any

from tracekit.events.chat import asked_calls, message_text
from tracekit.events.encoding import as_text
from tracekit.events.record import Record

Payload = dict[str, Any]

_TROUBLE = {"deny", "failed", "error", "timeout", "unknown", "rejected", "expired", "interrupted"}


def describe(record: Record) -> str:
    """What happened, without the event's kind."""
    if record.data is None:
        return _words(record.name, record.outcome, record.rule, "(erased)")
    return _DESCRIBERS.get(record.kind, _other)(record, record.payload)


def is_trouble(record: Record) -> bool:
    """Whether an event is a denial, a failure or a limit."""
    return record.kind == "limit" or record.outcome in _TROUBLE


def event_json(record: Record) -> dict[str, Any]:
    """An event as `--json` and the HTTP server give it."""
    envelope = {key: value for key, value in record._asdict().items() if value is not None}
    for stored in ("data", "time_us", "parent"):
        envelope.pop(stored, None)
    ids = {"event_id": record.event_id, "parent_id": record.parent_id, "time": record.time}
    return {**ids, **envelope, "payload": None if record.data is None else record.payload}


def _words(*words: Any) -> str:
    return " ".join(as_text(word) for word in words if word not in (None, ""))


def _said(record: Record, payload: Payload) -> str:
    text = message_text(payload.get("message") or {})
    return f"{record.name}: {text or ('(the result)' if 'content_of' in payload else '')}"


def _response(record: Record, payload: Payload) -> str:
    message = payload.get("message") or {}
    tools = ", ".join(call.tool for call in asked_calls(message))
    tokens = (record.input_tokens or 0) + (record.output_tokens or 0)
    cost = "" if record.cost_usd is None else f", ${record.cost_usd:,.4f}"
    return _words(
        None if record.outcome == "ok" else record.outcome,
        f"({tokens:,} tokens{cost})" if tokens else None,
        tools and f"asks for {tools}",
        message_text(message),
        payload.get("error"),
    )


def _ruling(record: Record, payload: Payload) -> str:
    shadow = "(shadow, not enforced)" if record.actor == "shadow" else None
    head = _words(record.outcome, record.rule and f"by {record.rule}", shadow)
    return f"{head}: {payload['reason']}" if payload.get("reason") else head


def _answer(record: Record, payload: Payload) -> str:
    vouched = "authenticated" if payload.get("authenticated") else "name as typed"
    by = record.actor and f"by {record.actor} ({vouched})"
    return _words(record.outcome, by, payload.get("reason"))


def _other(record: Record, payload: Payload) -> str:
    said = (payload.get(key) for key in ("reason", "error", "summary", "key", "source"))
    named = None if record.step is not None and record.kind != "limit" else record.name
    return _words(named, record.outcome, record.link, *said)


_DESCRIBERS: dict[str, Callable[[Record, Payload], str]] = {
    "session_start": lambda r, p: _words(r.name, p.get("role") and f"as {p['role']}", r.actor),
    "guards": lambda r, p: _words(p.get("source"), (r.guards or "")[:12]),
    "input": _said,
    "message": _said,
    "model_response": _response,
    "tool_call": lambda r, p: _words(r.name, p.get("arguments")),
    "tool_result": lambda r, p: _words(r.outcome, p.get("result")),
    "effect": lambda r, p: _words(r.name, p.get("arguments"), r.outcome, p.get("result")),
    "decision": _ruling,
    "verdict": _ruling,
    "approval_answer": _answer,
    "sub_call": lambda r, p: _words(r.name, r.outcome, p.get("arguments"), f"(from {r.link})"),
    "quoted": lambda r, p: f"{r.name}: {r.text}",
    "update": lambda r, p: _words(r.name, p.get("fields")),
    "memory": lambda r, p: _words(r.name, p.get("key"), p.get("value"), r.link and f"({r.link})"),
    "output": lambda r, p: _words(p.get("text")),
}
