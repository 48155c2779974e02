"""Records each request that a Pydantic AI agent sends to a model."""

from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings

from tracekit.events.usage import Usage
from tracekit.harness.door import Charge, ModelCall, here
from tracekit.integrations import gating
from tracekit.integrations.chat import context_of
from tracekit.integrations.pydantic_ai.messages import UserPrompts, chat_of
from tracekit.integrations.pydantic_ai.toolset import definition


class RecordedModel(WrapperModel):
    def __init__(self, wrapped: Model, prompts: UserPrompts) -> None:
        super().__init__(wrapped)
        self._prompts = prompts

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        with self._call(messages, model_settings, model_request_parameters) as call:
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
        with self._call(*sent) as call:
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

    def _call(
        self,
        messages: list[ModelMessage],
        settings: ModelSettings | None,
        parameters: ModelRequestParameters,
    ) -> ModelCall:
        door = here()
        instructions = "\n\n".join(part.content for part in parameters.instruction_parts or ())
        chat = context_of([], instructions)
        for message in messages:
            chat += chat_of(message, self._prompts, _output_tools(parameters))
        gating.refuse_failed_calls(door, chat)
        tools = map(definition, [*parameters.function_tools, *parameters.output_tools])
        public = {key: value for key, value in (settings or {}).items() if key != "extra_headers"}
        return door.model_call(self.model_name, chat, tools, public)


def _end(
    call: ModelCall,
    outcome: str,
    response: ModelResponse,
    parameters: ModelRequestParameters,
    error: BaseException | None = None,
) -> None:
    used = response.usage
    counts = used.input_tokens, used.output_tokens, used.cache_read_tokens, used.cache_write_tokens
    reply, *results = chat_of(response, UserPrompts(), _output_tools(parameters))
    call.end(
        outcome,
        reply,
        Usage(*counts, used.output_reasoning_tokens) if any(counts) else None,
        error=error,
        model=response.model_name,
        response_id=response.provider_response_id,
        charges=[Charge(used)],
        results=results,
    )


def _output_tools(parameters: ModelRequestParameters) -> set[str]:
    """A structured answer comes as a call of one of these."""
    return {tool.name for tool in parameters.output_tools}
