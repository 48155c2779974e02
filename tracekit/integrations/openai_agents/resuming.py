"""Brings a `RunState` and tracekit's queue of approvals into agreement."""

from typing import Any, NamedTuple

from agents import RunState, ToolApprovalItem

from tracekit.errors import TracekitError
from tracekit.events.chat import AskedCall, asked_calls
from tracekit.events.encoding import parse_arguments
from tracekit.events.placeholders import holds_placeholder
from tracekit.events.record import split_event_id
from tracekit.events.trace import Trace
from tracekit.harness.door import Door, as_store


class Answers(NamedTuple):
    """What a person has said in a state, by call id. A rejection has its reason."""

    approver: str
    approved: set[str]
    rejected: dict[str, str]


def read_answers(door: Door, state: RunState[Any], approver: str) -> Answers:
    """The state's answers. A call that has one only in the queue is let on to meet it there."""
    answers = Answers(approver, set(), {})
    answered = {call_id for call_id, status in door.waiting().items() if status != "pending"}
    for item in state.get_interruptions():
        call_id, (status, reason) = item.call_id or "", _answer(state, item)
        if status is True:
            answers.approved.add(call_id)
        elif status is False:
            answers.rejected[call_id] = reason or ""
        elif call_id in answered:
            state.approve(item)
    return answers


def paused_session(store: Any, state: RunState[Any]) -> str | None:
    """The session that waits for a state's calls, as a state has no place for its id."""
    opened, items = as_store(store), state.get_interruptions()
    found = set()
    for trace in map(opened.load, opened.open_ids() if items else ()):
        if trace.status == "awaiting" and any(_is(c, i) for c in _asked(trace) for i in items):
            while (link := trace.records[0].link) is not None:
                trace = opened.load(split_event_id(link)[0])
            found.add(trace.session_id)
    if len(found) > 1:
        raise TracekitError(f"This state fits the sessions {sorted(found)}. Pass session_id=.")
    return next(iter(found), None)


def _answer(state: RunState[Any], item: ToolApprovalItem) -> tuple[bool | None, str | None]:
    # A state takes answers in public, but does not give them back.
    owner, own = state._find_nested_approval_state(item) or (state, item)
    context, named = owner._context, (own.tool_name or "", own.call_id or "")
    assert context is not None
    where: dict[str, Any] = {"tool_namespace": own.tool_namespace, "existing_pending": own}
    return context.get_approval_status(*named, **where), context.get_rejection_message(
        *named, **where
    )


def _asked(trace: Trace) -> list[AskedCall]:
    replies = (r for r in reversed(trace.records) if r.kind == "model_response")
    return next((asked_calls(reply.message or {}) for reply in replies), [])


def _is(call: AskedCall, item: ToolApprovalItem) -> bool:
    same = holds_placeholder(call.arguments) or call.arguments == parse_arguments(item.arguments)
    names = item.tool_name, f"{item.tool_namespace}.{item.tool_name}"
    return same and call.call_id == item.call_id and call.tool in names
