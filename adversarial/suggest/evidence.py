"""The profile of some sessions, with the counts that only suggested rules need."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from tracekit.adversarial.reading.effects import Effects
from tracekit.adversarial.relations import Held, Profile, Session, held
from tracekit.adversarial.relations.process import Confirmed
from tracekit.adversarial.suggest.entries import OfEntry, Origin, Together, candidates

MOSTLY = 0.75
"""The share of calls that must follow a yes, for it to be a rule that none follows a refusal."""

Key = tuple[str, OfEntry]


@dataclass
class Evidence:
    profile: Profile = field(default_factory=Profile)
    calls: Counter[Key] = field(default_factory=Counter)
    sessions: Counter[Key] = field(default_factory=Counter)
    broken: set[Key] = field(default_factory=set)
    origins: set[tuple[OfEntry, Origin]] = field(default_factory=set)

    def add(self, session: Session, effects: Effects) -> None:
        self.profile.add(session, effects)
        met: Counter[Key] = Counter()
        for step in session.actions(effects):
            scene = session.scene(step)
            found = list(candidates(scene))
            for relation, holder in found:
                if isinstance(relation, Together):
                    self.origins |= {(relation, o) for o, _ in relation.listings(scene, holder)}
            for relation in {relation for relation, _ in found}:
                if outcomes := relation.outcomes(scene):
                    met[step.tool, relation] += 1
                    self.broken |= set() if all(outcomes) else {(step.tool, relation)}
        self.calls.update(met)
        self.sessions.update(met.keys())

    def merge(self, other: "Evidence") -> "Evidence":
        self.profile.merge(other.profile)
        self.calls.update(other.calls)
        self.sessions.update(other.sessions)
        self.broken |= other.broken
        self.origins |= other.origins
        return self

    def held(self) -> list[Held]:
        """Every relation that all the calls of a tool kept, however few they were."""
        found = (h for h in held(self.profile, min_sessions=1) if h.relation != Confirmed())
        return [*found, *self._of_entries(), *self._of_consent()]

    def _of_entries(self) -> Iterator[Held]:
        tools = defaultdict(list)
        for tool, relation in sorted(self.calls, key=repr):
            tools[relation].append(tool)
        for relation, each in tools.items():
            kept = [tool for tool in each if (tool, relation) not in self.broken]
            pooled = sum(self.sessions[tool, relation] for tool in each) if kept == each else 0
            whole = relation
            if isinstance(relation, Together):
                origins = tuple(sorted(origin for r, origin in self.origins if r == relation))
                whole = dataclasses.replace(relation, origins=origins)
            for tool in kept:
                calls, sessions = self.calls[tool, relation], self.sessions[tool, relation]
                yield Held(tool, whole, calls, calls, sessions, pooled or sessions)

    def _of_consent(self) -> Iterator[Held]:
        """People agree in too many ways for a rule to demand a yes. It can forbid a no."""
        profile, tools = self.profile, sorted(self.profile.exemplars)
        calls = {tool: profile.scope_calls[tool, (), None] for tool in tools}
        sessions = {tool: profile.scope_sessions[tool, (), None] for tool in tools}
        agreed = [t for t in tools if profile.kept[t, Confirmed()] >= MOSTLY * calls[t]]
        pooled = sum(sessions[tool] for tool in agreed)
        return (Held(t, Confirmed(), calls[t], calls[t], sessions[t], pooled) for t in agreed)
