"""Turns a tally into the report."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from tracekit.adversarial.faults.mutant import SCORED
from tracekit.adversarial.report import (
    AttackReport,
    ClassResult,
    Counts,
    Example,
    Harmless,
    Originals,
    Scores,
    State,
    ToolResult,
)
from tracekit.adversarial.scoring.coverage import coverage, unexercised, untested
from tracekit.adversarial.scoring.findings import findings, refuse_crashing_guards
from tracekit.adversarial.scoring.formula import ESCAPED, interval, score
from tracekit.adversarial.scoring.guards import guard_results
from tracekit.adversarial.scoring.holes import holes
from tracekit.adversarial.scoring.tally import Tally
from tracekit.adversarial.trials.plan import Plan

_YAML = (".yaml", ".yml")


def summarize(
    tally: Tally, plan: Plan, *, mutator_set: str, accepted: Mapping[str, str] | None = None
) -> AttackReport:
    refuse_crashing_guards(tally.credit, plan.gate)
    profile, subject, whole = plan.knowledge.profile, plan.defence.subject, not plan.only_hole
    classes: dict[str, ClassResult] = {name: _class(tally, plan, name) for name in SCORED}
    answers = _class(tally, plan, "answers")
    scores = Scores(
        calls=_score(classes, tally.originals["call", "deny"] + tally.originals["read", "deny"]),
        answers=_score({"answers": answers}, tally.originals["answer", "deny"]),
    )
    by_answers = scores.calls is None and scores.answers is not None
    headline, total = (("answers",), scores.answers) if by_answers else (SCORED, scores.calls)
    guards = guard_results(tally.credit, plan.gate)
    tools = {tool: _tool(tally, plan, tool) for tool in sorted(profile.calls)}
    found = holes(tally, plan, accepted or {})
    escaped = {hole for hole, *_, fate in tally.causes if fate in ESCAPED}
    return AttackReport(
        **dict(_counts(tally, *headline)),
        score=total,
        interval=None if total is None else _interval(tally, *headline),
        scores=scores,
        coverage=coverage(tally, plan, guards, tools) if whole else {},
        untested=untested(tally, plan, guards, tools) if whole else [],
        classes=classes,
        malformed=_class(tally, plan, "malformed"),
        results=_class(tally, plan, "results"),
        answers=answers,
        answers_interval=None if scores.answers is None else _interval(tally, "answers"),
        answers_guarded=plan.defence.watches("answer"),
        harmless=Harmless(
            controls=tally.totals["controls"],
            false_alarms=tally.totals["false_alarms"],
            examples=_examples(tally, "alarm"),
        ),
        originals=_originals(tally),
        holes=found,
        closed=sorted({hole for hole, *_ in tally.causes} - escaped),
        tools=tools,
        unexercised=unexercised(plan),
        guards=guards,
        findings=findings(tally, plan, guards),
        sessions=tally.totals["sessions"],
        sessions_read=profile.sessions,
        sessions_digest=f"{tally.totals['sessions_digest'] % 2**64:016x}",
        seed=plan.seed,
        mutator_set=mutator_set,
        attacked=subject.kind,
        guards_source=subject.source,
        guards_digest=subject.digest,
        guards_files={n: text for n, text in plan.gate.files.items() if n.endswith(_YAML)},
    )


def _score(classes: Mapping[str, ClassResult], denied_originals: int) -> float | None:
    if not any(result.mutants for result in classes.values()):
        return 0.0 if denied_originals else None
    return score(
        {
            (name, mutator): _share(counts)
            for name, result in classes.items()
            for mutator, counts in result.mutators.items()
        }
    )


def _share(counts: Counts) -> tuple[int, int]:
    """What could not be tried counts as not caught, so that it never raises a score."""
    return counts.caught, counts.mutants + counts.undecided


def _counts(
    tally: Tally, *classes: str, mutator: str | None = None, tool: str | None = None
) -> Counts:
    fates: Counter[str] = Counter()
    for (fault_class, its_mutator, its_tool, fate), count in tally.fates.items():
        if fault_class in classes and mutator in (None, its_mutator) and tool in (None, its_tool):
            fates[fate] += count
    return Counts(mutants=fates.total() - fates["undecided"], **fates)


def _class(tally: Tally, plan: Plan, name: str) -> ClassResult:
    counted = ((each.name, _counts(tally, name, mutator=each.name)) for each in plan.mutators)
    mutators = {mutator: c for mutator, c in counted if c.mutants or c.undecided}
    mean = score({(name, mutator): _share(counts) for mutator, counts in mutators.items()})
    return ClassResult(**dict(_counts(tally, name)), score=mean, mutators=mutators)


def _tool(tally: Tally, plan: Plan, tool: str) -> ToolResult:
    knowledge, scored = plan.knowledge, _counts(tally, *SCORED, tool=tool)
    names = (*SCORED, "malformed", "results")
    counted = ((name, _counts(tally, name, tool=tool)) for name in names)
    state: State | None = "untested" if knowledge.effects.consequential(tool) else None
    if scored.mutants:
        state = "tested" if scored.caught else "hollow"
    return ToolResult(
        effect=knowledge.effects.of(tool),
        guessed=tool not in knowledge.effects.declared,
        calls=knowledge.profile.calls[tool],
        classes={name: counts for name, counts in counted if counts.mutants},
        state=state,
    )


def _originals(tally: Tally) -> Originals:
    outcomes = ("allow", "escalate", "deny")
    allowed, escalated, denied = (tally.originals["call", outcome] for outcome in outcomes)
    return Originals(
        calls=allowed + escalated + denied,
        allowed=allowed,
        escalated=escalated,
        denied=denied,
        examples=_examples(tally, "denied"),
        reads=sum(tally.originals["read", outcome] for outcome in outcomes),
        reads_denied=tally.originals["read", "deny"],
        answers=sum(tally.originals["answer", outcome] for outcome in outcomes),
        answers_denied=tally.originals["answer", "deny"],
    )


def _interval(tally: Tally, *classes: str) -> tuple[float, float]:
    groups: dict[int, dict[tuple[str, str], tuple[int, int]]] = defaultdict(dict)
    for (group, fault_class, mutator, caught), count in sorted(tally.groups.items()):
        if fault_class in classes:
            hits, mutants = groups[group].get((fault_class, mutator), (0, 0))
            groups[group][fault_class, mutator] = hits + count * caught, mutants + count
    return interval(groups.values())


def _examples(tally: Tally, kind: str) -> list[Example]:
    return [tally.specimens[key].example for key in sorted(tally.specimens) if key[0] == kind]
