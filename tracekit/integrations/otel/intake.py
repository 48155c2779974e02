"""Writes spans to the store as they arrive, for the span processor and `tracekit serve`."""

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from tracekit.events.record import Record
from tracekit.harness.door import priced
from tracekit.importers.spans.recorder import SpanRecorder
from tracekit.importers.spans.routing import Routes, session_for
from tracekit.importers.spans.sessions import session_name
from tracekit.importers.spans.span import Span
from tracekit.importers.spans.tree import SpanTree, record_calls
from tracekit.store import Store
from tracekit.store.writer import Writer

_OPEN_SESSIONS = 128
"""How many are kept at hand. Another is read back from the store when its next span comes."""


class Intake:
    """What a method adds is synced when it returns. Its user keeps threads from calling at once."""

    def __init__(self, store: Store, routes: Routes) -> None:
        self._store = store
        self._routes = routes
        self._open: OrderedDict[str, tuple[Writer, SpanRecorder]] = OrderedDict()

    def route(self, spans: Sequence[Span]) -> str | None:
        """The session of some spans of one trace, or None while no agent has shown in it."""
        if any(span.kind not in ("other", "memory") for span in spans):
            return session_for(spans, self._routes)
        return self._routes.get(spans[0].trace_id)

    def begin(self, session_id: str, span: Span, *, alone: bool) -> None:
        """Record that a model or tool span has started: as its call, if it says enough.

        Unless it is `alone`, the harness may be about to record that call itself.
        """
        with self._writing(session_id, [span]) as recorder:
            if alone and span.kind == "model" and span.messages:
                recorder.model_call(span)
            elif alone and span.kind == "tool" and recorder.is_certain(span):
                recorder.tool_call(span)
            else:
                recorder.announce(span)

    def record(self, session_id: str, spans: Sequence[Span], *, for_now: bool = False) -> None:
        """Record ended spans of one trace. Its root, or any span after that, ends the session."""
        tree = SpanTree(span._replace(usage=priced(span.usage, span.model, {})) for span in spans)
        root = next((s for s in spans if s.parent is None and s.kind != "content"), None)
        ended = f"ended {spans[0].trace_id}"
        with self._writing(session_id, spans) as recorder:
            was_running = recorder.status == "running"

            def recorder_for(span: Span) -> tuple[SpanRecorder, Record | None]:
                host = tree.enclosing_tool(span)
                cause = recorder.seen.of_span.get(host.id if host else span.parent or "")
                return recorder, cause if cause and cause.kind == "tool_call" else None

            record_calls(tree, recorder_for)
            if recorder.records[0].actor is None:
                return
            if self._routes.get(ended):
                if not was_running and recorder.status == "running":
                    recorder.close_again()
            elif root is not None and recorder.status == "running":
                # A client that is traced alone runs its tools after the trace has ended.
                recorder.close(root, for_now=for_now or root.kind == "model")
        if root is not None:
            self._routes[ended] = session_id

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1][0].close()

    @contextmanager
    def _writing(self, session_id: str, spans: Sequence[Span]) -> Iterator[SpanRecorder]:
        if session_id not in self._open:
            writer = self._store.open(session_id, own=False)
            self._open[session_id] = writer, SpanRecorder(session_id, writer.redact)
        writer, recorder = self._open.pop(session_id)
        try:
            for record in writer.lock():
                recorder.absorb(record)
            written = len(recorder.records)
            if not written:
                recorder.time_us = min(span.start_us for span in spans)
                recorder.start(session_name(spans), origin="external")
            yield recorder
            # A retry syncs too: the attempt before it may have died between write and sync.
            writer.append(recorder.records[written:], sync=True)
        except BaseException:
            with closing(writer):
                writer.unlock()
            raise
        writer.unlock()
        if recorder.status != "running":
            writer.close()
            return
        self._open[session_id] = writer, recorder
        if len(self._open) > _OPEN_SESSIONS:
            self._open.popitem(last=False)[1][0].close()
