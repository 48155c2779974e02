"""A request to a model, reduced to what tells it from the other requests of a run."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from tracekit.events.chat import asked_calls, message_text, tool_definition
from tracekit.events.encoding import as_text, snapshot
from tracekit.importers.messages import messages_in
from tracekit.importers.responses_items import HOSTED

_INSTRUCTIONS = ("system", "developer")

_Said = list[tuple[str, str]]
"""Each message's role and gist."""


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
    return _request(_said(messages), _names(tools))


class RequestReader:
    """Reads the requests of one run. Where one goes on from the last, only the rest is read."""

    def __init__(self) -> None:
        self._items: list[Any] = []
        self._said: _Said = []
        self._tools: list[Any] = []
        self._names: tuple[str, ...] = ()

    def read(self, body: Mapping[str, Any]) -> Request:
        """From the body of a request to any of the APIs."""
        items = body.get("messages", body.get("input")) or []
        if not isinstance(items, list):
            items = [{"role": "user", "content": items}]
        instructions = body.get("system", body.get("instructions"))
        first = [{"role": "system", "content": instructions}] if instructions else []
        tools = list(body.get("tools") or body.get("functions") or ())
        if tools != self._tools:
            self._tools, self._names = snapshot(tools), _names(tools)
        return _request(self._read_messages(first + items), self._names)

    def _read_messages(self, items: list[Any]) -> _Said:
        if items[: len(self._items)] != self._items:
            self._items, self._said = [], []
        rest = snapshot(items[len(self._items) :])
        messages = messages_in(rest, "user")
        said = self._said + _said(messages)
        # A reply can be spread over several items, so only what follows one is a safe place to cut.
        if messages and messages[-1]["role"] != "assistant" and not messages[-1].get(HOSTED):
            self._items, self._said = self._items + rest, said
        return said


def _said(messages: Iterable[Mapping[str, Any]]) -> _Said:
    return [(str(message.get("role")), gist(message)) for message in messages]


def _names(tools: Iterable[Any]) -> tuple[str, ...]:
    return tuple(sorted(tool_definition(tool)[0] for tool in tools))


def _request(said: _Said, tools: tuple[str, ...]) -> Request:
    talk = [(role, text) for role, text in said if role not in _INSTRUCTIONS]
    replied = max((at for at, (role, _) in enumerate(talk) if role == "assistant"), default=-1)
    return Request(
        tools=tools,
        instructions="\n".join(text for role, text in said if role in _INSTRUCTIONS),
        opening=next((text for role, text in talk if role == "user"), ""),
        last_reply=talk[replied][1] if replied >= 0 else "",
        news="\n".join(text for _, text in talk[replied + 1 :]),
        ends_with=talk[-1][0] if talk else "",
        digest=hashlib.sha256(as_text(said).encode()).hexdigest(),
    )


def gist(message: Mapping[str, Any]) -> str:
    """A message's words, and the ids of the calls that it asks for."""
    return " ".join([message_text(message), *(c.call_id or "" for c in asked_calls(message))])
