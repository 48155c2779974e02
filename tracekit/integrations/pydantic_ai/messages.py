"""Pydantic AI's messages as chat dicts, each with its author."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from pydantic_ai.messages import (
    BaseToolCallPart,
    BaseToolReturnPart,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    NativeToolReturnPart,
    TextPart,
    ThinkingPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models.instrumented import InstrumentationSettings

from tracekit.events.authors import Author
from tracekit.events.chat import without_blanks
from tracekit.importers.messages import tool_call
from tracekit.integrations.chat import Message, context_of, with_output_calls, written_by

_CONVERTER = InstrumentationSettings()


class UserPrompts:
    """The prompts that a run was given. A tool's content, a summary or a request to try again
    reaches the model in the same kind of part, and is not among them."""

    def __init__(self, prompt: Any = None, history: Iterable[ModelMessage] = ()) -> None:
        self._contents = [] if prompt is None else [prompt]
        self._times: set[Any] = set()
        for request in history:
            for part in request.parts:
                if isinstance(part, ToolReturnPart):  # what follows is the tools' content
                    break
                if isinstance(part, UserPromptPart):
                    self._contents.append(part.content)
                    self._times.add(part.timestamp)

    def __contains__(self, part: Any) -> bool:
        """A part keeps its time when a history processor rewrites it, as to redact it."""
        if not isinstance(part, UserPromptPart):
            return False
        return part.timestamp in self._times or part.content in self._contents

    def note_times(self, request: ModelRequest) -> None:
        """Learn the part that the framework has made of the prompt."""
        prompts = (part for part in request.parts if isinstance(part, UserPromptPart))
        self._times.update([part.timestamp for part in prompts if part in self])


def chat_of(
    message: ModelMessage, prompts: UserPrompts, output_tools: Collection[str]
) -> list[Message]:
    """A response gives the reply, and then the results of the tools that the provider ran."""
    if isinstance(message, ModelRequest):
        return list(_request(message, prompts))
    results = [_result(part) for part in message.parts if isinstance(part, NativeToolReturnPart)]
    return [with_output_calls(_reply(message), output_tools), *results]


def _reply(response: ModelResponse) -> Message:
    texts = [part.content for part in response.parts if isinstance(part, TextPart)]
    thoughts = [part.content for part in response.parts if isinstance(part, ThinkingPart)]
    calls = [
        tool_call(part.tool_call_id, part.tool_name, part.args or {})
        for part in response.parts
        if isinstance(part, BaseToolCallPart)
    ]
    extras = {"tool_calls": calls or None, "reasoning": "\n".join(thoughts) or None}
    return {"role": "assistant", "content": "".join(texts) or None, **without_blanks(extras)}


def _request(request: ModelRequest, prompts: UserPrompts) -> Iterator[Message]:
    machine: Author = "agent"
    for part in request.parts:
        if isinstance(part, ToolReturnPart):
            machine = "tool"
            yield _result(part)
            continue
        # The framework's own conversion knows every other kind of part, files included.
        alone: Any = [part]
        messages = context_of(_CONVERTER.messages_to_otel_messages([ModelRequest(alone)]))
        yield from messages if part in prompts else written_by(machine, messages)


def _result(part: BaseToolReturnPart) -> Message:
    failed = {} if part.outcome == "success" else {"is_error": True}
    text = part.model_response_str()
    return {"role": "tool", "tool_call_id": part.tool_call_id, "content": text, **failed}
