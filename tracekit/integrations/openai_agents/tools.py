"""Sends each function tool's call through the door.

The SDK can pause only before it runs a tool, so a call is proposed in `needs_approval` and carried
out when the tool is invoked.
"""

import copy
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from agents import (
    Agent,
    FunctionTool,
    Handoff,
    ModelResponse,
    RunContextWrapper,
    Tool,
    ToolApprovalItem,
    ToolOriginType,
    handoff,
)
from agents.function_schema import function_schema
from agents.tool_context import ToolContext
from openai.types.responses import ResponseFunctionToolCall

from tracekit.errors import ApprovalRequired, Blocked, Denied, TracekitError
from tracekit.events.chat import asked_call
from tracekit.events.encoding import as_text
from tracekit.harness.door import Proposal, Work, here
from tracekit.integrations import gating
from tracekit.integrations.openai_agents.mcp_results import McpError, McpResult
from tracekit.integrations.openai_agents.names import gated_name
from tracekit.integrations.openai_agents.runs import AgentRun
from tracekit.integrations.sdk_names import private_name
from tracekit.integrations.validation import is_invalid, validated

_needs_own_approval, _origin, _report_failure, _set_failure_handler = (
    private_name("openai-agents", name)
    for name in (
        "agents.util._approvals:evaluate_function_tool_approval",
        "agents.tool:get_function_tool_origin",
        "agents.tool:maybe_invoke_function_tool_failure_error_function",
        "agents.tool:set_function_tool_failure_error_function",
    )
)

_HOLD = "needs_approval", "The tool's own needs_approval asks for a person."


class _SubAgentPaused(Exception):
    """The agent behind a tool waits for an approval, and the SDK will invoke the tool again."""


def gated(run: AgentRun, tools: list[Tool]) -> list[Tool]:
    """An agent's tools, with a gated copy in place of each function tool."""
    run.tools = {_name(run, tool): tool for tool in tools if isinstance(tool, FunctionTool)}
    return [GatedTool(run, t).copy() if isinstance(t, FunctionTool) else t for t in tools]


def definition(name: str, tool: FunctionTool) -> dict[str, Any]:
    return {"name": name, "description": tool.description, "parameters": tool.params_json_schema}


def _name(run: AgentRun, tool: FunctionTool) -> str:
    namespace = tool.qualified_name.removesuffix(tool.name).removesuffix(".")
    return gated_name(run.door, namespace, tool.name)


async def meet_strays(
    run: AgentRun, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse
) -> None:
    """Bring the calls to the gate that the SDK would keep from it."""
    handoffs = [h if isinstance(h, Handoff) else handoff(h) for h in agent.handoffs]
    for item in response.output:
        if not isinstance(item, ResponseFunctionToolCall):
            continue
        call, name = asked_call(item.model_dump()), gated_name(run.door, item.namespace, item.name)
        tool = run.tools.get(name)
        if tool is None and any(item.name == known.tool_name for known in handoffs):
            await _gate_handoff(run, Proposal(name, call.arguments or {}, call_id=call.call_id))
        elif tool is None:
            run.door.refuse(name, call.arguments, call.call_id, f"There is no tool {name!r}.")
        elif tool and tool.needs_approval is False and not isinstance(call.arguments, dict):
            # The SDK asks a person about any arguments that it cannot show to `needs_approval`.
            context.approve_tool(ToolApprovalItem(agent, item, tool_name=item.name))


async def _gate_handoff(run: AgentRun, proposal: Proposal) -> None:
    """Gate a handoff that the guards name. The SDK cannot refuse one, so a denial ends the run."""
    if any(fnmatchcase(proposal.tool, pattern) for pattern in run.door.tool_patterns - {"*"}):
        call = await run.door.apropose(proposal)
        await call.afinish("Handed off.")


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
        own = await _needs_own_approval(self._tool, context, as_text(arguments), call_id)
        if own.outcome != "invoke":
            if not run.door.enforcing:
                return True
            proposal = proposal._replace(hold=_HOLD)
        try:
            run.proposed[call_id] = await run.door.apropose(proposal)
        except ApprovalRequired:
            return True
        except Denied as denied:
            run.proposed[call_id] = denied
        return False

    async def __call__(self, context: ToolContext[Any], arguments: str) -> Any:
        try:
            return gating.shown(self._run.door, await self._perform(context, arguments))
        except _SubAgentPaused:
            return None
        except McpError as failure:
            return gating.shown(self._run.door, failure.output)
        except Blocked as blocked:
            return gating.refusal(blocked)
        except TracekitError:
            raise
        except Exception as error:
            told = await _report_failure(function_tool=self._tool, context=context, error=error)
            if told is None:
                raise
            return told

    async def _perform(self, context: ToolContext[Any], arguments: str) -> Any:
        run, call_id = self._run, context.tool_call_id
        proposal = self._proposal(arguments or {}, call_id)
        call = run.proposed.pop(call_id, None)
        if isinstance(call, Denied):
            raise call
        if call is None:
            # Only an interruption that was shown counts: `always_approve` covers no later call.
            if call_id in run.answers.approved:
                run.answers.approved.discard(call_id)
                run.door.approve(proposal, by=run.answers.approver)
            call = await run.door.apropose(proposal)
        mcp = McpResult()
        work = Work(
            lambda: self._invoke(context, arguments, mcp),
            view=mcp.recorded,
            pauses=(_SubAgentPaused,),
            restore=as_text,
        )
        return await call.arun(work)

    async def _invoke(self, context: ToolContext[Any], arguments: str, mcp: McpResult) -> Any:
        """Run the tool with its errors raised, which the SDK would turn into results."""
        bare = _set_failure_handler(copy.copy(self._tool), None)
        kind = getattr(_origin(self._tool), "type", None)
        invoked = bare.on_invoke_tool(context, arguments)
        value = await (mcp.watch(invoked) if kind == ToolOriginType.MCP else invoked)
        call = here().running_call
        if (
            kind == ToolOriginType.AGENT_AS_TOOL
            and call
            and call.event_id in self._run.paused_calls
        ):
            raise _SubAgentPaused
        return value

    @cached_property
    def _parameters(self) -> Any:
        """The pydantic model with which the SDK validates the arguments of a Python function."""
        function = getattr(self._tool, "__wrapped__", None)
        if function is None:
            return None
        schema = function_schema(function, use_docstring_info=False, strict_json_schema=False)
        return schema.params_pydantic_model

    def _proposal(self, arguments: Any, call_id: str) -> Proposal:
        name = _name(self._run, self._tool)
        valid = validated(self._parameters, arguments)
        return Proposal(
            name,
            valid,
            call_id=call_id,
            definition=definition(name, self._tool),
            function=getattr(self._tool, "__wrapped__", None),
            is_invalid=valid is arguments and is_invalid(self._parameters, arguments),
        )
