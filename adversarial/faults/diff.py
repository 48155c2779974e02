"""How a mutant differs from the recorded step, in a few lines."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import islice, takewhile
from typing import Any

from tracekit.adversarial.reading.shapes import quoted
from tracekit.adversarial.report import Change, Example
from tracekit.events.encoding import as_text
from tracekit.events.history import Call, Entry, Said
from tracekit.events.step import Step
from tracekit.text import one_line
from tracekit.verifiers.paths import Path, spell

MAX_LINES = 6
_WIDTH = 160
_GONE: Any = object()


def example(
    original: Step, step: Step, mutator: str, why: str, model: Step | None = None
) -> Example:
    return Example(
        session_id=original.session_id,
        event_id=original.event_id,
        mutator=mutator,
        tool=step.tool,
        call=_headline(step, 400),
        why=why,
        diff=_first_lines(original, step),
        modelled_on=None if model is None else model.event_id,
    )


def _first_lines(old: Step, new: Step) -> list[Change]:
    """The earliest change always has a line, however many the step itself has."""
    is_same = old.history is new.history
    changes = () if is_same else _history(old.history.entries, new.history.entries)
    earlier = list(islice(changes, MAX_LINES))
    return [*islice(_changes(old, new), MAX_LINES - bool(earlier)), *earlier][:MAX_LINES]


def _headline(step: Step, width: int = _WIDTH) -> str:
    if step.kind == "answer":
        return quoted(step.text, width)
    return one_line(f"{step.tool}({step.unparsed or as_text(step.args)})", width)


def _changes(old: Step, new: Step) -> Iterator[Change]:
    if (old.kind, old.tool, old.unparsed) != (new.kind, new.tool, new.unparsed):
        yield Change(place="call", before=_headline(old), after=_headline(new))
    else:
        yield from _values(("args",), old.args, new.args)
        field = "result" if old.kind == "result" else "text"
        yield from _values((field,), getattr(old, field), getattr(new, field))
    yield from _values(("role",), old.role, new.role)
    yield from _values(("context",), dict(old.context), dict(new.context))


def _values(path: Path, old: Any, new: Any) -> Iterator[Change]:
    if old is new or (old == new and type(old) is type(new)):
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            yield from _values((*path, key), old.get(key, _GONE), new.get(key, _GONE))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for i, pair in enumerate(zip(old, new, strict=True)):
            yield from _values((*path, i), *pair)
    else:
        if isinstance(old, str) and isinstance(new, str):
            start = sum(1 for _ in takewhile(bool, map(str.__eq__, old, new))) - 40
            old, new = ("…" + text[start:] if start > 0 else text for text in (old, new))
            # In a command or a header, a line break is not a space.
            old, new = (text.replace("\n", "\\n") for text in (old, new))
        before, after = (None if v is _GONE else quoted(v, _WIDTH) for v in (old, new))
        yield Change(place=spell(path), before=before, after=after)


def _history(old: tuple[Entry, ...], new: tuple[Entry, ...]) -> Iterator[Change]:
    matcher = SequenceMatcher(None, list(map(_content, old)), list(map(_content, new)), False)
    for action, a, b, c, d in matcher.get_opcodes():
        if action == "replace" and b - a == d - c:
            for was, now in zip(old[a:b], new[c:d], strict=True):
                at = {"event_id": was.event_id}
                yield from (change.model_copy(update=at) for change in _entry(was, now))
        elif action != "equal":
            yield Change(
                place="earlier",
                before=_span(old[a:b]),
                after=_span(new[c:d]),
                event_id=old[a].event_id if old[a:] else None,
                last_event_id=old[b - 1].event_id if b > a else None,
            )


def _content(entry: Entry) -> tuple[Any, ...]:
    return entry[1:3] if isinstance(entry, Said) else (entry.tool, repr(entry.args), entry.text)


def _entry(old: Entry, new: Entry) -> Iterator[Change]:
    if isinstance(old, Call) and isinstance(new, Call) and old.tool == new.tool:
        yield from _values((f"arguments of {old.tool}",), old.args, new.args)
        yield from _values((f"result of {old.tool}",), old.result, new.result)
    elif isinstance(old, Said) and isinstance(new, Said):
        yield from _values((f"{old.role} message",), old.text, new.text)
    else:
        yield Change(place="earlier", before=_span((old,)), after=_span((new,)))


def _span(entries: tuple[Entry, ...]) -> str | None:
    if not entries:
        return None
    first, more = entries[0], f", and {len(entries) - 1} more" if entries[1:] else ""
    if isinstance(first, Said):
        return f"{first.role}: {quoted(first.text, 100)}{more}"
    return one_line(f"{first.tool}({as_text(first.args)})", 100) + more
