"""What the commands that hold guards against sessions have in common."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, redirect_stdout
from pathlib import Path

from tracekit.cli.output import progress, warn
from tracekit.errors import TracekitError
from tracekit.events.trace import Trace
from tracekit.importers import Report, select_traces
from tracekit.store import Filter, Store

_NONE = "No session was found. Name trace files, or another store."


def guards_print_aside(as_json: bool) -> AbstractContextManager[object]:
    """A guard that prints must not spoil the JSON."""
    return redirect_stdout(sys.stderr if as_json else sys.stdout)


def sessions(
    files: list[Path] | None, store: Store, wanted: Filter, report: Report, spark: str | None = None
) -> Iterable[Trace]:
    """The chosen sessions, with progress. At their end come the files' problems, if any."""
    if spark is None:
        return _read(files, store, wanted, report)
    if files:
        raise TracekitError("Spark reads a store, not files. Import them first.")

    from tracekit.adversarial.batches.spark import OnSpark

    spread = OnSpark(store, wanted, spark)
    if not spread.session_ids:
        raise TracekitError(_NONE)
    return spread


def _read(
    files: list[Path] | None, store: Store, wanted: Filter, report: Report
) -> Iterator[Trace]:
    found = False
    for trace in progress(select_traces(files, store, wanted, report), "Sessions"):
        found = True
        yield trace
    for line in report.lines():
        warn(line)
    if not found:
        raise TracekitError(_NONE)
