"""Records each request that a Pydantic AI agent sends to a model."""

from collections.abc import AsyncGenerator, Collection, Iterator
from contextlib import asynccontextmanager
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
)
from pydantic_ai.models import ModelRequestParameters, StreamedResponse
from pydantic_ai.models.instrumented import InstrumentationSettings
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings

from tracekit.events.chat import without_blanks
from tracekit.events.encoding import as_text
from tracekit.events.usage import Usage
from tracekit.harness.model_calls import ModelCall
from tracekit.harness.runtime import ASYNC
from tracekit.harness.scope import find_scope
from tracekit.importers.messages import tool_call
from tracekit.integrations import gating
from tracekit.integrations.chat import Message, context_of
from tracekit.integrations.pydantic_ai.toolset import FRAMEWORK, definition


class RecordedModel(WrapperModel):
    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        with await self._call(messages, model_settings, model_request_parameters) as call:
            response = await super().request(messages, model_settings, model_request_parameters)
            _end(call, "ok", response, model_request_parameters)
        return response

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        sent = messages, model_settings, model_request_parameters
        with await self._call(*sent) as call:
            async with super().request_stream(*sent, run_context) as stream:
                try:
                    yield stream
                except BaseException as error:
                    outcome = "error" if isinstance(error, Exception) else "cancelled"
                    _end(call, outcome, stream.get(), model_request_parameters, error)
                    raise
                response = stream.get()
                outcome = "ok" if response.state == "complete" else "cancelled"
                _end(call, outcome, response, model_request_parameters)

    async def _call(
        self,
        messages: list[ModelMessage],
        settings: ModelSettings | None,
        parameters: ModelRequestParameters,
    ) -> ModelCall:
        scope, outputs = find_scope(), _output_tools(parameters)
        instructions = "\n\n".join(part.content for part in parameters.instruction_parts or ())
        chat = context_of([], instructions)
        for message in messages:
            is_request = isinstance(message, ModelRequest)
            chat += _said(message, outputs) if is_request else [_reply(message, outputs)]
        # A handler of deferred calls rejects them within the run, and this is where it shows.
        for part in messages[-1].parts:
            if isinstance(part, ToolReturnPart) and part.outcome == "denied":
                approver = gating.approver_name(part.answered_by, FRAMEWORK)
                gating.reject(scope.session, part.tool_call_id, approver, as_text(part.content))
        await gating.deny_unmade(scope, ASYNC, chat)
        tools = [definition(tool) for tool in parameters.function_tools]
        public = {key: value for key, value in (settings or {}).items() if key != "extra_headers"}
        return ModelCall(scope, self.model_name, chat, tools, public)


def _end(
    call: ModelCall,
    outcome: str,
    response: ModelResponse,
    parameters: ModelRequestParameters,
    error: BaseException | None = None,
) -> None:
    used = response.usage
    counts = used.input_tokens, used.output_tokens, used.cache_read_tokens, used.cache_write_tokens
    call._end(
        outcome,
        _reply(response, _output_tools(parameters)),
        Usage(*counts, used.output_reasoning_tokens) if any(counts) else None,
        error=error,
        model=response.model_name,
        response_id=response.provider_response_id,
    )


def _output_tools(parameters: ModelRequestParameters) -> set[str]:
    """A structured answer comes as a call of one of these. It is recorded as the answer it is."""
    return {tool.name for tool in parameters.output_tools}


def _reply(response: ModelMessage, outputs: Collection[str]) -> Message:
    asked = [part for part in response.parts if isinstance(part, ToolCallPart)]
    texts = [part.content for part in response.parts if isinstance(part, TextPart)]
    texts += [as_text(part.args) for part in asked if part.tool_name in outputs]
    thoughts = [part.content for part in response.parts if isinstance(part, ThinkingPart)]
    calls = [
        tool_call(part.tool_call_id, part.tool_name, part.args or {})
        for part in asked
        if part.tool_name not in outputs
    ]
    extras = {"tool_calls": calls or None, "reasoning": "\n".join(thoughts) or None}
    return {"role": "assistant", "content": "".join(texts) or None, **without_blanks(extras)}


def _said(request: ModelMessage, outputs: Collection[str]) -> Iterator[Message]:
    for part in request.parts:
        if not isinstance(part, ToolReturnPart):
            # The framework's own conversion knows every other kind of part, files included.
            alone: Any = [part]
            yield from context_of(_PARTS.messages_to_otel_messages([ModelRequest(alone)]))
        elif part.tool_name not in outputs:
            failed = {} if part.outcome == "success" else {"is_error": True}
            text = part.model_response_str()
            yield {"role": "tool", "tool_call_id": part.tool_call_id, "content": text, **failed}


_PARTS = InstrumentationSettings()
