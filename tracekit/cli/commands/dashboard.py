from typing import Annotated

import typer

from tracekit.cli.options import StorePath
from tracekit.cli.output import show


def command(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8501,
    host: Annotated[
        str,
        typer.Option(
            help="The address to listen on. Beyond loopback it is read-only without sign-in."
        ),
    ] = "127.0.0.1",
    guards: Annotated[
        str | None,
        typer.Option(help="Guards for What if and drift, besides those that sessions recorded."),
    ] = None,
    store: StorePath = None,
) -> None:
    """Serve the dashboard: replay incidents, try guards, and answer approvals."""
    from tracekit.dashboards.server import serve
    from tracekit.store import Store

    serve(Store(store), host=host, port=port, guards=guards, announce=show)
