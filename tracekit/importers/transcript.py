"""A builder for sessions that somebody else recorded, where calls and results come in any order."""

import re
import weakref
from collections.abc import Callable, Mapping
from typing import Any

from tracekit.events.builder import TraceBuilder
from tracekit.events.chat import message_text
from tracekit.events.encoding import clean_text, parse_result
from tracekit.events.record import Record
from tracekit.importers.messages import FAILED

_ERROR_TEXT = re.compile(
    r"\s*((\w+ )?error\s*:|error (executing|calling)\b|traceback \(most recent call)", re.IGNORECASE
)


def looks_failed(text: str) -> bool:
    """Whether a result that carries no status is an error: `Error: ...` or `{"error": ...}`."""
    if _ERROR_TEXT.match(text):
        return True
    result = parse_result(text) if '"error"' in text[:200] else None
    return isinstance(result, dict) and bool(result.get("error"))


class Transcript(TraceBuilder):
    """Stamps events with `time_us`, which its user moves along."""

    def __init__(
        self, session_id: str, time_us: int = 0, redact: Callable[[bytes], bytes] = bytes
    ) -> None:
        me = weakref.proxy(self)  # a cycle would keep every imported session until a collection
        super().__init__(clean_text(session_id), clock=lambda: me.time_us, redact=redact)
        self.time_us = time_us
        self.open_calls: dict[int, Record] = {}

    def absorb(self, record: Record) -> None:
        super().absorb(record)
        if record.kind == "tool_call":
            self.open_calls[record.seq] = record
        elif record.kind == "tool_result" and record.step is not None:
            self.open_calls.pop(record.step, None)

    def amend(self, record: Record, **envelope: Any) -> Record:
        """Change the envelope of an event that has not left the builder yet."""
        record = self.records[record.seq] = record._replace(**envelope)
        if record.seq in self.open_calls:
            self.open_calls[record.seq] = record
        return record

    def make_asked(self, call_id: str | None = None) -> list[Record]:
        """Put on record the calls that were asked for and have no result: all, or those of one id.

        A call belongs where it was asked for. Recorded any later, it would seem to the gate to
        follow messages that its model never saw.
        """
        calls = []
        for asked, reply in list(self._asked):
            if call_id in (None, asked.call_id):
                call = self.call(asked.tool, asked.arguments, call_id=asked.call_id)
                calls.append(self.amend(call, time_us=self.records[reply].time_us))
        return calls

    def message(self, message: Mapping[str, Any], *, failed: bool = False) -> Record:
        if message.get("role") not in ("tool", "function"):
            return super().message(message)
        text = message_text(message)
        failed = failed or bool(message[FAILED] if FAILED in message else looks_failed(text))
        message = self._addressed(message)
        first = len(self.records)
        if call := self._waiting_call(message):
            self.result(call, text, outcome="error" if failed else "ok")
        record = super().message(message, failed=failed)
        if made := [r for r in self.records[first:] if r.kind == "tool_call"]:
            call = made[0]
            call = self.amend(call, time_us=self.records[call.parent or 0].time_us)
        if call is not None and self.time_us > call.time_us:
            self.amend(
                self.records[record.seq - 1], duration_ms=(self.time_us - call.time_us) / 1e3
            )
        return record

    def _addressed(self, message: Mapping[str, Any]) -> Mapping[str, Any]:
        """A result that names no call answers the first that waits, of its tool if it names one."""
        for asked, _ in () if message.get("tool_call_id") else self._asked:
            if message.get("name") in (None, asked.tool):
                known = {"tool_call_id": asked.call_id} if asked.call_id else {"name": asked.tool}
                return {**message, **known}
        return message

    def _waiting_call(self, message: Mapping[str, Any]) -> Record | None:
        call_id = message.get("tool_call_id")
        if call_id is None or any(asked.call_id == str(call_id) for asked, _ in self._asked):
            return None
        return next(
            (c for c in reversed(self.open_calls.values()) if c.call_id == str(call_id)), None
        )
