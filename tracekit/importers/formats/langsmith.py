"""LangSmith runs: exported whole, or as the `post` and `patch` records that its SDK sends."""

from collections.abc import Iterator
from typing import Any

from tracekit.events.chat import without_blanks
from tracekit.importers.fields import BadRecord, object_at, objects_at, text_at, time_at, usage_of
from tracekit.importers.source import Format, Json, Source
from tracekit.importers.spans.span import Kind, Span, with_exchange, with_tool_io

_BATCHES = ("runs", "post", "patch")
_KINDS: dict[str, Kind] = {"llm": "model", "tool": "tool", "retriever": "memory"}


def _is_run(record: Any) -> bool:
    marks = ("run_type", "dotted_order")
    return isinstance(record, dict) and (
        any(mark in record for mark in marks) or record.get("operation") == "patch"
    )


def _recognises(record: Json) -> bool:
    batches = (record.get(key) for key in _BATCHES)
    return _is_run(record) or any(isinstance(b, list) and b and _is_run(b[0]) for b in batches)


def _split(record: Json, source: Source) -> Iterator[tuple[str, Json]]:
    runs = [record] if _is_run(record) else [r for key in _BATCHES for r in objects_at(record, key)]
    for run in runs:
        trace_id = (
            text_at(run, "trace_id") or (text_at(run, "dotted_order") or "").split(".")[0][-36:]
        )
        if not run.get("id") or not (trace_id or not run.get("parent_run_id")):
            raise BadRecord('a run needs an "id", and one with a parent a "trace_id"')
        trace_id = trace_id or str(run["id"])
        children = objects_at(run, "child_runs")
        yield trace_id, {**run, "trace_id": trace_id, "child_runs": None}
        for child in children:
            yield from _split({**child, "trace_id": trace_id, "parent_run_id": run["id"]}, source)


def _build(records: list[Json], source: Source) -> list[Span]:
    runs: dict[str, Json] = {}
    for record in sorted(records, key=lambda record: record.get("operation") == "patch"):
        runs.setdefault(str(record["id"]), {}).update(without_blanks(record))
    return [_span(run, source) for run in runs.values()]


def _span(run: Json, source: Source) -> Span:
    metadata = object_at(run, "extra", "metadata")
    inputs, outputs = run.get("inputs"), run.get("outputs")
    span = Span(
        trace_id=run["trace_id"],
        id=str(run["id"]),
        parent=text_at(run, "parent_run_id"),
        name=text_at(run, "name") or "",
        kind=_KINDS.get(str(run.get("run_type")), "other"),
        start_us=time_at(run, "start_time", "end_time") or source.time_us,
        end_us=time_at(run, "end_time"),
        error=text_at(run, "error"),
        conversation=text_at(metadata, "thread_id", "session_id", "conversation_id"),
    )
    if span.kind != "model":
        wrapped = isinstance(outputs, dict) and list(outputs) == ["output"]
        return with_tool_io(span, inputs, run["outputs"]["output"] if wrapped else outputs)
    parameters = object_at(run, "extra", "invocation_params")
    tools = parameters.pop("tools", None) or parameters.pop("functions", None)
    totals = usage_of({key: run.get(key) for key in ("prompt_tokens", "completion_tokens")})
    span = span._replace(model=text_at(metadata, "ls_model_name"), parameters=parameters)
    span = with_exchange(span, inputs, outputs, tools)
    usage = totals if span.usage.input_tokens is None else span.usage
    return span._replace(usage=usage._replace(cost_usd=run.get("total_cost")).checked())


LANGSMITH = Format("langsmith", _recognises, _split, _build)
