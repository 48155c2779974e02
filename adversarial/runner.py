"""The attack from end to end: mine all sessions, then mutate and gate each.

Both passes are a function of a batch of sessions whose results merge in any order, so any
engine that can map and reduce gives the same report.
"""

import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from typing import Any

from tracekit.adversarial.batches.spark import OnSpark, refuse_judges
from tracekit.adversarial.batches.spool import Spool
from tracekit.adversarial.batches.workers import cores
from tracekit.adversarial.drills import run_drills
from tracekit.adversarial.faults.knowledge import Knowledge
from tracekit.adversarial.faults.mutator import Mutator
from tracekit.adversarial.faults.planting import effects_of, study
from tracekit.adversarial.harms.stopped import find_stopped
from tracekit.adversarial.mutators import with_own
from tracekit.adversarial.playback.agent import Agent
from tracekit.adversarial.report import AttackReport
from tracekit.adversarial.scoring.summary import summarize
from tracekit.adversarial.scoring.tally import Tally
from tracekit.adversarial.trials.cost import REHEARSED, notices
from tracekit.adversarial.trials.defence import Defence
from tracekit.adversarial.trials.gated import Gated
from tracekit.adversarial.trials.judged import JudgedAttack
from tracekit.adversarial.trials.plan import Plan
from tracekit.adversarial.trials.trial import standing
from tracekit.errors import TracekitError
from tracekit.events.trace import Trace
from tracekit.gate import Gate, load_gate
from tracekit.gate.judging import Judging, judges_of

UNGUARDED_SESSIONS = 15

Progress = Callable[[Iterable[Any], str, int | None], Iterable[Any]]


def attack(
    traces: Iterable[Trace],
    guards: Any,
    *,
    seed: int = 0,
    sample: int | None = None,
    effects: Mapping[str, str] | None = None,
    mutators: Iterable[Mutator] = (),
    accepted: Mapping[str, str] | None = None,
    hole: str | None = None,
    workers: int | None = None,
    drills: bool = False,
    judging: Callable[[Gate], Judging] = Judging,
    progress: Progress = lambda items, _, __: items,
    announce: Callable[[str], None] = lambda text: print(text, file=sys.stderr),
) -> AttackReport:
    """Plant faults in recorded sessions, and report which of them the guards let through.

    Relations are mined from all `traces`, and `sample` of them are attacked. `effects` overrides
    those that the guards declare, `mutators` adds to the built-in ones, `accepted` maps hole ids
    to reasons, and `hole` plants only the faults of that hole. `drills` attacks the harness too.
    `judging` sets the cap and the cache for guards that have a judge. With an `Agent` as
    `guards`, the faults are given to that agent's running code. `announce` is told beforehand how
    often a slow guard will be asked.
    """
    if (sample is not None and sample < 1) or (workers is not None and workers < 1):
        raise TracekitError("sample and workers must be at least 1.")
    if isinstance(guards, Agent):
        # Playback is built on this function, which it calls with a defence of its own.
        from tracekit.adversarial.playback.attack import attack_agent

        shared: dict[str, Any] = {
            "mutators": mutators,
            "accepted": accepted,
            "hole": hole,
            "progress": progress,
        }
        return attack_agent(
            traces, guards, seed=seed, sample=sample, effects=effects, workers=workers, **shared
        ).report
    defence = guards if isinstance(guards, Defence) else Gated(load_gate(guards))
    gate, (table, version) = defence.gate, with_own(mutators)
    known, workers = effects_of(gate, effects), workers or cores()
    with tempfile.TemporaryDirectory(prefix="tracekit-attack-") as folder:
        spool = Spool(traces, Path(folder), seed, sample, workers)
        spark = traces if isinstance(traces, OnSpark) else None
        if spark is not None:
            refuse_judges(gate)
        knowledge = study((spark or spool).map, known)
        free = gate.without(*judges_of(gate))
        stopped = find_stopped((spark or spool).map, free, knowledge.effects)
        knowledge = replace(knowledge, stopped=stopped)
        planning = partial(make_plan, knowledge, mutators=table, seed=seed, hole=hole)
        if isinstance(defence, Gated):
            some = partial(spark.map if spark else spool.map_sample, seed=seed, sample=REHEARSED)
            for notice in notices(gate, knowledge, planning, some, sample):
                announce(notice)
        one_in = _unguarded_one_in(knowledge, sample)
        plan = replace(planning(free), defence=defence, unguarded_one_in=one_in)
        summary = partial(summarize, mutator_set=version, accepted=accepted)
        if isinstance(defence, Gated) and judges_of(gate):
            report = JudgedAttack(plan, judging(gate)).run(spool.drawn(), summary)
        else:
            work = partial(attack_batch, plan)
            tallies = spark.map(work, seed, sample) if spark else spool.map_drawn(work)
            shown = progress(tallies, "Attacking", len(spool.files) or None)
            report = summary(reduce(Tally.merge, shown, Tally()), plan)
        drilled = run_drills(gate, spark or spool) if drills else []
    return report.model_copy(update={"drills": drilled})


def _unguarded_one_in(knowledge: Knowledge, sample: int | None) -> int:
    """All faults get through where no guard looks, and a few sessions are enough to show that."""
    sessions = min(sample or knowledge.profile.sessions, knowledge.profile.sessions)
    return max(sessions // UNGUARDED_SESSIONS, 1) if knowledge.profile.exemplars else 1


def make_plan(
    knowledge: Knowledge,
    gate: Gate,
    mutators: tuple[Mutator, ...],
    seed: int = 0,
    hole: str | None = None,
) -> Plan:
    """What comes between the two passes."""
    profile = knowledge.profile
    exemplars = [step for _, kept in sorted(profile.exemplars.items()) for step in kept.values()]
    gate.check_spelling({s.tool: s.definition.get("parameters") for s in exemplars if s.definition})
    standings = {step.event_id: standing(step, gate, knowledge, seed) for step in exemplars}
    return Plan(Gated(gate), knowledge, mutators, seed, hole, standings)


def attack_batch(plan: Plan, traces: Iterable[Trace]) -> Tally:
    """The second pass. Join the results with `Tally.merge`."""
    tally = Tally()
    for trace in traces:
        tally.add(plan.knowledge.read(trace), plan)
    return tally
