"""What the frameworks share of a tool call's way through the door."""

from collections.abc import Sequence
from typing import Any

from tracekit.errors import Blocked
from tracekit.events.chat import asked_calls, message_text
from tracekit.events.encoding import as_text
from tracekit.harness.door import Door, cut
from tracekit.integrations.chat import Message


def refusal(blocked: Blocked) -> str:
    """What the model reads in place of a result."""
    return as_text(blocked.refusal())


def shown(door: Door, value: Any) -> Any:
    """A result, or the start of its text if it is too long. Images and files pass whole."""
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str | dict) for item in items):
        return value
    text = as_text(value)
    return value if len(text) <= door.result_chars else cut(text, door.result_chars)


def refuse_failed_calls(door: Door, messages: Sequence[Message]) -> None:
    """Deny those calls of the last reply that the framework failed without proposing them."""
    failures: dict[Any, str] = {}
    for message in reversed(messages):
        if message["role"] == "assistant":
            for call in asked_calls(message):
                if call.call_id in failures:
                    door.refuse(call.tool, call.arguments, call.call_id, failures[call.call_id])
            return
        if message.get("is_error"):
            failures[message.get("tool_call_id")] = message_text(message)


def approver_name(given: Any, framework: str) -> str:
    """A framework lets an answer be given with no name, and the trail then says just that."""
    return str(given or "").strip() or f"unnamed, through {framework}"
