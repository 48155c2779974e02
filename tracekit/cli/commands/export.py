from pathlib import Path
from typing import Annotated

import typer

from tracekit.cli import options
from tracekit.cli.output import show, show_json
from tracekit.errors import TracekitError
from tracekit.text import counted


def command(
    files: options.TraceFiles = None,
    out: Annotated[
        Path | None, typer.Option(help="The corpus to write, gzipped if it ends in .gz.")
    ] = None,
    otlp: Annotated[
        str | None, typer.Option(metavar="URL", help="Send the sessions to this OTLP/HTTP backend.")
    ] = None,
    sample: Annotated[int | None, typer.Option(min=1, help="At most so many sessions.")] = None,
    seed: Annotated[int, typer.Option(help="Chooses the sample.")] = 0,
    pseudonymise: Annotated[
        bool, typer.Option("--pseudonymise", help="Swap names, contact details and ids.")
    ] = False,
    field: Annotated[
        list[str] | None, typer.Option(help="Another field whose values to swap. Repeatable.")
    ] = None,
    guards: Annotated[
        str | None, typer.Option(help="Check that pseudonyms change no outcome of these guards.")
    ] = None,
    name: options.Name = None,
    since: options.Since = None,
    until: options.Until = None,
    status: options.Status = None,
    where: options.Where = None,
    store: options.StorePath = None,
    as_json: options.AsJson = False,
) -> None:
    """Write sessions to a corpus file that check, attack and import read, or send them by OTLP.

    Exits with 1 if pseudonyms change an outcome of --guards.
    """
    from tracekit.adversarial.nightly import corpus
    from tracekit.adversarial.nightly.pseudonyms import Pseudonyms
    from tracekit.cli.reading import guards_print_aside, sessions
    from tracekit.cli.replacing import is_corpus, refuse_other_file
    from tracekit.gate import load_gate
    from tracekit.importers import Report
    from tracekit.store import Filter, Store

    if (out is None) == (otlp is None):
        raise TracekitError("Say where the sessions go: either --out FILE or --otlp URL.")
    if (field or guards) and not pseudonymise:
        raise TracekitError("--field and --guards go with --pseudonymise.")
    if out is not None:
        refuse_other_file(out, "corpus", is_corpus)
    report, written = Report(), corpus.Written()
    wanted = Filter(name=name, since=since, until=until, status=status, where=where)
    with guards_print_aside(as_json):
        traces = sessions(files, Store(store), wanted, report)
        if sample is not None:
            traces = corpus.sample(traces, sample, seed)
        if pseudonymise:
            gate = load_gate(guards) if guards else None
            traces = corpus.disguise(traces, Pseudonyms(field or ()), gate, written)
        if out is not None:
            from tracekit.importers.corpus import write_corpus

            out.parent.mkdir(parents=True, exist_ok=True)
            written.sessions = write_corpus(traces, out)
        elif otlp is not None:
            from tracekit.integrations.otel import export_otlp

            written.sessions = export_otlp(traces, otlp).sessions
    if as_json:
        show_json(written)
    else:
        show(f"Exported {counted(written.sessions, 'session')}.")
        if guards:
            compared = counted(written.steps_compared, "step")
            show(f"Pseudonyms changed the outcome of {len(written.changed):,} of {compared}.")
            for event_id in written.changed[:10]:
                show(f"  {event_id}")
    raise typer.Exit(2 if report.problem_count else int(bool(written.changed)))
