"""A recorded session."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tracekit.errors import TracekitError
from tracekit.events import fold
from tracekit.events.contexts import context_seqs, stored_message
from tracekit.events.record import STATE_KINDS, Record, split_event_id
from tracekit.events.step import Step

if TYPE_CHECKING:
    from tracekit.events.models import Event


class Trace(NamedTuple):
    """All the events of one session, where `records[n].seq` is `n`."""

    records: Sequence[Record]
    interrupted: bool = False
    """Whether the store found that the session's process died."""

    @property
    def session_id(self) -> str:
        return self.records[0].session_id

    @property
    def name(self) -> str:
        return self.records[0].name or ""

    @property
    def status(self) -> str:
        """created, running, awaiting, completed, failed, cancelled or interrupted."""
        if self.interrupted:
            return "interrupted"
        return next(r.outcome or "" for r in reversed(self.records) if r.kind in STATE_KINDS)

    @property
    def events(self) -> "list[Event]":
        """The events as frozen pydantic models."""
        from tracekit.events.models import to_event

        return [to_event(record) for record in self.records]

    def steps(self, *, memory: bool = False) -> Iterator[Step]:
        """Every call, result and answer, each as the gate would have met it.

        With `memory`, every write to memory too.
        """
        found = fold.steps(self.records)
        return found if memory else (step for step in found if step.kind != "memory")

    def record(self, event_id: str) -> Record:
        session_id, seq = split_event_id(event_id)
        if session_id != self.session_id or seq >= len(self.records):
            last = self.records[-1].event_id
            raise TracekitError(f"There is no event {event_id}. The session ends at {last}.")
        return self.records[seq]

    def causes(self, event_id: str) -> list[Record]:
        """The chain of causes from the session's start to an event, that event included."""
        chain = [self.record(event_id)]
        while (parent := chain[-1].parent) is not None and parent < chain[-1].seq:
            chain.append(self.records[parent])
        return chain[::-1]

    def model_input(self, event_id: str) -> dict[str, Any]:
        """The `model`, `messages`, `tools` and parameters of a model request or its response."""
        request = self.record(event_id)
        if request.kind == "model_response" and request.parent is not None:
            request = self.records[request.parent]
        if request.kind != "model_request":
            raise TracekitError(f"{event_id} is a {request.kind} event, not a model call.")
        payload, records = request.payload, self.records
        messages = (stored_message(records[seq], records) for seq in context_seqs(request, records))
        return {
            **payload.get("parameters", {}),
            "model": request.name,
            "messages": [message for message in messages if message is not None],
            "tools": [_offered(records[seq]) for seq in payload.get("tools", ())],
        }


def _offered(record: Record) -> dict[str, Any]:
    definition = record.payload
    extra = definition.pop("extra", {})
    return {"type": "function", "function": {"name": record.name, **definition, **extra}}
