"""Continues a session, whatever holds the journal."""

import os
import time
from collections.abc import Sequence

from tracekit.errors import StoreError
from tracekit.events.record import Record
from tracekit.store import background, chain
from tracekit.store.chain import Segment
from tracekit.store.journal import Interrupted, lines
from tracekit.store.ledger.catalog import sealed_head
from tracekit.store.reading import Reader, require_sound
from tracekit.store.redaction import Redactor
from tracekit.store.storage import Storage


class Writer:
    """One process's handle on one session. Its user keeps threads from calling it at once.

    It keeps working in a forked child. Every failure is a `StoreError`. After a failed `append`,
    the handle is only good for `unlock` and `close`.
    """

    alone: bool
    """Whether no other live process owned the session when this handle was opened."""

    def __init__(self, store: Storage, session_id: str, own: bool) -> None:
        self._store = store
        self._session_id = session_id
        self._count, self._head = 0, chain.first_link(session_id)
        self._secret = os.urandom(32)
        self.redactor = Redactor(store.redaction, self._secret)
        self._unseen: list[Record] = []
        self._needs_header = True
        self._failure: str | None = None
        self._written = 0
        self._adds_to_backlog = self._closed = False
        self._handle = store.journal.open(session_id, own)
        self.alone = self._handle.alone
        try:
            # Placeholders hang on the session's secret, so that is fetched before any is made.
            self._unseen = self.lock()
            self.unlock()
        except BaseException:
            self._handle.close()
            raise

    def lock(self) -> list[Record]:
        """Shut other writers out, and give the events that this handle has not seen yet."""
        if self._failure is not None:
            raise StoreError(self._failure)
        afresh, found = self._handle.lock()
        if afresh or found:
            try:
                self._catch_up(afresh, found)
            except BaseException:
                self._handle.rewind()
                raise
        unseen, self._unseen = self._unseen, []
        return unseen

    def append(self, records: Sequence[Record], *, sync: bool) -> None:
        """Write the next events, under the lock. With `sync`, all so far survive a power cut."""
        if self._failure is not None:
            raise StoreError(self._failure)
        try:
            try:
                if records:
                    self._append(records, sync)
                elif sync:
                    self._handle.sync()
            except Interrupted as interruption:
                self._append_again(records, sync, interruption)
        except BaseException as error:
            self._failure = f"An earlier write to session {self._session_id!r} failed. {error}"
            raise

    def sync_unlocked(self) -> None:
        """Make what was appended survive a power cut, from any thread, even after `close`."""
        self._handle.sync_unlocked()

    @property
    def placeholder_key(self) -> bytes:
        return self._secret[chain.SALT_BYTES :]

    def share_key(self, key: bytes) -> None:
        """Give a session that has no events yet the placeholders of another, for equal values."""
        if not self._count:
            self._use(self._secret[: chain.SALT_BYTES] + key)

    def unlock(self) -> None:
        self._handle.unlock()

    def redact(self, data: bytes) -> bytes:
        """JSON as it would be stored. Equal values stay equal. A second pass changes nothing."""
        return self.redactor.value(data)

    def close(self) -> None:
        """Give the session up. A finished one is sealed in due course."""
        if self._closed:
            return
        self._closed, self._failure = True, f"Session {self._session_id!r} is closed."
        self._handle.close()
        if self._adds_to_backlog:
            background.seal_if_due(self._store, self._written)

    def _append(self, records: Sequence[Record], sync: bool) -> None:
        seq, head, secret, redact = self._count, self._head, self._secret, self.redactor.payload
        made = []
        for record in records:
            data, envelope = chain.stored_payload(record, seq, redact), chain.envelope(record)
            head = chain.next_hash(head, chain.payload_digest(secret, seq, data), envelope)
            made.append(lines.event_line(head, envelope, data))
            self._written += len(data)
            seq += 1
        header = None
        if self._needs_header:
            opening = Segment(self._session_id, self._count, self._head, secret)
            header = lines.header_line(opening, time.time_ns() // 1000)
        if header or records[-1].kind == "session_end":
            self._adds_to_backlog = True
        self._handle.append(header, self._count, made, sync)
        self._count, self._head, self._needs_header = seq, head, False

    def _append_again(self, records: Sequence[Record], sync: bool, cause: Interrupted) -> None:
        """Find out what became of an append whose answer was lost, and see it through."""
        mine = Segment(self._session_id, self._count, self._head, self._secret)
        mine.extend(records, self.redactor.payload)
        self._handle.rewind()
        found = self.lock()
        if found == mine.records:
            return
        if found:
            raise StoreError(f"{cause} Another process wrote to the session meanwhile.")
        try:
            self._append(records, sync)
        except Interrupted as again:
            raise StoreError(str(again)) from again

    def _catch_up(self, afresh: bool, found: Sequence[bytes]) -> None:
        if afresh:
            segments = self._find_place(found)
        else:
            segments = [Segment(self._session_id, self._count, self._head, self._secret)]
            lines.read_events(segments[0], found)
            require_sound(segments)
        new = [r for segment in segments for r in segment.records if r.seq >= self._count]
        if self._handle.lapsed and any(_resumes(record) for record in new):
            self._failure = f"Another process took session {self._session_id!r} over."
            raise StoreError(self._failure)
        self._handle.lapsed = False
        if new:
            self._unseen += new
            self._count, self._head = segments[-1].end, segments[-1].head

    def _find_place(self, found: Sequence[bytes]) -> list[Segment]:
        """The segments from this handle's last event on, wherever they are by now."""
        name = self._session_id
        tail = lines.read_segment(name, found)
        with Reader(self._store) as reader:
            places = reader.places(name)
            sealed, head = sealed_head(name, places)
            if tail is not None and not tail.damage and tail.end < sealed:
                # A power cut brought back the start of a journal that was sealed and deleted.
                self._handle.rewind()
                self._store.journal.trim({name: sealed})
                return self._find_place(self._handle.lock()[1])
            segments = reader.segments(name, tail, places, self._count)
        require_sound(segments)
        known = [head if sealed == self._count else None]
        known += [segment.hash_before(self._count) for segment in [*segments, tail] if segment]
        if self._head not in known:
            raise StoreError(f"Session {name!r} no longer holds the events that it had.")
        self._needs_header = tail is None
        if tail is not None or segments:
            self._use((tail or segments[-1]).secret)
        elif places and places[-1].erased:
            self._use(None)
        return segments

    def _use(self, secret: bytes | None) -> None:
        """An erased session goes on under a new secret, or the old one would be stored again."""
        if secret != self._secret:
            self._secret = secret or os.urandom(32)
            self.redactor = Redactor(self._store.redaction, self._secret)


def _resumes(record: Record) -> bool:
    return record.kind == "state_change" and record.outcome == "running"
