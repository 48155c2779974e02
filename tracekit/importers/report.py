"""What was left out while files were read, and why."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tracekit.text import counted, one_line

MAX_LISTED = 1000
_MAX_PRINTED = 20


class Problem(NamedTuple):
    """A cause with its place. `line` is None where it concerns the whole file."""

    file: str
    line: int | None
    cause: str

    def __str__(self) -> str:
        return f"{self.file}{'' if self.line is None else f':{self.line}'}: {self.cause}"


@dataclass
class Report:
    """Fills up as traces are read."""

    problems: list[Problem] = field(default_factory=list)
    """The first `MAX_LISTED` records and files that could not be read."""
    problem_count: int = 0
    notes: list[Problem] = field(default_factory=list)
    """What a user should know though nothing was lost, such as a session under another id."""
    unknown: Counter[str] = field(default_factory=Counter)
    """Records of a type that their format's importer does not know, by `format: type`."""
    formats: Counter[str] = field(default_factory=Counter)
    """Sessions read, by format."""
    unrelated: int = 0
    """Traces of spans in which no agent, model or tool took part."""

    def problem(self, file: str, line: int | None, cause: str) -> None:
        self.problem_count += 1
        if len(self.problems) < MAX_LISTED:
            self.problems.append(Problem(file, line, cause))

    def note(self, file: str, line: int | None, cause: str) -> None:
        if len(self.notes) < MAX_LISTED:
            self.notes.append(Problem(file, line, cause))

    def count_unknown(self, format_name: str, kind: object, number: int = 1) -> None:
        key = f"{format_name}: {one_line(str(kind), 60)}"
        room = key in self.unknown or len(self.unknown) < MAX_LISTED
        self.unknown[key if room else f"{format_name}: others"] += number

    def lines(self) -> Iterator[str]:
        """The report in words, for standard error. It is empty if there is nothing to say."""
        for entries, total, noun in (
            (self.problems, self.problem_count, "more problem"),
            (self.notes, len(self.notes), "more note"),
        ):
            yield from map(str, entries[:_MAX_PRINTED])
            if total > _MAX_PRINTED:
                yield f"... and {counted(total - _MAX_PRINTED, noun)}"
        if self.unknown:
            kinds = ", ".join(f"{k} ({n:,})" for k, n in self.unknown.most_common(_MAX_PRINTED))
            yield f"Skipped {counted(self.unknown.total(), 'record')} of unknown type: {kinds}"
        if self.unrelated:
            yield f"Skipped {counted(self.unrelated, 'trace')} with no agent, model or tool span"

    def as_json(self) -> dict[str, Any]:
        return {
            "formats": dict(self.formats),
            "unknown": dict(self.unknown),
            "unrelated": self.unrelated,
            "problem_count": self.problem_count,
            "problems": [problem._asdict() for problem in self.problems],
            "notes": [note._asdict() for note in self.notes],
        }
