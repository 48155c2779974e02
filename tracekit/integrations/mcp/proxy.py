"""Runs the proxy on standard input and output, as one session."""

import asyncio
import itertools
import shutil
import signal
import sys
import threading
from collections.abc import AsyncIterator, Sequence
from contextlib import redirect_stdout, suppress
from typing import Any, cast

from mcp.server.stdio import stdio_server

from tracekit.errors import TracekitError
from tracekit.harness.lifecycle import close_session
from tracekit.harness.live import LiveSession
from tracekit.integrations.mcp.catalog import Catalog
from tracekit.integrations.mcp.relay import Client, Relay
from tracekit.integrations.mcp.server import connect, is_url, parse_headers

_DRAIN_S = 1


def serve(
    session: LiveSession,
    target: Sequence[str],
    *,
    headers: Sequence[str] = (),
    accept_changes: bool = False,
) -> None:
    """Relay until the client leaves, and close the session. Raises if the server leaves first."""
    # Calls here are no batch of one step, which a resumed agent would send all over again.
    session.siblings.clear()
    try:
        if is_url(target) and len(target) > 1:
            raise TracekitError("A URL takes no arguments. Put tracekit's options before it.")
        if not is_url(target) and shutil.which(target[0]) is None:
            raise TracekitError(f"There is no program {target[0]!r} to start as the MCP server.")
        catalog = Catalog(session, target, accept_changes)
        if not asyncio.run(_relay(session, catalog, target, parse_headers(headers, target))):
            raise TracekitError("The MCP server has closed the connection.")
    except BaseException as error:
        close_session(session, error)
        raise
    close_session(session)


async def _relay(
    session: LiveSession, catalog: Catalog, target: Sequence[str], headers: dict[str, str]
) -> bool:
    """Whether the server stayed to the end."""
    lines: asyncio.Queue[str] = asyncio.Queue()
    async with stdio_server(stdin=cast(Any, _read_stdin(lines))) as (incoming, outgoing):
        with redirect_stdout(sys.stderr):  # a guard that prints
            async with outgoing, connect(target, headers) as server:
                stayed = await _run(Relay(Client(incoming, outgoing), server, session, catalog))
                lines.put_nowait("")
                async for _ in incoming:  # what the client sent too late
                    pass
    return stayed


async def _run(relay: Relay) -> bool:
    client = asyncio.create_task(relay.from_client())
    server = asyncio.create_task(relay.from_server())
    with suppress(NotImplementedError):  # Windows
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, client.cancel)
    done, _ = await asyncio.wait([client, server], return_when=asyncio.FIRST_COMPLETED)
    client.cancel()
    await relay.drain(_DRAIN_S)
    server.cancel()
    for task in done:
        if not task.cancelled():
            task.result()
    return client in done


async def _read_stdin(lines: asyncio.Queue[str]) -> AsyncIterator[str]:
    """Standard input, until an empty string. The SDK's reader would outwait a server that left."""
    loop = asyncio.get_running_loop()

    def read() -> None:
        source = open(0, encoding="utf-8", errors="replace", closefd=False)  # noqa: SIM115
        with suppress(RuntimeError):  # the loop has closed
            for line in itertools.chain(source, [""]):
                loop.call_soon_threadsafe(lines.put_nowait, line)

    threading.Thread(target=read, daemon=True).start()
    while line := await lines.get():
        yield line
