"""Turns a transcript, message by message, into an imported session."""

import re
from collections.abc import Iterable, Mapping
from pathlib import PurePath
from typing import Any

from tracekit.events.builder import TraceBuilder, Usage
from tracekit.events.chat import message_text, without_blanks
from tracekit.events.encoding import clean_text, parse_result
from tracekit.events.record import Record
from tracekit.events.trace import Trace
from tracekit.importers.source import Json, Source

_ERROR_TEXT = re.compile(r"\s*(error\b\s*[:-]|error (executing|calling)\b|traceback \(most)", re.I)


def looks_failed(text: str) -> bool:
    """Whether a result that carries no status is an error: `Error: ...` or `{"error": ...}`."""
    if _ERROR_TEXT.match(text):
        return True
    result = parse_result(text) if '"error"' in text[:200] else None
    return isinstance(result, dict) and bool(result.get("error"))


class Conversation:
    """A session whose model calls each saw everything that was said before them."""

    def __init__(
        self,
        session_id: str,
        name: str,
        source: Source,
        *,
        time_us: int | None = None,
        metadata: Mapping[str, Any] | None = None,
        link: str | None = None,
    ) -> None:
        self.time_us = source.time_us if time_us is None else time_us
        self.builder = TraceBuilder(clean_text(session_id), clock=lambda: self.time_us)
        self._tools: list[int] = []
        self._context: list[Json] | None = None
        origin = {"format": source.format, "file": PurePath(source.file).name}
        payload = {"metadata": without_blanks({**(metadata or {}), **origin})}
        self.builder.start(name, payload, origin="imported", link=link)

    def at(self, time_us: int | None) -> None:
        """Move the clock, if the source says when the next message came."""
        if time_us is not None:
            self.time_us = time_us

    def offer(self, tools: Iterable[Mapping[str, Any]]) -> None:
        self._tools = [self.builder.define(tool) for tool in tools]

    def say(self, message: Json, *, failed: bool | None = None) -> Record:
        """Record a message that no model call of this session produced."""
        if failed is None and message["role"] in ("tool", "function"):
            failed = looks_failed(message_text(message))
        if self._context is not None:
            self._context.append(message)
        return self.builder.message(message, failed=bool(failed))

    def reply(
        self,
        message: Json | None,
        *,
        model: str | None = None,
        usage: Usage | None = None,
        time_us: int | None = None,
        response_id: str | None = None,
        error: str | None = None,
        parameters: Mapping[str, Any] | None = None,
    ) -> Record:
        """Record a model call that ended at `time_us`, and the tool calls that it asked for."""
        request = self.builder.request(
            model, self._context, tools=self._tools, parameters=parameters
        )
        self._context = None
        self.at(time_us)
        return self.builder.response(
            request,
            message,
            usage=usage,
            outcome="ok" if error is None else "error",
            error=error,
            response_id=response_id,
            duration_ms=max(self.time_us - request.time_us, 0) / 1000 or None,
        )

    def compact(self, summary: str | None, tokens_before: Any = None) -> None:
        """Record a compaction. The next model call sees only what is said after it."""
        payload = without_blanks({"summary": summary, "tokens_before": tokens_before})
        self.builder.add("compaction", payload, len(self.builder.records) - 1)
        self._context = []

    def end(self, status: str = "completed", error: str | None = None) -> Trace:
        self.builder.end(status, error)
        return Trace(self.builder.records)
