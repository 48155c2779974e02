"""Reads files of any known format as a stream of sessions."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tracekit.events.builder import now_us
from tracekit.events.trace import Trace
from tracekit.importers.documents import documents
from tracekit.importers.fields import BadRecord
from tracekit.importers.files import STANDARD_INPUT, Unreadable, find_files, open_text
from tracekit.importers.formats import FORMATS
from tracekit.importers.identity import fingerprint, renamed
from tracekit.importers.report import MAX_LISTED, Report
from tracekit.importers.scratch import Scratch
from tracekit.importers.source import Format, Source
from tracekit.text import one_line

if TYPE_CHECKING:
    from tracekit.store import Filter, Store

Paths = Iterable[str | os.PathLike[str]]

_BY_NAME = {format.name: format for format in FORMATS}
_MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError)


def read_traces(paths: Paths, report: Report) -> Iterator[Trace]:
    """The sessions in files, folders and `-` (standard input), each once and with its own id.

    What cannot be read goes into `report`, and the rest is kept. A missing path is an error.
    """
    with closing(Scratch()) as scratch:
        for trace, _ in read_sources(paths, report):
            mark = fingerprint(trace)
            if scratch.see(trace.session_id, mark) == 1:
                yield trace if scratch.see(trace.session_id) == 1 else renamed(trace, mark)


def select_traces(
    files: Sequence[str | os.PathLike[str]] | None, store: "Store", filter: "Filter", report: Report
) -> Iterator[Trace]:
    """The sessions that pass a filter: those in the files if any are given, else in the store."""
    return filter.select(read_traces(files, report)) if files else store.traces(filter)


def read_sources(paths: Paths, report: Report) -> Iterator[tuple[Trace, Source]]:
    """Sessions with their places. Within a file their ids differ, but across files they may not."""
    files = find_files(paths)
    with closing(Scratch()) as scratch:
        for path in files:
            yield from _read_file(path, report, scratch)
        for group in scratch.groups():
            source = Source(report, *group[0][0])
            yield from _build([piece for _, piece in group], source, scratch)


def _read_file(path: Path, report: Report, scratch: Scratch) -> Iterator[tuple[Trace, Source]]:
    try:
        piped = path == STANDARD_INPUT
        time_us = now_us() if piped or not path.is_file() else path.stat().st_mtime_ns // 1000
        source = Source(report, "stdin" if piped else str(path), time_us)
        with open_text(path) as text:
            for format, record in _records(text, source):
                with _reporting(source):
                    for key, piece in format.split(record, source):
                        if key is None:
                            yield from _build([piece], source, scratch)
                        else:
                            place = (source.file, time_us, source.line, format.name)
                            scratch.put((format.name, key), (place, piece))
    except (OSError, Unreadable) as error:
        report.problem(str(path), None, getattr(error, "strerror", None) or str(error))


def _records(text: Any, source: Source) -> Iterator[tuple[Format, dict[str, Any]]]:
    """Each record with its format. Gives up on a file that has only had bad ones for long."""
    report, known = source.report, source.report.problem_count
    typed: Counter[str] = Counter()

    def refuse(line: int, cause: str) -> None:
        report.problem(source.file, line, cause)
        if report.problem_count - known >= MAX_LISTED:
            raise Unreadable(f"stopped after {MAX_LISTED:,} bad records in a row")

    for record, source.line, source.array in documents(text, refuse):
        if not isinstance(record, dict):
            refuse(source.line, f"a record should be an object, and this is {_sketch(record)}")
        elif format := next((f for f in FORMATS if f.recognises(record)), None):
            source.format, known = format.name, report.problem_count
            yield format, record
        elif isinstance(record.get("type"), str) and len(typed) < MAX_LISTED:
            typed[record["type"]] += 1
        else:
            refuse(source.line, f"no known trace format has a record like {_sketch(record)}")
    if source.format:
        for kind, number in typed.items():
            report.count_unknown(source.format, kind, number)
    elif report.problem_count == known:
        report.problem(source.file, None, "it holds no trace in a format that tracekit knows")


def _build(pieces: list[Any], source: Source, scratch: Scratch) -> Iterator[tuple[Trace, Source]]:
    traces: list[Trace] = []
    with _reporting(source):
        traces = list(_BY_NAME[source.format].build(pieces, source))
    for trace in traces:
        source.report.formats[source.format] += 1
        see = partial(scratch.see, source.file, trace.session_id)
        if see() > 1:
            # No file lists one session twice, so this is another: perhaps a repeat of the task.
            mark = fingerprint(trace)
            repeats = see(mark)
            trace = renamed(trace, mark if repeats == 1 else f"{mark}-{repeats}")
        yield trace, source


@contextmanager
def _reporting(source: Source) -> Iterator[None]:
    try:
        yield
    except BadRecord as error:
        source.report.problem(source.file, source.line, str(error))
    except _MISSHAPEN as error:
        cause = f"this {source.format} record has an unexpected shape ({one_line(repr(error))})"
        source.report.problem(source.file, source.line, cause)


def _sketch(value: Any) -> str:
    return one_line("{" + ", ".join(value) + "}" if isinstance(value, dict) else repr(value), 80)
