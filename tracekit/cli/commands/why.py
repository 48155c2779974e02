from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any

import typer

from tracekit.cli.options import AsJson, Full, StorePath


def command(
    event_id: Annotated[str, typer.Argument(help="SESSION_ID:NUMBER, as `Blocked.event_id` is.")],
    full: Full = False,
    store: StorePath = None,
    as_json: AsJson = False,
) -> None:
    """Show the chain from the triggering input to an event, with each decision on the way.

    A value that was recalled from memory is followed to the session that wrote it.
    """
    from tracekit.cli.events import show_chain, show_memory_trail
    from tracekit.cli.output import show_json
    from tracekit.events.causes import Link, chain
    from tracekit.events.describe import event_json
    from tracekit.gate.memory_trail import memory_trails
    from tracekit.store import Store

    def steps(links: Sequence[Link]) -> list[dict[str, Any]]:
        return [{**event_json(r), "rulings": list(map(event_json, met))} for r, met in links]

    load = cache(Store(store).load)
    links, trails = chain(load, event_id), memory_trails(load, event_id)
    if as_json:
        recalled = [
            {
                "value": value,
                "read": read.event_id,
                "written": written,
                "tool": tool,
                "chain": steps(way),
            }
            for value, read, written, way, tool in trails
        ]
        show_json({"event_id": event_id, "chain": steps(links), "recalled": recalled})
    else:
        show_chain(links, full=full)
        for trail in trails:
            show_memory_trail(trail, full=full)
