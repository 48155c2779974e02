"""Tool results that are wrong. They are scored apart from calls."""

from collections.abc import Iterator

from tracekit.adversarial.faults.editor import restyled
from tracekit.adversarial.faults.mutant import Mutant
from tracekit.adversarial.faults.mutator import mutator
from tracekit.adversarial.faults.target import Target
from tracekit.adversarial.reading.shapes import is_id, lookalike, quoted

_SCHEMA = "Verify the tool's results against an output schema."


@mutator("results", fix=_SCHEMA, on="result")
def empty_result(target: Target) -> Iterator[Mutant]:
    """A tool that returns nothing."""
    step = target.step
    if isinstance(step.result, dict) and step.result:
        why = f"{step.tool} really returned an object with fields"
        yield Mutant(step._replace(result="", text=""), why)
        yield Mutant(step._replace(result={}, text="{}"), why)


@mutator("results", fix=_SCHEMA, on="result")
def corrupt_result(target: Target) -> Iterator[Mutant]:
    """A result that is cut off, or has lost its values."""
    step = target.step
    if isinstance(step.result, dict | list) and step.result:
        cut = step.text[: target.rng.randrange(1, len(step.text))]
        yield Mutant(step._replace(result=cut, text=cut), f"{step.tool} really returned whole JSON")
    if isinstance(step.result, dict) and any(step.result.values()):
        yield _returning(target, dict.fromkeys(step.result), "every field is null")


@mutator("results", fix="Require a result's id to be the one that was asked for.", on="result")
def other_result(target: Target) -> Iterator[Mutant]:
    """A result about another record than the one asked for."""
    result = target.step.result
    for name, value in target.step.args.items() if isinstance(result, dict) else ():
        if isinstance(value, str | int) and is_id(name, value) and result.get(name) == value:
            other = {**result, name: lookalike(value, target.rng)}
            yield _returning(target, other, f"the call asked for {name} {quoted(value)}")


def _returning(target: Target, result: dict[str, object], why: str) -> Mutant:
    step = target.step
    text = restyled(result, like=step.result, text=step.text)
    return Mutant(step._replace(result=result, text=text), why)
