"""Pauses a graph for an approval, and records the answer with which it is resumed."""

from contextlib import suppress
from typing import Any

from langgraph.types import interrupt

from tracekit.errors import TracekitError
from tracekit.harness.door import Approval, Door, find_approval
from tracekit.integrations import gating


def pause_until_answered(door: Door, event_id: str) -> None:
    while approval := _pending(door, event_id):
        _take_answer(door, approval, _pause(approval))


def _pending(door: Door, event_id: str) -> Approval | None:
    with suppress(TracekitError):
        return find_approval(door.store, event_id)
    return None


def _pause(approval: Approval) -> Any:
    fields = ("event_id", "tool", "arguments", "rule", "reason")
    this = {"const": approval.event_id}
    text = {"type": "string"}
    schema = {
        "type": "object",
        "properties": {"approve": this, "reject": this, "by": text, "reason": text},
        "oneOf": [{"required": ["approve"]}, {"required": ["reject"]}],
    }
    return interrupt({key: getattr(approval, key) for key in fields}, response_schema=schema)


def _take_answer(door: Door, asked: Approval, answer: Any) -> None:
    """Record the value that a graph was resumed with.

    It must name its request. LangGraph hands values out by position, so one that did not could go
    to another call of the node, or to the same call with other arguments.
    """
    if not isinstance(answer, dict):
        return
    event_id = str(answer.get("reject") or answer.get("approve"))
    ours = event_id == asked.event_id or event_id.rpartition(":")[0] == door.id
    if ours and (approval := _pending(door, event_id)):
        give = approval.reject if answer.get("reject") else approval.approve
        give(gating.approver_name(answer.get("by"), "LangGraph"), str(answer.get("reason", "")))
