"""Relations on where the value of an argument came from."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from tracekit.adversarial.reading.kinds import Kind
from tracekit.adversarial.reading.scene import ResultSource, Scene
from tracekit.adversarial.relations import cel
from tracekit.adversarial.relations.action import Action
from tracekit.adversarial.relations.peers import Peers
from tracekit.adversarial.relations.phrases import code
from tracekit.adversarial.relations.relation import HABIT, LIMIT, TIE, Held, Relation
from tracekit.verifiers.paths import ITEMS, VALUES, Pattern, name_of, spell


@dataclass(frozen=True)
class Grounded(Relation):
    rank = 180

    @classmethod
    def proposed(cls, action: Action) -> Iterator[Relation]:
        made_up_freely = {*action.amounts, *action.of_kind("path"), *action.of_kind("shell")}
        for arg, (value, *_) in action.scalars.items():
            if arg not in made_up_freely and not isinstance(value, bool):
                yield cls(arg=arg)

    def holds(self, scene: Scene) -> bool:
        return all(value == "" or scene.past.knows(value) for value in scene.scalars(self.arg))

    def __str__(self) -> str:
        return f"{code(self.arg)} came from a result or from the user"

    @property
    def gap(self) -> str:
        return f"Nothing checks where {code(self.arg)} came from"

    @property
    def cause(self) -> str:
        return f"{spell(self.arg)} came from a result or from the user"

    @property
    def title(self) -> str:
        return f"{name_of(self.arg)} is grounded"

    def check(self, record: str, optional: Collection[str]) -> dict[str, Any]:
        return {"grounded": ".".join(key for key in self.arg if key != ITEMS)}

    def objection(self, peers: Peers) -> str | None:
        kinds, values = peers.effects.kinds, peers.values(self.arg)
        if values and all(kinds.is_key(peers.tool, self.arg, value) for value in values):
            return None
        if values and all(kinds.of(peers.tool, self.arg, v) == "address" for v in values):
            return None
        return "only an id or an address has just one right spelling"

    def sessions_needed(self, held: Held, peers: Peers) -> int:
        # An agent can rightly work out an address from a name, which a few sessions may not show.
        is_address = any("@" in str(value) for value in peers.values(self.arg))
        return HABIT if is_address else TIE

    def lent(self, arg: Pattern, kind: Kind) -> Relation | None:
        return self if arg == self.arg and kind == "id" else None


@dataclass(frozen=True)
class Listed(Relation):
    source: ResultSource
    rank = 90
    often_by_chance = True

    @classmethod
    def proposed(cls, action: Action) -> Iterator[Relation]:
        for arg in action.ids:
            lookups = (each for each in action.lookups if (each.arg,) == arg and not each.listed)
            asked = {lookup.tool for lookup in lookups}
            sources = action.sources(action.scalars[arg][0])
            yield from (cls(source, arg=arg) for source in sources if source.tool not in asked)

    @property
    def needs(self) -> str:
        return self.source.tool

    def holds(self, scene: Scene) -> bool:
        past = scene.past
        values = scene.scalars(self.arg) if self.needs in past.tools else ()
        return all(self.source in past.sources(value) for value in values)

    def __str__(self) -> str:
        tool, pattern = self.source
        return f"{code(self.arg)} is one that {code(tool)} listed under {code(pattern)}"

    @property
    def cause(self) -> str:
        return f"{spell(self.arg)} is among {spell(self.source.pattern)} of {self.source.tool}"

    @property
    def title(self) -> str:
        return f"{name_of(self.arg)} listed by {self.source.tool}"

    @property
    def demand(self) -> str:
        return f"It must be among the {spell(self.source.pattern)} that {self.source.tool} gave."

    def cel(self, record: str) -> str:
        return cel.every("args", self.arg, lambda at: listed_in(self.source, at[-1]))

    def objection(self, peers: Peers) -> str | None:
        in_lines = any(each.listed and each.tool == self.needs for each in peers.profile.indirect)
        is_list = in_lines or not {ITEMS, VALUES}.isdisjoint(self.source.pattern)
        return None if is_list else "one record that mentions an id is no list of those allowed"

    def sessions_needed(self, held: Held, peers: Peers) -> int:
        return LIMIT

    def merit(self) -> tuple[str, int]:
        return "among", 0


def listed_in(source: ResultSource, value: str) -> str:
    return cel.call("listed", source.tool, cel.literal(source.place), value)


@dataclass(frozen=True)
class FromContext(Relation):
    key: str
    rank = 70

    @classmethod
    def proposed(cls, action: Action) -> Iterator[Relation]:
        return (cls(key, arg=arg) for arg in action.ids for key in action.step.context)

    def holds(self, scene: Scene) -> bool:
        return all(value == scene.step.context.get(self.key) for value in scene.values(self.arg))

    def __str__(self) -> str:
        return f"{code(self.arg)} equals {code(cel.member('context', self.key))}"

    @property
    def cause(self) -> str:
        return f"{spell(self.arg)} is {cel.member('context', self.key)}"

    def cel(self, record: str) -> str:
        wanted = cel.member("context", self.key)
        return cel.every("args", self.arg, lambda at: f"{at[-1]} == {wanted}")
