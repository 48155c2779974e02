from typing import Annotated

import typer

from tracekit.cli import options
from tracekit.cli.output import show, show_json, show_table
from tracekit.text import counted


def command(
    guards: options.Guards,
    files: options.TraceFiles = None,
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="KIND[:SUBJECT]", help="Leave out such findings. Repeatable."),
    ] = None,
    name: options.Name = None,
    since: options.Since = None,
    until: options.Until = None,
    status: options.Status = None,
    where: options.Where = None,
    store: options.StorePath = None,
    as_json: options.AsJson = False,
) -> None:
    """Hold guards against real traffic: where have the two come apart?

    Exits with 1 if there is a finding.
    """
    from tracekit.cli.reading import guards_print_aside, sessions
    from tracekit.gate import load_gate
    from tracekit.gate.drift import drift
    from tracekit.importers import Report
    from tracekit.store import Filter, Store

    report = Report()
    wanted = Filter(name=name, since=since, until=until, status=status, where=where)
    with guards_print_aside(as_json):
        traces = sessions(files, Store(store), wanted, report)
        found = drift(traces, load_gate(guards), ignore=ignore or ())
    if as_json:
        show_json(found.as_json())
    else:
        if found.findings:
            show_table(["finding", "about", "", "event"], found.findings)
            show()
        traffic = f"{counted(found.calls, 'call')} in {counted(found.sessions, 'session')}"
        show(f"{counted(len(found.findings), 'finding')} from {traffic}.", "bold")
        if found.imported:
            imported = counted(found.imported, "imported session")
            show(f"Ungated calls and approvals were not looked for in {imported}.", "dim")
    raise typer.Exit(2 if report.problem_count else int(bool(found.findings)))
