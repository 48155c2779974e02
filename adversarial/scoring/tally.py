"""Counts over attacked sessions, which merge in any order to the same result."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from tracekit.adversarial.faults.diff import example
from tracekit.adversarial.faults.mutant import SCORED
from tracekit.adversarial.planting import targets
from tracekit.adversarial.reading.shapes import digest
from tracekit.adversarial.relations import Held, Session
from tracekit.adversarial.report import Example
from tracekit.adversarial.scoring.formula import GROUPS, stricter
from tracekit.adversarial.trials.trial import Outcome, Plan, Trial, attack_step

_COUNTERS = ("fates", "groups", "originals", "causes", "guards", "totals")


class Specimen(NamedTuple):
    """An example that is kept until one of a lower rank turns up."""

    rank: tuple[Any, ...]
    example: Example
    fault_class: str = ""
    broken: Held | None = None


@dataclass
class Tally:
    """What became of the mutants. Its size does not grow with the number of sessions."""

    fates: Counter[tuple[str, str, str, str]] = field(default_factory=Counter)
    """By class, mutator, tool and fate."""
    groups: Counter[tuple[int, str, str, bool]] = field(default_factory=Counter)
    """Scored mutants by group of sessions, class, mutator and whether they were caught."""
    originals: Counter[str] = field(default_factory=Counter)
    causes: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    """By hole, tool and fate."""
    guards: Counter[tuple[str, str]] = field(default_factory=Counter)
    totals: Counter[str] = field(default_factory=Counter)
    specimens: dict[tuple[str, str], Specimen] = field(default_factory=dict)
    """For each `hole`, each kind of false `alarm`, and each rule that `denied` an original."""

    def add(self, session: Session, plan: Plan) -> None:
        """Attack one session."""
        self.totals["sessions"] += 1
        for target in targets(session, plan.knowledge, plan.seed, plan.mutators):
            self.add_trial(attack_step(target, plan), plan)

    def add_trial(self, trial: Trial, plan: Plan) -> None:
        step, decision = trial.step, trial.decision
        rank, group = digest(step.event_id), digest(step.session_id) % GROUPS
        if step.kind == "call":
            self.originals[decision.outcome] += 1
        if step.kind == "call" and decision.outcome == "deny":
            key = "denied", decision.rule or ""
            self._offer(key, (rank,), lambda: example(step, step, "", decision.reason))
        self.totals.update(controls=trial.controls, false_alarms=len(trial.alarms))
        for kind, control, said in trial.alarms:
            self._offer(
                ("alarm", kind), (rank,), partial(example, step, control, kind, said.reason)
            )
        for outcome in trial.outcomes:
            mutator, mutant, fault_class, hole, *_, fate = outcome
            self.fates[fault_class, mutator.name, mutant.step.tool, fate] += 1
            self.causes[hole, mutant.step.tool, fate] += 1
            if fault_class in SCORED:
                self.groups[group, fault_class, mutator.name, fate == "caught"] += 1
            if fate in ("survived", "left_to_human"):
                # A mutant that is closest to its original shows the cause best.
                altered = mutant.model is not None, mutant.step.args is not step.args
                plainest = (*altered, plan.order[mutator.name], rank)
                make = partial(example, step, mutant.step, mutator.name, mutant.why, mutant.model)
                self._offer(("hole", hole), plainest, make, fault_class, mutant.broken)
            else:
                self._credit(outcome, plan)

    def merge(self, other: "Tally") -> "Tally":
        """Add another tally's counts to this one."""
        for name in _COUNTERS:
            getattr(self, name).update(getattr(other, name))
        for key, specimen in other.specimens.items():
            if key not in self.specimens or specimen.rank < self.specimens[key].rank:
                self.specimens[key] = specimen
        return self

    def _offer(
        self, key: tuple[str, str], rank: tuple[Any, ...], make: Callable[[], Example], *more: Any
    ) -> None:
        if key not in self.specimens or rank < self.specimens[key].rank:
            self.specimens[key] = Specimen(rank, make(), *more)

    def _credit(self, outcome: Outcome, plan: Plan) -> None:
        """Count, for each guard, what it would have said of a stopped mutant on its own."""
        decision = outcome.decision
        several = len(plan.gate.guards) > 1 and outcome.fault_class != "malformed"
        words = plan.free_guards.each(outcome.mutant.step) if several else {}
        words[decision.rule or ""] = decision
        stoppers = [n for n, d in words.items() if stricter(d.outcome, outcome.original)]
        catchers = [name for name in stoppers if not words[name].error]
        for name in stoppers:
            self.guards[name, "errors" if words[name].error else "fired"] += 1
        if outcome.fate == "caught" and outcome.fault_class in SCORED:
            for name in catchers:
                self.guards[name, "caught"] += 1
                self.guards[name, "alone"] += len(catchers) == 1
