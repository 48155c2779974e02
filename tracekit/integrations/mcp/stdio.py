"""Serves one client on standard input and output."""

import asyncio
import itertools
import signal
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import redirect_stdout, suppress
from typing import Any, cast

import anyio
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage
from mcp.types import JSONRPCMessage

from tracekit.errors import TracekitError
from tracekit.harness.door import Door
from tracekit.integrations.mcp.proxy import connect
from tracekit.integrations.mcp.surrogates import mended
from tracekit.integrations.mcp.target import Upstream


def serve(target: Upstream, door: Door) -> None:
    """Relay until the client leaves or a signal comes. Raises if the server leaves first."""
    if failure := asyncio.run(_serve(target, door)):
        raise failure


async def _serve(target: Upstream, door: Door) -> TracekitError | None:
    """A failure is returned, as the SDK's task group would wrap it."""
    lines: asyncio.Queue[str] = asyncio.Queue()
    failure = None
    async with stdio_server(stdin=cast(Any, _read_stdin(lines))) as (incoming, outgoing), outgoing:
        client = _Client(incoming, outgoing)
        with suppress(NotImplementedError):  # Windows
            for number in (signal.SIGTERM, signal.SIGINT):
                asyncio.get_running_loop().add_signal_handler(number, client.left.set)
        try:
            with redirect_stdout(sys.stderr):  # a guard that prints
                await connect(client, target, door)
        except TracekitError as error:
            failure = error
        lines.put_nowait("")
        async for _ in incoming:  # what the client sent too late
            pass
    return failure


class _Client:
    def __init__(self, incoming: Any, outgoing: Any) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self.left = asyncio.Event()

    async def messages(self) -> AsyncIterator[JSONRPCMessage]:
        async for item in self._incoming:
            if not isinstance(item, Exception):  # not JSON-RPC, which the SDK has answered
                yield item.message

    async def send(self, message: JSONRPCMessage) -> None:
        with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            await self._outgoing.send(SessionMessage(message))


async def _read_stdin(lines: asyncio.Queue[str]) -> AsyncIterator[str]:
    """Standard input, until an empty string. The SDK's reader would outwait a server that left."""
    loop = asyncio.get_running_loop()

    def read() -> None:
        source = open(0, "rb", closefd=False)  # noqa: SIM115
        with suppress(RuntimeError):  # the loop has closed
            for line in itertools.chain(source, [b""]):
                loop.call_soon_threadsafe(lines.put_nowait, mended(line).decode(errors="replace"))

    threading.Thread(target=read, daemon=True).start()
    while line := await lines.get():
        yield line
