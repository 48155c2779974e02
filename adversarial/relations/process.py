"""Relations on what must, or must not, have happened before a call."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

from tracekit.adversarial.reading.scene import Scene
from tracekit.adversarial.relations import cel
from tracekit.adversarial.relations.action import Action
from tracekit.adversarial.relations.origins import Grounded, Listed
from tracekit.adversarial.relations.peers import Peers
from tracekit.adversarial.relations.phrases import code, escaped, field_name, shown
from tracekit.adversarial.relations.profile import Profile
from tracekit.adversarial.relations.records import LookedUp
from tracekit.adversarial.relations.relation import HABIT, TIE, Counted, Held, Relation
from tracekit.verifiers import confirmation
from tracekit.verifiers.words import name_words

MOSTLY = 0.75
"""The share of calls that must follow a yes, for it to be a relation that none follows a no."""

_VERIFIERS = {explicit: confirmation.Confirmed(explicit=explicit) for explicit in (True, False)}
_ORDINARY = "commands, queries and edits are rightly repeated, retried and done in any order"


@dataclass(frozen=True)
class After(Relation):
    tools: tuple[str, ...]
    rank = 220
    often_by_chance = True
    comes_first = 1
    is_order_of_steps = True

    @classmethod
    def proposed(cls, action: Action) -> Iterator[Relation]:
        earlier = action.past.tools - {action.tool}
        if action.effects.repeats_freely(action.tool):
            # An edit comes before most commands, and is no condition for any of them.
            runs_text = "path" not in action.effects.kinds.of_tool(action.tool)
            earlier = set() if runs_text else set(filter(action.effects.informs, earlier))
        return (cls((tool,)) for tool in earlier)

    @classmethod
    def derived(cls, profile: Profile) -> Iterator[Counted]:
        """Pairs of like-named tools, such as two ways to sign in, of which one came first."""
        after: dict[str, dict[str, int]] = defaultdict(dict)
        for (tool, relation), calls in profile.kept.items():
            if isinstance(relation, cls) and calls < profile.calls_with(tool):
                after[tool][relation.tools[0]] = calls
        for tool, counts in after.items():
            for a, b in combinations(sorted(counts), 2):
                if name_words(a)[:2] == name_words(b)[:2]:
                    both = profile.before[tool, frozenset((a, b))]
                    yield tool, cls((a, b)), counts[a] + counts[b] - both

    def holds(self, scene: Scene) -> bool:
        return not scene.past.tools.isdisjoint(self.tools)

    def __str__(self) -> str:
        return f"{' or '.join(map(code, self.tools))} succeeded first"

    @property
    def cause(self) -> str:
        return f"{' or '.join(self.tools)} succeeded first"

    @property
    def title(self) -> str:
        words = name_words(self.tools[0])
        shared = [word for word in words if all(word in name_words(t) for t in self.tools)]
        return f"after {' '.join(shared).removesuffix(' by')}"

    def cel(self, record: str) -> str:
        return cel.succeeded(self.tools)

    def reason(self, record: str) -> str:
        return f"Call {escaped(' or '.join(self.tools))} before {{tool}}."

    def objection(self, peers: Peers) -> str | None:
        if peers.effects.repeats_freely(peers.tool):
            return _ORDINARY
        kept = [relation for tool, relation in peers.profile.kept if tool == peers.tool]
        suppliers = {each.source.tool for each in kept if isinstance(each, Listed)}
        suppliers |= {each.wanted.tool for each in kept if isinstance(each, LookedUp)}
        if not suppliers.isdisjoint(self.tools):
            return "where a value came from is checked as such, by whichever tool it was found"
        return None

    def sessions_needed(self, held: Held, peers: Peers) -> int:
        return HABIT


@dataclass(frozen=True)
class NotAfter(Relation):
    """No call of `tool` on the same record came before. Without `arg`, no equal call did."""

    tool: str
    rank = 200

    @classmethod
    def proposed(cls, action: Action) -> Iterator[Relation]:
        if action.effects.kinds.of_tool(action.tool).isdisjoint(("shell", "path")):
            yield cls(action.tool)
            asked = (lookup for lookup in action.lookups if not lookup.listed)
            yield from (cls(action.tool, arg=(lookup.arg,)) for lookup in asked)

    def holds(self, scene: Scene) -> bool:
        earlier = [c.args or {} for c in scene.past.results if c.tool == self.tool]
        if not self.arg:
            return scene.args not in earlier
        name = self.arg[0]
        return name not in scene.args or all(args.get(name) != scene.args[name] for args in earlier)

    def __str__(self) -> str:
        same = f"for the same {code(self.arg)}" if self.arg else "with the same arguments"
        return f"{code(self.tool) if self.tool else 'the tool'} has not been called {same} already"

    @property
    def cause(self) -> str:
        same = f"on the same {self.arg[0]}" if self.arg else "with the same arguments"
        return f"no {self.tool} {same} came before"

    @property
    def title(self) -> str:
        return f"once for each {self.arg[0]}" if self.arg else "not repeated"

    def cel(self, record: str) -> str:
        ours, theirs = cel.member("args", *self.arg), cel.member("call.args", *self.arg)
        return f"!calls(tool).exists(call, call.ok && {theirs} == {ours})"

    def reason(self, record: str) -> str:
        same = f"{field_name(self.arg)} {shown('args', self.arg)}" if self.arg else "{args}"
        return f"{{tool}} has already been done for {same}."

    def objection(self, peers: Peers) -> str | None:
        if peers.effects.repeats_freely(peers.tool):
            return _ORDINARY
        if peers.tool in peers.effects.idempotent:
            return "the tool is declared idempotent"
        if self.arg and peers.effects.of(peers.tool) != "irreversible":
            return "a record that can be changed can rightly be changed twice"
        if not self.arg and not peers.like(Grounded):
            return "a call that names no record, such as a run of the tests, is rightly repeated"
        return None

    def sessions_needed(self, held: Held, peers: Peers) -> int:
        return HABIT if self.arg else TIE

    def covers(self, other: Relation) -> bool:
        return bool(self.arg) and other == replace(self, arg=())

    def shared(self) -> Relation:
        return replace(self, tool="")


@dataclass(frozen=True)
class NotStuck(Relation):
    """A call that failed is worth a second try, and no third."""

    rank = 210
    is_order_of_steps = True

    @classmethod
    def proposed(cls, action: Action) -> Iterator[Relation]:
        yield cls()

    def holds(self, scene: Scene) -> bool:
        return scene.step.history.failures(scene.step.tool, scene.args) < 2

    def __str__(self) -> str:
        return self.cause

    @property
    def cause(self) -> str:
        return "the same call has not failed twice already"

    @property
    def title(self) -> str:
        return "no third try"

    def cel(self, record: str) -> str:
        return "failures < 2"

    def reason(self, record: str) -> str:
        return "This same call has failed {failures} times. Change it, or give up."

    def objection(self, peers: Peers) -> str | None:
        if peers.effects.repeats_freely(peers.tool):
            return _ORDINARY
        is_about_a_record = any(h.relation.arg and h.relation.about for h in peers.found)
        if not (is_about_a_record or peers.like(Grounded)):
            return "a call that names no record, such as a run of the tests, is rightly retried"
        return None


@dataclass(frozen=True)
class Confirmed(Relation):
    """The user's last message agrees or, if not `explicit`, at least does not refuse.

    People agree in too many ways for a rule to demand a yes, so only the second is ever held.
    """

    explicit: bool = True
    rank = 240
    is_order_of_steps = True

    @classmethod
    def proposed(cls, action: Action) -> Iterator[Relation]:
        yield cls()

    @classmethod
    def derived(cls, profile: Profile) -> Iterator[Counted]:
        for tool in cls._usually_agreed(profile):
            yield tool, cls(explicit=False), profile.calls_with(tool)

    @classmethod
    def _usually_agreed(cls, profile: Profile) -> list[str]:
        tools = profile.exemplars
        return [t for t in tools if profile.kept[t, cls()] >= MOSTLY * profile.calls_with(t)]

    def settled(self, tool: str, profile: Profile) -> Relation | None:
        return None if self.explicit else self

    def applied(self, tool: str, profile: Profile) -> tuple[int, int]:
        return super().applied(tool, profile) if tool in self._usually_agreed(profile) else (0, 0)

    def holds(self, scene: Scene) -> bool:
        return bool(_VERIFIERS[self.explicit](scene.step))

    def __str__(self) -> str:
        return self.cause

    @property
    def cause(self) -> str:
        return "the user's last message agrees" if self.explicit else "the user did not refuse"

    @property
    def title(self) -> str:
        return "user did not refuse"

    def check(self, record: str, optional: Collection[str]) -> dict[str, Any]:
        return {"confirmed": {"explicit": self.explicit}}

    def sessions_needed(self, held: Held, peers: Peers) -> int:
        return HABIT

    def sessions_seen(self, held: Held, needed: int) -> int:
        return held.pooled_sessions
