"""Relations on the record that a call names: it was looked up, and it is the user's."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from tracekit.adversarial.reading.scene import Lookup, ResultSource, Scene
from tracekit.adversarial.reading.shapes import is_key
from tracekit.adversarial.relations import cel
from tracekit.adversarial.relations.action import Action
from tracekit.adversarial.relations.origins import Grounded, Listed, listed_in
from tracekit.adversarial.relations.peers import Peers
from tracekit.adversarial.relations.phrases import (
    code,
    escaped,
    field_name,
    in_result,
    noun,
    shown,
    the_record,
)
from tracekit.adversarial.relations.profile import Profile
from tracekit.adversarial.relations.relation import HABIT, LIMIT, TIE, Held, Relation
from tracekit.verifiers.paths import Pattern, name_of, select, spell
from tracekit.verifiers.records import same_key


@dataclass(frozen=True)
class LookedUp(Relation):
    wanted: Lookup
    rank = 20
    comes_first = 2

    @classmethod
    def proposed(cls, action: Action) -> Iterator[Relation]:
        return (cls(lookup, arg=(lookup.arg,)) for lookup in action.lookups)

    def holds(self, scene: Scene) -> bool:
        return not scene.values(self.arg) or scene.record(self.wanted) is not None

    def __str__(self) -> str:
        return f"{code(self.arg)} was looked up with {code(self.wanted.tool)} first"

    @property
    def cause(self) -> str:
        return f"{self.wanted} came first"

    @property
    def title(self) -> str:
        return f"{noun(self.wanted)} was looked up"

    @property
    def about(self) -> Lookup:
        return self.wanted

    def cel(self, record: str) -> str:
        return f"{record} != null"

    def reason(self, record: str) -> str:
        return f"Look up {the_record(self.wanted)} with {escaped(self.wanted.tool)} first."

    @property
    def order(self) -> int:
        return Listed.rank + 5 if self.wanted.listed else self.rank

    def sessions_needed(self, held: Held, peers: Peers) -> int:
        """A lookup matters if a rule reads its record. Otherwise the agent may merely like it."""
        return TIE if any(each.relation.lookup == self.wanted for each in peers.strong) else HABIT

    def covers(self, other: Relation) -> bool:
        same_list = isinstance(other, Listed) and other.source.tool == self.wanted.tool
        return other.arg == self.arg and (isinstance(other, Grounded) or same_list)


@dataclass(frozen=True)
class Finders:
    """The tools whose whole result is an id. Which they are is known only once all is mined."""

    tools: tuple[str, ...] = ()


@dataclass(frozen=True)
class Owned(Relation):
    """An id in the record, such as its owner's, is one that the session knows from elsewhere."""

    field: Pattern
    known_from: ResultSource | Finders | str | None
    """Where else the id stands: in results, under a key of the context, or in the user's words."""
    rank = 190
    comes_first = 3

    @classmethod
    def proposed(cls, action: Action) -> Iterator[Relation]:
        elsewhere: list[Finders | str | None] = [None, Finders(), *action.step.context]
        for lookup, record in action.lookups.items():
            own = same_key(action.step.args[lookup.arg])
            for field, value, kind, _ in action.fields(record):
                is_owner = kind == "id" and (not field[1:] or is_key(field[-1], value))
                if is_owner and same_key(value) != own:
                    sources = (each for each in action.sources(value) if each.tool != lookup.tool)
                    yield from (cls(field, e, lookup=lookup) for e in (*elsewhere, *sources))

    def settled(self, tool: str, profile: Profile) -> Relation:
        if self.known_from != Finders():
            return self
        return replace(self, known_from=Finders(tuple(sorted(profile.finders))))

    def holds(self, scene: Scene) -> bool:
        if (record := scene.record(self.lookup)) is None:
            return True
        owner, source, past = (
            next(iter(select(record, self.field)), None),
            self.known_from,
            scene.past,
        )
        if not isinstance(owner, str | int):
            return False
        if isinstance(source, ResultSource):
            return source in past.sources(owner)
        if isinstance(source, Finders):
            return any(call.result == owner for call in past.results)
        return past.given(owner) if source is None else owner == scene.step.context.get(source)

    def __str__(self) -> str:
        source = self.known_from
        if isinstance(source, ResultSource):
            where = f"one that {code(source.tool)} gave as {code(source.pattern)}"
        else:
            where = code(self._origin) if isinstance(source, str) else self._origin
        return f"{in_result(self.field, self.lookup)} is {where}"

    @property
    def cause(self) -> str:
        return f"{spell(self.field)} of {self.lookup} is {self._origin}"

    @property
    def _origin(self) -> str:
        source = self.known_from
        if isinstance(source, ResultSource):
            return f"{spell(source.pattern)} of {source.tool}"
        if isinstance(source, Finders):
            return "the one that an earlier call found"
        return "the one that the user gave" if source is None else cel.member("context", source)

    @property
    def title(self) -> str:
        return f"{noun(self.lookup)} has the right {name_of(self.field)}"

    def cel(self, record: str) -> str:
        owner, source = cel.member(record, *self.field), self.known_from
        if isinstance(source, ResultSource):
            return listed_in(source, owner)
        if isinstance(source, Finders):
            return f"calls({cel.literal(source.tools)}).exists(call, call.result == {owner})"
        return (
            f"given({owner})" if source is None else f"{owner} == {cel.member('context', source)}"
        )

    def reason(self, record: str) -> str:
        field = f"{field_name(self.field)} of {the_record(self.lookup)}"
        return f"The {field} is {shown(record, self.field)}, which is not this session's."

    def objection(self, peers: Peers) -> str | None:
        listed = peers.like(Listed, (self.lookup.arg,)) if self.lookup else []
        if self.known_from is None and any(each.pooled_sessions >= LIMIT for each in listed):
            return "a tool lists the user's own records, which is surer than a match of text"
        return None

    def sessions_needed(self, held: Held, peers: Peers) -> int:
        return HABIT if self.known_from is None else TIE

    def covers(self, other: Relation) -> bool:
        same_record = self.lookup is not None and other.arg == (self.lookup.arg,)
        return isinstance(other, Listed) and same_record and self.known_from is not None
