"""Sends each tool call of a Pydantic AI agent through the door."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import Any

import pydantic_ai
from pydantic_ai import CallDeferred, RunContext, ToolReturn
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.toolsets import ToolsetTool, WrapperToolset

from tracekit.errors import ApprovalRequired, Denied
from tracekit.events.encoding import as_text, snapshot
from tracekit.harness.door import Proposal, ToolFailed, Work, here
from tracekit.integrations import gating
from tracekit.integrations.content import split_content, with_content

FRAMEWORK = "Pydantic AI"
KEY = "tracekit"
"""Our key in the metadata of a deferred call."""

_PAUSES = (pydantic_ai.ApprovalRequired, CallDeferred)


@dataclass
class RunCalls:
    """What one run knows about its calls, by call id."""

    approvers: dict[str, str] = field(default_factory=dict)
    validated: dict[str, dict[str, Any]] = field(default_factory=dict)
    deferrals: dict[str | None, CallDeferred] = field(default_factory=dict)
    """What a validator raised to hand its call to the application. It waits for the gate."""
    proposed: set[str | None] = field(default_factory=set)

    async def gate(
        self,
        ctx: RunContext[Any],
        tool: ToolDefinition,
        arguments: dict[str, Any],
        body: Callable[[], Awaitable[Any]],
        function: Any = None,
    ) -> Any:
        """Run a call if the door lets it, and give what the model is to read."""
        door, call_id = here(), ctx.tool_call_id
        declared = _as_declared(snapshot(arguments), tool)
        proposal = Proposal(
            tool.name, declared, call_id=call_id, definition=definition(tool), function=function
        )
        self.proposed.add(call_id)
        if ctx.tool_call_approved and KEY not in (ctx.tool_call_metadata or {}):
            approver = gating.approver_name(self.approvers.get(call_id or ""), FRAMEWORK)
            door.approve(proposal, by=approver)
        work = Work(body, view=recorded, pauses=_PAUSES, restore=_restored)
        try:
            return gating.shown(door, await door.arun(proposal, work))
        except ApprovalRequired as waiting:
            raise pydantic_ai.ApprovalRequired({KEY: waiting.refusal()}) from None
        except Denied as denied:
            return denied.refusal()
        except ToolFailed as earlier:
            raise pydantic_ai.ToolFailed(str(earlier)) from None


@dataclass
class GatedToolset(WrapperToolset[Any]):
    """The framework hands an external tool's call to the application without calling a toolset.

    So each is offered as a function that defers its call, which it does only once it is allowed.
    """

    calls: RunCalls
    external: set[str] = field(default_factory=set)

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        tools = dict(await super().get_tools(ctx))
        self.external.difference_update(tools)
        for name, tool in tools.items():
            if tool.tool_def.kind == "external":
                self.external.add(name)
                tools[name] = replace(tool, tool_def=replace(tool.tool_def, kind="function"))
        return tools

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        deferral = self.calls.deferrals.pop(ctx.tool_call_id, None)

        async def body() -> Any:
            if deferral is not None or name in self.external:
                raise deferral or CallDeferred()
            return await self.wrapped.call_tool(name, tool_args, ctx, tool)

        return await self.calls.gate(ctx, tool.tool_def, tool_args, body, _function(tool))


def definition(tool: ToolDefinition) -> dict[str, Any]:
    schema = tool.parameters_json_schema
    return {"name": tool.name, "description": tool.description, "parameters": schema}


def recorded(value: Any) -> Any:
    """All that the model gets of a result. A `ToolReturn` can have content beside its value."""
    if not isinstance(value, ToolReturn):
        return value
    if not value.content:
        return value.return_value
    return with_content(snapshot(value.return_value), value.content)


def _restored(result: Any) -> Any:
    value, content = split_content(result)
    return value if content is None else ToolReturn(value, content=as_text(content))


def _as_declared(validated: dict[str, Any], tool: ToolDefinition) -> dict[str, Any]:
    """The arguments that the function will get, in the shape of the tool's schema."""
    declared = tool.parameters_json_schema.get("properties", {})
    if not isinstance(validated, dict):  # an external tool's are not validated
        return validated
    if len(validated) == 1 and declared:
        # The fields of a function's only parameter are offered as the tool's own.
        [(key, only)] = validated.items()
        if isinstance(only, dict) and key not in declared:
            validated = only
    nullable = (key for key, schema in declared.items() if isinstance(schema, dict))
    unset = [key for key in nullable if declared[key].get("default", ...) is None]
    return {key: value for key, value in validated.items() if value is not None or key not in unset}


def _function(tool: Any) -> Any:
    """The Python function behind a tool. Without it, a tool with a sandbox profile is refused."""
    while hasattr(tool, "source_tool"):
        tool = tool.source_tool
    schema = getattr(getattr(tool, "call_func", None), "__self__", None)
    return getattr(schema, "function", None)
