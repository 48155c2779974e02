"""Records the spans of the user's own tracer provider."""

import logging
import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor
from opentelemetry.trace import StatusCode

from tracekit.harness.door import EXPECTED, Door, in_use
from tracekit.importers.spans.conventions import read_span
from tracekit.importers.spans.span import Span
from tracekit.integrations.otel.intake import Intake
from tracekit.store import Store

_CALLS = ("model", "tool")
_REMEMBERED = 100_000
_log = logging.getLogger("tracekit.otel")


class _Started(NamedTuple):
    """What is known of a span's surroundings, which the spans inside it inherit."""

    session: Door | None = None
    parent: str | None = None
    """The nearest model or tool span around it, else its parent."""
    call: str | None = None
    """The nearest model or tool span, itself included."""
    conversation: str | None = None
    agent: str | None = None

    def placed(self, span: Span) -> Span:
        return span._replace(
            parent=self.parent,
            conversation=span.conversation or self.conversation,
            agent=span.agent or self.agent,
        )


class _Recent(OrderedDict[str, Any]):
    def __setitem__(self, key: str, value: Any) -> None:
        super().__setitem__(key, value)
        self.move_to_end(key)
        if len(self) > _REMEMBERED:
            self.popitem(last=False)


class TracekitSpanProcessor(SpanProcessor):
    """Writes model and tool spans to the store as they start and end, with no queue.

    Inside `tracekit.session` they join that session, and a call that the harness has recorded is
    not recorded again. Elsewhere a conversation, or else a trace, is a session in `store`. It gates
    nothing, and it logs a failure to record instead of raising it into the agent.
    """

    def __init__(self, *, store: Store | str | os.PathLike[str] | None = None) -> None:
        self._store = store if isinstance(store, Store) else Store(store)
        self._started, self._routes = _Recent(), _Recent()
        self._reset()

    def on_start(self, span: ReadableSpan, parent_context: Context | None = None) -> None:
        self._safely(self._start, span)

    def on_end(self, span: ReadableSpan) -> None:
        self._safely(self._end, span)

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        return True

    def shutdown(self) -> None:
        with self._lock:
            for intake in self._intakes.values():
                intake.close()

    def _reset(self) -> None:
        self._pid, self._lock = os.getpid(), threading.RLock()
        self._intakes: dict[str, Intake] = {}

    def _safely(self, handle: Callable[[Span], None], span: ReadableSpan) -> None:
        if self._pid != os.getpid():  # the lock may be held by a thread that the fork left behind
            self._reset()
        try:
            handle(_read(span))
        except Exception:
            _log.exception("tracekit could not record the span %r", span.name)

    def _start(self, span: Span) -> None:
        outer = self._started.get(span.parent or "", _Started())
        is_call = span.kind in _CALLS
        started = self._started[span.id] = _Started(
            in_use() or outer.session,
            outer.call or span.parent,
            span.id if is_call else outer.call,
            span.conversation or outer.conversation,
            span.agent or outer.agent,
        )
        span = started.placed(span)
        if is_call and started.session is not None:
            with self._intake(started.session.store) as intake:
                intake.begin(started.session.id, span, alone=False)
        elif is_call and _shows_its_session(span):
            with self._intake(self._store) as intake:
                session_id = intake.route([span]) or span.trace_id
                intake.begin(session_id, span, alone=not EXPECTED.is_set())

    def _end(self, span: Span) -> None:
        started = self._started.pop(span.id, _Started(parent=span.parent))
        span, session = started.placed(span), started.session or in_use()
        if span.kind in (*_CALLS, "memory"):
            with self._intake(session.store if session else self._store) as intake:
                if session_id := session.id if session else intake.route([span]):
                    intake.record(session_id, [span])
            if session is None:
                return
        if span.parent is None and (begun := self._routes.get(span.trace_id)):
            # If the harness has come into use since the trace began, its calls are recorded there.
            with self._intake(self._store) as intake:
                intake.record(begun, [span._replace(kind="other")], for_now=session is not None)

    @contextmanager
    def _intake(self, store: Store) -> Iterator[Intake]:
        """Only writing takes the lock: a traced database driver makes spans inside the store."""
        with self._lock:
            if str(store) not in self._intakes:
                self._intakes[str(store)] = Intake(store, self._routes)
            yield self._intakes[str(store)]


def _shows_its_session(span: Span) -> bool:
    """That of a lone model span shows only in its prompt, which may not be there yet."""
    return span.kind != "model" or bool(span.parent or span.messages or span.conversation)


def _read(span: ReadableSpan) -> Span:
    context, parent, status = span.get_span_context(), span.parent, span.status
    assert context is not None
    bare = Span(
        trace_id=f"{context.trace_id:032x}",
        id=f"{context.span_id:016x}",
        parent=None if parent is None or parent.is_remote else f"{parent.span_id:016x}",
        name=span.name,
        start_us=(span.start_time or 0) // 1000,
        end_us=None if span.end_time is None else span.end_time // 1000,
        error=status.description or "error" if status.status_code is StatusCode.ERROR else None,
        service=str(span.resource.attributes.get("service.name", "")),
    )
    events = [(event.name, _plain(event.attributes or {})) for event in span.events]
    return read_span(bare, _plain(span.attributes or {}), events)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, tuple | list) else value
