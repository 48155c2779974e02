"""Tells which replies in a forked log were copied from the session that it was forked from."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

from tracekit.errors import StoreError
from tracekit.events.chat import asked_calls, message_text
from tracekit.events.record import MESSAGE_KINDS, Record
from tracekit.importers.fields import digest
from tracekit.importers.scratch import Scratch

if TYPE_CHECKING:
    from tracekit.store import Store

INHERITED = {"echo_of": 0}
"""In the payload of a copied reply, which repeats what was said before its session began."""

_HOLDERS, _STORED_HOLDERS, _CONTENTS = range(3)
_STORED_RESPONSES = """
    SELECT session_id, response_id, input_tokens FROM llm_calls
    WHERE response_id IS NOT NULL
    AND session_id IN (SELECT session_id FROM sessions WHERE origin = 'imported')
"""


class SharedResponses:
    """Gives each response to one of the logs that hold it, where logs do not name their origin.

    A stored session keeps what it has. Otherwise a response goes to a log that does not mark it
    as a copy, and of those to the one that ended first.
    """

    def __init__(self, scratch: Scratch, store: "Store | None") -> None:
        self._scratch = scratch
        self._unread_store = store

    def add(self, session_id: str, content: str, *, copied: bool, time_us: int | None) -> None:
        """Note that a log holds a response. `content` is a digest of its id and what it says."""
        self._scratch.put(_HOLDERS, content, (copied, session_id))
        self._scratch["ended", session_id] = time_us or 0

    def belongs_to(
        self, session_id: str, content: str, response_id: str, input_tokens: int | None
    ) -> bool:
        self._read_store()
        if stored := self._scratch.values(_STORED_HOLDERS, (response_id, input_tokens)):
            own = (f"{session_id}/", f"{session_id}~")
            return any(holder == session_id or holder.startswith(own) for holder in stored)
        ranked = (
            (copied, self._scratch.get(("ended", holder)), holder)
            for copied, holder in self._scratch.values(_HOLDERS, content)
        )
        return bool(min(ranked)[-1] == session_id)

    def _read_store(self) -> None:
        store, self._unread_store = self._unread_store, None
        if store is None or next(store.ids(), None) is None:
            return
        for batch in store.sql(_STORED_RESPONSES).to_batches(10_000):
            for session_id, response_id, input_tokens in map(dict.values, batch.to_pylist()):
                self._scratch.put(_STORED_HOLDERS, (response_id, input_tokens), session_id)


class Histories:
    """What was said in each log, where a fork names its origin and responses have no ids."""

    def __init__(self, scratch: Scratch, store: "Store | None") -> None:
        self._scratch = scratch
        self._store = store

    def add(self, session_id: str, message: dict[str, Any]) -> None:
        self._scratch.put(_CONTENTS, session_id, contents_of(message))

    def inherited_by(self, fork_id: str, origin_id: str) -> set[str]:
        """The contents that a fork may have copied. A stored fork stays as it was imported."""
        fork = self._stored_messages(fork_id)
        copies = [r for r in fork if r.name == "user" or r.payload.items() >= INHERITED.items()]
        if fork and all(record.name == "user" for record in copies):
            return set()
        if fork:  # its own prompts are among those, so they say nothing about its origin
            last_copy = max(record.seq for record in copies if record.name != "user")
            copies = [record for record in copies if record.seq <= last_copy]
        stored = (contents_of(r.message or {}) for r in copies + self._stored_messages(origin_id))
        return set().union(*stored, *self._scratch.values(_CONTENTS, origin_id))

    def _stored_messages(self, session_id: str) -> list[Record]:
        if self._store is not None:
            with suppress(StoreError):
                return [r for r in self._store.load(session_id).records if r.kind in MESSAGE_KINDS]
        return []


def contents_of(message: dict[str, Any]) -> set[str]:
    """Digests of a message's text and of each of its calls."""
    text = message_text(message)
    return {digest(part) for part in (text, *asked_calls(message)) if part}
