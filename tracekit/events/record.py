"""An event as it is stored: a lasting envelope and an erasable payload."""

from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import orjson

from tracekit.errors import TracekitError
from tracekit.events.encoding import as_text
from tracekit.events.step import Spent
from tracekit.events.usage import Usage

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

STATE_KINDS = frozenset({"session_start", "state_change", "session_end"})
"""The kinds whose `outcome` is the session's new status."""

MESSAGE_KINDS = frozenset({"input", "message", "model_response"})
"""The kinds whose payload can hold a chat message."""

LINKED = b"{}"
"""The stored payload of a `sub_call` whose values lie with the event that it links to."""


class Record(NamedTuple):
    """One event. `models` says what each field means for each kind.

    `parent` (the cause) and `step` (the call or output that the event is about) are `seq` numbers
    of the same session. `data` is the payload as JSON, or None once it is erased.
    """

    session_id: str
    seq: int
    time_us: int
    kind: str
    data: bytes | None
    parent: int | None = None
    step: int | None = None
    name: str | None = None
    outcome: str | None = None
    call_id: str | None = None
    rule: str | None = None
    guards: str | None = None
    actor: str | None = None
    link: str | None = None
    duration_ms: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    cost_usd: float | None = None

    @property
    def event_id(self) -> str:
        return f"{self.session_id}:{self.seq}"

    @property
    def parent_id(self) -> str | None:
        """The cause. That of a sub-session's start lies in the session that started it."""
        if self.parent is not None:
            return f"{self.session_id}:{self.parent}"
        return self.link if self.kind == "session_start" else None

    @property
    def is_relayed(self) -> bool:
        """Whether it tells a session of a sub-session's call, or of what that read from memory."""
        return self.kind == "sub_call" or (self.kind == "memory" and self.outcome == "relayed")

    @property
    def time(self) -> datetime:
        return _EPOCH + timedelta(microseconds=self.time_us)

    @property
    def usage(self) -> Usage:
        return Usage._make(self[-len(Usage._fields) :])

    @property
    def payload(self) -> dict[str, Any]:
        """A fresh copy of the payload, which is empty once erased."""
        payload: dict[str, Any] = {} if self.data is None else orjson.loads(self.data)
        return payload

    @property
    def arguments(self) -> Any:
        """Of a call: an object, unless the model sent something else."""
        return self.payload.get("arguments")

    @property
    def result(self) -> Any:
        """Of a tool result: what the tool gave, or its error as text."""
        return self.payload.get("result")

    @property
    def reason(self) -> str:
        """Of a decision, verdict, limit or approval."""
        return str(self.payload.get("reason") or "")

    @property
    def by_error(self) -> bool:
        """Of a decision: whether nothing but a guard's error denied the step."""
        return self.payload.get("error") is True

    @property
    def cut_short(self) -> bool:
        """Of a tool result: whether the tool was cancelled in mid-run."""
        return self.payload.get("cut_short") is True

    @property
    def paused(self) -> bool:
        """Of a tool result: whether the tool stopped to wait for a person, and will run again."""
        return self.payload.get("paused") is True

    @property
    def spent(self) -> Spent:
        """Of an event about a sub-session: what that has used."""
        return Spent(**self.payload.get("spent") or {})

    @property
    def summary(self) -> str | None:
        """Of a compaction."""
        return self.payload.get("summary")

    @property
    def continues(self) -> int | None:
        """Of a call: the paused call that it takes up."""
        return self.payload.get("continues")

    @property
    def metadata(self) -> dict[str, Any]:
        """Of a session's start: where it came from."""
        return self.payload.get("metadata") or {}

    @property
    def inherits_guards(self) -> bool:
        """Of a session's start: whether it runs under its parent's guards."""
        return self.payload.get("inherits_guards") is True

    @property
    def files(self) -> dict[str, str]:
        """Of a `guards` event: the text of each file by its name."""
        return self.payload.get("files") or {}

    @property
    def tool_seqs(self) -> list[int]:
        """Of a model request: the definitions of the tools that it offered."""
        return self.payload.get("tools") or []

    @property
    def echo_of(self) -> int | None:
        """Of a message: the reply that it repeats."""
        return self.payload.get("echo_of")

    @property
    def values_read(self) -> dict[str, Any]:
        """Of a decision or verdict: the values that the rule read."""
        return self.payload.get("values") or {}

    @property
    def automatic(self) -> bool:
        """Of an approval's answer: whether code gave it, and no person."""
        return self.payload.get("automatic") is True

    @property
    def subject(self) -> str | None:
        """Of a session's start: whose data it holds."""
        return self.payload.get("subject")

    @property
    def parameters(self) -> Any:
        """Of a tool's definition: its JSON Schema. Of a model request: its settings."""
        return self.payload.get("parameters")

    @property
    def error(self) -> str | None:
        """Of a session's end, a model call or an attempt: what went wrong."""
        error = self.payload.get("error")
        return error if isinstance(error, str) else None

    @property
    def message(self) -> dict[str, Any] | None:
        """Of an input, message or model response. `contexts.stored_message` makes it whole."""
        message = self.payload.get("message")
        return message if isinstance(message, dict) else None

    @property
    def text(self) -> str:
        """Of an output or a quoted message: its words."""
        return as_text(self.payload.get("text", ""))

    @property
    def role(self) -> str | None:
        """Of a session's start or resumption: who the agent acts as."""
        return self.payload.get("role")

    @property
    def context(self) -> dict[str, Any]:
        """Of a session's start or a step: what rules read as `context`."""
        return self.payload.get("context") or {}

    @property
    def definition_seq(self) -> int | None:
        """Of a call: the `tool_definition` under which it was proposed."""
        return self.payload.get("definition")

    @property
    def expires_us(self) -> int:
        """Of a request for approval. One that was erased has expired."""
        return int(self.payload.get("expires_us") or 0)


def split_event_id(event_id: str) -> tuple[str, int]:
    """The session id and `seq` that an event id is made of."""
    session_id, _, seq = event_id.rpartition(":")
    if not session_id or not seq.isdecimal():
        raise TracekitError(f"{event_id!r} is not an event id. One looks like SESSION_ID:12.")
    return session_id, int(seq)
