"""A relation: a condition that the recorded calls of a tool kept.

Each kind of relation is one class. It proposes itself from a recorded call, tests any call, words
itself as a rule, and says how much evidence it needs. `table.RELATIONS` lists the classes.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from tracekit.adversarial.reading.kinds import Kind
from tracekit.adversarial.reading.scene import Lookup, Scene
from tracekit.adversarial.relations import cel
from tracekit.adversarial.relations.phrases import escaped, field_name, shown
from tracekit.events.step import Step
from tracekit.verifiers.paths import Pattern

if TYPE_CHECKING:
    from tracekit.adversarial.relations.action import Action
    from tracekit.adversarial.relations.peers import Peers
    from tracekit.adversarial.relations.profile import Profile

TIE, LIMIT, HABIT = 3, 10, 20
"""The sessions that a rule needs: for a tie between values, a limit on one, and a habit."""


class Observation(NamedTuple):
    """A value that one call shows for a relation which only all calls together can settle."""

    relation: "Relation"
    value: Any
    subject: Hashable
    """The record or session that had the value. One that comes again is no new evidence."""
    note: Hashable = None
    """Anything else that the relation will need, which the profile keeps as a set."""


Counted = tuple[str, "Relation", int]
"""A tool, a relation, and the number of the tool's calls that kept it."""


@dataclass(frozen=True)
class Relation(ABC):
    """A condition on a proposed call and its past.

    It says nothing of a call that lacks `arg`, or before which what it `needs` never happened.
    """

    arg: Pattern = field(default=(), kw_only=True)
    lookup: Lookup | None = field(default=None, kw_only=True)

    rank: ClassVar[int]
    """Of the relations that a call breaks, the one of the lowest rank is named as the cause."""
    comes_first: ClassVar[int] = 9
    """Its place in a guards file. The gate gives the reason of the first rule that fails."""
    often_by_chance: ClassVar[bool] = False
    """Whether a few sessions so easily keep it that even the attack wants more."""
    is_order_of_steps: ClassVar[bool] = False
    """Whether it is about what usually came before a tool, and not about the call's values."""

    # Mining

    @classmethod
    def proposed(cls, action: "Action") -> Iterable["Relation"]:
        """The relations that a recorded call may keep. Each is then tested on it."""
        return ()

    @classmethod
    def observed(cls, action: "Action") -> Iterable[Observation]:
        return ()

    @classmethod
    def derived(cls, profile: "Profile") -> Iterable[Counted]:
        """The relations that follow from what all calls showed."""
        return ()

    def settled(self, tool: str, profile: "Profile") -> "Relation | None":
        """Its last form, once all calls are counted, or None if it held only by chance."""
        return self

    def applied(self, tool: str, profile: "Profile") -> tuple[int, int]:
        """The calls of a tool to which it applied, and the sessions that they were in."""
        scope = tool, self.arg, self.needs
        return profile.scope_calls[scope], profile.scope_sessions[scope]

    def pooled(self, profile: "Profile") -> int:
        """The sessions that speak for it, if it held for every tool to which it applied."""
        return sum(self.applied(tool, profile)[1] for tool in profile.exemplars)

    # Testing

    @abstractmethod
    def holds(self, scene: Scene) -> bool: ...

    @property
    def needs(self) -> Lookup | str | None:
        """The lookup, or the tool, whose result the condition reads."""
        return self.lookup

    @property
    def reads(self) -> set[str]:
        """The top-level arguments on which the condition depends."""
        return {*self.arg[:1], *([self.lookup.arg] if self.lookup else [])}

    # Wording

    @abstractmethod
    def __str__(self) -> str:
        """The condition in plain words, with its names quoted."""

    @property
    def gap(self) -> str:
        """The title of the hole that its lack leaves."""
        return f"Nothing checks that {self}"

    @property
    @abstractmethod
    def cause(self) -> str:
        """The condition tersely, without any figure that more sessions would shift.

        The ids of holes are made of this, so it must stay the same from release to release.
        """

    @property
    def title(self) -> str:
        """The words that a suggested rule is named by."""
        return self.cause

    @property
    def about(self) -> Lookup | None:
        """The record that its rule reads."""
        return self.lookup

    def cel(self, record: str) -> str:
        """What its rule requires. `record` is the name that the rule has for the record."""
        raise NotImplementedError

    @property
    def demand(self) -> str:
        return f"The rule is that {self}."

    def reason(self, record: str) -> str:
        """What its rule tells the agent, with placeholders for the values at fault."""
        return f"{field_name(self.arg)} is {shown('args', self.arg)}. {escaped(self.demand)}"

    def check(self, record: str, optional: Collection[str]) -> dict[str, Any]:
        """Its rule, without name and tools. Calls may leave out the `optional` arguments."""
        when = " && ".join(self._preconditions(record, optional))
        rule = {"require": self.cel(record), "reason": self.reason(record)}
        return {"when": when, **rule} if when else rule

    def _preconditions(self, record: str, optional: Collection[str]) -> Iterator[str]:
        """A rule applies only where all that it reads is there, since an error would deny."""
        for arg in sorted(self.reads.intersection(optional)):
            yield f"{cel.present('args', arg)} && {cel.member('args', arg)} != null"
        if self.lookup:
            yield f"{record} != null"
        elif isinstance(self.needs, str):
            yield cel.succeeded(self.needs)

    # Choosing rules

    @property
    def order(self) -> int:
        """Its `rank`, where that is not the same for all of its class."""
        return self.rank

    def objection(self, peers: "Peers") -> str | None:
        """Why it would make a bad rule, however many sessions kept it."""
        return None

    def sessions_needed(self, held: "Held", peers: "Peers") -> int:
        return TIE

    def sessions_seen(self, held: "Held", needed: int) -> int:
        """The habits of one tool say nothing of another's."""
        return held.sessions if needed == HABIT else held.pooled_sessions

    def covers(self, other: "Relation") -> bool:
        """Whether its rule says all that is worth saying of another relation of the same tool."""
        return False

    def merit(self) -> tuple[str, int] | None:
        """Of the relations on one argument that share the first value, only the best is a rule."""
        return None

    def shared(self) -> "Relation":
        """The relation as all tools that kept it have it, so that they can share one rule."""
        return self

    def lent(self, arg: Pattern, kind: Kind) -> "Relation | None":
        """The same for an argument that no good call had, if it should hold there too."""
        return None


@dataclass(frozen=True, eq=False)
class Held:
    """A relation that the recorded calls of one tool kept, with its support."""

    tool: str
    relation: Relation
    calls: int
    """The calls that kept it."""
    of: int
    """The calls to which it applied."""
    sessions: int
    """The sessions that had such a call."""
    pooled_sessions: int
    """`sessions`, summed over all tools if it held for each one to which it applied."""
    optional: frozenset[str] = frozenset()
    """The arguments that it reads, and that some calls of the tool lacked."""
    record: str = ""
    """The expression that finds the newest state of the record that it is about."""

    def __str__(self) -> str:
        return f"{self.relation} (held in {self.calls:,} of {self.of:,} recorded calls)"

    @cached_property
    def breach(self) -> str:
        """Why a mutant that breaks it is wrong."""
        return f"it breaks a relation: {self}"

    @cached_property
    def reads(self) -> set[str]:
        return self.relation.reads

    @cached_property
    def cause(self) -> str:
        return self.relation.cause

    def holds(self, step: Step) -> bool:
        """Whether a step satisfies it, as every step but a call of `tool` does."""
        return step.kind != "call" or step.tool != self.tool or self.relation.holds(Scene(step))

    def rule(self) -> dict[str, Any]:
        """The relation as an entry under `verifiers` in a guards file."""
        name = "-".join(re.findall(r"[^\W_]+", self.cause.lower()))
        let = {"let": {"record": self.record}} if self.record else {}
        check = self.relation.check("record", self.optional)
        return {"name": name, "tools": [self.tool], **let, **check}
