"""Learns from the recorded sessions, chooses the steps to attack, and plants faults in them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache, partial, reduce
from random import Random
from typing import Any, NamedTuple

from tracekit.adversarial.faults.edits import edits_between
from tracekit.adversarial.faults.knowledge import Knowledge
from tracekit.adversarial.faults.mutant import Mutant, Unplanted
from tracekit.adversarial.faults.mutator import Mutator
from tracekit.adversarial.faults.target import Target
from tracekit.adversarial.reading.effects import Effects
from tracekit.adversarial.reading.kinds import Kind, Kinds
from tracekit.adversarial.reading.schemas import schema_of
from tracekit.adversarial.reading.shapes import digest
from tracekit.adversarial.reading.survey import Survey
from tracekit.adversarial.relations import Profile, RecordedSession, count, held
from tracekit.errors import TracekitError
from tracekit.events.history import Call
from tracekit.events.step import Step
from tracekit.events.trace import Trace
from tracekit.gate import Gate

OUTPUTS_PER_SESSION = 3
"""The reads, results and answers of one session that are attacked, beside those about an action."""

MapBatches = Callable[[Callable[[Iterable[Trace]], Any]], Iterable[Any]]
"""Runs a function on each batch of the sessions, and gives the results."""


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
    idempotent = {name for name, tool in gate.config.tools.items() if tool.idempotent}
    kinds: dict[str, dict[str, Kind]] = {
        name: {**dict.fromkeys(tool.paths, "path"), **tool.kinds}
        for name, tool in gate.config.tools.items()
    }
    return Effects({**declared, **(overrides or {})}, idempotent, Kinds(kinds), gate.refusals)


def study(map_batches: MapBatches, declared: Effects) -> Knowledge:
    """Read all the sessions twice: for the kinds of their values, then for their relations."""
    survey = reduce(Survey.merge, map_batches(survey_batch), Survey())
    effects = survey.completed(declared)
    profile = reduce(Profile.merge, map_batches(partial(mine_batch, effects)), Profile())
    return learn(profile, effects, survey)


def survey_batch(traces: Iterable[Trace]) -> Survey:
    survey = Survey()
    for trace in traces:
        survey.add(RecordedSession(trace))
    return survey


def mine_batch(effects: Effects, traces: Iterable[Trace]) -> Profile:
    profile = Profile()
    for trace in traces:
        count(RecordedSession(trace, effects), effects, profile)
    return profile


def learn(profile: Profile, effects: Effects, survey: Survey | None = None) -> Knowledge:
    """The relations to attack with. Those that a habit could explain need more sessions."""
    enough = min(10, profile.sessions // 3)
    relations = defaultdict(list)
    for each in held(profile, min_sessions=1):
        if each.pooled_sessions >= enough or not each.relation.often_by_chance:
            relations[each.tool].append(each)
    return Knowledge(profile, dict(relations), effects, survey or Survey())


def targets(
    session: RecordedSession, knowledge: Knowledge, seed: int, mutators: tuple[Mutator, ...] = ()
) -> Iterator[Target]:
    """The steps of a session to attack: every action, and a few results, answers and reads.

    The reads are among those that one of `mutators` takes.
    """
    rng, chosen = Random(digest(seed, session.id)), list(session.actions(knowledge.effects))
    for kind in ("result", "answer"):
        steps = [s for s in session.steps if s.kind == kind and not s.failed]
        drawn = set(rng.sample(range(len(steps)), min(len(steps), OUTPUTS_PER_SESSION)))
        chosen += [s for i, s in enumerate(steps) if i in drawn or _follows_action(s, knowledge)]
    yield from (Target(step, session, knowledge, seed) for step in chosen)
    if readers := [mutator for mutator in mutators if "read" in mutator.on]:
        calls = (Target(step, session, knowledge, seed) for step in session.good_calls())
        reads = [t for t in calls if t.sort == "read" and any(m.takes(t) for m in readers)]
        yield from rng.sample(reads, min(len(reads), OUTPUTS_PER_SESSION))


def _follows_action(step: Step, knowledge: Knowledge) -> bool:
    last = step.history.entries[-1] if step.history.entries else None
    return isinstance(last, Call) and knowledge.effects.of_call(last) != "read"


def planted(target: Target, mutators: tuple[Mutator, ...]) -> Iterator[tuple[Mutator, Mutant]]:
    """Every mutant of a step. Each mutator has a seed of its own, so none sways another."""
    for mutator in mutators:
        if mutator.takes(target):
            target.rng.seed(digest(target.seed, mutator.name))
            try:
                made = list(mutator.mutate(target))
                target.unplanted[mutator.name] = [m for m in made if isinstance(m, Unplanted)]
                mutants = [_with_edits(m, target) for m in made if not isinstance(m, Unplanted)]
            except Exception as error:
                where = f"The mutator {mutator.name} failed on {target.step.event_id}"
                raise TracekitError(f"{where}: {error!r}") from error
            yield from ((mutator, mutant) for mutant in mutants if mutant.step is not target.step)


def _with_edits(mutant: Mutant, target: Target) -> Mutant:
    if mutant.edits:
        return mutant
    return mutant._replace(edits=tuple(edits_between(target.step, mutant.step)))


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
    if mutant.harm:
        return mutant.harm.name
    return mutant.broken.cause if mutant.broken else mutator.name


@lru_cache(maxsize=4096)
def hole_id(cause: str) -> str:
    return f"h{digest(cause):016x}"[:9]
