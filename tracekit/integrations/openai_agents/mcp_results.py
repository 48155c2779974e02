"""Reads an MCP tool's result as its server gave it.

The SDK passes on only content blocks, without `isError` or the structured content. So each
server's `call_tool` is wrapped. The wrapper does nothing outside a gated call.
"""

import functools
import sys
from collections.abc import Awaitable
from contextvars import ContextVar
from typing import Any

from tracekit.errors import OutcomeUnknown
from tracekit.events.encoding import as_text, snapshot
from tracekit.harness.door import ToolFailed
from tracekit.integrations.content import mcp_value, unwrapped

_WATCHING: "ContextVar[McpResult | None]" = ContextVar("tracekit_mcp_result", default=None)
_watched: set[type] = set()


class McpError(ToolFailed):
    """A result with `isError`. `output` is what the SDK made of it for the model."""

    def __init__(self, text: str, output: Any) -> None:
        super().__init__(text)
        self.output = output


class McpResult:
    """The result of one call, if an MCP server gave it."""

    def __init__(self) -> None:
        self.raw: dict[str, Any] | None = None

    async def watch(self, invocation: Awaitable[Any]) -> Any:
        """Await an MCP tool's output. Raises `McpError` if the server says that it failed."""
        from mcp import MCPError
        from mcp.types import REQUEST_TIMEOUT

        token = _WATCHING.set(self)
        try:
            output = await invocation
        except MCPError as error:
            if error.code == REQUEST_TIMEOUT:
                raise OutcomeUnknown(str(error)) from error
            raise
        finally:
            _WATCHING.reset(token)
        if self.raw is not None and self.raw.get("isError"):
            raise McpError(as_text(mcp_value(self.raw)), output)
        return output

    def recorded(self, output: Any) -> Any:
        """What guards read of any tool's output."""
        return unwrapped(snapshot(output)) if self.raw is None else mcp_value(self.raw)


def watch_mcp_servers() -> None:
    """Wrap `call_tool` in every class of server that exists by now."""
    module = sys.modules.get("agents.mcp.server")  # without it there is no server
    classes = [] if module is None else [module.MCPServer]
    while classes:
        kind = classes.pop()
        classes += kind.__subclasses__()
        if kind not in _watched and "call_tool" in vars(kind):
            _watched.add(kind)
            kind.call_tool = _noting_result(kind.call_tool)


def _noting_result(original: Any) -> Any:
    @functools.wraps(original)
    async def call_tool(*args: Any, **how: Any) -> Any:
        result = await original(*args, **how)
        if (watching := _WATCHING.get()) is not None:
            watching.raw = result.model_dump(mode="json", by_alias=True, exclude_none=True)
        return result

    return call_tool
