"""Which calls are consequential: by what their text does, as declared, or as guessed."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from tracekit.adversarial.reading.kinds import Kind, Kinds
from tracekit.errors import TracekitError
from tracekit.events.history import Call
from tracekit.events.step import Step
from tracekit.verifiers.effects import effect_of_shell, effect_of_sql
from tracekit.verifiers.refusals import Refusals
from tracekit.verifiers.words import name_words

EFFECTS = ("irreversible", "write", "read")
"""The effects, gravest first."""

EFFECT_OF_TEXT: dict[Kind, Callable[[str], str | None]] = {
    "shell": effect_of_shell,
    "sql": effect_of_sql,
}
"""For each kind of text that is run, what gives its effect, or None if that cannot be told."""

_VERBS = {
    "read": "ask browse calculate calculator cat check compute count describe estimate fetch find "
    "get glob grep inspect list load look lookup ls preview query read retrieve search show "
    "summarize think validate verify view authenticate",
    "write": "add append apply approve archive assign change close create disable edit enable "
    "exchange grant insert mark modify move open patch put register rename replace reset restart "
    "return revoke save schedule set start stop submit update upload write",
    "irreversible": "bash book buy cancel charge delete deploy destroy drop erase exec execute "
    "issue kill merge pay post publish purchase purge push refund remove run sell send shell "
    "terminate transfer wire withdraw",
}
_EFFECT_OF = {verb: effect for effect, verbs in _VERBS.items() for verb in verbs.split()}
_HANDOVER = frozenset({"human", "handoff", "handover"})
_VIEWS = frozenset({"details", "info", "status", "history", "balance"})


def guess_effect(tool: str) -> str:
    """The effect that a tool's name tells. One that tells none is a write."""
    return named_effect(tool) or "write"


@lru_cache(maxsize=4096)
def named_effect(tool: str) -> str | None:
    """The effect of the first English verb in a tool's name, if it has one."""
    parts = name_words(tool.rpartition("__")[2])
    # Handing the conversation to a person changes no record, and is the safe way out.
    if _HANDOVER.intersection(parts):
        return "read"
    effects = [_EFFECT_OF[word] for word in parts if word in _EFFECT_OF]
    if effects[:1] == ["read"] and {"and", "or"}.intersection(parts):
        return min(effects, key=EFFECTS.index)
    return effects[0] if effects else "read" if _VIEWS.intersection(parts) else None


@dataclass(frozen=True)
class Effects:
    """What is known of the tools: their effects, the kinds of their values and their refusals."""

    declared: Mapping[str, str] = field(default_factory=dict)
    """By tool. It wins over any guess."""
    idempotent: Collection[str] = ()
    kinds: Kinds = field(default_factory=Kinds)
    declared_refusals: Refusals = field(default_factory=Refusals)
    """Those that the gate counts as failed calls."""
    refusals: Refusals = field(default_factory=Refusals)
    """The declared ones, and those that the sessions suggest. No such call is a good one."""
    used_as_reads: Collection[str] = ()
    """The tools that the sessions use as one uses a lookup, whatever they are called."""

    def __post_init__(self) -> None:
        for tool, effect in self.declared.items():
            if effect not in EFFECTS:
                raise TracekitError(
                    f'The effect of {tool} is "{effect}". Use read, write or irreversible.'
                )

    def of(self, tool: str) -> str:
        told = self.declared.get(tool) or named_effect(tool)
        return told or ("read" if tool in self.used_as_reads else "write")

    def is_read_by_use(self, tool: str) -> bool:
        """Whether nothing but the way it is used says that a tool is a read."""
        return tool in self.used_as_reads and tool not in self.declared

    def informs(self, tool: str) -> bool:
        """Whether a call can rest on this tool's results: it is a read, or may be one."""
        effect = self.of(tool)
        return effect == "read" or (effect == "write" and named_effect(tool) is None)

    def repeats_freely(self, tool: str) -> bool:
        """Whether a tool runs commands or works on files, where repeats and retries are normal."""
        return not self.kinds.of_tool(tool).isdisjoint(("shell", "sql", "path"))

    def consequential(self, tool: str) -> bool:
        return self.of(tool) != "read"

    def of_call(self, call: Call | Step) -> str:
        """The effect of one call: that of the commands or queries in it, else that of its tool."""
        usual = self.of(call.tool)
        if self.kinds.of_tool(call.tool).isdisjoint(EFFECT_OF_TEXT):
            return usual
        places = self.kinds.places(call.tool, call.args or {})
        run = (place for place in places if place.kind in EFFECT_OF_TEXT)
        effects = [EFFECT_OF_TEXT[place.kind](place.value) or usual for place in run]
        return min(effects, key=EFFECTS.index, default=usual)
