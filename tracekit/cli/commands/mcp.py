from typing import Annotated, Any

import typer

from tracekit.cli import options
from tracekit.cli.output import warn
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
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="Serve clients by HTTP on this port. 0 picks one."),
    ] = None,
    host: Annotated[
        str,
        typer.Option(help="The address for --port. Beyond loopback, set TRACEKIT_SERVE_TOKEN."),
    ] = "127.0.0.1",
    store: options.StorePath = None,
) -> None:
    """Stand between an MCP client and a server: hide tools, and gate and record their calls.

    The client starts this command in place of the server's, or connects to its --port.
    """
    import logging
    import os
    import sys
    from contextlib import redirect_stdout

    require("mcp", "mcp")

    from tracekit.gate import load_gate
    from tracekit.harness import door
    from tracekit.integrations.mcp.target import Upstream

    logging.basicConfig(format="%(name)s: %(message)s")
    settings: dict[str, Any] = {"store": store, "role": role, "wait_s": wait_s}
    if guards is not None:
        with redirect_stdout(sys.stderr):  # standard output belongs to the protocol
            settings["guards"] = load_gate(guards)
    server = Upstream(target, headers=headers or (), accept_changes=accept_changes)

    def begin(resumed: str | None) -> door.Door:
        return door.open_session(name, id=session_id or resumed, resends=False, **settings)

    if port is None:
        from tracekit.integrations.mcp import stdio

        stdio.serve(server, begin(None))
        return
    from tracekit.integrations.mcp import http

    http.serve(
        server,
        begin,
        host=host,
        port=port,
        token=os.environ.get("TRACEKIT_SERVE_TOKEN"),
        on_ready=lambda url: warn(f"Serving MCP at {url}"),
    )
