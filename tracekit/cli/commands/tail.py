from typing import Annotated

import typer

from tracekit.cli.options import StorePath


def command(
    session_id: Annotated[str | None, typer.Argument(help="One session. Default: all.")] = None,
    store: StorePath = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON each.")] = False,
) -> None:
    """Follow events as agents write them."""
    import orjson

    from tracekit.cli.events import event_json, event_line
    from tracekit.cli.output import show_lines
    from tracekit.store import Store

    for record in Store(store).follow(session_id):
        if as_json:
            print(orjson.dumps(event_json(record)).decode(), flush=True)
        else:
            show_lines([event_line(record, label=f"{record.time:%H:%M:%S} {record.event_id}")])
