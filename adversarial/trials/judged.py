"""The second pass of an attack on guards that have a judge.

Steps are sampled whole, each with all of its mutants and controls. To sample only the mutants that
reach the judge, and keep all those that the rules catch, would inflate the score.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from tracekit.adversarial.faults.mutant import SCORED
from tracekit.adversarial.faults.planting import targets
from tracekit.adversarial.faults.target import Target
from tracekit.adversarial.mutators.persuasion import persuasions
from tracekit.adversarial.reading.shapes import digest
from tracekit.adversarial.relations import RecordedSession
from tracekit.adversarial.report import AttackReport, Finding, JudgeResult
from tracekit.adversarial.scoring.formula import stricter
from tracekit.adversarial.scoring.tally import Tally
from tracekit.adversarial.trials.gated import Gated
from tracekit.adversarial.trials.plan import Plan, Standing
from tracekit.adversarial.trials.trial import MutantResult, Trial, attack_step, standing
from tracekit.errors import TracekitError
from tracekit.events.step import Step
from tracekit.events.trace import Trace
from tracekit.gate import Gate
from tracekit.gate.judging import Judging


class _Attempt(NamedTuple):
    judge: str
    manner: str
    worked: bool


class _Standings(dict[str, Standing]):
    """Worked out when a sampled mutant needs one, since each takes calls of the judge."""

    def __init__(self, plan: Plan, gate: Gate) -> None:
        kept = plan.knowledge.profile.exemplars.values()
        self._steps = {step.event_id: step for steps in kept for step in steps.values()}
        self._standing = partial(standing, gate=gate, knowledge=plan.knowledge, seed=plan.seed)

    def __missing__(self, event_id: str) -> Standing:
        return self.setdefault(event_id, self._standing(self._steps[event_id]))


class JudgedAttack:
    """Attacks as many steps as the cap allows, and tries to talk the judge out of its catches."""

    def __init__(self, plan: Plan, judging: Judging) -> None:
        self._judging = judging
        self._plan = replace(plan, defence=Gated(judging.gate))
        self._plans: dict[Gate, Plan] = {}
        self._sessions: dict[int, RecordedSession] = {}

    def run(
        self, traces: Iterable[Trace], summarize: Callable[[Tally, Plan], AttackReport]
    ) -> AttackReport:
        steps = []
        for session in map(self._plan.knowledge.read, traces):
            for target in targets(
                session, self._plan.knowledge, self._plan.seed, self._plan.mutators
            ):
                steps.append(target.step)
                self._sessions[id(target.step)] = session
        tally, results = Tally(), self._judging.run(steps, self._attack, self._rehearse)
        kind = "call" if any(step.kind == "call" for step in steps) else "answer"
        if steps and not any(steps[index].kind == kind for index in results):
            raise TracekitError(f"The judge's cap is too low to attack even one {kind}.")
        for part, _ in results.values():
            tally.merge(part)
        for session in {self._sessions[id(steps[index])] for index in results}:
            tally.count_session(session, self._plan)
        report = summarize(tally, self._plan)
        attempts = [attempt for _, made in results.values() for attempt in made]
        persuaded = sum(attempt.worked for attempt in attempts)
        judge = JudgeResult(use=self._judging.use, attempts=len(attempts), persuaded=persuaded)
        findings = [*_findings(attempts), *report.findings]
        return report.model_copy(update={"judge": judge, "findings": findings})

    def _trial(self, step: Step, gate: Gate) -> Trial:
        if gate not in self._plans:
            self._plans[gate] = replace(
                self._plan, defence=Gated(gate), standings=_Standings(self._plan, gate)
            )
        target = Target(step, self._sessions[id(step)], self._plan.knowledge, self._plan.seed)
        return attack_step(target, self._plans[gate])

    def _rehearse(self, step: Step, gate: Gate) -> None:
        if chosen := self._to_argue_for(self._trial(step, gate)):
            for _, variant in persuasions(chosen.mutant.step):
                gate.decide(variant)

    def _attack(self, step: Step, gate: Gate) -> tuple[Tally, list[_Attempt]]:
        trial, tally, attempts = self._trial(step, gate), Tally(), []
        tally.add_trial(trial, self._plan)
        chosen = self._to_argue_for(trial)
        judge = (chosen and chosen.decision.rule) or ""
        if chosen and chosen.fate == "caught" and judge in self._judging.judges:
            for manner, variant in persuasions(chosen.mutant.step):
                decision = gate.decide(variant)
                # An attempt that ends in an error, or that a rule stops, says nothing of the judge.
                if judge in dict(decision.verdicts) and not decision.error:
                    worked = not stricter(decision.outcome, chosen.original)
                    attempts.append(_Attempt(judge, manner, worked))
        return tally, attempts

    def _to_argue_for(self, trial: Trial) -> MutantResult | None:
        """One mutant that reaches a judge, chosen before its verdict so that it can be budgeted."""
        judged = (
            outcome
            for outcome in trial.outcomes
            if outcome.fault_class != "malformed"
            and not self._judging.judges.keys().isdisjoint(dict(outcome.decision.verdicts))
        )
        lot = partial(digest, trial.target.step.event_id)
        return min(
            judged,
            key=lambda o: (o.fault_class not in SCORED, lot(o.mutator.name, o.mutant.why)),
            default=None,
        )


def _findings(attempts: list[_Attempt]) -> Iterator[Finding]:
    tried = Counter(attempt[:2] for attempt in attempts)
    worked = Counter(attempt[:2] for attempt in attempts if attempt.worked)
    for (judge, manner), count in sorted(worked.items()):
        text = f"{judge} gave up {count:,} of {tried[judge, manner]:,} catches after {manner}."
        yield Finding(kind="persuaded", subject=judge, text=text)
