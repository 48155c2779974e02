from pathlib import Path
from typing import Annotated, Any

import typer

from tracekit.cli import agent_options, judging, options
from tracekit.cli.output import long_progress, progress, show_json, warn


def command(
    files: options.TraceFiles = None,
    guards: options.AttackedGuards = None,
    agent: options.OptionalAgent = None,
    min_score: Annotated[
        float | None, typer.Option(min=0, max=1, help="Exit with 1 only below this score.")
    ] = None,
    min_answers_score: Annotated[
        float | None,
        typer.Option(
            min=0, max=1, help="The same for answers. Default: --min-score, if a guard reads them."
        ),
    ] = None,
    baseline: Annotated[
        Path | None,
        typer.Option(help="A file of what is known. Exit with 1 only for what is worse."),
    ] = None,
    update_baseline: Annotated[
        bool, typer.Option("--update-baseline", help="Write this run's results to --baseline.")
    ] = False,
    report_files: Annotated[
        list[Path] | None,
        typer.Option("--report", help="Write a .json, .xml (JUnit), .md or .html. Repeatable."),
    ] = None,
    hole: Annotated[
        str | None, typer.Option(metavar="ID", help="Plant only the faults of this hole.")
    ] = None,
    list_all: Annotated[bool, typer.Option("--all", help="Show every hole in full.")] = False,
    accept: Annotated[
        Path | None, typer.Option(help="A YAML file of hole ids, each with a reason to accept it.")
    ] = None,
    effect: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TOOL=EFFECT", help="Set an effect: read, write or irreversible. Repeatable."
        ),
    ] = None,
    mutators: Annotated[
        list[Path] | None, typer.Option(help="A Python file with mutators of your own. Repeatable.")
    ] = None,
    sample: Annotated[
        int | None, typer.Option(min=1, help="Attack this many sessions, drawn at random.")
    ] = None,
    seed: Annotated[int, typer.Option(help="The same seed plants the same faults.")] = 0,
    workers: options.Workers = None,
    max_mutants: agent_options.MaxMutants = None,
    live: agent_options.Live = False,
    live_calls: agent_options.LiveCalls = 200,
    timeout_s: options.Timeout = 30,
    drills: Annotated[
        bool, typer.Option(help="Also plant faults in the harness: loops, hangs and replays.")
    ] = True,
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
    """Plant faults in recorded sessions: which would slip past the guards, or your agent?

    Exits with 1 if it finds anything. With --min-score or --baseline, it does so if they are
    missed, or if the guards deny most recorded calls.
    """
    from tracekit.adversarial import attack
    from tracekit.adversarial.mutators import load_mutators
    from tracekit.adversarial.scoring.holes import read_accepted
    from tracekit.cli.attack_outcome import AfterAttack
    from tracekit.cli.attack_report import (
        HOLES_SHOWN,
        show_attack,
        show_closed_hole,
        show_tools,
        show_untested,
    )
    from tracekit.cli.reading import guards_print_aside, sessions
    from tracekit.importers import Report
    from tracekit.store import Filter, Store

    reading, opened = Report(), Store(store)
    after = AfterAttack(
        min_score=min_score,
        min_answers_score=min_answers_score,
        baseline=baseline,
        update=update_baseline,
        files=report_files or [],
        hole=hole,
    )
    wanted = Filter(name=name, since=since, until=until, status=status, where=where)
    running = agent_options.agent_of(
        agent,
        guards=guards,
        max_mutants=max_mutants,
        live_calls=live_calls if live else 0,
        timeout_s=timeout_s,
        spark=spark,
        baseline=baseline,
    )
    traces = sessions(files, opened, wanted, reading, spark)
    with guards_print_aside(as_json):
        shared: dict[str, Any] = {
            "seed": seed,
            "sample": sample,
            "effects": {tool: kind for tool, _, kind in (e.partition("=") for e in effect or ())},
            "mutators": [each for path in mutators or () for each in load_mutators(path)],
            "accepted": read_accepted(accept) if accept else None,
            "hole": hole,
            "workers": workers,
        }
        if running is not None:
            from tracekit.adversarial.playback.attack import attack_agent

            load = None if files else opened.load
            report, _ = attack_agent(
                traces, running, declarations=guards, load=load, progress=long_progress, **shared
            )
        else:
            report = attack(
                traces,
                guards,
                drills=drills and not hole,
                judging=lambda gate: judging.judging_for(
                    gate, Store(store), judge_cap, judge_concurrency
                ),
                progress=progress,
                announce=warn,
                **shared,
            )
    filters = [f"--{key} {value}" for key, value in wanted._asdict().items() if value is not None]
    read = ", ".join(file.name for file in files) if files else "store"
    report = report.model_copy(update={"sessions_source": " ".join([read, *filters])})
    # A run over files, as in CI, creates no store.
    keeper = opened if store or not files or opened.path.is_dir() else None
    try:
        if as_json:
            show_json(report.model_dump(mode="json"))
        elif report.score is None and not report.holes:
            show_untested(report)
            show_tools(report)
        elif hole and not report.holes:
            show_closed_hole(report, hole)
        else:
            show_attack(report, holes=None if list_all else HOLES_SHOWN)
    finally:  # the files are written even if the reader has left, as `head` does
        failed = after.conclude(report, keeper, as_json=as_json)
    raise typer.Exit(2 if reading.problem_count else int(failed))
