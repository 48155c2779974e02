"""Importers that other packages add, in the entry point group `tracekit.importers`."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from tracekit.errors import TracekitError
from tracekit.importers.fields import BadRecord
from tracekit.importers.formats import FORMATS
from tracekit.importers.source import Format, Json, Source
from tracekit.plugins import entry_points
from tracekit.text import one_line

_GROUP = "tracekit.importers"
_BUILT_IN = {format.name: format for format in FORMATS}


class Importer(NamedTuple):
    """Reads a format by converting its records into those of a format that tracekit knows."""

    recognises: Callable[[dict[str, Any]], bool]
    """Whether a record, which is a JSON object of any file, is of this format."""
    convert: Callable[[dict[str, Any]], Iterable[dict[str, Any]]]
    """The records that one stands for. What it raises is reported with the file and the line."""


def all_formats() -> list[Format]:
    """Added formats come first, as theirs may be a special case of a built-in one."""
    return [*(_format(name, added) for name, added in entry_points(_GROUP).items()), *FORMATS]


def _format(name: str, importer: object) -> Format:
    if not isinstance(importer, Importer):
        raise TracekitError(f'The entry point "{name}" in {_GROUP} is no {_GROUP}.Importer.')
    if name in _BUILT_IN:
        raise TracekitError(f'The entry point "{name}" in {_GROUP} has a built-in format\'s name.')

    def recognises(record: Json) -> bool:
        try:
            return importer.recognises(record)
        except Exception as error:
            cause = _cause(error)
            raise TracekitError(f'The importer "{name}" failed in `recognises`: {cause}') from error

    def split(record: Json, source: Source) -> Iterator[tuple[str | None, tuple[str, Any]]]:
        try:
            converted = [dict(each) for each in importer.convert(record)]
        except Exception as error:
            raise BadRecord(_cause(error)) from error
        for each in converted:
            format = next((format for format in FORMATS if format.recognises(each)), None)
            if format is None:
                raise BadRecord("`convert` gave a record in no built-in format")
            for key, piece in format.split(each, source):
                yield key and f"{format.name} {key}", (format.name, piece)

    def build(pieces: list[tuple[str, Any]], source: Source) -> Any:
        return _BUILT_IN[pieces[0][0]].build([piece for _, piece in pieces], source)

    return Format(name, recognises, split, build)


def _cause(error: Exception) -> str:
    return f"{type(error).__name__}: {one_line(str(error), 200)}"
