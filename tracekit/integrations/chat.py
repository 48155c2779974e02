"""A live model call's messages as chat dicts, whichever client or framework spells them."""

from functools import reduce
from typing import Any

from tracekit.events.encoding import as_text, snapshot
from tracekit.importers.fields import MISSHAPEN, BadRecord
from tracekit.importers.messages import joined, messages_in

Message = dict[str, Any]


def context_of(said: Any, instructions: Any = None) -> list[Message]:
    """What a model is sent: its instructions, and a text or a list of messages."""
    system = [{"role": "system", "content": instructions}] if instructions else []
    spoken = [{"role": "user", "content": said}] if isinstance(said, str) else said
    return _converted(system, "system") + _converted(spoken, "user")


def reply_of(output: Any) -> Message | None:
    """What a model said, as one message."""
    pieces = [m for m in _converted(output, "assistant") if m["role"] == "assistant"]
    return reduce(joined, pieces) if pieces else None


def hosted_results(output: Any) -> list[Message]:
    """The results in a model's output: those of the tools that its provider ran."""
    return [message for message in _converted(output, "assistant") if message["role"] == "tool"]


def _converted(value: Any, role: str) -> list[Message]:
    plain = snapshot(value)
    try:
        return messages_in(plain, role)
    except (BadRecord, *MISSHAPEN):  # it is for the model's server to refuse, not for us
        return [{"role": role, "content": as_text(plain)}]
