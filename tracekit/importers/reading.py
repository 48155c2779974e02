"""Reads files of any known format as a stream of sessions."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from io import TextIOWrapper
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tracekit.events.builder import now_us
from tracekit.events.trace import Trace
from tracekit.importers.added import all_formats
from tracekit.importers.documents import documents
from tracekit.importers.fields import MISSHAPEN, BadRecord, cause_of
from tracekit.importers.files import STANDARD_INPUT, find_files, open_text
from tracekit.importers.forks import Histories, SharedResponses
from tracekit.importers.formats.chat import MESSAGE_LIST
from tracekit.importers.identity import fingerprint, set_apart
from tracekit.importers.report import MAX_LISTED, Report
from tracekit.importers.scratch import Scratch
from tracekit.importers.source import Format, Json, Source
from tracekit.importers.spans.routing import session_for
from tracekit.importers.spans.sessions import imported_family
from tracekit.importers.spans.span import Span
from tracekit.importers.unpacking import UnreadableFile
from tracekit.text import one_line

if TYPE_CHECKING:
    from tracekit.store import Filter, Store

Paths = Iterable[str | os.PathLike[str]]
Family = list[Trace]
"""A session and then its sub-sessions."""

_NO_TRACE = "it holds no trace in a format that tracekit knows"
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


def read_families(paths: Paths, report: Report, store: "Store | None" = None) -> Iterator[Family]:
    """Within a file the ids of sessions differ, but across files they may not.

    What a fork has copied from another session, in these files or in `store`, is not counted again.
    """
    files = find_files(paths)
    with closing(Scratch()) as scratch, closing(Scratch()) as shared:
        new_source = partial(
            Source, report, SharedResponses(shared, store), Histories(shared, store)
        )
        reader = _Reader(report, scratch, new_source)
        for path in files:
            yield from reader.read(path)
        yield from reader.finish()


class _Reader:
    def __init__(self, report: Report, scratch: Scratch, new_source: Callable[..., Source]) -> None:
        self._report = report
        self._scratch = scratch
        self._new_source = new_source
        self._formats = {format.name: format for format in all_formats()}
        self._refused_files: set[str] = set()

    def read(self, path: Path) -> Iterator[Family]:
        """The sessions that one record holds whole. Pieces of others wait for `finish`."""
        piped = path == STANDARD_INPUT
        source = self._new_source("stdin" if piped else str(path), now_us())
        try:
            if not piped and path.is_file():
                source.time_us = path.stat().st_mtime_ns // 1000
            with open_text(path) as text:
                for format, record in _records(text, self._formats, source):
                    for key, piece in _split(format, record, source):
                        if key is None:
                            yield from self._build([piece], source)
                        else:
                            self._keep(_PIECES, (format.name, key), piece, source)
        except _NotUnderstood as error:
            self._refused_files.add(source.file)
            self._report.problem(source.file, None, f"{error}. Nothing was taken from this file")
        except (OSError, UnreadableFile) as error:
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
            built = list(self._formats[source.format].build(pieces, source))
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
            if kept := [entry for entry in group if entry[0][0] not in self._refused_files]:
                yield [piece for _, piece in kept], self._new_source(*kept[0][0])


class _NotUnderstood(Exception):
    """What was recognised of a file is too little to stand for it."""


def _records(
    text: TextIOWrapper, formats: dict[str, Format], source: Source
) -> Iterator[tuple[Format, Json]]:
    """Each record with its format. Gives up on a file that has only had bad ones for long."""
    report, known = source.report, source.report.problem_count
    used: set[str] = set()
    records = formless = 0

    def refuse(line: int, cause: str) -> None:
        report.problem(source.file, line, cause)
        if report.problem_count - known >= MAX_LISTED:
            raise UnreadableFile(f"stopped after {MAX_LISTED:,} bad records in a row")

    for record, source.line, source.array in documents(text, refuse):
        if isinstance(record, list) and record and all(isinstance(m, dict) for m in record):
            record = {"messages": record}
        if not isinstance(record, dict):
            refuse(source.line, f"a record should be an object, and this is {_sketch(record)}")
        elif format := _format_of(record, formats, source):
            source.format, known = format.name, report.problem_count
            used.add(format.name)
            records += 1
            yield format, record
        elif isinstance(record.get("type"), str):
            source.unknown(record["type"])
            records += 1
        else:
            refuse(source.line, f"no known trace format has a record like {_sketch(record)}")
            formless += 1
    if used:
        _require_understood(used, source, records=records, formless=formless)
        for kind, number in source.unknown_kinds.items():
            report.count_unknown(source.format, kind, number)
    elif report.problem_count == known:
        report.problem(source.file, None, _NO_TRACE)


def _require_understood(used: set[str], source: Source, *, records: int, formless: int) -> None:
    """Refuse a file in which a format matched by chance. `formless` records matched nothing."""
    unknown = source.unknown_kinds
    if unknown.total() >= records:
        raise _NotUnderstood(f"{_NO_TRACE}: its records have the types {_sketch(dict(unknown))}")
    if used == {MESSAGE_LIST.name} and (unknown or formless):
        # Many logs have lines with a `role`. Those alone would show an agent that did nothing.
        others = f"of the types {_sketch(dict(unknown))}" if unknown else "that are none"
        raise _NotUnderstood(f"{_NO_TRACE}: it has chat messages among records {others}")


def _format_of(record: Json, formats: dict[str, Format], source: Source) -> Format | None:
    if source.format and formats[source.format].continues(record):
        return formats[source.format]
    return next((format for format in formats.values() if format.recognises(record)), None)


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
