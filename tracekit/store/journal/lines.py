"""A segment as lines of text: a header, then an event a line. docs/format.md specifies them."""

import struct
from binascii import hexlify
from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import NamedTuple

import orjson

from tracekit.store import chain
from tracekit.store.chain import Segment


class Header(NamedTuple):
    session_id: str
    start: int
    previous: str
    secret: str
    opened_us: int


def header_line(segment: Segment, opened_us: int) -> bytes:
    assert segment.secret is not None
    previous, secret = segment.previous.hex(), segment.secret.hex()
    header = Header(segment.session_id, segment.start, previous, secret, opened_us)
    text = orjson.dumps(header._asdict())
    return b"%b\t%b" % (sha256(text).hexdigest().encode(), text)


def read_header(line: bytes) -> Header | None:
    checksum, _, text = line.partition(b"\t")
    if sha256(text).hexdigest().encode() != checksum:
        return None
    try:
        return Header(**orjson.loads(text))
    except (ValueError, TypeError):
        return None


def oldest_first(headers: Iterable[Header | None]) -> list[str]:
    ordered = sorted((header.opened_us, header.session_id) for header in headers if header)
    return [session_id for _, session_id in ordered]


def event_line(event_hash: bytes, envelope: bytes, data: bytes) -> bytes:
    return b"\t".join((hexlify(event_hash), envelope, data))


def to_lines(segment: Segment) -> list[bytes]:
    return [
        event_line(event_hash, chain.envelope(record), record.data or b"")
        for record, event_hash in zip(segment.records, segment.hashes, strict=True)
    ]


def read_segment(session_id: str, lines: Sequence[bytes], start: int = 0) -> Segment | None:
    """The events from `start` on, up to the first that fails its hash."""
    if not lines:
        return None
    header = read_header(lines[0])
    if header is None or header.session_id != session_id:
        damage = "is in a journal whose header is damaged"
        return Segment(session_id, 0, chain.first_link(session_id), None, damage=damage)
    skipped = min(max(start - header.start, 0), len(lines) - 1)
    try:
        previous = bytes.fromhex(lines[skipped][:64].decode() if skipped else header.previous)
    except ValueError:
        return read_segment(session_id, lines)
    segment = Segment(session_id, header.start + skipped, previous, bytes.fromhex(header.secret))
    read_events(segment, lines[skipped + 1 :])
    return segment


def trimmed(session_id: str, lines: Sequence[bytes], end: int) -> list[bytes] | None:
    """The lines that stay when the events before `end` go, or None if all are to stay."""
    header = read_header(lines[0]) if lines else None
    rest = read_segment(session_id, lines, end)
    if header is None or rest is None or rest.damage or (rest.records and header.start >= end):
        return None
    return [header_line(rest, header.opened_us), *to_lines(rest)] if rest.records else []


def read_events(segment: Segment, lines: Sequence[bytes]) -> None:
    """Add to a segment the events of its next lines."""
    session_id, secret, head = segment.session_id, segment.secret or b"", segment.head
    for seq, line in enumerate(lines, segment.end):
        try:
            stated, envelope, data = line.split(b"\t", 2)
            record = chain.from_envelope(session_id, envelope, data)
        except (ValueError, TypeError, LookupError, AttributeError, struct.error):
            segment.damage = "cannot be read from the journal"
            return
        head = chain.next_hash(head, chain.payload_digest(secret, seq, data), envelope)
        if record.seq != seq or head.hex().encode() != stated:
            segment.damage = "does not match its hash in the journal"
            return
        segment.records.append(record)
        segment.hashes.append(head)
