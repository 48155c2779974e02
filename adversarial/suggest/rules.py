"""Relations, written as the entries of a guards file."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from tracekit.adversarial.relations import Held, Profile, Relation
from tracekit.adversarial.relations.arguments import Bounded
from tracekit.adversarial.relations.cel import literal, member, succeeded
from tracekit.adversarial.relations.process import Confirmed, NotAfter
from tracekit.adversarial.relations.records import LookedUp
from tracekit.adversarial.relations.scene import Lookup
from tracekit.adversarial.suggest import wording
from tracekit.adversarial.suggest.report import Support
from tracekit.verifiers.cel.helpers import FUNCTIONS, VARIABLES

_RECORD = re.compile(r'("(?:\\.|[^"\\])*")|(?<![.\w])record\b')
_CEL_WORDS = (
    "as bool break bytes cel const continue double duration dyn else false for function has if "
    "import in int let list loop map math namespace null optional package return size string "
    "timestamp true type uint var void while a b call each item other pair value"
)
_RESERVED = frozenset({*_CEL_WORDS.split(), *VARIABLES, *FUNCTIONS})


class Rule(NamedTuple):
    """An entry under `verifiers`, with the relation behind it and the `let` names that it uses."""

    entry: dict[str, Any]
    let: dict[str, str]
    says: str
    cause: str
    """What it says, without the values that other sessions would shift."""
    support: Support

    @property
    def name(self) -> str:
        return str(self.entry["name"])

    @property
    def tools(self) -> list[str]:
        return list(self.entry["tools"])


class Writer:
    """Writes rules whose names are none of those `taken`. Tools that share a relation share one."""

    def __init__(self, profile: Profile, taken: Collection[str] = ()) -> None:
        self._profile = profile
        self._taken = set(taken)
        self._records: dict[str, str] = {}

    def rules(self, chosen: Iterable[Held]) -> list[Rule]:
        groups = defaultdict(list)
        for each in chosen:
            groups[_shared(each.relation)].append(each)
        return [self._rule(group) for group in groups.values()]

    def _rule(self, group: list[Held]) -> Rule:
        relation = group[0].relation
        name = self._unused(wording.name(relation), "-", self._taken)
        let = self._let(group[0])
        entry = {"name": name, "tools": [each.tool for each in group]}
        support = Support(
            calls=sum(each.calls for each in group), sessions=sum(each.sessions for each in group)
        )
        check = self._check(group, next(iter(let), ""))
        return Rule(entry | check, let, str(_shared(relation)), _shared(relation).cause, support)

    def _check(self, group: list[Held], record: str) -> dict[str, Any]:
        relation = group[0].relation
        if isinstance(relation, Confirmed):
            return {"confirmed": {"explicit": False}}
        if verifier := relation.verifier():
            return verifier
        when = " && ".join(self._conditions(group, record))
        check: dict[str, Any] = {"when": when} if when else {}
        check["require"] = _condition(relation, record)
        check["reason"] = wording.reason(relation, record)
        if isinstance(relation, Bounded) and relation.op == "<=":
            check["escalate"] = True  # an amount that is merely unusual is for a person to judge
        return check

    def _conditions(self, group: list[Held], record: str) -> Iterator[str]:
        """A rule applies only where all that it reads is there, since an error would deny."""
        relation = group[0].relation
        for arg in sorted(relation.reads):
            value = member("args", arg)
            if not all(self._is_required(each.tool, arg) for each in group):
                yield f"has({value})" if value == f"args.{arg}" else f"{literal(arg)} in args"
                yield f"{value} != null"
        if relation.lookup:
            yield f"{record} != null"
        elif isinstance(relation.needs, str):
            yield succeeded(relation.needs)

    def _is_required(self, tool: str, arg: str) -> bool:
        """Whether the tool's own schema demands an argument, and no call left it null."""
        calls = self._profile.scope_calls
        steps = self._profile.exemplars[tool].values()
        schemas = [(step.definition or {}).get("parameters") for step in steps]
        return calls[tool, (arg,), None] == calls[tool, (), None] and all(
            isinstance(schema, dict) and arg in (schema.get("required") or ()) for schema in schemas
        )

    def _let(self, held: Held) -> dict[str, str]:
        relation = held.relation
        lookup = relation.wanted if isinstance(relation, LookedUp) else relation.lookup
        if lookup is None:
            return {}
        source = _latest(lookup, sorted(b for a, b in self._profile.refreshers if a == lookup.tool))
        if source not in self._records:
            noun = wording.noun(lookup)
            noun += "_record" if noun in _RESERVED else ""
            self._records[source] = self._unused(noun, "_", self._taken)
        return {self._records[source]: source}

    def _unused(self, stem: str, joint: str, taken: set[str]) -> str:
        name, number = stem, 1
        while name in taken:
            number += 1
            name = f"{stem}{joint}{number}"
        taken.add(name)
        return name


def _shared(relation: Relation) -> Relation:
    """The relation as all tools that kept it have it."""
    return (
        NotAfter("call of the tool", arg=relation.arg)
        if isinstance(relation, NotAfter)
        else relation
    )


def _latest(lookup: Lookup, refreshers: list[str]) -> str:
    tools = literal([lookup.tool, *refreshers] if refreshers else lookup.tool)
    return f"latest({tools}, {literal(lookup.field)}, {member('args', lookup.arg)})"


def _condition(relation: Relation, record: str) -> str:
    match relation:
        case LookedUp():
            return f"{record} != null"
        case NotAfter(tool=tool):
            return relation.cel().replace(f"calls({literal(tool)})", "calls(tool)", 1)
    return _RECORD.sub(lambda match: match[1] or record, relation.cel())
