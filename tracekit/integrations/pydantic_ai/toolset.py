"""Sends each tool call of a Pydantic AI agent down the harness's path."""

from dataclasses import dataclass
from typing import Any

import pydantic_ai
from pydantic_ai import RunContext, ToolReturn
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.toolsets import ToolsetTool, WrapperToolset

from tracekit.errors import ApprovalRequired, Denied
from tracekit.events.encoding import snapshot
from tracekit.harness.execution import ToolFailed, Work, perform
from tracekit.harness.runtime import ASYNC
from tracekit.harness.scope import find_scope
from tracekit.integrations import gating

FRAMEWORK = "Pydantic AI"
KEY = "tracekit"
"""Our key in the metadata of a deferred call."""

_PAUSES = (pydantic_ai.ApprovalRequired, pydantic_ai.CallDeferred)


@dataclass
class GatedToolset(WrapperToolset[Any]):
    approvers: dict[str, str]

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        scope, call_id = find_scope(), ctx.tool_call_id
        arguments = _as_declared(snapshot(tool_args), tool.tool_def)
        proposal = gating.propose(definition(tool.tool_def), arguments, call_id, _function(tool))
        if ctx.tool_call_approved and KEY not in (ctx.tool_call_metadata or {}):
            approver = gating.approver_name(self.approvers.get(call_id or ""), FRAMEWORK)
            gating.approve(scope.session, proposal, approver)
        work = Work(
            lambda: self.wrapped.call_tool(name, tool_args, ctx, tool), None, _view, _PAUSES
        )
        try:
            return gating.shown(scope, (await perform(scope, ASYNC, proposal, work)).unwrap())
        except ApprovalRequired as waiting:
            raise pydantic_ai.ApprovalRequired({KEY: waiting.refusal()}) from None
        except Denied as denied:
            return denied.refusal()
        except ToolFailed as earlier:
            raise pydantic_ai.ToolFailed(str(earlier)) from None


def definition(tool: ToolDefinition) -> dict[str, Any]:
    schema = tool.parameters_json_schema
    return {"name": tool.name, "description": tool.description, "parameters": schema}


def _as_declared(validated: dict[str, Any], tool: ToolDefinition) -> dict[str, Any]:
    """The arguments that the function will get, in the shape of the tool's schema."""
    declared = tool.parameters_json_schema.get("properties", {})
    if len(validated) == 1 and declared:
        # The fields of a function's only parameter are offered as the tool's own.
        [(key, only)] = validated.items()
        if isinstance(only, dict) and key not in declared:
            validated = only
    unset = [key for key, schema in declared.items() if schema.get("default", ...) is None]
    return {key: value for key, value in validated.items() if value is not None or key not in unset}


def _function(tool: Any) -> Any:
    while hasattr(tool, "source_tool"):
        tool = tool.source_tool
    schema = getattr(getattr(tool, "call_func", None), "__self__", None)
    return getattr(schema, "function", None)


def _view(value: Any) -> Any:
    return value.return_value if isinstance(value, ToolReturn) else value
