"""Records spans in one session, so that each call counts once however often it is seen."""

import ast
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import orjson

from tracekit.events.chat import asked_calls
from tracekit.events.encoding import as_text, parse_arguments, snapshot
from tracekit.events.record import Record
from tracekit.importers.messages import messages_in
from tracekit.importers.spans.sightings import RECENT, Sightings
from tracekit.importers.spans.span import Span
from tracekit.importers.transcript import Transcript, looks_failed

_ENDED = ("completed", "failed")
_MAX_LITERAL = 100_000


class SpanRecorder(Transcript):
    """Each method that takes a span adds only what is not on record yet."""

    def __init__(self, session_id: str, redact: Callable[[bytes], bytes] = bytes) -> None:
        super().__init__(session_id, redact=redact)
        self.seen = Sightings()
        self._link: tuple[str, str] | None = None
        """The kind of the event that the span being recorded becomes, and the span's link."""
        self._unasked: list[Record] = []
        self._asked_in: dict[bytes, int] = {}

    def add(
        self, kind: str, payload: Mapping[str, Any], parent: int | None, **envelope: Any
    ) -> Record:
        if self._link is not None and self._link[0] == kind:
            envelope["link"], self._link = self._link[1], None
        if self.status in _ENDED and self.records[0].actor is not None:
            super().add("state_change", {}, len(self.records) - 1, outcome="running")
        return super().add(kind, payload, parent, **envelope)

    def absorb(self, record: Record) -> None:
        waiting = len(self._asked)
        super().absorb(record)
        self.seen.absorb(record)
        in_history = self.records[record.parent or 0].kind == "message"
        if record.kind == "tool_call" and (len(self._asked) == waiting or in_history):
            self._unasked.append(record)
        elif len(self._asked) > waiting:
            self._note_asked(record, waiting)

    def message(self, message: Mapping[str, Any], *, failed: bool = False) -> Record:
        """Some instrumentations give a reply other call ids when they list it as history."""
        replies = [self._asked_in.get(self._key(c.tool, c.arguments)) for c in asked_calls(message)]
        if replies and None not in replies:
            payload = {"message": message, "echo_of": replies[0]}
            return self.add("message", payload, replies[0], name="assistant")
        return super().message(message, failed=failed)

    def announce(self, span: Span) -> None:
        """Record that a span began, where it does not say yet what it asks for."""
        self.time_us = span.start_us
        self.add("span_start", {}, self.last_said, name=span.name, link=span.link)

    def model_call(self, span: Span, cause: Record | None = None) -> None:
        """Record the request, and the response if the span has ended."""
        request = self.seen.request_for(span) or self._request(span, cause)
        response = self.seen.responses.get(request.seq)
        if span.end_us is None or self.seen.by_harness(request):
            return
        if response is None:
            self.time_us = span.end_us
            self.response(
                request,
                span.reply,
                usage=span.usage,
                outcome="ok" if span.error is None else "error",
                error=span.error,
                model=span.model,
                response_id=span.response_id,
                duration_ms=span.duration_ms,
            )
        elif span.reply and "message" not in response.payload:
            self.hear(span)

    def tool_call(self, span: Span, cause: Record | None = None) -> Record:
        keys = {self._key(span.name, reading) for reading in _readings(span.arguments)}
        asked = bool(self._asked.of(span.name, span.call_id))
        if call := self.seen.call_for(span, asked, lambda call: self._call_key(call) in keys):
            return call
        self.time_us = span.start_us
        arguments, call_id = self._proposal(span)
        self._link = "tool_call", span.link
        return self.call(
            span.name, arguments, call_id=call_id, parent=None if cause is None else cause.seq
        )

    def tool_result(self, span: Span) -> None:
        call = self.tool_call(span)
        if call.seq in self.open_calls and not self.seen.by_harness(call):
            self.time_us = span.end_us or span.start_us
            result = span.error if span.result is None else span.result
            failed = looks_failed(as_text(result)) if span.failed is None else span.failed
            outcome = "error" if failed or span.error else "ok"
            self.result(call, result, outcome=outcome, duration_ms=span.duration_ms)

    def retrieval(self, span: Span) -> None:
        if span.id not in self.seen.of_span:
            self.time_us = span.start_us
            payload = {"key": span.arguments, "value": span.result}
            self.add("memory", payload, self.last_said, name="retrieve", link=span.link)

    def agent_input(self, span: Span) -> None:
        """Take the triggering input from an agent's span, if nothing else has told it."""
        if not self._has_input:
            self.hear(span._replace(messages=messages_in(span.arguments, "user")))

    def hear(self, span: Span) -> None:
        """Record the span's messages apart from any model call."""
        self.time_us = span.start_us
        self._store_context(snapshot([*span.messages, *([span.reply] if span.reply else [])]))

    def close(self, outermost: Span, *, for_now: bool = False) -> None:
        """End the session as its outermost span did. `for_now` leaves asked calls to come later."""
        self.time_us = max(self.time_us, outermost.end_us or outermost.start_us)
        if not for_now:
            self.make_asked()
        error = {} if outermost.error is None else {"error": outermost.error}
        status = "failed" if error else "completed"
        self.add("session_end", error, len(self.records) - 1, outcome=status)

    def close_again(self) -> None:
        """End the session as it ended before a late span reopened it."""
        end = next(record for record in reversed(self.records) if record.kind == "session_end")
        self.time_us = max(self.time_us, end.time_us)
        self.add(end.kind, end.payload, len(self.records) - 1, outcome=end.outcome)

    def is_certain(self, span: Span) -> bool:
        """Whether a tool span that has only started leaves no doubt about its arguments."""
        return span.arguments is not None or len(self._asked.of(span.name, span.call_id)) == 1

    def _proposal(self, span: Span) -> tuple[Any, str | None]:
        """The arguments and id of a span's call, filled in from the reply that asked for it."""
        asked = self._asked.of(span.name)
        asked = [call for call in asked if call.call_id == span.call_id] or asked
        readings = list(_readings(span.arguments))
        for call in asked:
            if call.arguments in readings:
                return call.arguments, call.call_id or span.call_id
        if asked and not isinstance(readings[0], dict) and span.call_id in (None, asked[0].call_id):
            return asked[0].arguments, asked[0].call_id
        return readings[0], span.call_id

    def _request(self, span: Span, cause: Record | None) -> Record:
        self.time_us = span.start_us
        self._link = "model_request", span.link
        return self.request(
            span.model,
            span.messages or None,
            tools=[self.define(tool) for tool in span.tools],
            parameters=span.parameters,
            parent=None if cause is None else cause.seq,
        )

    def _note_asked(self, reply: Record, first: int) -> None:
        """A call can be on record before the reply that asked for it, from a span or history."""
        for entry in self._asked[first:]:
            asked = entry[0]
            key = self._key(asked.tool, asked.arguments)
            self._asked_in[key] = reply.seq
            for call in self._unasked[-RECENT:]:
                by_id = call.call_id is not None and call.name == asked.tool
                if call.call_id == asked.call_id if by_id else self._call_key(call) == key:
                    if reply.kind == "model_response":
                        self._unasked.remove(call)
                    self._asked.remove(entry)
                    self._latest_of_call.setdefault(asked.call_id or "", call.seq)
                    break

    def _call_key(self, call: Record) -> bytes:
        return self._key(call.name or "", call.arguments)

    def _key(self, tool: str, arguments: Any) -> bytes:
        return self._redact(orjson.dumps(snapshot([tool, arguments]), option=orjson.OPT_SORT_KEYS))


def _readings(logged: Any) -> Iterator[Any]:
    """What the arguments may have been, the likeliest first: decorators log them wrapped."""
    arguments = _as_object(logged)
    fields = arguments if isinstance(arguments, dict) else {}
    if isinstance(fields.get("kwargs"), dict) and not fields.get("args"):
        yield fields["kwargs"]
    yield arguments
    yield from (_as_object(fields[key]) for key in ("input", "inputs") if key in fields)


def _as_object(value: Any) -> Any:
    """The object that a text spells out in JSON or, as LangChain logs it, in Python."""
    value = parse_arguments(value)
    if isinstance(value, str) and value.startswith("{'") and len(value) < _MAX_LITERAL:
        with suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            return snapshot(ast.literal_eval(value))
    return value
