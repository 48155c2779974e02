from typing import Annotated, Any

import typer

from tracekit.cli import options
from tracekit.errors import require


def command(
    agent: Annotated[
        list[str], typer.Argument(metavar="-- AGENT...", help="The command that starts the agent.")
    ],
    guards: options.OptionalGuards = None,
    role: options.Role = None,
    name: Annotated[str, typer.Option("--name", help="The sessions' name.")] = "acp",
    store: options.StorePath = None,
) -> None:
    """Stand between an editor and a coding agent: gate and record its files, terminals and tools.

    The editor starts this command in place of the agent's. Both speak the Agent Client Protocol.
    """
    import logging
    import sys
    from contextlib import redirect_stdout

    require("acp", "acp")

    from tracekit.gate import load_gate
    from tracekit.harness import door
    from tracekit.integrations.acp.proxy import serve
    from tracekit.store import Store

    logging.basicConfig(format="%(name)s: %(message)s")
    settings: dict[str, Any] = {"store": Store(store), "role": role}
    if guards is not None:
        with redirect_stdout(sys.stderr):  # standard output belongs to the protocol
            settings["guards"] = load_gate(guards)

    def begin(session_id: str, cwd: str) -> door.Door:
        context = {"cwd": cwd}
        return door.open_session(name, id=session_id, context=context, resends=False, **settings)

    serve(agent, settings["store"], begin)
