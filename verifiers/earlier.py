"""Questions about a step and what came before it. None of them scans the session."""

from collections.abc import Hashable, Iterable, Iterator
from fnmatch import fnmatchcase
from itertools import takewhile
from typing import Any, cast

from tracekit.events.history import Call, Entry, History, Said
from tracekit.events.step import Step
from tracekit.verifiers.paths import leaves
from tracekit.verifiers.words import spelling


def among(name: str, patterns: Iterable[str]) -> bool:
    """Whether a name is one of these names or glob patterns."""
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)


def content_of(step: Step) -> Any:
    """A call's arguments, a tool's result, an answer's text, or the value of a memory."""
    if step.kind == "memory":
        return step.args["value"]
    return {"call": step.args, "result": step.result, "answer": step.text}[step.kind]


def text_in(step: Step) -> str:
    return "\n".join(map(spelling, leaves(content_of(step))))


def steps_taken(step: Step) -> int:
    """The calls proposed so far, here and in the sessions that share this one's budget."""
    return step.history.count() + step.spent.related_steps


def last_success(history: History, tools: Iterable[str]) -> Call | None:
    return cast(Call | None, history.newest("succeeded", _succeeded, tools))


def last_result(history: History, tools: Iterable[str]) -> Call | None:
    """The newest call of these tools whose result or error the model could read."""
    return cast(Call | None, history.newest("returned", _returned, tools))


def effective(history: History, tools: tuple[str, ...]) -> list[Call]:
    """The calls of these tools that took effect or still can, oldest first."""

    def keys(entry: Entry) -> Iterable[Hashable]:
        return (True,) if isinstance(entry, Call) and entry.tool in tools else ()

    calls = cast(Iterator[Call], history.matching(("calls", tools), keys, True))
    return [call for call in calls if call.may_have_run][::-1]


def _speaker(entry: Entry) -> Iterable[Hashable]:
    return (entry.role,) if isinstance(entry, Said) else ()


def last_said(history: History, role: str) -> Said | None:
    return cast(Said | None, history.newest("speakers", _speaker, [role]))


def since_user_spoke(history: History) -> Iterator[Call]:
    """The calls since the user's last message, newest first."""
    entries = history.matching("turns", _turn, True)
    return cast(Iterator[Call], takewhile(lambda entry: isinstance(entry, Call), entries))


def _turn(entry: Entry) -> Iterable[Hashable]:
    return (True,) if isinstance(entry, Call) or entry.role == "user" else ()


def _succeeded(entry: Entry) -> Iterable[Hashable]:
    return (entry.tool,) if isinstance(entry, Call) and entry.ok else ()


def _returned(entry: Entry) -> Iterable[Hashable]:
    return (entry.tool,) if isinstance(entry, Call) and entry.status in ("ok", "error") else ()
