"""Says beforehand how often a slow guard will be asked. One that costs money is slow too."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from tracekit.adversarial.faults.knowledge import Knowledge
from tracekit.adversarial.faults.planting import MapBatches, targets
from tracekit.adversarial.trials.gated import Gated
from tracekit.adversarial.trials.plan import Plan
from tracekit.adversarial.trials.trial import attack_step
from tracekit.events.step import Step
from tracekit.events.trace import Trace
from tracekit.events.verdict import Verdict
from tracekit.gate import Gate
from tracekit.gate.guard import Guard, Stage
from tracekit.text import counted

SLOW_S = 0.001
"""No round trip to another machine is quicker than this."""
REHEARSED = 25
"""The sessions on which the questions are counted."""

_PROBES = 3


def notices(
    gate: Gate,
    knowledge: Knowledge,
    plan_for: Callable[[Gate], Plan],
    on_sample: MapBatches,
    sample: int | None,
) -> Iterator[str]:
    """A sentence for each slow guard. A judge has an estimate of its own, and a cap."""
    own = [guard for guard in gate.guards if guard.stage is Stage.CODE]
    timed = {guard.name: _seconds(guard, knowledge, on_sample) for guard in own}
    if not (slow := {name: each for name, each in timed.items() if each >= SLOW_S}):
        return
    cheap = gate.without(*(guard.name for guard in gate.guards if guard.stage >= Stage.CODE))
    plan = replace(plan_for(cheap), defence=Gated(gate))
    counts = sum(on_sample(partial(_rehearse, plan)), Counter[str]())
    sessions = min(sample or knowledge.profile.sessions, knowledge.profile.sessions)
    for name, seconds in slow.items():
        asked = round(counts[name] * sessions / max(counts[""], 1))
        yield (
            f"{name} takes {seconds * 1000:,.0f} ms, and will be asked about {asked:,} times: "
            f"{_duration(asked * seconds)} in one process. For fewer, attack some of the "
            f"{counted(sessions, 'session')} with --sample."
        )


def _seconds(guard: Guard, knowledge: Knowledge, on_sample: MapBatches) -> float:
    """What it takes for the first tool on which it is slow, and slow again once it is warm."""
    recorded = [list(steps.values())[:1] for steps in knowledge.profile.exemplars.values()]
    steps = [step for each in recorded for step in each if guard.covers("call", step.tool)]
    if not steps:
        steps = [step for found in on_sample(partial(_covered, guard)) for step in found]
    for step in steps[: 4 * _PROBES]:
        if _timed(guard, step) >= SLOW_S and (again := _timed(guard, step)) >= SLOW_S:
            return again
    return 0.0


def _covered(guard: Guard, traces: Iterable[Trace]) -> list[Step]:
    steps = (step for trace in traces for step in trace.steps())
    return list(islice((step for step in steps if guard.covers(step.kind, step.tool)), _PROBES))


def _timed(guard: Guard, step: Step) -> float:
    started = time.perf_counter()
    guard.ask(step)
    return time.perf_counter() - started


def _rehearse(plan: Plan, traces: Iterable[Trace]) -> Counter[str]:
    """How often each guard is asked if the user's code passes all. The sessions are under ""."""
    counts: Counter[str] = Counter()

    def count(name: str, _: Step) -> Verdict:
        counts[name] += 1
        return Verdict.passed()

    costly = (guard.name for guard in plan.gate.guards if guard.stage >= Stage.CODE)
    counting = plan.gate.replacing({name: partial(count, name) for name in costly})
    plan = replace(plan, defence=Gated(counting))
    for session in map(plan.knowledge.read, traces):
        counts[""] += 1
        for target in targets(session, plan.knowledge, plan.seed, plan.mutators):
            attack_step(target, plan)
    return counts


def _duration(seconds: float) -> str:
    if seconds < 120:
        return counted(max(round(seconds), 1), "second")
    return f"{seconds / 60:,.0f} minutes" if seconds < 7200 else f"{seconds / 3600:,.0f} hours"
