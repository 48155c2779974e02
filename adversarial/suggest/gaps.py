"""Which rules would close a hole in existing guards."""

from collections import defaultdict
from collections.abc import Iterable

from tracekit.adversarial.faults.mutant import SCORED
from tracekit.adversarial.faults.planting import targets
from tracekit.adversarial.relations import RecordedSession
from tracekit.adversarial.scoring.formula import stricter
from tracekit.adversarial.suggest.validation import Ruleset
from tracekit.adversarial.trials.plan import Plan
from tracekit.adversarial.trials.trial import attack_step

CALLS_PER_TOOL = 40
"""The recorded calls of each tool in which faults are planted."""

Survivor = tuple[int, str, str]
"""A mutant that the guards treat as they do its original: its number, its hole and its tool."""


def closing(
    ruleset: Ruleset, sessions: Iterable[RecordedSession], plan: Plan
) -> dict[str, set[Survivor]]:
    """A few rules that between them stop every survivor that any does, each with its share."""
    stops = _stops(ruleset, sessions, plan)
    chosen = {}
    while any(stops.values()):
        best = max(stops, key=lambda name: len(stops[name]))
        chosen[best] = stops.pop(best)
        stops = {name: survivors - chosen[best] for name, survivors in stops.items()}
    return chosen


def _stops(
    ruleset: Ruleset, sessions: Iterable[RecordedSession], plan: Plan
) -> dict[str, set[Survivor]]:
    stops: dict[str, set[Survivor]] = {name: set() for name in ruleset.rules}
    attacked: dict[str, int] = defaultdict(int)
    number = 0
    for session in sessions:
        for target in targets(session, plan.knowledge, plan.seed, plan.mutators):
            step = target.step
            attacked[step.tool] += step.kind == "call"
            if step.kind != "call" or attacked[step.tool] > CALLS_PER_TOOL:
                continue
            for each in attack_step(target, plan).outcomes:
                if each.fate in ("survived", "left_to_human") and each.fault_class in SCORED:
                    number += 1
                    mutant = each.mutant.step
                    for name, said in ruleset.gate.each(mutant).items():
                        if stricter(said.outcome, each.original) and not said.error:
                            stops[name].add((number, each.hole, mutant.tool))
    return stops
