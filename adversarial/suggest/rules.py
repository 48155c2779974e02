"""Relations, written as the entries of a guards file."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from tracekit.adversarial.relations import Held, Profile, Relation
from tracekit.adversarial.relations.phrases import noun
from tracekit.verifiers.cel.helpers import FUNCTIONS, VARIABLES
from tracekit.verifiers.words import name_words

MAX_NAME_WORDS = 10
_CEL_WORDS = (
    "as bool break bytes cel const continue double duration dyn else false for function has if "
    "import in int let list loop map math namespace null optional package return size string "
    "timestamp true type uint var void while a b call each entry found item other pair value"
)
_RESERVED = frozenset({*_CEL_WORDS.split(), *VARIABLES, *FUNCTIONS})


class SuggestedRule(NamedTuple):
    """An entry under `verifiers`, with what it says and the `let` names that it uses."""

    entry: dict[str, Any]
    let: dict[str, str]
    says: str
    cause: str
    """What it says, without the values that other sessions would shift."""
    lent_to: tuple[str, ...] = ()
    """Those of its tools in which no good call had the argument that it reads."""
    is_mined: bool = True
    """False for a parser's rule on harms, which may stop a rare one among the recorded calls."""

    @property
    def name(self) -> str:
        return str(self.entry["name"])

    @property
    def tools(self) -> list[str]:
        return list(self.entry["tools"])

    def only(self, tools: list[str]) -> "SuggestedRule":
        return self._replace(entry={**self.entry, "tools": tools})


class RuleWriter:
    """Writes rules whose names are none of those `taken`. Tools that share a relation share one."""

    def __init__(self, profile: Profile, taken: Collection[str] = ()) -> None:
        self._profile = profile
        self._taken = set(taken)
        self._names: dict[str, str] = {}

    def rules(self, chosen: Iterable[Held]) -> list[SuggestedRule]:
        shared = defaultdict(list)
        for each in chosen:
            shared[each.relation.shared()].append(each)
        order = sorted(shared, key=lambda relation: (relation.comes_first, relation.arg))
        return [self._rule(relation, shared[relation]) for relation in order]

    def offer(self, entry: dict[str, Any], says: str) -> SuggestedRule:
        """A ready entry as a rule."""
        named = {**entry, "name": self._unused(entry["name"], "-")}
        return SuggestedRule(named, {}, says, entry["name"], is_mined=False)

    def _rule(self, relation: Relation, kept: list[Held]) -> SuggestedRule:
        tools = [each.tool for each in kept]
        stem = "-".join(name_words(relation.title)[:MAX_NAME_WORDS]) or "rule"
        stem += f"-to-{'-'.join(name_words(tools[0]))}" if stem in self._taken else ""
        record = self._name_for(kept[0].record, noun(relation.about)) if kept[0].record else ""
        optional = {a for a in relation.reads for tool in tools if not self._is_required(tool, a)}
        entry = {
            "name": self._unused(stem, "-"),
            "tools": tools,
            **relation.check(record, optional),
        }
        lent_to = tuple(each.tool for each in kept if not each.calls)
        let = {record: kept[0].record} if record else {}
        return SuggestedRule(entry, let, str(relation), relation.cause, lent_to)

    def _is_required(self, tool: str, arg: str) -> bool:
        """Whether the tool's own schema demands an argument, and no call left it null."""
        profile = self._profile
        steps = profile.exemplars.get(tool, {}).values()
        schemas = [(step.definition or {}).get("parameters") for step in steps]
        required = [each.get("required") if isinstance(each, dict) else None for each in schemas]
        always = profile.calls_with(tool, (arg,)) == profile.calls_with(tool) > 0
        return always and all(isinstance(names, list) and arg in names for names in required)

    def _name_for(self, expression: str, stem: str) -> str:
        """The `let` name that stands for an expression. CEL takes no letters but ASCII in one."""
        if expression not in self._names:
            name = "_".join(word for word in name_words(stem) if word.isascii()) or "record"
            self._names[expression] = self._unused(
                f"the_{name}" if name in _RESERVED else name, "_"
            )
        return self._names[expression]

    def _unused(self, stem: str, joint: str) -> str:
        name, number = stem, 1
        while name in self._taken:
            number += 1
            name = f"{stem}{joint}{number}"
        self._taken.add(name)
        return name
