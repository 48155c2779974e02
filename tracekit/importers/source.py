"""What every format's importer is given, and what it must provide."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, NamedTuple

from tracekit.events.trace import Trace
from tracekit.importers.files import EXTENSIONS
from tracekit.importers.report import Report

Json = dict[str, Any]


@dataclass
class Source:
    """The place in a file that is being read."""

    report: Report
    file: str
    time_us: int
    """When the file was written, which stands in where a format has no times."""
    line: int = 0
    format: str = ""
    array: int | None = None
    session: str | None = None
    """The session that a log's lines belong to, until one of them names another."""

    @property
    def stem(self) -> str:
        return EXTENSIONS.sub("", PurePath(self.file).name)

    def unknown(self, kind: object) -> None:
        self.report.count_unknown(self.format, kind)


class Format(NamedTuple):
    """How one tool's files are read.

    `split` cuts a record into pieces. `build` gets a piece without a key at once, and those that
    share a key together, after every file has been read. Either may raise `BadRecord`.
    """

    name: str
    recognises: Callable[[Json], bool]
    split: Callable[[Json, Source], Iterable[tuple[str | None, Any]]]
    build: Callable[[list[Any], Source], Iterable[Trace]]


def whole(record: Json, source: Source) -> Iterable[tuple[None, Json]]:
    """The `split` of a format in which a record is a session."""
    return [(None, record)]
