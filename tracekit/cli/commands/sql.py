from typing import Annotated

import typer

from tracekit.cli import options
from tracekit.cli.output import warn
from tracekit.cli.rows import show_rows


def command(
    query: Annotated[str, typer.Argument(help="One DuckDB SELECT query.")],
    store: options.StorePath = None,
    as_json: options.AsJson = False,
) -> None:
    """Query the store.

    The views are sessions, events, llm_calls, tool_calls, decisions, verdicts, approvals and
    judge_calls. "DESCRIBE tool_calls" lists a view's columns.
    """
    from tracekit.store import Store

    opened = Store(store)
    show_rows(opened.sql(query), as_json=as_json)
    if not opened.journal.exists():
        warn(f"There is no store at {opened}, so the views are empty.")
