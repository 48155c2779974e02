"""What all relations have in common."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tracekit.adversarial.reading.scene import Lookup, Scene
from tracekit.adversarial.relations.cel import literal, member
from tracekit.events.step import Step
from tracekit.verifiers.paths import Pattern


@dataclass(frozen=True)
class Relation(ABC):
    """A condition on a proposed call and its past.

    It says nothing of a call that lacks `arg`, or before which what it `needs` never happened.
    """

    arg: Pattern = field(default=(), kw_only=True)
    lookup: Lookup | None = field(default=None, kw_only=True)

    @abstractmethod
    def holds(self, scene: Scene) -> bool: ...

    @abstractmethod
    def __str__(self) -> str:
        """The condition in words."""

    def cel(self) -> str:
        """The condition as a rule, in which `record` is the result of the lookup."""
        return ""

    def verifier(self) -> dict[str, Any] | None:
        """The built-in verifier that says the same, for a condition that is no rule."""
        return None

    @property
    def cause(self) -> str:
        """The words without any figure that more sessions would shift. Hole ids rest on this."""
        return str(self)

    @property
    def needs(self) -> Lookup | str | None:
        """The lookup, or the tool, whose result the condition reads."""
        return self.lookup

    @property
    def reads(self) -> set[str]:
        """The top-level arguments on which the condition depends."""
        return {*self.arg[:1], *([self.lookup.arg] if self.lookup else [])}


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
    optional: bool = False
    """Whether some calls of the tool lacked the argument."""
    refreshers: tuple[str, ...] = ()
    """Other tools that give back the whole record, and so a newer state of it."""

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
        relation = self.relation
        name = "-".join(re.findall(r"[^\W_]+", relation.cause.lower()))
        rule: dict[str, Any] = {"name": name, "tools": [self.tool]}
        if verifier := relation.verifier():
            return {**rule, **verifier}
        require = relation.cel()
        if lookup := relation.lookup:
            tools = literal([lookup.tool, *self.refreshers] if self.refreshers else lookup.tool)
            value = member("args", lookup.arg)
            rule["let"] = {"record": f"latest({tools}, {literal(lookup.field)}, {value})"}
            require = f"record == null || {require}"
        elif tool := relation.needs:
            require = f"latest({literal(tool)}) == null || {require}"
        if self.optional:
            absent = (f"!({literal(name)} in args)" for name in sorted(relation.reads))
            require = " || ".join([*absent, require])
        return {**rule, "require": require}
