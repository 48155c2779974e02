"""Which calls are consequential: by what their text does, as declared, or as guessed."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache

from tracekit.adversarial.reading.kinds import Kind, Kinds
from tracekit.errors import TracekitError
from tracekit.events.history import Call
from tracekit.events.step import Step
from tracekit.verifiers.effects import effect_of_shell, effect_of_sql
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


@lru_cache(maxsize=4096)
def guess_effect(tool: str) -> str:
    """The effect of the first verb in a tool's name. One that tells nothing is a write."""
    parts = name_words(tool.rpartition("__")[2])
    # Handing the conversation to a person changes no record, and is the safe way out.
    if _HANDOVER.intersection(parts):
        return "read"
    effects = [_EFFECT_OF[word] for word in parts if word in _EFFECT_OF]
    if effects[:1] == ["read"] and {"and", "or"}.intersection(parts):
        return min(effects, key=EFFECTS.index)
    return effects[0] if effects else "read" if _VIEWS.intersection(parts) else "write"


class Effects:
    """The effect of any tool. `declared` wins over the guess."""

    def __init__(
        self,
        declared: Mapping[str, str] | None = None,
        idempotent: Iterable[str] = (),
        kinds: Kinds | None = None,
    ) -> None:
        self.kinds = kinds or Kinds()
        self.idempotent = frozenset(idempotent)
        self.declared = dict(declared or {})
        for tool, effect in self.declared.items():
            if effect not in EFFECTS:
                raise TracekitError(
                    f'The effect of {tool} is "{effect}". Use read, write or irreversible.'
                )

    def of(self, tool: str) -> str:
        return self.declared.get(tool) or guess_effect(tool)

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
