import os
from typing import Annotated

import typer

from tracekit.cli.options import StorePath
from tracekit.cli.output import warn


def command(
    guards: Annotated[
        str | None,
        typer.Option(
            "--guards",
            help="A guards file, path/to/file.py:function, or exec:COMMAND. Without it, only OTLP "
            "is served.",
        ),
    ] = None,
    host: Annotated[
        str,
        typer.Option(help="The address to listen on. Beyond loopback, set TRACEKIT_SERVE_TOKEN."),
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 4318,
    store: StorePath = None,
) -> None:
    """Gate agents in any language over HTTP, and receive OpenTelemetry spans over OTLP/HTTP.

    A reply comes once its events are on disk. Answering approvals takes TRACEKIT_APPROVER_TOKEN.
    """
    from tracekit.gate import load_gate
    from tracekit.integrations.http.server import Server
    from tracekit.store import Store

    server = Server(
        Store(store),
        None if guards is None else load_gate(guards),
        token=os.environ.get("TRACEKIT_SERVE_TOKEN"),
        approver_token=os.environ.get("TRACEKIT_APPROVER_TOKEN"),
    )
    doing = "Receiving OTLP" if guards is None else "Gating agents and receiving OTLP"
    server.serve_at(host, port, on_ready=lambda url: warn(f"{doing} at {url}"))
