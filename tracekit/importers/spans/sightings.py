"""Recognises a call that is on record already.

A call is seen again in a retried span, in a span around or inside its own, in the history that a
later request sends, and in what the harness recorded. This is all learnt from the session's events,
so it still holds after a restart.
"""

from collections.abc import Callable

from tracekit.events.record import Record
from tracekit.importers.spans.span import Span

RECENT = 256
"""How far back a call is looked for by its time or arguments. A span's id has no such bound."""


class Sightings:
    def __init__(self) -> None:
        self.of_span: dict[str, Record] = {}
        self.responses: dict[int, Record] = {}
        self.open_calls: set[int] = set()
        self._live = False
        self._inside: dict[str, list[Record]] = {}
        self._calls: dict[str, list[Record]] = {"model_request": [], "tool_call": []}
        self._claimed: set[int] = set()

    def absorb(self, record: Record) -> None:
        if record.kind == "session_start":
            self._live = record.actor is None
        elif record.kind == "model_response":
            self.responses[record.parent or 0] = record
        elif record.kind == "tool_result":
            self.open_calls.discard(record.step or 0)
        elif record.kind == "tool_call":
            self.open_calls.add(record.seq)
        self._calls.get(record.kind, []).append(record)
        if record.link and record.kind in (*self._calls, "memory"):
            span_id, _, parent = record.link.partition("/")
            self.of_span[span_id] = record
            self._inside.setdefault(parent, []).append(record)

    def by_harness(self, record: Record) -> bool:
        """Whether the harness recorded a call, and so will record how it ends."""
        return self._live and record.link is None

    def request_for(self, span: Span) -> Record | None:
        """The request on record that is this span's model call."""
        if known := self._nested(span, "model_request"):
            return known
        for request in reversed(self._calls["model_request"][-RECENT:]):
            response = self.responses.get(request.seq)
            if self.by_harness(request):
                if self._is_same_request(request, response, span):
                    return self._claim(span, request)
            elif response is not None and _repeats(span, request, response):
                return self._claim(span, request)
        return None

    def call_for(self, span: Span, asked: bool, agrees: Callable[[Record], bool]) -> Record | None:
        """The call on record that is this span's, where `agrees` compares the arguments.

        While a reply has `asked` for such a call and nobody made it, no older call is the one.
        """
        if known := self._nested(span, "tool_call"):
            return known
        recent = [call for call in self._calls["tool_call"][-RECENT:] if call.name == span.name]
        for call in sorted(recent, key=lambda call: span.call_id not in (None, call.call_id)):
            same_id = span.call_id is not None and call.call_id == span.call_id
            if self.by_harness(call):
                same = self._coincides(call, span, call.seq in self.open_calls)
            elif call.link is not None:
                same = same_id and _within(call, span)
            else:  # known only from a reply or from history
                same = not asked and call.seq not in self._claimed
                same = same and (same_id or (span.call_id is None and agrees(call)))
            if same:
                return self._claim(span, call)
        return None

    def _nested(self, span: Span, kind: str) -> Record | None:
        """The event of this span, of one directly inside it, or of one that lasts around it."""
        if span.id in self.of_span:
            return self.of_span[span.id]
        around = self.of_span.get(span.parent or "")
        ended = around and self.responses.get(around.seq)
        is_open = not ended or ended.time_us >= (span.end_us or span.start_us)
        for record in (*self._inside.get(span.id, ()), *([around] if around and is_open else ())):
            if record.kind == kind and (kind == "model_request" or record.name == span.name):
                return self._claim(span, record)
        return None

    def _is_same_request(self, request: Record, response: Record | None, span: Span) -> bool:
        if response is not None and response.call_id and span.response_id:
            return response.call_id == span.response_id and request.seq not in self._claimed
        # An instrumented client has its response on record before a span inside its call ends.
        was_open = response is None or response.time_us >= span.start_us
        return self._coincides(request, span, was_open) and _alike(request, span)

    def _coincides(self, record: Record, span: Span, is_open: bool) -> bool:
        """Whether the harness recorded a call inside a span or around it."""
        if record.seq in self._claimed:
            return False
        return _within(record, span) or (is_open and record.time_us <= span.start_us)

    def _claim(self, span: Span, record: Record) -> Record:
        self._claimed.add(record.seq)
        self.of_span[span.id] = record
        self._inside.setdefault(span.parent or "", []).append(record)
        return record


def _within(record: Record, span: Span) -> bool:
    return span.start_us <= record.time_us <= (span.end_us or span.start_us)


def _alike(request: Record, span: Span) -> bool:
    """A response names its model with a date, and a router with its provider."""
    asked, model = request.name, span.model
    return not asked or not model or asked in model or model in asked


def _repeats(span: Span, request: Record, response: Record) -> bool:
    """Whether a span around a recorded model call, or within it, reports that same call."""
    around = _within(request, span) and _within(response, span)
    if not around and not (
        request.time_us <= span.start_us < (span.end_us or 0) <= response.time_us
    ):
        return False
    if span.response_id and response.call_id:
        return span.response_id == response.call_id
    siblings = (request.link or "").partition("/")[2] == (span.parent or "")
    used = response.input_tokens, response.output_tokens
    return not siblings and any(used) and used == span.usage[:2]
