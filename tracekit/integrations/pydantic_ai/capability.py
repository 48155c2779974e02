"""The capability: a run's session, its answer, and the wrappers of its model and tools."""

import copy
from typing import Any, Self, Unpack

from pydantic_ai import (
    AgentRunResult,
    CallToolsNode,
    DeferredToolRequests,
    DeferredToolResults,
    RunContext,
    ToolDenied,
)
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, WrapRunHandler
from pydantic_ai.models import Model
from pydantic_ai.toolsets import AbstractToolset

from tracekit.events.encoding import as_text
from tracekit.harness.answers import send_answer
from tracekit.harness.runtime import ASYNC
from tracekit.harness.scope import find_scope
from tracekit.integrations import gating
from tracekit.integrations.pydantic_ai.model import RecordedModel
from tracekit.integrations.pydantic_ai.toolset import FRAMEWORK, KEY, GatedToolset
from tracekit.integrations.runs import Run, SessionOptions, checked


class TracekitCapability(AbstractCapability[Any]):
    """`Agent(..., capabilities=[TracekitCapability(guards=...)])`.

    It takes the keywords of `tracekit.session`, and a conversation is a session. With no keywords
    it uses the session that is open.
    """

    def __init__(self, **options: Unpack[SessionOptions]) -> None:
        self._options = checked(options)
        self._approvers: dict[str, str] = {}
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
        own._approvers = {}
        return own

    def get_wrapper_model(self, model: Model) -> Model:
        return RecordedModel(model)

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return GatedToolset(toolset, self._approvers)

    async def wrap_run(
        self, ctx: RunContext[Any], *, handler: WrapRunHandler
    ) -> AgentRunResult[Any]:
        run = Run(self._options, (ctx.agent and ctx.agent.name) or "agent", ctx.conversation_id)
        try:
            with run.entered():
                result = await handler()
                run.session.paused = isinstance(result.output, DeferredToolRequests)
                await self._send(result.output)
        except BaseException as error:
            run.close(error)
            raise
        run.close()
        return result

    async def before_node_run(self, ctx: RunContext[Any], *, node: Any) -> Any:
        """Take in the answers with which a run is resumed."""
        if isinstance(node, CallToolsNode):
            self._approvers.update(node.tool_call_answered_by or {})
            for call_id, result in (node.tool_call_results or {}).items():
                if isinstance(result, ToolDenied):
                    approver = gating.approver_name(self._approvers.get(call_id), FRAMEWORK)
                    gating.reject(find_scope().session, call_id, approver, result.message)
        return node

    async def after_output_process(
        self, ctx: RunContext[Any], *, output_context: Any, output: Any
    ) -> Any:
        """A streamed run hands its output over before it ends, so it is gated here already."""
        if not ctx.partial_output:
            await self._send(output)
        return output

    async def _send(self, output: Any) -> None:
        if output is None or isinstance(output, DeferredToolRequests):
            return
        if (text := as_text(output)) != self._answer:
            await send_answer(find_scope().session, ASYNC, text, final=True)
            self._answer = text
