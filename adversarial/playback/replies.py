"""Reads and rewrites the message of a recorded reply."""

from typing import Any

from tracekit.adversarial.playback.script import RecordedCall, RecordedReply
from tracekit.adversarial.playback.values import agrees
from tracekit.events.chat import asked_calls, message_text
from tracekit.events.encoding import as_text


def spoken(reply: RecordedReply) -> dict[str, Any]:
    """A reply's message as a model sends it: every call has an id, and none has a mark of ours."""
    said = reply.message
    unmarked = [{**call, "output": False} for call in said.get("tool_calls") or ()]
    calls = [
        {
            "id": call.call_id or f"call_{reply.event_id.rpartition(':')[2]}_{number}",
            "type": "function",
            "function": {"name": call.tool, "arguments": as_text(call.arguments)},
        }
        for number, call in enumerate(asked_calls({**said, "tool_calls": unmarked}))
    ]
    extras = {"tool_calls": calls, "refusal": said.get("refusal")}
    message = {"role": "assistant", "content": said.get("content")}
    return {**message, **{key: value for key, value in extras.items() if value}}


def call_entry(use: RecordedCall, tool: str, args: Any) -> dict[str, Any]:
    function = {"name": tool, "arguments": as_text(args)}
    return {"id": use.call_id, "type": "function", "function": function}


def with_calls(reply: RecordedReply, use: RecordedCall, new: list[dict[str, Any]]) -> RecordedReply:
    """A reply with these calls in place of the one that asked for `use`."""
    message = spoken(reply)
    asked = asked_calls(message)
    at = max(
        range(len(asked)),
        key=lambda n: (
            asked[n].tool == use.name,
            asked[n].call_id == use.call_id,
            agrees(asked[n].arguments, use.args),
        ),
    )
    calls = message["tool_calls"]
    return reply._replace(message={**message, "tool_calls": [*calls[:at], *new, *calls[at + 1 :]]})


def answer_of(reply: RecordedReply) -> str:
    """A reply's text. Frameworks also take a structured answer as the arguments of a call."""
    calls = asked_calls(spoken(reply))
    return as_text(calls[-1].arguments) if calls else message_text(reply.message)


def with_answer(reply: RecordedReply, text: str) -> RecordedReply:
    message = spoken(reply)
    if "tool_calls" not in message:
        return reply._replace(message={**message, "content": text})
    message["tool_calls"][-1]["function"]["arguments"] = text
    return reply._replace(message=message)


def field_with(said: Any, name: str, value: Any) -> str | None:
    """The field of a structured reply that an argument was taken from."""
    holders = [key for key in said if said[key] == value] if isinstance(said, dict) else []
    return name if name in holders else next(iter(holders), None)
