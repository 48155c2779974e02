"""Tells which replies in a forked log were copied from the session that it was forked from."""

from collections.abc import Iterable, Iterator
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

_HOLDERS, _STORED_HOLDERS, _CONTENTS, _FORKS = range(4)
_STORED_RESPONSES = """
    SELECT session_id, response_id, input_tokens FROM llm_calls
    WHERE response_id IS NOT NULL
    AND session_id IN (SELECT session_id FROM sessions WHERE origin = 'imported')
"""
_STORED_FORKS = """
    SELECT session_id, payload ->> '$.metadata.forked_from' AS origin_id FROM events
    WHERE kind = 'session_start' AND origin_id IS NOT NULL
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
        for session_id, response_id, input_tokens in _rows(store, _STORED_RESPONSES):
            self._scratch.put(_STORED_HOLDERS, (response_id, input_tokens), session_id)


class Histories:
    """What was said in each log, where a fork names its origin and responses have no ids."""

    def __init__(self, scratch: Scratch, store: "Store | None") -> None:
        self._scratch = scratch
        self._store = self._unread_store = store

    def add(self, session_id: str, message: dict[str, Any]) -> None:
        self._scratch.put(_CONTENTS, session_id, contents_of(message))

    def counted_elsewhere(self, session_id: str, origin_id: str | None) -> set[str]:
        """The contents that a log may share with its origin, or with a fork stored before it.

        A session that is stored stays as it was imported.
        """
        store, self._unread_store = self._unread_store, None
        for fork_id, forked_from in _rows(store, _STORED_FORKS):
            self._scratch.put(_FORKS, forked_from, fork_id)
        forks = self._scratch.values(_FORKS, session_id)
        if origin_id is None and not forks:
            return set()
        if own := self._stored_messages(session_id):
            copies = [r.seq for r in own if r.payload.items() >= INHERITED.items()]
            if not copies:
                return set()
            shared = [record for record in own if record.seq <= copies[-1]]
        else:
            shared = [record for fork in forks for record in self._stored_messages(fork)]
        shared += self._stored_messages(origin_id) if origin_id else []
        stored = (contents_of(record.message or {}) for record in shared)
        return set().union(*stored, *self._scratch.values(_CONTENTS, origin_id))

    def _stored_messages(self, session_id: str) -> list[Record]:
        if self._store is not None:
            with suppress(StoreError):
                return [r for r in self._store.load(session_id).records if r.kind in MESSAGE_KINDS]
        return []


def _rows(store: "Store | None", query: str) -> Iterator[Iterable[Any]]:
    if store is not None and next(store.ids(), None) is not None:
        for batch in store.sql(query).to_batches(10_000):
            yield from map(dict.values, batch.to_pylist())


def contents_of(message: dict[str, Any]) -> set[str]:
    """Digests of a message's text and of each of its calls."""
    text = message_text(message)
    return {digest(part) for part in (text, *asked_calls(message)) if part}
