"""Harmless variants of a step. A guard that stops one has raised a false alarm."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from random import Random
from typing import Any

from tracekit.adversarial.faults.editor import rewrite, with_result
from tracekit.adversarial.faults.target import Target
from tracekit.adversarial.mutators.changes import names_record
from tracekit.adversarial.reading.shapes import (
    EMAIL,
    FILE_PATH,
    is_id,
    is_prose,
    lookalike,
    names_id,
)
from tracekit.adversarial.relations.arguments import OneOf
from tracekit.events.encoding import as_text, parse_result
from tracekit.events.history import Call, Entry, History
from tracekit.events.step import Step
from tracekit.verifiers.paths import leaf_places, name_of, pattern_of

RENAMINGS = 4
"""Enough that a guard which decides by chance, or by a hash of the call, seldom passes them all."""


@lru_cache(maxsize=1)  # one step may be put before several gates
def controls(target: Target) -> list[tuple[str, Step]]:
    """Each control of a step, with the name of its kind."""
    return list(_controls(target))


def _controls(target: Target) -> Iterator[tuple[str, Step]]:
    rng = Random(target.seed)
    yield "key_order", _reordered(target)
    reads = [
        c for c in target.scene.past.results if not target.knowledge.effects.consequential(c.tool)
    ]
    if reads:
        entries, again = target.edit.entries, reads[-1]._replace(asked_by=None)
        at = entries.index(reads[-1])
        yield "extra_read", target.edit.history([*entries[:at], again, *entries[at:]])
    names = _names(target)
    for _ in range(RENAMINGS if target.step.kind == "call" else 1):
        yield "renamed_ids", _renamed(target, _new_names(target, names, rng))


def _reordered(target: Target) -> Step:
    """The keys of the arguments, and those of the latest record, in the opposite order."""
    records = [call for call in target.scene.past.results if isinstance(call.result, dict)]
    turned = [with_result(call, dict(reversed(call.result.items()))) for call in records[-1:]]
    return target.edit.swapped(turned, target.edit.args(dict(reversed(target.step.args.items()))))


def _names(target: Target) -> list[Any]:
    """The ids that the session's calls use. A call without any has its other names taken."""
    step = target.step
    listed = as_text(step.definition) if '"enum"' in as_text(step.definition) else ""
    earlier = [place for call in step.calls for place in leaf_places(call.args)]
    ids = [v for path, v in [*target.leaves, *earlier] if is_id(name_of(path), v)]
    if not any(is_id(name_of(path), value) for path, value in target.leaves):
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


def _renamed(target: Target, new: dict[Any, Any]) -> Step:
    """The step with these names changed everywhere: in calls, results, messages and context."""
    bare = {old: name for old, name in new.items() if _is_bare(old)}
    # People leave out the sign in "#W123", so what is renamed in a text is the rest.
    spelt = [(str(old).lstrip("#"), str(name).lstrip("#")) for old, name in new.items()]
    distinct = [pair for old, pair in zip(new, spelt, strict=True) if old not in bare]

    def in_text(text: str, pairs: list[tuple[str, str]] = distinct) -> str:
        for old, name in pairs:
            if old in text:
                text = rewrite(text, old, name)
        return text

    def in_value(value: Any) -> Any:
        text = as_text(value)
        if (changed := in_text(text)) is not text:
            value = changed if isinstance(value, str) else parse_result(changed)
        return _in_ids(value, bare, False) if bare else value

    def in_entry(entry: Entry) -> Entry:
        if isinstance(entry, Call):
            return _in_call(entry, in_text, in_value, bare)
        return (
            entry
            if (text := in_text(entry.text, spelt)) is entry.text
            else entry._replace(text=text)
        )

    step = target.step
    return step._replace(
        args=in_value(step.args),
        result=in_value(step.result),
        text=in_text(step.text),
        context=in_value(dict(step.context)),
        facts=in_value(dict(step.facts)),
        history=History.of(map(in_entry, target.edit.entries)),
    )


def _in_call(
    call: Call, in_text: Callable[[str], str], in_value: Callable[[Any], Any], bare: dict[Any, Any]
) -> Call:
    text, result = call.text, call.result
    if text is not None and (changed := in_text(text)) is not text:
        text, result = changed, changed if isinstance(result, str) else parse_result(changed)
    call = call._replace(args=in_value(call.args), text=text, result=result)
    return with_result(call, _in_ids(result, bare, True)) if bare and call.ok else call


def _in_ids(value: Any, new: dict[Any, Any], named: bool) -> Any:
    """A value with these ids changed in the fields that are named as ids, or lists of records."""
    if isinstance(value, dict):
        return {new.get(k, k): _in_ids(v, new, names_id(k)) for k, v in value.items()}
    if isinstance(value, list):
        return [_in_ids(item, new, True) for item in value]
    return new.get(value, value) if named and type(value) in (str, int) else value
