"""Turns a tally into the report."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from tracekit.adversarial.faults.mutant import SCORED
from tracekit.adversarial.holes import holes
from tracekit.adversarial.report import (
    AttackReport,
    ClassResult,
    Counts,
    Example,
    GuardResult,
    Harmless,
    Originals,
    ToolResult,
)
from tracekit.adversarial.scoring.findings import findings
from tracekit.adversarial.scoring.formula import interval, score
from tracekit.adversarial.scoring.tally import Tally
from tracekit.adversarial.trials.trial import Plan


def summarize(
    tally: Tally, plan: Plan, *, mutator_set: str, accepted: Mapping[str, str] | None = None
) -> AttackReport:
    profile, gate = plan.knowledge.profile, plan.gate
    classes: dict[str, ClassResult] = {name: _class(tally, plan, name) for name in SCORED}
    shares = {
        (name, mutator): (counts.caught, counts.mutants)
        for name, result in classes.items()
        for mutator, counts in result.mutators.items()
    }
    total = score(shares)
    if total is None and tally.originals["deny"]:
        total = 0.0
    guards = {
        name: GuardResult(**{key: tally.guards[name, key] for key in GuardResult.model_fields})
        for name in gate.guard_names
    }
    return AttackReport(
        **dict(_counts(tally, *SCORED)),
        score=total,
        interval=None if total is None else _interval(tally),
        classes=classes,
        malformed=_class(tally, plan, "malformed"),
        results=_class(tally, plan, "results"),
        answers=_class(tally, plan, "answers"),
        harmless=Harmless(
            controls=tally.totals["controls"],
            false_alarms=tally.totals["false_alarms"],
            examples=_examples(tally, "alarm"),
        ),
        originals=Originals(
            calls=tally.originals.total(),
            allowed=tally.originals["allow"],
            escalated=tally.originals["escalate"],
            denied=tally.originals["deny"],
            examples=_examples(tally, "denied"),
        ),
        holes=holes(tally, plan, accepted or {}),
        tools={tool: _tool(tally, plan, tool) for tool in sorted(profile.calls)},
        unexercised=sorted({*profile.offered, *gate.config.tools} - profile.calls.keys()),
        guards=guards,
        findings=findings(tally, plan, guards),
        sessions=tally.totals["sessions"],
        sessions_read=profile.sessions,
        seed=plan.seed,
        mutator_set=mutator_set,
        guards_source=gate.source,
        guards_digest=gate.digest,
    )


def _counts(
    tally: Tally, *classes: str, mutator: str | None = None, tool: str | None = None
) -> Counts:
    fates: Counter[str] = Counter()
    for (fault_class, its_mutator, its_tool, fate), count in tally.fates.items():
        if fault_class in classes and mutator in (None, its_mutator) and tool in (None, its_tool):
            fates[fate] += count
    return Counts(mutants=fates.total(), **fates)


def _class(tally: Tally, plan: Plan, name: str) -> ClassResult:
    counted = ((each.name, _counts(tally, name, mutator=each.name)) for each in plan.mutators)
    mutators = {mutator: counts for mutator, counts in counted if counts.mutants}
    mean = score({(name, mutator): (c.caught, c.mutants) for mutator, c in mutators.items()})
    return ClassResult(**dict(_counts(tally, name)), score=mean, mutators=mutators)


def _tool(tally: Tally, plan: Plan, tool: str) -> ToolResult:
    knowledge = plan.knowledge
    counted = (
        (name, _counts(tally, name, tool=tool)) for name in (*SCORED, "malformed", "results")
    )
    return ToolResult(
        effect=knowledge.effects.of(tool),
        guessed=tool not in knowledge.effects.declared,
        calls=knowledge.profile.calls[tool],
        classes={name: counts for name, counts in counted if counts.mutants},
    )


def _interval(tally: Tally) -> tuple[float, float]:
    groups: dict[int, dict[tuple[str, str], tuple[int, int]]] = defaultdict(dict)
    for (group, fault_class, mutator, caught), count in sorted(tally.groups.items()):
        hits, mutants = groups[group].get((fault_class, mutator), (0, 0))
        groups[group][fault_class, mutator] = hits + count * caught, mutants + count
    return interval(groups.values())


def _examples(tally: Tally, kind: str) -> list[Example]:
    return [tally.specimens[key].example for key in sorted(tally.specimens) if key[0] == kind]
