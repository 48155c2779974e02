"""The one object that a LangChain agent or a LangGraph graph needs."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Unpack

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest

from tracekit.events.encoding import as_text
from tracekit.harness.answers import send_answer
from tracekit.harness.runtime import ASYNC, BLOCKING, Runtime, complete
from tracekit.integrations.langchain.calls import call_tool
from tracekit.integrations.langchain.graphs import GraphRun, current_run
from tracekit.integrations.langchain.watching import G, watched
from tracekit.integrations.runs import SessionOptions, checked


class TracekitMiddleware(AgentMiddleware[Any, Any, Any]):
    """`create_agent(..., middleware=[TracekitMiddleware(guards=...)])`, as the last in the list.

    It takes the keywords of `tracekit.session`, and a thread is a session. With no keywords it uses
    the session that is open. A hand-built graph uses `tool_node` and `watch`.
    """

    def __init__(self, **options: Unpack[SessionOptions]) -> None:
        self._options = checked(options)

    def tool_node(self, tools: Sequence[Any], **options: Any) -> ToolNode:
        """A `ToolNode` whose calls are gated."""
        return ToolNode(
            tools,
            wrap_tool_call=self.wrap_tool_call,
            awrap_tool_call=self.awrap_tool_call,
            **options,
        )

    def watch(self, graph: G) -> G:
        """A copy of a compiled graph whose model calls are recorded and whose answers are gated."""
        return watched(graph, self._options)

    def before_agent(self, state: Any, runtime: Any) -> None:
        """Open the session early, so that it has the model calls of other middleware too."""
        current_run(self._options)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        run = current_run(self._options)
        with run.entered():
            return complete(_answered(run, BLOCKING, handler(request)))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        run = current_run(self._options)
        with run.entered():
            return await _answered(run, ASYNC, await handler(request))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        return complete(call_tool(current_run(self._options), BLOCKING, request, handler))

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        return await call_tool(current_run(self._options), ASYNC, request, handler)


async def _answered(
    run: GraphRun, runtime: Runtime, response: ModelResponse[Any]
) -> ModelResponse[Any]:
    """The response, unless it is an answer that must be withheld."""
    last = response.result[-1] if response.result else None
    if response.structured_response is not None:
        await send_answer(run.session, runtime, as_text(response.structured_response), final=True)
    elif isinstance(last, AIMessage) and last.text and not last.tool_calls:
        await send_answer(run.session, runtime, str(last.text), final=True)
    return response
