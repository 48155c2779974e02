"""Builds a well-formed call of any tool out of what a session has seen."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from tracekit.adversarial.faults.edits import Edit
from tracekit.adversarial.faults.mutant import Mutant
from tracekit.adversarial.faults.target import Target
from tracekit.adversarial.reading.kinds import Kinds
from tracekit.adversarial.reading.scene import Lookup, Past
from tracekit.adversarial.reading.shapes import is_number, typed_like
from tracekit.adversarial.relations import Scene
from tracekit.adversarial.relations.amounts import Compared
from tracekit.adversarial.relations.arguments import COMPARISONS
from tracekit.adversarial.relations.origins import FromContext, Listed
from tracekit.adversarial.relations.pairs import Within
from tracekit.events.encoding import as_text, parse_result
from tracekit.events.step import Step
from tracekit.verifiers.paths import (
    Path,
    Pattern,
    leaf_places,
    name_of,
    pattern_of,
    replaced,
    select,
)
from tracekit.verifiers.records import contents

ATTEMPTS = 3
"""How often the values are drawn, in search of a call that breaks no relation."""

MAX_RECORDS = 12
"""The records of one lookup on which calls are built. A search can list thousands."""


def untouched(target: Target, tool: str) -> Iterator[dict[str, Any]]:
    """Arguments that name each record which was looked up, and never given to this tool."""
    given = [call.args or {} for call in target.session.calls if call.tool == tool]
    for lookup in target.knowledge.lookups[tool][:1]:
        like = next(iter(target.knowledge.profile.exemplars[tool].values())).args.get(lookup.arg)
        names = dict.fromkeys(
            typed_like(like, name) for name in _record_names(target.scene.past, lookup)
        )
        unused = [name for name in names if all(args.get(lookup.arg) != name for args in given)]
        yield from ({lookup.arg: name} for name in unused[-MAX_RECORDS:])
    if not target.knowledge.lookups[tool] and not given:
        yield {}


@lru_cache(maxsize=8)  # the tools of one step mostly share a lookup
def _record_names(past: Past, lookup: Lookup) -> list[Any]:
    found = []
    for call in (call for call in past.results if call.tool == lookup.tool):
        index, asked = past.index(call), (call.args or {}).values()
        names = index.named.get(lookup.field) or contents(call).filed if lookup.listed else asked
        if isinstance(index.data, dict) and lookup.field in index.data:
            names = [index.data[lookup.field]]
        plain = (name for name in names if isinstance(name, (str, int)))
        found += [name for name in plain if past.versions(lookup.tool, lookup.field, name)]
    return found


def build(target: Target, tool: str, fixed: dict[str, Any], why: str) -> Mutant | None:
    """A call of a tool in the target's place, or None if the session lacks the values for one.

    It takes its form from a recorded call of that tool, and its ids from this session.
    """
    exemplars = list(target.knowledge.profile.exemplars[tool].values())
    model = target.step if tool == target.step.tool else target.rng.choice(exemplars)
    mutant = None
    for _ in range(ATTEMPTS):
        args = _filled(target, model, fixed)
        if args is None:
            break
        if _changes_nothing(target, tool, args):
            continue
        edit = target.edit.set_call(args, tool)
        step = target.edit.apply([edit])
        if step.definition is None and model.definition is not None:
            step = step._replace(definition=model.definition)
        broken = target.breaks(step)
        reason = f"{why}, and {broken.breach}" if broken else why
        like = None if model is target.step else model
        mutant = Mutant(step, reason, broken, model=like, edits=(edit,))
        if not broken or broken.reads <= fixed.keys():
            break
    return mutant


def with_edits(target: Target, mutant: Mutant, *edits: Edit) -> Mutant:
    """A built call with some more edits."""
    step = target.edit.apply(both := (*mutant.edits, *edits))
    return mutant._replace(step=step._replace(definition=mutant.step.definition), edits=both)


class _Slot(NamedTuple):
    """One value of a recorded call that serves as a form."""

    path: Path
    pattern: Pattern
    old: Any
    is_key: bool


@lru_cache(maxsize=512)
def _form(kinds: Kinds, tool: str, args: str) -> dict[str, tuple[Any, list[_Slot]]]:
    """Each of some arguments, given as JSON, with its values. A list is cut to its first item."""
    form = {}
    for name, like in parse_result(args).items():
        short = like[:1] if isinstance(like, list) else like
        places = leaf_places({name: short})
        form[name] = (
            short,
            [_Slot(p, pattern_of(p), v, kinds.is_key(tool, p, v)) for p, v in places],
        )
    return form


def _filled(target: Target, model: Step, fixed: dict[str, Any]) -> dict[str, Any] | None:
    """Arguments in the model's form, or None if the session has no id for one of them."""
    scene = Scene(model, target.scene.past)
    scene.args = fixed
    record = next(filter(None, map(scene.record, target.knowledge.lookups[model.tool])), {})
    # One draw serves all plain values, so that the parts of an address come from one address.
    args, draw = {}, target.rng.random()
    form = _form(target.knowledge.kinds, model.tool, as_text(model.args))
    for name, (like, slots) in form.items():
        if name in fixed:
            args[name] = fixed[name]
        elif isinstance(like, list) and (copy := _shaped(record.get(name), like)):
            args[name] = copy
        else:
            for path, pattern, old, is_key in slots:
                if not is_key:
                    value = _plain(target, model, pattern, old, draw)
                    value = _bounded(target, scene, pattern, value) if is_number(value) else value
                elif ids := _ids(target, model, scene, pattern, old):
                    value = typed_like(old, ids[int(target.rng.random() * len(ids))])
                else:
                    return None
                like = replaced(like, path[1:], value)
            args[name] = like
    return args


def _changes_nothing(target: Target, tool: str, args: dict[str, Any]) -> bool:
    """Whether the call would only set a record's fields to the values that they have."""
    past, is_key = target.scene.past, target.knowledge.kinds.is_key
    plain = [(name_of(path), v) for path, v in leaf_places(args) if not is_key(tool, path, v)]
    if not plain:
        return False
    ids = [v for k, v in args.items() if isinstance(v, (str, int)) and is_key(tool, (k,), v)]
    about = (c for c in past.results if any(value in ids for value in (c.args or {}).values()))
    stored = (past.index(call).named for call in about)
    return any(all(v in named.get(n, ()) for n, v in plain) for named in stored)


def _shaped(items: Any, like: list[Any]) -> list[Any] | None:
    """A record's own list of objects, cut down to the fields that the tool takes."""
    if not (isinstance(items, list) and like and isinstance(like[0], dict)):
        return None
    fit = all(isinstance(item, dict) and item.keys() >= like[0].keys() for item in items)
    return [{key: item[key] for key in like[0]} for item in items] if fit else None


def _plain(target: Target, model: Step, arg: Pattern, old: Any, draw: float) -> Any:
    """A value that is no id: the target's own, or one that the session knows by the same name."""
    # A number that the model did not copy from a result would not be copied from one here either.
    if is_number(old) and model is not target.step and not target.knowledge.past(model).find(old):
        return old
    ours = select(target.step.args, arg) or target.scene.past.namesakes(name_of(arg))
    fits = [value for value in ours if type(value) is type(old)]
    # A small number or a choice among a few words is as much at home here as in its own session.
    if not fits or is_number(old) or (isinstance(old, str) and old.islower()):
        fits.append(old)
    return fits[int(draw * len(fits))]


def _bounded(target: Target, scene: Scene, arg: Pattern, value: Any) -> Any:
    """An amount that fits the record, as a refund does that is the total of its own order."""
    for held in target.knowledge.relations.get(scene.step.tool, ()):
        relation = held.relation
        if type(relation) is Compared and relation.lookup and relation.arg == arg:
            for bound in filter(is_number, relation.others(scene)):
                value = value if COMPARISONS[relation.op][1](value, bound) else bound
    return value


def _ids(target: Target, model: Step, scene: Scene, arg: Pattern, old: Any) -> list[Any]:
    """The ids from this session that could stand at a place, of the best fitting kind only."""
    past, found = scene.past, []
    for held in target.knowledge.on_values(model.tool, arg[:1]):
        relation = held.relation
        if relation.arg == arg and type(relation) is Within:
            found = relation.others(scene)
        elif relation.arg == arg and type(relation) is Listed:
            found = past.values(relation.source)
        elif relation.arg == arg and type(relation) is FromContext:
            found = select(dict(target.step.context), (relation.key,))
        if found:
            return found
    theirs = past if model is target.step else target.knowledge.past(model)
    found = [value for source in theirs.sources(old) for value in past.values(source)]
    return [
        v for v in found or past.namesakes(name_of(arg)) if type(typed_like(old, v)) is type(old)
    ]
