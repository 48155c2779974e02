from pathlib import Path
from typing import Annotated

import typer

from tracekit.cli import options
from tracekit.cli.output import progress, show, show_json, warn
from tracekit.errors import TracekitError
from tracekit.text import counted


def command(
    files: options.TraceFiles = None,
    out: Annotated[Path, typer.Option(help="The guards file to write.")] = Path("guards.yaml"),
    force: Annotated[bool, typer.Option("--force", help="Replace files that exist.")] = False,
    name: options.Name = None,
    since: options.Since = None,
    until: options.Until = None,
    status: options.Status = None,
    where: options.Where = None,
    store: options.StorePath = None,
    as_json: options.AsJson = False,
) -> None:
    """Write a commented guards file from the tools in the store, and the nightly workflow.

    A file that exists is kept.
    """
    from tracekit.adversarial.nightly.workflow import workflow_file
    from tracekit.importers import Report, select_traces
    from tracekit.integrations.starter import starter_guards, survey
    from tracekit.store import Filter, Store

    report = Report()
    wanted = Filter(name=name, since=since, until=until, status=status, where=where)
    found = survey(progress(select_traces(files, Store(store), wanted, report), "Sessions"))
    for line in report.lines():
        warn(line)
    if report.problem_count:
        raise TracekitError("Nothing was written, since tools may be missing from what was read.")

    texts = dict([(out, starter_guards(found)), workflow_file(out)])
    kept = [path for path in texts if path.exists() and not force]
    written = [path for path in texts if path not in kept]
    if not written:
        raise TracekitError(f"{' and '.join(map(str, kept))} exist. Use --force to replace them.")
    for path in written:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(texts[path], encoding="utf-8")
    if out in written and not found.tools:
        warn(
            "No tool was found, so these guards deny every call. Record or import some sessions, "
            "then run `tracekit init --force`."
        )
    if as_json:
        show_json({"written": written, "kept": kept, "tools": [t.name for t in found.tools]})
        return
    for path in texts:
        show(
            f"Kept {path}, which exists. --force replaces it." if path in kept else f"Wrote {path}."
        )
    if out in written:
        tools, sessions = counted(len(found.tools), "tool"), counted(found.sessions, "session")
        show(f"{out} has {tools} from {sessions}. Check each tool's effect there.")
        show(f"Then see what gets past it: tracekit attack --guards {out}")
