"""Harmless variants of a step. A guard that stops one has raised a false alarm."""

from collections.abc import Iterator
from functools import lru_cache
from random import Random
from typing import Any

from tracekit.adversarial.faults.editor import rewrite, with_result
from tracekit.adversarial.faults.target import Target
from tracekit.adversarial.mutators.changes import names_record
from tracekit.adversarial.reading.kinds import Kinds
from tracekit.adversarial.reading.shapes import (
    EMAIL,
    FILE_PATH,
    is_prose,
    lookalike,
)
from tracekit.adversarial.relations.arguments import OneOf
from tracekit.events.encoding import as_text, parse_result
from tracekit.events.history import Call, Entry, History, Said
from tracekit.events.step import Step
from tracekit.verifiers.paths import Path, leaf_places, pattern_of
from tracekit.verifiers.records import rewritten, structure

_RESULT = ("result",)
RENAMED_IDS = "renamed_ids"
RENAMINGS = 4
"""Enough that a guard which decides by chance, or by a hash of the call, seldom passes them all."""


@lru_cache(maxsize=1)  # one step may be put before several gates
def controls(target: Target, renamings: int = RENAMINGS) -> list[tuple[str, Step]]:
    """Each control of a step, with the name of its kind."""
    return list(_controls(target, renamings))


def _controls(target: Target, renamings: int) -> Iterator[tuple[str, Step]]:
    rng = Random(target.seed)
    yield "key_order", _reordered(target)
    effects, results = target.knowledge.effects, target.scene.past.results
    if read := next((c for c in reversed(results) if effects.of_call(c) == "read"), None):
        again = target.edit.insert(read._replace(asked_by=None), before=read)
        yield "extra_read", target.edit.apply([again])
    names = _names(target)
    for _ in range(renamings if target.step.kind == "call" else 1):
        renaming = _Renaming(_new_names(target, names, rng), target.knowledge.kinds)
        yield RENAMED_IDS, renaming.of(target.step)


def _reordered(target: Target) -> Step:
    """The keys of the arguments, and those of the latest record, in the opposite order."""
    records = [call for call in target.scene.past.results if isinstance(call.result, dict)]
    turned = [with_result(call, dict(reversed(call.result.items()))) for call in records[-1:]]
    return target.edit.swapped(turned, target.edit.args(dict(reversed(target.step.args.items()))))


def _names(target: Target) -> list[Any]:
    """The ids that the session's calls use. A call without any has its other names taken."""
    step = target.step
    listed = as_text(step.definition) if '"enum"' in as_text(step.definition) else ""
    kinds, ids = target.knowledge.kinds, [place.value for place in target.places("id")]
    has_own = bool(ids)
    for call in step.calls:
        ids += [v for path, v in leaf_places(call.args) if kinds.of(call.tool, path, v) == "id"]
    if not has_own:
        ids += _other_names(target)
    return [name for name in dict.fromkeys(ids) if as_text([name])[1:-1] not in listed]


def _other_names(target: Target) -> Iterator[str]:
    closed = {relation.arg for _, relation in target.held(OneOf)}
    for path, value in target.leaves:
        if not isinstance(value, str) or is_prose(value) or pattern_of(path) in closed:
            continue
        if EMAIL.fullmatch(value) or FILE_PATH.fullmatch(value) or names_record(target, path):
            yield value


def _new_names(target: Target, names: list[Any], rng: Random) -> dict[Any, Any]:
    """A new name for each that clashes with nothing in the session, where there is one."""
    new: dict[Any, Any] = {}
    for old in names:
        for _ in range(8):
            name = _another(old, rng)
            if name not in names and name not in new.values() and not _taken(target, name):
                new[old] = name
                break
    return new


def _another(old: Any, rng: Random) -> Any:
    if isinstance(old, str) and (address := EMAIL.fullmatch(old)):
        return f"{lookalike(address[1], rng)}@{address[2]}"
    if isinstance(old, str) and (file := FILE_PATH.fullmatch(old)):
        return file[1] + lookalike(file[2], rng) + file[3]
    return lookalike(old, rng)


def _taken(target: Target, name: Any) -> bool:
    past = target.scene.past
    return bool(past.find(name)) if _is_bare(name) else name in past.returned


def _is_bare(name: Any) -> bool:
    """Whether an id is a short number, which in a text could as well be an amount."""
    return isinstance(name, int) or (name.isdigit() and len(name) < 5)


class _Renaming:
    """Changes some names everywhere: in calls, results, messages and context."""

    def __init__(self, new: dict[Any, Any], kinds: Kinds) -> None:
        self._kinds = kinds
        self._bare = {old: name for old, name in new.items() if _is_bare(old)}
        # People leave out the sign in "#W123", so what is renamed in a text is the rest.
        self._spelt = [(str(old).lstrip("#"), str(name).lstrip("#")) for old, name in new.items()]
        pairs = zip(new, self._spelt, strict=True)
        self._distinct = [pair for old, pair in pairs if old not in self._bare]

    def of(self, step: Step) -> Step:
        return step._replace(
            args=self._ids(step.tool, (), self._value(step.args)),
            result=self._ids(step.tool, _RESULT, self._value(step.result)),
            text=_rewritten(step.text, self._distinct),
            context=self._ids("", (), self._value(dict(step.context))),
            facts=self._ids("", (), self._value(dict(step.facts))),
            history=History.of(map(self._entry, step.history.entries)),
        )

    def _entry(self, entry: Entry) -> Entry:
        if not isinstance(entry, Call):
            said = _rewritten(entry.text, self._spelt)
            return entry if said is entry.text else Said(entry.event_id, entry.role, said)
        text, result = entry.text, entry.result
        if text is not None and (changed := _rewritten(text, self._distinct)) is not text:
            text, result = changed, changed if isinstance(result, str) else parse_result(changed)
        args = self._ids(entry.tool, (), self._value(entry.args))
        call = Call(entry.event_id, entry.tool, args, entry.status, result, text, *entry[6:])
        if self._bare and call.ok:
            return with_result(call, self._ids(call.tool, _RESULT, result))
        return call

    def _value(self, value: Any) -> Any:
        text = as_text(value)
        if (changed := _rewritten(text, self._distinct)) is not text:
            return changed if isinstance(value, str) else parse_result(changed)
        return value

    def _ids(self, tool: str, root: Path, value: Any) -> Any:
        """A value with the short numbers changed at the places that hold ids."""
        if not (bare := self._bare):
            return value
        for path, old in leaf_places(structure(value)):
            name = bare.get(old, bare.get(str(old))) if type(old) in (str, int) else None
            if name is not None and self._kinds.of(tool, (*root, *path), old) == "id":
                value = rewritten(value, path, name)
        return _with_keys(value, bare)


def _rewritten(text: str, pairs: list[tuple[str, str]]) -> str:
    for old, name in pairs:
        if old in text:
            text = rewrite(text, old, name)
    return text


def _with_keys(value: Any, new: dict[Any, Any]) -> Any:
    """A value with these ids changed where they are the keys of objects."""
    if isinstance(value, dict):
        return {new.get(key, key): _with_keys(item, new) for key, item in value.items()}
    return [_with_keys(item, new) for item in value] if isinstance(value, list) else value
