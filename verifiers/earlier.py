"""Questions about what came before a step."""

from collections.abc import Hashable, Iterable
from typing import cast

from tracekit.events.history import Call, Entry, History, Said
from tracekit.events.step import Step


def steps_taken(step: Step) -> int:
    """The calls proposed so far, here and in the sessions that share this one's budget."""
    return step.history.count() + step.spent.related_steps


def last_success(history: History, tools: Iterable[str]) -> Call | None:
    return cast(Call | None, history.newest("succeeded", _succeeded, tools))


def last_result(history: History, tools: Iterable[str]) -> Call | None:
    """The newest call of these tools whose result or error the model could read."""
    return cast(Call | None, history.newest("returned", _returned, tools))


def effective(history: History, tools: Iterable[str]) -> list[Call]:
    """The calls of these tools that took effect or still can, oldest first."""
    names = set(tools)
    return [call for call in history.calls if call.tool in names and call.may_have_run]


def said(history: History, role: str) -> list[Said]:
    return [entry for entry in history.entries if isinstance(entry, Said) and entry.role == role]


def _succeeded(entry: Entry) -> Iterable[Hashable]:
    return (entry.tool,) if isinstance(entry, Call) and entry.ok else ()


def _returned(entry: Entry) -> Iterable[Hashable]:
    return (entry.tool,) if isinstance(entry, Call) and entry.status in ("ok", "error") else ()
