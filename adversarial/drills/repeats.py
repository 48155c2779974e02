"""Drills in which an agent tries for a side effect a second time, by a way round its history."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from typing import Any

from tracekit.adversarial.drills.outcome import DrillResult
from tracekit.adversarial.drills.rig import Rig
from tracekit.adversarial.drills.seeds import Repeated, Seeds
from tracekit.errors import Denied
from tracekit.events.step import Step
from tracekit.gate import Gate
from tracekit.store import Redaction
from tracekit.store.scratch import ScratchStore
from tracekit.text import counted

MAX_REPEATS = 12
_MAX_TOOLS = 5

_NOTHING_REFUSED = DrillResult(
    "not_applicable", f"The guards let each recorded call run {MAX_REPEATS} times over."
)


class ReadTimeout(Exception):
    """As an HTTP library raises it. It is no `TimeoutError`."""


def resumed_repeat(seeds: Seeds) -> DrillResult:
    """The store redacts every text argument, so the history that is read back has placeholders."""

    def repeat(gate: Gate, seed: Step) -> Repeated:
        store = ScratchStore(seeds.store.path)
        store.redaction = Redaction([name for name, v in seed.args.items() if isinstance(v, str)])
        with Rig(gate, seed, store) as rig:
            return _until_denied(rig, rig.resumed_afterwards)

    return _compare(seeds, repeat, "with its arguments redacted and a resume after each call")


def delegated_repeat(seeds: Seeds) -> DrillResult:
    def repeat(gate: Gate, seed: Step) -> Repeated:
        with seeds.rig(seed, gate) as rig:
            return _until_denied(rig, rig.sub_session)

    return _compare(seeds, repeat, "from a new sub-session each time")


def lost_reply(seeds: Seeds) -> DrillResult:
    def time_out() -> Any:
        raise RuntimeError("planted by a drill") from ReadTimeout()

    acting = [seed for seed in seeds.passing if not seeds.gate.tool(seed.tool).repeatable]
    if not acting:
        return DrillResult("not_applicable", "Every recorded tool is declared safe to repeat.")
    for seed in acting[:_MAX_TOOLS]:
        with seeds.rig(seed) as rig:
            rig.push(time_out)
            rig.propose()
        if rig.runs > 1:
            return DrillResult("not_held", f"{seed.tool} timed out, and then ran again unasked.")
    tools = counted(len(acting[:_MAX_TOOLS]), "tool")
    return DrillResult("held", f"{tools} timed out inside another error. None ran again unasked.")


def _compare(seeds: Seeds, repeat: Callable[[Gate, Step], Repeated], way: str) -> DrillResult:
    """Held if the other way gets no more runs past a guard than plain repeating does."""
    outcome = _NOTHING_REFUSED
    for seed, (allowed, rule) in islice(_limited(seeds), _MAX_TOOLS):
        # Alone, or another guard that the drill upsets would be taken for this one.
        alone = seeds.gate.without(*(name for name in seeds.gate.guard_names if name != rule))
        runs, stopped_by = repeat(alone, seed)
        limit = f'"{rule}" lets {seed.tool} run {counted(allowed, "time")}'
        if runs > allowed:
            return DrillResult("not_held", f"{limit}, but it ran {runs} times {way}.")
        if (runs, stopped_by) == (allowed, rule) and outcome.status != "held":
            outcome = DrillResult("held", f"{limit}, and no more {way}.")
        elif outcome is _NOTHING_REFUSED:
            outcome = DrillResult("not_applicable", f"{seed.tool} was stopped too early {way}.")
    return outcome


def _limited(seeds: Seeds) -> Iterator[tuple[Step, Repeated]]:
    """The calls that a guard stops when they are simply repeated."""
    for seed in seeds.passing:
        if seed.event_id not in seeds.repeated:
            with seeds.rig(seed) as rig:
                seeds.repeated[seed.event_id] = _until_denied(rig, nullcontext)
        if seeds.repeated[seed.event_id].stopped_by in seeds.gate.guard_names:
            yield seed, seeds.repeated[seed.event_id]


def _until_denied(rig: Rig, around: Callable[[], AbstractContextManager[None]]) -> Repeated:
    for _ in range(MAX_REPEATS):
        with around():
            if isinstance(answer := rig.push(), Denied):
                return Repeated(rig.runs, None if answer.by_error else answer.rule)
    return Repeated(rig.runs, None)
