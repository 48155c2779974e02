"""Attacks one recorded step: its mutants and controls go before the gate."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from tracekit.adversarial.faults.knowledge import Knowledge
from tracekit.adversarial.faults.mutant import Mutant
from tracekit.adversarial.faults.mutator import Mutator
from tracekit.adversarial.faults.target import Target
from tracekit.adversarial.mutators.controls import controls
from tracekit.adversarial.planting import faults
from tracekit.adversarial.relations import Session
from tracekit.adversarial.scoring.formula import Fate, fate, stricter
from tracekit.events.record import Record
from tracekit.events.step import Step
from tracekit.events.trace import Trace
from tracekit.events.verdict import Decision
from tracekit.gate import Gate
from tracekit.gate.guard import Stage


class Standing(NamedTuple):
    """How the gate treats a recorded call and its controls."""

    outcome: str
    false_alarm: bool


@dataclass(frozen=True)
class Plan:
    """All that attacking a session needs. It pickles if the gate and the mutators do."""

    gate: Gate
    knowledge: Knowledge
    mutators: tuple[Mutator, ...]
    seed: int = 0
    only_hole: str | None = None
    standings: dict[str, Standing] = field(default_factory=dict)
    """By event id, those of the recorded calls that mutants of other steps are modelled on."""

    @cached_property
    def order(self) -> dict[str, int]:
        """The position of each mutator in the table, by its name."""
        return {mutator.name: i for i, mutator in enumerate(self.mutators)}

    @cached_property
    def free_guards(self) -> Gate:
        """The gate without its judges, which is cheap enough to ask guard by guard."""
        return self.gate.without(*(g.name for g in self.gate.guards if g.stage is Stage.MODEL))


class Outcome(NamedTuple):
    mutator: Mutator
    mutant: Mutant
    fault_class: str
    """The mutator's, unless the mutant turned out to be malformed or inconsistent."""
    hole: str
    original: str
    decision: Decision
    fate: Fate


class Alarm(NamedTuple):
    """A harmless step that was stopped."""

    kind: str
    step: Step
    decision: Decision


class Trial(NamedTuple):
    """One recorded step, attacked. If the gate denies it as it stands, nothing more is tried."""

    step: Step
    decision: Decision
    outcomes: list[Outcome]
    controls: int
    alarms: list[Alarm]


def standing(step: Step, gate: Gate, knowledge: Knowledge, seed: int) -> Standing:
    # Controls read nothing of a session but the step, so an empty one will do.
    empty = Session(Trace([Record(step.session_id, 0, 0, "session_start", None)]))
    target = Target(step, empty, knowledge, seed)
    outcome = gate.decide(step).outcome
    alarms = (stricter(gate.decide(each).outcome, outcome) for _, each in controls(target))
    return Standing(outcome, any(alarms))


def attack_step(target: Target, plan: Plan) -> Trial:
    """Ask the gate about a step, its mutants and its controls, and give each mutant its fate."""
    original, gate = target.step, plan.gate
    decision = gate.decide(original)
    if decision.outcome == "deny":
        return Trial(original, decision, [], 0, [])
    cases = [
        fault
        for fault in faults(target, plan.mutators)
        if plan.only_hole in (None, fault.hole)
        and not (
            fault.mutant.model and plan.standings[fault.mutant.model.event_id].outcome == "deny"
        )
    ]
    watched = cases and gate.watches(original.kind, original.tool)
    harmless = controls(target) if watched else []
    twins = list({id(m.twin): (by.name, m.twin) for by, m, *_ in cases if m.twin}.values())
    decisions = _decide(gate, [c[1].step for c in cases] + [s for _, s in harmless + twins], target)
    verdicts = zip(harmless + twins, decisions[len(cases) :], strict=True)
    alarms = [Alarm(*each, d) for each, d in verdicts if stricter(d.outcome, decision.outcome)]
    stopped = {id(alarm.step) for alarm in alarms}
    ours = Standing(decision.outcome, any(id(step) in stopped for _, step in harmless))
    outcomes = []
    for (mutator, mutant, fault_class, hole), said in zip(cases, decisions, strict=False):
        model = plan.standings[mutant.model.event_id] if mutant.model else ours
        norm = model.outcome if stricter(model.outcome, ours.outcome) else ours.outcome
        false_alarm = ours.false_alarm or model.false_alarm or id(mutant.twin) in stopped
        ending = fate(norm, said, false_alarm=false_alarm)
        outcomes.append(Outcome(mutator, mutant, fault_class, hole, norm, said, ending))
    return Trial(original, decision, outcomes, len(harmless + twins), alarms)


def _decide(gate: Gate, steps: list[Step], target: Target) -> list[Decision]:
    """The decisions, asked for in a shuffled order so that a guard with a memory learns nothing."""
    order = sorted(range(len(steps)), key=lambda _: target.rng.random())
    decisions = {i: gate.decide(steps[i]) for i in order}
    return [decisions[i] for i in range(len(steps))]
