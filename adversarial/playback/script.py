"""A recording in the form that playback needs: the model's replies and the tools' results."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tracekit.adversarial.playback.models.request import Request
from tracekit.events.usage import Usage


class Turn(NamedTuple):
    """A message that the user typed."""

    event_id: str
    text: str


class RecordedReply(NamedTuple):
    """What a model said to one request."""

    event_id: str
    session_id: str
    request: Request
    message: dict[str, Any]
    model: str = ""
    usage: Usage = Usage()
    error: str | None = None
    inside: str | None = None
    """The call whose body made the request."""
    by_agent: bool = True
    """False if the code wrote the question, as it does for a judge."""
    optional: bool = False
    """Whether a faithful run may do without it, as with a greeting or a cached verdict."""
    sent_as: tuple[str, ...] = ()
    """The `output` events that passed it on to the user."""


class RecordedCall(NamedTuple):
    """A call of a tool or of an effect, and how it ended."""

    event_id: str
    session_id: str
    name: str
    args: Any
    status: str
    """`ok`, `denied`, `awaiting`, or how it failed. It is `unseen` if no result is on record."""
    result: Any = None
    call_id: str | None = None
    asked_by: str | None = None
    """The reply that asked for it. Without one, the code decided on the call."""
    inside: str | None = None
    """The call whose body made it."""
    overlaps: tuple[str, ...] = ()
    """The calls that were still running when it began."""
    is_effect: bool = False
    approval: str | None = None
    """`approved` or `rejected`, if a person was asked."""
    optional: bool = False
    """Whether it is known only from the conversation, and so may never reach tracekit."""
    edited: bool = False
    """Whether its result was changed, so that the tool's body cannot give it."""

    @property
    def was_stopped(self) -> bool:
        return self.status in ("denied", "awaiting")


Line = Turn | RecordedReply | RecordedCall


@dataclass(frozen=True)
class Script:
    """One session with its sub-sessions."""

    session_id: str
    lines: tuple[Line, ...]
    """In the order in which they happened."""
    answers: tuple[str, ...] = ()
    """What the code itself passed on, where that is on record. The sub-agents' come first."""
    role: str | None = None
    context: Mapping[str, Any] = field(default_factory=dict)
    tools: tuple[dict[str, Any], ...] = ()
    imported: bool = False
    completed: bool = True
    error: str | None = None
    """The exception that ended the recorded run."""
    with_effects: frozenset[str] = frozenset()
    """The tools under which an effect was recorded. Their bodies run."""
    with_agents: frozenset[str] = frozenset()
    """The tools that ran a sub-agent. Their bodies run too, and any other is played back whole."""

    def runs_body(self, use: RecordedCall) -> bool:
        has_body = use.name in self.with_effects or use.name in self.with_agents
        return has_body and not use.is_effect and not use.edited

    @property
    def user_turns(self) -> list[str]:
        return [line.text for line in self.lines if isinstance(line, Turn)]

    @property
    def replies(self) -> list[RecordedReply]:
        return [line for line in self.lines if isinstance(line, RecordedReply)]

    @property
    def uses(self) -> list[RecordedCall]:
        return [line for line in self.lines if isinstance(line, RecordedCall)]
