"""Takes the spans and GenAI log events out of an OTLP request in its JSON form."""

import base64
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from tracekit.importers.fields import (
    MISSHAPEN,
    BadRecord,
    cause_of,
    object_at,
    objects_at,
    parsed,
    text_at,
    wrong,
)
from tracekit.importers.source import Json
from tracekit.importers.spans.conventions import read_span
from tracekit.importers.spans.span import Span

ENVELOPES = ("resourceSpans", "resource_spans", "batches", "resourceLogs", "resource_logs")

_SCOPES = ("scopeSpans", "instrumentationLibrarySpans", "scopeLogs")
_NO_ID = base64.b64encode(bytes(8)).decode()
_SNAKE = re.compile("_([a-z])")
_SCALARS: dict[str, Callable[[Any], Any]] = {"intValue": int, "doubleValue": float}


class RawSpan(NamedTuple):
    """A span whose attributes are unread, or a log event for one, which has the kind `content`."""

    span: Span
    attributes: Json
    events: list[tuple[str, Json]]


def pieces(request: Json, refuse: Callable[[str], None]) -> Iterator[RawSpan]:
    """Every span and log event that can be read. The cause of each other goes to `refuse`."""
    for resource in (_camel(r) for key in ENVELOPES for r in objects_at(request, key)):
        service = text_at(_attributes(object_at(resource, "resource")), "service.name")
        for scope in (_camel(s) for key in _SCOPES for s in objects_at(resource, key)):
            for key, read in (("spans", _span), ("logRecords", _log)):
                for item in objects_at(scope, key):
                    try:
                        piece = read(_camel(item), service)
                    except (BadRecord, *MISSHAPEN) as error:
                        refuse(cause_of(error))
                    else:
                        yield from [piece] if piece else []


def spans_of(found: Iterable[RawSpan], refuse: Callable[[str], None]) -> list[Span]:
    """The spans, each with its log events. Events whose span is not among them stand for it."""
    spans: dict[tuple[str, str], RawSpan] = {}
    logged: dict[tuple[str, str], list[RawSpan]] = {}
    for piece in found:
        key = piece.span.trace_id, piece.span.id
        if piece.span.kind == "content":
            logged.setdefault(key, []).append(piece)
        else:
            spans[key] = piece
    read = []
    for key, (span, attributes, events) in ({k: p[0] for k, p in logged.items()} | spans).items():
        logs = [event for piece in logged.get(key, ()) for event in piece.events]
        kind = span.kind if span.kind == "content" else None
        try:
            read.append(read_span(span, attributes, logs if kind else events + logs, kind=kind))
        except (BadRecord, *MISSHAPEN) as error:
            refuse(f"span {span.id}: {cause_of(error)}")
    return read


def _span(item: Json, service: str | None) -> RawSpan:
    status = object_at(item, "status")
    failed = status.get("code") in (2, "2", "STATUS_CODE_ERROR")
    span = Span(
        trace_id=_id(item, "traceId", 16),
        id=_id(item, "spanId", 8),
        parent=_id(item, "parentSpanId", 8) if _has_parent(item) else None,
        name=text_at(item, "name") or "",
        start_us=_time_us(item, "startTimeUnixNano"),
        end_us=_time_us(item, "endTimeUnixNano") or None,
        error=text_at(status, "message") or "error" if failed else None,
        service=service,
    )
    events = [(str(event.get("name")), _attributes(event)) for event in objects_at(item, "events")]
    return RawSpan(span, _attributes(item), events)


def _has_parent(item: Json) -> bool:
    return bool(str(item.get("parentSpanId") or "").strip("0")) and item["parentSpanId"] != _NO_ID


def _log(item: Json, service: str | None) -> RawSpan | None:
    attributes = _attributes(item)
    name = text_at(item, "eventName") or text_at(attributes, "event.name") or ""
    if not name.startswith("gen_ai.") or not item.get("spanId"):
        return None
    time_us = _time_us(item, "timeUnixNano") or _time_us(item, "observedTimeUnixNano")
    ids = _id(item, "traceId", 16), _id(item, "spanId", 8)
    span = Span(*ids, None, name, time_us, None, kind="content", service=service)
    body = parsed(_value(item.get("body")))
    return RawSpan(span, {}, [(name, {**attributes, **(body if isinstance(body, dict) else {})})])


def _camel(message: Json) -> Json:
    return {
        _SNAKE.sub(lambda match: match[1].upper(), key) if "_" in key else key: value
        for key, value in message.items()
    }


def _id(item: Json, key: str, size: int) -> str:
    """An id in lower-case hex. OTLP spells it so, and protobuf's own printer in base64."""
    text = str(item.get(key) or "")
    try:
        # Tempo drops leading zeros. The base64 of either size always ends in padding.
        raw = (
            base64.b64decode(text, b"-_")
            if text.endswith("=")
            else bytes.fromhex(text.zfill(size * 2))
        )
    except ValueError:
        raw = b""
    if len(raw) != size or not any(raw):
        raise wrong(key, f"{size} bytes in hex", item.get(key))
    return raw.hex()


def _time_us(item: Json, key: str) -> int:
    try:
        nanoseconds = int(item.get(key) or 0)
    except (ValueError, TypeError):
        nanoseconds = -1
    if not 0 <= nanoseconds < 2**63:
        raise wrong(key, "nanoseconds since 1970", item.get(key))
    return nanoseconds // 1000


def _attributes(holder: Json, key: str = "attributes") -> Json:
    return {str(pair["key"]): _value(pair.get("value")) for pair in objects_at(holder, key)}


def _value(tagged: Any) -> Any:
    if not isinstance(tagged, dict):
        return tagged
    for tag, value in _camel(tagged).items():
        if tag == "arrayValue":
            return [_value(item) for item in objects_at(value, "values")]
        if tag == "kvlistValue":
            return _attributes(value, "values")
        return _SCALARS[tag](value) if tag in _SCALARS else value
    return None
