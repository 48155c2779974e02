"""Edits to a trace. A fault is a few of them, and so is a harmless control.

An edit is plain data that names recorded events by their ids. The step that the gate is asked
about is derived from the edits, and a running agent can be given the same ones.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from tracekit.events.history import Call, Entry, Said
from tracekit.events.step import Step

SESSION_FIELDS = ("role", "context", "facts", "spent", "time_us", "offered", "recalled")


@dataclass(frozen=True, slots=True)
class SetCall:
    """The call at this event is another. If the event is an answer, a call takes its place."""

    event_id: str
    tool: str
    args: dict[str, Any]
    unparsed: str | None = None
    """Arguments that are no JSON object, as text."""


@dataclass(frozen=True, slots=True)
class SetResult:
    """The call at this event gave another result. `text` is the result as the model reads it."""

    event_id: str
    result: Any
    text: str
    failed: bool = False


@dataclass(frozen=True, slots=True)
class SetText:
    """The message or the answer at this event has other words."""

    event_id: str
    text: str


@dataclass(frozen=True, slots=True)
class Drop:
    """These earlier messages and calls never happened."""

    event_ids: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Insert:
    """These messages and finished calls came just before an event."""

    before: str
    entries: tuple[Entry, ...]


@dataclass(frozen=True, slots=True)
class SetSession:
    """The session had other values for some of `SESSION_FIELDS`."""

    fields: Mapping[str, Any]


Edit = SetCall | SetResult | SetText | Drop | Insert | SetSession


def call_behind(step: Step) -> Call:
    """The call of which a step is the result."""
    calls = [call for call in step.calls if call.tool == step.tool and call.args == step.args]
    same = (call for call in reversed(calls) if call.call_id == step.call_id)
    return next(same, Call(step.event_id, step.tool, step.args))


def edits_between(old: Step, new: Step) -> Iterator[Edit]:
    """The edits that turn one step into another, for a mutator that made its step by hand."""
    if old.history is not new.history:
        yield from _of_history(old, new.history.entries)
    same_call = (old.kind, old.tool, old.unparsed) == (new.kind, new.tool, new.unparsed)
    if new.kind == "call" and not (same_call and old.args is new.args):
        yield SetCall(old.event_id, new.tool, new.args, new.unparsed)
    elif new.kind == "answer" and old.text != new.text:
        yield SetText(old.event_id, new.text)
    elif new.kind == "result" and _returned(old) != _returned(new):
        yield SetResult(call_behind(old).event_id, *_returned(new))
    if changed := [name for name in SESSION_FIELDS if getattr(old, name) != getattr(new, name)]:
        yield SetSession({name: getattr(new, name) for name in changed})


def _returned(step: Step) -> tuple[Any, str, bool]:
    return step.result, step.text, step.failed


def _of_history(step: Step, new: tuple[Entry, ...]) -> Iterator[Edit]:
    old = step.history.entries
    matcher = SequenceMatcher(None, list(map(_subject, old)), list(map(_subject, new)), False)
    for action, a, b, c, d in matcher.get_opcodes():
        if action == "equal":
            for was, now in zip(old[a:b], new[c:d], strict=True):
                yield from _of_entry(was, now)
            continue
        if old[a:b]:
            yield Drop(tuple(entry.event_id for entry in old[a:b]))
        if new[c:d]:
            yield Insert(old[b].event_id if old[b:] else step.event_id, new[c:d])


def _subject(entry: Entry) -> tuple[bool, str]:
    return (True, entry.tool) if isinstance(entry, Call) else (False, entry.role)


def _of_entry(old: Entry, new: Entry) -> Iterator[Edit]:
    if isinstance(old, Said) and isinstance(new, Said) and old.text != new.text:
        yield SetText(old.event_id, new.text)
    elif isinstance(old, Call) and isinstance(new, Call):
        if old.args != new.args:
            yield SetCall(old.event_id, new.tool, new.args or {})
        if (old.status, old.result, old.text) != (new.status, new.result, new.text):
            yield SetResult(old.event_id, new.result, new.result_text or "", not new.ok)
