"""Events as frozen pydantic models: what each kind holds, and what its cause is.

A field whose alias is a field of `Record` lies in the lasting envelope. The others are the payload,
and fall back to their defaults once it is erased.
"""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from tracekit.events.authors import Author
from tracekit.events.record import Record
from tracekit.events.verdict import Outcome

Status = Literal[
    "created", "running", "awaiting", "completed", "failed", "cancelled", "interrupted"
]
Json = dict[str, Any]


class _Event(BaseModel):
    model_config = ConfigDict(frozen=True, validate_by_name=True)

    session_id: str
    seq: int
    event_id: str
    parent_id: str | None
    time: datetime
    erased: bool = False


class _StepEvent(_Event):
    step: int
    """The `seq` of the tool call or output that this is about."""
    tool: str | None = Field(None, validation_alias="name")
    call_id: str | None = None


class _Metered(_Event):
    model: str | None = Field(None, validation_alias="name")
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    cost_usd: float | None = None
    duration_ms: float | None = None
    error: str | None = None


class SessionStart(_Event):
    """The first event. The cause of a sub-session's is the `sub_session` event of its parent."""

    kind: Literal["session_start"]
    name: str
    status: Status = Field(validation_alias="outcome")
    origin: Literal["imported", "external"] | None = Field(None, validation_alias="actor")
    """`external` sessions are fed by hooks or spans, so no process owns them."""
    role: str | None = None
    context: Json = {}
    subject: str | None = None
    metadata: Json = {}


class StateChange(_Event):
    """A pause or a resumption, which can bring another role and context."""

    kind: Literal["state_change"]
    status: Status = Field(validation_alias="outcome")
    actor: str | None = None
    reason: str | None = None
    role: str | None = None
    context: Json | None = None


class SessionEnd(_Event):
    """The session is closed, until it is resumed."""

    kind: Literal["session_end"]
    status: Status = Field(validation_alias="outcome")
    actor: str | None = None
    error: str | None = None


class GuardsSet(_Event):
    """The guards that make the decisions with this digest. `files` maps names to their text."""

    kind: Literal["guards"]
    guards: str
    source: str | None = None
    files: dict[str, str] = {}


class Input(_Event):
    """The message that set the session going."""

    kind: Literal["input"]
    author: Author | None = Field(None, validation_alias="actor")
    """Who wrote it, if that was no person."""
    message: Json = {}


class Message(_Event):
    """Any other message that no recorded model call produced."""

    kind: Literal["message"]
    role: str = Field(validation_alias="name")
    author: Author | None = Field(None, validation_alias="actor")
    """Who wrote it, if that is not what its role says."""
    message: Json = {}
    content_of: int | None = None
    """The tool result whose text is this message's content."""
    echo_of: int | None = None
    """The reply that this repeats, in the form in which it was sent back to the model."""


class ToolDefinition(_Event):
    """A tool as it was offered to a model or declared by a function's signature."""

    kind: Literal["tool_definition"]
    tool: str = Field(validation_alias="name")
    status: Literal["changed"] | None = Field(None, validation_alias="outcome")
    """`changed` if an MCP server had given another definition before."""
    description: Any = None
    parameters: Any = None
    extra: Json = {}


class ModelRequest(_Event):
    """A model call before it is sent. `Trace.model_input` rebuilds it in full."""

    kind: Literal["model_request"]
    model: str | None = Field(None, validation_alias="name")
    context: list[int | tuple[int, int, int]] = []
    tools: list[int] = []
    parameters: Json = {}


class ModelResponse(_Metered):
    """How a model request ended."""

    kind: Literal["model_response"]
    status: Literal["ok", "error", "cancelled"] = Field(validation_alias="outcome")
    response_id: str | None = Field(None, validation_alias="call_id")
    message: Json | None = None


class JudgeCall(_Metered):
    """A model call that a verifier made. It counts apart from the agent's."""

    kind: Literal["judge_call"]
    step: int
    rule: str
    messages: list[Json] = []
    reply: str | None = None


class ToolCall(_Event):
    """A call that the agent proposed, caused by the model response that asked for it."""

    kind: Literal["tool_call"]
    tool: str = Field(validation_alias="name")
    call_id: str | None = None
    arguments: Any = None
    """An object, unless the model sent something else."""
    definition: int | None = None
    context: Json = {}
    """The answer of the session's context provider."""
    facts: Json = {}
    spent: Json | None = None
    continues: int | None = None
    """The paused call that this one takes up. Guards count the two as one side effect."""


class ToolAttempt(_StepEvent):
    """A failed attempt that the harness went on to retry."""

    kind: Literal["tool_attempt"]
    status: Literal["error", "timeout", "unknown"] = Field(validation_alias="outcome")
    duration_ms: float | None = None
    attempt: int = 1
    error: str | None = None


class ToolResult(_StepEvent):
    """What became of a call that started. It is `unknown` if the process died meanwhile."""

    kind: Literal["tool_result"]
    status: Literal["ok", "error", "timeout", "cancelled", "unknown"] = Field(
        validation_alias="outcome"
    )
    duration_ms: float | None = None
    result: Any = None
    attempts: int = 1
    cut_short: bool = False
    """Whether it was cancelled in mid-run, and so may or may not have had its effect."""
    paused: bool = False
    """Whether it stopped to wait for a person."""
    stdout: str | None = None
    stderr: str | None = None


class Effect(_Event):
    """A function marked with `@tracekit.effect` has run. Its cause is the call that it ran in."""

    kind: Literal["effect"]
    name: str
    status: Literal["ok", "error"] = Field(validation_alias="outcome")
    arguments: Any = None
    result: Any = None


class PolicyDecision(_StepEvent):
    """The gate's outcome for its cause: a call, a result, an output or an approval's answer."""

    kind: Literal["decision"]
    outcome: Outcome
    rule: str | None = None
    guards: str | None = None
    mode: Literal["shadow", "harness"] | None = Field(None, validation_alias="actor")
    """`shadow` was not enforced. `harness` rests on live state, such as an approval."""
    reason: str = ""
    error: bool = False
    values: Json = {}


class VerdictGiven(_StepEvent):
    """One verifier's word on its cause."""

    kind: Literal["verdict"]
    status: Literal["passed", "failed", "not_applicable", "error"] = Field(
        validation_alias="outcome"
    )
    rule: str
    guards: str
    reason: str = ""
    escalates: bool = False
    values: Json = {}
    cites: list[str] = []


class ApprovalRequest(_StepEvent):
    """A call waits for a person. The cause is the decision that escalated it."""

    kind: Literal["approval_request"]
    rule: str | None = None
    reason: str = ""
    expires_us: int | None = None


class ApprovalAnswer(_StepEvent):
    """The answer to a request. A name that was only typed is not `authenticated`.

    It is `unknown` if another program put the request to a person, and did not report the answer.
    """

    kind: Literal["approval_answer"]
    status: Literal["approved", "rejected", "expired", "unknown"] = Field(
        validation_alias="outcome"
    )
    approver: str | None = Field(None, validation_alias="actor")
    authenticated: bool = False
    automatic: bool = False
    reason: str = ""


class LimitHit(_Event):
    """A limit stopped its cause."""

    kind: Literal["limit"]
    limit: str = Field(validation_alias="name")
    step: int | None = None
    reason: str = ""


class Compaction(_Event):
    """The agent shortened its context."""

    kind: Literal["compaction"]
    summary: str | None = None
    tokens_before: int | None = None
    tokens_after: int | None = None


class MemoryAccess(_Event):
    """The agent read or wrote its memory."""

    kind: Literal["memory"]
    operation: str = Field(validation_alias="name")
    key: Any = None
    value: Any = None
    sources: Any = None
    """The tools whose results the value's writer had read. A read links to the write."""


class SubSession(_Event):
    """A sub-session began (`running`) or came to a stop, having `spent` so much."""

    kind: Literal["sub_session"]
    name: str | None = None
    child_id: str = Field(validation_alias="link")
    status: Status = Field(validation_alias="outcome")
    spent: Json | None = None
    counted: bool = False
    """Whether `sub_call` and `sub_usage` events count its steps in this session."""


class SubCall(_Event):
    """A sub-session's call, or with `step` its new status, for this session's guards to count.

    Its values are stored with the `source` event alone, and are filled in when a session is read.
    """

    kind: Literal["sub_call"]
    tool: str = Field(validation_alias="name")
    source: str = Field(validation_alias="link")
    step: int | None = None
    status: str = Field(validation_alias="outcome")
    arguments: Any = None
    result: Any = None


class SubUsage(_Event):
    """The tokens and money that a sub-session's model call `spent`."""

    kind: Literal["sub_usage"]
    source: str = Field(validation_alias="link")
    spent: Json = {}


class Quoted(_Event):
    """What the user said or was told in the parent session, for a sub-session's guards to read."""

    kind: Literal["quoted"]
    role: str = Field(validation_alias="name")
    source: str = Field(validation_alias="link")
    text: str = ""


class SpanStart(_Event):
    """A span began that does not say yet what it asks for. It shows what was in flight."""

    kind: Literal["span_start"]
    name: str
    span: str = Field(validation_alias="link")


class Reply(_Event):
    """What the HTTP server replied to a request with an idempotency key. A retry gets it again."""

    kind: Literal["reply"]
    key: str = Field(validation_alias="name")
    """A hash of the key."""
    digest: str | None = None
    """A hash of the request."""
    body: Json = {}


class Update(_Event):
    """What an agent told its editor, other than an answer or a tool call: a plan, a thought."""

    kind: Literal["update"]
    name: str
    fields: Json = {}


class Output(_Event):
    """A message or the final answer, on its way to the user."""

    kind: Literal["output"]
    text: Any = ""
    final: bool = True


Event = Annotated[
    SessionStart
    | StateChange
    | SessionEnd
    | GuardsSet
    | Input
    | Message
    | ToolDefinition
    | ModelRequest
    | ModelResponse
    | JudgeCall
    | ToolCall
    | ToolAttempt
    | ToolResult
    | Effect
    | PolicyDecision
    | VerdictGiven
    | ApprovalRequest
    | ApprovalAnswer
    | LimitHit
    | Compaction
    | MemoryAccess
    | SubSession
    | SubCall
    | SubUsage
    | Quoted
    | SpanStart
    | Reply
    | Update
    | Output,
    Field(discriminator="kind"),
]

_EVENT: TypeAdapter[Event] = TypeAdapter(Event)


def to_event(record: Record) -> Event:
    envelope = {key: value for key, value in record._asdict().items() if value is not None}
    derived = {"event_id": record.event_id, "parent_id": record.parent_id, "time": record.time}
    return _EVENT.validate_python(
        {**record.payload, **envelope, **derived, "erased": record.data is None}
    )
