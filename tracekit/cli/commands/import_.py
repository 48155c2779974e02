from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from tracekit.cli.options import AsJson, StorePath
from tracekit.cli.output import progress, show, show_json, warn
from tracekit.text import counted


def command(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE", help="Trace files, folders of them, or - for standard input."
        ),
    ],
    store: StorePath = None,
    as_json: AsJson = False,
) -> None:
    """Read traces that other tools wrote. Importing a file again adds only what is new.

    The format is recognised by itself. If a record is bad, it keeps the others and exits with 2.
    """
    from tracekit.importers import Report, import_traces
    from tracekit.store import Store

    report = Report()
    counter = partial(progress, description="Importing sessions")
    added = import_traces(files, Store(store), report, progress=counter)
    for line in report.lines():
        warn(line)
    if as_json:
        show_json({**added._asdict(), **report.as_json()})
    else:
        summary = (
            f"Imported {counted(added.sessions, 'session')}, {counted(added.events, 'event')}."
        )
        if added.unchanged:
            summary += f" Stored already: {counted(added.unchanged, 'session')}."
        if report.problem_count:
            summary += f" Left out: {counted(report.problem_count, 'bad record')}."
        show(summary)
    raise typer.Exit(2 if report.problem_count else 0)
