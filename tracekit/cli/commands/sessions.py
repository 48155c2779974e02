from typing import Annotated, Any

import typer

from tracekit.cli import options
from tracekit.cli.output import show, show_table
from tracekit.cli.rows import show_rows
from tracekit.text import counted, one_line

_SHOWN = 50


def command(
    limit: Annotated[
        int | None,
        typer.Option(min=0, help=f"At most this many. Default: {_SHOWN}, or all with --json."),
    ] = None,
    name: options.Name = None,
    since: options.Since = None,
    until: options.Until = None,
    status: options.Status = None,
    where: options.Where = None,
    store: options.StorePath = None,
    as_json: options.AsJson = False,
) -> None:
    """List sessions, newest first. Times are in UTC."""
    from tracekit.store import Filter, Store

    opened, chosen = Store(store), Filter(name, since, until, status, where)
    condition, values = chosen.condition()
    query = f"FROM sessions WHERE {condition} ORDER BY started_at DESC, session_id"
    table = opened.sql(query, values)
    if as_json:
        show_rows(table.slice(0, limit), as_json=True)
        return
    if not table.num_rows:
        show("No session matches." if chosen else f"There are no sessions in {opened}.")
        return
    rows = table.slice(0, _SHOWN if limit is None else limit).to_pylist()
    show_table(
        ("session", "name", "status", "started", "calls", "denied", "tokens", "cost"),
        (_cells(row) for row in rows),
    )
    total = counted(table.num_rows, "session")
    show(total if len(rows) == table.num_rows else f"{len(rows)} of {total}. See --limit.", "dim")


def _cells(row: dict[str, Any]) -> tuple[Any, ...]:
    tokens = (row["input_tokens"] or 0) + (row["output_tokens"] or 0)
    return (
        row["session_id"],
        one_line(row["name"] or "", 40),
        row["status"],
        f"{row['started_at']:%Y-%m-%d %H:%M}",
        row["tool_calls"],
        row["denials"],
        f"{tokens:,}" if tokens else None,
        None if row["cost_usd"] is None else f"${row['cost_usd']:.4f}",
    )
