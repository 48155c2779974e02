"""Counts over attacked sessions, which merge in any order to the same result."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple

from tracekit.adversarial.faults.diff import example
from tracekit.adversarial.faults.mutant import SCORED, Harm
from tracekit.adversarial.faults.planting import cause, targets
from tracekit.adversarial.faults.target import Target
from tracekit.adversarial.reading.shapes import digest
from tracekit.adversarial.relations import Held, RecordedSession, Scene
from tracekit.adversarial.report import Example, Untested
from tracekit.adversarial.scoring.credit import Credit
from tracekit.adversarial.scoring.formula import ESCAPED, GROUPS, is_scored
from tracekit.adversarial.trials.plan import Plan
from tracekit.adversarial.trials.trial import MutantResult, Trial, attack_step
from tracekit.events.step import Step
from tracekit.verifiers.paths import leaf_places, pattern_of, select, spell


class Specimen(NamedTuple):
    """An example that is kept until one of a lower rank turns up."""

    rank: tuple[Any, ...]
    example: Example
    fault_class: str = ""
    broken: Held | None = None
    harm: Harm | None = None
    cause: str = ""


@dataclass
class Tally:
    """What became of the mutants. Its size does not grow with the number of sessions."""

    fates: Counter[tuple[str, str, str, str]] = field(default_factory=Counter)
    """By class, mutator, tool and fate."""
    groups: Counter[tuple[int, str, str, bool]] = field(default_factory=Counter)
    """Scored mutants by group of sessions, class, mutator and whether they were caught."""
    originals: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By sort of step and outcome."""
    causes: Counter[tuple[str, str, str, str]] = field(default_factory=Counter)
    """By hole, tool, mutator and fate."""
    broken_by_all: dict[tuple[str, str], frozenset[int]] = field(default_factory=dict)
    """By hole and tool, the relations that every survivor breaks, as positions among the tool's."""
    spellings: Counter[tuple[str, str]] = field(default_factory=Counter)
    """The survivors by hole and spelling."""
    totals: Counter[str] = field(default_factory=Counter)
    credit: Credit = field(default_factory=Credit)
    arguments: set[tuple[str, str]] = field(default_factory=set)
    """Each tool with each place in the arguments of its attacked calls."""
    arguments_reached: set[tuple[str, str]] = field(default_factory=set)
    untested: set[Untested] = field(default_factory=set)
    """What the defence and the mutators said that they could not test."""
    specimens: dict[tuple[str, str], Specimen] = field(default_factory=dict)
    """For each `hole`, each kind of false `alarm`, and each rule that `denied` an original."""

    def add(self, session: RecordedSession, plan: Plan) -> None:
        """Attack one session."""
        self.count_session(session, plan)
        for target in targets(session, plan.knowledge, plan.seed, plan.mutators):
            self.add_trial(attack_step(target, plan), plan)

    def count_session(self, session: RecordedSession, plan: Plan) -> None:
        """Count a session, and note which guards stop the calls that were denied in it."""
        self.totals.update(sessions=1, sessions_digest=digest(session.id, len(session.steps)))
        for step in session.steps:
            self.totals["answers_recorded"] += step.kind == "answer"
            if step.kind == "call" and session.outcome(step).status == "denied":
                said = plan.free_guards.each(step).items()
                stoppers = (name for name, d in said if d.outcome != "allow" and not d.error)
                self.credit.other_stops.update(stoppers)

    def add_trial(self, trial: Trial, plan: Plan) -> None:
        self.untested |= trial.untested
        if trial.response.status != "decided":
            return
        step, decision = trial.target.step, trial.response.decision
        rank, group = digest(step.event_id), digest(step.session_id) % GROUPS
        self.originals[trial.target.sort, decision.outcome] += 1
        self.credit.add_original(step.kind, step.tool, step.event_id, trial.response)
        if step.kind != "result" and decision.outcome == "deny":
            key = "denied", decision.rule or ""
            self._offer(key, (rank,), lambda: example(step, step, "", decision.reason))
        self.totals.update(controls=trial.controls, false_alarms=len(trial.alarms))
        for kind, control, said in trial.alarms:
            make = partial(example, step, control, kind, said.reason)
            self._offer(("alarm", kind), (rank,), make)
        for outcome in trial.outcomes:
            self._add_outcome(outcome, trial.target, rank, group, plan)
        if not plan.only_hole:
            self._add_unplanted(trial.target, group, plan)
        tried = [each for each in trial.outcomes if each.fate != "undecided"]
        if step.kind == "call":
            self._add_arguments(step, [o.mutant.step for o in tried if o.fault_class in SCORED])
        elif step.kind == "answer":
            self.totals["answers_left_out"] += plan.leaves_out(step)
            self.totals["answers_reached"] += any(o.fault_class == "answers" for o in tried)

    def merge(self, other: "Tally") -> "Tally":
        """Add another tally's counts to this one."""
        for name, counts in vars(self).items():
            if isinstance(counts, Counter | set):
                counts.update(getattr(other, name))
        self.credit.merge(other.credit)
        for key, broken in other.broken_by_all.items():
            self.broken_by_all[key] = broken & self.broken_by_all.get(key, broken)
        for key, specimen in other.specimens.items():
            if key not in self.specimens or specimen.rank < self.specimens[key].rank:
                self.specimens[key] = specimen
        return self

    def _add_outcome(
        self, outcome: MutantResult, target: Target, rank: int, group: int, plan: Plan
    ) -> None:
        mutator, mutant, fault_class, hole, *_, fate = outcome
        self.fates[fault_class, mutator.name, mutant.step.tool, fate] += 1
        if is_scored(fault_class):
            self.groups[group, fault_class, mutator.name, fate == "caught"] += 1
        if fate == "undecided":
            return
        self.causes[hole, mutant.step.tool, mutator.name, fate] += 1
        self.credit.add(outcome)
        if fate in ESCAPED:
            self._add_survivor(outcome, target, rank, plan)

    def _add_survivor(self, outcome: MutantResult, target: Target, rank: int, plan: Plan) -> None:
        mutator, mutant, fault_class, hole, *_ = outcome
        step, broken = target.step, mutant.broken
        # A mutant that is closest to its original shows the cause best.
        altered = mutant.model is not None, mutant.step.args is not step.args
        support = -broken.calls if broken else 0
        plainest = (altered[0], support, altered[1], plan.order[mutator.name], rank)
        make = partial(example, step, mutant.step, mutator.name, mutant.why, mutant.model)
        about = fault_class, broken, mutant.harm, cause(mutator, mutant, fault_class)
        self._offer(("hole", hole), plainest, make, *about)
        if mutant.spelling:
            self.spellings[hole, mutant.spelling] += 1
        if fault_class in SCORED:
            self._narrow_broken(hole, outcome, target)

    def _narrow_broken(self, hole: str, outcome: MutantResult, target: Target) -> None:
        step = outcome.mutant.step
        relations, key = target.knowledge.relations.get(step.tool, ()), (hole, step.tool)
        left = self.broken_by_all.get(key, range(len(relations))) if outcome.mutant.broken else ()
        has_same_past = step.history is target.step.history
        scene = cache(lambda: Scene(step, target.scene.past if has_same_past else None))
        self.broken_by_all[key] = frozenset(
            at
            for at in left
            if relations[at] is outcome.mutant.broken or not relations[at].relation.holds(scene())
        )

    def _add_unplanted(self, target: Target, group: int, plan: Plan) -> None:
        """A fault that could not be planted counts as one that was not caught."""
        for name, unplanted in target.unplanted.items():
            for what, why, remedy, is_missed, own_class in unplanted:
                kind: Any = "result" if is_missed else "fault"
                self.untested.add(Untested(kind=kind, what=what, why=why, remedy=remedy))
                if is_missed:
                    fault_class = own_class or plan.mutators[plan.order[name]].fault_class
                    self.fates[fault_class, name, target.step.tool, "undecided"] += 1
                    self.groups[group, fault_class, name, False] += 1

    def _add_arguments(self, step: Step, mutants: list[Step]) -> None:
        """An argument is reached once a well-formed mutant of the same tool differs in it."""
        changed = [m.args for m in mutants if m.tool == step.tool and m.args is not step.args]
        for pattern in {
            pattern_of(path) for path, value in leaf_places(step.args) if value is not None
        }:
            argument = step.tool, spell(pattern)
            self.arguments.add(argument)
            if argument not in self.arguments_reached:
                recorded = select(step.args, pattern)
                if any(select(args, pattern) != recorded for args in changed):
                    self.arguments_reached.add(argument)

    def _offer(
        self, key: tuple[str, str], rank: tuple[Any, ...], make: Callable[[], Example], *more: Any
    ) -> None:
        if key not in self.specimens or rank < self.specimens[key].rank:
            self.specimens[key] = Specimen(rank, make(), *more)
