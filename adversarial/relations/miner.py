"""Counts the relations that recorded calls kept, and chooses those that held."""

from collections.abc import Iterable, Mapping
from itertools import combinations
from typing import Any

from tracekit.adversarial.reading.effects import Effects
from tracekit.adversarial.reading.scene import Lookup, is_whole
from tracekit.adversarial.reading.session import RecordedSession
from tracekit.adversarial.reading.shapes import digest, is_id, is_key, is_label
from tracekit.adversarial.reading.survey import Survey
from tracekit.adversarial.relations.action import Action
from tracekit.adversarial.relations.profile import Profile, Scope
from tracekit.adversarial.relations.relation import Held, Relation
from tracekit.adversarial.relations.table import RELATIONS
from tracekit.events.history import Call
from tracekit.events.trace import Trace
from tracekit.verifiers.paths import dotted
from tracekit.verifiers.records import contents, records_of


def mine(
    traces: Iterable[Trace],
    *,
    effects: Mapping[str, str] | None = None,
    min_sessions: int = 10,
    min_share: float = 1.0,
) -> list[Held]:
    """The relations that the consequential calls of these sessions kept."""
    traces, survey, profile = list(traces), Survey(), Profile()
    for trace in traces:
        survey.add(RecordedSession(trace))
    known = survey.completed(Effects(effects or {}))
    for trace in traces:
        count(RecordedSession(trace, known), known, profile)
    return held(profile, min_sessions=min_sessions, min_share=min_share)


def count(session: RecordedSession, effects: Effects, profile: Profile) -> None:
    """Add one session to a profile. Only its good calls show what a right call is like."""
    profile.sessions += 1
    profile.longest = max(profile.longest, len(session.calls))
    profile.calls.update(call.tool for call in session.calls)
    profile.offered |= session.offered
    for call in session.calls:
        if call.ok:
            _count_result(call, effects, profile)
    for key, value in [("", session.role), *session.context.items()]:
        if is_label(key, value):
            profile.in_results.at(("", key)).add({value: 1})
    scopes: set[Scope] = set()
    for step in session.actions(effects):
        action = Action(session.scene(step), effects)
        scopes |= _count_action(action, profile)
        _count_lookups(action, session.outcome(step), profile)
        profile.keep(step.tool, {digest(step.event_id, step.args): step})
    profile.scope_sessions.update(scopes)


def _count_result(call: Call, effects: Effects, profile: Profile) -> None:
    result = call.result
    if isinstance(result, str | int) and is_id("", result) and is_key("", result):
        profile.finders.add(call.tool)
    for path, value in contents(call).leaves:
        kind = effects.kinds.of_result(call.tool, path, value)
        if kind == "choice" or value is None:
            profile.in_results.at((call.tool, dotted(path))).add({value: 1})
        elif kind == "amount" and type(value) is int:
            profile.in_results.at((call.tool, dotted(path))).add({value > 0: 1})


def _count_action(action: Action, profile: Profile) -> set[Scope]:
    tool, tools_before = action.tool, action.past.tools
    met: list[Lookup | str | None] = [None, *action.lookups, *tools_before]
    scopes = {(tool, arg, needs) for arg in [(), *action.args] for needs in met}
    profile.scope_calls.update(scopes)
    proposed = {relation for kind in RELATIONS for relation in kind.proposed(action)}
    profile.kept.update((tool, each) for each in proposed if each.holds(action.scene))
    profile.before.update((tool, frozenset(pair)) for pair in combinations(tools_before, 2))
    for arg in action.amounts:
        profile.largest[tool, arg] = max(*action.scalars[arg], profile.largest.get((tool, arg), 0))
    for seen in (seen for kind in RELATIONS for seen in kind.observed(action)):
        labels = profile.labels.at((tool, seen.relation))
        labels.add({seen.value: 1}, [seen.subject])
        if seen.note is not None:
            labels.notes.add(seen.note)
    return scopes


def _count_lookups(action: Action, outcome: Call, profile: Profile) -> None:
    for lookup, record in action.lookups.items():
        after = (
            records_of(outcome, lookup.field, action.step.args[lookup.arg]) if outcome.ok else []
        )
        whole = [each for each in after[-1:] if is_whole(each, record)]
        for version in (*action.scene.versions(lookup), *whole):
            if version.call.tool != lookup.tool:
                profile.refreshers.add((lookup, version.call.tool))
            if lookup.listed or version.fields != version.call.result:
                profile.indirect.add(lookup)


def held(profile: Profile, *, min_sessions: int = 10, min_share: float = 1.0) -> list[Held]:
    """The relations kept by at least `min_share` of a tool's calls, the most telling first.

    A relation that held for every tool to which it applied draws on the sessions of all of them.
    """
    counted = [(tool, relation, calls) for (tool, relation), calls in profile.kept.items()]
    kept: dict[tuple[str, Relation], int] = {}
    for tool, relation, calls in [*counted, *(c for k in RELATIONS for c in k.derived(profile))]:
        enough = calls >= relation.applied(tool, profile)[0] * min_share
        if enough and (settled := relation.settled(tool, profile)):
            kept[tool, settled] = calls
    found = []
    for (tool, relation), calls in kept.items():
        of, sessions = relation.applied(tool, profile)
        others = (other for other in profile.exemplars if (other, relation) not in kept)
        everywhere = not any(relation.applied(other, profile)[0] for other in others)
        pooled = relation.pooled(profile) if everywhere else sessions
        if pooled >= min_sessions:
            total = profile.calls_with(tool)
            optional = frozenset(
                a for a in relation.reads if profile.calls_with(tool, (a,)) < total
            )
            record = profile.record(relation.about)
            found.append(Held(tool, relation, calls, of, sessions, pooled, optional, record))
    return sorted(found, key=_rank)


def _rank(held: Held) -> tuple[Any, ...]:
    relation = held.relation
    return held.tool, relation.order, -held.pooled_sessions, -held.calls, repr(relation)
