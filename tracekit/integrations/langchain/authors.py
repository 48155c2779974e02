"""Which of a graph's `HumanMessage`s a person typed.

Summaries, a middleware's prompts, a node's templates and a tool's extra content have that class
too. So a message is the user's only if the graph was started with it.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, ToolMessage, convert_to_messages
from langgraph.types import Command

from tracekit.events.authors import Author


class UserMessages:
    def __init__(self) -> None:
        self._texts: set[str] = set()
        self._ids: set[str] = set()
        self._unsent: list[str] = []
        self.has_state = False

    def add_input(self, given: Any) -> None:
        """Take in what the graph was invoked or resumed with."""
        if isinstance(given, Command):
            self.add_input(given.update)
            self._texts.update(_strings(given.resume))
            return
        typed = [message for message in _messages(given) if _may_be_typed(message)]
        self._ids.update(message.id for message in typed if message.id)
        self._unsent += [str(message.text) for message in typed]
        self._unsent += [value for value in _fields(given).values() if isinstance(value, str)]
        self._texts.update(self._unsent)

    def add_state(self, state: Any) -> None:
        """Take in the earlier turns, and the ids that the graph has given to the input."""
        self.has_state, follows_tool = True, False
        for message in _messages(state):
            if _may_be_typed(message) and (not follows_tool or message.text in self._texts):
                self._texts.add(str(message.text))
                self._ids.update(filter(None, [message.id]))
            if not isinstance(message, HumanMessage):
                follows_tool = isinstance(message, ToolMessage)

    def authors(self, messages: Sequence[BaseMessage]) -> Iterator[Author | None]:
        """For each message, the machine that wrote it. None is for the user's own."""
        machine: Author = "agent"
        for message in messages:
            if _source(message) == "summarization":
                yield "summary"
            else:
                # A message keeps its id when a middleware rewrites it, as to redact it.
                yield None if message.id in self._ids or message.text in self._texts else machine
            if not isinstance(message, HumanMessage):
                machine = "tool" if isinstance(message, ToolMessage) else "agent"

    def take_unsent(self, messages: Sequence[BaseMessage]) -> list[str]:
        """The user's texts that these messages only quote, as a template does. Each comes once."""
        sent = [str(message.text) for message in messages if message.type != "ai"]
        quoted = [text for text in self._unsent if any(text in each for each in sent)]
        self._unsent = [text for text in self._unsent if text not in quoted]
        return [text for text in dict.fromkeys(quoted) if text and text not in sent]


def _may_be_typed(message: BaseMessage) -> bool:
    return isinstance(message, HumanMessage) and _source(message) is None


def _fields(state: Any) -> Mapping[str, Any]:
    return state if isinstance(state, Mapping) else getattr(state, "__dict__", {"messages": state})


def _source(message: BaseMessage) -> Any:
    return message.additional_kwargs.get("lc_source")


def _messages(state: Any) -> list[BaseMessage]:
    """The messages in any field of a state, or the state itself if it is a list of them."""
    found: list[BaseMessage] = []
    for key, value in _fields(state).items():
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, BaseMessage):
                found.append(item)
            elif key == "messages" or (isinstance(item, dict) and "role" in item):
                with suppress(ValueError, NotImplementedError):
                    found += convert_to_messages([item])
    return found


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _strings(item)
