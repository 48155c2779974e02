"""`TracekitRunner`, and the places in the SDK where it hooks in.

The SDK has no hook that reaches the agents behind handoffs and `as_tool`, or the tools of an MCP
server. So the default runner and `Agent.get_all_tools` are wrapped. The wrappers do nothing
outside a run of ours, and no agent or tool of the user's is changed.
"""

import asyncio
import functools
from typing import Any, Unpack

from agents import Agent, RunResult, RunResultStreaming
from agents.run import AgentRunner, get_default_agent_runner, set_default_agent_runner

from tracekit.harness.door import SessionOptions, checked
from tracekit.integrations.clients.patches import listen
from tracekit.integrations.openai_agents.hooks import hooked
from tracekit.integrations.openai_agents.mcp_results import watch_mcp_servers
from tracekit.integrations.openai_agents.runs import ACTIVE, AgentRun
from tracekit.integrations.openai_agents.tools import gated
from tracekit.integrations.sdk_names import private_name

_PRIVATE_NAMES = (
    "agents:Agent.get_all_tools",
    "agents:RunState._context",
    "agents:RunState._find_nested_approval_state",
)


class TracekitRunner:
    """Stands in for `Runner`: `await TracekitRunner(guards=...).run(agent, input)`.

    It takes the keywords of `tracekit.session`. With none it uses the session that is open. Its
    methods take those of `Runner`'s, and two more: the `session_id` to begin or continue, and the
    `approver` who has answered the interruptions of a state.
    """

    def __init__(self, **options: Unpack[SessionOptions]) -> None:
        for name in _PRIVATE_NAMES:
            private_name("openai-agents", name)
        self._options = checked(options)

    async def run(self, starting_agent: Agent[Any], input: Any, **how: Any) -> RunResult:
        sdk = _sdk_runner()
        run = await AgentRun.aopen(self._options, starting_agent, input, how)
        with run.entered():
            result = await sdk.run(starting_agent, input, **hooked(how))
        run.finish(result)
        await run.door.flush()
        return result

    def run_sync(self, starting_agent: Agent[Any], input: Any, **how: Any) -> RunResult:
        sdk = _sdk_runner()
        run = AgentRun.open(self._options, starting_agent, input, how)
        with run.entered():
            result = sdk.run_sync(starting_agent, input, **hooked(how))
        run.finish(result)
        return result

    def run_streamed(
        self, starting_agent: Agent[Any], input: Any, **how: Any
    ) -> RunResultStreaming:
        sdk = _sdk_runner()
        run = AgentRun.open(self._options, starting_agent, input, how)
        with run.entered():
            result = sdk.run_streamed(starting_agent, input, **hooked(how))

        def ended(task: asyncio.Task[Any]) -> None:
            error = asyncio.CancelledError() if task.cancelled() else task.exception()
            if error is None:
                run.finish(result)
            else:
                run.close(error)

        assert result.run_loop_task is not None
        result.run_loop_task.add_done_callback(ended)
        return result


class _DefaultRunner(AgentRunner):
    """Makes a sub-session of each run that starts inside one of ours."""

    def __init__(self, wrapped: AgentRunner) -> None:
        self.wrapped = wrapped

    async def run(self, starting_agent: Any, input: Any, **how: Any) -> RunResult:
        return await self._runner().run(starting_agent, input, **how)

    def run_sync(self, starting_agent: Any, input: Any, **how: Any) -> RunResult:
        return self._runner().run_sync(starting_agent, input, **how)

    def run_streamed(self, starting_agent: Any, input: Any, **how: Any) -> RunResultStreaming:
        return self._runner().run_streamed(starting_agent, input, **how)

    def _runner(self) -> AgentRunner | TracekitRunner:
        return self.wrapped if ACTIVE.get() is None else TracekitRunner()


def _sdk_runner() -> AgentRunner:
    listen("openai")  # the SDK's hooks see nothing of a stream that breaks off
    _wrap_tools()
    runner = get_default_agent_runner()
    if not isinstance(runner, _DefaultRunner):
        set_default_agent_runner(runner := _DefaultRunner(runner))
    return runner.wrapped


@functools.cache
def _wrap_tools() -> None:
    original = Agent.get_all_tools

    @functools.wraps(original)
    async def get_all_tools(agent: Agent[Any], run_context: Any) -> Any:
        tools, run = await original(agent, run_context), ACTIVE.get()
        if run is None:
            return tools
        watch_mcp_servers()
        return gated(run, tools)

    Agent.get_all_tools = get_all_tools  # type: ignore[method-assign,assignment]
