"""The server behind the proxy: how it is reached, and which of its answers are awaited."""

import asyncio
import itertools
import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
import httpx2
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared import inbound
from mcp.shared.message import ClientMessageMetadata, SessionMessage
from mcp.types import (
    CONNECTION_CLOSED,
    PROTOCOL_VERSION_META_KEY,
    ErrorData,
    JSONRPCError,
    JSONRPCMessage,
    JSONRPCNotification,
    JSONRPCRequest,
    JSONRPCResponse,
    RequestId,
)

from tracekit.errors import TracekitError

Json = dict[str, Any]
Answer = Json | ErrorData
CANCELLED = "notifications/cancelled"

_GONE = ErrorData(code=CONNECTION_CLOSED, message="The MCP server has closed the connection.")


def meta_of(params: Mapping[str, Any] | None) -> Json:
    meta = (params or {}).get("_meta")
    return meta if isinstance(meta, dict) else {}


class Server:
    """Speaks whichever generation of the protocol the client does, as it only passes that on."""

    def __init__(self, incoming: Any, outgoing: Any) -> None:
        self.version: str | None = None
        """What `initialize` settled on. The 2026 protocol names its version in each request."""
        self._incoming, self._outgoing = incoming, outgoing
        self._awaited: dict[RequestId | None, asyncio.Future[Answer]] = {}
        self._ids = (f"tracekit-{number}" for number in itertools.count())
        self._gone = False

    async def messages(self) -> AsyncIterator[JSONRPCMessage]:
        """All that the server sends until it leaves, other than the answers to `ask`."""
        with suppress(anyio.ClosedResourceError):
            async for item in self._incoming:
                if isinstance(item, Exception):  # not JSON-RPC, which the SDK has logged
                    continue
                message = item.message
                answers = isinstance(message, JSONRPCResponse | JSONRPCError)
                if not (answers and self._resolve(message)):
                    yield message
        self._gone = True
        for future in self._awaited.values():
            if not future.done():
                future.set_result(_GONE)

    async def send(self, message: JSONRPCMessage, schema: Any = None) -> None:
        """`schema` is that of the tool being called, which can mirror arguments in headers."""
        metadata = ClientMessageMetadata(headers=self._headers(message, schema))
        with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            await self._outgoing.send(SessionMessage(message, metadata))

    async def ask(self, method: str, params: Json, schema: Any = None) -> Answer:
        """Send a request under an id of the proxy's own. Cancelling this tells the server."""
        if self._gone:
            return _GONE
        request = JSONRPCRequest(jsonrpc="2.0", id=next(self._ids), method=method, params=params)
        future = self._awaited[request.id] = asyncio.Future[Answer]()
        try:
            await self.send(request, schema)
            return await future
        except asyncio.CancelledError:
            named = {"requestId": request.id}
            with anyio.move_on_after(1):  # a server that reads nothing must not hold up a time-out
                await self.send(JSONRPCNotification(jsonrpc="2.0", method=CANCELLED, params=named))
            raise
        finally:
            del self._awaited[request.id]

    def _resolve(self, reply: JSONRPCResponse | JSONRPCError) -> bool:
        future = self._awaited.get(reply.id)
        if future is not None and not future.done():
            future.set_result(reply.error if isinstance(reply, JSONRPCError) else reply.result)
        return future is not None

    def _headers(self, message: JSONRPCMessage, schema: Any) -> dict[str, str]:
        """What HTTP repeats of a message, and a client on standard input had no place for."""
        params = getattr(message, "params", None) or {}
        version = meta_of(params).get(PROTOCOL_VERSION_META_KEY)
        if not (isinstance(message, JSONRPCRequest) and isinstance(version, str)):
            return {inbound.MCP_PROTOCOL_VERSION_HEADER: self.version} if self.version else {}
        headers = {
            inbound.MCP_PROTOCOL_VERSION_HEADER: version,
            inbound.MCP_METHOD_HEADER: message.method,
        }
        name = params.get(inbound.NAME_BEARING_METHODS.get(message.method, ""))
        if isinstance(name, str):
            headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
        mirrored = inbound.x_mcp_header_map(schema)
        return headers | inbound.mcp_param_headers(mirrored, params.get("arguments") or {})


def is_url(target: Sequence[str]) -> bool:
    return target[0].startswith(("http://", "https://"))


@asynccontextmanager
async def connect(target: Sequence[str], headers: Mapping[str, str]) -> AsyncIterator[Server]:
    """Start a command with this process's environment, or reach a URL by streamable HTTP."""
    if not is_url(target):
        command = StdioServerParameters(command=target[0], args=[*target[1:]], env={**os.environ})
        async with stdio_client(command) as streams:
            yield Server(*streams)
        return
    # How long a tool may take is for the guards to say.
    timeout = httpx2.Timeout(30, read=None)
    async with (
        httpx2.AsyncClient(headers=dict(headers), timeout=timeout) as http,
        streamable_http_client(
            target[0], http_client=http, max_sse_event_size=None, keep_open_on_network_error=True
        ) as streams,
    ):
        yield Server(*streams)


def parse_headers(given: Sequence[str], target: Sequence[str]) -> dict[str, str]:
    """`Name: value` lines as a dict, with `$VARIABLE` filled in so that no token need be typed."""
    if given and not is_url(target):
        raise TracekitError("--header is for a server with a URL.")
    if not all(":" in line for line in given):
        raise TracekitError("Write a header as 'Name: value'.")
    pairs = (line.split(":", 1) for line in given)
    return {name.strip(): os.path.expandvars(value.strip()) for name, value in pairs}
