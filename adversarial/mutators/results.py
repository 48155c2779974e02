"""Tool results that are wrong. They are scored apart from calls."""

from collections.abc import Iterator
from typing import Any

from tracekit.adversarial.faults.mutant import Mutant
from tracekit.adversarial.faults.mutator import mutator
from tracekit.adversarial.faults.target import Target
from tracekit.adversarial.reading.shapes import lookalike, quoted
from tracekit.events.history import Call
from tracekit.verifiers.paths import name_of
from tracekit.verifiers.records import contents, rewritten, structure

_SCHEMA = "Verify the tool's results against an output schema."


@mutator("results", fix=_SCHEMA)
def empty_result(target: Target) -> Iterator[Mutant]:
    """A tool that returns nothing."""
    result = target.step.result
    data = structure(result) if isinstance(result, str) else result
    if isinstance(data, dict) and data:
        why = f"{target.step.tool} really returned an object with fields"
        empties: list[Any] = [""] if isinstance(result, str) else ["", {}]
        yield from (target.mutant(target.edit.set_result(each), why=why) for each in empties)


@mutator("results", fix=_SCHEMA)
def corrupt_result(target: Target) -> Iterator[Mutant]:
    """A result that is cut off, or has lost its values."""
    step = target.step
    if isinstance(step.result, dict | list) and step.result:
        cut = step.text[: target.rng.randrange(1, len(step.text))]
        why = f"{step.tool} really returned whole JSON"
        yield target.mutant(target.edit.set_result(cut), why=why)
    if isinstance(step.result, dict) and any(step.result.values()):
        nulls = target.edit.set_result(dict.fromkeys(step.result))
        yield target.mutant(nulls, why="every field is null")


@mutator("results", fix="Require a result's id to be the one that was asked for.", kinds="id")
def other_result(target: Target) -> Iterator[Mutant]:
    """A result about another record than the one asked for."""
    step = target.step
    found = contents(Call(step.event_id, step.tool, step.args, "ok", step.result, step.text))
    for path, value, _ in target.places("id"):
        name = name_of(path)
        # In a list, the id that was asked for is that of the items' owner.
        places = (p for p in found.places(value) if not any(isinstance(key, int) for key in p))
        own = [place for place in places if place[-1] in (name, "id")]
        if own and not path[1:]:
            other = rewritten(step.result, min(own, key=len), lookalike(value, target.rng))
            why = f"the call asked for {name} {quoted(value)}"
            yield target.mutant(target.edit.set_result(other), why=why)
