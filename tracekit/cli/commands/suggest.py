from pathlib import Path
from typing import Annotated

import typer

from tracekit.cli import options
from tracekit.cli.output import show_json


def command(
    out: Annotated[Path, typer.Option(dir_okay=False, help="The guards file to write.")],
    files: options.TraceFiles = None,
    guards: Annotated[
        str | None, typer.Option(help="Existing guards. Suggest only what closes their holes.")
    ] = None,
    effect: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TOOL=EFFECT", help="Set an effect: read, write or irreversible. Repeatable."
        ),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace --out even if someone wrote or edited it.")
    ] = False,
    name: options.Name = None,
    since: options.Since = None,
    until: options.Until = None,
    status: options.Status = None,
    where: options.Where = None,
    store: options.StorePath = None,
    as_json: options.AsJson = False,
) -> None:
    """Mine rules from good sessions, and write them as a guards file."""
    from tracekit.adversarial.suggest import suggest
    from tracekit.cli.reading import guards_print_aside, sessions
    from tracekit.cli.suggest_report import show_suggestion
    from tracekit.importers import Report
    from tracekit.store import Filter, Store

    reading = Report()
    wanted = Filter(name=name, since=since, until=until, status=status, where=where)
    with guards_print_aside(as_json):
        suggestion = suggest(
            sessions(files, Store(store), wanted, reading),
            out,
            guards=guards,
            effects={tool: kind for tool, _, kind in (e.partition("=") for e in effect or ())},
            force=force,
        )
    if as_json:
        show_json(suggestion.model_dump(mode="json"))
    else:
        show_suggestion(suggestion)
    raise typer.Exit(2 if reading.problem_count else 0)
