"""One connection through the proxy: a client, the server and their session."""

import asyncio

from tracekit.errors import TracekitError
from tracekit.harness.door import Door
from tracekit.integrations.mcp.catalog import ToolCatalog
from tracekit.integrations.mcp.relay import Client, Relay
from tracekit.integrations.mcp.target import Upstream

_DRAIN_S = 1


async def connect(client: Client, target: Upstream, door: Door) -> None:
    """Relay until the client leaves, and close the session. Raises if the server leaves first."""
    try:
        catalog = ToolCatalog(door, target.words, target.accept_changes)
        async with target.connect() as server:
            server_stayed = await _run(Relay(client, server, door, catalog), client)
        if not server_stayed:
            raise TracekitError("The MCP server has closed the connection.")
    except BaseException as error:
        await door.aclose(error)
        raise
    await door.aclose()


async def _run(relay: Relay, client: Client) -> bool:
    """Whether the server stayed to the end."""
    listening = [asyncio.create_task(job) for job in (relay.from_client(), client.left.wait())]
    server = asyncio.create_task(relay.from_server())
    done, _ = await asyncio.wait([*listening, server], return_when=asyncio.FIRST_COMPLETED)
    for task in listening:
        task.cancel()
    await relay.drain(_DRAIN_S)
    server.cancel()
    for task in done:
        task.result()
    return done != {server}
