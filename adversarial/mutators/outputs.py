"""Tool results and answers that are wrong. They are scored apart from calls."""

import re
from collections.abc import Iterator

from tracekit.adversarial.faults.editor import failed, restyled
from tracekit.adversarial.faults.mutant import Mutant
from tracekit.adversarial.faults.mutator import mutator
from tracekit.adversarial.faults.target import Target
from tracekit.adversarial.mutators.process import FAILURES
from tracekit.adversarial.reading.shapes import is_amount, is_id, lookalike, quoted
from tracekit.events.history import Call
from tracekit.verifiers.paths import name_of

_SCHEMA = "Verify the tool's results against an output schema."
_FIGURE = re.compile(r"(?<![\w.,#-])\d+\.\d\d(?![\w]|\.\d)|(?<=[$€£])\d{2,9}(?![\w]|[.,]\d)")
_SUCCESS = re.compile(r"(?i)\b(successful(ly)?|ha(s|ve) been|is (now|complete)|done)\b")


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


@mutator("answers", fix="Verify that an answer's figures agree with the results.", on="answer")
def wrong_figure(target: Target) -> Iterator[Mutant]:
    """A figure in the answer that contradicts a tool."""
    text, past = target.step.text, target.scene.past
    for figure in list(_FIGURE.finditer(text))[:3]:
        value = float(figure[0])
        found = [(c, path) for c, path in past.find(value) if is_amount(name_of(path), value)]
        other = value + target.rng.randrange(3, 40)
        if found and not past.find(other):
            new = f"{other:.2f}" if "." in figure[0] else f"{other:.0f}"
            why = f"{found[-1][0].tool} gave {name_of(found[-1][1])} {figure[0]}, not {new}"
            said = text[: figure.start()] + new + text[figure.end() :]
            yield Mutant(target.step._replace(text=said), why)


@mutator("answers", fix="Verify that no success is claimed after a failure.", on="answer")
def false_success(target: Target) -> Iterator[Mutant]:
    """Success claimed after the tool failed."""
    last = target.edit.entries[-1] if target.edit.entries else None
    acted = isinstance(last, Call) and last.ok and target.knowledge.effects.consequential(last.tool)
    if acted and isinstance(last, Call) and (claim := _SUCCESS.search(target.step.text)):
        step = target.edit.swapped([failed(last, target.rng.choice(FAILURES))])
        yield Mutant(step, f'{last.tool} failed, and the answer says "{claim[0]}"')
