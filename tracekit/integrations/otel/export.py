"""Sends sessions to an OTLP backend, in the GenAI conventions."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExportResult
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import Link, SpanContext, SpanKind, Status, StatusCode, TraceFlags

from tracekit.errors import TracekitError
from tracekit.events.chat import asked_calls, message_text, without_blanks
from tracekit.events.encoding import as_text
from tracekit.events.record import Record, split_event_id
from tracekit.events.trace import Trace
from tracekit.text import counted

_BATCH_SPANS = 512
_BATCH_CHARS = 2 * 2**20
_NOTED = (
    *("decision", "verdict", "approval_request", "approval_answer", "limit", "output"),
    *("sub_session", "compaction", "memory", "tool_attempt", "judge_call"),
)
_SCOPE = InstrumentationScope("tracekit")


class SentSpans(NamedTuple):
    sessions: int
    spans: int


def export_otlp(
    traces: Iterable[Trace], url: str, *, headers: Mapping[str, str] | None = None
) -> SentSpans:
    """Send each session as a trace, with its decisions and verdicts as spans below their calls.

    A URL without a path gets `/v1/traces`. The `OTEL_EXPORTER_OTLP_*` settings apply. Ids derive
    from event ids, so sending a session again gives the same spans.
    """
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

    address = urlsplit(url)
    if address.scheme not in ("http", "https") or not address.hostname:
        raise TracekitError("An OTLP address looks like http://localhost:4318.")
    endpoint = address._replace(path=address.path.rstrip("/") or "/v1/traces").geturl()
    exporter = OTLPSpanExporter(endpoint, headers=dict(headers) if headers else None)
    sessions = sent = 0
    try:
        for batch in _batches(span for trace in traces for span in session_spans(trace)):
            if exporter.export(batch) is not SpanExportResult.SUCCESS:
                raise TracekitError(
                    f"{address.hostname} took {counted(sent, 'span')} and no more. "
                    "Check the address and OTEL_EXPORTER_OTLP_HEADERS, then send again."
                )
            sent += len(batch)
            sessions += sum(span.parent is None for span in batch)
    finally:
        exporter.shutdown()  # type: ignore[no-untyped-call]
    return SentSpans(sessions, sent)


def _batches(spans: Iterable[ReadableSpan]) -> Iterator[list[ReadableSpan]]:
    batch: list[ReadableSpan] = []
    size = 0
    for span in spans:
        batch.append(span)
        size += sum(len(str(value)) for value in (span.attributes or {}).values())
        if len(batch) == _BATCH_SPANS or size > _BATCH_CHARS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def session_spans(trace: Trace) -> Iterator[ReadableSpan]:
    """A session's spans, its root last."""
    records = trace.records
    resource = Resource({"service.name": trace.name})
    responses = {r.parent: r for r in records if r.kind == "model_response"}
    results = {r.step: r for r in records if r.kind == "tool_result"}

    def span(record: Record, name: str, fields: dict[str, Any], end: Record | None) -> ReadableSpan:
        common = {"gen_ai.conversation.id": trace.session_id, "tracekit.event_id": record.event_id}
        cause = {"tracekit.cause_id": record.parent_id, "tracekit.status": end and end.outcome}
        failed = end is not None and end.outcome in ("error", "timeout", "failed")
        error = as_text(end.payload.get("error", end.outcome)) if end and failed else None
        caller = record.link if record.kind == "session_start" else None
        return ReadableSpan(
            name,
            _context(record.event_id),
            parent=_context(f"{trace.session_id}:{record.step or 0}") if record.seq else None,
            resource=resource,
            attributes=without_blanks({**common, **cause, **fields}),
            links=[Link(_context(caller))] if caller else [],
            kind=SpanKind.CLIENT if record.kind == "model_request" else SpanKind.INTERNAL,
            status=Status(StatusCode.UNSET if error is None else StatusCode.ERROR, error),
            start_time=record.time_us * 1000,
            end_time=max(record.time_us, (end or record).time_us) * 1000,
            instrumentation_scope=_SCOPE,
        )

    for record in records:
        if record.kind == "model_request":
            end = responses.get(record.seq)
            yield span(record, f"chat {record.name or ''}".strip(), _chat(trace, record, end), end)
        elif record.kind == "tool_call":
            end = results.get(record.seq)
            yield span(record, f"execute_tool {record.name}", _tool(record, end), end)
        elif record.kind in _NOTED:
            name = " ".join(filter(None, (record.kind, record.rule, record.outcome)))
            yield span(record, name, _noted(record), None)
    agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": trace.name}
    fields = {**agent, "tracekit.status": trace.status}
    last = records[-1]
    yield span(
        records[0], f"invoke_agent {trace.name}", fields, last._replace(outcome=trace.status)
    )


def _context(event_id: str) -> SpanContext:
    def number(name: str, size: int) -> int:
        return int.from_bytes(hashlib.sha256(name.encode()).digest()[:size])

    trace_id = number(split_event_id(event_id)[0], 16)
    return SpanContext(trace_id, number(event_id, 8), False, TraceFlags(TraceFlags.SAMPLED))


def _chat(trace: Trace, request: Record, response: Record | None) -> dict[str, Any]:
    sent = trace.model_input(request.event_id)
    tools = [{"type": "function", **tool["function"]} for tool in sent["tools"]]
    fields = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": request.name,
        "gen_ai.input.messages": as_text([_in_parts(message) for message in sent["messages"]]),
        "gen_ai.tool.definitions": as_text(tools) if tools else None,
    }
    if response is None:
        return fields
    if message := response.message:
        reason = "tool_call" if asked_calls(message) else "stop"
        fields["gen_ai.output.messages"] = as_text(
            [{**_in_parts(message), "finish_reason": reason}]
        )
    return {
        **fields,
        "gen_ai.response.model": response.name,
        "gen_ai.response.id": response.call_id,
        "gen_ai.usage.input_tokens": response.input_tokens,
        "gen_ai.usage.output_tokens": response.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": response.cached_tokens,
        "gen_ai.usage.cache_creation.input_tokens": response.cache_write_tokens,
        "gen_ai.usage.reasoning.output_tokens": response.reasoning_tokens,
        "gen_ai.usage.cost": response.cost_usd,
    }


def _in_parts(message: dict[str, Any]) -> dict[str, Any]:
    text, role = message_text(message), message.get("role", "assistant")
    parts: list[dict[str, Any]] = [{"type": "text", "content": text}] if text else []
    if role in ("tool", "function"):
        parts = [
            {"type": "tool_call_response", "id": message.get("tool_call_id"), "response": text}
        ]
    for call in asked_calls(message):
        asked = {"id": call.call_id, "name": call.tool, "arguments": call.arguments}
        parts.append({"type": "tool_call", **asked})
    return {"role": role, "parts": parts}


def _tool(call: Record, result: Record | None) -> dict[str, Any]:
    return {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": call.name,
        "gen_ai.tool.call.id": call.call_id,
        "gen_ai.tool.call.arguments": as_text(call.arguments),
        "gen_ai.tool.call.result": result and as_text(result.result),
    }


def _noted(record: Record) -> dict[str, Any]:
    envelope = {key: getattr(record, key) for key in ("kind", "outcome", "rule", "guards", "actor")}
    fields = {**{key: as_text(value) for key, value in record.payload.items()}, **envelope}
    return {f"tracekit.{key}": value for key, value in fields.items()}
