"""The hash chain over a session's events. docs/format.md specifies it.

It uses BLAKE2b, which is twice as fast as SHA-256 on a processor with no instructions for either.
"""

import struct
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from hashlib import blake2b, sha256
from typing import Any

import orjson

from tracekit.errors import StoreError
from tracekit.events.record import STATE_KINDS, Record

FORMAT = 1
"""The version of everything that is stored."""

MAX_EVENT_BYTES = 256 * 2**20
"""The largest payload that a store takes."""

SALT_BYTES = 16
"""A secret starts with the salt of its payloads' digests. The rest keys its placeholders."""

_DOUBLE = struct.Struct(">d")
_blank_hash = blake2b(digest_size=32).copy  # quicker than setting one up


def check_format(version: str, place: object) -> None:
    if version != str(FORMAT):
        raise StoreError(
            f"The store at {place} has format {version[:20]!r}, and this tracekit reads format "
            f"{FORMAT}. Upgrade tracekit. The store was left as it is."
        )


def session_key(session_id: str) -> bytes:
    """What stands for a session in file names and indexes, since an id can be any text."""
    return sha256(session_id.encode()).digest()[:16]


def owner_key(session_id: str) -> str:
    """What stands for a session in the lock that its owners hold."""
    return session_key(session_id)[:8].hex()


def first_link(session_id: str) -> bytes:
    """The hash that comes before a session's first event."""
    return blake2b(b"tracekit session\n" + session_id.encode(), digest_size=32).digest()


def envelope(record: Record) -> bytes:
    """The lasting fields as JSON. Floats go as their bits, which every language spells alike."""
    fields: list[Any] = list(record)
    del fields[4], fields[0]
    fields[1] = int(fields[1])
    if (duration_ms := fields[12]) is not None:
        fields[12] = _DOUBLE.pack(duration_ms).hex()
    if (cost_usd := fields[18]) is not None:
        fields[18] = _DOUBLE.pack(cost_usd).hex()
    return orjson.dumps(fields)


def from_envelope(session_id: str, text: bytes, data: bytes) -> Record:
    fields: list[Any] = orjson.loads(text)
    for index in (12, 18):
        if fields[index] is not None:
            (fields[index],) = _DOUBLE.unpack(bytes.fromhex(fields[index]))
    fields.insert(3, data)
    return Record(session_id, *fields)


def payload_digest(secret: bytes, seq: int, data: bytes) -> bytes:
    state = _blank_hash()
    state.update(secret[:SALT_BYTES] + seq.to_bytes(8) + data)
    return state.digest()


def next_hash(previous: bytes, digest: bytes, envelope: bytes) -> bytes:
    state = _blank_hash()
    state.update(previous + digest + envelope)
    return state.digest()


def stored_payload(record: Record, seq: int, redact: Callable[[str, bytes], bytes]) -> bytes:
    """The payload as it goes to disk, once the event is known to be fit to store at `seq`."""
    data = record.data or b"{}"
    if record.seq != seq:
        raise StoreError(f"Event {record.event_id} is out of order: number {seq} comes next.")
    if len(data) > MAX_EVENT_BYTES:
        limit = MAX_EVENT_BYTES // 2**20
        raise StoreError(f"Event {record.event_id} is larger than the limit of {limit} MiB.")
    return redact(record.kind, data)


@dataclass(slots=True)
class Segment:
    """Consecutive events of one session that are stored together, from `start` on.

    An erased segment has no `secret`, and keeps the `digests` of its payloads in their place.
    If `damage` is set, the events after those in `records` could not be read.
    """

    session_id: str
    start: int
    previous: bytes
    secret: bytes | None
    records: list[Record] = field(default_factory=list)
    hashes: list[bytes] = field(default_factory=list)
    digests: list[bytes] = field(default_factory=list)
    damage: str | None = None

    @property
    def end(self) -> int:
        return self.start + len(self.records)

    @property
    def head(self) -> bytes:
        return self.hashes[-1] if self.hashes else self.previous

    @property
    def status(self) -> str | None:
        """The last status that these events set."""
        return next((r.outcome for r in reversed(self.records) if r.kind in STATE_KINDS), None)

    @property
    def problem(self) -> str:
        return f"Event {self.session_id}:{self.end} {self.damage}."

    def hash_before(self, seq: int) -> bytes | None:
        """The head of the chain when it had `seq` events, if that lies in this segment."""
        if not self.start <= seq <= self.end:
            return None
        return self.previous if seq == self.start else self.hashes[seq - self.start - 1]

    def extend(self, records: Iterable[Record], redact: Callable[[str, bytes], bytes]) -> None:
        """Redact new events and chain them on."""
        assert self.secret is not None
        for record in records:
            data = stored_payload(record, self.end, redact)
            digest = payload_digest(self.secret, record.seq, data)
            self.hashes.append(next_hash(self.head, digest, envelope(record)))
            self.records.append(record if data is record.data else record._replace(data=data))

    def after(self, count: int, head: bytes) -> "Segment":
        """What is left of a journal's segment when the archive holds `count` events up to `head`.

        A sealer that died leaves events in both places.
        """
        if count < self.start:
            return Segment(self.session_id, count, head, self.secret, damage="is missing")
        if self.hash_before(count) not in (None, head):
            damage = "is in a journal that does not continue the sealed events"
            return Segment(self.session_id, count, head, self.secret, damage=damage)
        records, hashes = self.records[count - self.start :], self.hashes[count - self.start :]
        return Segment(self.session_id, count, head, self.secret, records, hashes, [], self.damage)
