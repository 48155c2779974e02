"""Makes a session's events and links each to its cause. Live sessions and importers share it."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from tracekit.events.asked import OpenAsks
from tracekit.events.authors import AUTHORS, Author
from tracekit.events.chat import (
    AskedCall,
    asked_calls,
    message_text,
    tool_definition,
    without_blanks,
)
from tracekit.events.contexts import KnownMessages, LastContext, stored_message
from tracekit.events.encoding import as_text, clean_text, encode, snapshot
from tracekit.events.record import MESSAGE_KINDS, STATE_KINDS, Record
from tracekit.events.usage import Usage

_NO_USAGE = Usage()
_new = tuple.__new__


def now_us() -> int:
    return time.time_ns() // 1000


class TraceBuilder:
    """Appends events to `records`. Each takes its time from `clock`, in microseconds."""

    def __init__(
        self,
        session_id: str,
        *,
        clock: Callable[[], int] = now_us,
        redact: Callable[[bytes], bytes] = bytes,
    ) -> None:
        self.session_id = session_id
        self.clock = clock
        self.records: list[Record] = []
        self.status: str | None = None
        self._redact = redact
        self._known = KnownMessages(redact)
        self._definitions: dict[tuple[str, bytes], int] = {}
        self._defined: dict[bytes, int] = {}
        self._asked = OpenAsks()
        self._latest_of_call: dict[str, int] = {}
        self._has_input = False
        self.last_said = 0
        """The `seq` of the newest message, which is the cause of whatever has no better one."""
        self._context = LastContext()
        self.author_of: Callable[[Mapping[str, Any]], Author] = lambda message: "user"
        """Who wrote a message in the `user` role that names no author."""

    def add(
        self,
        kind: str,
        payload: Mapping[str, Any],
        parent: int | None,
        *,
        step: int | None = None,
        name: str | None = None,
        outcome: str | None = None,
        call_id: str | None = None,
        rule: str | None = None,
        guards: str | None = None,
        actor: str | None = None,
        link: str | None = None,
        duration_ms: float | None = None,
        usage: Usage = _NO_USAGE,
    ) -> Record:
        """Append an event of any kind. The keywords are the fields of `Record`."""
        fields = (
            self.session_id,
            len(self.records),
            self.clock(),
            kind,
            encode(payload),
            parent,
            step,
            name if name is None or (type(name) is str and name.isascii()) else _text(name),
            outcome,
            None if call_id is None else _text(call_id),
            rule if rule is None or (type(rule) is str and rule.isascii()) else _text(rule),
            guards,
            None if actor is None else _text(actor),
            None if link is None else _text(link),
            duration_ms,
        )
        record = _new(Record, fields + usage)
        self.absorb(record)
        return record

    def relay(self, kind: str, source: Record, parent: int, **envelope: Any) -> Record:
        """Append an event that has the payload of another session's, and a link to it."""
        record = Record(self.session_id, len(self.records), self.clock(), kind, source.data, parent)
        self.absorb(record := record._replace(**{"link": source.event_id, **envelope}))
        return record

    def absorb(self, record: Record) -> None:
        """Take in an event that is on record already, so that later ones can link to it."""
        self.records.append(record)
        kind = record.kind
        if record.step is not None:
            if record.call_id is not None and kind in ("tool_result", "decision"):
                self._latest_of_call[record.call_id] = record.seq
                if record.call_id != self.records[record.step].call_id:
                    # An approved call has run for a model that asked for it a second time.
                    self._asked.drop(record.call_id)
        elif kind == "tool_call":
            self._absorb_call(record)
        elif kind in STATE_KINDS:
            self.status = record.outcome
        elif kind == "tool_definition":
            self._definitions[record.name or "", self._redact(record.data or b"")] = record.seq
        elif kind in MESSAGE_KINDS:
            self._absorb_message(record)
        elif kind == "model_request":
            self._context = LastContext(record)

    def start(
        self,
        name: str,
        payload: Mapping[str, Any] | None = None,
        *,
        origin: str | None = None,
        link: str | None = None,
    ) -> Record:
        """Open the session. `origin` is `imported`, `external`, or None for a live one."""
        fields = without_blanks(payload or {})
        return self.add(
            "session_start", fields, None, name=name, outcome="running", actor=origin, link=link
        )

    def end(self, status: str = "completed", error: str | None = None) -> Record:
        """Close the session. Calls that a model asked for and nobody made go on record first."""
        for asked, _ in list(self._asked):
            self.call(asked.tool, asked.arguments, call_id=asked.call_id)
        payload = without_blanks({"error": error})
        return self.add("session_end", payload, len(self.records) - 1, outcome=status)

    def message(self, message: Mapping[str, Any], *, failed: bool = False) -> Record:
        """Record a chat message. The first one from the user is the triggering input.

        Its key `author`, if it has one, says who wrote it, and is kept as the event's `actor`.
        A tool message that answers a call nobody recorded brings that call and its result on record
        too, as an error if `failed`.
        """
        message = snapshot(message)
        role = str(message.get("role"))
        if role in ("tool", "function"):
            return self._tool_message(message, failed or message.get("is_error") is True)
        author = message.pop("author") if message.get("author") in AUTHORS else None
        if role == "user":
            author = author or self.author_of(message)
        actor = None if author == "user" else author
        if role == "user" and not self._has_input:
            return self.add("input", {"message": message}, 0, name=role, actor=actor)
        parent = 0 if role in ("system", "developer") else self.last_said
        return self.add("message", {"message": message}, parent, name=role, actor=actor)

    def define(self, tool: Mapping[str, Any], outcome: str | None = None) -> int:
        """Record a tool's definition unless the session has it, and give its `seq`."""
        given = encode(tool)
        if (seq := self._defined.get(given)) is None:
            name, definition = tool_definition(snapshot(tool))
            seq = self._definitions.get((name, self._redact(encode(definition))))
            seq = self._defined[given] = (
                seq or self.add("tool_definition", definition, 0, name=name, outcome=outcome).seq
            )
        return seq

    def request(
        self,
        model: str | None,
        messages: Sequence[Mapping[str, Any]] | None = None,
        *,
        tools: Iterable[int] = (),
        parameters: Mapping[str, Any] | None = None,
        parent: int | None = None,
    ) -> Record:
        """Record a request to a model, with those of its messages that are new.

        Without `messages`, the context is that of the last request and all that was said since.
        `tools` holds what `define` gave.
        """
        parts, seqs, sent = self._context.followed_by(messages, self.records, self._store_context)
        payload = {"context": parts, "tools": list(tools), "parameters": parameters or None}
        if parent is None:
            spoken = (s for s in reversed(seqs) if self.records[s].name != "system")
            parent = next(spoken, self.last_said)
        record = self.add("model_request", without_blanks(payload), parent, name=model)
        self._context = LastContext(record, seqs, sent)
        return record

    def response(
        self,
        request: Record,
        message: Mapping[str, Any] | None,
        *,
        usage: Usage | None = None,
        outcome: str = "ok",
        error: str | None = None,
        model: str | None = None,
        response_id: str | None = None,
        duration_ms: float | None = None,
    ) -> Record:
        """Record how a request ended: `ok`, `error`, or `cancelled` with what had arrived."""
        return self.add(
            "model_response",
            without_blanks({"message": message, "error": error}),
            request.seq,
            name=model or request.name,
            outcome=outcome,
            call_id=response_id,
            duration_ms=duration_ms,
            usage=(usage or _NO_USAGE).checked(),
        )

    def call(
        self,
        tool: str,
        arguments: Any,
        *,
        call_id: str | None = None,
        parent: int | None = None,
        details: Mapping[str, Any] | None = None,
    ) -> Record:
        """Record a proposed call. Its cause is the reply that asked for it, else `parent`."""
        if self._asked and (ask := self._asked.best(tool, snapshot(arguments), call_id)):
            asked, parent = ask
            call_id = call_id or asked.call_id
        payload = {"arguments": arguments, **details} if details else {"arguments": arguments}
        cause = self.last_said if parent is None else parent
        return self.add("tool_call", payload, cause, name=tool, call_id=call_id)

    def asked(self, tool: str, arguments: Any, call_id: str | None = None) -> AskedCall | None:
        """The call like this one that a reply has asked for and nobody has made yet."""
        ask = self._asked.best(tool, snapshot(arguments), call_id) if self._asked else None
        return ask[0] if ask else None

    def has_said(self, message: Mapping[str, Any]) -> bool:
        return self._known.find([snapshot(message)]) != [None]

    def conversation(self) -> list[dict[str, Any]]:
        """The context of the last request, and all that was said since."""
        seqs = self._context.seqs(self.records) + self._context.said_since
        messages = (stored_message(self.records[seq], self.records) for seq in seqs)
        return [message for message in messages if message is not None]

    def about(
        self,
        step: Record,
        kind: str,
        payload: Mapping[str, Any],
        *,
        parent: int | None = None,
        name: str | None = None,
        outcome: str | None = None,
        call_id: str | None = None,
        rule: str | None = None,
        guards: str | None = None,
        actor: str | None = None,
        duration_ms: float | None = None,
        usage: Usage = _NO_USAGE,
    ) -> Record:
        """Append an event about a call or output, whose `seq`, name and id are the defaults."""
        return self.add(
            kind,
            payload,
            step.seq if parent is None else parent,
            step=step.seq,
            name=step.name if name is None else name,
            outcome=outcome,
            call_id=step.call_id if call_id is None else call_id,
            rule=rule,
            guards=guards,
            actor=actor,
            duration_ms=duration_ms,
            usage=usage,
        )

    def result(
        self, call: Record, result: Any, *, outcome: str = "ok", duration_ms: float | None = None
    ) -> Record:
        """Record what a call returned. For a failure, `result` is what the model was told."""
        payload = {"result": result}
        return self.about(call, "tool_result", payload, outcome=outcome, duration_ms=duration_ms)

    def output(self, text: str, *, final: bool = True) -> Record:
        """Record a message that goes out to the user."""
        return self.add("output", {"text": text, "final": final}, self.last_said)

    def _absorb_call(self, record: Record) -> None:
        if record.call_id is not None:
            self._latest_of_call[record.call_id] = record.seq
        if self._asked:
            arguments = record.arguments
            if ask := self._asked.best(record.name or "", arguments, record.call_id):
                self._asked.remove(ask)

    def _absorb_message(self, record: Record) -> None:
        message = stored_message(record, self.records)
        if message is None:
            return
        self._known.add(record.seq, message)
        self._context.said_since.append(record.seq)
        self._has_input |= record.kind == "input"
        if record.name in ("system", "developer") or "echo_of" in record.payload:
            return
        self.last_said = record.seq
        if record.outcome not in ("cancelled", "error"):
            self._asked += [(call, record.seq) for call in asked_calls(message)]

    def _tool_message(self, message: dict[str, Any], failed: bool) -> Record:
        call_id = message.get("tool_call_id")
        call_id = None if call_id is None else str(call_id)
        if ask := self._asked.answered_by(call_id, message.get("name")):
            asked, _ = ask
            call = self.call(asked.tool, asked.arguments, call_id=asked.call_id)
            cause = self.result(call, message_text(message), outcome="error" if failed else "ok")
        else:
            cause = self.records[self._latest_of_call.get(call_id or "", self.last_said)]
        payload: dict[str, Any] = {"message": message}
        result = cause.result if cause.kind == "tool_result" else None
        if result is not None and as_text(result) == message.get("content"):
            del message["content"]
            payload["content_of"] = cause.seq
        return self.add("message", payload, cause.seq, name=message["role"])

    def _store_context(self, messages: list[dict[str, Any]], after: int = -1) -> list[int]:
        seqs = []
        for message, seq in zip(messages, self._known.find(messages, after), strict=True):
            if seq is None and (echoed := self._known.echoed(message)) is not None:
                payload = {"message": message, "echo_of": echoed}
                seq = self.add("message", payload, echoed, name="assistant").seq
            seqs.append(self.message(message).seq if seq is None else seq)
        return seqs


def _text(value: Any) -> str:
    return value if type(value) is str and value.isascii() else clean_text(str(value))
