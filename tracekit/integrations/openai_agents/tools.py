"""Sends each function tool's call down the harness's path.

The SDK can pause only before it runs a tool, so a call is admitted in `needs_approval` and carried
out when the tool is invoked.
"""

import copy
from typing import Any

from agents import (
    Agent,
    FunctionTool,
    Handoff,
    ModelResponse,
    RunContextWrapper,
    Tool,
    ToolApprovalItem,
    handoff,
)
from agents.tool import (
    maybe_invoke_function_tool_failure_error_function,
    set_function_tool_failure_error_function,
)
from agents.tool_context import ToolContext
from agents.util._approvals import evaluate_function_tool_approval
from openai.types.responses import ResponseFunctionToolCall

from tracekit.errors import ApprovalRequired, Blocked, Denied, TracekitError
from tracekit.events.chat import asked_call
from tracekit.events.encoding import as_text
from tracekit.harness.admission import admit
from tracekit.harness.execution import Work, carry_out
from tracekit.harness.proposal import Proposal
from tracekit.harness.runtime import ASYNC
from tracekit.harness.scope import find_scope
from tracekit.integrations import gating
from tracekit.integrations.openai_agents.runs import AgentRun

_HOLD = "needs_approval", "The tool's own needs_approval asks for a person."


class _SubAgentPaused(Exception):
    """The agent behind a tool waits for an approval, and the SDK will invoke the tool again."""


def gated(run: AgentRun, tools: list[Tool]) -> list[Tool]:
    """An agent's tools, with a gated copy in place of each function tool."""
    run.tools = {tool.name: tool for tool in tools if isinstance(tool, FunctionTool)}
    return [GatedTool(run, t).copy() if isinstance(t, FunctionTool) else t for t in tools]


def definition(tool: FunctionTool) -> dict[str, Any]:
    schema = tool.params_json_schema
    return {"name": tool.name, "description": tool.description, "parameters": schema}


async def meet_strays(
    run: AgentRun, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse
) -> None:
    """Bring the calls to the gate that the SDK would keep from it."""
    handoffs = [h if isinstance(h, Handoff) else handoff(h) for h in agent.handoffs]
    for item in response.output:
        if not isinstance(item, ResponseFunctionToolCall):
            continue
        call, tool = asked_call(item.model_dump()), run.tools.get(item.name)
        if tool is None and all(item.name != known.tool_name for known in handoffs):
            await gating.deny(run.scope, ASYNC, call, f"There is no tool {item.name!r}.")
        elif tool and tool.needs_approval is False and not isinstance(call.arguments, dict):
            # The SDK asks a person about any arguments that it cannot show to `needs_approval`.
            context.approve_tool(ToolApprovalItem(agent, item, tool_name=item.name))


class GatedTool:
    def __init__(self, run: AgentRun, tool: FunctionTool) -> None:
        self._run, self._tool = run, tool

    def copy(self) -> FunctionTool:
        tool = copy.copy(self._tool)
        tool.on_invoke_tool, tool.needs_approval = self, self._needs_approval
        return tool

    async def _needs_approval(
        self, context: RunContextWrapper[Any], arguments: dict[str, Any], call_id: str
    ) -> bool:
        run, proposal = self._run, self._proposal(arguments, call_id)
        own = await evaluate_function_tool_approval(
            self._tool, context, as_text(arguments), call_id
        )
        if own.outcome != "invoke":
            if not run.session.enforcing:
                return True
            proposal = proposal._replace(hold=_HOLD)
        try:
            run.admitted[call_id] = await admit(run.scope, ASYNC, proposal)
        except ApprovalRequired:
            return True
        except Denied as denied:
            run.admitted[call_id] = denied
        return False

    async def __call__(self, context: ToolContext[Any], arguments: str) -> Any:
        try:
            return gating.shown(self._run.scope, await self._perform(context, arguments))
        except _SubAgentPaused:
            return None
        except Blocked as blocked:
            return gating.refusal(blocked)
        except TracekitError:
            raise
        except Exception as error:
            told = await maybe_invoke_function_tool_failure_error_function(
                function_tool=self._tool, context=context, error=error
            )
            if told is None:
                raise
            return told

    async def _perform(self, context: ToolContext[Any], arguments: str) -> Any:
        run, call_id = self._run, context.tool_call_id
        proposal = self._proposal(arguments or {}, call_id)
        admitted = run.admitted.pop(call_id, None)
        if isinstance(admitted, Denied):
            raise admitted
        if admitted is None:
            # Only an interruption that was shown counts: `always_approve` covers no later call.
            if call_id in run.answers.approved:
                run.answers.approved.discard(call_id)
                gating.approve(run.session, proposal, run.answers.approver)
            admitted = await admit(run.scope, ASYNC, proposal)
        work = Work(lambda: self._invoke(context, arguments), pauses=(_SubAgentPaused,))
        return (await carry_out(run.scope, ASYNC, proposal, admitted, work)).unwrap()

    async def _invoke(self, context: ToolContext[Any], arguments: str) -> Any:
        """Run the tool with its errors raised, which the SDK would turn into results."""
        bare = set_function_tool_failure_error_function(copy.copy(self._tool), None)
        value = await bare.on_invoke_tool(context, arguments)
        if self._tool._is_agent_tool and find_scope().call in self._run.paused_calls:
            raise _SubAgentPaused
        return value

    def _proposal(self, arguments: Any, call_id: str) -> Proposal:
        function = getattr(self._tool, "__wrapped__", None)
        return gating.propose(definition(self._tool), arguments, call_id, function)
