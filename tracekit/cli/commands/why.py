from typing import Annotated

import typer

from tracekit.cli.options import AsJson, Full, StorePath


def command(
    event_id: Annotated[str, typer.Argument(help="SESSION_ID:NUMBER, as `Blocked.event_id` is.")],
    full: Full = False,
    store: StorePath = None,
    as_json: AsJson = False,
) -> None:
    """Show the chain from the triggering input to an event, with each decision on the way."""
    from tracekit.cli.events import show_chain
    from tracekit.cli.output import show_json
    from tracekit.events.causes import chain
    from tracekit.events.describe import event_json
    from tracekit.store import Store

    links = chain(Store(store).load, event_id)
    if as_json:
        steps = [{**event_json(r), "rulings": list(map(event_json, met))} for r, met in links]
        show_json({"event_id": event_id, "chain": steps})
    else:
        show_chain(links, full=full)
