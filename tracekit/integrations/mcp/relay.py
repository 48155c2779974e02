"""Passes messages both ways as they are, and takes out the two requests about tools."""

import asyncio
import logging
from collections.abc import AsyncIterator, Coroutine
from typing import Any, Protocol

from mcp.types import (
    INTERNAL_ERROR,
    ErrorData,
    JSONRPCError,
    JSONRPCMessage,
    JSONRPCNotification,
    JSONRPCRequest,
    JSONRPCResponse,
    RequestId,
)

from tracekit.harness.door import Door, describe_error
from tracekit.integrations.mcp.calls import Calls, ProxiedCall
from tracekit.integrations.mcp.catalog import ToolCatalog
from tracekit.integrations.mcp.server import CANCELLED, TOOLS_CHANGED, Answer, Server
from tracekit.text import printable

_log = logging.getLogger("tracekit.mcp")


class Client(Protocol):
    left: asyncio.Event
    """Set to end the connection while `messages` goes on."""

    def messages(self) -> AsyncIterator[JSONRPCMessage]: ...

    async def send(self, message: JSONRPCMessage) -> None: ...


class Relay:
    def __init__(self, client: Client, server: Server, door: Door, catalog: ToolCatalog) -> None:
        self._client, self._server, self._catalog = client, server, catalog
        self._calls = Calls(door, server, catalog, self._reply)
        self._passed: dict[RequestId | None, str] = {}
        """The methods of the client's requests that the server may answer directly."""
        self._open: dict[ProxiedCall, asyncio.Task[None]] = {}

    async def from_client(self) -> None:
        """Until the client leaves."""
        async for message in self._client.messages():
            if isinstance(message, JSONRPCRequest):
                await self._request(message)
            elif not (isinstance(message, JSONRPCNotification) and self._keeps(message)):
                await self._server.send(message)

    async def from_server(self) -> None:
        """Until the server leaves."""
        async for message in self._server.messages():
            if isinstance(message, JSONRPCResponse | JSONRPCError):
                # Any other answer would be a result or a list of tools that goes around the gate.
                method = self._passed.pop(message.id, None)
                if method is None:
                    continue
                if method == "initialize" and isinstance(message, JSONRPCResponse):
                    self._hear_handshake(message.result)
            elif message.method == TOOLS_CHANGED:
                self._catalog.tools.clear()
            await self._client.send(message)

    async def drain(self, timeout_s: float) -> None:
        """Give what is open so long to be answered, then cancel it, which goes on record."""
        if self._open:
            await asyncio.wait(self._open.values(), timeout=timeout_s)
        tasks = list(self._open.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _request(self, request: JSONRPCRequest) -> None:
        exchange = ProxiedCall(request)
        if request.method == "tools/list":
            self._start(exchange, self._list(exchange))
        elif request.method != "tools/call":
            self._passed[request.id] = request.method
            await self._server.send(request)
        elif not any(other.take_up(request) for other in self._open):
            self._start(exchange, self._calls.answer(exchange))

    def _keeps(self, notification: JSONRPCNotification) -> bool:
        """Whether a notification ends here, as does a call that is sent as one."""
        if notification.method == CANCELLED:
            named = (notification.params or {}).get("requestId")
            for exchange, task in self._open.items():
                if named is not None and exchange.request_id == named:
                    task.cancel()
                    return True
        return notification.method == "tools/call"

    def _start(self, exchange: ProxiedCall, work: Coroutine[Any, Any, Answer]) -> None:
        task = self._open[exchange] = asyncio.create_task(self._answer(exchange, work))
        task.add_done_callback(lambda _: (self._open.pop(exchange), work.close()))

    async def _answer(self, exchange: ProxiedCall, work: Coroutine[Any, Any, Answer]) -> None:
        try:
            answer = await work
        except Exception as error:  # an unwritable store, say: the client must not be left waiting
            _log.error(printable(describe_error(error)))
            answer = ErrorData(code=INTERNAL_ERROR, message=f"tracekit: {describe_error(error)}")
        if exchange.request_id is not None:
            await self._reply(exchange.request_id, answer)

    async def _list(self, exchange: ProxiedCall) -> Answer:
        page = await self._server.ask("tools/list", exchange.params)
        if isinstance(page, ErrorData):
            return page
        shown = {**page, "tools": self._catalog.take(page.get("tools"))}
        # The list now depends on the role, so no cache may hand it to another.
        return {**shown, "cacheScope": "private"} if "cacheScope" in page else shown

    def _hear_handshake(self, result: dict[str, Any]) -> None:
        self._server.version = str(result.get("protocolVersion"))
        if isinstance(capabilities := result.get("capabilities"), dict):
            capabilities.pop("tasks", None)  # the result of a task would come with no gate

    async def _reply(self, request_id: RequestId, answer: Answer) -> None:
        if isinstance(answer, ErrorData):
            await self._client.send(JSONRPCError(jsonrpc="2.0", id=request_id, error=answer))
        else:
            await self._client.send(JSONRPCResponse(jsonrpc="2.0", id=request_id, result=answer))
