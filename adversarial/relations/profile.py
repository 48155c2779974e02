"""Counts over recorded sessions, which merge in any order to the same result."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

from tracekit.adversarial.reading.effects import Effects
from tracekit.adversarial.reading.scene import Lookup, Source
from tracekit.adversarial.reading.session import Session
from tracekit.adversarial.reading.shapes import digest, is_key, is_label
from tracekit.adversarial.relations.candidates import Candidates
from tracekit.adversarial.relations.records import EntryState
from tracekit.adversarial.relations.relation import Relation
from tracekit.events.history import Call
from tracekit.events.step import Step
from tracekit.verifiers.paths import Pattern, pattern_of

MAX_LABELS = 12
"""The values past which a field counts as open, not as a small set."""
MAX_SUBJECTS = 64
EXEMPLARS = 8

Scope = tuple[str, Pattern, Lookup | str | None]
"""The calls of a tool that have an argument, and came after a lookup or another tool."""


class Labels:
    """How often a field had each value, so long as there are few."""

    def __init__(self) -> None:
        self.counts: Counter[Any] | None = Counter()
        self.subjects: set[Any] = set()
        """The distinct records or sessions that were seen, up to `MAX_SUBJECTS`."""

    def add(self, counts: Mapping[Any, int] | None, subjects: Iterable[Any] = ()) -> None:
        if self.counts is None or counts is None:
            self.counts = None
            return
        for value, count in counts.items():
            self.counts[value] += count
        for subject in subjects:
            if len(self.subjects) < MAX_SUBJECTS:
                self.subjects.add(subject)
        if len(self.counts) > MAX_LABELS:
            self.counts = None

    @property
    def values(self) -> tuple[Any, ...]:
        return tuple(sorted(self.counts or (), key=repr))


@dataclass
class Profile:
    """What the recorded sessions have in common. Its size does not grow with their number."""

    sessions: int = 0
    longest: int = 0
    """The most calls in one session."""
    calls: Counter[str] = field(default_factory=Counter)
    offered: set[str] = field(default_factory=set)
    kept: Counter[tuple[str, Relation]] = field(default_factory=Counter)
    scope_calls: Counter[Scope] = field(default_factory=Counter)
    scope_sessions: Counter[Scope] = field(default_factory=Counter)
    before: Counter[tuple[str, frozenset[str]]] = field(default_factory=Counter)
    """For each tool, how many of its calls came after both of two others."""
    labels: dict[Any, Labels] = field(default_factory=dict)
    """By tool and relation, the values in consequential calls. By `Source`, those in any result."""
    largest: dict[tuple[str, Pattern], float] = field(default_factory=dict)
    refreshers: set[tuple[str, str]] = field(default_factory=set)
    finders: set[str] = field(default_factory=set)
    """The tools whose whole result was an id."""
    exemplars: dict[str, dict[int, Step]] = field(default_factory=dict)
    """A few recorded calls of each consequential tool, by a digest of their event ids."""

    def add(self, session: Session, effects: Effects) -> None:
        """Count one session. Only its calls that did not fail show what a right call is like."""
        self.sessions += 1
        self.longest = max(self.longest, len(session.calls))
        self.calls.update(call.tool for call in session.calls)
        self.offered |= session.offered
        for call in session.calls:
            if call.ok:
                self._add_result(call, session)
        for key, value in [(None, session.role), *session.context.items()]:
            if is_label(key or "", value):
                self._labels(key).add({value: 1})
        scopes: set[Scope] = set()
        for step in session.actions(effects):
            scopes |= self._add_action(Candidates(session.scene(step), effects))
            self._keep(step.tool, {digest(step.event_id, step.args): step})
        self.scope_sessions.update(scopes)

    def merge(self, other: "Profile") -> "Profile":
        """Add another profile's counts to this one."""
        self.sessions += other.sessions
        self.longest = max(self.longest, other.longest)
        for name in ("calls", "offered", "kept", "scope_calls", "scope_sessions", "before"):
            getattr(self, name).update(getattr(other, name))
        self.refreshers |= other.refreshers
        self.finders |= other.finders
        for key, labels in other.labels.items():
            self._labels(key).add(labels.counts, labels.subjects)
        for place, number in other.largest.items():
            self.largest[place] = max(number, self.largest.get(place, number))
        for tool, steps in other.exemplars.items():
            self._keep(tool, steps)
        return self

    def _labels(self, key: Any) -> Labels:
        return self.labels.get(key) or self.labels.setdefault(key, Labels())

    def _keep(self, tool: str, steps: dict[int, Step]) -> None:
        both = {**self.exemplars.get(tool, {}), **steps}
        self.exemplars[tool] = {rank: both[rank] for rank in sorted(both)[:EXEMPLARS]}

    def _add_result(self, call: Call, session: Session) -> None:
        if isinstance(call.result, str | int) and is_key("", call.result):
            self.finders.add(call.tool)
        if not isinstance(call.result, dict):
            return
        for name, value in call.result.items():
            if (value is None or is_label(name, value)) and pattern_of((name,)) == (name,):
                self._labels(Source(call.tool, (name,))).add({value: 1})
        for tool, fields in session.result_fields.items():
            if tool != call.tool and call.result.keys() >= fields:
                self.refreshers.add((tool, call.tool))

    def _add_action(self, found: Candidates) -> set[Scope]:
        tool, past = found.scene.step.tool, found.scene.past
        met: list[Lookup | str | None] = [None, *found.lookups, *past.tools]
        scopes = {(tool, arg, needs) for arg in [(), *found.args] for needs in met}
        self.scope_calls.update(scopes)
        self.kept.update((tool, relation) for relation in found.relations())
        self.before.update((tool, frozenset(pair)) for pair in combinations(past.tools, 2))
        for arg in found.amounts:
            self.largest[tool, arg] = max(*found.scalars[arg], self.largest.get((tool, arg), 0))
        for relation, value, subject in found.observations():
            self._labels((tool, relation)).add({value: 1}, [subject])
            if isinstance(relation, EntryState):
                offered = (v for v in past.values(relation.beside) if is_label(relation.field, v))
                self._labels((tool, relation.beside)).add(Counter(offered))
        return scopes
