"""Jaeger traces, as its UI and its HTTP API give them. They are read as the OTLP they came from."""

from collections.abc import Iterator
from typing import Any

from tracekit.importers.fields import number_at, object_at, objects_at, text_at
from tracekit.importers.formats.otlp import OTLP
from tracekit.importers.source import Json, Source


def _recognises(record: Any) -> bool:
    if not isinstance(record, dict):
        return False
    page = record.get("data")
    return _recognises(page[0]) if isinstance(page, list) and page else _is_trace(record)


def _is_trace(record: Json) -> bool:
    return "spans" in record and ("traceID" in record or "processes" in record)


def _split(record: Json, source: Source) -> Iterator[tuple[str | None, Any]]:
    for trace in [record] if _is_trace(record) else objects_at(record, "data"):
        processes = object_at(trace, "processes")
        for span in objects_at(trace, "spans"):
            process = object_at(span, "process") or object_at(processes, str(span.get("processID")))
            service = {"key": "service.name", "value": process.get("serviceName")}
            spans = {
                "resource": {"attributes": [service]},
                "scopeSpans": [{"spans": [_otlp(span)]}],
            }
            yield from OTLP.split({"resourceSpans": [spans]}, source)


def _otlp(span: Json) -> Json:
    tags = _by_key(span, "tags")
    failed = tags.get("otel.status_code") == "ERROR" or tags.get("error") in (True, "true")
    # A link to another span is a reference too, of the type FOLLOWS_FROM.
    parents = [
        reference.get("spanID")
        for reference in objects_at(span, "references")
        if reference.get("refType") == "CHILD_OF"
    ]
    start_us, duration_us = (int(number_at(span, key) or 0) for key in ("startTime", "duration"))
    return {
        "traceId": span.get("traceID"),
        "spanId": span.get("spanID"),
        "parentSpanId": parents[0] if parents else span.get("parentSpanID"),
        "name": span.get("operationName"),
        "startTimeUnixNano": start_us * 1000,
        "endTimeUnixNano": (start_us + duration_us) * 1000,
        "status": {"code": 2, "message": tags.get("otel.status_description")} if failed else None,
        "attributes": span.get("tags"),
        "events": [
            {"name": text_at(_by_key(log, "fields"), "event"), "attributes": log.get("fields")}
            for log in objects_at(span, "logs")
        ],
    }


def _by_key(holder: Json, key: str) -> Json:
    return {str(pair.get("key")): pair.get("value") for pair in objects_at(holder, key)}


JAEGER = OTLP._replace(name="jaeger", recognises=_recognises, split=_split)
