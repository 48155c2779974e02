"""Records the spans of a trace in the order in which things happened."""

from collections.abc import Callable, Iterable, Iterator

from tracekit.events.record import Record
from tracekit.importers.spans.phases import with_phases_joined
from tracekit.importers.spans.recorder import SpanRecorder
from tracekit.importers.spans.span import Span

_FROM_OUTER = ("model", "messages", "reply", "tools", "parameters", "response_id", "call_id")
_MAX_NESTING = 1000
# The order of what happens in the same microsecond.
_END, _START, _INSTANT_END = range(3)


class SpanTree:
    """Spans by id. A repeated span counts once."""

    def __init__(self, spans: Iterable[Span]) -> None:
        distinct = {(span.trace_id, span.id): span for span in spans}.values()
        self.spans = {(span.trace_id, span.id): span for span in with_phases_joined(distinct)}

    def ancestors(self, span: Span) -> Iterator[Span]:
        """The spans around this one that are known, the nearest first."""
        for _ in range(min(len(self.spans), _MAX_NESTING)):  # bad data can hold a cycle
            parent = self.spans.get((span.trace_id, span.parent or ""))
            if parent is None:
                return
            yield (span := parent)

    def enclosing_tool(self, span: Span) -> Span | None:
        tools = (outer for outer in self.ancestors(span) if outer.kind == "tool")
        return next((t for t in tools if (t.kind, t.name) != (span.kind, span.name)), None)

    def calls(self) -> list[Span]:
        """One span for each call: the innermost, with what only those around it say."""
        outer_ids: set[tuple[str, str]] = set()
        found = []
        for span in self.spans.values():
            for outer in self._wrappers(span):
                outer_ids.add((outer.trace_id, outer.id))
                span = _filled(span, outer)
            found.append(span)
        return [s for s in found if s.kind != "other" and (s.trace_id, s.id) not in outer_ids]

    def _wrappers(self, span: Span) -> Iterator[Span]:
        for outer in self.ancestors(span) if span.kind in ("model", "tool") else ():
            if outer.kind == span.kind and (span.kind == "model" or outer.name == span.name):
                yield outer
            elif outer.kind != "other":
                return


def _filled(inner: Span, outer: Span) -> Span:
    missing = [name for name in (*_FROM_OUTER, "arguments", "result") if not getattr(inner, name)]
    if inner.error is not None:  # an attempt that failed has no share in the reply of its retry
        missing = [name for name in missing if name not in ("reply", "response_id", "result")]
    elif inner.usage.input_tokens is None:
        missing.append("usage")
    # Some instrumentations flatten the prompt to one text, and leave calls out of the reply.
    missing += ["messages"] if len(outer.messages) > len(inner.messages) else []
    if inner.error is None and (outer.reply or {}).get("tool_calls"):
        missing += [] if (inner.reply or {}).get("tool_calls") else ["reply"]
    taken = {name: getattr(outer, name) for name in missing if getattr(outer, name)}
    return inner._replace(**taken)


def record_calls(
    tree: SpanTree, recorder_for: Callable[[Span], tuple[SpanRecorder, Record | None]]
) -> None:
    """Record each call with the recorder, and under the cause, that `recorder_for` gives it."""
    calls = tree.calls()
    prompted = any(span.messages for span in calls)
    moments = [(span.start_us, _START, index) for index, span in enumerate(calls)]
    moments += [
        (
            max(span.end_us, span.start_us),
            _END if span.end_us > span.start_us else _INSTANT_END,
            index,
        )
        for index, span in enumerate(calls)
        if span.kind == "tool" and span.end_us is not None
    ]
    for _, phase, index in sorted(moments):
        span = calls[index]
        recorder, cause = recorder_for(span)
        if phase != _START:
            recorder.tool_result(span)
        elif span.kind == "model":
            recorder.model_call(span, cause)
        elif span.kind == "tool":
            recorder.tool_call(span, cause)
        elif span.kind == "memory":
            recorder.retrieval(span)
        elif span.kind == "content":
            recorder.hear(span)
        elif not prompted:
            recorder.agent_input(span)
