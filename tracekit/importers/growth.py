"""Finds what a source has gained since its session was stored.

A stored session never changes, and a longer log is seldom the stored events with more after them:
the stored ones close with an end, with the calls that were still waiting, and perhaps in the middle
of a response. So events are matched by what they say, and the rest are appended as a resumption.
"""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import orjson

from tracekit.events.chat import message_text
from tracekit.events.record import STATE_KINDS, Record
from tracekit.events.trace import Trace
from tracekit.events.usage import Usage

_STREAMED_LOGS = ("claude-code", "codex", "gemini-cli")
_REFERENCES = ("content_of", "echo_of")
_SPAN_KINDS = ("model_request", "tool_call", "memory")


class Growth:
    """`offered` laid over `stored`."""

    def __init__(self, stored: Trace, offered: Trace) -> None:
        self.seqs = {0: 0}
        """Where each offered event is, or will be, in the stored session."""
        self.first_new: int | None = None
        self._stored, self._offered = stored.records, offered.records
        self._from_spans = any(r.link and r.kind in _SPAN_KINDS for r in offered.records)
        about = offered.records[0].metadata
        self._streamed = about.get("format") in _STREAMED_LOGS
        self._responses: dict[int | None, list[Record]] = defaultdict(list)
        self._index: dict[Hashable, deque[int]] = defaultdict(deque)
        self._unmatched: set[int] = set()
        self._added: list[Record] = []
        self._ends = _last_request(stored.records), _last_request(offered.records)
        for record in stored.records:
            self._file(record)
        for record in offered.records:
            if record.kind not in STATE_KINDS:
                self.seqs[record.seq] = self._place(record)

    @property
    def contradicts(self) -> bool:
        """Whether each has events that the other lacks. Spans may come in any number of files."""
        return bool(self._added and self._unmatched and not self._from_spans)

    def continued(self) -> Trace | None:
        """The stored session with what is new, or None if nothing is."""
        if not self._added:
            return None
        last, first = self._stored[-1], self._added[0]
        reason = b'{"reason":"The source has grown."}'
        resumed = Record(last.session_id, last.seq + 1, first.time_us, "state_change", reason)
        records = [
            *self._stored,
            resumed._replace(parent=last.seq, outcome="running"),
            *self._added,
        ]
        end = self._offered[-1]._replace(seq=len(records), parent=len(records) - 1)
        return Trace([*records, end] if end.kind == "session_end" else records)

    def _file(self, record: Record) -> None:
        if record.kind in STATE_KINDS:
            return
        self._unmatched.add(record.seq)
        if record.kind == "model_response":
            self._responses[record.parent].append(record)
            return
        content = _content(record, record.payload)
        linked = record.link and record.kind in _SPAN_KINDS
        for key in (content, (record.kind, record.link) if linked else ("unlinked", content)):
            self._index[key].append(record.seq)

    def _place(self, offered: Record) -> int:
        payload = self._moved_payload(offered)
        record = offered._replace(
            parent=self.seqs.get(offered.parent or 0, 0),
            step=None if offered.step is None else self.seqs[offered.step],
            data=orjson.dumps(payload),
        )
        if record.kind == "model_response":
            found, record = self._match_response(record, offered)
        else:
            found = next(self._matches(record, payload), None)
        if found is not None:
            self._unmatched.discard(found)
            return found
        self.first_new = self.first_new or offered.seq
        self._added.append(record._replace(seq=len(self._stored) + 1 + len(self._added)))
        return self._added[-1].seq

    def _matches(self, record: Record, payload: dict[str, Any]) -> Iterator[int]:
        content = _content(record, payload)
        linked = record.link and record.kind in _SPAN_KINDS
        for key in [(record.kind, record.link), ("unlinked", content)] if linked else [content]:
            waiting = self._index[key]
            while waiting:
                if (seq := waiting.popleft()) in self._unmatched:
                    yield seq

    def _match_response(self, record: Record, offered: Record) -> tuple[int | None, Record]:
        """The stored response, or else what to append: all of it, or the part that was missing."""
        parts = self._responses.get(record.parent)
        if not parts:
            return None, record
        known, message = parts[-1], record.message
        same = known.message == message
        unfinished = record.parent == self._ends[0] or offered.parent == self._ends[1]
        if not (same or self._from_spans or (self._streamed and unfinished)):
            return None, record
        self._unmatched -= {part.seq for part in parts}
        more = _more_usage(record, parts)
        longer = not same and len(record.data or b"") > len(known.data or b"")
        if not self._streamed or not (longer or any(more.values())):
            return known.seq, record
        payload = record.payload
        if message_text(message or {}) == message_text(known.message or {}):
            payload["echo_of"] = known.seq
        return None, record._replace(data=orjson.dumps(payload), **more)

    def _moved_payload(self, record: Record) -> dict[str, Any]:
        payload, seqs = record.payload, self.seqs
        if record.kind == "message":
            payload |= {key: seqs[payload[key]] for key in _REFERENCES if key in payload}
        elif record.kind == "model_request":
            payload["tools"] = [seqs[seq] for seq in payload["tools"]]
            payload["context"] = [
                seqs[part] if isinstance(part, int) else [seqs[part[0]], *part[1:]]
                for part in payload["context"]
            ]
        return payload


def _content(record: Record, payload: dict[str, Any]) -> Hashable:
    if record.kind == "compaction":  # its summary is on the log's next line
        return record.kind
    said = orjson.dumps(payload, option=orjson.OPT_SORT_KEYS)
    child = record.link if record.kind == "sub_session" else None
    return record.kind, record.name, record.call_id, record.outcome, record.step, child, said


def _more_usage(record: Record, parts: Sequence[Record]) -> dict[str, Any]:
    return {
        name: max((getattr(record, name) or 0) - sum(getattr(p, name) or 0 for p in parts), 0)
        or None
        for name in Usage._fields
    }


def _last_request(records: Sequence[Record]) -> int | None:
    return next((r.seq for r in reversed(records) if r.kind == "model_request"), None)
