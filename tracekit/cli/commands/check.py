from typing import Annotated

import typer

from tracekit.cli import options
from tracekit.cli.output import progress, warn
from tracekit.errors import TracekitError


def command(
    guards: options.Guards,
    files: options.TraceFiles = None,
    list_all: Annotated[
        bool, typer.Option("--all", help="List every step that is stopped or that changes.")
    ] = False,
    name: options.Name = None,
    since: options.Since = None,
    until: options.Until = None,
    status: options.Status = None,
    where: options.Where = None,
    store: options.StorePath = None,
    as_json: options.AsJson = False,
) -> None:
    """Replay guards over recorded sessions: what would they have stopped, and why?

    Exits with 1 if a step would be stopped, or a recorded decision would change.
    """
    import sys
    from contextlib import redirect_stdout

    from tracekit.cli.replay_report import json_rows, show_step, show_summary
    from tracekit.gate import load_gate
    from tracekit.gate.replay import Summary, check
    from tracekit.importers import Report, select_traces
    from tracekit.store import Filter, Store

    report, summary = Report(), Summary()
    wanted = Filter(name=name, since=since, until=until, status=status, where=where)
    with json_rows() as rows:
        # A guard that prints must not spoil the JSON.
        with redirect_stdout(sys.stderr if as_json else sys.stdout):
            gate = load_gate(guards)
            traces = progress(select_traces(files, Store(store), wanted, report), "Sessions")
            for checked in check(summary.counting(traces), gate):
                summary.add(checked)
                if as_json:
                    rows.add(checked)
                elif list_all and checked.notable:
                    show_step(checked)
        for line in report.lines():
            warn(line)
        if not summary.sessions:
            raise TracekitError("There is no session to check. Name trace files, or another store.")
        if as_json:
            rows.show({"guards": gate.digest, **summary.as_json(), "files": report.as_json()})
        else:
            show_summary(summary, examples=not list_all)
    raise typer.Exit(2 if report.problem_count else int(summary.found_something))
