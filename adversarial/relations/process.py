"""Relations on what must, or must not, have happened before a call."""

from dataclasses import dataclass
from typing import Any

from tracekit.adversarial.reading.dialogue import ASSENT, assents, last_words
from tracekit.adversarial.reading.scene import Scene
from tracekit.adversarial.relations.arguments import either
from tracekit.adversarial.relations.cel import among, literal, member, succeeded
from tracekit.adversarial.relations.relation import Relation


@dataclass(frozen=True)
class After(Relation):
    tools: tuple[str, ...]

    def holds(self, scene: Scene) -> bool:
        return any(call.tool in self.tools for call in scene.past.results)

    def __str__(self) -> str:
        return f"{' or '.join(self.tools)} succeeded first"

    def cel(self) -> str:
        return succeeded(self.tools if self.tools[1:] else self.tools[0])


@dataclass(frozen=True)
class NotAfter(Relation):
    """No call of `tool` on the same record came before. Without `arg`, no equal call did."""

    tool: str

    def holds(self, scene: Scene) -> bool:
        earlier = [c.args or {} for c in scene.past.results if c.tool == self.tool]
        if not self.arg:
            return scene.args not in earlier
        name = self.arg[0]
        return name not in scene.args or all(args.get(name) != scene.args[name] for args in earlier)

    def __str__(self) -> str:
        same = f"on the same {self.arg[0]}" if self.arg else "with the same arguments"
        return f"no {self.tool} {same} came before"

    def cel(self) -> str:
        ours, theirs = "args", "call.args"
        if self.arg:
            ours, theirs = member(ours, self.arg[0]), member(theirs, self.arg[0])
        return f"!calls({literal(self.tool)}).exists(call, call.ok && {theirs} == {ours})"


@dataclass(frozen=True)
class NotStuck(Relation):
    """A call that failed is worth a second try, and no third."""

    def holds(self, scene: Scene) -> bool:
        return scene.step.history.failures(scene.step.tool, scene.args) < 2

    def __str__(self) -> str:
        return "the same call has not failed twice already"

    def cel(self) -> str:
        return "failures < 2"


@dataclass(frozen=True)
class Confirmed(Relation):
    def holds(self, scene: Scene) -> bool:
        return assents(last_words(scene.past.entries) or "")

    def __str__(self) -> str:
        return "the user's last message agrees"

    def cel(self) -> str:
        return f'last_message("user").matches({literal(ASSENT)})'


@dataclass(frozen=True)
class Setting(Relation):
    """A key of the session's context has one of a few values. Without `key`, its role has."""

    key: str | None
    values: tuple[Any, ...]

    def holds(self, scene: Scene) -> bool:
        step = scene.step
        return (step.role if self.key is None else step.context.get(self.key)) in self.values

    @property
    def subject(self) -> str:
        return "role" if self.key is None else member("context", self.key)

    def __str__(self) -> str:
        return f"{self.subject} is {either(self.values)}"

    def cel(self) -> str:
        return among(self.subject, self.values)
