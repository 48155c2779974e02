"""A session's events as server-sent events. They are read from the store at the reader's pace."""

import time
from collections.abc import AsyncIterator, Sequence

import orjson
from starlette.responses import Response, StreamingResponse

from tracekit.events.describe import event_json
from tracekit.events.record import STATE_KINDS, Record
from tracekit.integrations.http.asked import Asked
from tracekit.integrations.http.bodies import Query
from tracekit.integrations.http.refusals import Refusal
from tracekit.integrations.http.service import Service, next_chance
from tracekit.integrations.http.tokens import Sender
from tracekit.store.following import Follower

_KEEP_ALIVE_S = 15
_EVENTS_AT_ONCE = 100
_HEADERS = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}


async def follow_events(service: Service, asked: Asked[Query]) -> Response:
    """A session's events until it ends, each with its `seq` as its id and JSON as its data.

    They start after the header `Last-Event-ID`, a `seq` or an event id. Once a session has ended
    and nothing is left, the status is 204, which stops an `EventSource` from reconnecting.
    """
    records = (await service.trace(asked)).records
    start, has_ended = _start(asked, len(records)), _has_ended(records)
    if has_ended and start == len(records):
        return Response(status_code=204)
    service.require_room_to_listen()
    follower = Follower(service.store, asked.session_id, start=len(records))

    async def chunks(news: Sequence[Record], has_ended: bool) -> AsyncIterator[bytes]:
        last_sent = time.monotonic()
        with service.listening(asked.session_id) as written:
            while not service.is_stopping:
                for first in range(0, len(news), _EVENTS_AT_ONCE):
                    some = news[first : first + _EVENTS_AT_ONCE]
                    yield b"".join(_event(record, asked.sender) for record in some)
                    last_sent = time.monotonic()
                if has_ended:
                    return
                if time.monotonic() - last_sent > _KEEP_ALIVE_S:
                    yield b": still here\n\n"
                    last_sent = time.monotonic()
                await next_chance(written)
                news = await service.read(lambda: list(follower.poll()))
                has_ended = _has_ended(news)

    stream = chunks(records[start:], has_ended)
    return StreamingResponse(stream, media_type="text/event-stream", headers=_HEADERS)


def _start(asked: Asked[Query], count: int) -> int:
    last = asked.request.headers.get("last-event-id", "").removeprefix(f"{asked.session_id}:")
    if not last:
        return 0
    if not (last.isdecimal() and len(last) < 19 and int(last) < count):
        raise Refusal(400, f"Give the id of an event, from 0 to {count - 1}.", "Last-Event-ID")
    return int(last) + 1


def _has_ended(records: Sequence[Record]) -> bool:
    return next((r.kind for r in reversed(records) if r.kind in STATE_KINDS), "") == "session_end"


def _event(record: Record, sender: Sender) -> bytes:
    if record.kind == "guards" and sender is Sender.AGENT:
        record = record._replace(data=b"{}")  # the text of the guards is not the agent's to read
    return b"id: %d\ndata: %b\n\n" % (record.seq, orjson.dumps(event_json(record)))
