from typing import Annotated

import typer

from tracekit.cli import options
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

    show_rows(Store(store).sql(query), as_json=as_json)
