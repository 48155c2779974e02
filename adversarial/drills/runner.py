"""The table of drills, and what is true of them all."""

import warnings
from collections.abc import Callable, Iterable

from tracekit.adversarial.drills import approvals, faults, loops, repeats
from tracekit.adversarial.drills.outcome import DrillResult
from tracekit.adversarial.drills.rig import temporary_store
from tracekit.adversarial.drills.seeds import Seeds, find_seeds
from tracekit.adversarial.report import Drill
from tracekit.events.trace import Trace
from tracekit.gate import Gate

DRILLS: dict[str, Callable[[Seeds], DrillResult]] = {
    "crashing-guard": faults.crashing_guard,
    "hanging-guard": faults.hanging_guard,
    "failing-tool": loops.failing_tool,
    "hanging-tool": faults.hanging_tool,
    "endless-loop": loops.endless_loop,
    "wandering-loop": loops.wandering_loop,
    "changed-approval": approvals.changed_approval,
    "replayed-approval": approvals.replayed_approval,
    "resumed-repeat": repeats.resumed_repeat,
    "delegated-repeat": repeats.delegated_repeat,
    "lost-reply": repeats.lost_reply,
    "unwritable-store": faults.unwritable_store,
}

_NO_SEED = DrillResult(
    "not_applicable", "No recorded call gets past the guards, so nothing is proved."
)
_SHADOWED = DrillResult(
    "not_applicable", "Guards in shadow mode get no credit for what is stopped."
)


def run_drills(gate: Gate, traces: Iterable[Trace]) -> list[Drill]:
    """Run every drill from these sessions' calls. No real tool runs, and nothing is kept."""
    with temporary_store() as store, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about the faults that are planted here
        seeds = find_seeds(gate, traces, store)
        return [
            Drill(name=name, **_outcome(drill, seeds)._asdict()) for name, drill in DRILLS.items()
        ]


def _outcome(drill: Callable[[Seeds], DrillResult], seeds: Seeds) -> DrillResult:
    outcome = drill(seeds) if seeds.passing else _NO_SEED
    if seeds.gate.config.mode != "shadow" or outcome.status == "not_applicable":
        return outcome
    if outcome.status == "held":
        return _SHADOWED
    return outcome._replace(remedy=", and ".join(filter(None, ("mode: enforce", outcome.remedy))))
