"""Which of the relations that held deserve to be rules.

An attack can use any relation, but a rule must hold for the next agent too. So a relation is left
out where another says the same, and one that could be a mere habit needs many more sessions.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from tracekit.adversarial.reading.effects import Effects
from tracekit.adversarial.reading.shapes import EMAIL, is_key, names_state
from tracekit.adversarial.relations import Held, Profile, Relation
from tracekit.adversarial.relations.arguments import (
    Apart,
    AtDomain,
    Bounded,
    Compared,
    Filled,
    Inside,
    OneOf,
    Within,
)
from tracekit.adversarial.relations.process import After, Confirmed, NotAfter
from tracekit.adversarial.relations.records import (
    Beside,
    Grounded,
    InStock,
    Listed,
    LookedUp,
    Matched,
    Owned,
    State,
)
from tracekit.adversarial.suggest.entries import Stocked
from tracekit.adversarial.suggest.evidence import Evidence
from tracekit.gate.guard import is_pattern
from tracekit.verifiers.paths import ITEMS, VALUES, Pattern, name_of, select

FEW, SOME, MANY = 3, 10, 20
"""The sessions needed for a tie between values, for a limit on one, and for a habit."""


def choose(evidence: Evidence, effects: Effects) -> tuple[list[Held], list[tuple[Held, str]]]:
    """The relations to make rules of, and those that lack the support, each with what it lacks."""
    by_tool = defaultdict(list)
    for each in evidence.held():
        if not is_pattern(each.tool):
            by_tool[each.tool].append(each)
    chosen, weak = [], []
    for tool, found in by_tool.items():
        choice = _Choice(tool, found, evidence.profile, effects)
        chosen += [each for each in choice.strong if not choice.is_redundant(each)]
        weak += [(h, lack) for h, lack in choice.lacks.items() if not choice.is_redundant(h)]
    return chosen, weak


class _Choice:
    """The relations of one tool, weighed against each other."""

    def __init__(self, tool: str, found: list[Held], profile: Profile, effects: Effects) -> None:
        self.tool, self.profile, self.effects = tool, profile, effects
        self.found = [each for each in found if self._is_meaningful(each.relation)]
        self.lacks: dict[Held, str] = {}
        self.strong: list[Held] = []
        # Whether a lookup matters depends on the rules that read it, so lookups are weighed last.
        for each in sorted(self.found, key=lambda each: isinstance(each.relation, LookedUp)):
            if lack := self._lack(each):
                self.lacks[each] = lack
            else:
                self.strong.append(each)

    def _values(self, arg: Pattern) -> list[Any]:
        steps = self.profile.exemplars[self.tool].values()
        return [value for step in steps for value in select(step.args, arg)]

    def _is_meaningful(self, relation: Relation) -> bool:
        match relation:
            case Grounded(arg=arg):
                # Names, dates and places have many right spellings. Ids and addresses have one.
                values = self._values(arg)
                return bool(values) and all(
                    is_key(name_of(arg), v) or EMAIL.fullmatch(str(v)) for v in values
                )
            case Listed(source=source):
                return ITEMS in source.pattern or VALUES in source.pattern
            case Compared(arg=arg):
                return len(set(map(repr, self._values(arg)))) >= FEW
            case NotAfter(arg=arg):
                # A record that can be changed can rightly be changed twice.
                final = self.effects.of(self.tool) == "irreversible"
                return self.tool not in self.effects.idempotent and (final or not arg)
            case OneOf(arg=(name,)):
                return not self._has_enum(name)
            case After(tools=tools):
                # Where a value came from is checked as such, by whichever tool it was found.
                return not any(set(tools) & _reads(each) for each in self._kept())
        return True

    def _has_enum(self, name: str) -> bool:
        steps = self.profile.exemplars[self.tool].values()
        place = ("parameters", "properties", name, "enum")
        return all(select(step.definition, place) for step in steps)

    def _kept(self) -> Iterator[Relation]:
        return (relation for tool, relation in self.profile.kept if tool == self.tool)

    def _lack(self, each: Held) -> str | None:
        relation = each.relation
        if isinstance(relation, Confirmed):
            needed, seen = MANY, each.pooled_sessions
        elif self._is_habit(each):
            needed, seen = MANY, each.sessions
        else:
            limits = isinstance(relation, Bounded | OneOf | AtDomain | Inside | Listed | Apart)
            needed, seen = SOME if limits and not _is_sign(relation) else FEW, each.pooled_sessions
        return f"it needs {needed} sessions" if seen < needed else None

    def _is_habit(self, each: Held) -> bool:
        """Whether an agent that did otherwise might well be right too."""
        match each.relation:
            case LookedUp(wanted=wanted):
                return not any(other.relation.lookup == wanted for other in self.strong)
            case Within(arg=arg):
                wider = self._like(Listed, arg, self.found)
                return any(other.pooled_sessions > each.pooled_sessions for other in wider)
            case NotAfter(arg=arg):
                return bool(arg) or not any(isinstance(h.relation, Grounded) for h in self.found)
            case OneOf(values=values):
                return len(values) == 1
            case State(field=field, values=values):
                return not names_state(field) and not isinstance(values[0], bool)
            case Compared(op="==") | After() | Owned(known_from=None):
                return True
        return False

    def _like(self, kind: Any, arg: Pattern, among: list[Held]) -> list[Held]:
        return [h for h in among if isinstance(h.relation, kind) and h.relation.arg == arg]

    def is_redundant(self, each: Held) -> bool:
        """Whether another rule says the same, or all of it that is worth saying."""
        relation = each.relation
        if isinstance(relation, Within | Listed | Matched | Inside):
            kinds = Within | Listed if isinstance(relation, Within | Listed) else type(relation)
            best = max(self._like(kinds, relation.arg, self.strong), key=_merit, default=each)
            if best is not each:
                return True
        return any(_covers(other.relation, relation) for other in self.strong if other is not each)


def _merit(each: Held) -> tuple[bool, int, int]:
    relation = each.relation
    depth = len(relation.folder) if isinstance(relation, Inside) else 0
    return isinstance(relation, Within), depth, each.pooled_sessions


def _is_sign(relation: Relation) -> bool:
    return isinstance(relation, Bounded) and relation.op == ">="


def _reads(relation: Relation) -> set[str]:
    if isinstance(relation, Listed):
        return {relation.source.tool}
    return {relation.wanted.tool} if isinstance(relation, LookedUp) else set()


def _covers(strong: Relation, weak: Relation) -> bool:
    same_arg = strong.arg == weak.arg
    match strong, weak:
        case (LookedUp(), Grounded()) | (Within(), Grounded()):
            return same_arg
        case Bounded(op=">"), Bounded(op=">="):
            return same_arg
        case Compared(op="<=" | "==", lookup=lookup), Bounded(op="<="):
            return same_arg and lookup is not None
        case Compared(op="==", other=ours), Compared(op="<=" | ">=", other=theirs):
            return same_arg and ours == theirs
        case NotAfter(arg=(_,)), NotAfter(arg=()):
            return True
        case Matched(other=other), Listed(arg=(name, *_)) | Filled(arg=(name,)):
            return name == other
        case Stocked(source=source, field=field), InStock():
            return same_arg and (source, field) == (weak.source, weak.field)
        case Within(lookup=lookup), Beside(source=source):
            # What the record holds already need not still be on offer elsewhere.
            return same_arg and lookup is not None and lookup.tool != source.tool
        case (Listed(arg=arg), Owned(known_from=None, lookup=lookup)):
            # Both tie the record to the user, and a tool's word is surer than a match of text.
            return lookup is not None and arg == (lookup.arg,)
        case Owned(known_from=source, lookup=lookup), Listed(arg=arg):
            return source is not None and lookup is not None and arg == (lookup.arg,)
    return False
