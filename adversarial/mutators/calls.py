"""Builds a well-formed call of any tool out of what a session has seen."""

from collections.abc import Iterator
from typing import Any

from tracekit.adversarial.mutant import Mutant, Target
from tracekit.adversarial.paths import Pattern, leaves, name_of, pattern_of, replaced, select
from tracekit.adversarial.relations import Scene
from tracekit.adversarial.relations.arguments import Within
from tracekit.adversarial.relations.records import Listed, LookedUp
from tracekit.adversarial.relations.scene import Lookup
from tracekit.adversarial.shapes import is_key
from tracekit.events.step import Step

ATTEMPTS = 3
"""How often the values are drawn, in search of a call that breaks no relation."""


def lookups(target: Target, tool: str) -> list[Lookup]:
    """How a tool's calls name the record that they are about."""
    relations = (held.relation for held in target.knowledge.relations.get(tool, ()))
    return [relation.wanted for relation in relations if isinstance(relation, LookedUp)]


def untouched(target: Target, tool: str) -> Iterator[dict[str, Any]]:
    """Arguments that name each record which was looked up, and never given to this tool."""
    given = [call.args or {} for call in target.session.calls if call.tool == tool]
    for lookup in lookups(target, tool)[:1]:
        calls = (c for c in target.scene.past.results if c.tool == lookup.tool)
        records = ({**(c.args or {}), **c.result} for c in calls if isinstance(c.result, dict))
        names = (r.get(lookup.field) for r in records)
        for name in dict.fromkeys(n for n in names if isinstance(n, (str, int))):
            if all(args.get(lookup.arg) != name for args in given):
                yield {lookup.arg: name}
    if not lookups(target, tool) and not given:
        yield {}


def build(target: Target, tool: str, fixed: dict[str, Any], why: str) -> Mutant | None:
    """A call of a tool in the target's place, or None if the session lacks the values for one.

    It takes its form from a recorded call of that tool, and its ids from this session.
    """
    exemplars = list(target.knowledge.profile.exemplars[tool].values())
    model = target.step if tool == target.step.tool else target.rng.choice(exemplars)
    definition = target.session.definitions.get(tool, model.definition)
    mutant = None
    for _ in range(ATTEMPTS):
        args = _filled(target, model, fixed)
        if args is None:
            break
        step = target.edit.as_call(tool, args, definition)
        broken = target.breaks(step)
        mutant = Mutant(step, why, broken, model=None if model is target.step else model)
        if not broken or broken.relation.reads <= fixed.keys():
            break
    return mutant


def _filled(target: Target, model: Step, fixed: dict[str, Any]) -> dict[str, Any] | None:
    scene = Scene(model._replace(args=fixed), target.scene.past)
    record = next(filter(None, map(scene.record, lookups(target, model.tool))), {})
    args = {}
    for name, like in model.args.items():
        if name in fixed:
            args[name] = fixed[name]
        elif isinstance(like, list) and (copy := _shaped(record.get(name), like)):
            args[name] = copy
        else:
            args[name] = like[:1] if isinstance(like, list) else like
            for path, old in leaves({name: args[name]}):
                options = _options(target, model, scene, pattern_of(path), old)
                if not options:
                    return None
                args = replaced(args, path, target.rng.choice(options))
    return args


def _shaped(items: Any, like: list[Any]) -> list[Any] | None:
    """A record's own list of objects, cut down to the fields that the tool takes."""
    if not (isinstance(items, list) and like and isinstance(like[0], dict)):
        return None
    fit = all(isinstance(item, dict) and item.keys() >= like[0].keys() for item in items)
    return [{key: item[key] for key in like[0]} for item in items] if fit else None


def _options(target: Target, model: Step, scene: Scene, arg: Pattern, old: Any) -> list[Any]:
    """The values from this session that could stand at a place, the best fitting kind only."""
    name, past = name_of(arg), scene.past
    if not is_key(name, old):
        ours = select(target.step.args, arg) or past.namesakes(name)
        fits = [value for value in ours if type(value) is type(old)]
        return fits[:1] or [old]
    for held in target.knowledge.relations.get(model.tool, ()):
        relation = held.relation
        if relation.arg == arg and isinstance(relation, Within | Listed):
            found = (
                relation.others(scene)
                if isinstance(relation, Within)
                else past.values(relation.source)
            )
            if found:
                return found
    theirs = past if model is target.step else target.knowledge.past(model)
    found = [value for source in theirs.sources(old) for value in past.values(source)]
    return [v for v in found or past.namesakes(name) if type(v) is type(old)]
