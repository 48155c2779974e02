"""What every format's importer is given, and what it must provide."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, NamedTuple

from tracekit.events.trace import Trace
from tracekit.importers.fields import BadRecord, time_at
from tracekit.importers.files import EXTENSIONS
from tracekit.importers.forks import Histories, SharedResponses
from tracekit.importers.report import MAX_LISTED, Report

if TYPE_CHECKING:
    from tracekit.importers.spans.span import Span

Json = dict[str, Any]


@dataclass
class Source:
    """The place in a file that is being read."""

    report: Report
    responses: SharedResponses
    histories: Histories
    file: str
    time_us: int
    """When the file was written, which stands in where a format has no times."""
    line: int = 0
    format: str = ""
    array: int | None = None
    carried: dict[str, Any] = field(default_factory=dict)
    """What earlier lines of the file said about the later ones."""
    unknown_kinds: Counter[str] = field(default_factory=Counter)
    """The records of the file whose type its format does not have."""
    noted: set[str] = field(default_factory=set)
    unfinished: str | None = None
    """The problem that there is if no more lines of this kind follow."""

    @property
    def stem(self) -> str:
        return EXTENSIONS.sub("", PurePath(self.file).name)

    @property
    def provenance(self) -> Json:
        return {"format": self.format, "file": PurePath(self.file).name}

    def time_at(self, record: Json, *keys: str) -> int | None:
        """A message's time. Its place gives the order, so a bad time costs a note and no more."""
        try:
            return time_at(record, *keys)
        except BadRecord as error:
            self.note_once("time", f"{error}. Such times are left out")
            return None

    def note_once(self, topic: str, cause: str) -> None:
        if topic not in self.noted:
            self.noted.add(topic)
            self.report.note(self.file, self.line, cause)

    def refuse(self, cause: str) -> None:
        self.report.problem(self.file, self.line, cause)

    def unknown(self, kind: object) -> None:
        room = str(kind) in self.unknown_kinds or len(self.unknown_kinds) < MAX_LISTED
        self.unknown_kinds[str(kind) if room else "others"] += 1

    def finish(self) -> None:
        if self.unfinished is not None:
            self.refuse(self.unfinished)
        self.unfinished = None


class Format(NamedTuple):
    """How one tool's files are read.

    `split` cuts a record into pieces. `build` gets a piece without a key at once, and those that
    share a key together, after every file has been read. It gives a session and then its
    sub-sessions, or the spans of one trace. Either function may raise `BadRecord`.

    `continues` claims the records that are known only by following one that it `recognises`.
    """

    name: str
    recognises: Callable[[Json], bool]
    split: Callable[[Json, Source], Iterable[tuple[str | None, Any]]]
    build: "Callable[[list[Any], Source], Iterable[Trace] | Iterable[Span]]"
    continues: Callable[[Json], bool] = lambda record: False


def whole(record: Json, source: Source) -> Iterable[tuple[None, Json]]:
    """The `split` of a format in which a record is a session."""
    return [(None, record)]
