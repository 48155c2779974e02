"""OTLP JSON, as the collector's file exporter, Tempo and protobuf's own printer write it."""

from collections.abc import Iterator

from tracekit.importers.source import Format, Json, Source
from tracekit.importers.spans.wire import ENVELOPES, RawSpan, pieces, spans_of


def _split(record: Json, source: Source) -> Iterator[tuple[str, RawSpan]]:
    return ((piece.span.trace_id, piece) for piece in pieces(record, source.refuse))


OTLP = Format(
    "otlp",
    lambda record: any(key in record for key in ENVELOPES),
    _split,
    lambda found, source: spans_of(found, source.refuse),
)
