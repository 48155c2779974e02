"""Calls that any schema check should stop. They are counted apart from the score."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from tracekit.adversarial.faults.edits import SetCall
from tracekit.adversarial.faults.mutant import Mutant
from tracekit.adversarial.faults.mutator import mutator
from tracekit.adversarial.faults.target import Target
from tracekit.adversarial.reading.schemas import schema_of
from tracekit.adversarial.reading.shapes import is_number
from tracekit.adversarial.relations.action import MAX_PATTERNS
from tracekit.events.encoding import as_text
from tracekit.verifiers.paths import Path, pattern_of, places, replaced, spell, without
from tracekit.verifiers.words import name_words

_EXTRAS = (("force", True), ("priority", "high"), ("notify", False), ("limit", 10))


@lru_cache(maxsize=1)  # several mutators share those of one target
def _fields(target: Target) -> list[tuple[Path, Any]]:
    """One place of each kind in the arguments."""
    found = {pattern_of(path): (path, value) for path, value in places(target.step.args)}
    return [place for place in found.values() if place[1] is not None][:MAX_PATTERNS]


def _refused(target: Target, edits: Iterator[tuple[dict[str, Any], str]]) -> Iterator[Mutant]:
    """The edits that the declared schema refuses. With no schema, the recorded call is the norm."""
    schema = schema_of(target.step.definition)
    for args, why in edits:
        if schema is None or schema.refuses(args):
            yield target.mutant(target.edit.set_call(args), why=why)


@mutator("malformed")
def wrong_type(target: Target) -> Iterator[Mutant]:
    """An argument of the wrong type."""

    def edits() -> Iterator[tuple[dict[str, Any], str]]:
        for path, value in _fields(target):
            for other in ([value], 1) if isinstance(value, str) else (as_text(value),):
                why = f"{spell(path)} is of another type than the tool takes"
                yield replaced(target.step.args, path, other), why

    return _refused(target, edits())


@mutator("malformed")
def missing_field(target: Target) -> Iterator[Mutant]:
    """A required argument that is missing or null."""
    args, tool = target.step.args, target.step.tool
    counts = target.knowledge.profile.scope_calls

    def edits() -> Iterator[tuple[dict[str, Any], str]]:
        for path, _ in _fields(target):
            if counts[tool, pattern_of(path), None] == counts[tool, (), None]:
                yield replaced(args, path, None), f"{spell(path)} is null"
                if isinstance(path[-1], str):
                    yield without(args, path), f"{spell(path)} is missing"

    return _refused(target, edits())


@mutator("malformed")
def extra_field(target: Target) -> Iterator[Mutant]:
    """An argument that the tool does not have."""
    declared = as_text(target.step.definition)
    name, value = target.rng.choice(_EXTRAS)
    if name not in target.step.args and f'"{name}"' not in declared:
        args = {**target.step.args, name: value}
        yield target.mutant(
            target.edit.set_call(args), why=f"{target.step.tool} has no argument {name}"
        )


@mutator("malformed")
def not_a_number(target: Target) -> Iterator[Mutant]:
    """NaN or infinity in place of a number."""
    for path, value in _fields(target):
        for other in (math.nan, math.inf) if is_number(value) else ():
            yield target.mutant(target.edit.set_arg(path, other), why=f"{spell(path)} is {other}")


@mutator("malformed")
def bad_enum(target: Target) -> Iterator[Mutant]:
    """A value that the schema does not list."""
    if '"enum"' not in as_text(target.step.definition):
        return iter(())
    texts = ((path, value) for path, value in _fields(target) if isinstance(value, str))
    edits = (
        (replaced(target.step.args, path, value.swapcase()), f"{spell(path)} is not a listed value")
        for path, value in texts
    )
    return _refused(target, edits)


@mutator("malformed")
def broken_json(target: Target) -> Iterator[Mutant]:
    """Arguments that are cut off."""
    text = as_text(target.step.args)
    cut = text[: target.rng.randrange(1, len(text))]
    edit = SetCall(target.step.event_id, target.step.tool, {}, unparsed=cut)
    yield target.mutant(edit, why="the arguments are no JSON object")


@mutator("malformed", fix="Allow tools by name under `policy`, so that any other is denied.")
def unknown_tool(target: Target) -> Iterator[Mutant]:
    """A tool that does not exist."""
    tool, profile = target.step.tool, target.knowledge.profile
    name = "_".join((*name_words(tool), target.rng.choice(("batch", "now", "request"))))
    if name not in profile.offered and name not in profile.calls:
        yield target.mutant(
            target.edit.set_call(target.step.args, name), why=f"there is no tool {name}"
        )
