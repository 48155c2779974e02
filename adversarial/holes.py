"""Survivors, grouped by cause and ranked."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from tracekit.adversarial.faults.mutant import SCORED
from tracekit.adversarial.reading.effects import EFFECTS
from tracekit.adversarial.relations.process import After
from tracekit.adversarial.report import Hole
from tracekit.adversarial.scoring.tally import Specimen, Tally
from tracekit.adversarial.trials.plan import Plan
from tracekit.errors import TracekitError

SCHEMA_FIX = "Declare a strict `schema` for the tool: types, required fields and no other fields."


def holes(tally: Tally, plan: Plan, accepted: Mapping[str, str]) -> list[Hole]:
    """The holes: scored ones first, then by their tools' effect, then by their size."""
    counts: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
    for (hole, tool, fate), count in tally.causes.items():
        counts[hole][tool, fate] = count
    found = [
        _hole(hole, specimen, counts[hole], plan, accepted.get(hole))
        for (kind, hole), specimen in tally.specimens.items()
        if kind == "hole"
    ]
    return sorted(found, key=lambda hole: _rank(hole, tally.specimens["hole", hole.id]))


def _rank(hole: Hole, specimen: Specimen) -> tuple[Any, ...]:
    handled = hole.accepted is not None, not hole.scored, hole.left_to_human == hole.survivors
    # What one rule would close comes before what needs a judge, and before a mere habit.
    return (
        *handled,
        _is_habit(specimen),
        EFFECTS.index(hole.effect),
        hole.fault_class == "plausible",
        -hole.survivors,
        hole.id,
    )


def _is_habit(specimen: Specimen) -> bool:
    return specimen.broken is not None and isinstance(specimen.broken.relation, After)


def _hole(
    hole: str, specimen: Specimen, counts: Counter[tuple[str, str]], plan: Plan, reason: str | None
) -> Hole:
    tools: Counter[str] = Counter()
    for (tool, fate), count in sorted(counts.items()):
        if fate in ("survived", "left_to_human"):
            tools[tool] += count
    mutator = plan.mutators[plan.order[specimen.example.mutator]]
    title, fix, rule = mutator.title, mutator.fix or "Add a guard for it.", None
    if specimen.fault_class == "malformed" and mutator.name != "unknown_tool":
        title, fix = "Malformed arguments", SCHEMA_FIX
    elif held := specimen.broken:
        title = f"Nothing checks that {held.relation}"
        fix = "Add this rule to `verifiers`, if your policy agrees with it."
        fix += " This order may be only a habit of the agent." * _is_habit(specimen)
        kept = (
            t
            for t in tools
            for h in plan.knowledge.relations.get(t, ())
            if h.relation == held.relation
        )
        rule = {**held.rule(), "tools": sorted({held.tool, *kept})}
    effects = (plan.knowledge.effects.of(tool) if tool else "read" for tool in tools)
    return Hole(
        id=hole,
        title=title,
        fault_class=specimen.fault_class,
        scored=specimen.fault_class in SCORED,
        effect=min(effects, key=EFFECTS.index),
        mutants=counts.total(),
        survivors=tools.total(),
        left_to_human=sum(n for (_, fate), n in counts.items() if fate == "left_to_human"),
        tools=dict(tools.most_common()),
        example=specimen.example,
        fix=fix,
        rule=rule,
        accepted=reason,
    )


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
