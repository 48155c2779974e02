"""A request to a model, reduced to what tells it from the other requests of a run."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from tracekit.events.chat import asked_calls, message_text, tool_definition
from tracekit.importers.messages import messages_in

_INSTRUCTIONS = ("system", "developer")


class Request(NamedTuple):
    tools: tuple[str, ...] = ()
    instructions: str = ""
    opening: str = ""
    """The first message of the user."""
    last_reply: str = ""
    """The newest reply that is sent back, as `gist` gives it."""
    news: str = ""
    """All that was said since that reply: results, or the user's next message."""
    ends_with: str = ""
    """The role of the last message."""
    digest: str = ""
    """Of all the messages."""

    def same_speaker(self, other: "Request") -> bool:
        """Whether both come from one part of the code, such as the agent's loop or its judge."""
        same_job = bool(self.tools) or self.instructions == other.instructions
        return self.tools == other.tools and same_job

    def likeness(self, other: "Request") -> tuple[bool, ...]:
        """Sorts higher the surer it is that the two are the same request."""
        return (
            self.same_speaker(other),
            self.instructions == other.instructions,
            self.opening == other.opening,
            self.news == other.news,
        )


def request_of(messages: Sequence[Mapping[str, Any]], tools: Iterable[Any]) -> Request:
    """From messages in OpenAI's chat form, and tools as any API spells them."""
    said = [(str(message.get("role")), gist(message)) for message in messages]
    talk = [(role, text) for role, text in said if role not in _INSTRUCTIONS]
    replied = max((at for at, (role, _) in enumerate(talk) if role == "assistant"), default=-1)
    return Request(
        tools=tuple(sorted(tool_definition(tool)[0] for tool in tools)),
        instructions="\n".join(text for role, text in said if role in _INSTRUCTIONS),
        opening=next((text for role, text in talk if role == "user"), ""),
        last_reply=talk[replied][1] if replied >= 0 else "",
        news="\n".join(text for _, text in talk[replied + 1 :]),
        ends_with=talk[-1][0] if talk else "",
        digest=hashlib.sha256(repr(said).encode(errors="replace")).hexdigest(),
    )


def request_in(body: Mapping[str, Any]) -> Request:
    """From the body of an HTTP request to any of the APIs."""
    said = body.get("messages", body.get("input"))
    instructions = body.get("system", body.get("instructions"))
    spoken = [{"role": "user", "content": said}] if isinstance(said, str) else said
    first = [{"role": "system", "content": instructions}] if instructions else []
    messages = messages_in(first, "system") + messages_in(spoken, "user")
    return request_of(messages, body.get("tools") or body.get("functions") or ())


def gist(message: Mapping[str, Any]) -> str:
    """A message's words, and the ids of the calls that it asks for."""
    return " ".join([message_text(message), *(c.call_id or "" for c in asked_calls(message))])
