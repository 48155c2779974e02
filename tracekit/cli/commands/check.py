from pathlib import Path
from typing import Annotated

import typer

from tracekit.cli import judging, options
from tracekit.cli.output import show
from tracekit.errors import TracekitError


def command(
    guards: options.Guards,
    files: options.TraceFiles = None,
    list_all: Annotated[
        bool, typer.Option("--all", help="List every step that is stopped or that changes.")
    ] = False,
    labels: Annotated[
        Path | None,
        typer.Option(help="Measure the guards on labelled calls or answers, in JSON or CSV."),
    ] = None,
    spark: options.Spark = None,
    judge_cap: judging.Cap = 1000,
    judge_concurrency: judging.Concurrency = 4,
    name: options.Name = None,
    since: options.Since = None,
    until: options.Until = None,
    status: options.Status = None,
    where: options.Where = None,
    store: options.StorePath = None,
    as_json: options.AsJson = False,
) -> None:
    """Replay guards over recorded sessions: what would they have stopped, and why?

    Exits with 1 if a step would be stopped, or a recorded decision would change. With --labels,
    exits with 1 if the gate disagrees with a label.
    """
    from tracekit.cli.calibration_report import report_calibration
    from tracekit.cli.reading import guards_print_aside, sessions
    from tracekit.cli.replay_report import report_replay
    from tracekit.gate import load_gate
    from tracekit.importers import Report
    from tracekit.store import Filter, Store

    if spark and labels:
        raise TracekitError("--labels does not run on Spark.")
    report, opened = Report(), Store(store)
    wanted = Filter(name=name, since=since, until=until, status=status, where=where)
    with guards_print_aside(as_json):
        judges = judging.judging_for(load_gate(guards), opened, judge_cap, judge_concurrency)
    traces = sessions(files, opened, wanted, report, spark)
    if labels is None:
        found = report_replay(traces, judges, report, list_all=list_all, as_json=as_json)
    else:
        found = report_calibration(
            traces, labels, judges, report, list_all=list_all, as_json=as_json
        )
    if judges.judges and not as_json:
        show(judges.use.account())
    raise typer.Exit(2 if report.problem_count else int(found))
