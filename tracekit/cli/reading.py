"""What the commands that hold guards against sessions have in common."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, redirect_stdout
from pathlib import Path

from tracekit.cli.output import progress, warn
from tracekit.errors import TracekitError
from tracekit.events.trace import Trace
from tracekit.importers import Report, select_traces
from tracekit.store import Filter, Store


def guards_print_aside(as_json: bool) -> AbstractContextManager[object]:
    """A guard that prints must not spoil the JSON."""
    return redirect_stdout(sys.stderr if as_json else sys.stdout)


def sessions(
    files: list[Path] | None, store: Store, wanted: Filter, report: Report
) -> Iterator[Trace]:
    """The chosen sessions, with progress. At their end come the files' problems, if any."""
    found = False
    for trace in progress(select_traces(files, store, wanted, report), "Sessions"):
        found = True
        yield trace
    for line in report.lines():
        warn(line)
    if not found:
        raise TracekitError("No session was found. Name trace files, or another store.")
