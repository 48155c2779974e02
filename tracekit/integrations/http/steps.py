"""An agent's steps. Each function runs inside one transaction on the session."""

from typing import Any, TypeVar

from tracekit.errors import ApprovalRequired, Blocked, Denied, OutcomeUnknown
from tracekit.events.encoding import as_text
from tracekit.events.status import STOPPED, UNDECIDED
from tracekit.events.usage import Usage
from tracekit.harness.door import Door, Proposal, ToolFailed
from tracekit.integrations.http import bodies
from tracekit.integrations.http.asked import Asked
from tracekit.integrations.http.refusals import Refusal
from tracekit.integrations.http.replies import (
    CallDecision,
    Decision,
    MemoryDecision,
    ModelDecision,
    Recorded,
)

D = TypeVar("D", bound=Decision)

_ENDED = "The session has ended. Resume it to go on."


def propose_call(door: Door, asked: Asked[bodies.ProposedCall]) -> CallDecision:
    """Record a tool call and decide on it. Once an escalated one is approved, send it again."""
    given = asked.fields
    refusal = _ENDED if door.is_over else None
    try:
        call = door.propose(
            Proposal(given.tool, given.arguments, given.call_id, given.definition, refusal=refusal)
        )
    except Blocked as blocked:
        return _stopped(CallDecision, blocked)
    if call.has_run_before:
        repeat = Denied(f"This call has run already, as {call.event_id}.", call.event_id, "repeat")
        return _stopped(CallDecision, repeat, result=call.result)
    return CallDecision(event_id=call.event_id)


def finish_call(door: Door, asked: Asked[bodies.CallResult]) -> Decision:
    """Record how an allowed call ended. On `deny`, withhold the result from the model."""
    given, call = asked.fields, door.find_call(event_id=asked.event_id)
    if call is None:
        raise Refusal(404, f"There is no call {asked.event_id!r}.")
    if call.status in UNDECIDED | STOPPED:
        raise Refusal(409, f"{call.event_id} is {call.status}. Only an allowed call has a result.")
    result, error = given.result, None
    if given.error is not None:
        result, error = given.error, OutcomeUnknown() if given.effect_unknown else ToolFailed()
    try:
        call.finish(result, error=error, duration_ms=given.duration_ms)
    except Denied as denied:
        return _stopped(Decision, denied)
    return Decision(event_id=call.event_id)


def add_message(door: Door, asked: Asked[bodies.Message]) -> Recorded:
    """Record a message that no model call will carry."""
    _require_running(door)
    given = asked.fields
    door.message(given.text, role=given.role, author=given.author)
    return Recorded(event_id=_newest(door, "input", "message"))


def begin_model_call(door: Door, asked: Asked[bodies.ModelRequest]) -> ModelDecision:
    """Record a request before it goes to the model. It is denied once the budgets are spent."""
    given = asked.fields
    if door.is_over:
        return _stopped(ModelDecision, Denied(_ENDED, door.records[-1].event_id, "session"))
    messages = [message.model_dump(exclude_unset=True) for message in given.messages]
    try:
        call = door.model_call(given.model, messages, given.tools, given.parameters).begin()
    except Denied as denied:
        return _stopped(ModelDecision, denied)
    return ModelDecision(event_id=call.hand_over(), wrap_up=call.wrap_up)


def finish_model_call(door: Door, asked: Asked[bodies.ModelResult]) -> Recorded:
    """Record the model's reply and what it used."""
    given, call = asked.fields, door.find_model_call(asked.event_id)
    if call is None:
        raise Refusal(404, f"There is no model call {asked.event_id!r}.")
    usage = Usage(*(getattr(given, name) for name in Usage._fields))
    error = None if given.error is None else ToolFailed(as_text(given.error))
    call.end("ok" if error is None else "error", given.message, usage, error=error)
    return Recorded(event_id=_newest(door, "model_response"))


def send_answer(door: Door, asked: Asked[bodies.Answer]) -> Decision:
    """Pass a message for the user through the gate. On `deny`, withhold it."""
    _require_running(door)
    try:
        door.answer(asked.fields.text, final=asked.fields.final)
    except Denied as denied:
        return _stopped(Decision, denied)
    return Decision(event_id=_newest(door, "output"))


def write_memory(door: Door, asked: Asked[bodies.MemoryWrite]) -> MemoryDecision:
    """Pass a value through the gate before it is saved in the agent's memory."""
    _require_running(door)
    try:
        origin = door.write_memory(asked.fields.key, asked.fields.value)
    except Denied as denied:
        return _stopped(MemoryDecision, denied)
    return MemoryDecision(event_id=_newest(door, "memory"), origin=origin)


def read_memory(door: Door, asked: Asked[bodies.MemoryRead]) -> Recorded:
    """Record that a value was recalled, so that guards know where its text came from."""
    _require_running(door)
    given = asked.fields
    door.read_memory(given.key, given.value, [] if given.origin is None else [given.origin])
    return Recorded(event_id=_newest(door, "memory"))


def _stopped(kind: type[D], blocked: Blocked, **more: Any) -> D:
    return kind(
        event_id=blocked.event_id,
        outcome="escalate" if isinstance(blocked, ApprovalRequired) else "deny",
        reason=blocked.reason,
        rule=blocked.rule,
        refusal=blocked.refusal(),
        **more,
    )


def _require_running(door: Door) -> None:
    if door.is_over:
        raise Refusal(409, _ENDED)


def _newest(door: Door, *kinds: str) -> str:
    return next(record.event_id for record in reversed(door.records) if record.kind in kinds)
