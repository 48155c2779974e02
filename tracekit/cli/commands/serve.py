import os
from typing import Annotated

import typer

from tracekit.cli.options import StorePath
from tracekit.cli.output import warn


def command(
    host: Annotated[
        str,
        typer.Option(help="The address to listen on. Beyond loopback, set TRACEKIT_SERVE_TOKEN."),
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 4318,
    store: StorePath = None,
) -> None:
    """Receive OpenTelemetry spans over OTLP/HTTP, and acknowledge them once they are on disk."""
    from tracekit.integrations.otel.server import serve
    from tracekit.store import Store

    serve(
        Store(store),
        host=host,
        port=port,
        token=os.environ.get("TRACEKIT_SERVE_TOKEN"),
        on_ready=lambda url: warn(f"Receiving OTLP at {url}"),
    )
