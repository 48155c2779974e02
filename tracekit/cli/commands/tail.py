from typing import Annotated

import typer

from tracekit.cli.options import StorePath
from tracekit.errors import TracekitError
from tracekit.text import printable


def command(
    session_id: Annotated[str | None, typer.Argument(help="One session. Default: all.")] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for the session to begin.")] = False,
    store: StorePath = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON each.")] = False,
) -> None:
    """Follow events as agents write them."""
    import orjson

    from tracekit.cli.events import event_line
    from tracekit.cli.output import show_lines
    from tracekit.events.describe import event_json
    from tracekit.events.encoding import clean_text
    from tracekit.store import Store

    opened = Store(store)
    if session_id is not None and not wait and clean_text(session_id) not in opened.ids():
        raise TracekitError(
            f'There is no session "{printable(session_id)}" in {opened}. `tracekit sessions` lists'
            " them, and --wait waits for one that has not begun."
        )
    for record in opened.follow(session_id):
        if as_json:
            print(orjson.dumps(event_json(record)).decode(), flush=True)
        else:
            show_lines([event_line(record, label=f"{record.time:%H:%M:%S} {record.event_id}")])
