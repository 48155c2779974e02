"""Inspect's logs. A sample is a session, and its events are read as spans.

A sample's `messages` hold only the final conversation, without what was compacted away or done by
a sub-agent, so they serve only where a log has no events.
"""

from collections.abc import Iterator
from typing import Any

from tracekit.events.chat import message_text
from tracekit.events.trace import Trace
from tracekit.events.usage import Usage
from tracekit.importers.conversation import Conversation
from tracekit.importers.fields import number_at, object_at, objects_at, text_at, time_at
from tracekit.importers.formats.chat import tell
from tracekit.importers.messages import FAILED, chat_messages, result_text, tool_call
from tracekit.importers.source import Format, Json, Source
from tracekit.importers.spans.sessions import imported_family
from tracekit.importers.spans.span import Span

_ATTACHMENT = "attachment://"
# Where a call was made. The others, such as `scorer` and `approval`, are not the agent's work.
_AGENT_ORIGINS = (None, "agent", "tool", "helper", "compaction", "sampling")
_SCORING = ("scorers", "scorer")


def _recognises(record: Json) -> bool:
    return isinstance(record.get("eval"), dict) and {"task", "run_id"} <= record["eval"].keys()


def _split(record: Json, source: Source) -> Iterator[tuple[None, tuple[Json, Json]]]:
    if not (samples := objects_at(record, "samples")):
        source.note_once("samples", "this Inspect log holds no samples")
    return ((None, (record["eval"], sample)) for sample in samples)


def _build(pieces: list[tuple[Json, Json]], source: Source) -> list[Trace]:
    [(about, sample)] = pieces
    sample = _with_attachments(sample, object_at(sample, "attachments"))
    place = f"{text_at(about, 'task_id', 'run_id')}-{sample['id']}-{sample.get('epoch')}"
    session_id, task = text_at(sample, "uuid") or place, str(about["task"])
    scores = {name: score.get("value") for name, score in object_at(sample, "scores").items()}
    metadata = {"sample": sample["id"], "epoch": sample.get("epoch"), "scores": scores}
    error = text_at(object_at(sample, "error"), "message")
    typed = _typed_texts(sample)
    began_us = source.time_at({**about, **sample}, "started_at", "created") or source.time_us
    if spans := list(_Events(sample, typed, session_id).spans(began_us)):
        ended_us = max(span.end_us or span.start_us for span in spans)
        root = Span(session_id, "sample", None, task, began_us, ended_us, error=error, agent=task)
        return imported_family(session_id, [root, *spans], source, metadata)
    conversation = Conversation(session_id, task, source, time_us=began_us, metadata=metadata)
    messages = [m for given in objects_at(sample, "messages") for m in _messages(given, typed)]
    tell(conversation, messages, source, model=text_at(about, "model"))
    return [conversation.end("failed" if error else "completed", error)]


class _Events:
    def __init__(self, sample: Json, typed: set[str], trace_id: str) -> None:
        self._typed, self._trace_id = typed, trace_id
        self._events = list(_flattened(objects_at(sample, "events"), None))
        pool = objects_at(object_at(sample, "events_data"), "messages")
        self._pool = [_messages(m, typed) for m in pool or objects_at(sample, "message_pool")]
        self._scopes = {e["id"]: e for e in self._events if e.get("event") == "span_begin"}
        self._call_of_scope: dict[str, str] = {}
        """The tool call that each of Inspect's tool spans is the running of."""

    def spans(self, last_us: int) -> Iterator[Span]:
        self._pair_tool_scopes()
        for index, event in enumerate(self._events):
            kind = event.get("event")
            if kind == "step" and event.get("type") in _SCORING:  # logs from before spans
                return
            if kind not in ("model", "tool") or event.get("origin") not in _AGENT_ORIGINS:
                continue
            around = list(self._scopes_around(event))
            if any(scope.get("type") in _SCORING for scope in around):
                continue
            calls = (self._call_of_scope.get(scope["id"]) for scope in around)
            parent = next((call for call in calls if call not in (None, str(index))), None)
            # The log gives the order, even where times are equal.
            last_us = max(time_at(event, "timestamp") or 0, last_us + 1)
            span = Span(
                self._trace_id,
                id=str(index),
                parent=parent or event.get("inside") or "sample",
                name=text_at(event, "function", "model") or "",
                start_us=last_us,
                end_us=None
                if event.get("pending")
                else max(time_at(event, "completed") or 0, last_us),
            )
            yield self._model(span, event) if kind == "model" else _tool(span, event)

    def _pair_tool_scopes(self) -> None:
        """A tool's event lies inside its span in some versions, and beside it in others."""
        waiting: dict[tuple[Any, Any], list[str]] = {}
        for scope in self._scopes.values():
            if scope.get("type") == "tool":
                outer = self._scopes.get(scope.get("parent_id"), {})
                beside = outer if outer.get("type") == "handoff" else scope
                waiting.setdefault((beside.get("parent_id"), scope["name"]), []).append(scope["id"])
                waiting[scope["id"], scope["name"]] = [scope["id"]]
        for index, event in enumerate(self._events):
            if scopes := waiting.get((event.get("span_id"), event.get("function"))):
                self._call_of_scope[scopes.pop(0)] = str(index)

    def _scopes_around(self, event: Json) -> Iterator[Json]:
        scope = self._scopes.get(event.get("span_id"))
        for _ in self._scopes:  # bad data can hold a cycle
            if scope is None:
                return
            yield scope
            scope = self._scopes.get(scope.get("parent_id"))

    def _model(self, span: Span, event: Json) -> Span:
        given = [_messages(message, self._typed) for message in objects_at(event, "input")]
        given += (
            each for start, end in event.get("input_refs") or () for each in self._pool[start:end]
        )
        output = object_at(event, "output")
        replies = [object_at(choice, "message") for choice in objects_at(output, "choices")]
        error = text_at(event, "error") or text_at(output, "error")
        return span._replace(
            kind="model",
            error=error,
            model=text_at(event, "model"),
            messages=[message for messages in given for message in messages],
            reply=_messages(replies[0], self._typed)[0] if replies and not error else None,
            tools=objects_at(event, "tools"),
            parameters=object_at(event, "config"),
            usage=_usage(object_at(output, "usage")),
        )


def _flattened(
    events: list[Json], inside: str | None, found: list[Json] | None = None
) -> list[Json]:
    """Before Inspect had spans, a tool's event held the events of its run."""
    found = [] if found is None else found
    for event in events:
        found.append({**event, "inside": inside})
        own = str(len(found) - 1) if event.get("event") == "tool" else inside
        _flattened(objects_at(event, "events"), own, found)
    return found


def _tool(span: Span, event: Json) -> Span:
    error = text_at(object_at(event, "error"), "message", "type")
    return span._replace(
        kind="tool",
        call_id=text_at(event, "id"),
        arguments=event.get("arguments"),
        result=error or result_text(event.get("result")),
        failed=error is not None,
    )


def _messages(given: Json, typed: set[str]) -> list[Json]:
    calls = objects_at(given, "tool_calls")
    message = {
        "role": given.get("role"),
        "content": given.get("content"),
        "tool_calls": [tool_call(c.get("id"), c["function"], c.get("arguments")) for c in calls],
    }
    if given.get("role") == "tool":
        error = text_at(object_at(given, "error"), "message")
        message |= {"tool_call_id": given.get("tool_call_id"), FAILED: error is not None}
        message["content"] = error or message["content"]
    elif given.get("role") == "user" and message_text(given) not in typed:
        is_summary = object_at(given, "metadata").get("summary")
        message["author"] = (
            "summary" if is_summary else "tool" if given.get("tool_call_id") else "agent"
        )
    return chat_messages(message)


def _typed_texts(sample: Json) -> set[str]:
    """What the user said: the sample's input, as a template left it, and an operator's words."""
    given = sample.get("input")
    inputs = [{"content": given}] if isinstance(given, str) else objects_at(sample, "input")
    said = objects_at(sample, "messages")
    return set(
        map(message_text, inputs + [m for m in said if m.get("source") in ("input", "operator")])
    )


def _usage(usage: Json) -> Usage:
    """Inspect leaves cached tokens out of its input count, except in its older logs of OpenAI."""
    given, returned, total, read, written, reasoning, cost_usd = (
        number_at(usage, key)
        for key in (
            *("input_tokens", "output_tokens", "total_tokens", "input_tokens_cache_read"),
            *("input_tokens_cache_write", "reasoning_tokens", "total_cost"),
        )
    )
    if given is not None and given + (returned or 0) != total:
        given += (read or 0) + (written or 0)
    figures: list[Any] = [given, returned, read, written, reasoning, cost_usd]
    return Usage(*figures).checked()


def _with_attachments(value: Any, attachments: Json) -> Any:
    """Inspect keeps each long text once, and refers to it by its hash."""
    if isinstance(value, str) and value.startswith(_ATTACHMENT):
        return attachments.get(value.removeprefix(_ATTACHMENT), value)
    if isinstance(value, dict):
        return {key: _with_attachments(each, attachments) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_attachments(each, attachments) for each in value]
    return value


INSPECT = Format("inspect", _recognises, _split, _build)
