"""Segments as Arrow tables and Parquet files. docs/format.md specifies the columns."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from tracekit.events.record import Record
from tracekit.store import chain
from tracekit.store.archive.summary import summarise
from tracekit.store.chain import Segment

_TEXTS = ("name", "outcome", "call_id", "rule", "guards", "actor", "link")
_COUNTS = ("input", "output", "cached", "cache_write", "reasoning")

SCHEMA = pa.schema(
    [
        ("session_id", pa.string()),
        ("seq", pa.int64()),
        ("time", pa.timestamp("us", "UTC")),
        ("kind", pa.string()),
        ("payload", pa.string()),
        ("parent", pa.int64()),
        ("step", pa.int64()),
        *((name, pa.string()) for name in _TEXTS),
        ("duration_ms", pa.float64()),
        *((f"{name}_tokens", pa.int64()) for name in _COUNTS),
        ("cost_usd", pa.float64()),
        ("hash", pa.binary()),
        ("digest", pa.binary()),
        ("secret", pa.binary()),
        ("summary", pa.string()),
    ]
)

# Opening a session reads a whole row group, and a query pays a little for each.
_GROUP_ROWS, _GROUP_BYTES = 2**15, 2**23

_AS_PYTHON = SCHEMA.set(2, pa.field("time", pa.int64())).set(4, pa.field("payload", pa.binary()))


def to_table(segments: Sequence[Segment]) -> Any:
    """One row an event. The first row of a segment also has its secret and its summary."""
    records = [record for segment in segments for record in segment.records]
    columns: list[Any] = list(zip(*records, strict=True)) or [()] * len(Record._fields)
    columns[0], columns[2] = [], list(map(int, columns[2]))
    hashes: list[bytes] = []
    digests: list[bytes | None] = []
    secrets: list[bytes | None] = []
    summaries: list[bytes | None] = []
    for segment in segments:
        if count := len(segment.records):
            columns[0] += repeat(segment.session_id, count)
            hashes += segment.hashes
            digests += segment.digests or repeat(None, count)
            secrets += [segment.secret, *repeat(None, count - 1)]
            summaries += [orjson.dumps(summarise(segment)), *repeat(None, count - 1)]
    columns += [hashes, digests, secrets, summaries]
    arrays = [pa.array(values, field.type) for values, field in zip(columns, SCHEMA, strict=True)]
    return pa.Table.from_arrays(arrays, schema=SCHEMA)


def for_python(table: Any) -> Any:
    """A table whose times and payloads convert to what a `Record` holds."""
    return table.select(SCHEMA.names).cast(_AS_PYTHON)


def from_table(rows: Any, segment: Segment) -> None:
    """Fill an empty segment from its rows of `for_python`, up to the first that is wrong."""
    *fields, hashes, digests, secrets, summaries = (column.to_pylist() for column in rows.columns)
    secret = segment.secret = secrets[0] if secrets else None
    head = segment.previous
    for index, values in enumerate(zip(*fields, strict=True)):
        record, digest = Record._make(values), digests[index]
        if record.session_id != segment.session_id or record.seq != segment.start + index:
            segment.damage = "is missing, or out of its place, in the archive"
            return
        if secret is not None and record.data is not None and digest is None:
            digest = chain.payload_digest(secret, record.seq, record.data)
        elif secret is None and record.data is None and digest is not None:
            segment.digests.append(digest)
        else:
            segment.damage = "is erased only in part in the archive"
            return
        head = chain.next_hash(head, digest, chain.envelope(record))
        if head != hashes[index] or (index and (secrets[index], summaries[index]) != (None, None)):
            segment.damage = "does not match its hash in the archive"
            return
        segment.records.append(record)
        segment.hashes.append(head)


def to_parquet(tables: Iterable[Any]) -> bytes:
    """The rows of some tables, in order, as one file."""
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(
        sink,
        SCHEMA,
        compression="zstd",
        compression_level={"payload": 6},
        use_dictionary=[
            *("session_id", "seq", "kind", "parent", "step"),
            *(name for name in _TEXTS if name != "call_id"),
            *(f"{name}_tokens" for name in _COUNTS),
        ],
        column_encoding={"time": "DELTA_BINARY_PACKED"},
        write_statistics=["session_id", "time", "kind", "name", "outcome"],
        write_page_checksum=True,
        write_page_index=False,
        store_schema=False,
    ) as writer:
        for group in _row_groups(tables):
            writer.write_table(group)
    data: bytes = sink.getvalue().to_pybytes()
    return data


def read_groups(source: Any) -> Iterator[Any]:
    with source, open_parquet(source) as file:
        for index in range(file.num_row_groups):
            yield file.read_row_group(index, use_threads=False).cast(SCHEMA)


def open_parquet(source: Any) -> Any:
    # Reading ahead joins a bucket's requests. On a disk it only costs a change of thread.
    remote = not isinstance(source, pa.OSFile)
    return pq.ParquetFile(source, pre_buffer=remote, page_checksum_verification=True)


def _row_groups(tables: Iterable[Any]) -> Iterator[Any]:
    waiting: list[Any] = []
    rows = size = 0
    for table in tables:
        for batch in table.to_batches(max_chunksize=512):
            waiting.append(batch)
            rows, size = rows + batch.num_rows, size + batch.nbytes
            if rows >= _GROUP_ROWS or size >= _GROUP_BYTES:
                yield pa.Table.from_batches(waiting)
                waiting, rows, size = [], 0, 0
    if waiting:
        yield pa.Table.from_batches(waiting)
