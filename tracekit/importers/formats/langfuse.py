"""Langfuse traces and observations, as its UI and its API give them."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from tracekit.events.chat import asked_calls
from tracekit.events.usage import Usage
from tracekit.importers.fields import (
    BadRecord,
    number_at,
    object_at,
    objects_at,
    parsed,
    text_at,
    time_at,
)
from tracekit.importers.source import Format, Json, Source
from tracekit.importers.spans.conventions import read_span
from tracekit.importers.spans.span import Kind, Span, with_tool_io

_KINDS: dict[str, Kind] = {
    "GENERATION": "model",
    "TOOL": "tool",
    "AGENT": "agent",
    "RETRIEVER": "memory",
}


def _recognises(record: Any) -> bool:
    if not isinstance(record, dict):
        return False
    page = record.get("data")
    if isinstance(page, list) and page:
        return _recognises(page[0])
    return "observations" in record or {"traceId", "startTime", "type"} <= record.keys()


def _split(record: Json, source: Source) -> Iterator[tuple[str, Json]]:
    if "data" in record:
        for item in objects_at(record, "data"):
            yield from _split(item, source)
        return
    trace = object_at(record, "trace") or record
    for observation in objects_at(record, "observations") if "observations" in record else [record]:
        trace_id = text_at(observation, "traceId") or text_at(trace, "id")
        if trace_id is None or not observation.get("id"):
            raise BadRecord('an observation needs an "id" and a "traceId"')
        about = {"traceId": trace_id, "sessionId": trace.get("sessionId")}
        yield trace_id, {**observation, **about}


def _build(observations: list[Json], source: Source) -> list[Span]:
    spans = [_span(observation, source) for observation in observations]
    # Older integrations give a tool a plain span, which only its name gives away.
    asked = {call.tool for span in spans for call in asked_calls(span.reply or {})}
    return [
        span._replace(kind="tool") if span.kind == "other" and span.name in asked else span
        for span in spans
    ]


def _span(observation: Json, source: Source) -> Span:
    metadata = parsed(observation.get("metadata"))
    attributes = metadata.get("attributes") if isinstance(metadata, dict) else None
    failed = observation.get("level") == "ERROR"
    span = Span(
        trace_id=observation["traceId"],
        id=str(observation["id"]),
        parent=text_at(observation, "parentObservationId"),
        name=text_at(observation, "name") or "",
        start_us=time_at(observation, "startTime") or source.time_us,
        end_us=time_at(observation, "endTime"),
        error=text_at(observation, "statusMessage") or "error" if failed else None,
    )
    given, returned = (_decoded(observation.get(key)) for key in ("input", "output"))
    kind = _KINDS.get(str(observation.get("type")).upper())
    io = {"input.value": given, "output.value": returned}
    span = read_span(
        span, {**(attributes if isinstance(attributes, dict) else {}), **io}, kind=kind
    )
    if span.kind == "model" and kind is None:
        span = with_tool_io(span._replace(kind="other"), given, returned)
    span = span._replace(conversation=text_at(observation, "sessionId") or span.conversation)
    if span.kind != "model":
        return span
    usage = _usage(observation)
    return span._replace(
        model=text_at(observation, "model", "providedModelName") or span.model,
        parameters=parsed(observation.get("modelParameters")) or span.parameters,
        usage=span.usage if usage.input_tokens is None else usage,
    )


def _decoded(value: Any) -> Any:
    """Exports hold a text as the JSON of that text."""
    quoted = isinstance(value, str) and (value[:1] == value[-1:] == '"' or value == "null")
    inner = parsed(f"[{value}]") if quoted else None
    return inner[0] if isinstance(inner, list) and len(inner) == 1 else value


def _usage(observation: Json) -> Usage:
    """Langfuse means its buckets to be disjoint, so the input is the sum of those named so.

    Some integrations put a detail, such as reasoning, beside a count that has it already. The
    total then shows which of the two counts is whole.
    """
    buckets = object_at(observation, "usageDetails") or object_at(observation, "usage")

    def added(*words: str) -> Any:
        keys = [
            key
            for key in buckets
            if any(word in key for word in words) and "cost" not in key.lower()
        ]
        return sum(number_at(buckets, key) or 0 for key in keys) if keys else None

    inputs = added("input", "prompt"), number_at(buckets, "input", "input_tokens", "prompt_tokens")
    outputs = (
        added("output", "completion"),
        number_at(buckets, "output", "output_tokens", "completion_tokens"),
    )
    readings: list[tuple[Any, Any]] = list(product(inputs, outputs))
    total = number_at(buckets, "total", "total_tokens")
    agreeing = (pair for pair in readings if sum(count or 0 for count in pair) == total)
    given, returned = next(agreeing, readings[0])
    return Usage(
        given,
        returned,
        added("cache_read", "cached"),
        added("cache_creation", "cache_write"),
        added("reasoning"),
        object_at(observation, "costDetails").get("total", observation.get("calculatedTotalCost")),
    ).checked()


LANGFUSE = Format("langfuse", _recognises, _split, _build)
