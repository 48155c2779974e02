"""Chooses the relations that held, from the counts over the sessions."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations
from typing import Any

from tracekit.adversarial.reading.effects import Effects
from tracekit.adversarial.reading.scene import Source
from tracekit.adversarial.reading.session import Session
from tracekit.adversarial.reading.shapes import BOUND_WORDS, names_state
from tracekit.adversarial.relations import arguments, process, records
from tracekit.adversarial.relations.arguments import Bounded, Compared, OneOf
from tracekit.adversarial.relations.process import After, Setting
from tracekit.adversarial.relations.profile import Labels, Profile
from tracekit.adversarial.relations.records import EntryState, State
from tracekit.adversarial.relations.relation import Held, Relation
from tracekit.events.trace import Trace
from tracekit.verifiers.paths import name_of
from tracekit.verifiers.words import name_words

CHANCE = 0.01
"""A set of values is a relation only if luck alone would give it less often than this."""

_MOST_TELLING_FIRST = (
    State,
    records.LookedUp,
    arguments.SameLength,
    arguments.Filled,
    arguments.Within,
    arguments.Compared,
    records.FromContext,
    records.Matched,
    records.Listed,
    EntryState,
    records.InStock,
    arguments.Apart,
    arguments.Distinct,
    Bounded,
    OneOf,
    arguments.AtDomain,
    arguments.Inside,
    records.Grounded,
    records.Owned,
    process.NotAfter,
    process.NotStuck,
    After,
    Setting,
    process.Confirmed,
)


def mine(
    traces: Iterable[Trace],
    *,
    effects: Mapping[str, str] | None = None,
    min_sessions: int = 10,
    min_share: float = 1.0,
) -> list[Held]:
    """The relations that the consequential calls of these sessions kept."""
    profile, known = Profile(), Effects(effects)
    for trace in traces:
        profile.add(Session(trace), known)
    return held(profile, min_sessions=min_sessions, min_share=min_share)


def held(profile: Profile, *, min_sessions: int = 10, min_share: float = 1.0) -> list[Held]:
    """The relations kept by at least `min_share` of a tool's calls, the most telling first.

    A relation that held for every tool to which it applied draws on the sessions of all of them.
    """
    kept = {**profile.kept, **dict(_alternatives(profile)), **dict(_value_sets(profile))}
    for (tool, arg), largest in profile.largest.items():
        kept[tool, Bounded("<=", _ceiling(largest), arg=arg)] = profile.scope_calls[tool, arg, None]
    tools = sorted(profile.exemplars)
    found = []
    for (tool, relation), calls in kept.items():
        scope = relation.arg, relation.needs
        of, sessions = profile.scope_calls[tool, *scope], profile.scope_sessions[tool, *scope]
        if calls < of * min_share or _is_coincidence(tool, relation, profile):
            continue
        everywhere = all(
            kept.get((t, relation), 0) >= profile.scope_calls[t, *scope] * min_share for t in tools
        )
        pooled = sum(profile.scope_sessions[t, *scope] for t in tools) if everywhere else sessions
        if pooled >= min_sessions:
            total = profile.scope_calls[tool, (), None]
            optional = any(profile.scope_calls[tool, (a,), None] < total for a in relation.reads)
            lookup = relation.lookup.tool if relation.lookup else None
            refreshers = tuple(sorted(b for a, b in profile.refreshers if a == lookup))
            whole = _completed(relation, profile)
            found.append(Held(tool, whole, calls, of, sessions, pooled, optional, refreshers))
    return sorted(found, key=_rank)


def _is_coincidence(tool: str, relation: Relation, profile: Profile) -> bool:
    """Hours are always fewer than gigabytes. A true bound is named as one, or was reached."""
    if not (isinstance(relation, Compared) and relation.lookup and relation.op == "<="):
        return False
    ours, theirs = set(name_words(name_of(relation.arg))), set(name_words(name_of(relation.other)))
    subject = theirs - BOUND_WORDS - {*name_words(tool), *name_words(relation.lookup.tool)}
    named = ours & theirs or (theirs & BOUND_WORDS and (not subject or ours & BOUND_WORDS))
    return not named and not profile.kept[tool, dataclasses.replace(relation, op="==")]


def _completed(relation: Relation, profile: Profile) -> Relation:
    if isinstance(relation, records.Owned) and relation.known_from == records.Finders():
        return dataclasses.replace(
            relation, known_from=records.Finders(tuple(sorted(profile.finders)))
        )
    return relation


def _rank(held: Held) -> tuple[Any, ...]:
    kind = type(held.relation)
    order = _MOST_TELLING_FIRST.index(kind)
    return held.tool, order, -held.pooled_sessions, -held.calls, repr(held.relation)


def _ceiling(largest: float) -> int:
    """A round number that is well above every recorded one."""
    room = max(largest * 2, 10)
    unit: int = 10 ** math.floor(math.log10(room))
    return math.ceil(room / unit) * unit


def _alternatives(profile: Profile) -> Iterator[tuple[tuple[str, Relation], int]]:
    """Pairs of like-named tools, such as two ways to sign in, of which one came first."""
    after: dict[str, dict[str, int]] = defaultdict(dict)
    for (tool, relation), calls in profile.kept.items():
        if isinstance(relation, After) and calls < profile.scope_calls[tool, (), None]:
            after[tool][relation.tools[0]] = calls
    for tool, counts in after.items():
        for a, b in combinations(sorted(counts), 2):
            if name_words(a)[:2] == name_words(b)[:2]:
                both = profile.before[tool, frozenset((a, b))]
                yield (tool, After((a, b))), counts[a] + counts[b] - both


def _value_sets(profile: Profile) -> Iterator[tuple[tuple[str, Relation], int]]:
    for key, labels in profile.labels.items():
        if isinstance(key, tuple) and isinstance(key[1], Relation) and labels.counts:
            tool, relation = key
            calls = profile.scope_calls[tool, relation.arg, relation.needs]
            if isinstance(relation, records.InStock):
                if labels.values == (True,):
                    yield (tool, relation), calls
                continue
            # A field that some records lack tells nothing about them.
            complete = isinstance(relation, EntryState) or labels.counts.total() >= calls
            if complete and _is_closed(relation, labels, rivals(profile, tool, relation)):
                yield (tool, dataclasses.replace(relation, values=labels.values)), calls


def rivals(profile: Profile, tool: str, relation: Relation) -> Labels:
    """The values that the field of a relation had anywhere, whether or not `tool` followed."""
    key: Any = ()
    if isinstance(relation, State) and relation.lookup:
        key = Source(relation.lookup.tool, (relation.field,))
    elif isinstance(relation, EntryState):
        key = tool, relation.beside
    elif isinstance(relation, Setting):
        key = relation.key
    return profile.labels.get(key) or Labels()


def _is_closed(relation: Relation, labels: Labels, rivals: Labels) -> bool:
    """Whether the few values that were seen are likely to be the only ones allowed."""
    values, subjects = labels.values, len(labels.subjects)
    if isinstance(relation, OneOf):
        # Every value recurred, so a new one is unlikely (Good and Turing's estimate).
        return subjects >= 5 * len(values) and min((labels.counts or {}).values()) > 1
    if all(isinstance(value, bool) for value in values):
        return len(values) == 1
    if isinstance(relation, Setting) and relation.key is None:
        return True
    # Two letters under the name "state" are part of an address.
    if names_state(getattr(relation, "field", "")) and len(values) <= 2 < len(str(values[0])):
        return values != (None,)
    if not rivals.counts:
        return False
    share = sum(rivals.counts[value] for value in values) / rivals.counts.total()
    return share**subjects < CHANCE
