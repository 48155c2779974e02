from typing import Annotated

import typer

from tracekit.cli import options
from tracekit.errors import require


def command(
    target: Annotated[
        list[str],
        typer.Argument(metavar="-- COMMAND... | URL", help="The MCP server to start or reach."),
    ],
    guards: options.OptionalGuards = None,
    role: options.Role = None,
    name: Annotated[str, typer.Option("--name", help="The session's name.")] = "mcp",
    session_id: Annotated[
        str | None, typer.Option("--session", help="The id of a session to start or resume.")
    ] = None,
    wait_s: Annotated[
        float, typer.Option("--wait-s", min=0, help="Seconds that a call waits for its approval.")
    ] = 0,
    headers: Annotated[
        list[str] | None,
        typer.Option(
            "--header", help="'Name: value' for a URL. $VARIABLE is filled in. Repeatable."
        ),
    ] = None,
    accept_changes: Annotated[
        bool,
        typer.Option("--accept-changes", help="Flag a changed tool, but do not hold its calls."),
    ] = False,
    store: options.StorePath = None,
) -> None:
    """Stand between an MCP client and a server: hide tools, and gate and record their calls.

    The client starts this command in place of the server's.
    """
    import logging
    import sys
    from contextlib import redirect_stdout

    require("mcp", "mcp")

    from tracekit.gate import load_gate
    from tracekit.harness.lifecycle import open_session
    from tracekit.integrations.mcp.proxy import serve
    from tracekit.store import Store

    logging.basicConfig(format="%(name)s: %(message)s")
    with redirect_stdout(sys.stderr):  # standard output belongs to the protocol
        gate = None if guards is None else load_gate(guards)
    session = open_session(
        name, store=Store(store), gate=gate, id=session_id, role=role, wait_s=wait_s
    )
    serve(session, target, headers=headers or (), accept_changes=accept_changes)
