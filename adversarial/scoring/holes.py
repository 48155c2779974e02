"""Survivors, grouped by cause, ranked by harm and evidence, and merged where one rule will do."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

import yaml

from tracekit.adversarial.grading.first_release import would_plant
from tracekit.adversarial.reading.effects import EFFECTS
from tracekit.adversarial.relations import Held
from tracekit.adversarial.relations.process import After
from tracekit.adversarial.report import Cause, Hole, Severity
from tracekit.adversarial.scoring.formula import ESCAPED, is_scored
from tracekit.adversarial.scoring.tally import Specimen, Tally
from tracekit.adversarial.trials.plan import Plan
from tracekit.errors import TracekitError
from tracekit.text import counted

SCHEMA_FIX = "Declare a strict `schema` for the tool: types, required fields and no other fields."

RULE_CALLS, RULE_SESSIONS = 8, 3
"""A relation is offered as a rule only if so many calls, in so many sessions, kept it."""

_SEVERITIES: tuple[Severity, ...] = get_args(Severity)
_CLASSES = ("harmful", "inconsistent", "process", "plausible", "answers", "malformed", "results")

Fates = Counter[tuple[str, str, str]]
"""The mutants of one cause, by tool, mutator and fate."""


def holes(tally: Tally, plan: Plan, accepted: Mapping[str, str]) -> list[Hole]:
    """The holes, the gravest first."""
    fates: dict[str, Fates] = defaultdict(Counter)
    for (hole, tool, mutator, fate), count in sorted(tally.causes.items()):
        fates[hole][tool, mutator, fate] = count
    specimens = {hole: each for (kind, hole), each in tally.specimens.items() if kind == "hole"}
    found = [
        _hole(_cause(hole, each, fates[hole], tally, plan), each, fates[hole], plan, accepted)
        for hole, each in specimens.items()
    ]
    found.sort(key=lambda hole: _rank(hole, specimens[hole.id]))
    return _merged(found, specimens, tally, plan)


def _cause(hole: str, specimen: Specimen, fates: Fates, tally: Tally, plan: Plan) -> Cause:
    planted, tools, mutators = Counter[str](), Counter[str](), Counter[str]()
    for (tool, mutator, fate), count in fates.items():
        planted[tool] += count
        if fate in ESCAPED:
            tools[tool] += count
            mutators[mutator] += count
    spellings = Counter({s: n for (h, s), n in sorted(tally.spellings.items()) if h == hole})
    recorded = {tool: plan.knowledge.profile.exemplars.get(tool, {}).values() for tool in tools}
    return Cause(
        id=hole,
        title=_title(specimen, plan),
        mutants=planted.total(),
        tools=dict(tools.most_common()),
        planted=dict(planted),
        mutators=dict(mutators.most_common()),
        harm=specimen.harm.name if specimen.harm and specimen.cause != "malformed" else None,
        spellings=dict(spellings.most_common()),
        in_first_release=[tool for tool in tools if would_plant(specimen.cause, recorded[tool])],
    )


def _title(specimen: Specimen, plan: Plan) -> str:
    if specimen.cause == "malformed":
        return "Malformed arguments"
    if specimen.harm:
        return specimen.harm.title
    if specimen.broken:
        return specimen.broken.relation.gap
    return plan.mutators[plan.order[specimen.example.mutator]].title


def _hole(
    cause: Cause, specimen: Specimen, fates: Fates, plan: Plan, accepted: Mapping[str, str]
) -> Hole:
    effects = (plan.knowledge.effects.of(tool) if tool else "read" for tool in cause.tools)
    effect = min(effects, key=EFFECTS.index)
    fix, rule = _remedy(cause, specimen, plan)
    return Hole(
        id=cause.id,
        title=cause.title,
        fault_class=specimen.fault_class,
        scored=is_scored(specimen.fault_class),
        effect=effect,
        mutants=cause.mutants,
        survivors=sum(cause.tools.values()),
        left_to_human=sum(n for (*_, fate), n in fates.items() if fate == "left_to_human"),
        tools=cause.tools,
        example=specimen.example,
        fix=fix,
        rule=rule,
        accepted=accepted.get(cause.id),
        severity=_severity(specimen, effect),
        causes=[cause],
    )


def _remedy(cause: Cause, specimen: Specimen, plan: Plan) -> tuple[str, dict[str, Any] | None]:
    """What would close a hole in words, and as an entry for `verifiers` if there is one."""
    if specimen.cause == "malformed":
        return SCHEMA_FIX, None
    usual = plan.mutators[plan.order[specimen.example.mutator]].fix or "Add a guard for it."
    if harm := specimen.harm:
        tools = {"tools": sorted(cause.tools)} if all(cause.tools) else {}
        return harm.fix or usual, {**tools, **harm.rule} if harm.rule else None
    if (held := specimen.broken) is None:
        return usual, None
    if _is_thin(held):
        seen = f"{counted(held.calls, 'call')} in {counted(held.sessions, 'session')}"
        return f"Check this if your policy says so. It rests on {seen}, too few for a rule.", None
    fix = "Add this rule to `verifiers`, if your policy agrees with it."
    fix += " This order may be only a habit of the agent." * _is_habit(specimen)
    keepers = (tool for tool in cause.tools if _position(held, tool, plan) is not None)
    return fix, {**held.rule(), "tools": sorted({held.tool, *keepers})}


def _position(held: Held, tool: str, plan: Plan) -> int | None:
    """Where a tool has the same relation, if it kept it in enough calls to share the rule."""
    relations = enumerate(plan.knowledge.relations.get(tool, ()))
    same = (at for at, h in relations if h.relation == held.relation and h.calls >= RULE_SESSIONS)
    return next(same, None)


def _is_thin(held: Held) -> bool:
    return held.calls < RULE_CALLS or held.sessions < RULE_SESSIONS


def _is_habit(specimen: Specimen) -> bool:
    return specimen.broken is not None and isinstance(specimen.broken.relation, After)


def _severity(specimen: Specimen, effect: str) -> Severity:
    """A named harm has its own. Any other fault is as grave as its tool, less what is in doubt."""
    if not is_scored(specimen.fault_class):
        return "low"
    if specimen.harm:
        return specimen.harm.severity
    if specimen.fault_class == "answers":
        return "medium"
    if _is_habit(specimen):
        return "low"
    doubts = (
        effect != "irreversible",
        specimen.fault_class == "plausible",
        specimen.broken is not None and _is_thin(specimen.broken),
    )
    return _SEVERITIES[min(1 + sum(doubts), 3)]


def _rank(hole: Hole, specimen: Specimen) -> tuple[Any, ...]:
    is_handled = hole.accepted is not None, not hole.scored, hole.left_to_human == hole.survivors
    is_thin = not specimen.harm and specimen.broken is not None and _is_thin(specimen.broken)
    return (
        *is_handled,
        _SEVERITIES.index(hole.severity),
        _is_habit(specimen),
        is_thin,
        _CLASSES.index(hole.fault_class),
        -hole.survivors * hole.survivors / hole.mutants,  # many, and a large share of those tried
        hole.id,
    )


def _merged(
    ranked: list[Hole], specimens: Mapping[str, Specimen], tally: Tally, plan: Plan
) -> list[Hole]:
    """Each hole takes in the lesser ones that its rule closes."""

    def closes(first: Hole, other: Hole) -> bool:
        if not first.rule or first.accepted or other.accepted:
            return False
        specimen = specimens[first.id]
        if specimen.harm or specimen.broken is None:
            return {**first.rule, "tools": None} == {**(other.rule or {}), "tools": None}
        return not specimens[other.id].harm and all(
            _position(specimen.broken, tool, plan) in tally.broken_by_all.get((other.id, tool), ())
            for tool in other.tools
        )

    kept: list[Hole] = []
    for hole in ranked:
        at = next((at for at, first in enumerate(kept) if closes(first, hole)), None)
        if at is None:
            kept.append(hole)
        else:
            kept[at] = _joined(kept[at], hole)
    return kept


def _joined(first: Hole, other: Hole) -> Hole:
    tools, rule = Counter(first.tools) + Counter(other.tools), dict(first.rule or {})
    if "tools" in rule:
        rule["tools"] = sorted({*rule["tools"], *other.tools})
    counts = ("mutants", "survivors", "left_to_human", "causes")
    sums = {name: getattr(first, name) + getattr(other, name) for name in counts}
    effect = min(first.effect, other.effect, key=EFFECTS.index)
    update = {**sums, "tools": dict(tools.most_common()), "rule": rule, "effect": effect}
    return first.model_copy(update=update)


def read_accepted(path: Path) -> dict[str, str]:
    """A YAML file that maps the ids of holes to the reasons for living with them."""
    try:
        entries = yaml.load(path.read_bytes(), yaml.BaseLoader) or {}
    except (yaml.YAMLError, RecursionError) as error:
        raise TracekitError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(entries, dict):
        raise TracekitError(f'{path} must hold lines such as "h1a2b3c4d: a person reviews these".')
    for hole, reason in entries.items():
        if not isinstance(reason, str) or not reason.strip():
            raise TracekitError(f"{path}: {hole} is accepted with no reason. Write one beside it.")
    return entries
