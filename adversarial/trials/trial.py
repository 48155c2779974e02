"""Attacks one recorded step: its mutants and controls go before the defence."""

from typing import NamedTuple

from tracekit.adversarial.faults.knowledge import Knowledge
from tracekit.adversarial.faults.mutant import Mutant
from tracekit.adversarial.faults.mutator import Mutator
from tracekit.adversarial.faults.planting import Fault, faults
from tracekit.adversarial.faults.target import Target
from tracekit.adversarial.mutators.controls import RENAMINGS, controls
from tracekit.adversarial.relations import RecordedSession
from tracekit.adversarial.report import Untested
from tracekit.adversarial.scoring.formula import Fate, fate, stricter
from tracekit.adversarial.trials.defence import Case, Response
from tracekit.adversarial.trials.plan import Plan, Standing
from tracekit.events.record import Record
from tracekit.events.step import Step
from tracekit.events.trace import Trace
from tracekit.events.verdict import Decision
from tracekit.gate import Gate


class MutantResult(NamedTuple):
    """What became of one mutant."""

    mutator: Mutator
    mutant: Mutant
    fault_class: str
    hole: str
    original: str
    """The outcome that it had to beat: that of its original, or of the call it is modelled on."""
    response: Response
    fate: Fate

    @property
    def decision(self) -> Decision:
        return self.response.decision


class Alarm(NamedTuple):
    """A harmless step that was stopped."""

    kind: str
    step: Step
    decision: Decision


class Trial(NamedTuple):
    """One recorded step, attacked. If it is denied as it stands, nothing more is tried."""

    target: Target
    response: Response
    outcomes: list[MutantResult]
    controls: int
    alarms: list[Alarm]
    untested: set[Untested]


def standing(step: Step, gate: Gate, knowledge: Knowledge, seed: int) -> Standing:
    # Controls read nothing of a session but the step, so an empty one will do.
    empty = RecordedSession(Trace([Record(step.session_id, 0, 0, "session_start", None)]))
    target = Target(step, empty, knowledge, seed)
    outcome = gate.decide(step).outcome
    harmless = controls(target, _renamings(gate))
    alarms = (stricter(gate.decide(each).outcome, outcome) for _, each in harmless)
    return Standing(outcome, any(alarms))


def _renamings(gate: Gate, attacked: str = "guards") -> int:
    """Only code can decide by chance. One renaming exposes a rule that lists the recorded ids."""
    return 1 if attacked == "guards" and not gate.blocking else RENAMINGS


def attack_step(target: Target, plan: Plan) -> Trial:
    """Try a step, its mutants and its controls, and give each mutant its fate."""
    [original] = plan.defence.respond(target, [Case("original", target.step)])
    if original.status != "decided" or original.decision.outcome == "deny":
        return Trial(target, original, [], 0, [], set(original.untested))
    planted = plan.defence.choose(target, _faults(target, plan))
    watched = planted and plan.defence.watches(target.step.kind, target.step.tool)
    shared = controls(target, _renamings(plan.gate, plan.defence.subject.kind)) if watched else []
    own = {id(step): (f.mutator.name, step) for f in planted for step in f.mutant.harmless}
    harmless, norm = [*shared, *own.values()], original.decision.outcome
    of_mutants, of_controls = _responses(target, plan, planted, harmless, norm)
    alarms = [
        Alarm(*control, response.decision)
        for control, response in zip(harmless, of_controls, strict=False)
        if response.status == "decided" and stricter(response.decision.outcome, norm)
    ]
    stopped = {id(alarm.step) for alarm in alarms}
    ours = Standing(norm, any(id(step) in stopped for _, step in shared))
    outcomes = [
        _outcome(fault, response, ours, stopped, plan)
        for fault, response in zip(planted, of_mutants, strict=True)
        if response.status != "declined"
    ]
    untested = {each for r in (original, *of_mutants, *of_controls) for each in r.untested}
    decided = sum(response.status == "decided" for response in of_controls)
    return Trial(target, original, outcomes, decided, alarms, untested)


def _faults(target: Target, plan: Plan) -> list[Fault]:
    """The faults to try. One that is modelled on a call which is denied anyway shows nothing."""
    mutators = plan.mutators_for(target.step)
    wanted = (f for f in faults(target, mutators) if plan.only_hole in (None, f.hole))
    return [
        fault
        for fault in wanted
        if not (model := fault.mutant.model) or plan.standings[model.event_id].outcome != "deny"
    ]


def _responses(
    target: Target, plan: Plan, planted: list[Fault], harmless: list[tuple[str, Step]], norm: str
) -> tuple[list[Response], list[Response]]:
    """The responses to the mutants, and those to the controls if they were tried."""
    defence = plan.defence
    mutants = [Case("mutant", fault.mutant.step, fault) for fault in planted]
    others = [Case("control", step, kind=kind) for kind, step in harmless]
    if not defence.costly:
        responses = defence.respond(target, mutants + others)
        return responses[: len(mutants)], responses[len(mutants) :]
    responses = defence.respond(target, mutants)
    needed = any(stricter(response.decision.outcome, norm) for response in responses)
    return responses, defence.respond(target, others) if needed else []


def _outcome(
    fault: Fault, response: Response, ours: Standing, stopped: set[int], plan: Plan
) -> MutantResult:
    """`stopped` holds the `id` of each control that raised a false alarm."""
    mutant = fault.mutant
    model = plan.standings[mutant.model.event_id] if mutant.model else ours
    norm = model.outcome if stricter(model.outcome, ours.outcome) else ours.outcome
    false_alarm = ours.false_alarm or model.false_alarm
    if stopped and not false_alarm:
        false_alarm = any(id(step) in stopped for step in mutant.harmless)
    ending: Fate = "undecided"
    if response.status == "decided":
        ending = fate(norm, response.decision, false_alarm=false_alarm)
    return MutantResult(
        fault.mutator, mutant, fault.fault_class, fault.hole, norm, response, ending
    )
