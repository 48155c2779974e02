"""Turns a transcript, message by message, into an imported session."""

from collections.abc import Iterable, Mapping
from typing import Any

from tracekit.events.chat import without_blanks
from tracekit.events.record import Record
from tracekit.events.trace import Trace
from tracekit.events.usage import Usage
from tracekit.importers.forks import INHERITED
from tracekit.importers.source import Json, Source
from tracekit.importers.transcript import Transcript
from tracekit.text import one_line

ROLES = ("system", "developer", "user", "assistant", "tool", "function")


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
        cwd: str | None = None,
        link: str | None = None,
        delegated: bool = False,
    ) -> None:
        """A session that is `delegated`, or has a `link` to its parent, is prompted by an agent."""
        self.events = Transcript(session_id, source.time_us if time_us is None else time_us)
        if delegated or link is not None:
            self.events.author_of = lambda message: "agent"
        self.has_replied = False
        self._tools: list[int] = []
        self._standing: list[Json] = []
        self._context: list[Json] | None = None
        self._source = source
        payload = {
            "metadata": without_blanks({**(metadata or {}), **source.provenance}),
            "context": None if cwd is None else {"cwd": cwd},
        }
        self.events.start(name, payload, origin="imported", link=link)

    def at(self, time_us: int | None) -> None:
        """Move the clock, if the source says when the next message came."""
        if time_us is not None:
            self.events.time_us = time_us

    def offer(self, tools: Iterable[Mapping[str, Any]]) -> None:
        self._tools = [self.events.define(tool) for tool in tools]

    def say(self, message: Json) -> None:
        """Record a message that no model call of this session produced."""
        if message["role"] not in ROLES:
            role = one_line(message["role"], 40)
            self._source.note_once("role", f'"{role}" is no known role. Its messages are kept')
        if message["role"] not in ("tool", "function"):
            self.events.make_asked()
        if message["role"] in ("system", "developer"):
            self._standing.append(message)
        if self._context is not None:
            self._context.append(message)
        self.events.message(message)

    def inherit(self, message: Json) -> None:
        """Record a message copied from another session. Calls and answers in it are that one's."""
        if message["role"] != "assistant":
            self.say(message)
            return
        self.events.make_asked()
        if self._context is not None:
            self._context.append(message)
        payload = {"message": message, **INHERITED}
        self.events.add("message", payload, self.events.last_said, name="assistant")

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
    ) -> None:
        """Record a model call that ended at `time_us`."""
        events = self.events
        events.make_asked()
        request = events.request(model, self._context, tools=self._tools, parameters=parameters)
        self._context, self.has_replied = None, True
        self.at(time_us)
        events.response(
            request,
            message,
            usage=usage,
            outcome="ok" if error is None else "error",
            error=error,
            response_id=response_id,
            duration_ms=max(events.time_us - request.time_us, 0) / 1000 or None,
        )

    def compact(
        self, summary: str | None, *, kept: Iterable[Json] = (), tokens_before: int | None = None
    ) -> None:
        """From here the model sees its instructions, the `kept` messages and what is said next."""
        self.events.make_asked()
        payload = without_blanks({"summary": summary, "tokens_before": tokens_before})
        self.events.add("compaction", payload, len(self.events.records) - 1)
        self._context = [*self._standing, *kept]

    def delegate(self, child_id: str, name: str, call_id: str | None) -> Record:
        """Record that a sub-session began, because of this call if it is known."""
        if call_id is not None:
            self.events.make_asked(call_id)
        records = self.events.records
        calls = (r for r in reversed(records) if r.kind == "tool_call" and r.call_id == call_id)
        cause = next(calls, records[-1]) if call_id else records[-1]
        return self.events.add(
            "sub_session", {}, cause.seq, name=name, link=child_id, outcome="running"
        )

    def rejoin(self, began: Record, child: Trace) -> None:
        """Record how a sub-session ended."""
        self.events.add(
            "sub_session", {}, began.seq, name=began.name, link=began.link, outcome=child.status
        )

    def end(self, status: str = "completed", error: str | None = None) -> Trace:
        self.events.make_asked()
        self.events.end(status, error)
        return Trace(self.events.records)
