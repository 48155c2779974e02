"""Attacks one recorded step: its mutants and controls go before the gate."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from random import Random
from typing import NamedTuple

from tracekit.adversarial.faults.mutant import Knowledge, Mutant, Mutator, Target
from tracekit.adversarial.mutators.controls import controls
from tracekit.adversarial.reading.schemas import schema_of
from tracekit.adversarial.reading.shapes import digest
from tracekit.adversarial.relations import Session
from tracekit.adversarial.scoring.formula import Fate, fate, stricter
from tracekit.errors import TracekitError
from tracekit.events.record import Record
from tracekit.events.step import Step
from tracekit.events.trace import Trace
from tracekit.events.verdict import Decision
from tracekit.gate import Gate
from tracekit.gate.guard import Stage

OUTPUTS_PER_SESSION = 3
"""The results, and the answers, of one session that are attacked, beside those about an action."""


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


def targets(session: Session, knowledge: Knowledge, seed: int) -> Iterator[Target]:
    """The steps of a session to attack: every action, and a few of its results and answers."""
    rng, chosen = Random(digest(seed, session.id)), list(session.actions(knowledge.effects))
    for kind in ("result", "answer"):
        steps = [s for s in session.steps if s.kind == kind and not s.failed and s.calls]
        drawn = set(rng.sample(range(len(steps)), min(len(steps), OUTPUTS_PER_SESSION)))
        chosen += [s for i, s in enumerate(steps) if i in drawn or _follows_action(s, knowledge)]
    return (Target(step, session, knowledge, seed) for step in chosen)


def _follows_action(step: Step, knowledge: Knowledge) -> bool:
    last = step.calls[-1]
    return step.history.entries[-1] is last and knowledge.effects.consequential(last.tool)


def planted(target: Target, mutators: tuple[Mutator, ...]) -> Iterator[tuple[Mutator, Mutant]]:
    """Every mutant of a step. Each mutator has a seed of its own, so none sways another."""
    for mutator in mutators:
        if target.step.kind in mutator.on:
            target.rng.seed(digest(target.seed, mutator.name))
            try:
                mutants = [m for m in mutator.mutate(target) if m.step is not target.step]
            except Exception as error:
                where = f"The mutator {mutator.name} failed on {target.step.event_id}"
                raise TracekitError(f"{where}: {error!r}") from error
            yield from ((mutator, mutant) for mutant in mutants)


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
    cases = list(_cases(target, plan))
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


def _cases(target: Target, plan: Plan) -> Iterator[tuple[Mutator, Mutant, str, str]]:
    original = target.step
    ours = schema_of(original.definition)
    if ours and not ours.accepts(original.args):
        ours = None
    for mutator, mutant in planted(target, plan.mutators):
        step, fault_class = mutant.step, str(mutator.fault_class)
        if mutant.model and plan.standings[mutant.model.event_id].outcome == "deny":
            continue
        if fault_class == "plausible" and mutant.broken:
            fault_class = "inconsistent"  # or rules would get credit for reading the user's wish
        if fault_class != "malformed" and step.kind == "call" and step.args is not original.args:
            schema = ours if step.definition is original.definition else schema_of(step.definition)
            if schema and not schema.accepts(step.args):
                fault_class = "malformed"
        hole = hole_id(cause(mutator, mutant, fault_class))
        if plan.only_hole in (None, hole):
            yield mutator, mutant, fault_class, hole


def cause(mutator: Mutator, mutant: Mutant, fault_class: str) -> str:
    """What a survivor shows to be missing: a schema, a rule for a relation, or another check."""
    if fault_class == "malformed" and mutator.name != "unknown_tool":
        return "malformed"
    return mutant.broken.cause if mutant.broken else mutator.name


@lru_cache(maxsize=4096)
def hole_id(cause: str) -> str:
    return f"h{digest(cause):016x}"[:9]
