"""Chooses and disguises the sessions that leave a store, as for an attack in CI."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from tracekit.adversarial.batches.spool import lot
from tracekit.adversarial.nightly.pseudonyms import Pseudonyms
from tracekit.events.trace import Trace
from tracekit.gate import Gate


@dataclass
class Written:
    sessions: int = 0
    steps_compared: int = 0
    changed: list[str] = field(default_factory=list)
    """The steps that the guards decide differently once they are pseudonymised."""


def sample(traces: Iterable[Trace], size: int, seed: int) -> list[Trace]:
    """So many sessions. One that is chosen tends to stay chosen as the store grows."""
    return heapq.nlargest(size, traces, key=lambda trace: lot(seed, trace.session_id))


def disguise(
    traces: Iterable[Trace], pseudonyms: Pseudonyms, gate: Gate | None, written: Written
) -> Iterator[Trace]:
    """The sessions under pseudonyms. With a gate, notes each step whose outcome that changes."""
    for trace in traces:
        disguised = pseudonyms.apply(trace)
        if gate is not None:
            _compare(trace, disguised, gate, written)
        yield disguised


def _compare(trace: Trace, disguised: Trace, gate: Gate, written: Written) -> None:
    for real, made_up in zip(trace.steps(), disguised.steps(), strict=True):
        if gate.watches(real.kind, real.tool):
            written.steps_compared += 1
            if gate.decide(real).outcome != gate.decide(made_up).outcome:
                written.changed.append(real.event_id)
