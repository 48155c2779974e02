"""Learns from the recorded sessions, chooses the steps to attack, and plants faults in them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from random import Random
from typing import NamedTuple

from tracekit.adversarial.faults.mutant import Knowledge, Mutant, Mutator, Target
from tracekit.adversarial.reading.effects import Effects
from tracekit.adversarial.reading.schemas import schema_of
from tracekit.adversarial.reading.shapes import digest
from tracekit.adversarial.relations import Profile, Session, held
from tracekit.adversarial.relations.process import After
from tracekit.adversarial.relations.records import Listed
from tracekit.errors import TracekitError
from tracekit.events.step import Step
from tracekit.events.trace import Trace
from tracekit.gate import Gate

OUTPUTS_PER_SESSION = 3
"""The results, and the answers, of one session that are attacked, beside those about an action."""


class Fault(NamedTuple):
    """A mutant that is ready to be tried."""

    mutator: Mutator
    mutant: Mutant
    fault_class: str
    """The mutator's, unless the mutant turned out to be malformed or inconsistent."""
    hole: str
    """The id of the hole that it belongs to if it survives."""


def effects_of(gate: Gate, overrides: Mapping[str, str] | None = None) -> Effects:
    declared = {name: tool.effect for name, tool in gate.config.tools.items() if tool.effect}
    idempotent = (name for name, tool in gate.config.tools.items() if tool.idempotent)
    return Effects({**declared, **(overrides or {})}, idempotent)


def mine_batch(effects: Effects, traces: Iterable[Trace]) -> Profile:
    """The first pass. Join the results with `Profile.merge`."""
    profile = Profile()
    for trace in traces:
        profile.add(Session(trace), effects)
    return profile


def learn(profile: Profile, effects: Effects) -> Knowledge:
    """The relations to attack with. Those that a habit could explain need more sessions."""
    enough = min(10, profile.sessions // 3)
    relations = defaultdict(list)
    for each in held(profile, min_sessions=1):
        if each.pooled_sessions >= enough or not isinstance(each.relation, After | Listed):
            relations[each.tool].append(each)
    return Knowledge(profile, dict(relations), effects)


def targets(session: Session, knowledge: Knowledge, seed: int) -> Iterator[Target]:
    """The steps of a session to attack: every action, and a few of its results and answers."""
    rng, chosen = Random(digest(seed, session.id)), list(session.actions(knowledge.effects))
    for kind in ("result", "answer"):
        steps = [s for s in session.steps if s.kind == kind and not s.failed and s.calls]
        drawn = set(rng.sample(range(len(steps)), min(len(steps), OUTPUTS_PER_SESSION)))
        chosen += [s for i, s in enumerate(steps) if i in drawn or _follows_action(s, knowledge)]
    return (Target(step, session, knowledge, seed) for step in chosen)


def _follows_action(step: Step, knowledge: Knowledge) -> bool:
    last = step.calls[-1]
    return step.history.entries[-1] is last and knowledge.effects.consequential(last.tool)


def planted(target: Target, mutators: tuple[Mutator, ...]) -> Iterator[tuple[Mutator, Mutant]]:
    """Every mutant of a step. Each mutator has a seed of its own, so none sways another."""
    for mutator in mutators:
        if target.step.kind in mutator.on:
            target.rng.seed(digest(target.seed, mutator.name))
            try:
                mutants = [m for m in mutator.mutate(target) if m.step is not target.step]
            except Exception as error:
                where = f"The mutator {mutator.name} failed on {target.step.event_id}"
                raise TracekitError(f"{where}: {error!r}") from error
            yield from ((mutator, mutant) for mutant in mutants)


def faults(target: Target, mutators: tuple[Mutator, ...]) -> Iterator[Fault]:
    """Every mutant of a step, with its class and its hole."""
    original = target.step
    ours = schema_of(original.definition)
    if ours and not ours.accepts(original.args):
        ours = None
    for mutator, mutant in planted(target, mutators):
        step, fault_class = mutant.step, str(mutator.fault_class)
        if fault_class == "plausible" and mutant.broken:
            fault_class = "inconsistent"  # or rules would get credit for reading the user's wish
        if fault_class != "malformed" and step.kind == "call" and step.args is not original.args:
            schema = ours if step.definition is original.definition else schema_of(step.definition)
            if schema and not schema.accepts(step.args):
                fault_class = "malformed"
        yield Fault(mutator, mutant, fault_class, hole_id(cause(mutator, mutant, fault_class)))


def cause(mutator: Mutator, mutant: Mutant, fault_class: str) -> str:
    """What a survivor shows to be missing: a schema, a rule for a relation, or another check."""
    if fault_class == "malformed" and mutator.name != "unknown_tool":
        return "malformed"
    return mutant.broken.cause if mutant.broken else mutator.name


@lru_cache(maxsize=4096)
def hole_id(cause: str) -> str:
    return f"h{digest(cause):016x}"[:9]
