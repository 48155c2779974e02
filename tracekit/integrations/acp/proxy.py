"""Starts the agent, and relays between it and the editor on standard input and output."""

import asyncio
import os
import signal
import stat
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress

from acp import spawn_stdio_transport, stdio_streams

from tracekit.errors import TracekitError
from tracekit.integrations.acp.peer import MAX_MESSAGE_BYTES, Peer
from tracekit.integrations.acp.relay import OpenSession, Relay
from tracekit.store import Store

_LAST_WORDS_S = 2
"""How long the agent may go on sending once the editor has closed its side."""


def serve(command: Sequence[str], store: Store, open_session: OpenSession) -> None:
    """Relay until the editor leaves or a signal comes. Raises if the agent leaves first."""
    if not all(stat.S_ISFIFO(m) or stat.S_ISSOCK(m) for m in (os.fstat(n).st_mode for n in (0, 1))):
        raise TracekitError(
            "Standard input and output are not pipes. Have your editor start this command in place "
            "of the agent's."
        )
    asyncio.run(_serve(command, store, open_session))


async def connect(relay: Relay, agent: Peer, stop: asyncio.Event) -> None:
    """Relay until either side leaves or `stop` is set, and close the sessions."""
    from_editor, from_agent, _ = tasks = [
        asyncio.create_task(job) for job in (relay.from_editor(), relay.from_agent(), stop.wait())
    ]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()
        if done == {from_agent}:
            raise TracekitError("The agent has closed the connection.")
        if from_editor in done:
            agent.close()
            await asyncio.wait([from_agent], timeout=_LAST_WORDS_S)
    except BaseException as error:
        await _end(tasks, relay, error)
        raise
    await _end(tasks, relay, None)


async def _end(
    tasks: Sequence[asyncio.Task[object]], relay: Relay, error: BaseException | None
) -> None:
    for task in tasks:
        task.cancel()
    await relay.close(error)


async def _serve(command: Sequence[str], store: Store, open_session: OpenSession) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    # These can hold the approver's token and the journal's password.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("TRACEKIT_")}
    started = spawn_stdio_transport(*command, env=environment, limit=MAX_MESSAGE_BYTES)
    async with started as (reader, writer, _):
        editor_reader, editor_writer = await stdio_streams(MAX_MESSAGE_BYTES)
        editor, agent = Peer("editor", editor_reader, editor_writer), Peer("agent", reader, writer)
        try:
            with redirect_stdout(sys.stderr):  # a guard that prints
                await connect(Relay(editor, agent, store, open_session), agent, stop)
        finally:
            editor.close()
            with suppress(ConnectionError, TimeoutError):
                await asyncio.wait_for(editor_writer.wait_closed(), _LAST_WORDS_S)
