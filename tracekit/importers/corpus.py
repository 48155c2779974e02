"""tracekit's own file of sessions, which holds every event exactly as it is stored.

It is JSON Lines. Each line is an event: the fields of `Record` that are not null, the payload as
`data`, and on a session's first line `"tracekit": 1` and the number of its `events`.
"""

import gzip
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import orjson
from pydantic import TypeAdapter, ValidationError

from tracekit.events.chat import without_blanks
from tracekit.events.encoding import encode
from tracekit.events.models import to_event
from tracekit.events.record import Record
from tracekit.events.trace import Trace
from tracekit.importers.fields import BadRecord
from tracekit.importers.source import Format, Json, Source

VERSION = 1

_RECORD = TypeAdapter(Record)


def write_corpus(traces: Iterable[Trace], path: str | os.PathLike[str]) -> int:
    """Write sessions to a file, gzipped if its name ends in `.gz`, and give their number.

    The file is private to its owner and appears only once it is whole.
    """
    path, count = Path(path), 0
    unfinished = path.with_name(f".{path.name}.{os.getpid()}")
    unfinished.touch(0o600)
    try:
        with unfinished.open("wb") as raw, _packed(raw) if path.suffix == ".gz" else raw as file:
            for trace in traces:
                file.write(b"".join(_lines(trace)))
                count += 1
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
    return count


def _packed(file: BinaryIO) -> gzip.GzipFile:
    # No name and no time in the header, so that the same sessions give the same bytes.
    return gzip.GzipFile("", "wb", 6, file, mtime=0)


def _lines(trace: Trace) -> Iterator[bytes]:
    header = {"tracekit": VERSION, "events": len(trace.records)}
    header |= {"interrupted": True} if trace.interrupted else {}
    for record in trace.records:
        data = None if record.data is None else orjson.Fragment(record.data)
        fields = without_blanks({**record._asdict(), "data": data})
        yield orjson.dumps({**header, **fields}, option=orjson.OPT_APPEND_NEWLINE)
        header = {}


def _split(line: Json, source: Source) -> Iterator[tuple[None, Trace]]:
    """Gathers a session's lines. One that lacks any is refused, as its links would be wrong."""
    carried = source.carried
    if "tracekit" in line:
        carried.pop("header", None)
        carried["session"] = line.get("session_id")
        if line["tracekit"] != VERSION:
            raise BadRecord(f"this corpus has version {line['tracekit']!r}. Upgrade tracekit")
        source.finish()
        carried |= {"header": line, "records": []}
        source.unfinished = f"session {line.get('session_id')} is cut off"
    if "header" not in carried:
        if line["session_id"] != carried.get("session"):
            carried["session"] = line["session_id"]
            raise BadRecord(f"the first event of session {line['session_id']} is missing")
        return
    header, records = carried.pop("header"), carried["records"]
    unfinished, source.unfinished = source.unfinished, None
    records.append(_record(line, header, len(records)))
    if len(records) == header["events"]:
        yield None, Trace(records, bool(header.get("interrupted")))
    else:
        carried["header"], source.unfinished = header, unfinished


def _record(line: Json, header: Json, seq: int) -> Record:
    fields: dict[str, Any] = {key: line[key] for key in Record._fields if key in line}
    fields["data"] = encode(line["data"]) if line.get("data") is not None else None
    left_out = f"Session {header.get('session_id')} is left out"
    try:
        record = _RECORD.validate_python(fields)
        to_event(record)
    except ValidationError as error:
        [first, *_] = error.errors()
        raise BadRecord(f"{'.'.join(map(str, first['loc']))}: {first['msg']}. {left_out}") from None
    earlier = all(0 <= cause < seq for cause in (record.parent, record.step) if cause is not None)
    opens = (record.kind == "session_start") == (seq == 0)
    if (record.session_id, record.seq) != (header["session_id"], seq) or not (earlier and opens):
        raise BadRecord(f"event {seq} is missing or out of place. {left_out}")
    return record


CORPUS = Format(
    "tracekit",
    lambda line: "tracekit" in line or {"session_id", "seq", "kind", "time_us"} <= line.keys(),
    _split,
    lambda traces, source: traces,
)
