"""How the server behind the proxy is reached."""

import os
import shutil
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import httpx2
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client

from tracekit.errors import TracekitError
from tracekit.events.encoding import parse_result
from tracekit.integrations.mcp.server import Server
from tracekit.integrations.mcp.surrogates import MENDED_UTF8, mend_response


class Upstream:
    """A command or a URL. `headers` are `Name: value` lines, in which `$VARIABLE` is filled in."""

    def __init__(
        self, words: Sequence[str], *, headers: Sequence[str] = (), accept_changes: bool = False
    ) -> None:
        self.words, self.accept_changes = list(words), accept_changes
        self._is_url = words[0].startswith(("http://", "https://"))
        if self._is_url and len(words) > 1:
            raise TracekitError("A URL takes no arguments. Put tracekit's options before it.")
        if not self._is_url and shutil.which(words[0]) is None:
            raise TracekitError(f"There is no program {words[0]!r} to start as the MCP server.")
        if headers and not self._is_url:
            raise TracekitError("--header is for a server with a URL.")
        if not all(":" in line for line in headers):
            raise TracekitError("Write a header as 'Name: value'.")
        pairs = (line.split(":", 1) for line in headers)
        self._headers = {name.strip(): os.path.expandvars(value.strip()) for name, value in pairs}

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Server]:
        """Start the command with this process's environment, or reach the URL."""
        first, *args = self.words
        if not self._is_url:
            command = StdioServerParameters(
                command=first, args=args, env=dict(os.environ), encoding=MENDED_UTF8
            )
            async with stdio_client(command) as streams:
                yield Server(*streams)
            return
        http = httpx2.AsyncClient(
            headers=self._headers,
            timeout=httpx2.Timeout(30, read=None),  # the guards say how long a tool may take
            event_hooks={
                "request": [_initialize_without_session],
                "response": [mend_response, _report_lost_session],
            },
        )
        async with (
            http,
            streamable_http_client(
                first, http_client=http, max_sse_event_size=None, keep_open_on_network_error=True
            ) as streams,
        ):
            yield Server(*streams)


async def _initialize_without_session(request: httpx2.Request) -> None:
    """The SDK would send the id of a lost session with the request for a new one."""
    if b'"initialize"' in (body := await request.aread()):
        message = parse_result(body.decode())
        if isinstance(message, dict) and message.get("method") == "initialize":
            request.headers.pop(MCP_SESSION_ID, None)


async def _report_lost_session(response: httpx2.Response) -> None:
    """The protocol says 404 for an unknown session. Many JavaScript servers say 400."""
    refused = response.status_code == 400 and MCP_SESSION_ID in response.request.headers
    if refused and b"session" in (await response.aread()).lower():
        response.status_code = 404
