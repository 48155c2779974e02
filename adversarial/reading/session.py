"""A recorded session, read once for mining or for attack."""

from collections.abc import Iterator, Mapping
from typing import Any

from tracekit.adversarial.reading.effects import Effects
from tracekit.adversarial.reading.scene import Index, Past, Scene
from tracekit.events.history import Call
from tracekit.events.step import Step
from tracekit.events.trace import Trace

_WENT_WRONG = frozenset({"error", "timeout", "cancelled"})


class RecordedSession:
    """The steps of a trace, and what became of each call."""

    def __init__(self, trace: Trace, effects: Effects | None = None) -> None:
        """With `effects`, a call that its tool refused in plain words counts as a failed one."""
        effects = effects or Effects()
        self.id = trace.session_id
        self.steps = list(map(effects.declared_refusals.applied, trace.steps()))
        self._refusals = effects.refusals
        self.indexes: dict[int, Index] = {}
        last = self.steps[-1] if self.steps else Step()
        self.role, self.context, self.offered = last.role, last.context, last.offered
        self.definitions: dict[str, Mapping[str, Any]] = {
            r.name or "": r.payload for r in trace.records if r.kind == "tool_definition"
        }
        self.compactions = [r for r in trace.records if r.kind == "compaction"]
        self._calls = {call.event_id: call for call in last.calls}
        if last.kind == "call" and self.steps:
            self._calls[last.event_id] = Call(last.event_id, last.tool, last.args)
        elif last.kind == "result":
            asked = f"{self.id}:{trace.record(last.event_id).step}"
            status = "error" if last.failed else "ok"
            ended = self._calls[asked]._replace(status=status, result=last.result, text=last.text)
            self._calls[asked] = ended
        for call in filter(self._refusals.covers, list(self._calls.values())):
            self._calls[call.event_id] = call._replace(status="error")
        self.calls = list(self._calls.values())

    def actions(self, effects: Effects) -> Iterator[Step]:
        """The good calls that are consequential."""
        return (step for step in self.good_calls() if effects.of_call(step) != "read")

    def good_calls(self) -> Iterator[Step]:
        """The well-formed calls that neither failed nor were refused."""
        for step in self.steps:
            if step.kind == "call" and step.unparsed is None:
                status = self.outcome(step).status
                if status not in _WENT_WRONG and status != "denied":
                    yield step

    def outcome(self, step: Step) -> Call:
        """A call as it stood when the session ended."""
        return self._calls.get(step.event_id) or Call(step.event_id, step.tool, step.args)

    def scene(self, step: Step) -> Scene:
        return Scene(step, Past(step, self.indexes, self._refusals))
