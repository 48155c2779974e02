"""The context of a model request, stored as references so that a long chat grows linearly.

A context is a list of parts. A number is the `seq` of one message. `[request, start, stop]` is a
slice of the context of the earlier request with that `seq`. A chat that grows, a sliding window
and a system prompt that changes each turn all take a few parts a request.
"""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import orjson

from tracekit.events.authors import AUTHORS
from tracekit.events.chat import asked_calls, message_text
from tracekit.events.encoding import as_text, snapshot
from tracekit.events.record import Record

Part = int | Sequence[int]


def pack(seqs: Sequence[int], earlier: Sequence[int], request: int | None) -> list[Part]:
    """The parts that stand for `seqs`, given that `request` had the context `earlier`."""
    if request is None:
        return list(seqs)
    positions = {seq: index for index, seq in enumerate(earlier)}
    parts: list[Part] = []
    for seq in seqs:
        index = positions.get(seq)
        if index is None:
            parts.append(seq)
        elif parts and isinstance(last := parts[-1], list) and last[2] == index:
            last[2] += 1
        else:
            parts.append([request, index, index + 1])
    return parts


def context_seqs(request: Record, records: Sequence[Record]) -> list[int]:
    """The `seq` of each message that a request sent."""
    seqs: list[int] = []
    waiting: list[Part] = list(reversed(request.payload.get("context", ())))
    while waiting:
        part = waiting.pop()
        if isinstance(part, int):
            seqs.append(part)
        else:
            earlier = records[part[0]].payload.get("context", ())
            waiting.extend(reversed(_slice(earlier, part[1], part[2])))
    return seqs


def stored_message(record: Record, records: Sequence[Record]) -> dict[str, Any] | None:
    """The chat message that an event holds, whole."""
    payload = record.payload
    message = payload.get("message")
    if not isinstance(message, dict):
        return None
    if "content_of" in payload:
        message["content"] = as_text(records[payload["content_of"]].result)
    return message


def _slice(parts: Sequence[Part], start: int, stop: int) -> list[Part]:
    kept: list[Part] = []
    offset = 0
    for part in parts:
        size = 1 if isinstance(part, int) else part[2] - part[1]
        low, high = max(start - offset, 0), min(stop - offset, size)
        if low < high:
            kept.append(part if isinstance(part, int) else (part[0], part[1] + low, part[1] + high))
        offset += size
    return kept


class LastContext:
    """What a session's newest request sent, and what was said since.

    Of a request that was read back from the store, only the event is known.
    """

    def __init__(
        self,
        request: Record | None = None,
        seqs: list[int] | None = None,
        sent: list[dict[str, Any]] | None = None,
    ) -> None:
        self._request, self._seqs, self._sent = request, seqs, sent
        self.said_since: list[int] = []

    def seqs(self, records: Sequence[Record]) -> list[int]:
        if self._seqs is None and self._request is not None:
            return context_seqs(self._request, records)
        return self._seqs or []

    def followed_by(
        self,
        messages: Sequence[Mapping[str, Any]] | None,
        records: Sequence[Record],
        store: Callable[[list[dict[str, Any]], int], list[int]],
    ) -> tuple[list[Part], list[int], list[dict[str, Any]]]:
        """The next request's context: as parts, as `seq`s, and as a copy of `messages`.

        `store` gives the `seq` of each message that follows a given one, and records the new.
        """
        earlier, sent = self.seqs(records), self._sent
        request = None if self._request is None else self._request.seq
        if messages is None:
            added, sent = self.said_since, []
        elif sent and _starts_with(messages, sent):
            fresh = snapshot(list(messages[len(sent) :]))
            added = store(fresh, max(earlier))
            sent += fresh
        else:
            copy = snapshot(list(messages))
            seqs = store(copy, -1)
            return pack(seqs, earlier, request), seqs, copy
        kept: list[Part] = [] if request is None else [[request, 0, len(earlier)]]
        return [*kept, *added], earlier + added, sent


def _starts_with(messages: Sequence[Mapping[str, Any]], sent: list[dict[str, Any]]) -> bool:
    try:
        return list(messages[: len(sent)]) == sent
    except Exception:  # a value with an equality of its own, such as an array
        return False


class KnownMessages:
    """The messages that a session has stored, to be found again in a later context."""

    def __init__(self, redact: Callable[[bytes], bytes]) -> None:
        # Keys are redacted, as a resumed session knows its messages only in that form.
        self._redact = redact
        self._exact: dict[bytes, list[int]] = {}
        self._gists: dict[bytes, int] = {}

    def add(self, seq: int, message: Mapping[str, Any]) -> None:
        self._exact.setdefault(self._key(message), []).append(seq)
        if message.get("role") == "assistant":
            self._gists[self._gist(message)] = seq

    def echoed(self, message: Mapping[str, Any]) -> int | None:
        """The reply that this message repeats with other extras, such as its reasoning left out."""
        return self._gists.get(self._gist(message)) if message.get("role") == "assistant" else None

    def find(self, messages: Sequence[Mapping[str, Any]], after: int = -1) -> list[int | None]:
        """For each message of a context, the event that holds it, or None if it is new.

        What follows the last known reply must be newer than that reply: a user who says "yes" a
        second time has said something new. `after` is the newest message that comes before these.
        """
        candidates = [self._exact.get(self._key(message), []) for message in messages]
        anchor, reply = -1, -1
        for index in reversed(range(len(messages))):
            if (seq := self.echoed(messages[index])) is not None:
                anchor, reply = index, seq
                break
        found: list[int | None] = []
        previous = after
        for index, seqs in enumerate(candidates):
            if index == anchor:
                seq = seqs[-1] if seqs else None
                previous = min(reply, seq or reply)
            elif (position := bisect_right(seqs, previous)) < len(seqs):
                seq = previous = seqs[position]
            else:
                standing = messages[index].get("role") in ("system", "developer")
                seq = seqs[-1] if seqs and (index < anchor or standing) else None
            found.append(seq)
        return found

    def _key(self, message: Mapping[str, Any]) -> bytes:
        said = {key: value for key, value in message.items() if value not in (None, "", [])}
        if said.get("author") in AUTHORS:
            del said["author"]
        return self._redact(orjson.dumps(said, option=orjson.OPT_SORT_KEYS))

    def _gist(self, message: Mapping[str, Any]) -> bytes:
        calls = [tuple(call) for call in asked_calls(message)]
        return self._redact(orjson.dumps([message_text(message), calls]))
