"""Each framework behind one interface, as its users would drive it.

What a run needs in order to be resumed is kept in a file, so that another process can go on.
"""

import asyncio
import pickle
from typing import NamedTuple

import agents
import openai
import pydantic_ai
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from langgraph.types import Command
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from tracekit.integrations.langchain import TracekitMiddleware
from tracekit.integrations.openai_agents import TracekitRunner
from tracekit.integrations.pydantic_ai import TracekitCapability

MODEL = "gpt-4o-mini"
INSTRUCTIONS = "You work for a shop."

agents.set_tracing_disabled(True)


class Outcome(NamedTuple):
    answer: str | None
    waiting: list[str]
    """The tools whose calls the framework has paused for."""


class Driver:
    """`resume` takes True or False for each paused call, or nothing to leave them to the queue."""

    def __init__(self, url, folder, tools, name="support", **options):
        self.url, self.name = url, name
        self._file = folder / f"{name}.pickle"
        self.build(tools, options)

    def client(self):
        return openai.AsyncOpenAI(base_url=self.url, api_key="none", max_retries=0)

    def save(self, *state):
        self._file.write_bytes(pickle.dumps(state))

    def load(self):
        return pickle.loads(self._file.read_bytes())


class LangChain(Driver):
    config = {"configurable": {"thread_id": "thread-1"}}  # noqa: RUF012

    def build(self, tools, options):
        self.saver = InMemorySaver() if self.name == "support" else None
        model = ChatOpenAI(
            model=MODEL, base_url=self.url, api_key="none", max_retries=0, stream_usage=True
        )
        self.graph = self.compile(model, tools, TracekitMiddleware(**options))

    def compile(self, model, tools, middleware):
        shared = {"checkpointer": self.saver, "name": self.name, "system_prompt": INSTRUCTIONS}
        return create_agent(model, tools, middleware=[middleware], **shared)

    def invoke(self, input, **how):
        return self.graph.invoke(input, self.config, **how)

    def run(self, text):
        return self._go({"messages": [("user", text)]})

    def stream(self, text):
        self.invoke({"messages": [("user", text)]}, stream_mode="messages")

    def resume(self, *answers, by=None):
        *kept, interrupts = self.load()
        for held, saved in zip(self._stores(), kept, strict=True):
            held.update(saved)
        values = {
            asked.id: {"approve" if yes else "reject": asked.value["event_id"], "by": by}
            for asked, yes in zip(interrupts, answers, strict=False)
        }
        return self._go(Command(resume=values) if values else None)

    def as_tool(self):
        def delegate(input: str) -> str:
            """Hand a task over."""
            return self.graph.invoke({"messages": [("user", input)]})["messages"][-1].text

        return delegate

    def _stores(self):
        return self.saver.storage, self.saver.writes, self.saver.blobs

    def _go(self, input):
        state = self.invoke(input)
        interrupts = state.get("__interrupt__", [])
        self.save(*map(dict, self._stores()), interrupts)
        waiting = [asked.value["tool"] for asked in interrupts]
        return Outcome(None if waiting else state["messages"][-1].text, waiting)


class LangGraph(LangChain):
    def compile(self, model, tools, middleware):
        def think(state):
            said = [("system", INSTRUCTIONS), *state["messages"]]
            return {"messages": [model.bind_tools(tools).invoke(said)]}

        builder = StateGraph(MessagesState)
        builder.add_node(think).add_node("tools", middleware.tool_node(tools))
        builder.add_edge(START, "think").add_edge("tools", "think")
        builder.add_conditional_edges("think", tools_condition)
        return middleware.watch(builder.compile(self.saver, name=self.name))


class Async:
    def invoke(self, input, **how):
        return asyncio.run(self.graph.ainvoke(input, self.config, **how))


class AsyncLangChain(Async, LangChain):
    pass


class AsyncLangGraph(Async, LangGraph):
    pass


class OpenAIAgents(Driver):
    api = agents.OpenAIResponsesModel

    def build(self, tools, options):
        tools = [
            t if isinstance(t, agents.FunctionTool) else agents.function_tool(t) for t in tools
        ]
        model = self.api(MODEL, self.client())
        self.agent = agents.Agent(self.name, instructions=INSTRUCTIONS, model=model, tools=tools)
        self.runner = TracekitRunner(**options)

    def run(self, text):
        return asyncio.run(self._go(text))

    def stream(self, text):
        async def read():
            async for _ in self.runner.run_streamed(self.agent, text).stream_events():
                pass

        asyncio.run(read())

    def resume(self, *answers, by=None):
        async def go_on():
            state = await agents.RunState.from_string(self.agent, *self.load())
            for item, yes in zip(state.get_interruptions(), answers, strict=False):
                (state.approve if yes else state.reject)(item)
            return await self._go(state, approver=by)

        return asyncio.run(go_on())

    def as_tool(self):
        return self.agent.as_tool("delegate", "Hand a task over.")

    async def _go(self, input, **how):
        config = {"tool_not_found_behavior": "return_error_to_model"}
        result = await self.runner.run(self.agent, input, max_turns=50, run_config=config, **how)
        self.save(result.to_state().to_string())
        return Outcome(result.final_output, [item.tool_name for item in result.interruptions])


class OpenAIAgentsOnChat(OpenAIAgents):
    api = agents.OpenAIChatCompletionsModel


class PydanticAI(Driver):
    def build(self, tools, options):
        self.agent = pydantic_ai.Agent(
            OpenAIChatModel(MODEL, provider=OpenAIProvider(openai_client=self.client())),
            name=self.name,
            instructions=INSTRUCTIONS,
            tools=tools,
            output_type=[str, pydantic_ai.DeferredToolRequests],
            capabilities=[TracekitCapability(**options)],
        )

    def run(self, text):
        return self._go(text)

    def stream(self, text):
        async def read():
            async with self.agent.run_stream(text) as result:
                await result.get_output()

        asyncio.run(read())

    def resume(self, *answers, by=None):
        history, requests = self.load()
        results = TracekitCapability.from_queue(requests)
        for call, yes in zip(requests.approvals, answers, strict=False):
            del results.metadata[call.tool_call_id]
            results.approvals[call.tool_call_id] = yes
            results.answered_by.update({call.tool_call_id: by} if by else {})
        messages = pydantic_ai.ModelMessagesTypeAdapter.validate_json(history)
        return self._go(message_history=messages, deferred_tool_results=results)

    def as_tool(self):
        async def delegate(input: str) -> str:
            """Hand a task over."""
            return (await self.agent.run(input)).output

        return delegate

    def _go(self, *text, **how):
        result = asyncio.run(self.agent.run(*text, **how))
        self.save(result.all_messages_json(), result.output)
        if isinstance(result.output, str):
            return Outcome(result.output, [])
        return Outcome(None, [call.tool_name for call in result.output.approvals])


DRIVERS = [LangChain, AsyncLangGraph, OpenAIAgents, PydanticAI]
VARIANTS = [AsyncLangChain, LangGraph, OpenAIAgentsOnChat]
