"""The server behind the proxy: which of its answers are awaited, and what if it forgets us."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import anyio
from mcp.shared import inbound
from mcp.shared.exceptions import SessionNotFoundError
from mcp.shared.message import ClientMessageMetadata, SessionMessage
from mcp.types import (
    CONNECTION_CLOSED,
    INVALID_REQUEST,
    PROTOCOL_VERSION_META_KEY,
    ErrorData,
    JSONRPCError,
    JSONRPCMessage,
    JSONRPCNotification,
    JSONRPCRequest,
    JSONRPCResponse,
    RequestId,
)

Json = dict[str, Any]
Answer = Json | ErrorData
CANCELLED = "notifications/cancelled"
TOOLS_CHANGED = "notifications/tools/list_changed"

GONE = ErrorData(code=CONNECTION_CLOSED, message="The MCP server has closed the connection.")
RENEWED = ErrorData(code=INVALID_REQUEST, message="The MCP server had lost the session.")
"""The answer to a tool call that did not run. It can be sent again, in the new session."""


class _Sent(NamedTuple):
    request: JSONRPCRequest
    renewals: int
    """How often the session had been renewed by then."""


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
        self._handshake: Json | None = None
        self._unanswered: dict[RequestId | None, _Sent] = {}
        self._renewals = 0
        self._renewing = asyncio.Lock()
        self._heard: asyncio.Queue[JSONRPCMessage | None] = asyncio.Queue(1)

    async def messages(self) -> AsyncIterator[JSONRPCMessage]:
        """All that the server sends until it leaves, other than the answers to `ask`."""
        reading = asyncio.create_task(self._read())
        try:
            while (message := await self._heard.get()) is not None:
                if not self._resolve(message):
                    yield message
        finally:
            reading.cancel()
        self._gone = True
        for future in self._awaited.values():
            if not future.done():
                future.set_result(GONE)

    async def send(self, message: JSONRPCMessage, schema: Any = None) -> None:
        """`schema` is that of the tool being called, which can mirror arguments in headers."""
        if isinstance(message, JSONRPCRequest):
            self._unanswered[message.id] = _Sent(message, self._renewals)
            if message.method == "initialize":
                self._handshake = message.params
        elif isinstance(message, JSONRPCNotification) and message.method == CANCELLED:
            with suppress(TypeError):  # an id that is no id
                self._unanswered.pop((message.params or {}).get("requestId"), None)
        await self._write(message, schema)

    async def ask(self, method: str, params: Json, schema: Any = None) -> Answer:
        """Send a request under an id of the proxy's own. Cancelling this tells the server."""
        if self._gone:
            return GONE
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

    async def _read(self) -> None:
        recoveries: set[asyncio.Task[None]] = set()
        with suppress(anyio.ClosedResourceError):
            async for item in self._incoming:
                if isinstance(item, Exception):  # not JSON-RPC, which the SDK has logged
                    continue
                message = item.message
                answers = isinstance(message, JSONRPCResponse | JSONRPCError)
                sent = self._unanswered.pop(message.id, None) if answers else None
                if sent and getattr(item.metadata, "error_type", None) is SessionNotFoundError:
                    recoveries.add(task := asyncio.create_task(self._recover(sent, message)))
                    task.add_done_callback(recoveries.discard)
                else:
                    await self._heard.put(message)
        await self._heard.put(None)

    async def _recover(self, sent: _Sent, refusal: JSONRPCError) -> None:
        """Begin a new session, as the protocol demands, and send a refused request once more."""
        async with self._renewing:
            if sent.renewals == self._renewals:
                await self._renew()
        if sent.renewals == self._renewals:
            await self._heard.put(refusal)
        elif sent.request.method == "tools/call":  # the tool may be another one by now
            await self._heard.put(refusal.model_copy(update={"error": RENEWED}))
        else:
            await self._write(sent.request)

    async def _renew(self) -> None:
        if self._handshake and isinstance(await self.ask("initialize", self._handshake), dict):
            await self._write(
                JSONRPCNotification(jsonrpc="2.0", method="notifications/initialized")
            )
            self._renewals += 1
            await self._heard.put(JSONRPCNotification(jsonrpc="2.0", method=TOOLS_CHANGED))

    async def _write(self, message: JSONRPCMessage, schema: Any = None) -> None:
        metadata = ClientMessageMetadata(headers=self._headers(message, schema))
        with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            await self._outgoing.send(SessionMessage(message, metadata))

    def _resolve(self, reply: JSONRPCMessage) -> bool:
        """Hand an answer to the `ask` that waits for it, and say whether there is one."""
        if not isinstance(reply, JSONRPCResponse | JSONRPCError):
            return False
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
