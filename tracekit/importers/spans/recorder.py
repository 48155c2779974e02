"""Records spans in one session, so that each call counts once however often it is seen.

A call is seen again in a retried span, in a span around or inside its own, in the history that a
later request sends, and in what the harness recorded. All that this class knows it learns from the
session's events, so it carries on after a restart.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import orjson

from tracekit.events.chat import asked_calls
from tracekit.events.encoding import as_text, parse_arguments, snapshot
from tracekit.events.record import Record
from tracekit.importers.spans.span import Span
from tracekit.importers.transcript import Transcript, looks_failed

_RECENT = 256
"""How far back a call is looked for by its time or its arguments. Ids have no such bound."""


class SpanRecorder(Transcript):
    def __init__(self, session_id: str, redact: Callable[[bytes], bytes] = bytes) -> None:
        super().__init__(session_id, redact=redact)
        self.of_span: dict[str, Record] = {}
        self.announced: set[str] = set()
        self._inside: dict[str, list[Record]] = {}
        self._requests: list[Record] = []
        self._responses: dict[int, Record] = {}
        self._response_ids: set[str] = set()
        self._calls: list[Record] = []
        self._claimed: set[int] = set()
        self._unasked: list[Record] = []
        self._asked_in: dict[bytes, int] = {}

    def absorb(self, record: Record) -> None:
        waiting = len(self._asked)
        super().absorb(record)
        if record.kind == "model_request":
            self._requests.append(record)
        elif record.kind == "model_response":
            self._responses[record.parent or 0] = record
            self._response_ids |= {record.call_id} if record.call_id else set()
        elif record.kind == "tool_call":
            self._calls.append(record)
            self._unasked += [record] if len(self._asked) == waiting else []
        if len(self._asked) > waiting:
            self._note_asked(record, waiting)
        if record.link and record.kind not in ("session_start", "sub_session"):
            self._note_link(record)

    def message(self, message: Mapping[str, Any], *, failed: bool = False) -> Record:
        """Some instrumentations give a reply other call ids when they list it as history."""
        replies = [self._asked_in.get(self._key(c.tool, c.arguments)) for c in asked_calls(message)]
        if replies and None not in replies:
            payload = {"message": message, "echo_of": replies[0]}
            return self.add("message", payload, replies[0], name="assistant")
        return super().message(message, failed=failed)

    @property
    def has_input(self) -> bool:
        return self._has_input

    def knows(self, span: Span) -> bool:
        """Whether the span has nothing to add."""
        if span.kind == "model":
            request = self.of_span.get(span.id)
            return request.seq in self._responses if request else self._seen_otherwise(span)
        if span.kind == "tool":
            call = self.of_span.get(span.id) or self._same_call(span)
            return call is not None and (
                call.seq not in self.open_calls
                or (call.seq in self._claimed and self._harness_owns(call, span))
            )
        return span.id in self.of_span

    def announce(self, span: Span) -> None:
        """Record that a span began, where it does not say yet what it asks for."""
        self.time_us = span.start_us
        self.add("span_start", {}, self._last_said, name=span.name, link=span.link)

    def model_call(self, span: Span, cause: Record | None = None) -> None:
        """Record the request unless it is on record, and the response if the span has ended."""
        request = self.of_span.get(span.id)
        if request is None:
            self.time_us = span.start_us
            tools = [self.define(tool) for tool in span.tools]
            request = self.request(
                span.model,
                span.messages or None,
                tools=tools,
                parameters=span.parameters,
                parent=None if cause is None else cause.seq,
            )
            request = self._requests[-1] = self._linked(request, span)
        if span.end_us is not None:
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

    def tool_call(self, span: Span, cause: Record | None = None) -> Record:
        """The span's call, which is recorded now if it is not on record."""
        call = self.of_span.get(span.id) or self._same_call(span)
        if call is None:
            self.time_us = span.start_us
            arguments, call_id = self.proposal(span)
            parent = None if cause is None else cause.seq
            call = self.call(span.name, arguments, call_id=call_id, parent=parent)
            call = self._calls[-1] = self._linked(call, span)
        return call

    def tool_result(self, span: Span) -> None:
        call = self.tool_call(span)
        if call.seq in self.open_calls and span.end_us is not None:
            self.time_us = span.end_us
            result = span.error if span.result is None else span.result
            failed = looks_failed(as_text(result)) if span.failed is None else span.failed
            outcome = "error" if failed or span.error else "ok"
            self.result(call, result, outcome=outcome, duration_ms=span.duration_ms)

    def retrieval(self, span: Span) -> None:
        self.time_us = span.start_us
        payload = {"key": span.arguments, "value": span.result}
        self.add("memory", payload, self._last_said, name="retrieve", link=span.link)

    def hear(self, span: Span) -> None:
        """Record those of the span's messages that are new, apart from any model call."""
        self.time_us = span.start_us
        self._store_context(snapshot([*span.messages, *([span.reply] if span.reply else [])]))

    def proposal(self, span: Span) -> tuple[Any, str | None]:
        """The arguments and id of a span's call, filled in from the reply that asked for it."""
        asked = [call for call, _ in self._asked if call.tool == span.name]
        asked = [call for call in asked if call.call_id == span.call_id] or asked
        readings = list(_readings(span.arguments))
        for call in asked:
            if call.arguments in readings:
                return call.arguments, call.call_id or span.call_id
        if asked and not isinstance(readings[0], dict):
            if span.call_id in (None, asked[0].call_id):
                return asked[0].arguments, asked[0].call_id
        return readings[0], span.call_id

    def _linked(self, record: Record, span: Span) -> Record:
        record = self.amend(record, link=span.link)
        self._note_link(record)
        return record

    def _note_link(self, record: Record) -> None:
        span_id, _, parent = (record.link or "").partition("/")
        if record.kind == "span_start":
            self.announced.add(span_id)
        else:
            self.of_span[span_id] = record
            self._inside.setdefault(parent, []).append(record)

    def _note_asked(self, reply: Record, first: int) -> None:
        """A call's span can arrive before that of the reply that asked for it."""
        for entry in self._asked[first:]:
            asked = entry[0]
            key = self._key(asked.tool, asked.arguments)
            self._asked_in[key] = reply.seq
            for call in self._unasked[-_RECENT:]:
                same_id = call.call_id is not None and call.call_id == asked.call_id
                if call.name == asked.tool and (
                    same_id or (call.call_id is None and self._call_key(call) == key)
                ):
                    self._unasked.remove(call)
                    self._asked.remove(entry)
                    break

    def _seen_otherwise(self, span: Span) -> bool:
        """Whether a model call is on record from a span inside this one, or by another route."""
        inside = self._inside.get(span.id, ())
        if span.response_id in self._response_ids or any(r.kind == "model_request" for r in inside):
            return True
        end_us = span.end_us or span.start_us
        for request in reversed(self._requests[-_RECENT:]):
            response = self._responses.get(request.seq)
            within = span.start_us <= request.time_us <= end_us
            if request.link is None:
                around = response is None and request.time_us <= span.start_us
                if (
                    (within or around)
                    and request.seq not in self._claimed
                    and _alike(request.name, span.model)
                ):
                    self._claimed.add(request.seq)
                    return True
            elif within and response and _repeats(span, request, response):
                return True
        return False

    def _same_call(self, span: Span) -> Record | None:
        for call in self._inside.get(span.id, ()):
            if call.kind == "tool_call" and call.name == span.name:
                return call
        around = self.of_span.get(span.parent or "")
        if around is not None and around.kind == "tool_call" and around.name == span.name:
            return around
        recent = [c for c in self._calls[-_RECENT:] if c.name == span.name]
        unclaimed = [c for c in recent if c.link is None and c.seq not in self._claimed]
        found = next((c for c in unclaimed if self._harness_owns(c, span)), None)
        if found is None and not any(
            asked.tool == span.name and span.call_id in (None, asked.call_id)
            for asked, _ in self._asked
        ):
            keys = {self._key(span.name, reading) for reading in _readings(span.arguments)}
            by_id = (
                c
                for c in recent
                if span.call_id
                and c.call_id == span.call_id
                and (span.arguments is None or self._call_key(c) in keys)
            )
            by_arguments = (c for c in unclaimed if not span.call_id and self._call_key(c) in keys)
            found = next(by_id, None) or next(by_arguments, None)
        if found is not None:
            self._claimed.add(found.seq)
            self.of_span[span.id] = found
        return found

    def _harness_owns(self, call: Record, span: Span) -> bool:
        """Whether the harness recorded this call inside the span or around it."""
        if self.records[0].actor is not None or call.link is not None:
            return False
        within = span.start_us <= call.time_us <= (span.end_us or span.start_us)
        return within or (call.time_us <= span.start_us and call.seq in self.open_calls)

    def _call_key(self, call: Record) -> bytes:
        return self._key(call.name or "", call.payload.get("arguments"))

    def _key(self, tool: str, arguments: Any) -> bytes:
        return self._redact(orjson.dumps(snapshot([tool, arguments]), option=orjson.OPT_SORT_KEYS))


def _readings(logged: Any) -> Iterator[Any]:
    """What the arguments may have been, the likeliest first: decorators log them wrapped."""
    arguments = parse_arguments(logged)
    if (
        isinstance(arguments, dict)
        and isinstance(arguments.get("kwargs"), dict)
        and not arguments.get("args")
    ):
        yield arguments["kwargs"]
    yield arguments
    if isinstance(arguments, dict):
        yield from (
            parse_arguments(arguments[key]) for key in ("input", "inputs") if key in arguments
        )


def _alike(model: str | None, other: str | None) -> bool:
    """A response names its model with a date, and a router with a provider."""
    return not model or not other or model in other or other in model


def _repeats(span: Span, request: Record, response: Record) -> bool:
    """Whether a span around a recorded call, but not its parent, only repeats its usage."""
    siblings = (request.link or "").partition("/")[2] == (span.parent or "")
    used = response.input_tokens, response.output_tokens
    ended = span.end_us is not None and response.time_us <= span.end_us
    distinct = span.response_id and response.call_id
    return ended and not siblings and not distinct and any(used) and used == span.usage[:2]
