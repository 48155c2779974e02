"""Reads files of any known format as a stream of sessions."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from io import TextIOWrapper
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tracekit.events.builder import now_us
from tracekit.events.trace import Trace
from tracekit.importers.documents import documents
from tracekit.importers.fields import MISSHAPEN, BadRecord, cause_of
from tracekit.importers.files import STANDARD_INPUT, Unreadable, find_files, open_text
from tracekit.importers.formats import FORMATS
from tracekit.importers.identity import fingerprint, set_apart
from tracekit.importers.report import MAX_LISTED, Report
from tracekit.importers.scratch import Scratch
from tracekit.importers.source import Format, Json, Source
from tracekit.importers.spans.routing import session_for
from tracekit.importers.spans.sessions import imported_family
from tracekit.importers.spans.span import Span
from tracekit.text import one_line

if TYPE_CHECKING:
    from tracekit.store import Filter, Store

Paths = Iterable[str | os.PathLike[str]]
Family = list[Trace]
"""A session and then its sub-sessions."""

_BY_NAME = {format.name: format for format in FORMATS}
_PIECES, _TRACES, _SESSIONS = range(3)


def read_traces(paths: Paths, report: Report) -> Iterator[Trace]:
    """The sessions in files, folders and `-` (standard input), each once and with its own id.

    What cannot be read goes into `report`, and the rest is kept. A missing path is an error.
    """
    with closing(Scratch()) as seen:
        for family in read_families(paths, report):
            session_id, mark = family[0].session_id, fingerprint(family[0])
            if seen.see(session_id, mark) == 1:
                yield from family if seen.see(session_id) == 1 else set_apart(family, mark)


def select_traces(
    files: Sequence[str | os.PathLike[str]] | None, store: "Store", filter: "Filter", report: Report
) -> Iterator[Trace]:
    """The sessions that pass a filter: those in the files if any are given, else in the store."""
    return filter.select(read_traces(files, report)) if files else store.traces(filter)


def read_families(paths: Paths, report: Report) -> Iterator[Family]:
    """Within a file the ids of sessions differ, but across files they may not."""
    files = find_files(paths)
    with closing(Scratch()) as scratch:
        reader = _Reader(report, scratch)
        for path in files:
            yield from reader.read(path)
        yield from reader.finish()


class _Reader:
    def __init__(self, report: Report, scratch: Scratch) -> None:
        self._report = report
        self._scratch = scratch

    def read(self, path: Path) -> Iterator[Family]:
        """The sessions that one record holds whole. Pieces of others wait for `finish`."""
        piped = path == STANDARD_INPUT
        source = Source(self._report, "stdin" if piped else str(path), now_us())
        try:
            if not piped and path.is_file():
                source.time_us = path.stat().st_mtime_ns // 1000
            with open_text(path) as text:
                for format, record in _records(text, source):
                    for key, piece in _split(format, record, source):
                        if key is None:
                            yield from self._build([piece], source)
                        else:
                            self._keep(_PIECES, (format.name, key), piece, source)
        except (OSError, Unreadable) as error:
            self._report.problem(source.file, None, getattr(error, "strerror", None) or str(error))
        source.finish()

    def finish(self) -> Iterator[Family]:
        for pieces, source in self._kept(_PIECES):
            yield from self._build(pieces, source)
        for [spans], source in self._kept(_TRACES):
            with _reporting(source):
                session_id = session_for(spans, self._scratch)
                self._keep(_SESSIONS, session_id, (session_id, spans), source)
        for traces, source in self._kept(_SESSIONS):
            family: Family = []
            with _reporting(source):
                spans = [span for _, trace in traces for span in trace]
                family = imported_family(traces[0][0], spans, source)
            yield from self._counted(family, source)

    def _build(self, pieces: list[Any], source: Source) -> Iterator[Family]:
        built: list[Any] = []
        with _reporting(source):
            built = list(_BY_NAME[source.format].build(pieces, source))
        if not built or not isinstance(built[0], Span):
            yield from self._counted(built, source)
        elif any(span.kind not in ("other", "memory") for span in built):
            began = min(span.start_us for span in built)
            self._keep(_TRACES, (source.format, built[0].trace_id), built, source, rank=began)
        else:
            self._report.unrelated += 1

    def _counted(self, family: Family, source: Source) -> Iterator[Family]:
        if not family:
            return
        self._report.formats[source.format] += len(family)
        place = source.file, family[0].session_id
        if self._scratch.see(*place) > 1:
            # No file lists one session twice, so this is another: perhaps a repeat of the task.
            mark = fingerprint(family[0])
            repeats = self._scratch.see(*place, mark)
            family = set_apart(family, f"{mark}-{repeats}")
        yield family

    def _keep(self, stage: int, key: object, piece: Any, source: Source, rank: int = 0) -> None:
        place = source.file, source.time_us, source.line, source.format
        self._scratch.put(stage, key, (place, piece), rank=rank)

    def _kept(self, stage: int) -> Iterator[tuple[list[Any], Source]]:
        for group in self._scratch.groups(stage):
            yield [piece for _, piece in group], Source(self._report, *group[0][0])


def _records(text: TextIOWrapper, source: Source) -> Iterator[tuple[Format, Json]]:
    """Each record with its format. Gives up on a file that has only had bad ones for long."""
    report, known = source.report, source.report.problem_count
    typed: Counter[str] = Counter()

    def refuse(line: int, cause: str) -> None:
        report.problem(source.file, line, cause)
        if report.problem_count - known >= MAX_LISTED:
            raise Unreadable(f"stopped after {MAX_LISTED:,} bad records in a row")

    for record, source.line, source.array in documents(text, refuse):
        if isinstance(record, list) and record and all(isinstance(m, dict) for m in record):
            record = {"messages": record}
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


def _split(format: Format, record: Json, source: Source) -> Iterator[tuple[str | None, Any]]:
    with _reporting(source):
        yield from format.split(record, source)


@contextmanager
def _reporting(source: Source) -> Iterator[None]:
    try:
        yield
    except (BadRecord, *MISSHAPEN) as error:
        source.refuse(f"{source.format}: {cause_of(error)}")


def _sketch(value: Any) -> str:
    return one_line("{" + ", ".join(value) + "}" if isinstance(value, dict) else repr(value), 80)
