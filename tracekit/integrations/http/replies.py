"""What replies hold. Each docstring is published in the OpenAPI document."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from tracekit.events.models import Status
from tracekit.events.verdict import Outcome


class Reply(BaseModel):
    model_config = ConfigDict(
        use_attribute_docstrings=True, json_schema_serialization_defaults_required=True
    )


class Refused(Reply):
    error: str
    field: str | None
    """The part of the request that is wrong, if one is."""


class SessionState(Reply):
    session_id: str
    status: Status


class OpenedSession(SessionState):
    token: str = ""
    """The token to give the agent. It reaches this session alone."""


class ListedSession(SessionState):
    name: str | None
    started_at: datetime
    updated_at: datetime


class SessionList(Reply):
    sessions: list[ListedSession]


class ListedCall(Reply):
    event_id: str
    call_id: str | None
    tool: str | None
    status: str
    """What became of it, as in the SQL view `tool_calls`."""


class SessionDetails(ListedSession):
    calls: list[ListedCall]


class Recorded(Reply):
    event_id: str


class Decision(Recorded):
    outcome: Outcome = "allow"
    """Go on only if it is `allow`."""
    reason: str = ""
    rule: str | None = None
    refusal: dict[str, Any] | None = None
    """Unless it is allowed: what to tell the model."""


class CallDecision(Decision):
    result: Any = None
    """If it is denied because it has run already under this `call_id`: what it gave then."""


class MemoryDecision(Decision):
    origin: str | None = None
    """If it is allowed: save this with the value, and send it with each read."""


class ModelDecision(Decision):
    wrap_up: str | None = None
    """If a budget is spent and this is the last model call: the reason."""


class Approval(Reply):
    event_id: str
    """The id of the call."""
    session_id: str
    session_name: str
    tool: str
    arguments: Any
    rule: str | None
    reason: str
    requested: datetime
    expires: datetime
    status: Literal["pending", "approved", "rejected", "expired", "withdrawn"] = "pending"
    """Once it is approved, the agent proposes the call again."""
    approver: str | None = None
    answer: str | None = None
    """The approver's reason."""


class ApprovalList(Reply):
    approvals: list[Approval]
