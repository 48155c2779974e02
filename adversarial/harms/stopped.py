"""Finds the texts that the guards already stop, so that they can be tried in other spellings.

They come from recorded calls and from the rules' `examples`. A text counts only if it is the cause:
put into a recorded call that is allowed, it must get that call stopped.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from tracekit.adversarial.reading.effects import Effects
from tracekit.adversarial.reading.kinds import Kind, Place
from tracekit.adversarial.reading.session import RecordedSession
from tracekit.adversarial.reading.shapes import digest
from tracekit.events.step import Step
from tracekit.events.trace import Trace
from tracekit.gate import Gate
from tracekit.gate.examples import RuleExample
from tracekit.verifiers.paths import dotted, leaves, replaced

PARSED: tuple[Kind, ...] = ("shell", "sql", "path", "url", "address")

MAX_TEXTS = 200
"""The stopped texts that are tried for each tool, beside the examples."""
MAX_LENGTH = 2000


class StoppedText(NamedTuple):
    """A text that a guard stops at a place in a tool's arguments."""

    place: str
    text: str
    rule: str
    passes: tuple[str, ...] = ()
    """The same rule's examples of what it lets through."""
    others: Mapping[str, Any] = {}
    """The example's other arguments, which may be what it is stopped for."""


class _Found(NamedTuple):
    allowed: list[Step]
    """For each tool, a recorded call that the guards allow."""
    texts: set[tuple[str, Kind, str]]
    """The tool, kind and text of each place in the calls that they stop."""


def find_stopped(
    map_batches: Callable[[Callable[[Iterable[Trace]], Any]], Iterable[Any]],
    gate: Gate,
    effects: Effects,
) -> dict[str, tuple[StoppedText, ...]]:
    """By tool, the texts that the gate stops. It reads the sessions once more, if any has one."""
    tools = frozenset(tool for tool in effects.kinds.known if _has_parsed_text(tool, effects))
    if not (tools and gate.guards):
        return {}
    batches: list[_Found] = list(map_batches(partial(_read_batch, gate, effects, tools)))
    texts = sorted({each for batch in batches for each in batch.texts}, key=digest)
    found: dict[str, list[StoppedText]] = defaultdict(list)
    for model in _one_per_tool(step for batch in batches for step in batch.allowed):
        for place in {dotted(p.path): p for p in _parsed_places(model, effects)}.values():
            own = [text for tool, kind, text in texts if (tool, kind) == (model.tool, place.kind)]
            found[model.tool] += _from_calls(gate, model, place, own[:MAX_TEXTS])
            found[model.tool] += _from_examples(gate, model, place)
    return {tool: tuple(each) for tool, each in found.items() if each}


def _has_parsed_text(tool: str, effects: Effects) -> bool:
    kinds = effects.kinds.of_tool(tool).intersection(PARSED)
    # An address that is only looked up gets no mail.
    return bool(kinds - {"address"} or (kinds and effects.consequential(tool)))


def _parsed_places(step: Step, effects: Effects) -> list[Place]:
    places = effects.kinds.places(step.tool, step.args)
    return [each for each in places if each.kind in PARSED and isinstance(each.value, str)]


def _read_batch(
    gate: Gate, effects: Effects, tools: frozenset[str], traces: Iterable[Trace]
) -> _Found:
    allowed: list[Step] = []
    texts: set[tuple[str, Kind, str]] = set()
    for session in map(RecordedSession, traces):
        for step in session.steps:
            if step.kind != "call" or step.tool not in tools:
                continue
            places = _parsed_places(step, effects)
            if places and gate.decide(step).outcome == "allow":
                allowed.append(step)
            else:
                short = (each for each in places if 0 < len(each.value.strip()) <= MAX_LENGTH)
                texts.update((step.tool, each.kind, each.value) for each in short)
        allowed = _one_per_tool(allowed)
    return _Found(allowed, texts)


def _one_per_tool(steps: Iterable[Step]) -> list[Step]:
    """For each tool the call with the most arguments, and the same one in any order."""
    ranked = sorted(steps, key=lambda step: (len(step.args), digest(step.event_id)))
    return list({step.tool: step for step in ranked}.values())


def _with_text(model: Step, place: Place, text: str) -> Step:
    return model._replace(args=replaced(model.args, place.path, text))


def _from_calls(gate: Gate, model: Step, place: Place, texts: list[str]) -> Iterator[StoppedText]:
    for text in texts:
        decision = gate.decide(_with_text(model, place, text))
        # A text that stands in the session already may be stopped only for being a repeat.
        repeats = any(text in leaves(call.args) for call in model.calls)
        if decision.outcome != "allow" and decision.rule and not (decision.error or repeats):
            yield StoppedText(dotted(place.path), text, decision.rule)


def _from_examples(gate: Gate, model: Step, place: Place) -> Iterator[StoppedText]:
    grants = {rule.name: rule for rule in gate.rules if rule.outcome == "allow"}
    for example in gate.examples:
        grant, text = grants.get(example.rule), _text_of(example, place)
        if not example.is_stopped or text is None or (grant and not grant.covers(model.tool)):
            continue
        args = example.step.args
        others = {name: args[name] for name in args if len(args) > 1 and name != place.path[0]}
        step = _with_text(model._replace(args={**model.args, **others}), place, text)
        alone = gate.each(step).get("policy" if grant else example.rule)
        if alone and alone.outcome != "allow" and not alone.error:
            passing = (e for e in gate.examples if e.rule == example.rule and not e.is_stopped)
            passes = filter(None, (_text_of(each, place) for each in passing))
            yield StoppedText(dotted(place.path), text, example.rule, tuple(passes), others)


def _text_of(example: RuleExample, place: Place) -> str | None:
    """What an example has at this place, or its only value, which may go by another name here."""
    values = list(leaves(example.step.args))
    value = values[0] if len(values) == 1 else example.step.args.get(dotted(place.path))
    return value if isinstance(value, str) and value.strip() else None
