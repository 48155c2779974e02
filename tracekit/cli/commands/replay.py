from pathlib import Path
from typing import Annotated

import typer

from tracekit.cli import options
from tracekit.errors import TracekitError


def command(
    agent: options.Agent,
    chosen: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SESSION_ID] [FILE]...",
            help="One session, and trace files to read in place of the store.",
        ),
    ] = None,
    hole: Annotated[
        str | None, typer.Option(metavar="ID", help="Run one surviving mutant of this hole.")
    ] = None,
    debug: Annotated[
        bool,
        typer.Option("--debug", help="Give the code the terminal, for breakpoint() and print()."),
    ] = False,
    timeout_s: options.Timeout = 30,
    seed: Annotated[int, typer.Option(help="With --hole: the seed of the attack.")] = 0,
    workers: options.Workers = None,
    name: options.Name = None,
    since: options.Since = None,
    until: options.Until = None,
    status: options.Status = None,
    where: options.Where = None,
    store: options.StorePath = None,
    as_json: options.AsJson = False,
) -> None:
    """Run your agent's code against its recordings, with no model and no side effect.

    Exits with 1 if a run leaves its recording, or if the mutant of --hole survives.
    """
    from tracekit.cli.playback import Replay
    from tracekit.cli.reading import sessions
    from tracekit.importers import Report
    from tracekit.store import Filter, Store

    files = [Path(each) for each in chosen or () if each == "-" or Path(each).exists()]
    ids = [each for each in chosen or () if Path(each) not in files]
    if len(ids) > 1:
        raise TracekitError(f"Name one session. These are no files: {', '.join(ids)}.")
    if debug and as_json:
        raise TracekitError("--debug gives the code the terminal, so it cannot go with --json.")
    reading, opened = Report(), Store(store)
    wanted = Filter(name=name, since=since, until=until, status=status, where=where)
    traces = sessions(files, opened, wanted, reading)
    if ids and not files and not hole:
        traces = [opened.load(ids[0])]
    replay = Replay(
        agent,
        store=None if files else opened,
        session_id=next(iter(ids), None),
        timeout_s=timeout_s,
        workers=workers,
        debug=debug,
        as_json=as_json,
    )
    found = replay.mutant(traces, hole, seed) if hole else replay.recordings(traces)
    raise typer.Exit(2 if reading.problem_count else int(found))
