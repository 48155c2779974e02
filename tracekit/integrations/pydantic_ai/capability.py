"""The capability: a run's session, its answer, and the wrappers of its model and tools."""

import copy
from typing import Any, Self, Unpack

from pydantic_ai import (
    AgentRunResult,
    CallDeferred,
    CallToolsNode,
    DeferredToolRequests,
    DeferredToolResults,
    ModelRequestNode,
    RunContext,
    ToolDenied,
)
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, WrapRunHandler
from pydantic_ai.messages import ToolCallPart
from pydantic_ai.models import Model
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.toolsets import AbstractToolset

from tracekit.errors import TracekitError
from tracekit.events.encoding import as_text
from tracekit.harness.door import SessionOptions, aopen_run, checked, here
from tracekit.integrations import gating
from tracekit.integrations.pydantic_ai.deferred import take_answers
from tracekit.integrations.pydantic_ai.messages import UserPrompts
from tracekit.integrations.pydantic_ai.model import RecordedModel
from tracekit.integrations.pydantic_ai.toolset import FRAMEWORK, KEY, GatedToolset, RunCalls
from tracekit.integrations.sdk_names import check_hooks


class TracekitCapability(AbstractCapability[Any]):
    """`Agent(..., capabilities=[TracekitCapability(guards=...)])`.

    It takes the keywords of `tracekit.session`, and a conversation is a session. With no keywords
    it uses the session that is open.
    """

    def __init__(self, **options: Unpack[SessionOptions]) -> None:
        check_hooks("pydantic-ai-slim", TracekitCapability, own=("from_queue",))
        self._options = checked(options)
        self._calls = RunCalls()
        self._prompts = UserPrompts()
        self._answer: str | None = None

    @staticmethod
    def from_queue(requests: DeferredToolRequests) -> DeferredToolResults:
        """Results that leave each escalated call to tracekit's queue of approvals.

        A call runs if it is approved there, is denied if it is rejected, and else waits again.
        """
        ours = [id for id, metadata in requests.metadata.items() if KEY in metadata]
        metadata = {id: {KEY: "queue"} for id in ours}
        return DeferredToolResults(approvals=dict.fromkeys(ours, True), metadata=metadata)

    @classmethod
    def get_serialization_name(cls) -> str | None:
        return None

    def get_ordering(self) -> CapabilityOrdering:
        """Innermost, to see the messages and arguments as other capabilities have left them."""
        return CapabilityOrdering(position="innermost")

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        own = copy.copy(self)
        own._calls = RunCalls()
        return own

    def get_wrapper_model(self, model: Model) -> Model:
        return RecordedModel(model, self._prompts)

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return GatedToolset(toolset, self._calls)

    async def wrap_run(
        self, ctx: RunContext[Any], *, handler: WrapRunHandler
    ) -> AgentRunResult[Any]:
        name = (ctx.agent and ctx.agent.name) or "agent"
        self._prompts = UserPrompts(ctx.prompt, ctx.messages)
        door = await aopen_run(self._options, name, ctx.conversation_id)
        try:
            with door.entered():
                result = await handler()
                door.pause(isinstance(result.output, DeferredToolRequests))
                await self._send(result.output)
        except BaseException as error:
            await door.aclose(error)
            raise
        await door.aclose()
        return result

    async def before_node_run(self, ctx: RunContext[Any], *, node: Any) -> Any:
        """Take in the answers with which a run is resumed."""
        if isinstance(node, ModelRequestNode):
            self._prompts.note_times(node.request)
            await take_answers(here(), [*ctx.messages, node.request], self._prompts)
        elif isinstance(node, CallToolsNode):
            approvers = self._calls.approvers
            approvers.update(node.tool_call_answered_by or {})
            for call_id, result in (node.tool_call_results or {}).items():
                if isinstance(result, ToolDenied):
                    approver = gating.approver_name(approvers.get(call_id), FRAMEWORK)
                    here().reject(call_id, by=approver, reason=result.message)
        return node

    async def after_tool_validate(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any
    ) -> Any:
        self._calls.validated[call.tool_call_id] = args
        return args

    async def wrap_tool_validate(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: Any,
        handler: Any,
    ) -> Any:
        """A validator can hand its call to the application. That must wait for the gate."""
        try:
            return await handler(args)
        except Exception as error:
            deferral = _deferral_in(error)
            if deferral is None or call.tool_call_id not in self._calls.validated:
                raise
            self._calls.deferrals[call.tool_call_id] = deferral
            return self._calls.validated[call.tool_call_id]
        finally:
            self._calls.validated.pop(call.tool_call_id, None)

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: Any,
        handler: Any,
    ) -> Any:
        """So can another capability, before the call has come to our toolset."""
        self._calls.proposed.discard(call.tool_call_id)
        try:
            return await handler(args)
        except CallDeferred as error:
            if call.tool_call_id in self._calls.proposed:
                raise
            deferral = error

        async def defer() -> None:
            raise deferral

        return await self._calls.gate(ctx, tool_def, args, defer)

    async def after_output_process(
        self, ctx: RunContext[Any], *, output_context: Any, output: Any
    ) -> Any:
        """A streamed run hands its output over before it ends, so it is gated here already."""
        if not ctx.partial_output:
            await self._send(output)
        return output

    async def _send(self, output: Any) -> None:
        door = here()
        if isinstance(output, DeferredToolRequests):
            for call in output.calls if door.enforcing else ():
                if door.find_call(call.tool_call_id) is None:
                    raise TracekitError(
                        f"{call.tool_name} would be handed to the application ungated. Offer it "
                        "in one of the agent's toolsets."
                    )
        elif output is not None and (text := as_text(output)) != self._answer:
            await door.aanswer(text)
            self._answer = text


def _deferral_in(error: BaseException | None) -> CallDeferred | None:
    """The framework passes a validator's deferral on as the cause of an error of its own."""
    while error is not None and not isinstance(error, CallDeferred):
        error = error.__cause__
    return error
