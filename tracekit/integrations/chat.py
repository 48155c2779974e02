"""A live model call's messages as chat dicts, whichever client or framework spells them."""

from collections.abc import Collection
from functools import reduce
from typing import Any

from tracekit.events.authors import Author
from tracekit.events.chat import asked_call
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


def with_output_calls(message: Message, output_tools: Collection[str]) -> Message:
    """A reply in which the calls that only carry a structured answer are marked as such."""
    if not (output_tools and message.get("tool_calls")):
        return message
    calls = [
        {**call, "output": True} if asked_call(call).tool in output_tools else call
        for call in message["tool_calls"]
    ]
    return {**message, "tool_calls": calls}


def written_by(author: Author, messages: list[Message]) -> list[Message]:
    """Messages of which those in the user's role name the machine that wrote them."""
    return [{**m, "author": author} if m["role"] == "user" else m for m in messages]


def _converted(value: Any, role: str) -> list[Message]:
    plain = snapshot(value)
    try:
        return messages_in(plain, role)
    except (BadRecord, *MISSHAPEN):  # it is for the model's server to refuse, not for us
        return [{"role": role, "content": as_text(plain)}]
