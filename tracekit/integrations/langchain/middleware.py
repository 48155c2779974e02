"""The one object that a LangChain agent or a LangGraph graph needs."""

from collections.abc import Awaitable, Callable, Sequence
from itertools import takewhile
from typing import Any, Unpack

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.store.base import BaseStore

from tracekit.events.encoding import as_text
from tracekit.harness.door import SessionOptions, checked
from tracekit.integrations.langchain.calls import GatedCall
from tracekit.integrations.langchain.graphs import GraphRun, acurrent_run, current_run
from tracekit.integrations.langchain.store import GuardedStore
from tracekit.integrations.langchain.watching import G, watched
from tracekit.integrations.sdk_names import check_hooks


class TracekitMiddleware(AgentMiddleware[Any, Any, Any]):
    """`create_agent(..., middleware=[TracekitMiddleware(guards=...)])`, as the last in the list.

    It takes the keywords of `tracekit.session`, and a thread is a session. With no keywords it uses
    the session that is open. A hand-built graph uses `tool_node` and `watch`.
    """

    def __init__(self, **options: Unpack[SessionOptions]) -> None:
        check_hooks("langchain", TracekitMiddleware, own=("tool_node", "watch", "store"))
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

    def store(self, store: BaseStore) -> BaseStore:
        """The store to give the graph, so that what it remembers keeps its origin."""
        return GuardedStore(store, self._options)

    def before_agent(self, state: Any, runtime: Any) -> None:
        """Open the session early, so that it has the model calls of other middleware too."""
        _take_state(current_run(self._options), state)

    async def abefore_agent(self, state: Any, runtime: Any) -> None:
        _take_state(await acurrent_run(self._options), state)

    def after_agent(self, state: Any, runtime: Any) -> None:
        """Gate an answer that is not the model's: a `return_direct` tool's, or a middleware's."""
        run = current_run(self._options)
        for text in _last_words(run, state):
            run.answer(text)

    async def aafter_agent(self, state: Any, runtime: Any) -> None:
        run = await acurrent_run(self._options)
        for text in _last_words(run, state):
            await run.aanswer(text)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        run = current_run(self._options)
        run.output_tools.update(_output_tools(request))
        run.answered.clear()
        with run.entered():
            response = handler(request)
            run.answer(_answer_in(response))
        run.has_structured_answer = response.structured_response is not None
        return response

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        run = await acurrent_run(self._options)
        run.output_tools.update(_output_tools(request))
        run.answered.clear()
        with run.entered():
            response = await handler(request)
            await run.aanswer(_answer_in(response))
        run.has_structured_answer = response.structured_response is not None
        return response

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        return GatedCall(current_run(self._options), request).run(handler)

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        return await GatedCall(await acurrent_run(self._options), request).arun(handler)


def _take_state(run: GraphRun, state: Any) -> None:
    if not run.user_messages.has_state:
        run.user_messages.add_state(state)


def _output_tools(request: ModelRequest[Any]) -> set[str]:
    strategy = request.response_format
    if strategy is None or isinstance(strategy, ProviderStrategy):
        return set()
    tools = strategy if isinstance(strategy, ToolStrategy) else ToolStrategy(strategy.schema)
    return {spec.name for spec in tools.schema_specs}


def _answer_in(response: ModelResponse[Any]) -> str:
    """The text of a response that is an answer. Any other gives an empty text."""
    if response.structured_response is not None:
        return as_text(response.structured_response)
    last = response.result[-1] if response.result else None
    return str(last.text) if isinstance(last, AIMessage) and not last.tool_calls else ""


def _last_words(run: GraphRun, state: Any) -> list[str]:
    """What the agent ends on: its last message, or the results of its last calls."""
    messages = [] if run.has_structured_answer else state.get("messages") or []
    results = [*takewhile(lambda message: isinstance(message, ToolMessage), reversed(messages))]
    replies = [message for message in messages[-1:] if isinstance(message, AIMessage)]
    return [str(message.text) for message in results[::-1] or replies]
