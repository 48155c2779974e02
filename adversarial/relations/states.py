"""Relations in which a field has one of a few values, as an order that is refunded is paid."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from tracekit.adversarial.reading.scene import Scene
from tracekit.adversarial.reading.shapes import is_label, names_state
from tracekit.adversarial.relations import cel
from tracekit.adversarial.relations.action import Action
from tracekit.adversarial.relations.peers import Peers
from tracekit.adversarial.relations.phrases import (
    code,
    either,
    escaped,
    field_name,
    in_result,
    noun,
    placeholder,
    shown,
    the_record,
)
from tracekit.adversarial.relations.profile import Labels, Profile
from tracekit.adversarial.relations.relation import (
    HABIT,
    LIMIT,
    TIE,
    Counted,
    Held,
    Observation,
    Relation,
)
from tracekit.verifiers.paths import Pattern, select, spell

CHANCE = 0.01
"""A set of values is a relation if luck alone would give it less often than this."""


@dataclass(frozen=True)
class FewValues(Relation):
    """A field that had few values before a tool's calls. Each is observed with its place."""

    values: tuple[Any, ...]

    @property
    @abstractmethod
    def name(self) -> str:
        """The field's own name."""

    @property
    def depth(self) -> int:
        """How far inside its record the field lies."""
        return 1

    def seen(self, tool: str, profile: Profile) -> Labels:
        return profile.labels.get((tool, replace(self, values=()))) or Labels()

    def rivals(self, tool: str, profile: Profile) -> Labels:
        """The values that the field had anywhere, whether or not `tool` followed."""
        return profile.seen_at(self.seen(tool, profile).notes)

    def chance(self, tool: str, profile: Profile) -> float:
        """How often luck alone would give the tool's calls no other values than they had."""
        seen, rivals = self.seen(tool, profile), self.rivals(tool, profile)
        if not (rivals.counts and seen.counts):
            return 1.0
        share: float = sum(rivals.counts[value] for value in seen.values) / rivals.total
        return share ** len(seen.subjects)

    def is_closed(self, tool: str, profile: Profile) -> bool:
        """Whether the few values that were seen are likely to be the only ones allowed."""
        values = self.seen(tool, profile).values
        if all(isinstance(value, bool) for value in values):
            return len(values) == 1
        if self.is_named_state(values):
            return values != (None,)
        return self.chance(tool, profile) < CHANCE

    def is_named_state(self, values: tuple[Any, ...]) -> bool:
        # Two letters under the name "state" are part of an address.
        return names_state(self.name) and len(values) in (1, 2) and len(str(values[0])) > 2

    def is_likeliest_state(self, tool: str, profile: Profile, fields: list["FewValues"]) -> bool:
        """Whether it is the state of a record in which no field is named or shown to be one.

        That is the field whose values luck explains worst, or any that always had the same word.
        """
        if not _may_be_state(self.seen(tool, profile)) or any(names_state(e.name) for e in fields):
            return False
        chances = {
            e: e.chance(tool, profile) for e in fields if _may_be_state(e.seen(tool, profile))
        }
        if self.depth > min(each.depth for each in chances):
            return False
        varied = {e: c for e, c in chances.items() if c < 0.5}
        if varied:
            return varied.get(self) == min(varied.values())
        return len(self.rivals(tool, profile).values) == 1


def _may_be_state(seen: Labels) -> bool:
    """One word in several records. Shorter ones are codes of countries and currencies."""
    word = seen.values[0] if len(seen.values) == 1 else None
    is_word = isinstance(word, str) and (len(word) > 3 or not word.isascii())
    return is_word and len(seen.subjects) >= TIE


@dataclass(frozen=True)
class State(FewValues):
    """A field of the record has one of a few values."""

    field: Pattern
    rank = 10
    comes_first = 4

    @classmethod
    def observed(cls, action: Action) -> Iterator[Observation]:
        for lookup, record in action.lookups.items():
            for field, value, kind, place in action.fields(record):
                if value is None or kind == "choice":
                    subject = action.step.args[lookup.arg]
                    yield Observation(cls((), field, lookup=lookup), value, subject, place)

    @classmethod
    def derived(cls, profile: Profile) -> Iterator[Counted]:
        observed = list(profile.observations(cls))
        for tool, state, seen in observed:
            calls = state.applied(tool, profile)[0]
            # A field that some records lack tells nothing about them.
            if not seen.counts or seen.total < calls:
                continue
            fields: list[FewValues] = [
                s for t, s, _ in observed if (t, s.lookup) == (tool, state.lookup)
            ]
            if state.is_closed(tool, profile) or state.is_likeliest_state(tool, profile, fields):
                yield tool, replace(state, values=seen.values), calls

    @property
    def name(self) -> str:
        return self.field[-1]

    @property
    def depth(self) -> int:
        return len(self.field)

    def holds(self, scene: Scene) -> bool:
        record = scene.record(self.lookup)
        return record is None or next(iter(select(record, self.field)), None) in self.values

    def __str__(self) -> str:
        return f"{in_result(self.field, self.lookup)} is {either(self.values)}"

    @property
    def cause(self) -> str:
        field, lookup = spell(self.field), self.lookup
        record = f"{lookup.arg} in {lookup.tool}" if lookup and lookup.listed else lookup
        return f"{field} of {record} is {either(self.values)}"

    @property
    def title(self) -> str:
        return f"{noun(self.lookup)} {self.name} is {min(map(cel.literal, self.values), key=len)}"

    def cel(self, record: str) -> str:
        field = cel.maybe if None in self.values else cel.member
        return cel.among(field(record, *self.field), self.values)

    def reason(self, record: str) -> str:
        field = f"{field_name(self.field)} of {the_record(self.lookup)}"
        wanted = escaped(either(self.values))
        return f"The {field} is {shown(record, self.field)}. It must be {wanted}."

    def sessions_needed(self, held: Held, peers: Peers) -> int:
        if names_state(self.name) or isinstance(self.values[0], bool):
            return TIE
        is_shown = len(self.values) == 1 and self.chance(peers.tool, peers.profile) < CHANCE
        return LIMIT if is_shown else HABIT


@dataclass(frozen=True)
class SessionState(FewValues):
    """A key of the session's context has one of a few values. Without `key`, its role has."""

    key: str | None
    rank = 230

    @classmethod
    def observed(cls, action: Action) -> Iterator[Observation]:
        step = action.step
        for key, value in [(None, step.role), *step.context.items()]:
            if is_label(key or "", value):
                yield Observation(cls((), key), value, step.session_id, ("", key or ""))

    @classmethod
    def derived(cls, profile: Profile) -> Iterator[Counted]:
        for tool, state, seen in profile.observations(cls):
            always = seen.counts and seen.total >= profile.calls_with(tool)
            if always and (state.key is None or state.is_closed(tool, profile)):
                yield tool, replace(state, values=seen.values), profile.calls_with(tool)

    @property
    def name(self) -> str:
        return self.key or ""

    def holds(self, scene: Scene) -> bool:
        step = scene.step
        return (step.role if self.key is None else step.context.get(self.key)) in self.values

    @property
    def subject(self) -> str:
        return "role" if self.key is None else cel.member("context", self.key)

    def __str__(self) -> str:
        return f"{code(self.subject)} is {either(self.values)}"

    @property
    def cause(self) -> str:
        return f"{self.subject} is {either(self.values)}"

    def cel(self, record: str) -> str:
        return cel.among(self.subject, self.values)

    def reason(self, record: str) -> str:
        wanted = escaped(either(self.values))
        return f"{escaped(self.subject)} is {placeholder(self.subject)}. It must be {wanted}."
