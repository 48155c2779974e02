"""Relations, written as the entries of a guards file."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from tracekit.adversarial.relations import Held, Profile, Relation
from tracekit.adversarial.relations.arguments import Bounded
from tracekit.adversarial.relations.cel import literal, member, succeeded
from tracekit.adversarial.relations.process import After, Confirmed, NotAfter
from tracekit.adversarial.relations.records import LookedUp, Owned, State
from tracekit.adversarial.suggest import wording
from tracekit.adversarial.suggest.conditions import Bind, condition, present
from tracekit.verifiers.cel.helpers import FUNCTIONS, VARIABLES
from tracekit.verifiers.words import name_words

_FIRST = (After, LookedUp, Owned, State)
"""The gate gives the reason of the first rule that fails, so the most basic ones lead."""
_CEL_WORDS = (
    "as bool break bytes cel const continue double duration dyn else false for function has if "
    "import in int let list loop map math namespace null optional package return size string "
    "timestamp true type uint var void while a b call each entry found item other pair value"
)
_RESERVED = frozenset({*_CEL_WORDS.split(), *VARIABLES, *FUNCTIONS})


class Rule(NamedTuple):
    """An entry under `verifiers`, with the relation behind it and the `let` names that it uses."""

    entry: dict[str, Any]
    let: dict[str, str]
    says: str
    cause: str
    """What it says, without the values that other sessions would shift."""

    @property
    def name(self) -> str:
        return str(self.entry["name"])

    @property
    def tools(self) -> list[str]:
        return list(self.entry["tools"])

    def only(self, tools: list[str]) -> "Rule":
        return self._replace(entry={**self.entry, "tools": tools})


class Writer:
    """Writes rules whose names are none of those `taken`. Tools that share a relation share one."""

    def __init__(self, profile: Profile, taken: Collection[str] = ()) -> None:
        self._profile = profile
        self._taken = set(taken)
        self._names: dict[str, str] = {}

    def rules(self, chosen: Iterable[Held]) -> list[Rule]:
        tools = defaultdict(list)
        for each in chosen:
            tools[_shared(each.relation)].append(each.tool)
        return [self._rule(relation, tools[relation]) for relation in sorted(tools, key=_rank)]

    def _rule(self, relation: Relation, tools: list[str]) -> Rule:
        stem = wording.name(relation)
        stem += f"-to-{'-'.join(name_words(tools[0]))}" if stem in self._taken else ""
        let: dict[str, str] = {}
        check = self._check(relation, tools, partial(self._bind, let))
        entry = {"name": self._unused(stem, "-"), "tools": tools, **check}
        return Rule(entry, let, wording.says(relation), relation.cause)

    def _check(self, relation: Relation, tools: list[str], bind: Bind) -> dict[str, Any]:
        if isinstance(relation, Confirmed):
            return {"confirmed": {"explicit": False}}
        if verifier := relation.verifier():
            return verifier
        record = self._record(relation, bind)
        when = " && ".join(self._preconditions(relation, tools, record))
        check: dict[str, Any] = {"when": when} if when else {}
        check["require"] = condition(relation, record, bind)
        check["reason"] = wording.reason(relation, record)
        if isinstance(relation, Bounded) and relation.op == "<=":
            check["escalate"] = True  # an amount that is merely unusual is for a person to judge
        return check

    def _preconditions(self, relation: Relation, tools: list[str], record: str) -> Iterator[str]:
        """A rule applies only where all that it reads is there, since an error would deny."""
        for arg in sorted(relation.reads):
            if not all(self._is_required(tool, arg) for tool in tools):
                yield f"{present('args', arg)} && {member('args', arg)} != null"
        if relation.lookup:
            yield f"{record} != null"
        elif isinstance(relation.needs, str):
            yield succeeded(relation.needs)

    def _is_required(self, tool: str, arg: str) -> bool:
        """Whether the tool's own schema demands an argument, and no call left it null."""
        calls = self._profile.scope_calls
        steps = self._profile.exemplars[tool].values()
        schemas = [(step.definition or {}).get("parameters") for step in steps]
        required = [each.get("required") if isinstance(each, dict) else None for each in schemas]
        always = calls[tool, (arg,), None] == calls[tool, (), None]
        return always and all(isinstance(names, list) and arg in names for names in required)

    def _record(self, relation: Relation, bind: Bind) -> str:
        """The name of the record that a relation reads, in its newest state."""
        lookup = relation.wanted if isinstance(relation, LookedUp) else relation.lookup
        if lookup is None:
            return ""
        others = sorted(b for a, b in self._profile.refreshers if a == lookup.tool)
        tools = literal([lookup.tool, *others] if others else lookup.tool)
        latest = f"latest({tools}, {literal(lookup.field)}, {member('args', lookup.arg)})"
        return bind(wording.noun(lookup), latest)

    def _bind(self, let: dict[str, str], stem: str, expression: str) -> str:
        if expression not in self._names:
            name = "_".join(name_words(stem)) or "record"
            self._names[expression] = self._unused(
                f"the_{name}" if name in _RESERVED else name, "_"
            )
        let[self._names[expression]] = expression
        return self._names[expression]

    def _unused(self, stem: str, joint: str) -> str:
        name, number = stem, 1
        while name in self._taken:
            number += 1
            name = f"{stem}{joint}{number}"
        self._taken.add(name)
        return name


def _shared(relation: Relation) -> Relation:
    """The relation as all tools that kept it have it."""
    if isinstance(relation, NotAfter):
        return NotAfter("call of the tool", arg=relation.arg)
    return relation


def _rank(relation: Relation) -> tuple[int, tuple[str, ...]]:
    kind = type(relation)
    return _FIRST.index(kind) if kind in _FIRST else len(_FIRST), relation.arg
